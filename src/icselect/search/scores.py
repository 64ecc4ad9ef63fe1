"""What a search keeps of each fit: a row for each subset, and a column for each family."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from icselect.arrays import Floats, Ints
from icselect.families.family import Family
from icselect.fitting import Estimate, Estimates


@dataclass(frozen=True)
class ExtraFigures:
    """Further figures to take from each fit that did not fail, while it is at hand."""

    of: Callable[[Estimate], float | Sequence[float]]
    size: int = 1


@dataclass(frozen=True, eq=False)
class Solution:
    """The maxima of a batch that lie in one model: a family, or one of its limits."""

    model: tuple[Family, bool]  # and whether it takes the dispersion terms
    vectors: Floats  # on the columns of every term


@dataclass(eq=False)
class Scores:
    loglik: Floats
    k: Ints
    status: NDArray[np.object_]
    limit: NDArray[np.object_]
    reason: NDArray[np.object_]
    figures: Floats  # (subsets, families, the measure's size)
    solution: NDArray[np.object_]  # None for a subset that was fitted on its own
    place: Ints  # among its solution's vectors

    @classmethod
    def blank(cls, subsets: int, families: int, measure: ExtraFigures | None) -> Scores:
        shape = subsets, families
        return cls(
            np.full(shape, np.nan),
            np.zeros(shape, dtype=np.intp),
            np.full(shape, "ok", dtype=object),
            np.full(shape, None),
            np.full(shape, None),
            np.full((*shape, measure.size if measure else 0), np.nan),
            np.full(shape, None),
            np.zeros(shape, dtype=np.intp),
        )

    @classmethod
    def joined(cls, parts: Sequence[Scores]) -> Scores:
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def take(self, rows: Sequence[int] | Ints) -> Scores:
        return Scores(*(array[rows] for array in vars(self).values()))

    def enter(self, row: int, column: int, estimate: Estimate, measure: ExtraFigures | None) -> None:
        cell = row, column
        self.loglik[cell], self.k[cell], self.status[cell] = estimate.loglik, estimate.k, estimate.status
        self.limit[cell], self.reason[cell], self.solution[cell] = estimate.limit, estimate.reason, None
        if measure:
            self.figures[cell] = np.nan if estimate.status == "failed" else measure.of(estimate)

    def enter_batch(
        self, rows: Ints, column: int, estimates: Estimates, measure: ExtraFigures | None
    ) -> None:
        self.solution[rows, column] = None
        self.loglik[rows, column], self.k[rows, column] = estimates.loglik, estimates.k
        self.status[rows, column], self.limit[rows, column], self.reason[rows, column] = "ok", None, None
        for problem in range(len(rows)) if measure else np.flatnonzero(estimates.status != "ok").tolist():
            self.enter(rows[problem], column, estimates[problem], measure)
