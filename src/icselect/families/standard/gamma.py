"""The logarithm of a gamma variable, in Stacy's form and in Prentice's."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from icselect.arrays import Floats
from icselect.families.kernels.kernel import Free, Predictors
from icselect.families.numerics.gamma_functions import (
    HALF_LOG_2PI,
    exp_remainders,
    log_gamma_ratio,
    stirling_remainder,
    stirling_series,
    trigamma,
)
from icselect.families.numerics.incomplete import log_gamma_tail, log_prentice_tail
from icselect.families.numerics.jet import Jet, Value, is_zero, log1mexp, softplus, where
from icselect.families.standard.base import LEFT, Standard, Z, z_jet

Q = "q"  # held as arsinh q, so that the limits at q = ±∞ are approached as quickly as any other


def draw_log_gamma(rng: np.random.Generator, k: Value, shape: tuple[int, ...]) -> Floats:
    """Logarithms of gamma draws. A small shape would underflow, so G(k) is drawn as G(k + 1) U^(1/k)."""
    if np.min(k) >= 1:
        return np.log(rng.standard_gamma(k, shape))
    return np.log(rng.standard_gamma(k + 1, shape)) - rng.standard_exponential(shape) / k


@dataclass(frozen=True)
class LogGamma(Standard):
    """Density exp(kz − eᶻ) / Γ(k), with k = exp(−left). At k = 1 it is the Gumbel law of minima."""

    @property
    def shapes(self) -> tuple[str, ...]:
        return (LEFT,)

    def log_density(self, z: Floats, eta: Predictors, free: Free) -> Jet:
        if _is_gumbel(eta, free):
            x = np.exp(z)
            return Jet(z - x, {Z: 1 - x}, {(Z, Z): -x}) if free else Jet(z - x)
        left = eta[LEFT]
        k = np.exp(-left)
        # Centred on the mode, nothing large cancels when k is large.
        u = z + left
        excess = k * np.expm1(u)
        jet = Jet(k * u - excess - (0.5 * left + HALF_LOG_2PI + stirling_remainder(k)))
        if free:
            jet.d[Z], jet.dd[Z, Z] = -excess, -k - excess
        if LEFT in free:
            slope = k * (special.digamma(k) - z)
            jet.d[LEFT], jet.dd[LEFT, Z], jet.dd[LEFT, LEFT] = slope, -k, -k * k * trigamma(k) - slope
        return jet

    def log_tail_value(self, z: Floats, eta: Predictors, upper: bool) -> Floats:
        if _is_gumbel(eta, ()):
            return self.log_tail(z, eta, (), upper).value
        return log_gamma_tail(np.exp(-eta[LEFT]), z, upper)

    def log_tail(self, z: Floats, eta: Predictors, free: Free, upper: bool) -> Jet:
        if not _is_gumbel(eta, free):
            return super().log_tail(z, eta, free, upper)
        value = -np.exp(z if upper else np.minimum(z, 700))  # the lower tail is 1 long before it overflows
        log_sf = Jet(value, {Z: value}, {(Z, Z): value}) if free else Jet(value)
        if upper:
            return log_sf
        vanishing = z < -40
        log_cdf = log_sf.log1mexp()
        return where(vanishing, z_jet(z, free), log_cdf) if np.any(vanishing) else log_cdf

    def resolution(self, eta: Predictors) -> Value:
        return (1 + np.exp(-eta[LEFT])) ** -0.5

    def shoulder(self, eta: Predictors) -> Value:
        return softplus(-eta[LEFT])

    def log_mgf(self, order: Value, eta: Predictors) -> Value:
        k = np.exp(-eta[LEFT])
        return np.where(k + order > 0, log_gamma_ratio(k, order), np.inf)

    def mean_and_variance(self, eta: Predictors) -> tuple[Value, Value]:
        k = np.exp(-eta[LEFT])
        return special.digamma(k), trigamma(k)

    def inverse_tail(self, log_p: Floats, eta: Predictors, upper: bool) -> Floats:
        if not _is_gumbel(eta, ()):
            return super().inverse_tail(log_p, eta, upper)
        return np.log(-log_p) if upper else np.where(log_p < -40, log_p, np.log(-log1mexp(log_p)))

    def draw(self, rng: np.random.Generator, eta: Predictors, shape: tuple[int, ...]) -> Floats:
        return draw_log_gamma(rng, np.exp(-eta[LEFT]), shape)

    def shapes_for(self, variance: float) -> dict[str, float]:
        # The variance, trigamma(k), is roughly 1/k + 1/(2k²).
        return {LEFT: -np.log((1 + np.sqrt(1 + 2 * variance)) / (2 * variance))}

    def locate(self, z: Floats, weights: Floats, eta: Predictors) -> float:
        """The exact maximum for complete data, so that one huge value cannot spoil the start."""
        return float(z[-1] + np.log(weights @ np.exp(z - z[-1])) + eta[LEFT])


def _is_gumbel(eta: Predictors, free: Free) -> bool:
    return LEFT not in free and is_zero(eta[LEFT])


@dataclass(frozen=True)
class Prentice(Standard):
    """W = log(q²G) / q for a gamma variable G of shape 1/q² (Prentice 1974), and normal at q = 0.

    With u = qw, the log density is −(eᵘ − 1 − u)/q² − ½ log 2π − (Stirling's remainder at 1/q²).
    """

    ridge_power = 2.0

    @property
    def shapes(self) -> tuple[str, ...]:
        return (Q,)

    def log_density(self, z: Floats, eta: Predictors, free: Free) -> Jet:
        q = np.asarray(np.sinh(eta[Q]))
        u = q * z
        excess, inverse = np.expm1(u), 1 / q
        # The exponent g and its derivatives g_z, g_q, g_zq and g_qq.
        g_z = excess * inverse
        terms = [(g_z - z) * inverse, g_z]
        if Q in free:
            g_q = (z * g_z - 2 * terms[0]) * inverse
            g_zq = (z * (excess + 1) - g_z) * inverse
            terms += [g_q, g_zq, (z * g_zq - 3 * g_q) * inverse]
        if np.abs(q).min() < 0.02:
            near = np.abs(u) < 0.1
            terms = [np.where(near, a, b) for a, b in zip(_exponent_near_normal(z, u), terms, strict=False)]
        constant = _normaliser(q, Q in free)
        jet = Jet(-HALF_LOG_2PI - constant[0] - terms[0])
        if free:
            jet.d[Z], jet.dd[Z, Z] = -terms[1], -1 - excess
        if Q in free:
            slope, stretch = -constant[1] - terms[2], np.cosh(eta[Q])
            jet.d[Q], jet.dd[Q, Z] = stretch * slope, -stretch * terms[3]
            jet.dd[Q, Q] = q * slope - stretch**2 * (constant[2] + terms[4])
        return jet

    def log_tail_value(self, z: Floats, eta: Predictors, upper: bool) -> Floats:
        return log_prentice_tail(np.sinh(eta[Q]), z, upper)

    def resolution(self, eta: Predictors) -> Value:
        return 0.5 / np.cosh(eta[Q])

    def shoulder(self, eta: Predictors) -> Value:
        """Where G is 1 more than its mean."""
        q = np.sinh(eta[Q])
        return np.log1p(q * q) / np.where(q == 0, 1.0, q)

    def shape_resolution(self, eta: Predictors) -> Value:
        return 0.5

    def log_mgf(self, order: Value, eta: Predictors) -> Value:
        q = np.asarray(np.sinh(eta[Q]))
        x = order * q
        # ((1 + x) log(1 + x) − x) / x², by its series where the difference cancels.
        series = 0.5 - x * (1 / 6 - x * (1 / 12 - x * (1 / 20 - x / 30)))
        core = np.where(np.abs(x) < 1e-3, series, ((1 + x) * np.log1p(x) - x) / (x * x))
        remainders = _normaliser(q / np.sqrt(1 + x), False)[0] - _normaliser(q, False)[0]
        return np.where(x > -1, order * order * core - 0.5 * np.log1p(x) + remainders, np.inf)

    def mean_and_variance(self, eta: Predictors) -> tuple[Value, Value]:
        q = np.asarray(np.sinh(eta[Q]))
        k, near = q**-2.0, np.abs(q) < 1e-3
        mean = np.where(near, -q / 2, (special.digamma(k) - np.log(k)) / q)
        return mean, np.where(near, 1 + q * q / 2, k * trigamma(k))

    def draw(self, rng: np.random.Generator, eta: Predictors, shape: tuple[int, ...]) -> Floats:
        q = np.where(np.abs(eta[Q]) < 1e-7, 1e-7, np.sinh(eta[Q]))  # as good as normal, and not zero
        return (draw_log_gamma(rng, q**-2.0, shape) + np.log(q * q)) / q


def _exponent_near_normal(z: Floats, u: Floats) -> tuple[Floats, ...]:
    second, third, fourth = exp_remainders(u)
    first, square = 1 + u * second, z * z
    g_q, g_qq = square * z * (second - 2 * third), square * square * (second - 4 * third + 6 * fourth)
    return square * second, z * first, g_q, square * (first - second), g_qq


def _normaliser(q: Floats, derivatives: bool) -> tuple[Value, ...]:
    """Stirling's remainder at 1/q², and its two derivatives in q."""
    square = q * q
    k, near = 1 / square, square < 1 / 15
    value = np.where(near, stirling_series(square), stirling_remainder(np.minimum(k, 15.0)))
    if not derivatives:
        return (value,)
    gap = special.digamma(k) - np.log(k) + 0.5 * square
    first = -2 * k * gap / q
    second = k * k * (6 * gap + 4 * k * trigamma(k) - 4 - 2 * square)
    if near.any():
        fourth = square * square
        first_near = q * (1 / 6 - fourth * (1 / 60 - fourth * (1 / 126 - fourth * (1 / 120 - fourth / 66))))
        second_near = 1 / 6 - fourth * (1 / 12 - fourth * (1 / 14 - fourth * (13 / 120 - fourth * 17 / 66)))
        first, second = np.where(near, first_near, first), np.where(near, second_near, second)
    return value, first, second
