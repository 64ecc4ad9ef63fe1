"""The logarithm of a generalized Pareto variable of extreme-value theory, with unit scale."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from icselect.arrays import Floats
from icselect.families.kernels.kernel import Free, Predictors
from icselect.families.numerics.gamma_functions import horner_with_slopes, log_gamma_ratio
from icselect.families.numerics.jet import Jet, Value, log1mexp, variable, where
from icselect.families.parameters import Link
from icselect.families.standard.base import Standard, z_jet

XI = "xi"  # the log of 1 + ξ, which keeps ξ above −1

FROM_MINUS_ONE = Link(np.expm1, np.log1p, np.exp)
_SERIES = np.array([(-1.0) ** j / (j + 1) for j in range(12)])  # of log(1 + u)/u


@dataclass(frozen=True)
class LogGeneralizedPareto(Standard):
    """Survival function (1 + ξeᶻ)^(−1/ξ), which is exp(−eᶻ) at ξ = 0 and ends at −log(−ξ) for ξ < 0."""

    @property
    def shapes(self) -> tuple[str, ...]:
        return (XI,)

    def log_density(self, z: Floats, eta: Predictors, free: Free) -> Jet:
        point, shape = z_jet(z, free), variable(XI, eta, free)
        hazard = _cumulative_hazard(point, shape)
        return point - hazard * shape.exp()

    def log_tail(self, z: Floats, eta: Predictors, free: Free, upper: bool) -> Jet:
        point = z_jet(z, free)
        log_sf = -_cumulative_hazard(point, variable(XI, eta, free))
        if upper:
            return log_sf
        return where(z + np.maximum(eta[XI], 0) < -40, point, log_sf.log1mexp())

    def log_tail_value(self, z: Floats, eta: Predictors, upper: bool) -> Floats:
        return self.log_tail(z, eta, (), upper).value

    def inverse_tail(self, log_p: Floats, eta: Predictors, upper: bool) -> Floats:
        hazard, xi = -log_p if upper else -log1mexp(log_p), nonzero_shape(eta)
        u = xi * hazard
        z = np.maximum(u, 0) + log1mexp(-np.abs(u)) - np.log(np.abs(xi))
        return z if upper else np.where(log_p + np.maximum(eta[XI], 0) < -40, log_p, z)

    def log_mgf(self, order: Value, eta: Predictors) -> Value:
        xi = nonzero_shape(eta)
        ratio = np.where(xi > 0, log_gamma_ratio(1 / xi, -order), -log_gamma_ratio(1 - 1 / xi, order))
        return np.where(
            order * xi < 1, special.gammaln(1 + order) + ratio - order * np.log(np.abs(xi)), np.inf
        )

    def mean_and_variance(self, eta: Predictors) -> tuple[Value, Value]:
        """Roughly, which is all that a start needs."""
        xi = np.expm1(eta[XI])
        return 0.6 * xi - np.euler_gamma, np.pi**2 / 6 + xi * np.abs(xi)

    def locate(self, z: Floats, weights: Floats, eta: Predictors) -> float:
        """By the upper quartile, which ties at the threshold seldom reach; and so as to cover every value."""
        quartile = z[np.searchsorted(np.cumsum(weights), 0.75)]
        shift = float(quartile - self.inverse_tail(np.log(0.25), eta, upper=True))
        xi = float(np.expm1(eta[XI]))
        return max(shift, float(z[-1] + np.log(-xi)) + 1) if xi < 0 else shift


def nonzero_shape(eta: Predictors) -> Value:
    return np.where(np.abs(eta[XI]) < 1e-20, 1e-20, np.expm1(eta[XI]))


def _cumulative_hazard(z: Jet, shape: Jet) -> Jet:
    """log(1 + ξeᶻ)/ξ; infinite beyond the end of the support."""
    excess, xi = z.exp(), _xi(shape)
    u, hazard = xi.value * excess.value, log1p_over_shape(excess, shape)
    if np.any(huge := u > 1e100):
        hazard = where(huge, (xi.log() + z) / xi, hazard)
    return where(u <= -1, Jet(np.inf), hazard)


def _xi(shape: Jet) -> Jet:
    growth = np.exp(shape.value)
    return shape.chain(np.expm1(shape.value), growth, growth)


def log1p_over_shape(x: Jet, shape: Jet) -> Jet:
    """log(1 + ξx)/ξ, by its series where ξx is small."""
    xi = _xi(shape)
    u = xi * x
    series = u.chain(*horner_with_slopes(_SERIES, u.value)) * x
    return where(np.abs(u.value) < 0.03, series, u.log1p() / xi)
