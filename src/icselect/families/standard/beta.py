"""The log odds of a beta variable: the kernel of the transformed beta and all its special cases."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from icselect.arrays import Floats
from icselect.families.kernels.kernel import Free, Predictors
from icselect.families.numerics.gamma_functions import log_beta, log_gamma_ratio, trigamma
from icselect.families.numerics.incomplete import log_beta_lower
from icselect.families.numerics.jet import Jet, Value, is_zero, log1mexp, softplus, variable, where
from icselect.families.standard.base import LEFT, RIGHT, Standard, Z, z_jet
from icselect.families.standard.gamma import draw_log_gamma

# With both shapes beyond this, the variable is normal to seven digits and rounding exceeds the difference.
_LARGEST_SMALLER_SHAPE = 1e7


@dataclass(frozen=True)
class LogitBeta(Standard):
    """Density exp(τz) / ((1 + eᶻ)^(α+τ) B(τ, α)), with τ = exp(−left) and α = exp(−right).

    Both shapes at 1 give the logistic. With either at 1 the tails have a closed form.
    """

    ridge_power = 1.0

    @property
    def shapes(self) -> tuple[str, ...]:
        return (LEFT, RIGHT)

    def log_density(self, z: Floats, eta: Predictors, free: Free) -> Jet:
        tau, alpha = np.exp(-eta[LEFT]), np.exp(-eta[RIGHT])
        odds = np.exp(-np.abs(z))  # of the rarer side
        bend, positive = np.log1p(odds), np.maximum(z, 0)
        above, below = positive + bend, positive - z + bend  # softplus(z) and softplus(−z)
        left, right = tau * below, alpha * above
        constant = np.where(np.minimum(tau, alpha) < _LARGEST_SMALLER_SHAPE, log_beta(tau, alpha), np.nan)
        jet = Jet(-constant - left - right)
        if not free:
            return jet
        likelier = 1 / (1 + odds)
        p, q = np.maximum(odds, z > 0) * likelier, np.maximum(odds, z < 0) * likelier
        rise, fall, total = tau * q, alpha * p, tau + alpha
        jet.d[Z], jet.dd[Z, Z] = rise - fall, -total * p * q
        if LEFT in free:
            first, second = _normaliser_slopes(tau, alpha)
            jet.d[LEFT] = left + first
            jet.dd[LEFT, Z], jet.dd[LEFT, LEFT] = -rise, second - jet.d[LEFT]
        if RIGHT in free:
            first, second = _normaliser_slopes(alpha, tau)
            jet.d[RIGHT] = right + first
            jet.dd[RIGHT, Z], jet.dd[RIGHT, RIGHT] = fall, second - jet.d[RIGHT]
            if LEFT in free:
                jet.dd[LEFT, RIGHT] = tau * alpha * trigamma(total)
        return jet

    def log_tail(self, z: Floats, eta: Predictors, free: Free, upper: bool) -> Jet:
        for unit, other, sign in ((LEFT, RIGHT, 1.0), (RIGHT, LEFT, -1.0)):
            if unit not in free and is_zero(eta[unit]):
                point = z_jet(z, free, sign)
                return _power_tail(point, variable(other, eta, free), upper == (sign > 0))
        if free:
            return super().log_tail(z, eta, free, upper)
        tau, alpha = np.exp(-eta[LEFT]), np.exp(-eta[RIGHT])
        return Jet(log_beta_lower(alpha, tau, -z) if upper else log_beta_lower(tau, alpha, z))

    def log_tail_value(self, z: Floats, eta: Predictors, upper: bool) -> Floats:
        return self.log_tail(z, eta, (), upper).value

    def resolution(self, eta: Predictors) -> Value:
        return (1 + np.exp(-np.maximum(eta[LEFT], eta[RIGHT]))) ** -0.5

    def shoulder(self, eta: Predictors) -> Value:
        return softplus(-eta[LEFT]) - softplus(-eta[RIGHT])

    def log_mgf(self, order: Value, eta: Predictors) -> Value:
        tau, alpha = np.exp(-eta[LEFT]), np.exp(-eta[RIGHT])
        value = log_gamma_ratio(tau, order) + log_gamma_ratio(alpha, -order)
        return np.where((order < alpha) & (-order < tau), value, np.inf)

    def mean_and_variance(self, eta: Predictors) -> tuple[Value, Value]:
        tau, alpha = np.exp(-eta[LEFT]), np.exp(-eta[RIGHT])
        return special.digamma(tau) - special.digamma(alpha), trigamma(tau) + trigamma(alpha)

    def inverse_tail(self, log_p: Floats, eta: Predictors, upper: bool) -> Floats:
        for unit, other, sign in ((LEFT, RIGHT, 1.0), (RIGHT, LEFT, -1.0)):
            if is_zero(eta[unit]):
                above = -np.exp(eta[other]) * (log_p if upper == (sign > 0) else log1mexp(log_p))
                return sign * (above + log1mexp(-above))
        return super().inverse_tail(log_p, eta, upper)

    def draw(self, rng: np.random.Generator, eta: Predictors, shape: tuple[int, ...]) -> Floats:
        for unit, other, sign in ((LEFT, RIGHT, 1.0), (RIGHT, LEFT, -1.0)):
            if is_zero(eta[unit]):
                above = np.exp(eta[other]) * rng.standard_exponential(shape)
                return sign * (above + np.log(-np.expm1(-above)))
        tau, alpha = np.exp(-eta[LEFT]), np.exp(-eta[RIGHT])
        return draw_log_gamma(rng, tau, shape) - draw_log_gamma(rng, alpha, shape)


def _normaliser_slopes(own: Value, other: Value) -> tuple[Value, Value]:
    """a(ψ(a) − ψ(a + b)) and a²(ψ′(a + b) − ψ′(a)); by their expansions where a dwarfs b and they cancel."""
    total = own + other
    first = own * (special.digamma(own) - special.digamma(total))
    second = own * own * (trigamma(total) - trigamma(own))
    large = np.asarray(own > 1e3)
    if not large.any():
        return first, second
    share = other / total
    first_large = -own * np.log1p(other / own) - share / 2 - share * (2 - share) / (12 * own)
    second_large = -own * share - share * (2 - share) / 2 - (1 - (1 - share) ** 3) / (6 * own)
    return np.where(large, first_large, first), np.where(large, second_large, second)


def _power_tail(z: Jet, shape: Jet, upper: bool) -> Jet:
    """Either tail of the variable whose survival function is (1 + eᶻ)^(−exp(−shape))."""
    if not shape.d and np.size(shape.value) == 1 and is_zero(shape.value):  # the logistic is symmetric
        return -(z if upper else -z).softplus()
    log_sf = z.softplus() * -(-shape).exp()
    if upper:
        return log_sf
    vanishing = (z.value < -40) & (z.value - shape.value < -40)
    return where(vanishing, z - shape, log_sf.log1mexp()) if np.any(vanishing) else log_sf.log1mexp()
