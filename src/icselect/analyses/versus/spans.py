"""The linear predictors that a model's terms can make. Names do not show it: a spline of x spans x."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from icselect.arrays import Floats
from icselect.data.designs.aliasing import spans

if TYPE_CHECKING:
    from icselect.data.designs.design import Design


@dataclass(frozen=True)
class ColumnSpace:
    design: Design | None  # None for a constant alone
    rows: int

    def contains(self, other: ColumnSpace) -> bool:
        """A subspace that holds a few generic vectors of another holds all of it."""
        if other.design is None:
            return self.spans(np.ones((1, self.rows)))
        generic = np.random.default_rng(0).standard_normal((3, other.design.width))
        return self.spans(other.design.times(generic))

    def spans(self, vectors: Floats) -> bool:
        return spans(self.design, vectors)
