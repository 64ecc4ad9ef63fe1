"""The Delaporte: a Poisson of mean νμ plus a negative binomial of mean (1 − ν)μ and θ = 1/σ.

The variance is μ + σ(1 − ν)²μ². The spread is log σ, and the share is the logit of ν.
"""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial

import numpy as np
from scipy.special import expit

from icselect.arrays import Floats
from icselect.families.counts.base import (
    SMALL_SHARE,
    SPREAD,
    CountKernel,
    draw_poisson,
    log_difference,
    start_mixture,
    unfixed,
)
from icselect.families.counts.delaporte_integral import STEADY, log_mass
from icselect.families.counts.delaporte_tail import log_convolved_tail
from icselect.families.counts.negbin import draw_gamma_mean, negbin_mass, negbin_zero
from icselect.families.counts.poisson import Poisson, poisson_mass
from icselect.families.counts.poisson_terms import by_falling_count
from icselect.families.counts.sums import NODES, log_sum
from icselect.families.kernels.kernel import LOCATION, Free, Predictors, Sketch
from icselect.families.kernels.piecewise import common_shape, flatten, split
from icselect.families.kernels.windows import Window
from icselect.families.numerics.jet import Jet, Value, compose, logaddexp, pair, softplus, variable, where

SHARE = "share"
BEYOND = "beyond"
_SHORT_TAIL = -5.0  # a spread below which the negative binomial part is nearly a Poisson
# From this count on the mass is an integral. At an extreme spread only the sum keeps its digits.
_LONG_SUM, _EXTREME_SPREAD = 64, 40.0
# The recurrence's terms are powers of a ratio. Its log is bounded, and so is that times the count.
_LARGEST_RATIO, _LARGEST_POWER = 20.0, 500.0
_RATIO = "ratio"
# Censored counts can draw the log mean and the log odds past these. The odds then overflow, and the masses no
# longer add up to 1, so such a point is outside the domain. `PoissonOrBeyond` is the limit that it tends to.
_HUGE_MEAN, _LARGEST_ODDS = 100.0, 690.0


def _parts(eta: Predictors, free: Free) -> dict[str, Jet]:
    """The predictors of the negative binomial part, and the Poisson part's log mean."""
    log_mean, share = variable(LOCATION, eta, free), variable(SHARE, eta, free)
    if np.max(log_mean.value) > _HUGE_MEAN:
        overflows = (log_mean.value > _HUGE_MEAN) & (log_mean.value + eta[SPREAD] > _LARGEST_ODDS)
        log_mean = log_mean + np.where(overflows, np.nan, 0.0)
    return {
        LOCATION: log_mean - share.softplus(),
        SPREAD: variable(SPREAD, eta, free),
        STEADY: log_mean - (-share).softplus(),
    }


def _likeliest_part(y: Floats, parts: Predictors) -> Floats:
    """Where the terms of the convolution peak: the larger j with (j + θ)(y − j) = (j + 1) νμ (1 + 1/β)."""
    theta = np.exp(-parts[SPREAD])
    rate = np.exp(parts[STEADY]) + theta * np.exp(parts[STEADY] - parts[LOCATION])
    half, product = (y - theta - rate) / 2, theta * y - rate
    root = np.sqrt(half * half + product)
    return np.fmin(np.fmax(np.ceil(np.where(half > 0, half + root, product / (root - half))), 0), y)


def _positive_mass(y: Floats, eta: Predictors, free: Free) -> Jet:
    odds = eta[LOCATION] + eta[SPREAD] - np.maximum(eta[SHARE], 0)
    ratio = eta[SHARE] + np.maximum(odds, 0) + 1  # a bound on its log
    short = (y < _LONG_SUM) & (ratio < np.minimum(_LARGEST_RATIO, _LARGEST_POWER / y))
    return split(short, partial(_by_recurrence, free=free), partial(_by_quadrature, free=free), y, eta)


def _by_recurrence(y: Floats, eta: Predictors, free: Free) -> Jet:
    """The term in which the Poisson part is 0, times the sum of all the terms relative to that one."""
    parts = _parts(eta, free)
    log_mean, spread = parts[LOCATION], parts[SPREAD]
    ratio = variable(SHARE, eta, free) + (log_mean + spread).softplus()
    wanted = [name for name in (LOCATION, SPREAD) if parts[name].d]
    first = negbin_mass(y, log_mean.value, spread.value, wanted)
    relative = _relative_sum(y, np.exp(ratio.value), np.exp(spread.value), bool(free))
    return compose(first + relative, {**parts, _RATIO: ratio}) - parts[STEADY].exp()


