"""The Poisson distribution: P(y) = exp(−μ) μ^y / y!."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
from scipy.special import pdtr, pdtrc

from icselect.arrays import Floats
from icselect.families.counts.base import CountKernel, draw_poisson, start_location, unfixed
from icselect.families.counts.poisson_terms import log_poisson
from icselect.families.counts.sums import NODES
from icselect.families.kernels.kernel import LOCATION, Free, Predictors, Sketch
from icselect.families.numerics.jet import Jet, Value

_MOST_CLOSED = 1e5  # beyond which SciPy's series for the far tails is cut short
_UNDERFLOW = -650.0


def poisson_mass(y: Floats, log_mean: Jet) -> Jet:
    """The Poisson log probability, where the log mean is itself a function of predictors."""
    mean = np.exp(log_mean.value)
    return log_mean.chain(log_poisson(y, log_mean.value, mean), y - mean, -mean)


class Poisson(CountKernel):
    predictors = (LOCATION,)

    def log_density(self, y: Floats, eta: Predictors, free: Free = ()) -> Jet:
        mean = np.exp(eta[LOCATION])
        value = log_poisson(y, eta[LOCATION], mean)
        if LOCATION not in free:
            return Jet(value)
        score = y - mean
        mean *= -1
        return Jet(value, {LOCATION: score}, {(LOCATION, LOCATION): mean})

    def log_zero(self, eta: Predictors, free: Free = ()) -> Jet:
        value = -np.exp(eta[LOCATION])
        return (
            Jet(value, {LOCATION: value}, {(LOCATION, LOCATION): value}) if LOCATION in free else Jet(value)
        )

    @np.errstate(all="ignore")
    def log_sf(self, y: Floats, eta: Predictors, free: Free = ()) -> Jet:
        """Without derivatives, by the incomplete gamma function where a sum would be long."""
        long = (y > NODES) & (y < _MOST_CLOSED)
        if free or not np.any(long):
            return super().log_sf(y, eta, free)
        y, location = np.broadcast_arrays(np.floor(y), eta[LOCATION])
        mean = np.exp(location)
        value = np.where(y < mean, np.log1p(-pdtr(y, mean)), np.log(pdtrc(y, mean)))
        if (summed := ~(long & (value > _UNDERFLOW))).any():
            value[summed] = super().log_sf(y[summed], {LOCATION: location[summed]}).value
        return Jet(value)

    def start(self, sketch: Sketch, fixed: Mapping[str, float]) -> dict[str, float]:
        return unfixed({LOCATION: start_location(sketch, fixed)}, fixed)

    def variance(self, eta: Predictors) -> Value:
        return self.mean(eta)

    def draw(self, rng: np.random.Generator, eta: Predictors, shape: tuple[int, ...]) -> Floats:
        return draw_poisson(rng, self.mean(eta), shape)
