"""Logarithms of the regularised incomplete gamma and beta functions, for any argument and shape.

SciPy gives the bulk. It underflows in the far tails, which a truncated fit does reach, and loses accuracy
at very large gamma shapes, which the generalized gamma meets on its way through the lognormal.
"""

from collections.abc import Callable

import numpy as np
from scipy import special

from icselect.arrays import Flags, Floats
from icselect.families.numerics.gamma_functions import (
    HALF_LOG_2PI,
    exp_remainders,
    log_beta,
    log_gamma_ratio,
    stirling_remainder,
)
from icselect.families.numerics.jet import Value, log1mexp, softplus

_UNDERFLOW = -600.0
_NEGLIGIBLE = -40.0  # log of a term that is lost when added to 1
LARGE_SHAPE = 1e4


def _patch(result: Floats, where: Flags, function: Callable[..., Floats], *arguments: Value) -> None:
    if where.any():
        result[where] = function(*(argument[where] for argument in arguments))


def _continued_fraction(first: Floats, terms: Callable[[int], tuple[Value, Value]]) -> Floats:
    """first + a₁/(b₁ + a₂/(b₂ + …)) by Lentz's method. Far in a tail it needs only a few terms."""
    value, c, d = first, first, np.zeros_like(first)
    for index in range(1, 500):
        a, b = terms(index)
        d, c = 1 / (b + a * d), b + a / c
        value = value * c * d
        if not np.any(np.abs(c * d - 1) > 1e-15):
            break
    return value


def _gamma_prefactor(k: Floats, z: Floats) -> Floats:
    """log(xᵏ e⁻ˣ / Γ(k)) at x = exp(z)."""
    u = z - np.log(k)
    return -k * (np.expm1(u) - u) + 0.5 * np.log(k) - HALF_LOG_2PI - stirling_remainder(k)


def _far_upper_gamma(k: Floats, z: Floats) -> Floats:
    x = np.exp(z)  # DLMF 8.9.2
    fraction = _continued_fraction(x + 1 - k, lambda i: (i * (k - i), x + 1 - k + 2 * i))
    return np.where(np.isinf(x), -np.inf, _gamma_prefactor(k, z) - np.log(fraction))


