"""Many draws from the same truncated distributions, one for each row."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from icselect.arrays import Floats, Ints
from icselect.data.observations import Observations
from icselect.families.distributions.distribution import Distribution
from icselect.families.kernels.kernel import LOCATION
from icselect.fitting import Estimate, MixedEstimate
from icselect.pieces import PIECE, pieces, spread_sample

_NODES = 4096
_FIRST_NODE = -16.0  # in the log of the cumulative hazard
_DEEPEST = 600.0  # a survival probability of exp(−600) is still a normal number
_BEYOND = 25.0  # the cumulative hazard that the table covers past the highest deductible
_TABLE_ERROR = 1e-5  # the most that it may move a probability
_WORTH_REDRAWING = 0.02  # the share of draws that must land in their windows
_MOST_COUNTS = 24  # in a table; past that, comparing with each costs more than a family's own draw
_LEFT_OVER = 1e-3  # the share of draws that a table of counts may leave to be inverted
_MOST_CELLS = 1 << 23
_PROBED_ROWS = 256
_ROWS_AT_ONCE = 1 << 16


def row_distribution(estimate: Estimate, rows: Observations) -> Distribution:
    """Each row's distribution, given that it lies in the row's truncation window."""
    return within_windows(estimate.distribution(rows), rows)


def within_windows(distribution: Distribution, rows: Observations) -> Distribution:
    return distribution.window(_constant(rows.truncated_below), _constant(rows.truncated_above))


def _constant(bound: Floats | None) -> Floats | None:
    return bound if bound is None or bound.min() < bound.max() else bound[0]


def drawer_for(estimate: Estimate, rows: Observations) -> Drawer | MixedDrawer:
    return MixedDrawer(estimate, rows) if isinstance(estimate, MixedEstimate) else Drawer(estimate, rows)


class MixedDrawer:
    """Each data set has new effects for its groups, and each response is truncated given them."""

    def __init__(self, estimate: MixedEstimate, rows: Observations) -> None:
        self._estimate, self._rows = estimate, rows
        self._given = within_windows(estimate.without_effects(rows), rows)

    def draw(self, rng: np.random.Generator, count: int) -> Floats:
        """A (count, rows) array."""
        shifts = self._estimate.drawn_shifts(self._rows, rng, count)
        return np.asarray(self._given.shifted(shifts).rvs(shifts.shape, rng), dtype=float)


class Drawer:
    """Draws for the same rows, batch after batch. It holds no state, so threads can share it."""

    def __init__(self, estimate: Estimate, rows: Observations) -> None:
        self.distribution, self.width = row_distribution(estimate, rows), len(rows)
        self._truncated = rows.truncated_below is not None or rows.truncated_above is not None
        self._table: _CountTable | _QuantileTable | None = None
        if self.distribution.family.kernel.discrete:
            self._table = _CountTable.of(self.distribution, len(rows))
        elif self._truncated:
            self._table = _QuantileTable.of(self.distribution, len(rows))

    @np.errstate(all="ignore")
    def draw(self, rng: np.random.Generator, count: int) -> Floats:
        """A (count, rows) array."""
        shape = count, self.width
        if self._table is not None:
            return self._table.draw(rng, shape)
        if self._truncated and self.distribution.family.ground_up:
            return self._by_rejection(rng, shape)
        return np.asarray(self.distribution.rvs(shape, rng), dtype=float)

    def _by_rejection(self, rng: np.random.Generator, shape: tuple[int, int]) -> Floats:
        """Draw again where a value misses its window, for as long as that is cheaper than inversion."""
        own = self.distribution
        x = np.asarray(Distribution(own.family, own.eta).rvs(shape, rng), dtype=float).reshape(-1)
        missing = np.flatnonzero((x.reshape(shape) <= own.floor) | (x.reshape(shape) > own.ceiling))
        while len(missing):
            part = of_rows(own, missing % self.width)
            x[missing] = again = Distribution(own.family, part.eta).rvs(len(missing), rng)
            outside = (again <= part.floor) | (again > part.ceiling)
            missing = missing[outside]
            if outside.mean() > 1 - _WORTH_REDRAWING:
                x[missing] = of_rows(own, missing % self.width).rvs(len(missing), rng)
                break
        return x.reshape(shape)


def of_rows(distribution: Distribution, places: Ints | slice) -> Distribution:
    """The distributions of some of the rows."""
    return distribution.select(distribution.shape, places)


@dataclass(frozen=True, eq=False)
class _CountTable:
    """Each row's chance of exceeding each small count. A draw is one uniform number and some comparisons."""

    distribution: Distribution
    beyond: Floats  # (counts, rows or 1)
    large: Ints  # the few rows that often pass the table's end, and are drawn by their family

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, distribution: Distribution, width: int) -> _CountTable | None:
        """None where the counts are too large for it."""
        width = width if distribution.shape[-1:] == (width,) else 1
        probe = of_rows(distribution, spread_sample(width, min(width, _PROBED_ROWS)))
        left = 1 - probe.pmf(np.arange(_MOST_COUNTS)[:, None]).mean(axis=1).cumsum()
        counts = 1 + np.count_nonzero(left > _LEFT_OVER)
        if counts > _MOST_COUNTS or counts * width > _MOST_CELLS:
            return None
        # Where there is room, it goes on until most batches leave nothing to invert.
        counts = np.clip(_MOST_CELLS // (8 * width), counts, 1 + np.count_nonzero(left > _LEFT_OVER**2))
        beyond = np.empty((counts, width))
        for piece in pieces(width, PIECE // counts):
            masses = of_rows(distribution, piece).pmf(np.arange(counts)[:, None])
            beyond[:, piece] = 1 - masses.cumsum(axis=0)
        large = np.flatnonzero(beyond[-1] > 2 * _LEFT_OVER)
        beyond[:, large] = 0.0
        return cls(distribution, beyond, large) if np.isfinite(beyond).all() else None

    def draw(self, rng: np.random.Generator, shape: tuple[int, int]) -> Floats:
        levels, counts = rng.random(shape), np.zeros(shape, dtype=np.uint8)
        for chances in self.beyond:
            counts += (exceeds := levels < chances).view(np.uint8)
        x, left = counts.astype(float), np.flatnonzero(exceeds)
        if len(left):
            x.flat[left] = of_rows(self.distribution, left % shape[1]).isf(levels.flat[left])
        if len(self.large):
            x[:, self.large] = of_rows(self.distribution, self.large).rvs((shape[0], len(self.large)), rng)
        return x


@dataclass(frozen=True, eq=False)
class _QuantileTable:
    """The log of a loss against the log of its cumulative hazard, where it is smooth and nearly straight.

    Rows that differ only in scale and deductible share it. A draw then costs the same for every family,
    however far out the deductible lies.
    """

    distribution: Distribution
    depth: Floats  # each row's cumulative hazard at its deductible
    shift: Floats | None  # each row's log scale, against the table's
    step: float
    values: Floats
    slopes: Floats

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, distribution: Distribution, width: int) -> _QuantileTable | None:
        """None where the rows differ in more than that, or where the table would not be accurate."""
        eta = distribution.eta
        varying = {name for name, value in eta.items() if np.size(value) > 1}
        if not distribution.family.kernel.logarithmic or varying - {LOCATION}:
            return None
        shift, floor, ceiling = None, np.maximum(distribution.floor, 0.0), distribution.ceiling
        if varying:
            centre = np.mean(eta[LOCATION])
            eta, shift = {**eta, LOCATION: centre}, eta[LOCATION] - centre
            floor, ceiling = floor * np.exp(-shift), ceiling * np.exp(-shift)
        if np.min(ceiling) < np.max(ceiling):
            return None
        shared = Distribution(distribution.family, eta, np.min(floor), np.max(ceiling))
        floor = np.atleast_1d(floor)
        depth = np.concatenate([-shared.logsf(floor[piece]) for piece in pieces(len(floor))])
        if not depth.max() < _DEEPEST:
            return None
        nodes, step = np.linspace(_FIRST_NODE, np.log(depth.max() + _BEYOND), _NODES, retstep=True)
        values = np.log(shared.isf(np.exp(-np.exp(nodes))))
        table = cls(distribution, depth, shift, float(step), values, np.diff(values))
        return table if np.isfinite(values).all() and table._accurate(width) else None

    def _accurate(self, width: int) -> bool:
        """Whether probabilities come back from the quantiles, over a spread of rows and levels."""
        rng = np.random.default_rng(0)
        places, levels = rng.integers(width, size=_NODES), (np.arange(_NODES) + 0.5) / _NODES
        probe = self._of_rows(places)
        returned = probe.distribution.sf(probe._quantiles(-np.log(levels)))
        return bool(np.abs(returned - levels).max() < _TABLE_ERROR)

    def _of_rows(self, places: Ints | slice) -> _QuantileTable:
        return replace(
            self,
            distribution=of_rows(self.distribution, places),
            depth=self.depth if len(self.depth) == 1 else self.depth[places],
            shift=None if self.shift is None else self.shift[places],
        )

    def draw(self, rng: np.random.Generator, shape: tuple[int, int]) -> Floats:
        x = rng.standard_exponential(shape)
        for piece in pieces(shape[1], _ROWS_AT_ONCE):
            x[:, piece] = self._of_rows(piece)._quantiles(x[:, piece])
        return x

    def _quantiles(self, hazard: Floats) -> Floats:
        """The losses at which each row's cumulative hazard, from its deductible on, is `hazard`."""
        at = hazard + self.depth
        np.log(at, out=at)
        at -= _FIRST_NODE
        at *= 1 / self.step
        outside = None
        if at.min() < 0 or at.max() >= _NODES - 1:
            outside = np.nonzero((at < 0) | (at >= _NODES - 1))
            at[outside] = 0
        node = at.astype(np.intp)
        at -= node
        at *= self.slopes.take(node, mode="clip")
        at += self.values.take(node, mode="clip")
        if self.shift is not None:
            at += self.shift
        x = np.exp(at, out=at)
        if outside is not None:
            x[outside] = of_rows(self.distribution, outside[-1]).isf(np.exp(-hazard[outside]))
        return np.maximum(x, self.distribution.floor, out=x)