def _relative_sum(y: Floats, ratio: Value, sigma: Value, slopes: bool) -> Jet:
    """log Σ u(k), where u(0) = 1 and u(k) = u(k − 1) × ratio × (y − k + 1) / (k (1 + (y − k) σ)).

    Its derivatives in log `ratio` and log σ are moments of those of log u(k), which are k and −`pull`.
    """
    y, ratio, sigma = np.broadcast_arrays(y, ratio, sigma)
    order, exceeding = by_falling_count(y.ravel())
    left, ratio, sigma = (array.ravel()[order] for array in (y, ratio, sigma))
    term, pull, bend = np.ones(y.size), np.zeros(y.size), np.zeros(y.size)
    sums = np.zeros((6 if slopes else 1, y.size))
    for k, count in enumerate(exceeding, 1):
        term, left, pull, bend = term[:count], left[:count] - 1, pull[:count], bend[:count]
        step = left * sigma[:count]
        shrink = 1 / (1 + step)
        term *= (left + 1) * ratio[:count] * shrink / k
        entries = [term]
        if slopes:
            step *= shrink
            pull += step
            bend += step * shrink
            pulled = term * pull
            entries += [k * term, pulled, k * k * term, k * pulled, pulled * pull - term * bend]
        for total, entry in zip(sums, entries, strict=True):
            total[:count] += entry
    places = np.empty_like(order)
    places[order] = np.arange(y.size)
    rest, *moments = sums.take(places, axis=1).reshape(-1, *y.shape)
    if not slopes:
        return Jet(np.log1p(rest))
    k_mean, pull, k_square, cross, pull_square = (moment / (1 + rest) for moment in moments)
    second = {
        (_RATIO, _RATIO): k_square - k_mean * k_mean,
        pair(_RATIO, SPREAD): k_mean * pull - cross,
        (SPREAD, SPREAD): pull_square - pull * pull,
    }
    return Jet(np.log1p(rest), {_RATIO: k_mean, SPREAD: -pull}, second)


def _by_quadrature(y: Floats, eta: Predictors, free: Free) -> Jet:
    inputs = _parts(eta, free)
    wanted = [name for name, jet in inputs.items() if jet.d]
    shape = common_shape(y, eta)
    y = np.broadcast_to(y, shape).reshape(-1)
    parts = flatten({name: jet.value for name, jet in inputs.items()}, shape)
    large = (y >= _LONG_SUM) & (np.abs(parts[SPREAD]) < _EXTREME_SPREAD)
    total = split(large, partial(log_mass, free=wanted), partial(_convolution, free=wanted), y, parts)
    return compose(total.map(lambda array: array.reshape(shape)), inputs)


def _convolution(y: Floats, parts: Predictors, free: Free) -> Jet:
    """The mass as a sum over the negative binomial part, for flat arguments."""
    parts = {**parts, "y": y}

    def term(j: Floats, parts: Predictors) -> Jet:
        steady = poisson_mass(parts["y"] - j, variable(STEADY, parts, free))
        return negbin_mass(j, parts[LOCATION], parts[SPREAD], free) + steady

    peak = np.where(y < 2 * NODES, y, _likeliest_part(y, parts))
    total = log_sum(term, parts, peak, peak + 1, -1)
    if np.any(peak < y):
        total = logaddexp(total, log_sum(term, parts, peak + 1, y - peak, 1))
    return total


def _log_beyond(y: Floats, eta: Predictors) -> Floats:
    """log P(Y > y), whether or not the Poisson part alone passes y."""
    shape = common_shape(y, eta)
    y = np.floor(np.broadcast_to(y, shape).reshape(-1))
    parts = flatten({name: jet.value for name, jet in _parts(eta, ()).items()}, shape)
    peak = np.clip(np.floor(np.exp(parts[STEADY])), y - _likeliest_part(y, parts), y)
    total = Jet(log_convolved_tail(y, parts, np.where(y < 2 * NODES, y, peak)))
    return logaddexp(total, Poisson().log_sf(y, {LOCATION: parts[STEADY]})).value.reshape(shape)


