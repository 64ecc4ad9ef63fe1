"""The Conway–Maxwell–Poisson, P(y) ∝ λ^y / (y!)^ν, with λ set so that the mean is μ (Huang 2017).

The spread is −log ν. As ν → 0 it becomes the geometric, and as ν → ∞ only the counts beside μ remain.
"""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from icselect.arrays import Floats
from icselect.families.counts.base import SPREAD, VANISHING, CountKernel, start_location, unfixed
from icselect.families.counts.com_moments import NAMES, moments, statistic
from icselect.families.kernels.kernel import LOCATION, Free, Predictors, Sketch
from icselect.families.kernels.piecewise import flatten, take
from icselect.families.numerics.jet import Jet, Value, pair, variable

# At this spread, less log μ, only the counts beside μ are left. Past it the moments would lose their digits.
_TWO_POINT = -9.0
# Minus the log of a chance of zero, where ν overflows. A zero part needs its derivatives to stay finite.
_IMPOSSIBLE = 1e300


def _shortfall(eta: Predictors) -> Value:
    """The log of the mean over the one at which the moments were found, which is never vanishingly small."""
    return np.minimum(eta[LOCATION] - VANISHING, 0)


def _with_slopes(value: Value, y: Value, residual: Value, eta: Predictors, free: Free) -> Jet:
    """Add the derivatives, which are those of an exponential family in y and log y!."""
    jet = Jet(value)
    mean, nu = eta["mean"], np.exp(-eta[SPREAD])
    gap, precision = y - mean, mean / eta["variance"]
    if LOCATION in free:
        jet.d[LOCATION] = score = gap * precision
        jet.dd[LOCATION, LOCATION] = score * (1 - precision * eta["yyy"] / eta["variance"]) - mean * precision
    if "excess_nu" in eta:
        beside = (y > mean - 1) & (y - 1 < mean)  # `gap` would round to 1 beside a tiny mean
        residual = np.where((eta["excess_nu"] > 0) & beside, 0.0, residual)
    if SPREAD in free:
        jet.d[SPREAD] = nu * residual
        jet.dd[SPREAD, SPREAD] = -nu * (residual + nu * (eta["ww"] + gap * eta["yww"] / eta["variance"]))
        if LOCATION in free:
            jet.dd[pair(LOCATION, SPREAD)] = -nu * score * eta["yyw"] / eta["variance"]
    if "excess_nu" in eta:  # the other counts' log probabilities go on falling, in proportion to ν
        fall = np.where(residual == 0, 0.0, eta["excess_nu"] * residual)
        fall = np.where(np.isinf(fall) & (y == 0), _IMPOSSIBLE, fall)
        jet -= variable(SPREAD, eta, free).chain(fall, -fall, fall)
    return jet


