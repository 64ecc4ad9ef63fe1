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
    by_falling_count,
    log_factorial,
    log_poisson_peak,
    per_count,
    x_minus_log1p,
)
from icselect.families.kernels.kernel import LOCATION, Free, Predictors, Sketch
from icselect.families.numerics.gamma_functions import horner, stirling_remainder, stirling_slopes
from icselect.families.numerics.jet import Jet, Value, compose, pair, variable

# Above this θ the slope in the spread is a small difference of large terms.
NEARLY_POISSON = 1e4
# `dispersion` terms can take a spread to where θ overflows. Past this one, it is a Poisson or a certain zero.
_SATURATED = 400.0
# Below these counts Γ(y + θ) / Γ(θ) is a product: where θ differs by row, and where the rows share a table.
_SHORT_PRODUCT, _SHORT_TABLE = 40, 256
_SMALL_SHARE = 1e-3
_MODERATE_THETA = 64.0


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


def _factor(step: Value, slopes: bool) -> list[Value]:
    """log(1 + j/θ) for a `step` of j/θ, and its two derivatives in the spread."""
    base = 1 + step
    if not slopes:
        return [np.log(base)]
    share = step / base
    return [np.log(base), share, share / base]


def _product_by_table(y: Floats, alpha: Value, width: int, slopes: bool) -> list[Floats]:
    """log(Γ(y + θ) / (Γ(θ) θ^y y!)) and its derivatives, for counts below `width` and few α = 1/θ."""
    counts = np.arange(float(width))
    tables = np.cumsum(_factor(np.reshape(alpha, (-1, 1)) * np.maximum(counts - 1, 0), slopes), axis=-1)
    tables[0] -= log_factorial(counts)
    index = y.astype(np.intp)
    if np.size(alpha) > 1:
        index = index + width * np.arange(alpha.size).reshape(alpha.shape)
    return [table.take(index) for table in tables]


def _product_by_row(y: Floats, alpha: Value, slopes: bool) -> list[Floats]:
    """The same, for any α."""
    counts, alpha = np.broadcast_arrays(y, alpha)
    rows = np.flatnonzero(counts > 1)
    order, exceeding = by_falling_count(counts.ravel()[rows])
    rows = rows[order]
    own, sums = alpha.ravel()[rows], np.zeros((3 if slopes else 1, len(rows)))
    for j, count in enumerate(exceeding[1:], 1):
        for total, term in zip(sums, _factor(j * own[:count], slopes), strict=True):
            total[:count] += term
    terms = np.zeros((len(sums), counts.size))
    for term, total in zip(terms, sums, strict=True):
        term[rows] = total
    terms = terms.reshape(-1, *counts.shape)
    return [terms[0] - log_factorial(y), *terms[1:]]


def _less_share(log_base: Value, share: Value) -> Value:
    """log(1 + β) − β/(1 + β) from those two, to twelve digits however small β is."""
    if np.min(share, initial=1) >= _SMALL_SHARE:
        return log_base - share
    return np.where(
        share < _SMALL_SHARE, share * share * horner(1 / np.arange(2, 7), share), log_base - share
    )


def negbin_mass(y: Floats, log_mean: Value, spread: Value, free: Free) -> Jet:
    """The log probability, with derivatives in the log mean (LOCATION) and in −log θ (SPREAD)."""
    if np.max(np.abs(spread), initial=0) > _SATURATED:
        spread = np.clip(spread, -_SATURATED, np.where(y == 0, _SATURATED, np.inf))
    largest, alpha = np.max(y, initial=0), np.exp(spread)
    if largest < _SHORT_TABLE and np.size(alpha) * largest <= max(np.broadcast(y, alpha).size, _SHORT_TABLE):
        product = _product_by_table(y, alpha, int(largest) + 1, SPREAD in free)
    elif largest < _SHORT_PRODUCT:
        product = _product_by_row(y, alpha, SPREAD in free)
    else:
        return _by_stirling(y, log_mean, spread, free)
    theta, odds = 1 / alpha, np.exp(log_mean) * alpha
    base, total = 1 + odds, y + theta
    # A plain log takes half the time, and serves unless θ or 1/β magnifies the rounding of 1 + β.
    moderate = np.max(theta, initial=0) < _MODERATE_THETA and np.min(odds, initial=1) > _SMALL_SHARE
    log_base = np.log(base) if moderate else np.log1p(odds)
    value = y * log_mean - total * log_base
    value += product[0]
    if not free:
        return Jet(value)
    share = odds / base
    pull = -total * share
    jet, score = Jet(value), y + pull
    if LOCATION in free:
        jet.d[LOCATION], jet.dd[LOCATION, LOCATION] = score, pull / base
    if SPREAD in free:
        excess = log_base - share if moderate else _less_share(log_base, share)
        excess *= theta
        cross = score * share
        cross *= -1
        jet.d[SPREAD] = product[1] - y * share + excess
        jet.dd[SPREAD, SPREAD] = cross - excess + product[2]
        if LOCATION in free:
            jet.dd[pair(LOCATION, SPREAD)] = cross
    return jet


def _by_stirling(y: Floats, log_mean: Value, spread: Value, free: Free) -> Jet:
    """The same for counts of any size, in a form whose large terms cancel on paper."""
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
    slope = _less_share(log_base, share) / odds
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

        return self.zero_or(positive, y, eta, free)

    def log_zero(self, eta: Predictors, free: Free = ()) -> Jet:
        return negbin_zero(variable(LOCATION, eta, free), variable(SPREAD, eta, free))

    def start(self, sketch: Sketch, fixed: Mapping[str, float]) -> dict[str, float]:
        return unfixed({LOCATION: start_location(sketch, {}), SPREAD: np.log(overdispersion(sketch))}, fixed)

    def variance(self, eta: Predictors) -> Value:
        return self.mean(eta) * (1 + np.exp(eta[SPREAD]))

    def draw(self, rng: np.random.Generator, eta: Predictors, shape: tuple[int, ...]) -> Floats:
        theta = np.exp(np.maximum(eta[LOCATION] - eta[SPREAD], VANISHING))
        return draw_poisson(rng, draw_gamma_mean(rng, self.mean(eta), theta, shape), shape)
