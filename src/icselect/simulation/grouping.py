"""Groups of rows that share one distribution and one way of being recorded."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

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
    most = max(_FEW, rows.row_weights.sum() / _WORTH)
    codes = np.zeros(len(rows), dtype=np.intp)
    for column in chain(_signatures(rows), columns):
        values = np.unique(column)
        if len(values) > most:
            return None
        if len(values) > 1:
            codes = codes * len(values) + np.searchsorted(values, column)
            if len(kinds := np.unique(codes)) > most:
                return None
            codes = np.searchsorted(kinds, codes)
    sizes = np.bincount(codes, rows.weights).astype(np.intp)
    first = np.empty(len(sizes), dtype=np.intp)
    first[codes] = np.arange(len(rows))
    return Groups(first, sizes)


def _signatures(rows: Observations) -> Iterator[Floats]:
    """Two random projections of each design, which tell its distinct rows apart without making it dense."""
    for design in rows.designs.values():
        directions = np.random.default_rng(0).standard_normal((2, design.width))
        # Equal rows can differ in the last digits of a matrix product.
        yield from np.round(design.times(directions), 9)
