"""The Delaporte mass of a large count, as an integral whose cost does not grow with the count.

The count is Poisson with mean λ + mG, where G is a gamma variable of mean 1 and shape θ. As a function of
log G the integrand has one peak. It is summed by the trapezoidal rule, with steps that grow exponentially
to the left, where it falls only as G^θ (a double-exponential rule; Takahasi and Mori 1974).
A narrow peak with no tail takes the Gauss–Hermite rule.
"""

import numpy as np
from numpy.polynomial.hermite_e import hermegauss

from icselect.arrays import Floats
from icselect.families.counts.base import SPREAD
from icselect.families.counts.negbin import NEARLY_POISSON
from icselect.families.counts.poisson_terms import log_poisson_peak, x_minus_log1p
from icselect.families.counts.sums import log_weighted_sum
from icselect.families.kernels.kernel import LOCATION, Free, Predictors
from icselect.families.kernels.piecewise import assign, take
from icselect.families.numerics.gamma_functions import HALF_LOG_2PI, stirling_remainder, stirling_slopes
from icselect.families.numerics.jet import Jet, Value, pair
from icselect.pieces import pieces

STEADY = "steady"  # log λ. Here LOCATION is log m, and SPREAD is −log θ.

# In widths of the peak: the step, the last node on the right, and where the steps to the left start to grow.
_STEP, _RIGHT, _KNEE = 0.3, 8.0, -4.0
# A peak that is narrower than this, with no tail, is nearly a normal curve, for which few nodes serve.
_NARROW = 0.01
_NORMAL_NODES, _NORMAL_WEIGHTS = hermegauss(14)
_NEGLIGIBLE = 36.0  # a fall of the log integrand
_ROWS_AT_ONCE = 256  # so that the workings stay in the cache


def log_mass(y: Floats, parts: Predictors, free: Free) -> Jet:
    """log P(Y = y) for flat arguments, with derivatives in those of STEADY, LOCATION and SPREAD in `free`."""
    total = Jet(np.empty(y.shape))
    for rows in pieces(len(y), _ROWS_AT_ONCE):
        assign(total, rows, _integral(y[rows, None], take(parts, (rows, None)), free))
    return total


def _integral(y: Floats, parts: Predictors, free: Free) -> Jet:
    steady, theta = np.exp(parts[STEADY]), np.exp(-parts[SPREAD])
    peak = _peak(y, steady, theta + 1, 1 + theta * np.exp(-parts[LOCATION]))  # a value of mG
    shifts, log_weights = _rule(theta, y * (peak / (steady + peak)) ** 2)

    # The nodes are placed by their distance from the peak, which keeps the digits of a narrow peak.
    beyond_peak = peak * np.expm1(shifts)
    varying = peak * np.exp(shifts)
    mean, excess = steady + varying, (steady + peak - y) + beyond_peak
    log_factor = np.log(peak) - parts[LOCATION] + shifts
    above_one = np.expm1(log_factor)
    cancels = np.max(theta) > NEARLY_POISSON
    gamma = -theta * (x_minus_log1p(above_one, log_factor) if cancels else above_one - log_factor)
    terms = Jet(gamma - y * x_minus_log1p(excess / y, np.log(mean / y)))
    # Derivatives are taken with G held, so the means act on the Poisson alone and θ on the gamma alone.
    shares = {name: part / mean for name, part in ((STEADY, steady), (LOCATION, varying)) if name in free}
    for name, share in shares.items():
        terms.d[name] = -excess * share
        terms.dd[name, name] = terms.d[name] - y * share * share
    if len(shares) == 2:
        terms.dd[pair(STEADY, LOCATION)] = -y * shares[STEADY] * shares[LOCATION]
    constant = Jet(log_poisson_peak(y) - 0.5 * parts[SPREAD] - stirling_remainder(theta) - HALF_LOG_2PI)
    if SPREAD in free:
        terms.d[SPREAD], terms.dd[SPREAD, SPREAD] = -gamma, gamma
        first, second = stirling_slopes(theta)
        constant.d[SPREAD], constant.dd[SPREAD, SPREAD] = first - 0.5, -first - second
    return log_weighted_sum(terms, log_weights) + constant.map(np.ravel)


def _peak(y: Floats, steady: Value, shape: Value, rate: Value) -> Floats:
    """The t > 0 that maximises (λ + t)^y t^shape exp(−rate t): the positive root of a quadratic.

    A shape of θ + 1 keeps it where the integrand bends, however flat the left tail.
    """
    half, product = ((y + shape) / rate - steady) / 2, shape * steady / rate
    root = np.sqrt(half * half + product)
    return np.where(half > 0, half + root, product / (root - half))


def _rule(theta: Value, poisson_curvature: Floats) -> tuple[Floats, Floats]:
    """The nodes, as shifts of log G from the peak, and their log weights. Each is (rows, nodes)."""
    width = (theta + 1 + poisson_curvature) ** -0.5
    tail = np.log(_NEGLIGIBLE / (theta * width))  # the log of the left tail's length, in widths
    # That tail starts at least half of the Poisson's curvature below the peak.
    reach = np.max(tail, where=poisson_curvature / 2 < _NEGLIGIBLE + tail, initial=0.0)
    if reach == 0 and width.max() < _NARROW:
        return width * _NORMAL_NODES, np.log(width) + (np.log(_NORMAL_WEIGHTS) + _NORMAL_NODES**2 / 2)
    steps = np.arange(_RIGHT, _KNEE - max(reach, 1.5) - _STEP, -_STEP)
    stretch = np.exp(_KNEE - steps)
    return width * (steps - stretch), np.log(width) + np.log(_STEP * (1 + stretch))
