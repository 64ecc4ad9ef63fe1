"""Consul and Jain's generalized Poisson, for overdispersion: P(y) = a m^(y − 1) exp(−m) / y!.

Here a = μ/φ and m = a + (1 − 1/φ) y. The variance is φ²μ, and the spread is log(φ − 1).
"""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from icselect.arrays import Floats
from icselect.families.counts.base import (
    SPREAD,
    CountKernel,
    draw_poisson,
    overdispersion,
    start_location,
    unfixed,
)
from icselect.families.counts.poisson import poisson_mass
from icselect.families.kernels.kernel import LOCATION, Free, Predictors, Sketch
from icselect.families.numerics.jet import Jet, Value, variable

# A draw by branching takes some multiple of φ generations.
_LARGEST_BRANCHING_PHI = 2000


class GeneralizedPoisson(CountKernel):
    predictors = (LOCATION, SPREAD)

    def log_density(self, y: Floats, eta: Predictors, free: Free = ()) -> Jet:
        def positive(y: Floats, eta: Predictors) -> Jet:
            log_mean, spread = variable(LOCATION, eta, free), variable(SPREAD, eta, free)
            growth = (spread - log_mean + np.log(y)).softplus()  # log(m/a)
            return poisson_mass(y, log_mean + growth - spread.softplus()) - growth

        return self.zero_or(positive, y, eta, free)

    def log_zero(self, eta: Predictors, free: Free = ()) -> Jet:
        return -(variable(LOCATION, eta, free) - variable(SPREAD, eta, free).softplus()).exp()

    def start(self, sketch: Sketch, fixed: Mapping[str, float]) -> dict[str, float]:
        spread = np.log(np.expm1(0.5 * np.log1p(overdispersion(sketch))))
        return unfixed({LOCATION: start_location(sketch, {}), SPREAD: spread}, fixed)

    def variance(self, eta: Predictors) -> Value:
        return self.mean(eta) * (1 + np.exp(eta[SPREAD])) ** 2

    def draw(self, rng: np.random.Generator, eta: Predictors, shape: tuple[int, ...]) -> Floats:
        """All the members of a branching process with Poisson(a) founders and Poisson(1 − 1/φ) offspring."""
        phi = 1 + np.exp(eta[SPREAD])
        if np.max(phi) > _LARGEST_BRANCHING_PHI:
            return super().draw(rng, eta, shape)
        total = draw_poisson(rng, self.mean(eta) / phi, shape).reshape(-1)
        offspring = np.broadcast_to(1 - 1 / phi, shape).reshape(-1)
        alive = np.flatnonzero((total > 0) & np.isfinite(total))
        generation = total[alive]
        while len(alive):
            generation = draw_poisson(rng, offspring[alive] * generation, alive.shape)
            total[alive] += generation
            alive, generation = alive[generation > 0], generation[generation > 0]
        return total.reshape(shape)
