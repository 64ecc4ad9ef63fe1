"""Models that the search has fitted, as arrays."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from icselect.arrays import Flags, Floats, Ints
from icselect.data.subsets import Subset
from icselect.search.penalty import Penalty


class AlignedArrays:
    """A dataclass of arrays that share their first axis."""

    def __len__(self) -> int:
        return len(next(iter(vars(self).values())))

    def take(self, rows: Any) -> Self:
        return type(self)(*(array[rows] for array in vars(self).values()))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))


@dataclass(frozen=True, eq=False)
class Models(AlignedArrays):
    family: Ints  # its place among the candidates
    held: Flags  # (models, terms)
    deviance: Floats  # −2ℓ
    k: Ints

    @classmethod
    def none(cls, terms: int) -> Models:
        nobody = np.empty(0, dtype=np.intp)
        return cls(nobody, np.empty((0, terms), dtype=bool), np.empty(0), nobody)

    def scores(self, penalty: Penalty) -> Floats:
        return penalty.score(self.deviance, penalty.effective(self.k, self.held, self.family))

    def distinct(self) -> Ints:
        """The first place of each model."""
        keys = zip(self.family.tolist(), map(bytes, self.held), strict=True)
        firsts: dict[tuple[int, bytes], int] = {}
        for place, key in enumerate(keys):
            firsts.setdefault(key, place)
        return np.fromiter(firsts.values(), dtype=np.intp)

    @property
    def subsets(self) -> list[Subset]:
        return subsets_of(self.held)


def subsets_of(held: Flags) -> list[Subset]:
    return [tuple(np.flatnonzero(row).tolist()) for row in held]
