"""A density between two ends, with a point mass at either: an amount that may be 0, or a share at 0 or 1."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from icselect.arrays import Floats
from icselect.families.kernels.kernel import Free, Kernel, Predictors, Sketch
from icselect.families.kernels.piecewise import split
from icselect.families.numerics.jet import Jet, Value, log1mexp, logaddexp, where


class Parts(NamedTuple):
    """The log chances of the lower end, of the values between the ends, and of the upper end."""

    low: Jet
    between: Jet
    high: Jet


NO_MASS = Jet(-np.inf)


class PointMasses(Kernel):
    """The kernel `between`, on the scale of the response, with the masses that `parts` gives its two ends."""

    between: Kernel

    @abstractmethod
    def parts(self, eta: Predictors, free: Free = ()) -> Parts: ...

    def chances(self, eta: Predictors) -> tuple[Value, ...]:
        """Of the three `parts`."""
        return tuple(np.exp(part.value) for part in self.parts(eta))

    def log_density(self, y: Floats, eta: Predictors, free: Free = ()) -> Jet:
        (lowest, highest), parts = self.bounds, self.parts(eta, free)
        inside = (y > lowest) & (y < highest)
        own = [name for name in free if name in self.between.predictors]
        density = split(
            inside, lambda y, eta: self.between.log_density(y, eta, own), lambda *_: Jet(0.0), y, eta
        )
        ends = parts.low if highest == np.inf else where(y == highest, parts.high, parts.low)
        jet = density + where(inside, parts.between, ends)
        jet.value = np.where((y < lowest) | (y > highest), -np.inf, jet.value)
        return jet

    def log_sf(self, y: Floats, eta: Predictors, free: Free = ()) -> Jet:
        parts, own = self.parts(eta, free), [name for name in free if name in self.between.predictors]
        tail = logaddexp(parts.between + self.between.log_sf(y, eta, own), parts.high)
        return where(y < self.bounds[0], Jet(0.0), where(y < self.bounds[1], tail, NO_MASS))

    def log_cdf(self, y: Floats, eta: Predictors, free: Free = ()) -> Jet:
        parts, own = self.parts(eta, free), [name for name in free if name in self.between.predictors]
        tail = logaddexp(parts.between + self.between.log_cdf(y, eta, own), parts.low)
        return where(y < self.bounds[0], NO_MASS, where(y < self.bounds[1], tail, Jet(0.0)))

    def inverse_tail(self, log_p: Floats, eta: Predictors, upper: bool) -> Floats:
        low, between, high = (part.value for part in self.parts(eta))
        (start, end), first = self.bounds[:: -1 if upper else 1], high if upper else low
        # The log share of the values between the ends that the tail must hold.
        share = log_p + np.where(first > -np.inf, log1mexp(np.minimum(first - log_p, 0.0)), 0.0) - between
        inside = (share > -np.inf) & (share < 0)
        y = self.between.inverse_tail(np.where(inside, share, -1.0), eta, upper)
        return np.where(inside, y, np.where(share >= 0, end, start))

    def draw(self, rng: np.random.Generator, eta: Predictors, shape: tuple[int, ...]) -> Floats:
        low, _, high = self.chances(eta)
        level, y = rng.random(shape), self.between.draw(rng, eta, shape)
        return np.where(level < low, self.bounds[0], np.where(1 - level <= high, self.bounds[1], y))

    def mean(self, eta: Predictors) -> Value:
        return sum(chance * mean for chance, mean, _ in self._moments(eta, 0.0))

    def partial_mean(self, low: Value, high: Value, eta: Predictors) -> Value:
        parts, top = self.parts(eta), self.bounds[1]
        inside = np.exp(parts.between.value) * self.between.partial_mean(low, high, eta)
        return (
            inside + top * np.exp(parts.high.value) * ((low < top) & (top <= high))
            if top in self.atoms
            else inside
        )

    def variance(self, eta: Predictors) -> Value:
        moments, overall = self._moments(eta, self.between.variance(eta)), self.mean(eta)
        spread = sum(chance * (variance + (mean - overall) ** 2) for chance, mean, variance in moments)
        return np.where(np.isinf(overall), np.inf, spread)

    def _moments(self, eta: Predictors, variance: Value) -> list[tuple[Value, Value, Value]]:
        """The chance, mean and variance of each part."""
        low, between, high = self.chances(eta)
        ends = [
            (chance, end, 0.0)
            for chance, end in zip((low, high), self.bounds, strict=True)
            if end in self.atoms
        ]
        return [(between, self.between.mean(eta), variance), *ends]


def between_ends(sketch: Sketch, bounds: tuple[float, float]) -> tuple[Sketch, float, float]:
    """The sketch of the values between the ends, and the shares at each end, kept away from 0 and 1."""
    low, high = (float(np.clip(sketch.weights @ (sketch.y == end), 1e-6, 1 - 1e-6)) for end in bounds)
    inside = (sketch.y > bounds[0]) & (sketch.y < bounds[1]) & (sketch.weights > 0)
    y, weights = (sketch.y[inside], sketch.weights[inside]) if inside.any() else (np.full(1, 0.5), np.ones(1))
    return replace(sketch, weights=weights / weights.sum()).transformed(y), low, high
