"""Standard variables with a corner at zero: the limits of a transformed beta as its scale vanishes.

A corner defeats Newton's method, so the fitting layer holds the location still and tries candidates. With
covariates it first finds the slopes along a path of rounded corners, whose width is the predictor `BLUR`.
A rounded density is only a stepping stone, and does not integrate to 1.
"""

from dataclasses import dataclass

import numpy as np

from icselect.arrays import Floats
from icselect.families.kernels.kernel import BLUR, LOCATION, Free, Predictors
from icselect.families.numerics.jet import Jet, Value, is_zero, log1mexp, softplus, variable
from icselect.families.standard.base import Standard, Z, z_jet
from icselect.families.standard.location_scale import SCALE, LocationScale

SKEW = "skew"
_MOST_BLURS = 300  # so far past an endpoint a rounded tail is zero, before its derivatives can overflow


def _ramp(z: Jet, blur: Value) -> Jet:
    """max(z, 0), with its corner rounded into a hyperbola."""
    if is_zero(blur):
        return z * (z.value > 0)
    square = z.value * z.value + blur * blur
    root = np.sqrt(square)
    value = 0.5 * (z.value + root)
    return z.chain(value, value / root, 0.5 * blur * blur / (root * square))


def _log_beyond(exponent: Jet, log_odds: Jet) -> Jet:
    """log(1 − exp(exponent) / (1 + odds)): the far side of a corner, and some of the near side."""
    return (exponent - log_odds.softplus()).log1mexp()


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
            # The barrier log(z / (1 + z)) fades away from the wall.
            inverse = 1 / (z * (1 + z))
            slope = eta[BLUR] * inverse
            jet = point.chain(eta[BLUR] * np.log(z / (1 + z)) - z, slope - 1, slope * inverse * (-1 - 2 * z))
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
class LogEndpoint(LocationScale):
    """An `Exponential`, or its mirror image, on the log scale.

    Its scale can grow without end. A blur of so many scales would then cover all the rows, so here it is
    never wider than that many units of log X. Outside a truncation window an endpoint has no effect, and the
    barrier alone would drive it off. A pull that fades more slowly brings it back to the rows.
    """

    logarithmic: bool = True

    def log_density(self, y: Floats, eta: Predictors, free: Free = ()) -> Jet:
        if is_zero(blur := eta[BLUR]):
            return super().log_density(y, eta, free)
        rate, inward = np.exp(-eta[SCALE]), self._inward(y, eta)
        # The depth is the distance inside the support, in units of σ / (1 + σ).
        depth, pull = inward * (1 + rate), blur * (1 - np.log(blur))
        near, far = 1 / depth, 1 / (1 + depth)
        barrier = np.where(depth > 0, blur * np.log(depth) + pull * np.log(far), -np.inf)
        slope, bend = blur * near - pull * far, pull * far * far - blur * near * near
        jet = Jet(barrier - rate * inward - eta[SCALE])
        if LOCATION in free:
            jet.d[LOCATION] = self._side * (slope * (1 + rate) - rate)
            jet.dd[LOCATION, LOCATION] = bend * (1 + rate) ** 2
        if SCALE in free:
            z = rate * inward
            jet.d[SCALE], jet.dd[SCALE, SCALE] = z * (1 - slope) - 1, z * (bend * z + slope - 1)
            if LOCATION in free:
                jet.dd[LOCATION, SCALE] = (self._side * rate) * (1 - slope - bend * depth)
        return jet

    def log_sf(self, y: Floats, eta: Predictors, free: Free = ()) -> Jet:
        return super().log_sf(y, eta, free) if is_zero(eta[BLUR]) else self._rounded(y, eta, free, True)

    def log_cdf(self, y: Floats, eta: Predictors, free: Free = ()) -> Jet:
        return super().log_cdf(y, eta, free) if is_zero(eta[BLUR]) else self._rounded(y, eta, free, False)

    @property
    def _side(self) -> float:
        """The side of the rows on which the endpoint lies."""
        return -1.0 if self.kink == "lowest" else 1.0

    def _inward(self, y: Floats, eta: Predictors) -> Floats:
        return self._side * (eta[LOCATION] - y)

    def _rounded(self, y: Floats, eta: Predictors, free: Free, upper: bool) -> Jet:
        scale = variable(SCALE, eta, free)
        inward = Jet(self._inward(y, eta), {LOCATION: self._side} if LOCATION in free else None)
        # Under a hyperbola, a censored row that strayed past the endpoint would pay too little to come back.
        blurs = inward * (((-scale).exp() + 1) / eta[BLUR])
        beyond = blurs.softplus() * ((scale.exp() + 1).reciprocal() * -eta[BLUR])
        if not blurs.value.min() > -_MOST_BLURS:
            beyond = beyond * (blurs.value > -_MOST_BLURS)
        return beyond if upper == (self.kink == "lowest") else beyond.log1mexp()


