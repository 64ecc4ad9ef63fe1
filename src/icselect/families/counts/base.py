"""What count distributions share: tails and quantiles, which follow from the mass function."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping
from functools import partial

import numpy as np

from icselect.arrays import Floats
from icselect.families.counts.sums import NODES, log_sum
from icselect.families.kernels.kernel import LOCATION, Free, Kernel, Predictors, Sketch
from icselect.families.kernels.piecewise import Formula, amend, common_shape, flatten, split, take
from icselect.families.numerics.jet import Jet, Value, log1mexp, logaddexp, where

SPREAD = "spread"  # the log of a family's dispersion; larger is wider

# The log of a quantity so small that only its first power matters, yet whose cube does not underflow.
VANISHING = -200.0
# A tail that is a smaller share than this of the positive counts is summed, not found by subtraction.
SMALL_SHARE = 1e-3


class CountKernel(Kernel):
    """A distribution on 0, 1, 2, ...; unless it says otherwise, its location is the log of its mean."""

    discrete = True
    longest_walk = 4096  # quantiles up to here are found by adding up the mass function; others by bisection
    narrows_to_corners = False  # whether, as the spread vanishes, a mass gets a corner where μ is its count

    @abstractmethod
    def log_zero(self, eta: Predictors, free: Free = ()) -> Jet:
        """log P(Y = 0), to full relative precision when it is near 0."""

    def prepare(self, eta: Predictors) -> Predictors:
        """The predictors, with anything costly that depends on them alone, for use in several calls."""
        return eta

    def largest(self, eta: Predictors) -> Value:
        """The largest possible count."""
        return np.inf

    def mean(self, eta: Predictors) -> Value:
        return np.exp(eta[LOCATION])

    def zero_or(self, positive: Formula, y: Floats, eta: Predictors, free: Free) -> Jet:
        """The log mass, from a formula for the positive counts alone."""
        return amend(partial(self.log_zero, free=free), y > 0, positive, y, eta)

    def log_positive(self, eta: Predictors, free: Free = ()) -> Jet:
        """log P(Y > 0)."""
        location = eta[LOCATION]
        if np.min(location, initial=0) >= VANISHING:
            return self.log_zero(eta, free).log1mexp()
        raised = raised_location(eta)
        return self.log_zero({**eta, LOCATION: raised}, free).log1mexp() + (location - raised)

    def log_sf(self, y: Floats, eta: Predictors, free: Free = ()) -> Jet:
        def first(y: Floats, eta: Predictors) -> Jet:
            positive = self.log_positive(eta, free)
            return where(y < 0, Jet(0.0), positive) if np.any(y < 0) else positive

        return split(y < 1, first, lambda y, eta: self.positive_parts(y, eta, free)[1], y, self.prepare(eta))

    def log_cdf(self, y: Floats, eta: Predictors, free: Free = ()) -> Jet:
        eta = self.prepare(eta)
        within, beyond = self.positive_parts(y, eta, free)
        tail = where(beyond.value < -1, beyond.log1mexp(), logaddexp(self.log_zero(eta, free), within))
        return where(y < 0, Jet(-np.inf), tail)

    def positive_parts(self, y: Floats, eta: Predictors, free: Free = ()) -> tuple[Jet, Jet]:
        """log P(0 < Y ≤ y) and log P(Y > y), for y ≥ 0. One is summed and the other is what is left."""
        shape = common_shape(y, eta)
        y, eta = np.floor(np.broadcast_to(y, shape).reshape(-1)), flatten(self.prepare(eta), shape)
        positive = self.log_positive(eta, free)
        room = np.floor(self.largest(eta)) - y
        low = (y <= NODES) | (y < self.mean(eta))
        within = self._log_within(np.where(low & (room > 0), y, 0.0), eta, free)
        high = ~low | (room <= 0) | (within.value - positive.value > -SMALL_SHARE)
        beyond = log_sum(partial(self.log_density, free=free), eta, y + 1, np.where(high, room, 0.0), 1)
        within, beyond = (
            where(high, log_difference(positive, beyond), within),
            where(high, beyond, log_difference(positive, within)),
        )
        if np.any(beyond.value > -SMALL_SHARE):
            below = logaddexp(self.log_zero(eta, free), within)
            beyond = where(beyond.value > -SMALL_SHARE, below.log1mexp(), beyond)
        return within.map(lambda term: term.reshape(shape)), beyond.map(lambda term: term.reshape(shape))

    def _log_within(self, y: Floats, eta: Predictors, free: Free) -> Jet:
        """log P(0 < Y ≤ y) as a sum, for flat arguments."""
        return log_sum(partial(self.log_density, free=free), eta, y, y, -1)

    def inverse_tail(self, log_p: Floats, eta: Predictors, upper: bool) -> Floats:
        shape = common_shape(log_p, eta)
        log_p, eta = np.broadcast_to(log_p, shape).reshape(-1), flatten(self.prepare(eta), shape)
        counts = self._walk(log_p if upper else log1mexp(log_p), eta)
        rest = np.flatnonzero(np.isnan(counts))
        if len(rest):
            counts[rest] = super().inverse_tail(log_p[rest], take(eta, rest), upper)
        return counts.reshape(shape)

    def _walk(self, log_sf: Floats, eta: Predictors) -> Floats:
        """Upper quantiles by adding up the mass function; NaN where that is slow or rounding could decide."""
        rounding = 1e-9
        log_positive = self.log_positive(eta).value
        # The share of the positive counts that the quantile must cover.
        needed = -np.expm1(log_sf - log_positive)
        counts = np.where(needed < -rounding, 0.0, np.nan)
        rows = np.flatnonzero(
            (needed > rounding) & (needed < 1 - rounding) & (self.mean(eta) < self.longest_walk)
        )
        eta, needed, done = {**eta, "log_positive": log_positive}, needed[rows], 0
        while len(rows) and done < self.longest_walk:
            width = max(1, min(done, 2**18 // len(rows)))
            here = take(eta, (rows, None))
            log_mass = self.log_density(np.arange(done + 1.0, done + width + 1), here).value
            left = needed[:, None] - np.cumsum(np.exp(log_mass - here["log_positive"]), axis=-1)
            going = left[:, -1] > rounding
            passed = np.count_nonzero(left > rounding, axis=1)
            clear = ~going & (left[np.arange(len(rows)), np.minimum(passed, width - 1)] < -rounding)
            counts[rows[clear]] = done + 1 + passed[clear]
            rows, needed, done = rows[going], left[going, -1], done + width
        return counts


def log_difference(whole: Jet, part: Jet) -> Jet:
    """log(exp(whole) − exp(part))."""
    return whole + (part - whole).log1mexp()


def raised_location(eta: Predictors) -> Value:
    """The location, or where that could underflow a higher one with the same mix of positive counts."""
    return np.maximum(eta[LOCATION], VANISHING - np.maximum(eta.get(SPREAD, 0.0), 0.0))


def start_location(sketch: Sketch, fixed: Mapping[str, float]) -> float:
    """The log mean for a unit of exposure. A spread that is pinned high leaves their product to be fitted."""
    return float(np.log(max(sketch.mean, 1e-8) / sketch.mean_exposure)) - max(fixed.get(SPREAD, 0.0), 0.0)


def overdispersion(sketch: Sketch) -> float:
    """Variance over mean, less 1; kept some way above 0."""
    return max(sketch.sd**2 / max(sketch.mean, 1e-8) - 1, 0.1 * min(max(sketch.mean, 1e-8), 1.0))


def start_mixture(sketch: Sketch, fixed: Mapping[str, float]) -> dict[str, float]:
    """Moment estimates for a variance of μ + exp(spread) μ²."""
    spread = float(np.log(overdispersion(sketch) / max(sketch.mean, 1e-8)))
    return unfixed({LOCATION: start_location(sketch, fixed), SPREAD: min(spread, 3.0)}, fixed)


def unfixed(start: Mapping[str, float], fixed: Mapping[str, float]) -> dict[str, float]:
    return {name: value for name, value in start.items() if name not in fixed}


def draw_poisson(rng: np.random.Generator, mean: Value, shape: tuple[int, ...]) -> Floats:
    """Poisson draws as floats. NumPy refuses a mean near 2^63, where a draw is its mean to nine digits."""
    return np.where(mean < 1e18, rng.poisson(np.fmin(mean, 1e18), shape), mean)
