"""Densities on (0, 1). Both work on the log odds, so a share of 1e-9 keeps its digits."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from icselect.arrays import Floats
from icselect.families.counts.base import SPREAD, unfixed
from icselect.families.kernels.kernel import LOCATION, Free, Kernel, Predictors, Sketch
from icselect.families.kernels.restricted import Restricted
from icselect.families.kernels.windows import Window
from icselect.families.numerics.gamma_functions import HALF_LOG_2PI, stirling_terms
from icselect.families.numerics.jet import Jet, Value, softplus, where
from icselect.families.standard.base import LEFT, RIGHT
from icselect.families.standard.beta import LogitBeta
from icselect.families.standard.location_scale import SCALE, LocationScale
from icselect.families.standard.normal import Normal

_NEAREST_ENDS = np.finfo(float).tiny, 1 - np.finfo(float).epsneg
_WIDEST_RESOLVED = 40.0  # the σ up to which the logit-normal's moments have every digit


class Share(Kernel):
    """A variable on (0, 1), whose log odds follow the kernel `log_odds`."""

    bounds = (0.0, 1.0)

    @property
    @abstractmethod
    def log_odds(self) -> Kernel: ...

    def log_sf(self, y: Floats, eta: Predictors, free: Free = ()) -> Jet:
        return _outside(y, 0.0, -np.inf, self.log_odds.log_sf(logit(_inside(y)), eta, free))

    def log_cdf(self, y: Floats, eta: Predictors, free: Free = ()) -> Jet:
        return _outside(y, -np.inf, 0.0, self.log_odds.log_cdf(logit(_inside(y)), eta, free))

    def inverse_tail(self, log_p: Floats, eta: Predictors, upper: bool) -> Floats:
        return expit(self.log_odds.inverse_tail(log_p, eta, upper))

    def draw(self, rng: np.random.Generator, eta: Predictors, shape: tuple[int, ...]) -> Floats:
        """Rounding must not carry a draw to an end, where it would be impossible."""
        return np.clip(expit(self.log_odds.draw(rng, eta, shape)), *_NEAREST_ENDS)


def _inside(y: Floats) -> Floats:
    return np.where((y > 0) & (y < 1), y, 0.5)


def _outside(y: Floats, below: float, above: float, inside: Jet) -> Jet:
    """`inside`, with these values at and beyond the two ends."""
    if np.min(y, initial=0.5) > 0 and np.max(y, initial=0.5) < 1:
        return inside
    return where((y > 0) & (y < 1), inside, Jet(np.where(y <= 0, below, above)))


def _as_two_shapes(eta: Mapping[str, Jet]) -> dict[str, Jet]:
    location, spread = eta[LOCATION], eta[SPREAD]
    shapes = {LEFT: spread + (-location).softplus(), RIGHT: spread + location.softplus()}
    return {LOCATION: Jet(0.0), SCALE: Jet(0.0), **shapes}


@dataclass(frozen=True)
class Beta(Share):
    """The location is the logit of the mean, and the spread −log(a + b) (Ferrari and Cribari-Neto 2004)."""

    predictors = (LOCATION, SPREAD)
    log_odds = Restricted(LocationScale(LogitBeta()), predictors, _as_two_shapes)

    def log_density(self, y: Floats, eta: Predictors, free: Free = ()) -> Jet:
        """With Stirling's formula for the beta function, nothing large cancels at a high precision."""
        location, spread = eta[LOCATION], eta[SPREAD]
        log_y, log_rest = np.log(y), np.log1p(-y)
        bend = np.log1p(np.exp(-np.abs(location)))
        log_p, log_q = np.minimum(location, 0) - bend, np.minimum(-location, 0) - bend
        p, q, precision = np.exp(log_p), np.exp(log_q), np.exp(-spread)
        a, b, gap_p, gap_q = precision * p, precision * q, log_p - log_y, log_q - log_rest
        divergence = a * gap_p + b * gap_q  # Kullback and Leibler's, of y from the mean, times the precision
        (s_a, *of_a), (s_b, *of_b), (s_all, *of_all) = (
            stirling_terms(x, bool(free)) for x in (a, b, precision)
        )
        value = 0.5 * (log_p + log_q) - log_y - log_rest - divergence - s_a - s_b
        jet = Jet(value + (s_all - 0.5 * spread - HALF_LOG_2PI))
        if free:
            # The first two derivatives of Stirling's remainder in the log of its argument.
            (a_1, a_2), (b_1, b_2), (all_1, all_2) = of_a, of_b, of_all
            weight, lean = a * q, q - p
            pull = weight * (gap_p - gap_q)
        if LOCATION in free:
            jet.d[LOCATION] = 0.5 * lean - pull - q * a_1 + p * b_1
            bends = p * q * (a_1 + b_1 - 1) - q * q * a_2 - p * p * b_2
            jet.dd[LOCATION, LOCATION] = bends - weight - lean * pull
        if SPREAD in free:
            jet.d[SPREAD] = divergence + a_1 + b_1 - (all_1 + 0.5)
            jet.dd[SPREAD, SPREAD] = all_2 - divergence - a_2 - b_2
            if LOCATION in free:
                jet.dd[LOCATION, SPREAD] = pull + q * a_2 - p * b_2
        return _outside(y, -np.inf, -np.inf, jet)

    def start(self, sketch: Sketch, fixed: Mapping[str, float]) -> dict[str, float]:
        variance = min(sketch.sd**2 / (sketch.mean * (1 - sketch.mean)), 0.9)  # which is 1 / (1 + precision)
        location = logit(sketch.mean) - np.log(sketch.mean_exposure)
        return unfixed({LOCATION: float(location), SPREAD: float(logit(variance))}, fixed)

    def mean(self, eta: Predictors) -> Value:
        return expit(eta[LOCATION]) + np.zeros_like(eta[SPREAD])

    def partial_mean(self, low: Value, high: Value, eta: Predictors) -> Value:
        """Weighting the density by y adds 1 to its first shape."""
        log_a, log_b = (-eta[SPREAD] - softplus(sign * eta[LOCATION]) for sign in (-1, 1))
        weighted = {LOCATION: softplus(log_a) - log_b, SPREAD: -softplus(-eta[SPREAD])}
        return self.mean(eta) * np.exp(Window(self, weighted, low, high).log_mass)

    def variance(self, eta: Predictors) -> Value:
        return expit(eta[LOCATION]) * expit(-eta[LOCATION]) * expit(eta[SPREAD])