def _far_lower_gamma(k: Floats, z: Floats) -> Floats:
    x = np.exp(z)  # DLMF 8.9.1

    def terms(i: int) -> tuple[Value, Value]:
        return (i // 2 if i % 2 == 0 else -(k + i // 2)) * x, k + i

    return _gamma_prefactor(k, z) - np.log(_continued_fraction(k, terms))


def _moderate_gamma(k: Floats, z: Floats, upper: bool) -> Floats:
    x, vanishing = np.exp(z), z < _NEGLIGIBLE
    # SciPy's lower function is several times quicker below x = 1.1, and as good where it is not near 1.
    lower = np.where(vanishing, 0.5, np.nan)
    _patch(lower, (x < np.maximum(k, 1.1)) & ~vanishing, special.gammainc, k, x)
    from_lower = lower < 0.99
    result = np.log1p(-lower) if upper else np.log(lower)
    _patch(result, ~from_lower, lambda k, x: _log_or_complement(special.gammaincc(k, x), upper), k, x)
    far = result < _UNDERFLOW
    _patch(result, far, _far_upper_gamma if upper else _far_lower_gamma, k, z)
    # With a small shape, much of the mass lies where x itself underflows.
    _patch(result, vanishing, lambda k, z: _either(k * z - log_gamma_ratio(1.0, k), not upper), k, z)
    return result


def _log_or_complement(probability: Floats, itself: bool) -> Floats:
    return np.log(probability) if itself else np.log1p(-probability)


def _either(log_probability: Floats, itself: bool) -> Floats:
    return log_probability if itself else log1mexp(log_probability)


def _nearly_normal(w: Floats, q: Floats, upper: bool) -> Floats:
    """Temme's expansion (DLMF 8.12.8) for shape 1/q² at log(x / shape) = qw. Its error is of order q⁵."""
    u = q * w
    excess = np.expm1(u)
    near = np.abs(u) < 0.1
    root = w * np.sqrt(2 * np.where(near, exp_remainders(u)[0], (excess - u) / u**2))
    eta = q * root
    c0_near = -1 / 3 + eta * (
        1 / 12 + eta * (-2 / 135 + eta * (1 / 864 + eta * (1 / 2835 - eta * 139 / 777600)))
    )
    c1_near = -1 / 540 + eta * (-1 / 288 + eta * (1 / 378 - eta * 77 / 77760))
    c0 = np.where(near, c0_near, 1 / excess - 1 / eta)
    c1 = np.where(near, c1_near, eta**-3.0 - excess**-3.0 - excess**-2.0 - 1 / (12 * excess))
    sign = 1 if upper else -1
    hazard = np.sqrt(2 / np.pi) / special.erfcx(sign * root / np.sqrt(2))
    result = special.log_ndtr(-sign * root) + np.log1p(sign * q * (c0 + q * q * c1) * hazard)
    # Far out on the side where the density falls doubly exponentially, the two terms cancel.
    steep = (u > 1) & (sign * q > 0)
    _patch(result, steep, lambda q, u: _far_upper_gamma(q**-2.0, u - np.log(q * q)), q, u)
    return np.where((u > 1) & ~steep, 0.0, result)


def log_gamma_tail(k: Value, z: Value, upper: bool) -> Floats:
    """log P(G > exp(z)) if `upper`, else log P(G ≤ exp(z)), for a gamma variable G of shape k and scale 1."""
    k, z = np.broadcast_arrays(k, z)
    large = k > LARGE_SHAPE
    result = np.empty(z.shape)
    _patch(result, ~large, lambda k, z: _moderate_gamma(k, z, upper), k, z)
    _patch(result, large, lambda k, z: _nearly_normal((z - np.log(k)) * k**0.5, k**-0.5, upper), k, z)
    return result


def log_prentice_tail(q: Value, w: Value, upper: bool) -> Floats:
    """The same for W = log(q²G) / q with shape 1/q², which is standard normal at q = 0."""
    q, w = np.broadcast_arrays(q, w)
    small = q * q < 1 / LARGE_SHAPE
    result = np.full(w.shape, np.nan)

    def side(upper: bool) -> Callable[[Floats, Floats], Floats]:
        return lambda q, w: _moderate_gamma(1 / (q * q), q * w - np.log(q * q), upper)

    _patch(result, small, lambda q, w: _nearly_normal(w, q, upper), q, w)
    _patch(result, ~small & (q > 0), side(upper), q, w)
    _patch(result, ~small & (q < 0), side(not upper), q, w)
    return result


def _far_lower_beta(a: Floats, b: Floats, z: Floats) -> Floats:
    x = special.expit(z)  # DLMF 8.17.22

    def terms(i: int) -> tuple[Value, Value]:
        m = i // 2
        numerator = m * (b - m) if i % 2 == 0 else -(a + m) * (a + b + m)
        return numerator * x / ((a + i - 1) * (a + i)), 1.0

    prefactor = -a * softplus(-z) - b * softplus(z) - np.log(a) - log_beta(a, b)
    return prefactor - np.log(_continued_fraction(np.ones_like(x), terms))


def _leading_beta(a: Floats, b: Floats, z: Floats) -> Floats:
    return a * z + log_gamma_ratio(b, a) - log_gamma_ratio(1.0, a)


def log_beta_lower(a: Value, b: Value, z: Value) -> Floats:
    """log P(log odds ≤ z) for a beta variable of shapes a and b. For the upper tail, pass (b, a, −z)."""
    a, b, z = np.broadcast_arrays(a, b, z)
    # Work from the nearer end of (0, 1), since the distance to the other has been rounded.
    flip = z > 0
    near, far, depth = np.where(flip, b, a), np.where(flip, a, b), -np.abs(z)
    x = special.expit(depth)
    tiny = depth + np.log1p(a + b) < _NEGLIGIBLE
    tail = np.full(z.shape, 0.5)
    _patch(tail, ~tiny, special.betainc, near, far, x)
    result = np.where(flip, np.log1p(-tail), np.log(tail))
    complement = tail > 0.99

    def from_complement(near: Floats, far: Floats, x: Floats, flip: Flags) -> Floats:
        rest = special.betaincc(near, far, x)  # eight times slower, so only where it is needed
        return np.where(flip, np.log(rest), np.log1p(-rest))

    _patch(result, complement, from_complement, near, far, x, flip)
    _patch(result, result < _UNDERFLOW, _far_lower_beta, a, b, z)
    _patch(result, tiny & ~flip, _leading_beta, a, b, z)
    _patch(result, tiny & flip, lambda a, b, z: log1mexp(_leading_beta(b, a, -z)), a, b, z)
    return result
