"""The binomial: P(y) = C(m, y) p^y (1 − p)^(m − y), with the number of trials m known or estimated."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping

import numpy as np
from scipy.special import expit, logit

from icselect.arrays import Floats
from icselect.families.counts.base import CountKernel, start_location, unfixed
from icselect.families.counts.poisson_terms import (
    LARGE_COUNT,
    log_poisson,
    log_poisson_peak,
    log_poisson_saddle,
    per_count,
)
from icselect.families.kernels.kernel import LOCATION, SIZE, Free, Predictors, Sketch
from icselect.families.numerics.gamma_functions import log_beta, stirling_slopes
from icselect.families.numerics.jet import Jet, Value, softplus, variable, where

TRIALS = "trials"  # the log of the number of trials, where that is estimated

# A maximum can lie where some row's mean reaches the number of trials, and Newton's method needs that corner
# rounded. The log mean is the location to twelve digits for any p up to 0.998.
_CORNER = 1e-4


def _log_choose(y: Floats, trials: Value) -> list[Value]:
    return [-np.log1p(trials) - log_beta(y + 1, np.maximum(trials - y, 0) + 1)]


def _log_mass(y: Floats, trials: Value, log_p: Value, log_q: Value) -> Value:
    """Large successes and failures are taken as two Poisson counts, given their total."""
    if np.shape(trials)[-1:] in ((), (1,)) and np.max(y, initial=0) < LARGE_COUNT:
        value = per_count(_log_choose, y, trials)[0] + y * log_p + (trials - y) * log_q
    else:
        log_trials = np.log(trials)
        successes = log_poisson(y, log_trials + log_p, trials * np.exp(log_p))
        value = successes + log_poisson_saddle(trials - y, log_trials + log_q) - log_poisson_peak(trials)
    value = np.where(y == 0, trials * log_q, np.where(y == trials, trials * log_p, value))
    return np.where(y <= trials, value, -np.inf)


class _Binomial(CountKernel):
    @abstractmethod
    def chance(self, eta: Predictors) -> Value:
        """The chance of a success."""

    def log_zero(self, eta: Predictors, free: Free = ()) -> Jet:
        return self.log_density(np.zeros(()), eta, free)

    def mean(self, eta: Predictors) -> Value:
        return self.largest(eta) * self.chance(eta)

    def variance(self, eta: Predictors) -> Value:
        return self.mean(eta) * (1 - self.chance(eta))

    def draw(self, rng: np.random.Generator, eta: Predictors, shape: tuple[int, ...]) -> Floats:
        trials = np.round(self.largest(eta)).astype(np.int64)
        return rng.binomial(trials, self.chance(eta), shape).astype(float)


class KnownTrials(_Binomial):
    """The data give m, and the location is the logit of p."""

    predictors = (LOCATION,)

    def largest(self, eta: Predictors) -> Value:
        return eta[SIZE]

    def chance(self, eta: Predictors) -> Value:
        return expit(eta[LOCATION])

    def log_density(self, y: Floats, eta: Predictors, free: Free = ()) -> Jet:
        trials, log_p, log_q = eta[SIZE], -softplus(-eta[LOCATION]), -softplus(eta[LOCATION])
        p, q = np.exp(log_p), np.exp(log_q)
        value = _log_mass(y, trials, log_p, log_q)
        return variable(LOCATION, eta, free).chain(value, y * q - (trials - y) * p, -trials * p * q)

    def start(self, sketch: Sketch, fixed: Mapping[str, float]) -> dict[str, float]:
        chance = np.clip(sketch.mean / sketch.mean_size, 1e-8, 1 - 1e-8)
        return unfixed({LOCATION: float(logit(chance) - np.log(sketch.mean_exposure))}, fixed)


class EstimatedTrials(_Binomial):
    """The location is the log of the mean mp, which stops at m. The mass is smooth in a real m ≥ y."""

    predictors = (LOCATION, TRIALS)

    def largest(self, eta: Predictors) -> Value:
        # A whole number must survive the round trip through its logarithm.
        trials = np.exp(eta[TRIALS])
        return np.where(np.abs(trials - np.round(trials)) < 1e-13 * trials, np.round(trials), trials)

    def chance(self, eta: Predictors) -> Value:
        return np.exp(_log_chances(eta, ())[0].value)

    def log_density(self, y: Floats, eta: Predictors, free: Free = ()) -> Jet:
        trials, (log_p, log_q) = self.largest(eta), _log_chances(eta, free)
        value = _log_mass(y, trials, log_p.value, log_q.value)
        if not free:
            return Jet(value)
        log_trials = variable(TRIALS, eta, free)
        failures = log_trials.chain(np.maximum(trials - y, 0), trials, trials)
        jet = log_p * y + failures * log_q
        if TRIALS in free:
            first, second = per_count(_choose_slopes, y, trials)
            jet += log_trials.chain(0.0, first, first + second)
        return Jet(value, jet.d, jet.dd)

    def start(self, sketch: Sketch, fixed: Mapping[str, float]) -> dict[str, float]:
        moments = sketch.mean**2 / max(sketch.mean - sketch.sd**2, 0.01 * sketch.mean, 1e-8)
        trials = max(moments, sketch.y[-1] + 1.0)
        return unfixed({LOCATION: start_location(sketch, fixed), TRIALS: float(np.log(trials))}, fixed)


def _log_chances(eta: Predictors, free: Free) -> tuple[Jet, Jet]:
    """log p and log(1 − p), where p = min(μ/m, 1) with its corner rounded."""
    beyond = (variable(LOCATION, eta, free) - variable(TRIALS, eta, free)) / _CORNER
    # Well past the corner log p underflows, and 1 − p is its size.
    capped = where(beyond.value > 40, Jet(40.0), beyond)
    log_p = (-capped).softplus() * -_CORNER
    return log_p, log_p.log1mexp() - (beyond - capped)


def _choose_slopes(y: Floats, trials: Value) -> tuple[Value, Value]:
    """m and m² times the first and second derivatives of log C(m, y) in m."""
    top, bottom = trials + 1, np.maximum(trials - y, 0) + 1
    (top_1, top_2), (bottom_1, bottom_2) = stirling_slopes(top), stirling_slopes(bottom)
    first = np.log1p(y / bottom) + (top_1 - 0.5) / top - (bottom_1 - 0.5) / bottom
    second = (top_2 + 0.5) / top**2 - (bottom_2 + 0.5) / bottom**2 - y / (top * bottom)
    return trials * first, trials * trials * second
