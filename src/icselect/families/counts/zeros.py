"""Zero inflation and hurdles, around any count kernel."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np
from scipy.special import expit, logit

from icselect.arrays import Floats
from icselect.families.counts.base import CountKernel, raised_location, unfixed
from icselect.families.kernels.kernel import LOCATION, ZERO, Free, Predictors, Sketch
from icselect.families.kernels.piecewise import flatten, take
from icselect.families.numerics.jet import Jet, Value, logaddexp, pair, pairs, variable


class _ZeroModified(CountKernel):
    """The base's probabilities of the positive counts, all times one factor; zero has the rest."""

    def __init__(self, base: CountKernel) -> None:
        self.base, self.narrows_to_corners = base, base.narrows_to_corners
        self.predictors = (*base.predictors, ZERO)

    @abstractmethod
    def _log_scale(self, eta: Predictors, free: Free = ()) -> Jet:
        """The log of that factor."""

    def prepare(self, eta: Predictors) -> Predictors:
        return self.base.prepare(eta)

    def largest(self, eta: Predictors) -> Value:
        return self.base.largest(eta)

    def peak(self, eta: Predictors) -> Value:
        return self.base.peak(eta)

    def positive_parts(self, y: Floats, eta: Predictors, free: Free = ()) -> tuple[Jet, Jet]:
        scale = self._log_scale(eta, free)
        within, beyond = self.base.positive_parts(y, eta, free)
        return scale + within, scale + beyond


def _without_zeros(sketch: Sketch) -> tuple[Sketch, float]:
    """The sketch of the positive counts, and their share of all."""
    positive = sketch.y > 0
    share = float(sketch.weights[positive].sum())
    if share == 0:
        return sketch, share
    y, weights = sketch.y[positive], sketch.weights[positive] / share
    mean = float(weights @ y)
    return replace(
        sketch, y=y, weights=weights, mean=mean, sd=float(np.sqrt(weights @ (y - mean) ** 2))
    ), share


class ZeroInflated(_ZeroModified):
    """An extra zero with probability expit(zero); otherwise a draw from the base, which may be zero too."""

    def log_density(self, y: Floats, eta: Predictors, free: Free = ()) -> Jet:
        count, zero = self.base.log_density(y, eta, free), eta[ZERO]
        rounding = np.log1p(np.exp(-np.abs(zero)))
        log_extra, log_counted = np.minimum(zero, 0) - rounding, np.minimum(-zero, 0) - rounding
        is_zero = y == 0
        gap = zero - count.value
        lesser = np.exp(-np.abs(gap)) * is_zero
        mostly_extra = is_zero & (gap > 0)
        jet = Jet(np.where(mostly_extra, log_extra, count.value + log_counted) + np.log1p(lesser))
        if not free:
            return jet
        # The chance that the row came from the base, given its count, and the variance of that event.
        greater = 1 / (1 + lesser)
        lesser *= greater
        counted, doubt = np.where(mostly_extra, lesser, greater), lesser * greater
        leverage = {name: doubt * slope for name, slope in count.d.items()}
        jet.d = {name: counted * slope for name, slope in count.d.items()}
        for a, b in pairs(count.d):
            jet.dd[a, b] = counted * count.dd.get((a, b), 0.0) + leverage[a] * count.d[b]
        if ZERO in free:
            extra = np.exp(log_extra)
            jet.d[ZERO] = np.where(mostly_extra, greater, lesser) - extra
            jet.dd[ZERO, ZERO] = doubt - extra * np.exp(log_counted)
            jet.dd.update({pair(name, ZERO): -term for name, term in leverage.items()})
        return jet

    def _log_scale(self, eta: Predictors, free: Free = ()) -> Jet:
        return -variable(ZERO, eta, free).softplus()

    def log_zero(self, eta: Predictors, free: Free = ()) -> Jet:
        extra = -(-variable(ZERO, eta, free)).softplus()
        return logaddexp(extra, self._log_scale(eta, free) + self.base.log_zero(eta, free))

    def log_positive(self, eta: Predictors, free: Free = ()) -> Jet:
        return self._log_scale(eta, free) + self.base.log_positive(eta, free)

    def start(self, sketch: Sketch, fixed: Mapping[str, float]) -> dict[str, float]:
        # The base's own fit gives a start with few extra zeros. This is the other end: all zeros are extra.
        positives, share = _without_zeros(sketch)
        zero = float(logit(np.clip(1 - share, 0.02, 0.98)))
        return unfixed({**self.base.start(positives, fixed), ZERO: zero}, fixed)

    def mean(self, eta: Predictors) -> Value:
        return expit(-eta[ZERO]) * self.base.mean(eta)

    def variance(self, eta: Predictors) -> Value:
        return expit(-eta[ZERO]) * (self.base.variance(eta) + expit(eta[ZERO]) * self.base.mean(eta) ** 2)

    def draw(self, rng: np.random.Generator, eta: Predictors, shape: tuple[int, ...]) -> Floats:
        return np.where(rng.random(shape) < expit(eta[ZERO]), 0.0, self.base.draw(rng, eta, shape))


