"""Some rows of a partitioned table as unread cells: a whole partition, a sample, or the rows at fault."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from icselect.arrays import Ints
from icselect.data.files.cells import Cells, Factor, Source, as_text
from icselect.data.files.names import quoted
from icselect.errors import InputError

PLACE_BITS = 40  # a row's id is its partition's number above these bits, and its place there within them


@dataclass(eq=False)
class Excerpt(Source):
    names: tuple[str, ...]  # of all the table's columns
    cells: Mapping[str, Cells]  # of those in use
    ids: Ints
    labels: NDArray[Any]  # index labels, or row numbers in a file
    files: Mapping[int, str] | None = None  # by partition
    typed: bool = True
    missing: tuple[str, ...] | None = ()
    notes: Sequence[str] = ()
    mark: str | None = None  # the decimal mark that the file points to
    named: Ints | None = None  # the rows that a message last spoke of

    @classmethod
    def of_no_rows(cls, names: tuple[str, ...]) -> Excerpt:
        nothing = np.empty(0, dtype=np.intp)
        return cls(names, {}, nothing, nothing)

    def __len__(self) -> int:
        return len(self.ids)

    def read(self, columns: Sequence[int]) -> list[Cells]:
        for name in (self.names[at] for at in columns):
            if name not in self.cells:
                raise InputError(
                    f"Of a partitioned table, only the model's columns are kept: not {quoted(name)}."
                )
        return [self.cells[self.names[at]] for at in columns]

    def row_labels(self, rows: Ints) -> NDArray[Any]:
        if self.files is None:
            return self.labels[rows]
        pairs = zip((self.ids[rows] >> PLACE_BITS).tolist(), self.labels[rows].tolist(), strict=True)
        return np.array([f"{self.files[number]}:{label}" for number, label in pairs], dtype=object)

    def decimal_mark(self) -> str | None:
        return self.mark

    def take(self, places: Ints) -> Excerpt:
        """Declared levels stay whole, since other partitions need their order."""
        cells = {
            name: replace(own, codes=own.codes[places]) if isinstance(own, Factor) else own[places]
            for name, own in self.cells.items()
        }
        return replace(self, cells=cells, ids=self.ids[places], labels=self.labels[places], named=None)

    def __add__(self, other: Excerpt) -> Excerpt:
        if not len(self) or not len(other):
            return self if len(self) else other
        return replace(
            self,
            cells={name: _joined(own, other.cells[name]) for name, own in self.cells.items()},
            ids=np.concatenate([self.ids, other.ids]),
            labels=np.concatenate([self.labels, other.labels]),
            files=self.files and {**self.files, **(other.files or {})},
        )

    def in_order(self) -> Excerpt:
        """Each row once, as the table lists them."""
        return self.take(np.unique(self.ids, return_index=True)[1])


def _joined(first: Cells, second: Cells) -> Cells:
    if isinstance(first, np.ndarray) and isinstance(second, np.ndarray):
        return np.concatenate([first, second])
    if isinstance(first, Factor) and isinstance(second, Factor):
        places = {level: at for at, level in enumerate(dict.fromkeys([*first.levels, *second.levels]))}
        recoded = np.array([*(places[level] for level in second.levels), -1])[second.codes]
        return Factor(np.concatenate([first.codes, recoded]), tuple(places), first.order)
    return as_text(first).clone().append(as_text(second))
