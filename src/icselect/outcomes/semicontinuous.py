"""Totals that are often exactly zero, such as a policy's cost or a day's rain."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Unpack

from icselect.api.run import run
from icselect.api.signature import PerRow, Ranked, SharedOptions, with_shared_options
from icselect.data.files.gap_signs import NIL
from icselect.data.observations import Observations
from icselect.data.outcome import Outcome, PlotsOfFit, ReadResponse, Truncation
from icselect.data.rows.reading import require_true_gaps
from icselect.data.rows.responses import Responses, log_exposure, unless_all, with_exposure
from icselect.data.rows.rows import RESPONSE, Rows
from icselect.data.support import TOTALS
from icselect.data.table import DataTable


@with_shared_options
def semicontinuous(
    formula: Any,
    data: Any = None,
    *,
    exposure: PerRow = None,
    zero: str | None = None,
    dispersion: str | None = None,
    **shared: Unpack[SharedOptions],
) -> Ranked:
    """Fit the Tweedie and two-part models to a total amount with exact zeros, and rank them.

    Parameters
    ----------
    formula
        A formula, a list or dict of formulas, a column's name, or the totals themselves. Covariates multiply
        the Tweedie's mean, and the scale of a two-part model's positive amounts.
    data
        A pandas, polars, pyarrow or Dask table, a dict of columns, or a file's path.
    exposure
        Multiplies the Tweedie's number of claims. A two-part model takes its log as a covariate. The
        response stays the total, and not the total per unit of exposure.
    zero
        A right-hand side for the logit of a positive amount, in the two-part models. By default it is the
        formula's terms and log exposure.
    dispersion
        A formula's right-hand side for the log of the family's spread.
    **shared
        The options of every outcome, such as `families`, `objective`, `weights` and `where`.

    Examples
    --------
    >>> import icselect as ics
    >>> costs = [0, 0, 0, 0, 0, 0, 120, 340, 560, 980]
    >>> round(ics.semicontinuous(costs, families=["hurdle_gamma"]).best.params["p_positive"], 3)
    0.4
    """
    own = {"exposure": exposure, "zero": zero, "dispersion": dispersion}
    return run(OUTCOME, formula, data, own, shared)


def _read(table: DataTable, name: str, options: Mapping[str, Any]) -> ReadResponse:
    values = table.numbers(name)
    if not (values == 0).any():
        require_true_gaps(table, name, values, NIL, "zero, since no row holds 0. Write such an amount as 0")
    return ReadResponse({RESPONSE: values})


def _check(rows: Rows, options: Mapping[str, Any], selected: Truncation) -> Responses:
    rows.not_negative(RESPONSE, "Net off recoveries first. For a value of either sign, use `continuous`.")
    rows = with_exposure(rows, "amount")
    given = Observations(TOTALS, rows.values[RESPONSE], weights=unless_all(rows.values.get("weights"), 1))
    exposure = unless_all(rows.values.get("exposure"), 1)
    return Responses(rows, replace(given, offset=log_exposure(rows), size=exposure), given)


def _statistics(rows: Observations) -> Sequence[str]:
    return "share_zero", "mean", "sd", "positive_median", "positive_q90", "max", "calibration"


OUTCOME = Outcome(
    name="semicontinuous",
    support=TOTALS,
    read=_read,
    check=_check,
    defaults={"zero": "same"},
    prediction_options={"exposure": True},
    selection_remedy="For the positive amounts alone, use severity, which can also truncate them.",
    unit="total",
    statistics=_statistics,
    plots=PlotsOfFit(("density", "cdf"), ("calibration", "qq", "residuals"), "density"),
)
