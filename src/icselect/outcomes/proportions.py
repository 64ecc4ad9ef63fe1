"""Shares: measured fractions from 0 to 1, which may reach either end."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Unpack

import numpy as np

from icselect.api.run import run
from icselect.api.signature import Ranked, SharedOptions, with_shared_options
from icselect.data.observations import Observations
from icselect.data.outcome import Outcome, PlotsOfFit, ReadResponse, Truncation
from icselect.data.rows.responses import Responses, unless_all
from icselect.data.rows.rows import RESPONSE, Rows
from icselect.data.support import SHARES
from icselect.data.table import DataTable

_ROUNDING = 1e-14  # arithmetic, such as 0.7 + 0.2 + 0.1, can leave a whole this far from 1


@with_shared_options
def proportions(
    formula: Any,
    data: Any = None,
    *,
    dispersion: str | None = None,
    **shared: Unpack[SharedOptions],
) -> Ranked:
    """Fit regressions for a share between 0 and 1, and rank them.

    Exact 0s and 1s are kept as they are, and bring in the families that give them a chance. For successes
    out of a known number of trials, use `binary`.

    Parameters
    ----------
    formula
        A formula, a list or dict of formulas, a column's name, or the shares themselves. Covariates act on
        the logit. The response may be computed, as in `"I(percent / 100) ~ x"`.
    data
        A pandas, polars, pyarrow or Dask table, a dict of columns, or a file's path.
    dispersion
        A formula's right-hand side for the log of the family's spread, which for a beta is 1 / precision.
    **shared
        The options of every outcome, such as `families`, `objective`, `weights` and `where`.

    Examples
    --------
    >>> import icselect as ics
    >>> list(ics.proportions([0.1, 0.25, 0.3, 0.55, 0.7, 1.0, 1.0]).best.params)
    ['mu', 'precision', 'mass_one']
    """
    own = {"dispersion": dispersion}
    return run(OUTCOME, formula, data, own, shared)


def _read(table: DataTable, name: str, options: Mapping[str, Any]) -> ReadResponse:
    return ReadResponse({RESPONSE: table.numbers(name)})


def _check(rows: Rows, options: Mapping[str, Any], selected: Truncation) -> Responses:
    y = rows.not_negative(RESPONSE, "A share lies from 0 to 1. For a value of either sign, use `continuous`.")
    y = np.where(np.abs(y - 1) < _ROUNDING, 1.0, y)
    column = rows.sources.get(RESPONSE, "percent")
    rows.forbid(
        y > 1,
        RESPONSE,
        "is above 1",
        f"For percentages, make the response I({column if column.isidentifier() else f'`{column}`'} / 100). "
        "For numbers of successes, use `binary` with `trials`; for amounts, `severity` or `semicontinuous`.",
    )
    observations = Observations(SHARES, y, weights=unless_all(rows.values.get("weights"), 1))
    return Responses(rows, observations, observations)


def _statistics(rows: Observations) -> Sequence[str]:
    low = "share_zero" if rows.y.min() == 0 else "min"
    return "mean", "sd", "median", low, "share_one" if rows.y.max() == 1 else "max", "calibration"


OUTCOME = Outcome(
    name="proportions",
    support=SHARES,
    read=_read,
    check=_check,
    defaults={},
    prediction_options={},
    selection_remedy="Keep every share: inflated_beta and ordered_beta allow for exact 0s and 1s.",
    unit="observation",
    statistics=_statistics,
    plots=PlotsOfFit(("density", "cdf"), ("calibration", "qq", "residuals"), "density"),
)
