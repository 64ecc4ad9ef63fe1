"""The negative binomial: P(y) = Γ(y + θ) / (Γ(θ) y!) · β^y / (1 + β)^(y + θ), with odds β = μ/θ.

`NegativeBinomial` has spread −log θ, and so variance μ + μ²/θ. `LinearNegativeBinomial` has spread log β, and
so variance μ(1 + β).
"""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial

import numpy as np

from icselect.arrays import Floats
from icselect.families.counts.base import (
    SPREAD,
    VANISHING,
    CountKernel,
    draw_poisson,
    overdispersion,
    start_location,
    start_mixture,
    unfixed,
)
from icselect.families.counts.poisson_terms import (
    LARGE_COUNT,
    log_factorial,
    log_poisson_peak,
    per_count,
    x_minus_log1p,
)
from icselect.families.kernels.kernel import LOCATION, Free, Predictors, Sketch
from icselect.families.kernels.piecewise import split
from icselect.families.numerics.gamma_functions import stirling_remainder, stirling_slopes
from icselect.families.numerics.jet import Jet, Value, compose, pair, variable

# Above this θ the slope in the spread is a small difference of large terms.
NEARLY_POISSON = 1e4
# `dispersion` terms can take a spread to where θ overflows. Past this one, it is a Poisson or a certain zero.
_SATURATED = 400.0


def _gamma_terms(y: Floats, theta: Value, slopes: bool) -> list[Value]:
    """The terms that do not involve the mean, none of which grows with θ."""
    total = y + theta
    growth = np.log1p(y / theta)
    # Both arguments go in one call: on a few rows the cost is in the calls.
    x = np.concatenate([total.ravel(), np.ravel(theta)])
    both = [stirling_remainder(x), *(stirling_slopes(x) if slopes else ())]
    after = [terms[: total.size].reshape(total.shape) for terms in both]
    before = [terms[total.size :].reshape(np.shape(theta)) for terms in both]
    terms = [after[0] - before[0] + (total - 0.5) * growth - y - log_factorial(y), growth]
    if slopes:
        share, rest = theta / total, 0.5 * y / total
        terms.append(rest + (share * after[1] - before[1]))
        terms.append((share * share * after[2] - before[2]) - rest * (1 + share))
    return terms


_GAMMA_TERMS = {slopes: partial(_gamma_terms, slopes=slopes) for slopes in (False, True)}


def negbin_mass(y: Floats, log_mean: Value, spread: Value, free: Free) -> Jet:
    """The log probability, with derivatives in the log mean (LOCATION) and in −log θ (SPREAD)."""
    if np.max(np.abs(spread), initial=0) > _SATURATED:
        spread = np.clip(spread, -_SATURATED, np.where(y == 0, _SATURATED, np.inf))
    theta, mean = np.exp(-spread), np.exp(log_mean)
    constant, growth, *slopes = per_count(_GAMMA_TERMS[SPREAD in free], y, theta)
    odds = mean * np.exp(spread)
    log_base = np.log1p(odds)
    total = y + theta
    jet = Jet(y * log_mean - total * log_base + constant)
    large = np.max(y, initial=0) >= LARGE_COUNT
    if not (free or large):
        return jet

    shrink = 1 / (1 + odds)
    score = (y - mean) * shrink
    if large or SPREAD in free:
        log_ratio = growth - log_base  # of y + θ to μ + θ
        if large or np.max(theta, initial=0) > NEARLY_POISSON:
            deviance = theta * x_minus_log1p(score / theta, log_ratio)
        else:
            deviance = score - theta * log_ratio
    if large:
        peak = log_poisson_peak(y) + stirling_remainder(total) - stirling_remainder(theta) - 0.5 * growth
        saddle = peak - deviance - y * x_minus_log1p(-score / y, log_mean - np.log(y) + log_ratio)
        jet.value = np.where(y >= LARGE_COUNT, saddle, jet.value)
    pull = -odds * shrink
    if LOCATION in free:
        jet.d[LOCATION] = score
        jet.dd[LOCATION, LOCATION] = total * shrink * pull
    if SPREAD in free:
        jet.d[SPREAD] = deviance - slopes[0]
        jet.dd[SPREAD, SPREAD] = score * score / total + slopes[1] - jet.d[SPREAD]
        if LOCATION in free:
            jet.dd[pair(LOCATION, SPREAD)] = score * pull
    return jet


