"""What a design loses when rows are left out: a factor's level, or any other direction that only they had."""

from __future__ import annotations

import operator
from collections.abc import Collection, Mapping
from functools import reduce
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
    """The designs under a batch of weights, known by each role's `grams_under` them."""

    def __init__(self, designs: Mapping[str, Design], grams: Mapping[str, Floats]) -> None:
        self.grams = grams
        self._roles = {role: _Span(designs[role], own) for role, own in grams.items()}

    @classmethod
    def under(cls, designs: Mapping[str, Design], weights: Floats) -> Coverage:
        """For (problems, rows) `weights`."""
        return cls(designs, {role: grams_under(own, weights) for role, own in designs.items() if own.width})

    def k(self, estimates: Estimates) -> Ints:
        """The parameters that a fresh fit would count, since it would drop the aliased columns."""
        return estimates.k - sum(span.lost for span in self._spans(estimates))

    @property
    def most_lost(self) -> Ints | int:
        """The columns that a model with every design would drop."""
        return sum(span.lost for span in self._roles.values())

    def unseen(self, estimates: Estimates, rows: int) -> Flags:
        """(problems, rows): where the rows that are left say nothing of a row's prediction."""
        roles, unseen = estimates.node.layout.roles.values(), np.zeros((len(estimates), rows), dtype=bool)
        for problem in np.flatnonzero(self.k(estimates) < estimates.k).tolist():
            unseen[problem] = self.outside(problem, roles)
        return unseen

    def outside(self, problem: int, roles: Collection[str]) -> Flags | bool:
        """The same for one problem, and the designs of these roles."""
        spans = (span for role, span in self._roles.items() if role in roles and span.lost[problem])
        return reduce(operator.or_, (span.outside(problem) for span in spans), False)

    def _spans(self, estimates: Estimates) -> list[_Span]:
        return [self._roles[role] for role in estimates.node.layout.roles.values() if role in self._roles]


def grams_under(design: Design, weights: Floats) -> Floats:
    """Of the rows that each problem has, and last of all the rows. Those of partitions add."""
    return design.gram(np.vstack([weights > 0, np.ones(len(design))]))


class _Span:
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
