"""Logarithms of the gamma and beta functions, arranged so that no digits cancel at extreme shapes."""

import numpy as np
from scipy import special

from icselect.families.jet import Value

HALF_LOG_2PI = 0.5 * np.log(2 * np.pi)


def trigamma(x: Value) -> Value:
    return special.zeta(2, x)


def stirling_series(inverse: Value) -> Value:
    """`stirling_remainder(1 / inverse)`, exact to rounding for `inverse` up to 1/15 (DLMF 5.11.1)."""
    square = inverse * inverse
    return inverse * (1 / 12 - square * (1 / 360 - square * (1 / 1260 - square * (1 / 1680 - square / 1188))))


def stirling_remainder(x: Value) -> Value:
    """log Γ(x) less Stirling's approximation (x − ½) log x − x + ½ log 2π."""
    direct = special.gammaln(x) - (x - 0.5) * np.log(x) + x - HALF_LOG_2PI
    large = np.asarray(x > 15)
    return np.where(large, stirling_series(1 / x), direct) if large.any() else direct


def log_beta(a: Value, b: Value) -> Value:
    """log B(a, b). Three log-gammas would lose nine digits at a shape of a million."""
    total = a + b
    if np.max(total) < 100:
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
