"""The mean and variance of a distribution that is known only through its quantiles.

The trapezoidal rule runs over normal scores. Beyond the depth to which a tail is resolved it is continued as
a power, and the exponent of that power says whether the moment exists.
"""

from collections.abc import Callable, Mapping

import numpy as np
from scipy import special

from icselect.arrays import Floats
from icselect.families.numerics.gamma_functions import HALF_LOG_2PI
from icselect.families.numerics.jet import Value
from icselect.families.numerics.quadrature import by_rows, from_median

# From log tail probabilities (levels, 1), predictors (rows,) and the side, to quantiles.
Quantiles = Callable[[Floats, Mapping[str, Value], bool], Floats]

_STEP = 0.25
_NODES = np.arange(_STEP / 2, 21, _STEP)[:, None]
_SCORES = 4 * np.sinh(_NODES / 4)
_LOG_TAILS = special.log_ndtr(-_SCORES)
_LOG_WEIGHTS = np.log(_STEP * np.cosh(_NODES / 4)) - _SCORES**2 / 2 - HALF_LOG_2PI
_ROWS_AT_ONCE = 1024


def moment(quantiles: Quantiles, eta: Mapping[str, Value], order: int, deepest: float) -> Value:
    """The mean for order 1, the variance for 2. No tail probability under `deepest` is asked for."""
    levels = _LOG_TAILS[_LOG_TAILS[:, 0] > np.log(deepest)]

    def of_rows(eta: Mapping[str, Value]) -> Floats:
        median = quantiles(np.log([[0.5]]), eta, True)
        sides = {
            sign: _continued(np.log(np.abs(quantiles(levels, eta, sign > 0) - median))) for sign in (1, -1)
        }
        return from_median(median[0], lambda sign, power: _integral(*sides[sign], power), order)

    return by_rows(of_rows, eta, _ROWS_AT_ONCE)


def _continued(log_distance: Floats) -> tuple[Floats, Floats]:
    """Log distances from the median at every node, and one over the exponent of the far tail."""
    resolved = np.logical_and.accumulate(log_distance < np.inf, axis=0).sum(axis=0)
    last, rows = np.maximum(resolved - 1, 1), np.arange(log_distance.shape[1])
    end, tail = log_distance[last, rows], _LOG_TAILS[last, 0]
    growth = (end - log_distance[last - 1, rows]) / (_LOG_TAILS[last - 1, 0] - tail)
    growth = np.where(resolved < 2, np.inf, np.fmax(growth, 0.0))
    values = end + growth * (tail - _LOG_TAILS)
    count = len(log_distance)
    values[:count] = np.where(np.arange(count)[:, None] <= last, log_distance, values[:count])
    return values, growth


def _integral(log_distance: Floats, growth: Floats, order: int) -> Floats:
    return np.where(order * growth < 0.999, np.exp(order * log_distance + _LOG_WEIGHTS).sum(axis=0), np.inf)
