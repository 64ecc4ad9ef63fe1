"""A year's total under a treaty. Each figure has its own grid, which is halved until it settles."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from icselect.analyses.aggregate.compound import Compound
from icselect.arguments import generator
from icselect.arrays import Floats
from icselect.errors import InputError
from icselect.families.numerics.jet import Value

TOLERANCE = 1e-4  # the relative change, on halving the grid, at which a figure has settled
_WORST = 1e-3
_MOST_CELLS = 1 << 21
_NOISE = 1e-11  # of the transform, beside the mean
_SMALLEST_CHANCE = 1e-9
_SEARCH = np.linspace(0, 1, 257)
_FEW = 16  # quantiles that are each found on a grid of their own
_OCTAVE = 4.0  # the ratio of the points that share a grid


class AnnualLoss:
    """The distribution of min(max(S − deductible, 0), limit), where S is a mixture of compound sums.

    The methods have SciPy's names: `mean`, `cdf`, `sf`, `ppf`, `isf` and `rvs`; and there are `tvar`,
    `layer` and `limited_mean`. `error` is the largest relative change that the last halving of a grid made
    to any figure so far.
    """

    def __init__(
        self,
        compounds: Sequence[Compound],
        weights: Sequence[float],
        deductible: float = 0.0,
        limit: float = np.inf,
        mean: float | None = None,
    ) -> None:
        """`mean` is that of S, where it is known more exactly than the tables have it."""
        self._compounds, self._weights = compounds, np.asarray(weights, dtype=float)
        self.deductible, self.limit, self.error = deductible, limit, 0.0
        self._tabled_mean = float(self._weights @ [own.mean for own in compounds])
        self._mean = self._tabled_mean if mean is None else mean
        self._positive = float(self._weights @ [own.positive for own in compounds])
        self._quantiles: dict[float, tuple[float, float]] = {}

    def mean(self) -> float:
        """The mean; infinite where it does not exist."""
        return self.layer(np.inf, 0.0)

    def layer(self, width: float, attachment: float) -> float:
        """The expected part of the total that lies in `width` in excess of `attachment`."""
        if not (width >= 0 and attachment >= 0):
            raise InputError(f"A layer's width and attachment cannot be negative: {width} xs {attachment}.")
        low, high = (self.deductible + min(end, self.limit) for end in (attachment, attachment + width))
        if low >= high or not self._positive:
            return 0.0
        if high == np.inf and (low == 0 or self._mean == np.inf):
            return self._mean

        def area(cells: int) -> Floats:
            upper = self._limited(high, high, cells) if high < np.inf else self._tabled_mean
            return np.array([upper - self._limited(low, low, cells)])

        return max(float(self._settled(area, _NOISE * min(self._tabled_mean, high))[0]), 0.0)

    def limited_mean(self, limit: float) -> float:
        """E min(total, limit)."""
        return self.layer(limit, 0.0)

    def sf(self, x: ArrayLike) -> Value:
        x = np.asarray(x, dtype=float)
        inside = (x >= 0) & (x < self.limit) & np.isfinite(x)
        points = np.where(inside, x + self.deductible, 0.0)
        found = np.where(x < 0, 1.0, np.where(inside, self._positive, 0 * np.sign(x)))
        while (left := points > 0).any():
            top = float(points.max())
            own = left & (points > top / _OCTAVE)
            found[own] = self._settled(self._survival_at(points[own], top), 1e-10, strict=False)
            points = np.where(own, 0.0, points)
        return np.clip(found, 0.0, 1.0)[()]

    def cdf(self, x: ArrayLike) -> Value:
        return 1 - self.sf(x)

    def ppf(self, q: ArrayLike) -> Value:
        """The value at risk. Many at once are interpolated from the distribution function."""
        return self.isf(1 - np.asarray(q, dtype=float))

    def isf(self, q: ArrayLike) -> Value:
        chances = np.asarray(q, dtype=float)
        if not ((chances >= _SMALLEST_CHANCE) & (chances < 1)).all():
            raise InputError(
                f"A total's quantiles are for levels above 0 and up to 1 - {_SMALLEST_CHANCE:g}."
            )
        if chances.size > _FEW:
            return self._interpolated(chances)
        found = np.reshape([self._quantile(float(own))[0] for own in chances.ravel()], chances.shape)
        return np.clip(found - self.deductible, 0.0, self.limit)[()]

    def tvar(self, level: float) -> float:
        """The mean of the quantiles above `level`."""
        point = float(self.ppf(level))
        if point > 0 and self.limit == np.inf:
            return point + self._quantile(1 - level)[1] / (1 - level)
        return point + self.layer(np.inf, point) / (1 - level)

    def rvs(self, size: int | tuple[int, ...] | None = None, random_state: Any = None) -> Value:
        """Simulated years."""
        return self.isf(np.clip(generator(random_state).random(size), _SMALLEST_CHANCE, 1 - _SMALLEST_CHANCE))

    def __repr__(self) -> str:
        return f"<annual loss, mean {self.mean():,.6g}>"

    def _survival_at(self, x: Floats, top: float) -> Callable[[int], Floats]:
        return lambda cells: self._weights @ [own.lattice(top, cells).sf(x) for own in self._compounds]

    def _limited(self, limit: float, top: float, cells: int) -> float:
        if limit == 0:
            return 0.0
        return float(self._weights @ [own.lattice(top, cells).limited_mean(limit) for own in self._compounds])

    def _quantile(self, chance: float) -> tuple[float, float]:
        """The point that S exceeds with this chance, and E max(S − point, 0)."""
        if chance >= self._positive:
            return 0.0, self._mean
        if chance not in self._quantiles:
            top = self._window(chance)

            def figures(cells: int) -> Floats:
                point = self._crossing(chance, top, cells)
                return np.array(
                    [point, point + (self._tabled_mean - self._limited(point, top, cells)) / chance]
                )

            point, beyond = self._settled(figures, 0.0).tolist()
            self._quantiles[chance] = point, max(beyond - point, 0.0) * chance
        return self._quantiles[chance]

    def _window(self, chance: float) -> float:
        """A top for the lattices that lies a little above the quantile."""
        cells, least = self._cells, min(own.least for own in self._compounds)
        top = max(own.upper_guess(chance) for own in self._compounds if own.positive)
        for _ in range(200):
            if self._survival_at(np.array([least + 0.9 * (top - least)]), top)(cells)[0] > chance:
                top = least + 3 * (top - least)
            elif (reach := self._crossing(chance, top, cells) - least) < (top - least) / 4:
                top = least + max(1.5 * reach, (top - least) / cells)
            else:
                break
        return top

    def _crossing(self, chance: float, top: float, cells: int) -> float:
        low, high = 0.0, top
        for _ in range(3):
            x = low + (high - low) * _SEARCH
            passed = self._survival_at(x, top)(cells) <= chance
            at = max(int(np.argmax(passed)), 1) if passed.any() else len(x) - 1
            low, high = float(x[at - 1]), float(x[at])
        atoms = self._compounds[0].lattice(top, cells).atoms
        inside = atoms[(atoms >= low) & (atoms <= high)]
        return float(f"{inside[0]:.13g}") if len(inside) else high

    def _interpolated(self, chances: Floats) -> Floats:
        ends = np.minimum([chances.max(), chances.min()], self._positive * (1 - 1e-6))
        if chances.min() >= self._positive:
            return np.zeros(chances.shape)
        low, high = (self._window(float(end)) for end in ends)
        start = max(min(own.least for own in self._compounds), 1e-3 * low)
        x = np.union1d(np.geomspace(start, high, 4096), np.linspace(0, high, 4096)) - self.deductible
        width = self._compounds[0].loss.width
        atoms = np.append(width * np.arange(1, min(high / width, 1000)) - self.deductible, self.limit)
        atoms = atoms[np.isfinite(atoms)]
        x = np.unique(np.clip(np.concatenate([x, atoms, atoms * (1 - 1e-9), [0.0]]), 0, self.limit))
        return np.interp(-chances, -np.minimum.accumulate(self.sf(x)), x)

    @property
    def _cells(self) -> int:
        return max(own.fewest_cells for own in self._compounds)

    def _settled(self, figures: Callable[[int], Floats], noise: float, strict: bool = True) -> Floats:
        """Not `strict` is for chances, which need not settle beside a jump."""
        cells = self._cells
        found = figures(cells)
        while True:
            cells, previous = 2 * cells, found
            found = figures(cells)
            finite = np.isfinite(found)
            changes = np.maximum(np.abs(found[finite] - previous[finite]) - noise, 0.0)
            changes = changes / np.maximum(np.abs(found[finite]), 1e-300)
            change = float(np.max(changes, initial=0.0) if strict else np.quantile(changes, 0.9))
            if change <= TOLERANCE or cells >= (_MOST_CELLS if strict else 64 * self._cells):
                break
        if strict and change > _WORST:
            raise InputError(
                f"The total did not settle on a grid of {cells:,} points: halving it still changed a figure "
                f"by {change:.1%}. Ask for a less remote level or layer."
            )
        self.error = max(self.error, change if strict else 0.0)
        return found
