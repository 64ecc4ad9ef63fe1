"""The kernel of Y = μ + σZ for any standard variable Z, with μ = location and σ = exp(scale)."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from icselect.arrays import Floats
from icselect.families.kernels.kernel import LOCATION, Free, Kernel, Kink, Predictors, Sketch
from icselect.families.numerics.jet import Jet, Value, is_zero, pair
from icselect.families.parameters import IDENTITY, Parameter
from icselect.families.standard.base import LEFT, RIGHT, Standard, Z

SCALE = "scale"
LOCATION_AND_SCALE = (Parameter("location", LOCATION, IDENTITY), Parameter("scale", SCALE))


@dataclass(frozen=True)
class LocationScale(Kernel):
    standard: Standard
    logarithmic: bool = False

    @cached_property
    def predictors(self) -> tuple[str, ...]:  # type: ignore[override]
        return (LOCATION, SCALE, *self.standard.shapes)

    @property
    def kink(self) -> Kink | None:  # type: ignore[override]
        return self.standard.kink

    @property
    def ridge_rates(self) -> Mapping[str, float]:
        power = self.standard.ridge_power
        return {SCALE: power} if self.logarithmic and power else {}

    def log_density(self, y: Floats, eta: Predictors, free: Free = ()) -> Jet:
        jet = _shift_and_scale(self.standard.log_density, y, eta, free)
        jet.value = jet.value - eta[SCALE]
        if SCALE in free:
            jet.d[SCALE] = jet.d[SCALE] - 1
        return jet

    def log_sf(self, y: Floats, eta: Predictors, free: Free = ()) -> Jet:
        return _shift_and_scale(partial(self.standard.log_tail, upper=True), y, eta, free)

    def log_cdf(self, y: Floats, eta: Predictors, free: Free = ()) -> Jet:
        return _shift_and_scale(partial(self.standard.log_tail, upper=False), y, eta, free)

    def start(self, sketch: Sketch, fixed: Mapping[str, float]) -> dict[str, float]:
        # A shape that is held at an extreme says nothing of where the data lie.
        held = {
            name: min(value, 2.0) if name in (LEFT, RIGHT, SCALE) else value for name, value in fixed.items()
        }
        eta = dict.fromkeys(self.standard.shapes, 0.0) | held
        if SCALE in fixed:
            eta |= self.standard.shapes_for((sketch.sd / np.exp(held[SCALE])) ** 2) | held
        elif self.kink in ("lowest", "highest"):  # the mean distance from the wall
            wall = sketch.y[0 if self.kink == "lowest" else -1]
            eta[SCALE] = np.log(max(abs(sketch.mean - wall), 1e-3 * sketch.sd))
        else:
            variance = float(self.standard.mean_and_variance(eta)[1])
            eta[SCALE] = np.log(sketch.sd) - 0.5 * np.log(variance if 1e-4 < variance < 1e4 else 1.0)
        sigma = np.exp(eta[SCALE])
        eta[LOCATION] = sigma * self.standard.locate(sketch.y / sigma, sketch.weights, eta)
        return {name: float(value) for name, value in eta.items() if name not in fixed}

    def mean(self, eta: Predictors) -> Value:
        sigma = np.exp(eta[SCALE])
        if self.logarithmic:
            return np.exp(eta[LOCATION] + self.standard.log_mgf(sigma, eta))
        return eta[LOCATION] + sigma * self.standard.mean_and_variance(eta)[0]

    def variance(self, eta: Predictors) -> Value:
        sigma = np.exp(eta[SCALE])
        if not self.logarithmic:
            return sigma * sigma * self.standard.mean_and_variance(eta)[1] + np.zeros_like(eta[LOCATION])
        first, second = self.standard.log_mgf(sigma, eta), self.standard.log_mgf(2 * sigma, eta)
        spread = np.exp(2 * eta[LOCATION] + second) * -np.expm1(2 * first - second)
        return np.where(np.isinf(second), np.inf, spread)

    def inverse_tail(self, log_p: Floats, eta: Predictors, upper: bool) -> Floats:
        return eta[LOCATION] + np.exp(eta[SCALE]) * self.standard.inverse_tail(log_p, eta, upper)

    def draw(self, rng: np.random.Generator, eta: Predictors, shape: tuple[int, ...]) -> Floats:
        return eta[LOCATION] + np.exp(eta[SCALE]) * self.standard.draw(rng, eta, shape)


def _shift_and_scale(function: Callable[..., Jet], y: Floats, eta: Predictors, free: Free) -> Jet:
    """`function` at z = (y − μ)/σ, with its derivatives carried over from z to the location and scale."""
    unscaled = is_zero(eta[SCALE])
    slope = -np.exp(-eta[SCALE])  # of z in the location
    z = y - eta[LOCATION] if unscaled else (eta[LOCATION] - y) * slope
    if not free:
        return function(z, eta, ())
    shapes = [name for name in free if name != LOCATION and name != SCALE]
    jet = function(z, eta, (Z, *shapes))
    d, dd = jet.d, jet.dd
    first, second = d.pop(Z), dd.pop((Z, Z), 0.0)
    if LOCATION in free:
        d[LOCATION], dd[LOCATION, LOCATION] = slope * first, second if unscaled else slope * slope * second
    if SCALE in free:
        bend = first + z * second
        back = -z
        d[SCALE], dd[SCALE, SCALE] = back * first, z * bend
        if LOCATION in free:
            dd[LOCATION, SCALE] = -slope * bend
    for name in shapes:
        mixed = dd.pop(pair(Z, name), 0.0)
        if LOCATION in free:
            dd[pair(LOCATION, name)] = slope * mixed
        if SCALE in free:
            dd[pair(SCALE, name)] = back * mixed
    return jet
