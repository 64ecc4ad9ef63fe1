"""The distribution that is priced: a model's over some rows, or a weighted mixture of such models."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from operator import methodcaller
from typing import TYPE_CHECKING

import numpy as np

from icselect.arrays import Floats, Ints
from icselect.families.distributions.distribution import Distribution
from icselect.families.distributions.measures import Measures
from icselect.families.numerics.inversion import solve_tail
from icselect.families.numerics.jet import Value
from icselect.ranking.fits.delta_method import row_slopes

if TYPE_CHECKING:
    from icselect.data.observations import Observations
    from icselect.fitting import Estimate

Functional = Callable[[Measures], Value]

_WALK = 256  # the most counts whose probabilities are added up one by one
_ROUNDING = 1e-10  # of such a sum
_FEW_COUNTS = 48  # as far as that beats a distribution's own layer
_CELLS = 1 << 18


class PricedMixture(ABC):
    """A mixture, for each of a batch of problems. Results are (problems, 1)."""

    def __init__(self, discrete: bool) -> None:
        self.discrete = discrete
        self._quantiles: dict[float, Floats] = {}

    @abstractmethod
    def expect(self, measure: Functional) -> Floats:
        """The weighted sum of a measure of the components."""

    @abstractmethod
    def _component_quantiles(self, level: float) -> Floats:
        """(problems, components); NaN for a component that has no weight."""

    @abstractmethod
    def masses(self, count: int) -> Floats:
        """(problems, count): the probabilities of the first counts."""

    @np.errstate(all="ignore")
    def quantile(self, level: float) -> Floats:
        if level not in self._quantiles:
            self._quantiles[level] = self._least_count(level) if self.discrete else self._solve(level)
        return self._quantiles[level]

    def layer(self, width: float, start: Value) -> Functional:
        """The cost of a layer. Of counts it is a difference of two finite sums, unless that cancels."""
        plain, top = methodcaller("layer", width, start), start + width
        highest = np.max(start if width == np.inf else top)
        if not (self.discrete and (highest <= _FEW_COUNTS or width == np.inf)):
            return plain

        def difference(part: Measures) -> Value:
            return _limited_count(part, top) - _limited_count(part, start)

        cost = self.expect(difference)
        least = 1e-5 * (cost + highest) if highest <= _FEW_COUNTS else 0.1 * self.expect(methodcaller("mean"))
        return plain if np.any(cost < least) else difference

    def _least_count(self, level: float) -> Floats:
        """Adding up the mass function brackets a small quantile. Bisection settles what is left."""
        count = 8
        while np.any((cdf := self.masses(count).cumsum(axis=1))[:, -1] < level + _ROUNDING) and count < _WALK:
            count *= 2
        low = np.sum(cdf < level - _ROUNDING, axis=1, keepdims=True) - 1.0
        high = np.sum(cdf < level + _ROUNDING, axis=1, keepdims=True).astype(float)
        high[high == count] = 2.0**52
        while np.any(high - low > 1):
            middle = np.minimum(np.ceil((low + high) / 2), 2 * low + 2)
            enough = ~(self.expect(methodcaller("sf", middle)) > (1 - level) * (1 + 1e-12))
            low, high = np.where(enough | (middle == high), low, middle), np.where(enough, middle, high)
        return np.where(np.isnan(cdf[:, :1]), np.nan, high)

    def _solve(self, level: float) -> Floats:
        """Newton's method between the components' quantiles: in logs if positive, else in their range."""
        points = self._component_quantiles(level)
        low, high = (extreme.reduce(points, axis=1, keepdims=True) for extreme in (np.fmin, np.fmax))
        if not np.any(low < high):
            return low
        positive, upper = low >= 0, level > 0.5
        moving = low < high
        if np.any(low == 0):  # a point mass at zero may hold the whole level
            moving &= ~(self.expect(methodcaller("cdf", 0.0)) >= level) | (low != 0)
        top = np.minimum(high, 1e300)
        unit = np.where(positive, np.sqrt(np.where(low > 0, low, top / 100)) * np.sqrt(top), high - low)

        def point(y: Floats) -> Floats:
            return np.where(positive, unit * np.exp(y), low + unit * y)

        def log_tail(y: Floats) -> Floats:
            tail = self.expect(lambda part: (part.sf if upper else part.cdf)(point(y)))
            return np.minimum(np.log(tail), -1e-300)

        def log_density(y: Floats) -> Floats:
            return np.log(self.expect(lambda part: part.pdf(point(y))) * np.where(positive, point(y), unit))

        target = np.where(moving, np.log(1 - level if upper else level), np.nan)
        found = point(solve_tail(log_tail, log_density, target, np.zeros(low.shape), upper))
        return np.where(moving, np.clip(found, low, high), low)


def _limited_count(part: Measures, limit: Value) -> Value:
    """E min(X, limit), to an absolute accuracy."""
    if (highest := np.max(limit)) == np.inf and np.all(limit == np.inf):
        return part.mean()
    if not highest <= _FEW_COUNTS:
        return part.limited_mean(limit)
    return limit - sum(part.pdf(count) * np.maximum(limit - count, 0) for count in np.arange(highest))


class OverRows(PricedMixture):
    """One model, for a row drawn with the chances `shares`. They are NaN where the model does not hold."""

    def __init__(self, part: Measures, shares: Floats, discrete: bool) -> None:
        super().__init__(discrete)
        self.part, self.shares = part, shares
        self._masses = np.empty((len(shares), 0))

    def expect(self, measure: Functional) -> Floats:
        return np.where(self.shares == 0, 0.0, self.shares * measure(self.part)).sum(axis=-1, keepdims=True)

    def masses(self, count: int) -> Floats:
        while (done := self._masses.shape[1]) < count:
            counts = np.arange(done, min(count, done + max(1, _CELLS // self.shares.size)))
            found = self.expect(methodcaller("pdf", counts[:, None, None]))
            self._masses = np.hstack([self._masses, found[:, :, 0].T])
        return self._masses[:, :count]

    def _component_quantiles(self, level: float) -> Floats:
        return np.where(self.shares > 0, self.part.ppf(level), np.nan)


class OverModels(PricedMixture):
    def __init__(self, models: Sequence[PricedMixture], weights: Sequence[float]) -> None:
        super().__init__(models[0].discrete)
        self.models, self.weights = models, weights

    def expect(self, measure: Functional) -> Floats:
        return np.einsum("m,m...", self.weights, [model.expect(measure) for model in self.models])

    def masses(self, count: int) -> Floats:
        return np.einsum("m,m...", self.weights, [model.masses(count) for model in self.models])

    def _component_quantiles(self, level: float) -> Floats:
        return np.hstack([model.quantile(level) for model in self.models])


@dataclass(frozen=True, eq=False)
class Portfolio:
    """A fit, the rows for which it is priced, and the window (above, below] on the fitted scale.

    A row stands for values inside its own truncation window. It counts for more where the model says that
    such a row more often gives a value inside the window that is priced.
    """

    estimate: Estimate
    rows: Observations
    above: Value | None
    below: float | None
    restore: Callable[[Distribution], Measures]  # to the response's own scale

    @cached_property
    def fitted(self) -> OverRows:
        return self.at(self.estimate.vector[None])

    def at(self, vectors: Floats) -> OverRows:
        return self.mixture(self.estimate.distribution(self.rows, vectors))

    @np.errstate(all="ignore")
    def mixture(self, distribution: Distribution) -> OverRows:
        """From the distribution of the rows under a batch of coefficients, of this model or of a limit."""
        part, gain = self._priced(distribution)
        shares = self.rows.weights * np.exp(gain - gain.max(axis=1, keepdims=True))
        shares /= shares.sum(axis=1, keepdims=True)
        return OverRows(part, shares, distribution.family.kernel.discrete)

    def gradient(self, measure: Functional) -> Floats:
        """The gradient of the fitted mixture's expectation of a measure. Rows are moved all at once."""
        shares, expected = self.fitted.shares[0], self.fitted.expect(measure)
        _, fitted_gain = self._priced(self.estimate.distribution(self.rows))

        def contribution(distribution: Distribution) -> Floats:
            part, gain = self._priced(distribution)
            return np.where(shares > 0, shares * np.exp(gain - fitted_gain) * (measure(part) - expected), 0.0)

        gradient = np.zeros(len(self.estimate.vector))
        for slot, design, slope in row_slopes(self.estimate, self.rows, contribution):
            gradient[slot] = (
                np.sum(slope) if design is None else design.transposed_times(np.atleast_2d(slope))[0]
            )
        return gradient

    def _priced(self, distribution: Distribution) -> tuple[Measures, Floats]:
        """The distribution on the priced window, and each row's log weight there, up to a constant."""
        priced, holds = distribution.rewindowed(self.above, self.below)
        gain: Value = 0.0
        if len(self.rows) > 1:
            whole = Distribution(distribution.family, distribution.eta)
            gain = (
                priced.log_mass - whole.window(self.rows.truncated_below, self.rows.truncated_above).log_mass
            )
        return self.restore(priced), np.where(holds, gain, -np.inf)


def distinct_rows(rows: Observations) -> Observations:
    """One row for each set of covariates, weighted by the observations that share it."""
    if not rows.designs and rows.offset is None and rows.size is None:
        return replace(rows.take(slice(1)), weights=np.ones(1))
    places, weights = distinct_places(rows)
    return replace(rows.take(places), weights=weights)


def distinct_places(rows: Observations, columns: Sequence[Floats] = ()) -> tuple[Ints, Floats]:
    """The first of each set of rows with the same covariates, window and `columns`, and the set's weight."""
    rng = np.random.default_rng(0)  # rows that differ have different sums under random coefficients
    key = np.zeros(len(rows))
    for design in rows.designs.values():
        key += design.times(rng.random((1, design.width)))[0]
    for values in (rows.offset, rows.size, rows.truncated_below, rows.truncated_above, *columns):
        if values is not None:
            key += rng.random() * np.arcsinh(np.clip(values, -1e300, 1e300))
    _, first, codes = np.unique(key, return_index=True, return_inverse=True)
    return first, np.bincount(codes, rows.row_weights).astype(float)
