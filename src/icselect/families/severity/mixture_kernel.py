"""A finite mixture of one location–scale kernel, restricted so that no component can collapse.

Component j has its own location, log scale and log weight. Each is a common level plus a deviation, and the
deviations sum to zero, so no label is special. The deviations of the log scales and of the log weights are
squeezed smoothly into a ball, which bounds the ratio of any two.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from icselect.arrays import Floats
from icselect.families.kernels.kernel import LOCATION, Free, Kernel, Predictors, Sketch
from icselect.families.numerics.gamma_functions import horner_with_slopes
from icselect.families.numerics.jet import Jet, Value, compose, logaddexp, variable, where
from icselect.families.severity.mixture_starts import TRIAL, Guess, guess
from icselect.families.standard.base import LEFT
from icselect.families.standard.location_scale import SCALE, LocationScale

# Each later component against the first: its location, and its log scale and log weight before the squeeze.
SHIFT, STRETCH, ODDS = "shift", "stretch", "odds"

LARGEST_SIGMA_RATIO = 20.0
# Under a deductible, a component could otherwise shrink onto the losses that equal it, by taking all but a
# vanishing share of the ground-up weight.
LARGEST_WEIGHT_RATIO = 1e12

# tanh(√s)/√s for a small s.
_SERIES = np.array([1, -1 / 3, 2 / 15, -17 / 315, 62 / 2835])


@dataclass(frozen=True)
class Component:
    location: Jet
    scale: Jet
    log_weight: Jet

    @property
    def inputs(self) -> dict[str, Jet]:
        return {LOCATION: self.location, SCALE: self.scale}

    @property
    def eta(self) -> dict[str, Value]:
        return {LOCATION: self.location.value, SCALE: self.scale.value, LEFT: 0.0}


@dataclass(frozen=True)
class Mixture(Kernel):
    kernel: LocationScale
    count: int
    scaled: bool  # whether the components have a free scale
    pinned: bool = False  # whether their scales lie on the edge of the ball, and the stretches say only where
    # Log scales and weights that the user has fixed, as (STRETCH or ODDS, component, value).
    given: tuple[tuple[str, int, float], ...] = ()
    logarithmic = True
    starts_from_clusters = True

    def names(self, kind: str) -> tuple[str, ...]:
        return tuple(f"{kind}_{j}" for j in range(2, self.count + 1))

    @cached_property
    def predictors(self) -> tuple[str, ...]:  # type: ignore[override]
        scales = (SCALE, *self.names(STRETCH)) if self.scaled else ()
        return (LOCATION, *self.names(SHIFT), *scales, *self.names(ODDS))

    def known(self, kind: str) -> dict[int, float]:
        return {place: value for own, place, value in self.given if own == kind}

    @property
    def unused(self) -> list[str]:
        """The predictors that the given values replace."""
        scales = (SCALE, *self.names(STRETCH))
        sharing = [place for place in range(self.count) if place not in self.known(ODDS)]
        odds = [name for place, name in enumerate(self.names(ODDS), 1) if place not in sharing[1:]]
        return [scales[place] for place in self.known(STRETCH)] + odds

    def components(self, eta: Predictors, free: Free = ()) -> list[Component]:
        def against_first(kind: str) -> list[Jet]:
            return [Jet(0.0), *(variable(name, eta, free) for name in self.names(kind))]

        locations = [variable(LOCATION, eta, free) + shift for shift in _centred(against_first(SHIFT))]
        scales = [Jet(0.0)] * self.count
        if self.scaled:
            scales = self._scales(variable(SCALE, eta, free), against_first(STRETCH))
        log_weights = self._log_weights(against_first(ODDS))
        return [Component(*parts) for parts in zip(locations, scales, log_weights, strict=True)]

    def _scales(self, level: Jet, stretches: list[Jet]) -> list[Jet]:
        known = self.known(STRETCH)
        if not known:
            return [
                level + value for value in _squeezed(_centred(stretches), LARGEST_SIGMA_RATIO, self.pinned)
            ]
        # Each of the rest has a predictor to itself, and stays within the ratio of the given ones' mean.
        return [
            Jet(known[place])
            if place in known
            else _squeezed([own / 2, -own / 2], LARGEST_SIGMA_RATIO)[0] * 2 + np.mean([*known.values()])
            for place, own in enumerate([level, *stretches[1:]])
        ]

    def _log_weights(self, odds: list[Jet]) -> list[Jet]:
        known = self.known(ODDS)
        shares = _centred([value for place, value in enumerate(odds) if place not in known])
        shares = _squeezed(shares, LARGEST_WEIGHT_RATIO)
        total = reduce(logaddexp, shares) - np.log1p(-sum(known.values()))
        rest = iter(shares)
        return [
            Jet(np.log(known[place])) if place in known else next(rest) - total for place in range(self.count)
        ]

    def predictors_of(self, parts: Guess) -> dict[str, Value]:
        """The inverse of `parts`, kept some way inside the balls. It takes no account of given values."""
        locations, scales, log_weights = parts
        eta = {LOCATION: locations.mean(axis=0), SCALE: 0.0 if self.known(STRETCH) else scales.mean(axis=0)}
        stretches, odds = (
            _unsqueezed(scales, LARGEST_SIGMA_RATIO),
            _unsqueezed(log_weights, LARGEST_WEIGHT_RATIO),
        )
        if self.pinned:  # the second component is wider than the first, by one unit
            order = np.argsort(scales, axis=0)
            order = np.concatenate([order[:1], order[-1:], order[1:-1]])
            locations, scales, odds = (
                np.take_along_axis(x, order, axis=0) for x in (locations, scales, odds)
            )
            stretches = scales / np.maximum(scales[1] - scales[0], 1e-9)
        for kind, values in ((SHIFT, locations), (STRETCH, stretches), (ODDS, odds)):
            eta.update(zip(self.names(kind), values[1:] - values[0], strict=True))
        return {name: eta[name] for name in self.predictors}

    def parts(self, eta: Predictors) -> Guess:
        """The components' locations, log scales and log weights, as arrays that lead with the components."""
        values = [[c.location.value, c.scale.value, c.log_weight.value] for c in self.components(eta)]
        stacked = np.array(np.broadcast_arrays(*(value for own in values for value in own)))
        return stacked[0::3], stacked[1::3], stacked[2::3]

    def _mixed(self, function: Callable[..., Jet], y: Floats, eta: Predictors, free: Free) -> Jet:
        def weighted(component: Component) -> Jet:
            moving = [name for name, jet in component.inputs.items() if jet.d]
            return compose(function(y, component.eta, moving), component.inputs) + component.log_weight

        return reduce(logaddexp, map(weighted, self.components(eta, free)))

    def log_density(self, y: Floats, eta: Predictors, free: Free = ()) -> Jet:
        return self._mixed(self.kernel.log_density, y, eta, free)

    def log_sf(self, y: Floats, eta: Predictors, free: Free = ()) -> Jet:
        return self._log_tail(self.kernel.log_sf, self.kernel.log_cdf, y, eta, free)

    def log_cdf(self, y: Floats, eta: Predictors, free: Free = ()) -> Jet:
        return self._log_tail(self.kernel.log_cdf, self.kernel.log_sf, y, eta, free)

    def _log_tail(
        self, own: Callable[..., Jet], other: Callable[..., Jet], y: Floats, eta: Predictors, free: Free
    ) -> Jet:
        tail = self._mixed(own, y, eta, free)
        nearly_all = tail.value > -1e-6  # there the rounding of the weights would show
        return (
            where(nearly_all, self._mixed(other, y, eta, free).log1mexp(), tail) if nearly_all.any() else tail
        )

    def start(self, sketch: Sketch, fixed: Mapping[str, float]) -> dict[str, float]:
        trial = int(fixed.get(TRIAL, 0))
        # The labels matter once something is fixed, so the starts take turns at them.
        locations, scales, log_weights = np.roll(guess(sketch, self.count, self.scaled, trial), trial, axis=1)
        eta = self.predictors_of((locations, scales, log_weights))
        return {name: float(value) for name, value in eta.items() if name not in fixed}

    def mean(self, eta: Predictors) -> Value:
        return sum(np.exp(c.log_weight.value) * self.kernel.mean(c.eta) for c in self.components(eta))

    def variance(self, eta: Predictors) -> Value:
        mean = self.mean(eta)
        total = sum(
            np.exp(c.log_weight.value) * (self.kernel.variance(c.eta) + (self.kernel.mean(c.eta) - mean) ** 2)
            for c in self.components(eta)
        )
        return np.where(np.isinf(mean), np.inf, total)

    def draw(self, rng: np.random.Generator, eta: Predictors, shape: tuple[int, ...]) -> Floats:
        left, location, scale = rng.random(shape), np.zeros(shape), np.zeros(shape)
        for component in self.components(eta):
            location = np.where(left >= 0, component.location.value, location)
            scale = np.where(left >= 0, component.scale.value, scale)
            left = left - np.exp(component.log_weight.value)
        return self.kernel.draw(rng, {LOCATION: location, SCALE: scale, LEFT: 0.0}, shape)


def _centred(values: Sequence[Jet]) -> list[Jet]:
    mean = reduce(Jet.__add__, values) / len(values)
    return [value - mean for value in values]


def _squeezed(deviations: Sequence[Jet], ratio: float, pinned: bool = False) -> list[Jet]:
    """Within the ball whose radius allows two components the given ratio, and more of them no more."""
    square = reduce(Jet.__add__, (value * value for value in deviations)) * (2 / np.log(ratio) ** 2)
    factor = (square.log() * -0.5).exp()
    if not pinned:
        length = factor.reciprocal()
        tanh, slope = np.tanh(length.value), np.cosh(length.value) ** -2.0
        series = square.chain(*horner_with_slopes(_SERIES, square.value))
        factor = where(square.value < 1e-3, series, length.chain(tanh, slope, -2 * tanh * slope) * factor)
    return [value * factor for value in deviations]


def _unsqueezed(values: Floats, ratio: float) -> Floats:
    deviations = values - values.mean(axis=0)
    length = np.maximum(np.sqrt(2 * (deviations**2).sum(axis=0)) / np.log(ratio), 1e-9)
    return deviations * np.arctanh(np.minimum(length, 0.95)) / length
