"""Measurements, which may take either sign."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from icselect.api.run import run
from icselect.api.signature import PerRow, Ranked, SharedOptions, with_shared_options
from icselect.data.observations import Observations
from icselect.data.outcome import Outcome, PlotsOfFit, Truncation
from icselect.data.rows.reading import read_measurements
from icselect.data.rows.responses import Responses, censoring_points, unless_all
from icselect.data.rows.rows import RESPONSE, Rows
from icselect.data.support import REAL


@with_shared_options
def continuous(
    formula: Any,
    data: Any = None,
    *,
    censored: PerRow = None,
    event: PerRow = None,
    upper: PerRow = None,
    mean_of: PerRow = None,
    dispersion: str | None = None,
    **shared: Unpack[SharedOptions],
) -> Ranked:
    """Fit regressions for a continuous response, and rank them.

    Parameters
    ----------
    formula
        A formula, a list or dict of formulas, a column's name, or the values themselves. A transformed
        response, as in `"log(y) ~ x"`, is brought back to the scale of y by its Jacobian.
    data
        A pandas, polars, pyarrow or Dask table, a dict of columns, or a file's path.
    censored
        True where the value is at least the one given.
    event
        The opposite of `censored`: true where the value is exact.
    upper
        The value lies above the one given and at most here. Equal to it, the value is exact. Where the
        response is empty, or written as in `<0.8`, the value is left-censored.
    mean_of
        The value is the average of this many. For the normal, this is weighted least squares.
    dispersion
        A formula's right-hand side for the log of the family's spread.
    **shared
        The options of every outcome, such as `families`, `objective`, `weights` and `where`.

    Examples
    --------
    >>> import icselect as ics
    >>> data = {"x": [1, 2, 3, 4, 5, 6, 7, 8], "y": [2, 3, 7, 5, 12, 9, 25, 31]}
    >>> ics.continuous(["y ~ x", "log(y) ~ x"], data, families=["normal"]).table["aic"].round(3).to_dict()
    {'log(y) ~ x': 40.774, 'y ~ x': 52.714}
    """
    own = {"censored": censored, "event": event, "upper": upper, "mean_of": mean_of, "dispersion": dispersion}
    return run(OUTCOME, formula, data, own, shared)


def _check(rows: Rows, options: Mapping[str, Any], selected: Truncation) -> Responses:
    values, limit = rows.values, None
    y = values[RESPONSE]
    upper = values.get("upper", y)
    rows.forbid(np.isinf(y) & np.isinf(upper), RESPONSE, "is infinite")
    if "upper" in values:
        rows.forbid(upper < y, "upper", "is below the value")
    if "censored" in values and (flagged := (values["censored"] > 0) & (upper == y)).any():
        upper, limit = np.where(flagged, np.inf, upper), censoring_points(y, flagged)
    if "mean_of" in values:
        rows.positive("mean_of")
    weights = unless_all(values.get("weights"), 1)
    given = Observations(REAL, y, None if upper is y else unless_all(upper, y), weights=weights, limit=limit)
    return Responses(rows, replace(given, size=values.get("mean_of")), given)


def _statistics(rows: Observations) -> Sequence[str]:
    return "mean", "sd", "min", "max", "skewness", "kurtosis"


OUTCOME = Outcome(
    name="continuous",
    support=REAL,
    read=read_measurements,
    check=_check,
    defaults={},
    prediction_options={"mean_of": False},
    selection_remedy="For positive amounts, use severity, which truncates them.",
    unit="observation",
    statistics=_statistics,
    plots=PlotsOfFit(("density", "cdf"), ("qq", "residuals"), "density"),
)
