"""The mathematics that families share: a distribution as a function of a few unconstrained predictors."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from icselect.arrays import Floats
from icselect.families.numerics.inversion import least_count, solve_tail
from icselect.families.numerics.jet import Jet, Value

# Predictors by name. Each broadcasts against `y`: (batch, rows) where it has covariates, else (batch, 1).
Predictors = Mapping[str, Value]
Free = Collection[str]

LOCATION = "location"  # takes the formula's terms and the offset
ZERO = "zero"  # takes the terms of the `zero` option
SIZE = "size"  # known per row (`trials`, `mean_of`), and present only where the data give it
BLUR = "blur"  # the width over which a kink is rounded off; zero in any model that is reported
# Given to the start from a kinked limit: how many e-folds narrower than the tail to round the kink off.
SHARPNESS = "sharpness"

# Where a density that has a wall or a corner at its location can have it, among the values observed.
Kink = Literal["lowest", "highest", "anywhere"]


@dataclass(frozen=True)
class Sketch:
    """A rough picture of the responses, from which a kernel guesses its starting values.

    Values are on the kernel's scale. Censored and banded rows stand at a typical point.
    """

    y: Floats  # (rows,), sorted
    weights: Floats  # (rows,), summing to 1
    mean: float
    sd: float
    mean_exposure: float = 1.0  # the mean of exp(offset)
    mean_size: float = 1.0

    def quantile(self, level: float) -> float:
        return float(self.y[min(int(np.searchsorted(np.cumsum(self.weights), level)), len(self.y) - 1)])

    def transformed(self, y: Floats) -> Sketch:
        """The sketch of an increasing function of the response, whose values are `y`."""
        mean = float(self.weights @ y)
        return replace(self, y=y, mean=mean, sd=float(np.sqrt(self.weights @ (y - mean) ** 2)) or 1.0)


class Kernel(ABC):
    """Row log-likelihoods with their derivatives, tails, quantiles, draws and moments.

    Methods are pure, broadcast their arguments, and are called with floating-point warnings off. Outside
    the domain they return −inf or NaN, which the solver takes to mean a shorter step. `free` names the
    predictors whose derivatives are wanted; it is empty when only the value is. Kernels are picklable.
    """

    predictors: tuple[str, ...]
    discrete: bool = False
    # Whether `y` is the logarithm of the response. Working there removes the currency unit.
    logarithmic: bool = False
    kink: Kink | None = None
    # Of a continuous response that is not taken in logs: its range, and the ends that have a point mass.
    bounds: tuple[float, float] = (-np.inf, np.inf)
    atoms: tuple[float, ...] = ()
    # Whether the trials of one row share a random chance, so that the row cannot be split into them.
    dependent_trials: bool = False
    # Whether `start` looks for clusters of values, which covariates hide until their effect is taken out.
    starts_from_clusters: bool = False

    @property
    def has_unit(self) -> bool:
        """Whether the location is in the unit of the response, and not on the scale of a link."""
        return not (self.logarithmic or self.discrete) and self.bounds[0] == -np.inf

    @property
    def locations(self) -> Mapping[str, str]:
        """The predictors that take the formula's terms, each with the prefix of its coefficients' names."""
        return {LOCATION: ""}

    @property
    def ridge_rates(self) -> Mapping[str, float]:
        """Towards a limit, the location is about linear in exp(Σ rate × predictor). This only saves steps."""
        return {}

    @abstractmethod
    def log_density(self, y: Floats, eta: Predictors, free: Free = ()) -> Jet:
        """The log density of `y` (or its log probability, if discrete), with every constant."""

    @abstractmethod
    def log_sf(self, y: Floats, eta: Predictors, free: Free = ()) -> Jet:
        """log P(Y > y) for finite `y`, accurate far into the tail."""

    @abstractmethod
    def log_cdf(self, y: Floats, eta: Predictors, free: Free = ()) -> Jet:
        """log P(Y ≤ y) for finite `y`, accurate far into the tail."""

    @abstractmethod
    def start(self, sketch: Sketch, fixed: Mapping[str, float]) -> dict[str, float]:
        """A starting value for each predictor that is not in `fixed`, before any offset."""

    @abstractmethod
    def mean(self, eta: Predictors) -> Value:
        """The mean of the response itself (not of its logarithm); infinite where it does not exist."""

    @abstractmethod
    def variance(self, eta: Predictors) -> Value:
        """The variance of the response itself; infinite where it does not exist."""

    def partial_mean(self, low: Value, high: Value, eta: Predictors) -> Value:
        """Of counts, or with `bounds`: E[Y; low < Y ≤ high], or NaN where there is no safe closed form."""
        return np.nan

    def peak(self, eta: Predictors) -> Value:
        """Of counts: about where the positive ones are likeliest, which is where a sum over them starts."""
        return self.mean(eta) * np.exp(-self.log_sf(np.zeros(1), eta).value)

    def kink_scale(self, y: Floats, eta: Predictors) -> Floats:
        """The location that puts the kink at `y`."""
        return y

    def inverse_tail(self, log_p: Floats, eta: Predictors, upper: bool) -> Floats:
        """The least `y` with log P(Y > y) ≤ `log_p` if `upper`, else with log P(Y ≤ y) ≥ `log_p`."""
        shape = np.broadcast_shapes(np.shape(log_p), *(np.shape(value) for value in eta.values()))

        def log_tail(y: Floats) -> Floats:
            return (self.log_sf if upper else self.log_cdf)(y, eta).value

        if self.discrete:
            return least_count(lambda y: log_tail(y) <= log_p if upper else log_tail(y) >= log_p, shape)
        guess = np.broadcast_to(eta.get(LOCATION, 0.0), shape)
        return solve_tail(log_tail, lambda y: self.log_density(y, eta).value, log_p, guess, upper)

    def draw(self, rng: np.random.Generator, eta: Predictors, shape: tuple[int, ...]) -> Floats:
        """Independent draws of `y`, with no truncation."""
        return self.inverse_tail(-rng.standard_exponential(shape), eta, upper=True)
