"""The distribution that is priced: a model's over some rows, or a weighted mixture of such models."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from operator import methodcaller
from typing import TYPE_CHECKING

import numpy as np

from icselect.analyses.pricing.payments import Payments
from icselect.arrays import Floats, Ints
from icselect.families.distributions.distribution import Distribution
from icselect.families.distributions.grid import grids_for, mean_on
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
_MOST_SECANTS = 24
_CELLS = 1 << 18
_MANY_ROWS, _MANY_COUNTS = 2048, 128  # the tails of counts are sums, and repay a grid sooner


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
        """Adding up the mass function brackets a small quantile. Secants and bisection settle the rest."""
        count = 8
        while np.any((cdf := self.masses(count).cumsum(axis=1))[:, -1] < level + _ROUNDING) and count < _WALK:
            count *= 2
        low = np.sum(cdf < level - _ROUNDING, axis=1, keepdims=True) - 1.0
        high = np.sum(cdf < level + _ROUNDING, axis=1, keepdims=True).astype(float)
        high[high == count] = 2.0**52
        tried: list[tuple[Floats, Floats]] = []  # counts, and by how much their log tails miss the level's
        while np.any(high - low > 1):
            middle = np.ceil((low + high) / 2)
            if 2 <= len(tried) <= _MOST_SECANTS:
                (before, missed), (last, miss) = tried[-2:]
                secant = np.ceil(last - miss * (last - before) / (miss - missed))
                inside = (secant > low) & (secant <= high) & (high - low > 1)
                middle = np.where(inside, np.minimum(secant, high - 1), middle)
            middle = np.minimum(middle, 2 * low + 2)
            tail = self.expect(methodcaller("sf", middle))
            tried.append((middle, np.log(tail / (1 - level))))
            enough = ~(tail > (1 - level) * (1 + 1e-12))
            low, high = np.where(enough | (middle == high), low, middle), np.where(enough, middle, high)
        return np.where(np.isnan(cdf[:, :1]), np.nan, high)

    def _solve(self, level: float) -> Floats:
        return self._solve_between(self._component_quantiles(level), level)

    def _solve_between(self, points: Floats, level: float, guess: Floats | None = None) -> Floats:
        """Newton's method within the range of `points`: in logs if positive, else in units of that range."""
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
        start = np.zeros(low.shape)
        if guess is not None:
            start = np.nan_to_num(np.where(positive, np.log(guess / unit), (guess - low) / unit), neginf=0.0)
        found = point(solve_tail(log_tail, log_density, target, start, upper))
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
            found = self._some_masses(np.arange(done, count)[:, None, None])
            self._masses = np.hstack([self._masses, found[:, :, 0].T])
        return self._masses[:, :count]

    def _some_masses(self, counts: Ints) -> Floats:
        """Of the first of these counts, as many as memory allows."""
        return OverRows.expect(self, methodcaller("pdf", counts[: max(1, _CELLS // self.shares.size)]))

    def _component_quantiles(self, level: float) -> Floats:
        return np.where(self.shares > 0, self.part.ppf(level), np.nan)


class OverManyRows(OverRows):
    """The same for one problem, with as few passes over the rows as will give the same figures."""

    def __init__(
        self, priced: Distribution, restore: Callable[[Distribution], Measures], shares: Floats
    ) -> None:
        super().__init__(restore(priced), shares, priced.family.kernel.discrete)
        self._priced, self._restore, self._grids = priced, restore, grids_for(priced, shares[0])

    def expect(self, measure: Functional) -> Floats:
        found = self._on_grid(measure)
        return super().expect(measure) if found is None else found

    def _some_masses(self, counts: Ints) -> Floats:
        found = self._on_grid(methodcaller("pdf", counts), _ROUNDING / _WALK)
        return super()._some_masses(counts) if found is None else found

    def _on_grid(self, measure: Functional, slack: float = 0.0) -> Floats | None:
        return mean_on(self._grids, lambda nodes: measure(self._restore(nodes)), slack)

    def _solve(self, level: float) -> Floats:
        """A sample of the rows gives the start. Its range serves unless the answer comes to an end of it."""
        size = int(4 * self.shares.size**0.5)
        places = np.searchsorted(np.cumsum(self.shares)[:-1], (np.arange(size) + 0.5) / size)
        part = self._restore(self._priced.select(self.shares.shape, (0, places)))
        sample = OverRows(part, np.full((1, size), 1 / size), self.discrete)
        points = sample._component_quantiles(level)
        found = self._solve_between(points, level, sample._solve_between(points, level))
        return found if np.any(points < found) and np.any(points > found) else super()._solve(level)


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
        priced, gain = self._priced(distribution)
        shares = self.rows.weights * np.exp(gain - gain.max(axis=1, keepdims=True))
        shares /= shares.sum(axis=1, keepdims=True)
        part, discrete = self.restore(priced), distribution.family.kernel.discrete
        many = len(shares) == 1 and shares.size >= (_MANY_COUNTS if discrete else _MANY_ROWS)
        if many and not isinstance(part, Payments):  # which also differ in their policies
            return OverManyRows(priced, self.restore, shares)
        return OverRows(part, shares, discrete)

    def gradient(self, measure: Functional) -> Floats:
        """The gradient of the fitted mixture's expectation of a measure. Rows are moved all at once."""
        shares, expected = self.fitted.shares[0], self.fitted.expect(measure)
        _, fitted_gain = self._priced(self.estimate.distribution(self.rows))

        def contribution(distribution: Distribution) -> Floats:
            priced, gain = self._priced(distribution)
            excess = measure(self.restore(priced)) - expected
            return np.where(shares > 0, shares * np.exp(gain - fitted_gain) * excess, 0.0)

        gradient = np.zeros(len(self.estimate.vector))
        for slot, design, slope in row_slopes(self.estimate, self.rows, contribution):
            gradient[slot] = (
                np.sum(slope) if design is None else design.transposed_times(np.atleast_2d(slope))[0]
            )
        return gradient

    def _priced(self, distribution: Distribution) -> tuple[Distribution, Floats]:
        """The distribution on the priced window, and each row's log weight there, up to a constant."""
        priced, holds = distribution.rewindowed(self.above, self.below)
        gain: Value = 0.0
        if len(self.rows) > 1:
            whole = Distribution(distribution.family, distribution.eta)
            gain = (
                priced.log_mass - whole.window(self.rows.truncated_below, self.rows.truncated_above).log_mass
            )
        return priced, np.where(holds, gain, -np.inf)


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
