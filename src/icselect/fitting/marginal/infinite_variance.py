"""The limit of a binary model as the variance of its random intercept grows without bound.

With γ = β/σ held, a row succeeds exactly when u > −x′γ. A group's likelihood is then the chance that u lies
above the cut of each of its successes and below that of each failure. Its log is concave in γ (Pratt 1981).
"""

from __future__ import annotations

import numpy as np
from scipy.special import log_ndtr

from icselect.arrays import Flags, Floats, Ints
from icselect.data.designs.columns import INTERCEPT
from icselect.data.observations import Observations
from icselect.families.numerics.gamma_functions import HALF_LOG_2PI
from icselect.families.numerics.jet import log1mexp

_SMOOTHINGS = 10.0 ** -np.arange(1, 9)  # of the largest cut in a group, so that it has a gradient
_NO_CUT = 1e3  # stands for infinity, in a group with no success or no failure


@np.errstate(all="ignore")
def supremum(rows: Observations, direction: Floats) -> tuple[float, Floats] | None:
    """The limit's log-likelihood and its γ. None unless `direction`, a γ, orders every group's responses."""
    assert rows.effects is not None
    grouping, *others = rows.effects
    if others or not rows.support.of_trials or grouping.effects != (INTERCEPT,):
        return None
    success, design = rows.y > 0, rows.designs.get("location")
    if rows.size is not None and (success & (rows.y < rows.size)).any():
        return None
    codes = np.unique(grouping.codes, return_inverse=True)[1]

    def loss(gamma: Floats, smoothing: float) -> tuple[float, Floats]:
        cuts = -(gamma.repeat(len(rows)) if design is None else design.times(gamma[None])[0])
        (low, above), (high, below) = (
            _soft_maximum(sign * cuts, own, codes, smoothing) for sign, own in ((1, success), (-1, ~success))
        )
        high = -high
        upper, lower = np.where(low + high > 0, [-low, -high], [high, low])  # the tail that keeps its digits
        logs = log_ndtr(upper) + log1mexp(log_ndtr(lower) - log_ndtr(upper))
        if not np.isfinite(logs).all():
            return np.inf, np.zeros(len(gamma))
        at_low, at_high = (np.exp(-(end**2) / 2 - HALF_LOG_2PI - logs)[codes] for end in (low, high))
        slopes = at_high * below - at_low * above
        return -logs.sum(), slopes.sum(keepdims=True) if design is None else design.transposed_times(
            slopes[None]
        )[0]

    if not np.isfinite(loss(direction, _SMOOTHINGS[-1])[0]):
        return None
    from scipy.optimize import minimize

    for smoothing in _SMOOTHINGS:
        if np.isfinite(loss(direction, smoothing)[0]):
            direction = minimize(loss, direction, (smoothing,), jac=True, method="BFGS").x
    return -loss(direction, _SMOOTHINGS[-1])[0], direction


def _soft_maximum(values: Floats, chosen: Flags, codes: Ints, smoothing: float) -> tuple[Floats, Floats]:
    """Of each group's chosen values, and each row's share of it."""
    largest = np.full(codes.max() + 1, -np.inf)
    np.maximum.at(largest, codes[chosen], values[chosen])
    shares = np.where(chosen, np.exp((values - largest[codes]) / smoothing), 0.0)
    totals = np.maximum(np.bincount(codes, shares), 1.0)
    return np.where(largest > -np.inf, largest + smoothing * np.log(totals), -_NO_CUT), shares / totals[codes]