class ComPoisson(CountKernel):
    predictors = (LOCATION, SPREAD)
    narrows_to_corners = True

    def prepare(self, eta: Predictors) -> Predictors:
        if "mean" in eta:
            return eta
        log_mean = np.maximum(eta[LOCATION], VANISHING)
        if np.any(eta[SPREAD] < _TWO_POINT):
            spread = np.maximum(eta[SPREAD], _TWO_POINT - np.maximum(log_mean, 0))
            eta = {**eta, SPREAD: spread, "excess_nu": np.exp(-eta[SPREAD]) - np.exp(-spread)}
        solved = dict(zip(NAMES, moments(log_mean, eta[SPREAD]), strict=True))
        if "excess_nu" in eta:  # on two counts W vanishes, and ν² would magnify its rounding
            solved |= {
                name: np.where(eta["excess_nu"] > 0, 0.0, solved[name]) for name in ("ww", "yww", "yyw")
            }
        return {**eta, **solved, "mean": np.exp(log_mean)}

    def log_density(self, y: Floats, eta: Predictors, free: Free = ()) -> Jet:
        eta = self.prepare(eta)
        gap, t = y - eta["mean"], statistic(y, eta["mean"])
        value = eta["slope"] * gap - np.exp(-eta[SPREAD]) * t - eta["constant"]
        value = np.where(y == 0, eta["log_zero"], value + y * _shortfall(eta))
        if not free and "excess_nu" not in eta:
            return Jet(value)
        residual = np.where(y == 0, eta["w_zero"], t - eta["mean_t"] - eta["trend"] * gap)
        return _with_slopes(value, y, residual, eta, free)

    def log_zero(self, eta: Predictors, free: Free = ()) -> Jet:
        eta = self.prepare(eta)
        return _with_slopes(eta["log_zero"], 0.0, eta["w_zero"], eta, free) * np.exp(_shortfall(eta))

    def start(self, sketch: Sketch, fixed: Mapping[str, float]) -> dict[str, float]:
        ratio = (sketch.sd**2 + 0.01) / (sketch.mean + 0.01)
        return unfixed({LOCATION: start_location(sketch, fixed), SPREAD: float(np.log(ratio))}, fixed)

    def variance(self, eta: Predictors) -> Value:
        return self.prepare(eta)["variance"] * np.exp(_shortfall(eta))

    def draw(self, rng: np.random.Generator, eta: Predictors, shape: tuple[int, ...]) -> Floats:
        """By rejection under the bound that every log-concave mass function obeys (Devroye 1987)."""
        eta = self.prepare(eta)
        # The mode is the whole part of λ^(1/ν).
        mode = np.floor((1 + eta["mean"]) * np.exp(eta["slope"] * np.exp(eta[SPREAD])))
        eta = flatten({**eta, "mode": mode, "log_peak": self.log_density(np.asarray(mode), eta).value}, shape)
        counts = np.full(shape, np.nan).reshape(-1)
        rows = np.flatnonzero(np.broadcast_to(np.isfinite(eta["log_peak"]), counts.shape))
        while len(rows):
            here = take(eta, rows)
            peak = np.exp(here["log_peak"])
            flat = 1 + peak / 2  # the bound is flat this far from the mode, in units of 1/peak
            distance = rng.random(len(rows)) * (flat + 1)
            distance = np.where(distance < flat, distance, flat + rng.standard_exponential(len(rows)))
            trial = here["mode"] + rng.choice([-1.0, 1.0], len(rows)) * np.round(distance / peak)
            log_bound = here["log_peak"] + np.minimum(flat - distance, 0)
            log_mass = self.log_density(np.maximum(trial, 0), here).value
            kept = (trial >= 0) & (log_bound - rng.standard_exponential(len(rows)) <= log_mass)
            counts[rows[kept]] = trial[kept]
            rows = rows[~kept]
        return counts.reshape(shape)


class TwoPoint(CountKernel):
    """The narrowest distribution with mean μ: P(y) = 1 − |y − μ| on the counts on either side of μ."""

    predictors = (LOCATION,)

    def largest(self, eta: Predictors) -> Value:
        return np.ceil(self.mean(eta))

    def log_density(self, y: Floats, eta: Predictors, free: Free = ()) -> Jet:
        mean = self.mean(eta)
        mass = np.maximum(np.where(mean < y, mean - (y - 1), (y + 1) - mean), 0)
        value = np.where((y == 0) & (mean < 1), np.log1p(-mean), np.log(mass))
        # At its peak, where μ = y, the mass has a corner and no slope.
        slope = np.where((mass > 0) & (np.abs(y - mean) > 1e-13 * y), np.sign(y - mean) * mean / mass, 0.0)
        return variable(LOCATION, eta, free).chain(value, slope, slope * (1 - slope))

    def log_zero(self, eta: Predictors, free: Free = ()) -> Jet:
        return self.log_density(np.zeros(()), eta, free)

    def start(self, sketch: Sketch, fixed: Mapping[str, float]) -> dict[str, float]:
        return unfixed({LOCATION: start_location(sketch, fixed)}, fixed)

    def variance(self, eta: Predictors) -> Value:
        fraction = self.mean(eta) % 1
        return fraction * (1 - fraction)

    def draw(self, rng: np.random.Generator, eta: Predictors, shape: tuple[int, ...]) -> Floats:
        return np.floor(self.mean(eta) + rng.random(shape))