@dataclass(frozen=True)
class LogitNormal(Share):
    """The log odds are normal (Aitchison and Shen 1980)."""

    predictors = (LOCATION, SCALE)
    log_odds = LocationScale(Normal())

    def log_density(self, y: Floats, eta: Predictors, free: Free = ()) -> Jet:
        log_y, log_rest = np.log(y), np.log1p(-y)
        jet = self.log_odds.log_density(log_y - log_rest, eta, free) - (log_y + log_rest)
        return _outside(y, -np.inf, -np.inf, jet)

    def start(self, sketch: Sketch, fixed: Mapping[str, float]) -> dict[str, float]:
        return self.log_odds.start(sketch.transformed(logit(sketch.y) - np.log(sketch.mean_exposure)), fixed)

    def mean(self, eta: Predictors) -> Value:
        return _logit_normal_moment(eta[LOCATION], np.exp(eta[SCALE]), 1, 0.0)

    def variance(self, eta: Predictors) -> Value:
        """That of the mirror image is the same, so it is taken at the end near 0, which has more digits."""
        location, sigma = -np.abs(eta[LOCATION]), np.exp(eta[SCALE])
        return _logit_normal_moment(location, sigma, 2, _logit_normal_moment(location, sigma, 1, 0.0))


def _logit_normal_moment(location: Value, sigma: Value, order: int, about: Value) -> Value:
    """By the trapezoidal rule, whose error is exp(−2π²/(σ × step)) for the logistic function's poles."""
    widest = min(float(np.nanmax(sigma, initial=0.0)), _WIDEST_RESOLVED)
    step, reach = min(0.6, 0.7 / max(widest, 1e-9)), 7.5 + min(order * widest, 10.0)
    total: Value = 0.0
    for z in step * np.arange(-np.ceil(reach / step), np.ceil(reach / step) + 1):
        total = total + (expit(location + sigma * z) - about) ** order * np.exp(-0.5 * z * z - HALF_LOG_2PI)
    return total * step
