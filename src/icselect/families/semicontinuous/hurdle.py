"""Two-part models: a logit for whether there is an amount, and a loss distribution for its size."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from icselect.arrays import Floats
from icselect.families.counts.base import unfixed
from icselect.families.distributions.distribution import to_kernel_scale
from icselect.families.distributions.moments import closed_moment
from icselect.families.kernels.kernel import LOCATION, SIZE, ZERO, Free, Kernel, Predictors, Sketch
from icselect.families.kernels.point_masses import NO_MASS, Parts, PointMasses, between_ends
from icselect.families.kernels.restricted import Restricted
from icselect.families.kernels.windows import Window
from icselect.families.numerics.jet import Jet, Value, variable, where

EXPOSURE_SLOPE = "exposure_slope"  # of the log of a positive amount, on the log of the exposure
_TINY = np.finfo(float).tiny


@dataclass(frozen=True)
class Amount(Kernel):
    """A kernel on the log scale, for the amount itself."""

    log_amount: Kernel

    bounds = (0.0, np.inf)

    @property
    def predictors(self) -> tuple[str, ...]:  # type: ignore[override]
        return self.log_amount.predictors

    def log_density(self, y: Floats, eta: Predictors, free: Free = ()) -> Jet:
        log_y = _log_of_positive(y)
        return _unless_zero(y, self.log_amount.log_density(log_y, eta, free) - log_y, -np.inf)

    def log_sf(self, y: Floats, eta: Predictors, free: Free = ()) -> Jet:
        return _unless_zero(y, self.log_amount.log_sf(_log_of_positive(y), eta, free), 0.0)

    def log_cdf(self, y: Floats, eta: Predictors, free: Free = ()) -> Jet:
        return _unless_zero(y, self.log_amount.log_cdf(_log_of_positive(y), eta, free), -np.inf)

    def inverse_tail(self, log_p: Floats, eta: Predictors, upper: bool) -> Floats:
        return np.exp(self.log_amount.inverse_tail(log_p, eta, upper))

    def draw(self, rng: np.random.Generator, eta: Predictors, shape: tuple[int, ...]) -> Floats:
        return np.maximum(np.exp(self.log_amount.draw(rng, eta, shape)), _TINY)

    def start(self, sketch: Sketch, fixed: Mapping[str, float]) -> dict[str, float]:
        """The offsets are taken at their average, less the exposure, which has a slope of its own."""
        offset = np.log(sketch.mean_exposure / sketch.mean_size)
        return self.log_amount.start(sketch.transformed(np.log(sketch.y) - offset), fixed)

    def mean(self, eta: Predictors) -> Value:
        return self.log_amount.mean(eta)

    def partial_mean(self, low: Value, high: Value, eta: Predictors) -> Value:
        window = Window(self.log_amount, eta, to_kernel_scale(low, True), to_kernel_scale(high, True))
        return closed_moment(window, 1) * np.exp(window.log_mass)

    def variance(self, eta: Predictors) -> Value:
        return self.log_amount.variance(eta)


def _log_of_positive(y: Floats) -> Floats:
    return np.log(np.where(y > 0, y, 1.0))


def _unless_zero(y: Floats, positive: Jet, otherwise: float) -> Jet:
    return positive if np.min(y, initial=1.0) > 0 else where(y > 0, positive, Jet(otherwise))


def _own_slope(eta: Mapping[str, Jet]) -> dict[str, Jet]:
    """The location arrives with log exposure as an offset, which is exchanged for a free slope."""
    log_exposure = eta[SIZE].log() if SIZE in eta else Jet(0.0)
    inner = dict(eta)
    slope = inner.pop(EXPOSURE_SLOPE, Jet(0.0))
    return {**inner, LOCATION: eta[LOCATION] + (slope - 1) * log_exposure}


def amount_given_exposure(log_amount: Kernel, sloped: bool) -> Amount:
    """Unless `sloped`, the exposure has no effect on it."""
    predictors = (*log_amount.predictors, EXPOSURE_SLOPE) if sloped else log_amount.predictors
    return Amount(Restricted(log_amount, predictors, _own_slope))


@dataclass(frozen=True)
class AmountHurdle(PointMasses):
    """A positive amount with probability expit(zero) (Cragg 1971; Duan et al. 1983)."""

    between: Kernel

    bounds = (0.0, np.inf)
    atoms = (0.0,)

    @property
    def predictors(self) -> tuple[str, ...]:  # type: ignore[override]
        return (*self.between.predictors, ZERO)

    def parts(self, eta: Predictors, free: Free = ()) -> Parts:
        log_odds = variable(ZERO, eta, free)
        log_zero = -log_odds.softplus()
        return Parts(log_zero, -(-log_odds).softplus(), NO_MASS)

    def chances(self, eta: Predictors) -> tuple[Value, ...]:
        odds = np.exp(np.clip(eta[ZERO], -700.0, 700.0))
        zero = 1 / (1 + odds)
        return zero, odds * zero, 0.0

    def start(self, sketch: Sketch, fixed: Mapping[str, float]) -> dict[str, float]:
        positive, zeros, _ = between_ends(sketch, self.bounds)
        return unfixed({**self.between.start(positive, fixed), ZERO: -float(logit(zeros))}, fixed)