class Delaporte(CountKernel):
    predictors = (LOCATION, SPREAD, SHARE)
    longest_walk = 64  # each mass is a sum as long as a tail's

    def log_density(self, y: Floats, eta: Predictors, free: Free = ()) -> Jet:
        return self.zero_or(partial(_positive_mass, free=free), y, eta, free)

    def log_zero(self, eta: Predictors, free: Free = ()) -> Jet:
        parts = _parts(eta, free)
        return negbin_zero(parts[LOCATION], parts[LOCATION] + parts[SPREAD]) - parts[STEADY].exp()

    def positive_parts(self, y: Floats, eta: Predictors, free: Free = ()) -> tuple[Jet, Jet]:
        """Adding up the mass takes a sum of sums, so it is kept for slopes and for a small lower tail."""
        long = eta[SPREAD] > _SHORT_TAIL
        if free or not np.any(long):
            return super().positive_parts(y, eta, free)
        positive, beyond = self.log_positive(eta), Jet(_log_beyond(np.where(long, np.maximum(y, 0), 0), eta))
        found = long & (beyond.value - positive.value < -SMALL_SHARE) & (beyond.value < -SMALL_SHARE)
        summed = super().positive_parts(np.where(found, 0.0, y), eta)
        return where(found, log_difference(positive, beyond), summed[0]), where(found, beyond, summed[1])

    def _log_within(self, y: Floats, eta: Predictors, free: Free) -> Jet:
        # The mass can rise sharply at the Poisson part's mean, so the sum spreads out from there.
        edge = np.where(y <= 2 * NODES, y, np.minimum(np.floor(self.mean(eta) * expit(eta[SHARE])), y))
        term = partial(self.log_density, free=free)
        middle = np.ceil((edge + y) / 2)
        above = logaddexp(
            log_sum(term, eta, edge + 1, middle - edge, 1), log_sum(term, eta, y, y - middle, -1)
        )
        return logaddexp(super()._log_within(edge, eta, free), above)

    def start(self, sketch: Sketch, fixed: Mapping[str, float]) -> dict[str, float]:
        return unfixed({**start_mixture(sketch, fixed), SHARE: -1.0}, fixed)

    def partial_mean(self, low: Value, high: Value, eta: Predictors) -> Value:
        """Weighting either part by its own count adds 1 to it, and to θ if it is the negative binomial."""
        parts = {name: jet.value for name, jet in _parts(eta, ()).items()}
        steady, raised = parts[STEADY], parts[LOCATION] + softplus(eta[SPREAD])
        weighted = {
            LOCATION: np.logaddexp(steady, raised),
            SPREAD: -softplus(-eta[SPREAD]),
            SHARE: steady - raised,
        }
        first, second = (Window(self, own, low - 1, high - 1).log_mass for own in (eta, weighted))
        return np.exp(steady + first) + np.exp(parts[LOCATION] + second)

    def peak(self, eta: Predictors) -> Value:
        """The sum of the two parts' modes. A long tail can put the mean far beyond it."""
        return self.mean(eta) * (
            expit(eta[SHARE]) - expit(-eta[SHARE]) * np.expm1(np.minimum(eta[SPREAD], 0))
        )

    def variance(self, eta: Predictors) -> Value:
        return self.mean(eta) * (1 + np.exp(eta[LOCATION] + eta[SPREAD]) * expit(-eta[SHARE]) ** 2)

    def draw(self, rng: np.random.Generator, eta: Predictors, shape: tuple[int, ...]) -> Floats:
        mean = self.mean(eta)
        varying = draw_gamma_mean(rng, mean * expit(-eta[SHARE]), np.exp(-eta[SPREAD]), shape)
        return draw_poisson(rng, mean * expit(eta[SHARE]) + varying, shape)


class PoissonOrBeyond(CountKernel):
    """With probability expit(beyond), a count above any bound; otherwise a Poisson count.

    The negative binomial part tends to that as θ → 0 and μ → ∞. Only censored counts can favour it.
    """

    predictors = (LOCATION, BEYOND)
    _finite = Poisson()

    def log_density(self, y: Floats, eta: Predictors, free: Free = ()) -> Jet:
        return self._finite.log_density(y, eta, free) - variable(BEYOND, eta, free).softplus()

    def log_zero(self, eta: Predictors, free: Free = ()) -> Jet:
        return self._finite.log_zero(eta, free) - variable(BEYOND, eta, free).softplus()

    def log_positive(self, eta: Predictors, free: Free = ()) -> Jet:
        return self.log_zero(eta, free).log1mexp()

    def positive_parts(self, y: Floats, eta: Predictors, free: Free = ()) -> tuple[Jet, Jet]:
        log_odds = variable(BEYOND, eta, free)
        within, above = self._finite.positive_parts(y, eta, free)
        return within - log_odds.softplus(), logaddexp(above, log_odds) - log_odds.softplus()

    def start(self, sketch: Sketch, fixed: Mapping[str, float]) -> dict[str, float]:
        return unfixed({**self._finite.start(sketch, fixed), BEYOND: -2.0}, fixed)

    def mean(self, eta: Predictors) -> Value:
        return np.full(np.shape(eta[LOCATION]), np.inf)

    variance = mean

    def draw(self, rng: np.random.Generator, eta: Predictors, shape: tuple[int, ...]) -> Floats:
        return np.where(rng.random(shape) < expit(eta[BEYOND]), np.inf, self._finite.draw(rng, eta, shape))