def negbin_zero(log_mean: Jet, log_odds: Jet) -> Jet:
    """log P(0) = −μ log(1 + β)/β."""
    odds = np.minimum(np.exp(np.maximum(log_odds.value, VANISHING)), np.finfo(float).max)
    log_base = np.log1p(odds)
    if not log_odds.d:
        return log_mean.exp() * (-log_base / odds)
    share = odds / (1 + odds)
    slope = x_minus_log1p(-share, -log_base) / odds
    return log_mean.exp() * log_odds.chain(-log_base / odds, slope, share / (1 + odds) - slope)


def draw_gamma_mean(rng: np.random.Generator, mean: Value, theta: Value, shape: tuple[int, ...]) -> Floats:
    """The Poisson means that make a negative binomial."""
    theta = np.clip(theta, 1e-300, 1e300)  # dispersion terms at an edge can take it to 0 or infinity
    return rng.standard_gamma(theta, shape) / theta * mean


class NegativeBinomial(CountKernel):
    predictors = (LOCATION, SPREAD)

    def log_density(self, y: Floats, eta: Predictors, free: Free = ()) -> Jet:
        return negbin_mass(y, eta[LOCATION], eta[SPREAD], free)

    def log_zero(self, eta: Predictors, free: Free = ()) -> Jet:
        log_mean = variable(LOCATION, eta, free)
        return negbin_zero(log_mean, log_mean + variable(SPREAD, eta, free))

    def start(self, sketch: Sketch, fixed: Mapping[str, float]) -> dict[str, float]:
        return start_mixture(sketch, fixed)

    def variance(self, eta: Predictors) -> Value:
        return self.mean(eta) * (1 + np.exp(eta[LOCATION] + eta[SPREAD]))

    def draw(self, rng: np.random.Generator, eta: Predictors, shape: tuple[int, ...]) -> Floats:
        return draw_poisson(rng, draw_gamma_mean(rng, self.mean(eta), np.exp(-eta[SPREAD]), shape), shape)


class LinearNegativeBinomial(CountKernel):
    predictors = (LOCATION, SPREAD)

    def log_density(self, y: Floats, eta: Predictors, free: Free = ()) -> Jet:
        def positive(y: Floats, eta: Predictors) -> Jet:
            log_mean = variable(LOCATION, eta, free)
            inputs = {LOCATION: log_mean, SPREAD: variable(SPREAD, eta, free) - log_mean}
            wanted = [name for name, jet in inputs.items() if jet.d]
            return compose(negbin_mass(y, log_mean.value, inputs[SPREAD].value, wanted), inputs)

        # θ differs by row, so there is no table of gamma functions; zeros need none.
        return split(y > 0, positive, lambda y, eta: self.log_zero(eta, free), y, eta)

    def log_zero(self, eta: Predictors, free: Free = ()) -> Jet:
        return negbin_zero(variable(LOCATION, eta, free), variable(SPREAD, eta, free))

    def start(self, sketch: Sketch, fixed: Mapping[str, float]) -> dict[str, float]:
        return unfixed({LOCATION: start_location(sketch, {}), SPREAD: np.log(overdispersion(sketch))}, fixed)

    def variance(self, eta: Predictors) -> Value:
        return self.mean(eta) * (1 + np.exp(eta[SPREAD]))

    def draw(self, rng: np.random.Generator, eta: Predictors, shape: tuple[int, ...]) -> Floats:
        theta = np.exp(np.maximum(eta[LOCATION] - eta[SPREAD], VANISHING))
        return draw_poisson(rng, draw_gamma_mean(rng, self.mean(eta), theta, shape), shape)
