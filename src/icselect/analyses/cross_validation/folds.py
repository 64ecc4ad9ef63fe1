"""Which observations each fold holds out."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from icselect.arrays import Floats, Ints
from icselect.data.sampling import Units
from icselect.pieces import repeated

# Past this many observations, each one falls in a fold by chance. The folds are then as good as equal.
_DEALT_SINGLY = 5_000_000


@dataclass(frozen=True, eq=False)
class Folds:
    """A list of entries, in the order of their folds. A weighted row can have an entry in every fold."""

    fold: Ints
    row: Ints
    removed: Floats  # how much of the row's weight the fold leaves out
    scored: Floats  # for how many observations the entry's score stands

    def __len__(self) -> int:
        return int(self.fold[-1]) + 1

    def among(self, folds: range) -> Folds:
        """The entries of these folds, which are numbered anew from 0."""
        own = slice(*self.fold.searchsorted([folds.start, folds.stop]))
        return Folds(self.fold[own] - folds.start, self.row[own], self.removed[own], self.scored[own])

    def training(self, weights: Floats) -> Floats:
        """(folds, rows): the weights that each fold leaves in."""
        left = np.tile(weights, (len(self), 1))
        left[self.fold, self.row] -= self.removed
        return left


def one_by_one(weights: Floats) -> Folds:
    """Leave-one-out. The observations that one row stands for all leave the same rest, so share a fit."""
    rows = np.arange(len(weights))
    return Folds(rows, rows, np.ones(len(rows)), weights)


def at_random(weights: Floats, count: int, rng: np.random.Generator) -> Folds:
    """Deal the observations, not the rows, into `count` folds."""
    rows, n = len(weights), int(weights.sum())
    if n > rows + _DEALT_SINGLY:
        table = rng.multinomial(weights.astype(np.int64), np.full(count, 1 / count)).T
        table = table[table.any(axis=1)]
        cells = np.flatnonzero(table)
        held = table.ravel()[cells]
    else:
        cells, held = np.unique(
            rng.permutation(n) % count * rows + repeated(weights, rows), return_counts=True
        )
    return Folds(cells // rows, cells % rows, held.astype(float), held.astype(float))


def by_group(weights: Floats, groups: Units, count: int, rng: np.random.Generator) -> Folds:
    """Deal whole groups into at most `count` folds, stratum by stratum, so that each is spread evenly."""
    size, fold = len(groups.labels), groups.codes
    if count < size:
        turns = np.argsort(np.lexsort((rng.permutation(size), groups.strata)))
        fold = (turns % count)[groups.codes]
    rows = np.argsort(fold, kind="stable")
    return Folds(fold[rows], rows, weights[rows], weights[rows])
