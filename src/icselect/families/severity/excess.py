"""Losses whose excess over a known threshold follows another kernel."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from icselect.arrays import Floats
from icselect.families.kernels.kernel import LOCATION, Free, Kernel, Kink, Predictors, Sketch
from icselect.families.numerics.jet import Jet, Value, where

THRESHOLD = "threshold"  # its logarithm

# A loss at the threshold has no logarithm for its excess. This share of the threshold stands in for nothing.
_NO_EXCESS = 1e-40
# The log of the least scale, as a share of the threshold, that double precision can tell from a spike.
_SPIKE = -30.0


@dataclass(frozen=True)
class Excess(Kernel):
    """`kernel` must be logarithmic, with a density that is finite and positive at an excess of zero."""

    kernel: Kernel
    logarithmic = True

    @property
    def predictors(self) -> tuple[str, ...]:  # type: ignore[override]
        return (*self.kernel.predictors, THRESHOLD)

    @property
    def kink(self) -> Kink | None:  # type: ignore[override]
        return self.kernel.kink

    def kink_scale(self, y: Floats, eta: Predictors) -> Floats:
        """The log of the excess."""
        above = y - eta[THRESHOLD]
        return np.where(above > 40, y, eta[THRESHOLD] + np.log(np.maximum(np.expm1(above), _NO_EXCESS)))

    def log_density(self, y: Floats, eta: Predictors, free: Free = ()) -> Jet:
        excess = self.kink_scale(y, eta)
        jet = self.kernel.log_density(excess, eta, free)
        jet.value = np.where(y >= eta[THRESHOLD], jet.value + (y - excess), -np.inf)
        if LOCATION in free and np.any(spike := eta[LOCATION] - eta[THRESHOLD] < _SPIKE):
            # On losses tied at the threshold the likelihood is unbounded. A spike's curvature says so.
            jet.dd[LOCATION, LOCATION] = np.where(spike, -1e30, jet.dd[LOCATION, LOCATION])
        return jet

    def log_sf(self, y: Floats, eta: Predictors, free: Free = ()) -> Jet:
        return where(y > eta[THRESHOLD], self.kernel.log_sf(self.kink_scale(y, eta), eta, free), Jet(0.0))

    def log_cdf(self, y: Floats, eta: Predictors, free: Free = ()) -> Jet:
        return where(
            y > eta[THRESHOLD], self.kernel.log_cdf(self.kink_scale(y, eta), eta, free), Jet(-np.inf)
        )

    def start(self, sketch: Sketch, fixed: Mapping[str, float]) -> dict[str, float]:
        floor = fixed[THRESHOLD] + 0.01 * sketch.sd  # ties at the threshold say nothing of the scale
        excess = sketch.transformed(self.kink_scale(np.maximum(sketch.y, floor), fixed))
        return self.kernel.start(excess, {name: fixed[name] for name in fixed if name != THRESHOLD})

    def mean(self, eta: Predictors) -> Value:
        return np.exp(eta[THRESHOLD]) + self.kernel.mean(eta)

    def variance(self, eta: Predictors) -> Value:
        return self.kernel.variance(eta)

    def inverse_tail(self, log_p: Floats, eta: Predictors, upper: bool) -> Floats:
        return np.logaddexp(eta[THRESHOLD], self.kernel.inverse_tail(log_p, eta, upper))
