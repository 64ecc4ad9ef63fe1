"""A Poisson whose mean is μ times an inverse Gaussian of mean 1 and variance σ. The spread is log σ.

With s = √(1 + 2σμ), P(y) = exp(−2μ/(1 + s)) (μ/s)^y / y! · K(y − ½, s/σ) / K(½, s/σ), where K is the
modified Bessel function of the second kind. The ratio is a polynomial in σ/s, which serves for small counts.
Larger ones use Debye's expansion of K, which is uniform in its argument (DLMF 10.41).
"""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache, partial

import numpy as np
from numpy.polynomial import Polynomial
from scipy.special import comb, perm

from icselect.arrays import Floats
from icselect.families.counts.base import SPREAD, CountKernel, draw_poisson, start_mixture
from icselect.families.counts.poisson import poisson_mass
from icselect.families.counts.poisson_terms import log_factorial
from icselect.families.kernels.kernel import LOCATION, Free, Predictors, Sketch
from icselect.families.kernels.piecewise import split
from icselect.families.numerics.jet import Jet, Value, variable

_DEBYE_FROM = 16
_DEBYE_TERMS = 10
_LARGEST_PRODUCT = 200.0  # of log σμ


@cache
def _bessel_coefficients() -> Floats:
    """Of x, x², ... (down) in K(y − ½, 1/x) / K(½, 1/x), by count (across)."""
    power, degree = np.arange(1, _DEBYE_FROM)[:, None], np.maximum(np.arange(_DEBYE_FROM) - 1, 0)
    return comb(degree, power) * perm(degree + power, power) / 2.0**power


@cache
def _debye_coefficients() -> Floats:
    """Of p, p², ... (down) in Debye's polynomials u₁, u₂, ... (across), by their recurrence."""
    table = np.zeros((3 * _DEBYE_TERMS, _DEBYE_TERMS))
    p = Polynomial([0.0, 1.0])
    u = Polynomial([1.0])
    for k in range(_DEBYE_TERMS):
        u = p**2 * (1 - p**2) * u.deriv() / 2 + ((1 - 5 * p**2) * u).integ() / 8
        table[: u.degree(), k] = u.coef[1:]
    return table


def _log_polynomial(coefficients: Floats, log_x: Jet) -> Jet:
    """log(1 + c₁x + c₂x² + ...), with the coefficients along the first axis."""
    x = np.exp(log_x.value)
    total = first = second = 0.0
    for power in range(len(coefficients), 0, -1):
        coefficient = coefficients[power - 1]
        total = (total + coefficient) * x
        if log_x.d:
            first = (first + power * coefficient) * x
            second = (second + power * power * coefficient) * x
    slope = first / (1 + total)
    return log_x.chain(np.log1p(total), slope, second / (1 + total) - slope * slope)


def _ingredients(eta: Predictors, free: Free) -> tuple[Jet, Jet, Jet]:
    """log μ, log σ and log s."""
    log_mean, spread = variable(LOCATION, eta, free), variable(SPREAD, eta, free)
    return log_mean, spread, (log_mean + spread + np.log(2)).softplus() * 0.5


def _log_zero(eta: Predictors, free: Free) -> Jet:
    """−2μ/(1 + s). Beyond the cap on σμ, which would overflow, log s grows by half of its log."""
    log_mean = variable(LOCATION, eta, free)
    log_product = log_mean + variable(SPREAD, eta, free)
    capped = np.minimum(log_product.value, _LARGEST_PRODUCT)
    product = np.exp(capped)
    square = 1 + 2 * product
    root = np.sqrt(square)
    growth, inverse = product / root, 1 / (1 + root)
    exponent = log_mean - log_product.chain(
        (log_product.value - capped) / 2, growth * inverse, growth / (2 * square)
    )
    value = np.exp(exponent.value) * (-2 * inverse)
    return exponent.chain(value, value, value)


def _small_count(y: Floats, eta: Predictors, free: Free) -> Jet:
    log_mean, spread, log_root = _ingredients(eta, free)
    degree = max(int(np.max(y, initial=0)) - 1, 0)
    log_x = spread - log_root
    # Beyond this the highest power is all of the polynomial, and could overflow.
    beyond = np.maximum(log_x.value - 40, 0)
    bessel = _log_polynomial(_bessel_coefficients()[:degree].take(y.astype(np.intp), axis=1), log_x - beyond)
    bessel.value += (y - 1) * beyond
    return _log_zero(eta, free) + (log_mean - log_root) * y + bessel - log_factorial(y)


def _large_count(y: Floats, eta: Predictors, free: Free) -> Jet:
    """Debye's expansion, arranged about the likeliest mixing factor g so that no large terms cancel."""
    log_mean, spread, log_root = _ingredients(eta, free)
    order = y - 0.5
    log_w = spread - log_root + np.log(order)
    log_c = (log_w * 2.0).softplus() * 0.5  # c² = 1 + w²
    p = np.exp(log_w.value - log_c.value)
    arcsinh = log_w.chain(np.arcsinh(np.exp(log_w.value)), p, p * np.exp(-2 * log_c.value))
    log_g = arcsinh - log_root
    g = log_g.value
    mixing = log_g.chain(2 * np.sinh(g / 2) ** 2, np.sinh(g), np.cosh(g)) * (-spread).exp()
    powers = np.cumprod(np.broadcast_to(-1 / order, (_DEBYE_TERMS, *np.shape(order))), axis=0)
    series = _log_polynomial(np.tensordot(_debye_coefficients(), powers, axes=1), log_w - log_c)
    return poisson_mass(y, log_mean + log_g) - mixing - (arcsinh + log_c) * 0.5 + series


class PoissonInverseGaussian(CountKernel):
    predictors = (LOCATION, SPREAD)

    def log_density(self, y: Floats, eta: Predictors, free: Free = ()) -> Jet:
        def positive(y: Floats, eta: Predictors) -> Jet:
            small, large = partial(_small_count, free=free), partial(_large_count, free=free)
            return split(y < _DEBYE_FROM, small, large, y, eta)

        return self.zero_or(positive, y, eta, free)

    def log_zero(self, eta: Predictors, free: Free = ()) -> Jet:
        return _log_zero(eta, free)

    def start(self, sketch: Sketch, fixed: Mapping[str, float]) -> dict[str, float]:
        return start_mixture(sketch, fixed)

    def variance(self, eta: Predictors) -> Value:
        return self.mean(eta) * (1 + np.exp(eta[LOCATION] + eta[SPREAD]))

    def draw(self, rng: np.random.Generator, eta: Predictors, shape: tuple[int, ...]) -> Floats:
        # Michael, Schucany and Haas (1976), from the larger root, which has no cancellation when σ is large.
        half = 0.5 * np.exp(eta[SPREAD]) * rng.standard_normal(shape) ** 2
        root = 1 + half + np.sqrt(half * (2 + half))
        factor = np.where(rng.random(shape) * (1 + root) < 1, root, 1 / root)
        return draw_poisson(rng, self.mean(eta) * factor, shape)
