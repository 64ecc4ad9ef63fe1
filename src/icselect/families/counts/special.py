"""Gamma functions and the Poisson mass, in forms that keep their digits for large arguments.

The large terms of a count's log probability cancel. Loader (2000), "Fast and accurate computation of
binomial probabilities", cancels them on paper, which leaves a deviance and the error of Stirling's formula.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import digamma, gammaln

from icselect.arrays import Floats
from icselect.families.jet import Value

# Below this count the textbook formulas lose less than 1e-11.
LARGE_COUNT = 2048
_LOG_FACTORIALS = gammaln(np.arange(LARGE_COUNT) + 1.0)
_HALF_LOG_2PI = 0.5 * np.log(2 * np.pi)

# Stirling's series: the coefficients of x^-1, x^-3, ... in the remainder and its two scaled derivatives.
_SERIES_FROM = 12
_POWERS = np.arange(1, 13, 2)
_REMAINDER = np.array([1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188, -691 / 360360])
_SERIES = _REMAINDER, -_POWERS * _REMAINDER, _POWERS * (_POWERS + 1) * _REMAINDER


def _horner(coefficients: Floats, x: Value) -> Value:
    total = coefficients[-1]
    for coefficient in coefficients[-2::-1]:
        total = total * x + coefficient
    return total


def _series(x: Value, order: int) -> Value:
    inverse = 1 / x
    return inverse * _horner(_SERIES[order], inverse * inverse)


def stirling(x: Value) -> Value:
    """S(x) = log Γ(x) − (x − ½) log x + x − ½ log 2π."""
    direct = gammaln(x) - (x - 0.5) * np.log(x) + x - _HALF_LOG_2PI
    return np.where(x < _SERIES_FROM, direct, _series(x, 0))


def stirling_slopes(x: Value) -> tuple[Value, Value]:
    """x S′(x) and x² S″(x)."""
    small = x < _SERIES_FROM
    if not np.any(small):
        return _series(x, 1), _series(x, 2)
    # The trigamma function by its recurrence, which is several times faster than SciPy's.
    shifted = x + _SERIES_FROM
    trigamma = (_series(shifted, 2) + shifted + 0.5) / (shifted * shifted)
    for step in range(1, _SERIES_FROM):
        trigamma += 1 / np.square(x + step)
    return (
        np.where(small, x * (digamma(x + 1) - np.log(x)) - 0.5, _series(x, 1)),
        np.where(small, x * (x * trigamma - 1) + 0.5, _series(x, 2)),
    )


def excess(x: Value, log1p_x: Value) -> Value:
    """x − log(1 + x) to full relative precision. `log1p_x` serves far from 0, where x may round to −1."""
    size = np.abs(x)
    series = x * x * _horner(1 / np.arange(2, 10), -x)
    return np.where(size < 0.01, series, x - np.where(size < 0.5, np.log1p(x), log1p_x))


def log_factorial(y: Floats) -> Floats:
    if np.max(y, initial=0) < LARGE_COUNT:
        return _LOG_FACTORIALS.take(y.astype(np.intp))
    return gammaln(y + 1)


def log_poisson_peak(y: Value) -> Value:
    """The log probability of a positive `y`, whole or not, under a Poisson distribution of mean `y`."""
    return -stirling(y) - 0.5 * np.log(y) - _HALF_LOG_2PI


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


def per_count(
    function: Callable[[Floats, Value], Sequence[Value]], y: Floats, shape: Value
) -> Sequence[Value]:
    """`function(y, shape)`, from a table by count where `shape` is the same along the rows."""
    top = np.max(y, initial=0)
    constant = np.shape(shape)[-1:] in ((), (1,))
    if not constant or 2 * top * np.size(shape) + 64 > np.broadcast(y, shape).size:
        return function(y, shape)
    width = int(top) + 1
    tables = function(np.arange(float(width)), shape)
    index = y.astype(np.intp)
    if np.ndim(shape) > 1:
        index = index + width * np.arange(np.size(shape)).reshape(np.shape(shape))
    return [table.take(index) for table in tables]
