"""The kernel of a user's own family: their functions, with numerical derivatives, starts and moments."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from icselect.arrays import Floats
from icselect.families.kernels.kernel import LOCATION, Free, Kernel, Predictors, Sketch
from icselect.families.numerics.jet import Jet, Value, differenced, log1mexp, where
from icselect.families.numerics.quadrature import by_rows, from_median, tail_area
from icselect.families.parameters import Link

UserFunction = Callable[..., Any]

_STEP = 2e-3
_SKETCH_POINTS = 64
_GRID = np.array([-16, -8, -4, -2, -1, -0.5, -0.2, 0, 0.2, 0.5, 1, 2, 4, 8, 16])
_SUMMED_COUNTS = 4096


@dataclass(frozen=True, eq=False)
class Functions:
    """Each takes the values first, then the parameters by name."""

    log_density: UserFunction
    log_survival: UserFunction
    log_cdf: UserFunction | None = None


@dataclass(frozen=True, eq=False)
class CustomKernel(Kernel):
    functions: Functions
    links: Mapping[str, tuple[str, Link]]  # for each predictor: the parameter's name, and its link
    support: str
    unit: str | None  # on the real line, the predictor that is the log of the scale
    starts: Mapping[str, float]  # of predictors, where the user gave them

    @cached_property
    def predictors(self) -> tuple[str, ...]:  # type: ignore[override]
        return tuple(self.links)

    @property
    def discrete(self) -> bool:  # type: ignore[override]
        return self.support == "counts"

    @property
    def logarithmic(self) -> bool:  # type: ignore[override]
        return self.support == "positive"

    def log_density(self, y: Floats, eta: Predictors, free: Free = ()) -> Jet:
        jet = self._differenced(self.functions.log_density, y, eta, free)
        return jet + y if self.logarithmic else jet

    def log_sf(self, y: Floats, eta: Predictors, free: Free = ()) -> Jet:
        return self._tail(self.functions.log_survival, y, eta, free, below_support=0.0)

    def log_cdf(self, y: Floats, eta: Predictors, free: Free = ()) -> Jet:
        if self.functions.log_cdf is None:
            return self.log_sf(y, eta, free).log1mexp()
        return self._tail(self.functions.log_cdf, y, eta, free, below_support=-np.inf)

    def _tail(
        self, function: UserFunction, y: Floats, eta: Predictors, free: Free, below_support: float
    ) -> Jet:
        jet = self._differenced(function, np.floor(np.maximum(y, 0)) if self.discrete else y, eta, free)
        jet.value = np.minimum(jet.value, 0.0)
        return where(y < 0, Jet(below_support), jet) if self.discrete else jet

    def _differenced(self, function: UserFunction, y: Floats, eta: Predictors, free: Free) -> Jet:
        x = np.exp(y) if self.logarithmic else y

        def value(eta: Predictors) -> Floats:
            values = {name: link.to_parameter(eta[key]) for key, (name, link) in self.links.items()}
            shape = np.broadcast_shapes(np.shape(x), *map(np.shape, values.values()))
            return np.broadcast_to(np.asarray(function(x, **values), dtype=float), shape)

        if not free:
            return Jet(value(eta))
        rank = max(1, np.ndim(y), *(np.ndim(eta[name]) for name in self.links))
        steps: dict[str, Value] = dict.fromkeys(free, _STEP)
        if self.unit is not None and LOCATION in free:
            steps[LOCATION] = _STEP * np.exp(eta[self.unit])
        jet = differenced(value, eta, free, steps, rank)
        # A narrow distribution, or the end of its support, needs shorter steps.
        bends = {name: np.abs(jet.dd[name, name]) * (steps[name] / _STEP) ** 2 for name in free}
        if all(np.all((bend < 400) | ~np.isfinite(jet.value)) for bend in bends.values()):
            return jet
        for name, bend in bends.items():
            steps[name] = steps[name] * np.where(bend < np.inf, np.clip(10 / np.sqrt(bend), 1e-5, 1), 1e-3)
        return differenced(value, eta, free, steps, rank)

    def start(self, sketch: Sketch, fixed: Mapping[str, float]) -> dict[str, float]:
        """The best of a grid along each predictor in turn, scored on quantiles of the data."""
        levels = (np.arange(_SKETCH_POINTS) + 0.5) / _SKETCH_POINTS
        y = np.array([sketch.y[0], *map(sketch.quantile, levels), sketch.y[-1]])
        size = sketch.mean if self.logarithmic else float(np.log(max(abs(sketch.mean), sketch.sd, 1e-8)))
        eta = dict.fromkeys(self.predictors, 0.0)
        if LOCATION in eta:
            eta[LOCATION] = sketch.quantile(0.5) if self.support == "real" else size
        if self.unit is not None:
            eta[self.unit] = float(np.log(sketch.sd))
        held = {**self.starts, **fixed}
        eta |= held
        for _ in range(3):
            for name in (name for name in self.predictors if name not in held):
                unit = sketch.sd if name == LOCATION and self.support == "real" else 1.0
                # A parameter may be money, or a rate per unit of money.
                tried = np.concatenate([eta[name] + unit * _GRID, size + _GRID, _GRID - size])
                values = self.log_density(y, {**eta, name: tried[:, None]}).value
                score = np.where(np.isfinite(values), np.maximum(values, -1e10), -1e12).sum(axis=1)
                # Of values that are nearly as good as the best, the nearest keeps off the plateaus.
                eta[name] = float(tried[np.argmax(score - 0.5 * np.abs(tried - eta[name]) / unit)])
        if self.discrete and LOCATION in eta:
            eta[LOCATION] -= float(np.log(sketch.mean_exposure))
        return {name: value for name, value in eta.items() if name not in fixed}

    def mean(self, eta: Predictors) -> Value:
        return by_rows(lambda eta: self._moment(eta, 1), eta, 64)

    def variance(self, eta: Predictors) -> Value:
        return by_rows(lambda eta: self._moment(eta, 2), eta, 64)

    def _moment(self, eta: Predictors, order: int) -> Floats:
        """The mean or the variance, from the distances on either side of the median."""
        median = self.inverse_tail(np.log([0.5]), eta, upper=True)
        median = np.exp(median) if self.logarithmic else median
        return from_median(median, partial(self._one_side, median, eta), order)

    def _one_side(self, median: Floats, eta: Predictors, sign: int, order: int) -> Floats:
        """E max(sign × (X − median), 0)^order.

        A long tail is integrated through the density, since a survival function that was found as 1 − F runs
        out of digits, and would make an infinite moment look finite.
        """

        def at(function: Callable[..., Jet], distance: Floats) -> Floats:
            x = median + sign * distance
            return function(np.log(np.maximum(x, 0)) if self.logarithmic else x, eta).value

        def log_density(distance: Floats) -> Floats:
            jacobian = np.log(median + distance) if self.logarithmic else 0.0
            return at(self.log_density, distance) - jacobian

        if self.discrete:
            return _over_counts(
                lambda gap: np.where(sign * gap >= -median, log_density(gap), -np.inf), median, order
            )
        if sign < 0 and self.logarithmic:
            return tail_area(partial(at, self.log_cdf), median, order)
        by_tail = tail_area(partial(at, self.log_sf if sign > 0 else self.log_cdf), np.inf, order)
        long = np.isfinite(log_density(1e3 * np.exp(-log_density(np.zeros(1)))))
        return np.where(long, tail_area(log_density, np.inf, order + 1) / (order + 1), by_tail)


def _over_counts(log_mass: Callable[[Floats], Floats], median: Floats, order: int) -> Floats:
    """Σ gap^order × mass over gaps of 1, 2, ...; far out the masses are joined up and integrated."""
    near = np.arange(1.0, _SUMMED_COUNTS + 1)[:, None]
    total = (near**order * np.exp(log_mass(near))).sum(axis=0)
    first, last = _SUMMED_COUNTS + 0.5, 1e5 * (_SUMMED_COUNTS + median)
    if np.all(log_mass(near[-1]) < -80):
        return total
    # Beyond `last` the formula may have no digits left, and the mass is continued as a power.
    exponent = np.nan_to_num((log_mass(last) - log_mass(2 * last)) / np.log(2), nan=1e3, posinf=1e3)

    def log_term(beyond: Floats) -> Floats:
        gap = np.minimum(first + beyond, last)
        whole = np.floor(gap)
        part = np.log(gap - whole)
        joined = np.logaddexp(log1mexp(part) + log_mass(whole), part + log_mass(whole + 1))
        return order * np.log(gap) + joined

    rest = np.where(exponent > order + 1.001, np.exp(log_term(last)) * last / (exponent - order - 1), np.inf)
    return total + tail_area(log_term, last - first) + rest
