"""The logarithm of an inverse Gaussian variable of mean 1."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from icselect.arrays import Floats
from icselect.families.kernels.kernel import Free, Predictors
from icselect.families.numerics.gamma_functions import HALF_LOG_2PI
from icselect.families.numerics.jet import Jet, Value, log1mexp
from icselect.families.standard.base import Standard, Z

VARIANCE = "variance"  # its logarithm; the variance is μ/θ in the terms of Loss Models

_NODES, _WEIGHTS = (0.5 - 0.15**0.5, 0.5, 0.5 + 0.15**0.5), (5 / 18, 8 / 18, 5 / 18)  # Gauss–Legendre


@dataclass(frozen=True)
class LogInverseGaussian(Standard):
    """Density √(φ/2π) exp(−z/2 − 2φ sinh²(z/2)), with φ = exp(−variance)."""

    @property
    def shapes(self) -> tuple[str, ...]:
        return (VARIANCE,)

    def log_density(self, z: Floats, eta: Predictors, free: Free) -> Jet:
        phi, half = np.exp(-eta[VARIANCE]), 0.5 * z
        excess = 2 * phi * np.sinh(half) ** 2
        jet = Jet(-(0.5 * eta[VARIANCE] + HALF_LOG_2PI) - half - excess)
        if free:
            pull = phi * np.sinh(z)
            jet.d[Z], jet.dd[Z, Z] = -0.5 - pull, -phi - excess
            if VARIANCE in free:
                jet.d[VARIANCE], jet.dd[VARIANCE, Z], jet.dd[VARIANCE, VARIANCE] = excess - 0.5, pull, -excess
        return jet

    def log_tail_value(self, z: Floats, eta: Predictors, upper: bool) -> Floats:
        """With Mills' ratio M, the tails are φ(a)(M(−a) + M(b)) and φ(a)(M(a) − M(b)), free of overflow."""
        root = np.exp(-0.5 * eta[VARIANCE])
        a, gap = 2 * root * np.sinh(0.5 * z), 2 * root * np.exp(-0.5 * z)
        high = a > -0.3  # there the upper tail is the one that can be small
        near, far = _mills(np.where(high, a, -a)), _mills(a + gap)
        total = np.where(high, near - far, near + far)
        close = high & (gap < 0.01 * np.maximum(a, 1))
        if close.any():  # the difference cancels, so integrate the slope instead
            slope = sum(w * _mills_slope(a + node * gap) for node, w in zip(_NODES, _WEIGHTS, strict=True))
            total = np.where(close, gap * slope, total)
        tail = np.log(total) - 0.5 * a * a - HALF_LOG_2PI
        return np.where(high == upper, tail, log1mexp(tail))

    def resolution(self, eta: Predictors) -> Value:
        return (1 + np.exp(-eta[VARIANCE])) ** -0.5

    def log_mgf(self, order: Value, eta: Predictors) -> Value:
        phi = np.exp(-eta[VARIANCE])
        return np.log(special.kve(order - 0.5, phi) / special.kve(0.5, phi))

    def mean_and_variance(self, eta: Predictors) -> tuple[Value, Value]:
        """Those of the lognormal with the same two moments, which is all that a start needs."""
        variance = np.logaddexp(0, eta[VARIANCE])
        return -variance / 2, variance

    def draw(self, rng: np.random.Generator, eta: Predictors, shape: tuple[int, ...]) -> Floats:
        # Michael, Schucany and Haas (1976): ±z have the same χ² statistic, and odds of exp(z) to 1.
        z = 2 * np.arcsinh(0.5 * rng.standard_normal(shape) * np.exp(0.5 * eta[VARIANCE]))
        return np.where(rng.random(shape) < special.expit(-z), z, -z)

    def shapes_for(self, variance: float) -> dict[str, float]:
        return {VARIANCE: variance + float(log1mexp(-variance))}

    def locate(self, z: Floats, weights: Floats, eta: Predictors) -> float:
        return float(z[-1] + np.log(weights @ np.exp(z - z[-1])))


def _mills(x: Floats) -> Floats:
    return np.sqrt(np.pi / 2) * special.erfcx(x / np.sqrt(2))


def _mills_slope(x: Floats) -> Floats:
    """−M′(x) = 1 − x M(x)."""
    s = x**-2.0
    far = s * (1 - 3 * s * (1 - 5 * s * (1 - 7 * s * (1 - 9 * s * (1 - 11 * s * (1 - 13 * s))))))
    return np.where(x > 25, far, 1 - x * _mills(x))
