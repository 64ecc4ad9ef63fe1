"""What a design loses when rows are left out: a factor's level, or any other direction that only they had."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from icselect.arrays import Flags, Floats, Ints

if TYPE_CHECKING:
    from icselect.data.designs.design import Design
    from icselect.fitting import Estimates

# Both are shares of a column's sum of squares over all the rows.
_LOST = 1e-12
_REACHED = 1e-9


class Coverage:
    """The designs under (problems, rows) `weights`."""

    def __init__(self, designs: Mapping[str, Design], weights: Floats) -> None:
        self._shape = weights.shape
        self._roles = {
            role: Span(design, grams_under(design, weights))
            for role, design in designs.items()
            if design.width
        }

    def k(self, estimates: Estimates) -> Ints:
        """The parameters that a fresh fit would count, since it would drop the aliased columns."""
        return estimates.k - sum(span.lost for span in self._spans(estimates))

    def unseen(self, estimates: Estimates) -> Flags:
        """(problems, rows): where the rows that are left say nothing of a row's prediction."""
        unseen = np.zeros(self._shape, dtype=bool)
        for span in self._spans(estimates):
            for problem in np.flatnonzero(span.lost).tolist():
                unseen[problem] |= span.outside(problem)
        return unseen

    def _spans(self, estimates: Estimates) -> list[Span]:
        return [self._roles[role] for role in estimates.node.layout.roles.values() if role in self._roles]


def grams_under(design: Design, weights: Floats) -> Floats:
    """Of the rows that each problem has, and last of all the rows. Those of partitions add."""
    return design.gram(np.vstack([weights > 0, np.ones(len(design))]))


class Span:
    def __init__(self, design: Design, grams: Floats) -> None:
        self._design = design
        self._scale = grams[-1].diagonal() ** -0.5
        self._grams = grams * np.outer(self._scale, self._scale)
        lost = (np.linalg.eigvalsh(self._grams) < _LOST).sum(axis=1)
        self.lost: Ints = np.maximum(lost[:-1] - lost[-1], 0)

    def outside(self, problem: int) -> Flags:
        sizes, vectors = np.linalg.eigh(self._grams[problem])
        directions = vectors[:, sizes < _LOST].T * self._scale
        return (self._design.times(directions) ** 2).sum(axis=0) > _REACHED
