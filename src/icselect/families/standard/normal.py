"""The standard normal."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from icselect.arrays import Floats
from icselect.families.kernels.kernel import Free, Predictors
from icselect.families.numerics.gamma_functions import HALF_LOG_2PI
from icselect.families.numerics.jet import Jet, Value
from icselect.families.standard.base import Standard, Z, z_jet


def log_normal_cdf(x: Jet) -> Jet:
    """log Φ(x)."""
    value = special.log_ndtr(x.value)
    if not x.d:
        return Jet(value)
    # Through erfcx the ratio φ/Φ keeps its digits where both are vanishingly small.
    far = np.min(x.value) < -30
    if far:
        ratio = np.sqrt(2 / np.pi) / special.erfcx(-x.value / np.sqrt(2))
    else:
        ratio = np.exp(-0.5 * x.value * x.value - HALF_LOG_2PI - value)
    return x.chain(value, ratio, -ratio * (x.value + ratio))


@dataclass(frozen=True)
class Normal(Standard):
    ridge_power = 2.0

    def log_density(self, z: Floats, eta: Predictors, free: Free) -> Jet:
        value = -0.5 * z * z - HALF_LOG_2PI
        return Jet(value, {Z: -z}, {(Z, Z): -1.0}) if free else Jet(value)

    def log_tail_value(self, z: Floats, eta: Predictors, upper: bool) -> Floats:
        return special.log_ndtr(-z if upper else z)

    def log_tail(self, z: Floats, eta: Predictors, free: Free, upper: bool) -> Jet:
        sign = -1.0 if upper else 1.0
        return log_normal_cdf(z_jet(z, free, sign))

    def log_mgf(self, order: Value, eta: Predictors) -> Value:
        return 0.5 * order * order

    def mean_and_variance(self, eta: Predictors) -> tuple[Value, Value]:
        return 0.0, 1.0

    def inverse_tail(self, log_p: Floats, eta: Predictors, upper: bool) -> Floats:
        return -special.ndtri_exp(log_p) if upper else special.ndtri_exp(log_p)

    def draw(self, rng: np.random.Generator, eta: Predictors, shape: tuple[int, ...]) -> Floats:
        return rng.standard_normal(shape)
