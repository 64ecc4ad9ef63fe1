"""Measurements, which may take either sign."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Unpack

from icselect.api.run import run
from icselect.api.signature import Ranked, SharedOptions, with_shared_options
from icselect.data.observations import Observations
from icselect.data.outcome import Outcome, PlotsOfFit, ReadResponse, Truncation
from icselect.data.rows.reading import require_detected
from icselect.data.rows.responses import Responses, unless_all
from icselect.data.rows.rows import RESPONSE, Rows
from icselect.data.support import REAL
from icselect.data.table import Table


@with_shared_options
def continuous(
    formula: Any,
    data: Any = None,
    *,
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
    own = {"dispersion": dispersion}
    return run(OUTCOME, formula, data, own, shared)


def _read(table: Table, name: str, options: Mapping[str, Any]) -> ReadResponse:
    values = table.numbers(name)
    require_detected(table, name, values)
    return ReadResponse({RESPONSE: values})


def _check(rows: Rows, options: Mapping[str, Any], selected: Truncation) -> Responses:
    weights = unless_all(rows.values.get("weights"), 1)
    observations = Observations(REAL, rows.finite(RESPONSE), weights=weights)
    return Responses(rows, observations, observations)


def _statistics(rows: Observations) -> Sequence[str]:
    return "mean", "sd", "min", "max", "skewness", "kurtosis"


OUTCOME = Outcome(
    name="continuous",
    support=REAL,
    read=_read,
    check=_check,
    prediction_options={},
    selection_remedy="For positive amounts, use severity, which truncates them.",
    unit="observation",
    statistics=_statistics,
    plots=PlotsOfFit(("density", "cdf"), ("qq", "residuals"), "density"),
)
