"""What a standard variable provides, and its mirror image."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from icselect.arrays import Floats
from icselect.families.kernels.kernel import Free, Kink, Predictors
from icselect.families.numerics.inversion import solve_tail
from icselect.families.numerics.jet import Jet, Value, pair
from icselect.families.standard.integrated_tail import tail_with_shapes

Z = "z"  # among `free` whenever any derivative is wanted

# Shapes are oriented so that larger is wider: minus the log of the rate at which that tail of Z falls.
LEFT = "left"
RIGHT = "right"


def z_jet(z: Floats, free: Free, sign: float | None = None) -> Jet:
    """z, or `sign` times z, with its derivative if any is wanted."""
    return Jet(z if sign is None else sign * z, {Z: sign or 1.0} if free else None)


class Standard(ABC):
    """A continuous variable Z with no location or scale. Derivatives are in `Z` and the free shapes."""

    kink: Kink | None = None
    # As the scale vanishes or grows without end, the best location moves with this power of it.
    ridge_power = 0.0

    @property
    def shapes(self) -> tuple[str, ...]:
        return ()

    @abstractmethod
    def log_density(self, z: Floats, eta: Predictors, free: Free) -> Jet: ...

    @abstractmethod
    def log_tail_value(self, z: Floats, eta: Predictors, upper: bool) -> Floats: ...

    @abstractmethod
    def log_mgf(self, order: Value, eta: Predictors) -> Value:
        """log E exp(order × Z), infinite where it does not exist."""

    @abstractmethod
    def mean_and_variance(self, eta: Predictors) -> tuple[Value, Value]: ...

    def log_tail(self, z: Floats, eta: Predictors, free: Free, upper: bool) -> Jet:
        """Derivatives in z follow from the hazard; only those purely in the shapes are numerical."""
        if not free:
            return Jet(self.log_tail_value(z, eta, upper))
        tail = tail_with_shapes(self, z, eta, [name for name in free if name != Z], upper)
        density = self.log_density(z, eta, free)
        hazard = np.exp(density.value - tail.value)
        tail.d[Z] = slope = -hazard if upper else hazard
        underflowed = not hazard.all()  # there the density's derivatives may have overflowed
        for name in free:
            bend = slope * (density.d[name] - tail.d[name])
            tail.dd[pair(Z, name)] = np.where(hazard == 0, 0.0, bend) if underflowed else bend
        return tail

    def resolution(self, eta: Predictors) -> Value:
        """The distance in z over which a tail changes appreciably; at most 1."""
        return 1.0

    def shoulder(self, eta: Predictors) -> Value | None:
        """The one place near which the log density bends sharply, if its tails are straight or steep."""
        return None

    def shape_resolution(self, eta: Predictors) -> Value:
        """The same in a shape."""
        return self.resolution(eta)

    def inverse_tail(self, log_p: Floats, eta: Predictors, upper: bool) -> Floats:
        return solve_tail(
            lambda z: self.log_tail_value(z, eta, upper),
            lambda z: self.log_density(z, eta, ()).value,
            log_p,
            np.clip(self.mean_and_variance(eta)[0], -40, 40),  # a vanished shape sends the mean far away
            upper,
        )

    def draw(self, rng: np.random.Generator, eta: Predictors, shape: tuple[int, ...]) -> Floats:
        return self.inverse_tail(-rng.standard_exponential(shape), eta, upper=True)

    def shapes_for(self, variance: float) -> dict[str, float]:
        """Starting shapes where there is no free scale to take up the variance of the data."""
        return {}

    def locate(self, z: Floats, weights: Floats, eta: Predictors) -> float:
        """A start for the shift that centres Z on the sorted sample `z`."""
        return float(weights @ z - self.mean_and_variance(eta)[0])


@dataclass(frozen=True)
class Mirrored(Standard):
    """−Z. On the log scale that turns a family into its inverse, and swaps the two tails."""

    original: Standard

    @property
    def kink(self) -> Kink | None:  # type: ignore[override]
        return "highest" if self.original.kink == "lowest" else self.original.kink

    @property
    def shapes(self) -> tuple[str, ...]:
        return tuple(map(_swap, self.original.shapes))

    def log_density(self, z: Floats, eta: Predictors, free: Free) -> Jet:
        return _mirror(self.original.log_density(-z, _swapped(eta), tuple(map(_swap, free))))

    def log_tail(self, z: Floats, eta: Predictors, free: Free, upper: bool) -> Jet:
        return _mirror(self.original.log_tail(-z, _swapped(eta), tuple(map(_swap, free)), not upper))

    def log_tail_value(self, z: Floats, eta: Predictors, upper: bool) -> Floats:
        return self.original.log_tail_value(-z, _swapped(eta), not upper)

    def log_mgf(self, order: Value, eta: Predictors) -> Value:
        return self.original.log_mgf(-order, _swapped(eta))

    def mean_and_variance(self, eta: Predictors) -> tuple[Value, Value]:
        mean, variance = self.original.mean_and_variance(_swapped(eta))
        return -mean, variance

    def inverse_tail(self, log_p: Floats, eta: Predictors, upper: bool) -> Floats:
        return -self.original.inverse_tail(log_p, _swapped(eta), not upper)

    def draw(self, rng: np.random.Generator, eta: Predictors, shape: tuple[int, ...]) -> Floats:
        return -self.original.draw(rng, _swapped(eta), shape)

    def shapes_for(self, variance: float) -> dict[str, float]:
        return _swapped(self.original.shapes_for(variance))

    def locate(self, z: Floats, weights: Floats, eta: Predictors) -> float:
        return -self.original.locate(-z[::-1], weights[::-1], _swapped(eta))


_OPPOSITE = {LEFT: RIGHT, RIGHT: LEFT}


def _swap(name: str) -> str:
    return _OPPOSITE.get(name, name)


def _swapped(eta: Predictors) -> dict[str, Value]:
    return {_swap(name): value for name, value in eta.items()}


def _mirror(jet: Jet) -> Jet:
    d = {_swap(name): -term if name == Z else term for name, term in jet.d.items()}
    dd = {
        pair(_swap(a), _swap(b)): -term if (a == Z) != (b == Z) else term for (a, b), term in jet.dd.items()
    }
    return Jet(jet.value, d, dd)