class Hurdle(_ZeroModified):
    """A positive count with probability expit(zero), drawn from the base without its zeros."""

    def _log_scale(self, eta: Predictors, free: Free = ()) -> Jet:
        return self.log_positive(eta, free) - self.base.log_positive(eta, free)

    def log_density(self, y: Floats, eta: Predictors, free: Free = ()) -> Jet:
        def positive(y: Floats, eta: Predictors) -> Jet:
            eta = self.base.prepare(eta)
            return self.base.log_density(y, eta, free) + self._log_scale(eta, free)

        return self.zero_or(positive, y, eta, free)

    def log_zero(self, eta: Predictors, free: Free = ()) -> Jet:
        return -variable(ZERO, eta, free).softplus()

    def log_positive(self, eta: Predictors, free: Free = ()) -> Jet:
        return -(-variable(ZERO, eta, free)).softplus()

    def start(self, sketch: Sketch, fixed: Mapping[str, float]) -> dict[str, float]:
        positives, share = _without_zeros(sketch)
        zero = float(logit(np.clip(share, 1e-12, 1 - 1e-12)))
        return unfixed({**self.base.start(positives, fixed), ZERO: zero}, fixed)

    def mean(self, eta: Predictors) -> Value:
        return expit(eta[ZERO]) * self._positive_moment(self.base.mean, eta)

    def variance(self, eta: Predictors) -> Value:
        square = self._positive_moment(lambda eta: self.base.variance(eta) + self.base.mean(eta) ** 2, eta)
        return np.maximum(expit(eta[ZERO]) * square - self.mean(eta) ** 2, 0)

    def _positive_moment(self, moment: Callable[[Predictors], Value], eta: Predictors) -> Value:
        eta = self.base.prepare({**eta, LOCATION: raised_location(eta)})
        return moment(eta) * np.exp(-self.base.log_positive(eta).value)

    def draw(self, rng: np.random.Generator, eta: Predictors, shape: tuple[int, ...]) -> Floats:
        counts = np.zeros(shape).reshape(-1)
        rows = np.flatnonzero(rng.random(shape) < expit(eta[ZERO]))
        eta = flatten(self.base.prepare(eta), shape)
        # One plain draw settles most rows with a large mean, for which inversion is slow.
        counts[rows] = self.base.draw(rng, take(eta, rows), rows.shape)
        rows = rows[counts[rows] == 0]
        eta = take(eta, rows)
        log_sf = self.base.log_positive(eta).value - rng.standard_exponential(len(rows))
        counts[rows] = np.maximum(self.base.inverse_tail(log_sf, eta, True), 1)
        return counts.reshape(shape)
