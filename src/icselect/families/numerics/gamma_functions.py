"""Logarithms of the gamma and beta functions, arranged so that no digits cancel at extreme shapes."""

import numpy as np
from scipy import special

from icselect.arrays import Floats
from icselect.families.numerics.jet import Value

HALF_LOG_2PI = 0.5 * np.log(2 * np.pi)

# Stirling's series: the coefficients of x^-1, x^-3, ... in the remainder and its two scaled derivatives.
_SERIES_FROM = 12
_RAISED_UP_TO = 100  # beyond this, the recurrence of the gamma function loses digits that the series keeps
_POWERS = np.arange(1, 13, 2)
_REMAINDER = np.array([1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188, -691 / 360360])
_SERIES = _REMAINDER, -_POWERS * _REMAINDER, _POWERS * (_POWERS + 1) * _REMAINDER


def trigamma(x: Value) -> Value:
    return special.zeta(2, x)


def horner(coefficients: Floats, x: Value) -> Value:
    """The polynomial with these coefficients, lowest power first."""
    total = coefficients[-1] * x + coefficients[-2]
    for coefficient in coefficients[-3::-1]:
        total *= x
        total += coefficient
    return total


def horner_with_slopes(coefficients: Floats, x: Value) -> tuple[Value, Value, Value]:
    """The same polynomial, and its first two derivatives."""
    first = coefficients[1:] * np.arange(1, len(coefficients))
    second = first[1:] * np.arange(1, len(first))
    return horner(coefficients, x), horner(first, x), horner(second, x)


def stirling_series(inverse: Value, order: int = 0) -> Value:
    """`stirling_remainder(1 / inverse)`, or its scaled derivative, for `inverse` up to 1/12 (DLMF 5.11.1)."""
    return inverse * horner(_SERIES[order], inverse * inverse)


def stirling_remainder(x: Value) -> Value:
    """S(x) = log Γ(x) less Stirling's approximation (x − ½) log x − x + ½ log 2π."""
    direct = special.gammaln(x) - (x - 0.5) * np.log(x) + x - HALF_LOG_2PI
    large = np.asarray(x >= _SERIES_FROM)
    return np.where(large, stirling_series(1 / x), direct) if large.any() else direct


def stirling_slopes(x: Value) -> tuple[Value, Value]:
    """x S′(x) and x² S″(x)."""
    small, inverse = x < _SERIES_FROM, 1 / x
    first, second = stirling_series(inverse, 1), stirling_series(inverse, 2)
    if not np.any(small):
        return first, second
    # The trigamma function at x + 1 by its recurrence, which is several times faster than SciPy's.
    shifted = x + _SERIES_FROM
    bend = (stirling_series(1 / shifted, 2) + shifted + 0.5) / (shifted * shifted)
    for step in range(1, _SERIES_FROM):
        bend += 1 / np.square(x + step)
    return (
        np.where(small, x * (special.digamma(x + 1) - np.log(x)) - 0.5, first),
        np.where(small, x * (x * bend - 1) + 0.5, second),
    )


def stirling_terms(x: Value, derivatives: bool) -> tuple[Value, ...]:
    """S(x) and, if asked, its first two derivatives in log x: to 1e-9, for less than one log-gamma costs."""
    if not np.any(small := x < 8):
        terms = _series_terms(1 / x, derivatives)
    elif not np.any(x > _RAISED_UP_TO):
        terms = _raised_terms(x, derivatives)
    else:
        both = _raised_terms(np.minimum(x, 8.0), derivatives), _series_terms(1 / x, derivatives)
        terms = [np.where(small, *pair) for pair in zip(*both, strict=True)]
    return (terms[0], terms[1], terms[1] + terms[2]) if derivatives else (terms[0],)


def _series_terms(inverse: Value, derivatives: bool) -> list[Value]:
    """S(x) and, if asked, x S′(x) and x² S″(x), for x = 1 / `inverse` from 8 on."""
    square = inverse * inverse
    slopes = [own[:4] for own in _SERIES[1:]] if derivatives else []
    return [inverse * horner(own, square) for own in (_REMAINDER[:5], *slopes)]


def _raised_terms(x: Value, derivatives: bool) -> list[Value]:
    """The same, from those at x + 8. The factors x + i that this takes pair off as x(x + 7) + c."""
    inverse, lowest = 1 / (x + 8), x + 7
    value, *slopes = _series_terms(inverse, derivatives)
    share, product = np.maximum(x * inverse, 1e-308), x * lowest
    log_share, factors = np.log(share), [product + c for c in (6, 10, 12)]
    growth, cube = x * log_share, inverse * inverse * inverse
    scaled = lowest * factors[0] * factors[1] * factors[2] * cube * cube * inverse
    value -= growth + 0.5 * log_share + np.log(scaled) + 8
    if not derivatives:
        return [value]
    total = 1 / lowest
    squares = total * total
    for factor in factors:
        part = x / factor
        total += part
        part *= part
        squares += part
    slope = x + lowest
    first = share * (slopes[0] - 0.5) - growth - slope * total + 0.5
    second = share * (share * (slopes[1] + 0.5) - 8) + slope * slope * squares - (slope - 7) * total - 0.5
    return [value, first, second]


def log_beta(a: Value, b: Value) -> Value:
    """log B(a, b). Three log-gammas would lose nine digits at a shape of a million."""
    total = a + b
    if np.asarray(total).max() < 100:
        return special.betaln(a, b)
    remainders = stirling_remainder(a) + stirling_remainder(b) - stirling_remainder(total)
    powers = (a - 0.5) * np.log1p(b / a) + (b - 0.5) * np.log1p(a / b)
    return HALF_LOG_2PI - 0.5 * np.log(total) - powers + remainders


def log_gamma_ratio(a: Value, step: Value) -> Value:
    """log Γ(a + step) − log Γ(a), to full relative accuracy however small the step or large `a`."""
    middle = a + step / 2
    small = step * special.digamma(middle) - step**3 / 12 * special.zeta(3, middle)
    remainders = stirling_remainder(a + step) - stirling_remainder(a)
    general = (a - 0.5) * np.log1p(step / a) + step * (np.log(a + step) - 1) + remainders
    return np.where(np.abs(step) < 1e-3 * np.minimum(a, 1), small, general)


def exp_remainders(u: Value) -> tuple[Value, Value, Value]:
    """φ₂, φ₃ and φ₄ for |u| ≤ 0.1, where φₖ(u) = Σ uʲ / (j + k)!."""
    fourth = (
        1
        / 24
        * (1 + u / 5 * (1 + u / 6 * (1 + u / 7 * (1 + u / 8 * (1 + u / 9 * (1 + u / 10 * (1 + u / 11)))))))
    )
    third = 1 / 6 + u * fourth
    return 0.5 + u * third, third, fourth
