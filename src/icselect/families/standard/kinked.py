"""Standard variables with a corner at zero: the limits of a transformed beta as its scale vanishes.

A corner defeats Newton's method, so the fitting layer holds the location still and tries candidates. With
covariates it first finds the slopes along a path of rounded corners, whose width is the predictor `BLUR`.
A rounded density is only a stepping stone, and does not integrate to 1.
"""

from dataclasses import dataclass

import numpy as np

from icselect.arrays import Floats
from icselect.families.kernels.kernel import BLUR, Free, Predictors
from icselect.families.numerics.jet import Jet, Value, is_zero, log1mexp, variable, where
from icselect.families.standard.base import Standard, z_jet

SKEW = "skew"


def _ramp(z: Jet, blur: Value) -> Jet:
    """max(z, 0), with its corner rounded into a hyperbola."""
    if is_zero(blur):
        return z * (z.value > 0)
    root = np.hypot(z.value, blur)
    return z.chain((z.value + root) / 2, (1 + z.value / root) / 2, blur * blur / (2 * root**3))


@dataclass(frozen=True)
class Exponential(Standard):
    """Density exp(−z) from zero up. On the log scale it is the single-parameter Pareto."""

    kink = "lowest"

    @property
    def shapes(self) -> tuple[str, ...]:
        return (BLUR,)

    def log_density(self, z: Floats, eta: Predictors, free: Free) -> Jet:
        point = z_jet(z, free)
        jet = -point
        if not is_zero(eta[BLUR]):
            jet = jet + (point.log() - point.log1p()) * eta[BLUR]  # a barrier that fades away from the wall
        jet.value = np.where(z >= 0, jet.value, -np.inf)
        return jet

    def log_tail(self, z: Floats, eta: Predictors, free: Free, upper: bool) -> Jet:
        point = z_jet(z, free)
        log_sf = -_ramp(point, eta[BLUR])
        return log_sf if upper else log_sf.log1mexp()

    def log_tail_value(self, z: Floats, eta: Predictors, upper: bool) -> Floats:
        return self.log_tail(z, eta, (), upper).value

    def log_mgf(self, order: Value, eta: Predictors) -> Value:
        return np.where(order < 1, -np.log1p(-order), np.inf)

    def mean_and_variance(self, eta: Predictors) -> tuple[Value, Value]:
        return 1.0, 1.0

    def inverse_tail(self, log_p: Floats, eta: Predictors, upper: bool) -> Floats:
        return -log_p if upper else -log1mexp(log_p)

    def locate(self, z: Floats, weights: Floats, eta: Predictors) -> float:
        return float(z[0] - 1)


@dataclass(frozen=True)
class Laplace(Standard):
    """Density proportional to exp(−z) above zero and exp(az) below, with a = exp(skew): the double Pareto."""

    kink = "anywhere"

    @property
    def shapes(self) -> tuple[str, ...]:
        return (SKEW, BLUR)

    def log_density(self, z: Floats, eta: Predictors, free: Free) -> Jet:
        point, skew = z_jet(z, free), variable(SKEW, eta, free)
        return -(-skew).softplus() - _ramp(point, eta[BLUR]) - _ramp(-point, eta[BLUR]) * skew.exp()

    def log_tail(self, z: Floats, eta: Predictors, free: Free, upper: bool) -> Jet:
        point, skew = z_jet(z, free), variable(SKEW, eta, free)
        log_sf, log_cdf = -(-skew).softplus() - point, point * skew.exp() - skew.softplus()
        if upper:
            return where(z >= 0, log_sf, log_cdf.log1mexp())
        return where(z >= 0, log_sf.log1mexp(), log_cdf)

    def log_tail_value(self, z: Floats, eta: Predictors, upper: bool) -> Floats:
        return self.log_tail(z, eta, (), upper).value

    def log_mgf(self, order: Value, eta: Predictors) -> Value:
        rate = np.exp(eta[SKEW])
        return np.where((order < 1) & (order > -rate), -np.log1p(-order) - np.log1p(order / rate), np.inf)

    def mean_and_variance(self, eta: Predictors) -> tuple[Value, Value]:
        return 1 - np.exp(-eta[SKEW]), 1 + np.exp(-2 * eta[SKEW])

    def inverse_tail(self, log_p: Floats, eta: Predictors, upper: bool) -> Floats:
        log_sf, log_cdf = (log_p, log1mexp(log_p)) if upper else (log1mexp(log_p), log_p)
        above = -np.logaddexp(0, -eta[SKEW]) - log_sf
        return np.where(above >= 0, above, (log_cdf + np.logaddexp(0, eta[SKEW])) * np.exp(-eta[SKEW]))
