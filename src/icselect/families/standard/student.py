"""Student's t with at least one degree of freedom."""

from dataclasses import dataclass

import numpy as np

from icselect.arrays import Floats
from icselect.families.kernels.kernel import Free, Predictors
from icselect.families.numerics.gamma_functions import HALF_LOG_2PI, stirling_remainder, stirling_slopes
from icselect.families.numerics.incomplete import log_beta_lower
from icselect.families.numerics.jet import Jet, Value, log1mexp, variable
from icselect.families.standard.base import LEFT, RIGHT, Standard, Z
from icselect.families.standard.beta import LogitBeta

DF = "df"  # the log of the degrees of freedom beyond the first


@dataclass(frozen=True)
class Student(Standard):
    """Density proportional to (1 + z²/ν)^(−(ν + 1)/2), with ν = 1 + exp(df)."""

    @property
    def shapes(self) -> tuple[str, ...]:
        return (DF,)

    def log_density(self, z: Floats, eta: Predictors, free: Free) -> Jet:
        nu = variable(DF, eta, free).exp() + 1
        inverse, half = nu.reciprocal(), nu * 0.5
        # By Stirling's formula the constant tends to the normal's with nothing large to cancel.
        constant = half * inverse.log1p() + _stirling(half + 0.5) - _stirling(half) - (0.5 + HALF_LOG_2PI)
        square = Jet(z * z, {Z: 2 * z}, {(Z, Z): 2.0}) if free else Jet(z * z)
        return constant - (half + 0.5) * (square * inverse).log1p()

    def log_tail_value(self, z: Floats, eta: Predictors, upper: bool) -> Floats:
        nu = 1 + np.exp(eta[DF])
        beyond = log_beta_lower(nu / 2, 0.5, np.log(nu) - 2 * np.log(np.abs(z))) - np.log(2)
        return np.where((z > 0) == upper, beyond, log1mexp(beyond))

    def inverse_tail(self, log_p: Floats, eta: Predictors, upper: bool) -> Floats:
        """Solved for log |z|, in which a power tail is a straight line."""
        nu = 1 + np.exp(eta[DF])
        outer = log_p < -np.log(2)
        both = np.minimum(np.where(outer, log_p, log1mexp(log_p)) + np.log(2), 0.0)
        log_odds = LogitBeta().inverse_tail(both, {LEFT: np.log(2), RIGHT: np.log(2 / nu)}, upper=True)
        return np.where(outer == upper, 1.0, -1.0) * np.sqrt(nu) * np.exp(log_odds / 2)

    def log_mgf(self, order: Value, eta: Predictors) -> Value:
        return np.where(order == 0, 0.0, np.inf)

    def mean_and_variance(self, eta: Predictors) -> tuple[Value, Value]:
        """The Cauchy has no mean; its centre stands in, as the limit of the means on the way to it."""
        return 0.0, np.where(eta[DF] > 0, 1 + 2 / np.expm1(eta[DF]), np.inf)

    def draw(self, rng: np.random.Generator, eta: Predictors, shape: tuple[int, ...]) -> Floats:
        return rng.standard_t(1 + np.exp(eta[DF]), shape)

    def locate(self, z: Floats, weights: Floats, eta: Predictors) -> float:
        return float(z[np.searchsorted(np.cumsum(weights), 0.5)])


def _stirling(x: Jet) -> Jet:
    if not x.d:
        return Jet(stirling_remainder(x.value))
    first, second = stirling_slopes(x.value)
    return x.chain(stirling_remainder(x.value), first / x.value, second / x.value**2)
