"""A pure power law, which is a distribution only inside a truncation window."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from icselect.arrays import Floats
from icselect.families.kernels.kernel import Free, Kernel, Predictors, Sketch
from icselect.families.numerics.jet import Jet, Value, variable
from icselect.families.standard.location_scale import SCALE


@dataclass(frozen=True)
class PowerLaw(Kernel):
    """Mass x^(−a) above x if `falling`, else x^a below it, with a = exp(−scale). The rest is infinite."""

    falling: bool
    predictors = (SCALE,)
    logarithmic = True

    def log_density(self, y: Floats, eta: Predictors, free: Free = ()) -> Jet:
        return self._log_tail(y, eta, free, self.falling) - variable(SCALE, eta, free)

    def log_sf(self, y: Floats, eta: Predictors, free: Free = ()) -> Jet:
        return self._log_tail(y, eta, free, upper=True)

    def log_cdf(self, y: Floats, eta: Predictors, free: Free = ()) -> Jet:
        return self._log_tail(y, eta, free, upper=False)

    def _log_tail(self, y: Floats, eta: Predictors, free: Free, upper: bool) -> Jet:
        finite = (-variable(SCALE, eta, free)).exp() * (-y if self.falling else y)
        return finite if upper == self.falling else finite + np.inf

    def start(self, sketch: Sketch, fixed: Mapping[str, float]) -> dict[str, float]:
        return {} if SCALE in fixed else {SCALE: float(np.log(sketch.sd))}

    def mean(self, eta: Predictors) -> Value:
        """Only whether it exists: NaN stands for a mean that is finite, but depends on the window."""
        return np.where(self.falling & (eta[SCALE] >= 0), np.inf, np.nan)

    def variance(self, eta: Predictors) -> Value:
        return self.mean({SCALE: eta[SCALE] + np.log(2)})

    def inverse_tail(self, log_p: Floats, eta: Predictors, upper: bool) -> Floats:
        return (-log_p if self.falling else log_p) * np.exp(eta[SCALE])
