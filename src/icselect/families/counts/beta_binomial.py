"""The beta-binomial: each row has a chance of its own, drawn from a beta distribution (Skellam 1948)."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
from scipy.special import expit

from icselect.arrays import Floats
from icselect.families.counts.base import SPREAD, CountKernel, unfixed
from icselect.families.counts.binomial import KnownTrials
from icselect.families.kernels.kernel import LOCATION, SIZE, Free, Predictors, Sketch
from icselect.families.numerics.gamma_functions import stirling_remainder, stirling_slopes
from icselect.families.numerics.jet import Jet, Value, variable

_BINOMIAL = KnownTrials()
_LEAST_LOG_SHAPE = -600.0  # a smaller shape would underflow, and only its first power matters


class BetaBinomial(CountKernel):
    """The location is the logit of the mean chance, and the spread is −log(a + b)."""

    predictors = (LOCATION, SPREAD)
    dependent_trials = True

    def largest(self, eta: Predictors) -> Value:
        return eta.get(SIZE, 1.0)

    def log_density(self, y: Floats, eta: Predictors, free: Free = ()) -> Jet:
        """The binomial's mass times three ratios that tend to 1, so that no digits cancel near that limit."""
        trials, location = self.largest(eta), variable(LOCATION, eta, free)
        log_precision = -variable(SPREAD, eta, free)
        jet = _BINOMIAL.log_density(y, {**eta, SIZE: trials}, free)
        jet += _log_rising_ratio(log_precision - (-location).softplus(), y)
        jet += _log_rising_ratio(log_precision - location.softplus(), np.maximum(trials - y, 0.0))
        return jet - _log_rising_ratio(log_precision, trials)

    def log_zero(self, eta: Predictors, free: Free = ()) -> Jet:
        return self.log_density(np.zeros(()), eta, free)

    def start(self, sketch: Sketch, fixed: Mapping[str, float]) -> dict[str, float]:
        return unfixed({**_BINOMIAL.start(sketch, fixed), SPREAD: -1.5}, fixed)

    def mean(self, eta: Predictors) -> Value:
        return self.largest(eta) * expit(eta[LOCATION])

    def variance(self, eta: Predictors) -> Value:
        correlation = expit(eta[SPREAD])
        return self.mean(eta) * expit(-eta[LOCATION]) * (1 + (self.largest(eta) - 1) * correlation)

    def draw(self, rng: np.random.Generator, eta: Predictors, shape: tuple[int, ...]) -> Floats:
        precision = np.exp(-eta[SPREAD])
        a, b = (np.maximum(precision * expit(sign * eta[LOCATION]), 1e-300) for sign in (1, -1))
        trials = np.round(self.largest(eta)).astype(np.int64)
        return rng.binomial(trials, rng.beta(a, b, shape)).astype(float)


def _log_rising_ratio(log_shape: Jet, count: Value) -> Jet:
    """log Γ(x + count) − log Γ(x) − count log x at x = exp(`log_shape`), by Stirling's formula."""
    log_x = np.maximum(log_shape.value, _LEAST_LOG_SHAPE)
    x = np.exp(log_x)
    total, growth = x + count, np.log1p(count / x)
    value = (total - 0.5) * growth - count + stirling_remainder(total) - stirling_remainder(x)
    value = value + np.maximum(count - 1, 0) * (log_x - log_shape.value)
    if not log_shape.d:
        return Jet(value)
    share = x / total
    (top_1, top_2), (bottom_1, bottom_2) = stirling_slopes(total), stirling_slopes(x)
    common = x * growth + share * top_1 - bottom_1
    first = common - count + count / (2 * total)
    second = common - count * share * (1 + 0.5 / total) + share * share * top_2 - bottom_2
    return log_shape.chain(value, first, second)
