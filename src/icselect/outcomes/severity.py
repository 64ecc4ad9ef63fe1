"""Losses: positive amounts, which deductibles truncate and limits censor."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Unpack

from icselect.api.run import run
from icselect.api.signature import PerRow, Ranked, SharedOptions, with_shared_options
from icselect.data.observations import Observations
from icselect.data.outcome import Outcome, PlotsOfFit
from icselect.data.rows.losses import check_losses
from icselect.data.rows.reading import read_measurements
from icselect.data.support import POSITIVE


@with_shared_options
def severity(
    formula: Any,
    data: Any = None,
    *,
    deductible: PerRow = None,
    limit: PerRow = None,
    censored: PerRow = None,
    event: PerRow = None,
    upper: PerRow = None,
    threshold: PerRow = None,
    truncated_above: PerRow = None,
    amounts: str | None = None,
    coinsurance: PerRow = None,
    trend: PerRow = None,
    zeros: str | None = None,
    mean_of: PerRow = None,
    dispersion: str | None = None,
    **shared: Unpack[SharedOptions],
) -> Ranked:
    """Fit loss distributions to claim amounts, and rank them.

    An option that describes rows takes a column's name, one number, or an array.

    Parameters
    ----------
    formula
        A column's name, a formula such as `"loss ~ region"`, a list or dict of formulas, or the amounts
        themselves. Covariates multiply the scale. A formula runs as Python, so use only your own.
    data
        A pandas, polars, pyarrow or Dask table, a dict of columns, or a file's path.
    deductible
        Left truncation: smaller losses were never recorded.
    limit
        An amount at or above it is right-censored there. A missing limit is no limit.
    censored
        True where the loss is at least the amount.
    event
        The opposite of `censored`, as lifetimes are recorded: true where the amount is exact.
    upper
        The loss lies above the amount and at most here. Equal to the amount, it is exact.
    threshold
        Keep the losses above it, and truncate there. It is a ground-up loss, after any `trend`.
    truncated_above
        Right truncation: larger losses were never recorded.
    amounts
        `"ground_up"` (the default), or `"payments"`: net of the deductible and `coinsurance`, with `limit`
        the largest payment.
    coinsurance
        The insurer's share of each loss above the deductible, for payments.
    trend
        The factor to current money, applied to the amount and its thresholds alike. It may be computed
        from columns, as in `"1.05 ** (2025 - year)"`.
    zeros
        A zero amount is an error, unless `"drop"`, or `"below_deductible"`: every loss was recorded, and a
        zero is one at or below its deductible.
    mean_of
        The amount is the average of this many claims. For gamma, exponential and inverse_gaussian only.
    dispersion
        A formula's right-hand side for the log of the family's spread.
    **shared
        The options of every outcome, such as `families`, `objective`, `weights` and `where`.

    Examples
    --------
    >>> import icselect as ics
    >>> result = ics.severity("loss", ics.example("claims"), deductible="deductible", limit="limit",
    ...                       families=["gamma", "lognormal", "burr"])
    >>> result.verdict.model
    'burr'
    """
    own = {
        "deductible": deductible,
        "limit": limit,
        "censored": censored,
        "event": event,
        "upper": upper,
        "threshold": threshold,
        "truncated_above": truncated_above,
        "amounts": amounts,
        "coinsurance": coinsurance,
        "trend": trend,
        "zeros": zeros,
        "mean_of": mean_of,
        "dispersion": dispersion,
    }
    return run(OUTCOME, formula, data, own, shared)


def _statistics(rows: Observations) -> Sequence[str]:
    names = ("mean", "sd", "median", "q90", "q99", "max")
    return names if rows.reported_above is None else (*names, "share_zero")


OUTCOME = Outcome(
    name="severity",
    support=POSITIVE,
    read=read_measurements,
    check=check_losses,
    defaults={},
    prediction_options={"mean_of": False},
    selection_remedy="Only <, <=, > and >= on a plain amount can be fitted, as truncation.",
    unit="loss",
    statistics=_statistics,
    plots=PlotsOfFit(("density", "cdf", "survival", "mean_excess"), ("qq", "residuals"), "survival"),
)
