"""The Delaporte's upper tail: Σ P(Poisson part = j) × P(negative binomial part > y − j), over j up to y.

The Poisson part's tail is short however long the other's is, so only the terms around one peak matter.
"""

import numpy as np

from icselect.arrays import Floats
from icselect.families.counts.base import SPREAD
from icselect.families.counts.delaporte_integral import STEADY
from icselect.families.counts.negbin import negbin_mass
from icselect.families.counts.poisson import poisson_mass
from icselect.families.counts.sums import log_sum, log_weighted_sum
from icselect.families.kernels.kernel import LOCATION, Predictors
from icselect.families.kernels.piecewise import take
from icselect.families.numerics.incomplete import log_beta_lower
from icselect.families.numerics.jet import Jet, logaddexp, softplus
from icselect.pieces import pieces

_WIDEST = 4096  # terms; for more, sampling them is quicker than a recurrence
_NEGLIGIBLE = -36.0  # the log of a share of the sum
_CELLS = 1 << 15


def log_convolved_tail(y: Floats, parts: Predictors, peak: Floats) -> Floats:
    """For flat arguments, whose terms are highest near j = `peak`."""
    reach = np.ceil(10 * np.sqrt(peak)) + 30
    first = np.maximum(peak - reach, 0)
    count = np.minimum(peak + reach, y) - first + 1
    parts, total = {**parts, "y": y}, np.full(y.shape, np.nan)
    widths = 2 ** np.ceil(np.log2(count))  # like lengths go together
    for width in np.unique(widths[widths <= _WIDEST]):
        alike = np.flatnonzero(widths == width)
        for rows in (alike[some] for some in pieces(len(alike), _CELLS // int(width))):
            total[rows] = _by_recurrence(first[rows, None], int(count[rows].max()), take(parts, (rows, None)))
    if len(rest := np.flatnonzero(np.isnan(total))):
        own, y, peak = take(parts, rest), y[rest], peak[rest]
        sides = log_sum(_term, own, peak, peak + 1, -1), log_sum(_term, own, peak + 1, y - peak, 1)
        total[rest] = logaddexp(*sides).value
    return total


def _term(j: Floats, parts: Predictors) -> Jet:
    return poisson_mass(j, Jet(parts[STEADY])) + _log_at_least(parts["y"] - j + 1, parts)


def _log_at_least(count: Floats, parts: Predictors) -> Floats:
    return log_beta_lower(count, np.exp(-parts[SPREAD]), parts[LOCATION] + parts[SPREAD])


@np.errstate(all="ignore")
def _by_recurrence(first: Floats, count: int, parts: Predictors) -> Floats:
    """The sum of `count` terms from j = `first`, or NaN if it leaves out any that matter.

    Each tail is the one before and a mass, so a row needs one incomplete beta function.
    """
    y, location, spread = parts["y"], parts[LOCATION], parts[SPREAD]
    j, needed = first + np.arange(1, count), y - first + 1
    k = np.maximum(y - j + 1, 1)
    ratios = np.log((k + 1) / (k + np.exp(-spread))) + softplus(-location - spread)
    masses = negbin_mass(needed, location, spread, ()).value + np.cumsum(ratios, axis=1)
    tails = np.logaddexp.accumulate(np.hstack([_log_at_least(needed, parts), masses]), axis=1)
    steps = np.where(j <= y, parts[STEADY] - np.log(j), -np.inf)
    terms = tails + np.cumsum(np.hstack([poisson_mass(first, Jet(parts[STEADY])).value, steps]), axis=1)
    total = log_weighted_sum(Jet(terms), np.zeros(count)).value
    # Where θ < 1 the terms left out can regain a factor of y at most.
    ends = np.where(np.hstack([first > 0, first + count <= y]), terms[:, [0, -1]] + np.log1p(y), -np.inf)
    return np.where(ends.max(axis=1) < total + _NEGLIGIBLE, total, np.nan)
