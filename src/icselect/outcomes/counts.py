"""Counts of events, with their exposure."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from icselect.api.run import run
from icselect.api.signature import PerRow, Ranked, SharedOptions, with_shared_options
from icselect.data.files.gap_signs import NIL
from icselect.data.observations import Observations
from icselect.data.outcome import Outcome, PlotsOfFit, ReadResponse, Truncation
from icselect.data.rows.reading import require_true_gaps
from icselect.data.rows.responses import (
    Responses,
    censoring_points,
    check_trials,
    log_exposure,
    unless_all,
    with_exposure,
)
from icselect.data.rows.rows import RESPONSE, Rows
from icselect.data.support import COUNTS
from icselect.data.table import DataTable

OR_MORE = "or_more"  # among a Rows' values: 1 where a count was written as "5+"


@with_shared_options
def counts(
    formula: Any,
    data: Any = None,
    *,
    exposure: PerRow = None,
    zero: str | None = None,
    zero_truncated: bool = False,
    censored: PerRow = None,
    trials: PerRow = None,
    dispersion: str | None = None,
    **shared: Unpack[SharedOptions],
) -> Ranked:
    """Fit count distributions or count regressions, and rank them.

    Parameters
    ----------
    formula
        A column's name, a formula such as `"claims ~ age + C(region)"`, a list or dict of formulas, or the
        counts themselves. Covariates act on the log of the mean.
    data
        A pandas, polars, pyarrow or Dask table, a dict of columns, or a file's path.
    exposure
        Multiplies the mean of the count part.
    zero
        A right-hand side for the zero part's logit: of an extra zero under inflation, of a positive count
        under a hurdle. `"same"` takes the formula's terms and log exposure.
    zero_truncated
        Zeros cannot be observed.
    censored
        True where the count is "this many or more".
    trials
        The binomial's number of trials. Without it, the number is estimated.
    dispersion
        A formula's right-hand side for the log of the family's spread.
    **shared
        The options of every outcome, such as `families`, `objective`, `weights` and `where`.

    Examples
    --------
    >>> import icselect as ics
    >>> result = ics.counts([0, 1, 2, 3], weights=[60, 25, 10, 5], families=["poisson"])
    >>> result.n, round(result.best.bic, 3)
    (100, 217.685)
    """
    own = {
        "exposure": exposure,
        "zero": zero,
        "zero_truncated": zero_truncated,
        "censored": censored,
        "trials": trials,
        "dispersion": dispersion,
    }
    return run(OUTCOME, formula, data, own, shared)


def _read(table: DataTable, name: str, options: Mapping[str, Any]) -> ReadResponse:
    values, or_more = table.counts(name)
    if not options.get("zero_truncated") and not (values == 0).any():
        require_true_gaps(table, name, values, NIL, "zero, since no row holds 0. Write such a count as 0")
    return ReadResponse(
        {RESPONSE: values} if or_more is None else {RESPONSE: values, OR_MORE: or_more.astype(float)}
    )


def _check(rows: Rows, options: Mapping[str, Any], selected: Truncation) -> Responses:
    rows = rows.with_values(
        response=rows.integers(
            RESPONSE, "For rates, give the counts and their `exposure`. For amounts, use `semicontinuous`."
        )
    )
    rows = check_trials(with_exposure(rows, "count"))
    y = rows.values[RESPONSE]
    floor = upper = limit = None
    if options.get("zero_truncated"):
        rows.forbid(y == 0, RESPONSE, "is zero, which `zero_truncated` rules out,")
        floor = np.zeros(rows.size)
    flags = [rows.values[name] > 0 for name in ("censored", OR_MORE) if name in rows.values]
    if flags and (censored := np.logical_or.reduce(flags)).any():
        upper, limit = np.where(censored, np.inf, y), censoring_points(y, censored)
    observations = Observations(
        COUNTS,
        y,
        upper=upper,
        truncated_below=floor,
        weights=unless_all(rows.values.get("weights"), 1),
        offset=log_exposure(rows),
        size=rows.values.get("trials"),
        limit=limit,
    )
    return Responses(rows, observations, replace(observations, size=None))


def _statistics(rows: Observations) -> Sequence[str]:
    return "mean", "sd", "share_one" if rows.zero_truncated else "share_zero", "max"


OUTCOME = Outcome(
    name="counts",
    support=COUNTS,
    read=_read,
    check=_check,
    defaults={},
    prediction_options={"exposure": True, "trials": True},
    selection_remedy="Only leaving out the zeros of a plain count can be fitted, as zero truncation.",
    unit="count",
    statistics=_statistics,
    plots=PlotsOfFit(("density",), ("rootogram", "qq", "residuals"), "rootogram"),
)
