"""Rows of text under a header, as a CSV file or a worksheet holds them."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from icselect.arrays import Ints
from icselect.data.files.cells import Cells, Source
from icselect.data.files.names import matches, rows_in_words
from icselect.data.files.numerals import mark_shown_by
from icselect.data.files.totals import Listing
from icselect.errors import InputError

_ROWS_OF_EVIDENCE = 5_000
_ROWS_NEAR = 20


class Sheet(Source):
    """The rows that are data are settled from all the columns, so they never depend on which are in use."""

    typed = False

    def __init__(
        self, rows: Sequence[Sequence[str]], header: int, label: str, decimal: str | None, top: int = 0
    ) -> None:
        """`rows` are the first ones, of which one is the `header`. `top` empty rows stand above them."""
        self.names = tuple(" ".join(name.split()) for name in rows[header])
        self.notes: list[str] = []
        self._first_row = top + header + 2  # as a spreadsheet numbers it
        self.elsewhere = f"The header was found in row {top + header + 1}." if top + header else ""
        self._first_rows = rows[header + 1 :][:_ROWS_NEAR]
        self._label = label
        self._decimal = decimal

    @abstractmethod
    def text(self) -> pl.LazyFrame:
        """Every row below the header, in columns named "0", "1", ..."""

    def __getstate__(self) -> dict[str, Any]:
        """Not every polars can pickle a scan of bytes. A cached one is made again when it is needed."""
        cached = {name for name in vars(self) if isinstance(getattr(type(self), name, None), cached_property)}
        return {k: v for k, v in vars(self).items() if not (k in cached and isinstance(v, pl.LazyFrame))}

    def advice(self, name: str) -> str:
        for number, cells in enumerate(self._first_rows, self._first_row):
            if matches(name, cells):
                return f"Row {number} holds that name: if it is the header, delete the rows above it."
        return self.elsewhere

    def __len__(self) -> int:
        return len(self._data_rows)

    def read(self, columns: Sequence[int]) -> list[Cells]:
        rows = self._data_rows
        frame = self.text().select(map(str, columns)).collect()
        return list(frame if len(rows) == len(frame) else frame[rows])

    def row_labels(self, rows: Ints) -> NDArray[Any]:
        return self._data_rows[rows] + self._first_row

    def decimal_mark(self) -> str | None:
        return next(iter(self._marks_shown)) if len(self._marks_shown) == 1 else None

    @cached_property
    def _marks_shown(self) -> set[str]:
        first = self.text().head(_ROWS_OF_EVIDENCE).collect()
        return mark_shown_by(column for column in first if column.str.contains("[.,][0-9]").any())

    @cached_property
    def _data_rows(self) -> Ints:
        listing = Listing(self.text(), self.names, self._decimal, self.decimal_mark)
        if len(overfull := listing.overfull()):
            raise InputError(
                f"There are more cells than the header has names in {self._in_words(overfull)} of "
                f"{self._label}. "
                'Put quotes around any cell that holds the separator, as in "1,234".'
            )
        if not listing.kept.any():
            raise InputError(f"There are no rows of data below the header of {self._label}.")
        self.notes += [note.format(self._in_words(rows)) for note, rows in listing.findings if len(rows)]
        return np.flatnonzero(listing.kept)

    def _in_words(self, rows: Ints) -> str:
        return rows_in_words((rows + self._first_row).tolist(), len(rows))
