"""The Poisson mass and its kin, in forms that keep their digits for large arguments.

The large terms of a count's log probability cancel. Loader (2000), "Fast and accurate computation of
binomial probabilities", cancels them on paper, which leaves a deviance and the error of Stirling's formula.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np
from scipy.special import gammaln

from icselect.arrays import Floats, Ints
from icselect.families.numerics.gamma_functions import HALF_LOG_2PI, horner, stirling_remainder
from icselect.families.numerics.jet import Value

# Below this count the textbook formulas lose less than 1e-11.
LARGE_COUNT = 2048
_LOG_FACTORIALS = gammaln(np.arange(LARGE_COUNT) + 1.0)
_WORTH_A_TABLE = 200


def x_minus_log1p(x: Value, log1p_x: Value) -> Value:
    """x − log(1 + x) to full relative precision. `log1p_x` serves far from 0, where x may round to −1."""
    size = np.abs(x)
    series = x * x * horner(1 / np.arange(2, 10), -x)
    if np.max(size, initial=0) < 0.01:
        return series
    return np.where(size < 0.01, series, x - np.where(size < 0.5, np.log1p(x), log1p_x))


def log_factorial(y: Floats) -> Floats:
    if np.max(y, initial=0) < LARGE_COUNT:
        return _LOG_FACTORIALS.take(y.astype(np.intp))
    return gammaln(y + 1)


def log_poisson_peak(y: Value) -> Value:
    """The log probability of a positive `y`, whole or not, under a Poisson distribution of mean `y`."""
    return -stirling_remainder(y) - 0.5 * np.log(y) - HALF_LOG_2PI


def log_poisson_saddle(y: Value, log_mean: Value) -> Value:
    """The Poisson log probability of any real `y` ≥ 0, however large."""
    gap = log_mean - np.log(y)
    return np.where(y > 0, log_poisson_peak(y) - y * (np.expm1(gap) - gap), -np.exp(log_mean))


def log_poisson(y: Floats, log_mean: Value, mean: Value) -> Value:
    """The Poisson log probability of a whole `y`."""
    if np.max(y, initial=0) >= LARGE_COUNT:
        return log_poisson_saddle(y, log_mean)
    value = y * log_mean
    value -= mean
    value -= _LOG_FACTORIALS.take(y.astype(np.intp))
    return value


def by_falling_count(y: Floats) -> tuple[Ints, list[int]]:
    """The order of flat counts below 256, largest first, and how many exceed 0, 1, 2, ...

    Step j of a recurrence over the counts then takes a leading slice, and each row costs its own count.
    """
    counts = y.astype(np.uint8)
    return np.argsort(~counts, kind="stable"), (len(y) - np.bincount(counts).cumsum()[:-1]).tolist()


def per_count(
    function: Callable[[Floats, Value], Sequence[Value]], y: Floats, shape: Value
) -> Sequence[Value]:
    """`function(y, shape)`, from a table by count where `shape` is the same along the rows."""
    cells = np.broadcast(y, shape).size
    if cells < _WORTH_A_TABLE or np.shape(shape)[-1:] not in ((), (1,)):
        return function(y, shape)
    shapes, own = np.ravel(shape), np.arange(np.size(shape))
    if np.ndim(y) > 1 and len(shapes) > y.shape[-1]:  # many short rows, whose shapes come in runs
        fresh = np.append(True, shapes[1:] != shapes[:-1])
        shapes, own = shapes[fresh], np.cumsum(fresh) - 1
    width = np.max(y) + 1
    if np.ndim(y) == np.size(shape) == 1 and 8 * width < cells:
        index = y.astype(np.intp)
        return [table.take(index) for table in _tables(function, 1 << int(width).bit_length(), shapes[0])]
    if 2 * width * len(shapes) < cells:
        counts, index = np.arange(width), y.astype(np.intp)
    elif np.ndim(y) == 1 and len(shapes) > 1:
        counts, index = np.unique(y, return_inverse=True)
    else:
        return function(y, shape)
    if np.ndim(y) == 1:
        return [table.take(index, axis=-1) for table in function(counts, shape)]
    index = index + len(counts) * own.reshape(np.shape(shape))
    return [table.take(index) for table in function(counts, shapes[:, None])]


@lru_cache(maxsize=4)
def _tables(
    function: Callable[[Floats, Value], Sequence[Value]], width: int, shape: float
) -> Sequence[Value]:
    """Every block of one pass over the rows asks for the same."""
    return function(np.arange(float(width)), np.array([shape]))
