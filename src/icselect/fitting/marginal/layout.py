"""Where the effects' covariances lie in the vector that the solver moves."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from icselect.arrays import Floats, Ints
from icselect.data.effects import RandomEffects
from icselect.fitting.likelihood.layout import Layout


class CholeskyCells(NamedTuple):
    """The free cells of the Cholesky factor, which is block diagonal over all the groupings' effects."""

    rows: Ints
    columns: Ints

    @classmethod
    def of(cls, effects: RandomEffects) -> CholeskyCells:
        cells, start = [], 0
        for grouping in effects:
            cells += [(start + row, start + column) for row, column in grouping.entries]
            start += grouping.dimension
        return cls(*np.array(cells).T)

    @property
    def diagonal(self) -> Ints:
        """For each effect, the place among the cells of its own."""
        return np.flatnonzero(self.rows == self.columns)


class MixedLayout(Layout):
    """A layout followed by the cells of L, where the effects are Lu for a standard normal u.

    The cells are free in sign, so a variance of zero is an ordinary point. They are in multiples of `unit`.
    """

    def __init__(self, fixed: Layout, cells: CholeskyCells, unit: float) -> None:
        vars(self).update(vars(fixed), _places={})
        self.fixed, self.cells, self.unit = fixed, cells, unit
        count = len(cells.rows)
        self.size, self.effects = fixed.size + count, slice(fixed.size, fixed.size + count)
        self.blank = np.append(fixed.blank, np.zeros(count))
        self.free = np.append(fixed.free, np.ones(count, dtype=bool))

    def with_one_effect(self, vector: Floats, deviation: float) -> tuple[MixedLayout, Floats]:
        """The layout and the point that have a single effect of this size in place of their own."""
        cell = np.zeros(1, dtype=np.intp)
        point = np.append(vector[: self.fixed.size], deviation / self.unit)
        return MixedLayout(self.fixed, CholeskyCells(cell, cell), self.unit), point

    def cholesky(self, vector: Floats) -> Floats:
        """L, on the scale of the location."""
        factor = np.zeros((self.cells.rows.max() + 1,) * 2)
        factor[self.cells] = vector[self.effects] * self.unit
        return factor
