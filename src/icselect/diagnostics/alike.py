"""Groups of rows that share one distribution and one way of being recorded."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from icselect.arrays import Floats, Ints
from icselect.data.observations import Observations

_FEW = 256  # this many groups are always worth having
_WORTH = 8  # otherwise, the observations that a group must hold on average


@dataclass(frozen=True, eq=False)
class Groups:
    first: Ints  # one row of each
    sizes: Ints  # the observations in each

    def __len__(self) -> int:
        return len(self.first)


def group_rows(rows: Observations, columns: Sequence[np.ndarray]) -> Groups | None:
    """The rows that agree in their designs and in every one of `columns`; None where few do.

    The order of the groups does not depend on that of the rows.
    """
    weights = np.ones(len(rows)) if rows.weights is None else rows.weights
    codes, first = np.zeros(len(rows), dtype=np.intp), np.zeros(1, dtype=np.intp)
    for column in (*_signatures(rows), *columns):
        if column.min() == column.max():
            continue
        values, own = np.unique(column, return_inverse=True)
        if len(values) > max(_FEW, weights.sum() / _WORTH):
            return None
        _, first, codes = np.unique(codes * len(values) + own, return_index=True, return_inverse=True)
    if len(first) > max(_FEW, weights.sum() / _WORTH):
        return None
    return Groups(first, np.bincount(codes, weights).astype(np.intp))


def _signatures(rows: Observations) -> Iterator[Floats]:
    """Two random projections of each design, which tell its distinct rows apart without making it dense."""
    for design in rows.designs.values():
        directions = np.random.default_rng(0).standard_normal((2, design.width))
        # Equal rows can differ in the last digits of a matrix product.
        yield from np.round(design.times(directions), 9)