@dataclass(frozen=True)
class Laplace(Standard):
    """Density proportional to exp(−z) above zero and exp(az) below, with a = exp(skew): the double Pareto."""

    kink = "anywhere"

    @property
    def shapes(self) -> tuple[str, ...]:
        return (SKEW, BLUR)

    def log_density(self, z: Floats, eta: Predictors, free: Free) -> Jet:
        rate, blur = np.exp(eta[SKEW]), eta[BLUR]
        # How far z is below and above the corner, and the slope and curvature of the former in −z.
        if is_zero(blur):
            below, above, slope, bend = np.maximum(-z, 0), np.maximum(z, 0), 1.0 * (z < 0), 0.0
        else:  # rounded as by `_ramp`
            square = z * z + blur * blur
            root = np.sqrt(square)
            below, above = 0.5 * (root - z), 0.5 * (root + z)
            slope, bend = below / root, 0.5 * blur * blur / (root * square)
        fall = rate * below
        jet = Jet(-softplus(-eta[SKEW]) - fall - above)
        if free:
            rise = rate * slope
            jet.d[Z], jet.dd[Z, Z] = rise + (slope - 1), -(1 + rate) * bend
            if SKEW in free:
                share = 1 / (1 + rate)
                jet.d[SKEW], jet.dd[SKEW, Z], jet.dd[SKEW, SKEW] = share - fall, rise, -rate * share**2 - fall
        return jet

    def log_tail(self, z: Floats, eta: Predictors, free: Free, upper: bool) -> Jet:
        rate, below = np.exp(eta[SKEW]), 1.0 * (z < 0)
        left = rate * np.minimum(z, 0)
        # How far the log density has fallen on either side of the corner.
        lower, higher = Jet(left), Jet(-np.maximum(z, 0))
        if free:
            lower.d[Z], higher.d[Z] = rate * below, below - 1
        if SKEW in free:
            lower.d[SKEW], lower.dd[SKEW, SKEW], lower.dd[SKEW, Z] = left, left, lower.d[Z]
        skew = variable(SKEW, eta, free)
        return _log_beyond(lower, skew) + higher if upper else _log_beyond(higher, -skew) + lower

    def log_tail_value(self, z: Floats, eta: Predictors, upper: bool) -> Floats:
        return self.log_tail(z, eta, (), upper).value

    def log_mgf(self, order: Value, eta: Predictors) -> Value:
        rate = np.exp(eta[SKEW])
        return np.where((order < 1) & (order > -rate), -np.log1p(-order) - np.log1p(order / rate), np.inf)

    def mean_and_variance(self, eta: Predictors) -> tuple[Value, Value]:
        return 1 - np.exp(-eta[SKEW]), 1 + np.exp(-2 * eta[SKEW])

    def locate(self, z: Floats, weights: Floats, eta: Predictors) -> float:
        """By the mean; but a side with no slope has none, and the corner must start among the values."""
        return float(np.clip(super().locate(z, weights, eta), z[0], z[int(0.9 * len(z))]))

    def inverse_tail(self, log_p: Floats, eta: Predictors, upper: bool) -> Floats:
        log_sf, log_cdf = (log_p, log1mexp(log_p)) if upper else (log1mexp(log_p), log_p)
        above = -np.logaddexp(0, -eta[SKEW]) - log_sf
        return np.where(above >= 0, above, (log_cdf + np.logaddexp(0, eta[SKEW])) * np.exp(-eta[SKEW]))
