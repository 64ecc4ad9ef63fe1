"""The generalized extreme-value variable, the limit of maxima (Coles 2001, section 3.1)."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from icselect.arrays import Floats
from icselect.families.kernels.kernel import Free, Predictors
from icselect.families.numerics.jet import Jet, Value, log1mexp, variable, where
from icselect.families.standard.base import Standard, z_jet
from icselect.families.standard.generalized_pareto import XI, log1p_over_shape, nonzero_shape

_NEAR_GUMBEL = 1e-4  # for a smaller ξ the variance is its tangent at 0, since the formula cancels
_VARIANCE_SLOPE = 2 * special.zeta(3) + np.euler_gamma * np.pi**2 / 3


@dataclass(frozen=True)
class ExtremeValue(Standard):
    """Distribution function exp(−(1 + ξz)^(−1/ξ)). It starts at −1/ξ if ξ > 0, and ends there if ξ < 0."""

    @property
    def shapes(self) -> tuple[str, ...]:
        return (XI,)

    def log_density(self, z: Floats, eta: Predictors, free: Free) -> Jet:
        shape = variable(XI, eta, free)
        gumbel = _as_gumbel(z_jet(z, free), shape)
        jet = -(gumbel * shape.exp()) - (-gumbel).exp()
        jet.value = np.where(np.isinf(gumbel.value), -np.inf, jet.value)
        return jet

    def log_tail(self, z: Floats, eta: Predictors, free: Free, upper: bool) -> Jet:
        gumbel = _as_gumbel(z_jet(z, free), variable(XI, eta, free))
        log_cdf = -(-gumbel).exp()
        if not upper:
            return where(gumbel.value == np.inf, Jet(0.0), log_cdf)
        # Far below its mode the variable is certain to be exceeded, long before anything overflows.
        return where(gumbel.value > 40, -gumbel, where(gumbel.value < -7, Jet(0.0), log_cdf.log1mexp()))

    def log_tail_value(self, z: Floats, eta: Predictors, upper: bool) -> Floats:
        return self.log_tail(z, eta, (), upper).value

    def inverse_tail(self, log_p: Floats, eta: Predictors, upper: bool) -> Floats:
        gumbel = np.where(log_p < -40, -log_p, -np.log(-log1mexp(log_p))) if upper else -np.log(-log_p)
        xi = nonzero_shape(eta)
        z = np.expm1(xi * gumbel) / xi
        return np.where(np.isinf(gumbel) & (eta[XI] == 0), gumbel, z)

    def log_mgf(self, order: Value, eta: Predictors) -> Value:
        return np.nan  # there is no closed form, and no loss has this logarithm

    def mean_and_variance(self, eta: Predictors) -> tuple[Value, Value]:
        xi = nonzero_shape(eta)
        first, second = special.gammaln(1 - xi), special.gammaln(1 - 2 * xi)
        near = np.abs(xi) < _NEAR_GUMBEL
        mean = np.where(
            near, np.euler_gamma + xi * (np.euler_gamma**2 / 2 + np.pi**2 / 12), np.expm1(first) / xi
        )
        variance = np.exp(2 * first) * np.expm1(second - 2 * first) / xi**2
        variance = np.where(near, np.pi**2 / 6 + xi * _VARIANCE_SLOPE, variance)
        return np.where(xi < 1, mean, np.inf), np.where(xi < 0.5, variance, np.inf)

    def locate(self, z: Floats, weights: Floats, eta: Predictors) -> float:
        """By the quantile that is 0 for every ξ; and so that the support covers every value."""
        shift, xi = float(z[np.searchsorted(np.cumsum(weights), np.exp(-1))]), float(np.expm1(eta[XI]))
        if xi < 0:
            return max(shift, float(z[-1]) + 0.9 / xi)
        return min(shift, float(z[0]) + (0.7 / xi if xi > 0.2 else 2.5))


def _as_gumbel(z: Jet, shape: Jet) -> Jet:
    """log(1 + ξz)/ξ, which has Gumbel's distribution; infinite beyond either end of the support."""
    xi = np.expm1(shape.value)
    return where(xi * z.value <= -1, Jet(-np.sign(xi) * np.inf), log1p_over_shape(z, shape))
