"""Rows of text under a header, as a CSV file or a worksheet holds them."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from icselect.arrays import Flags, Floats, Ints
from icselect.data.files import numerals
from icselect.data.files.cells import Cells, Source
from icselect.data.files.header import ROWS_SAMPLED, find_header, kinds_of_cell
from icselect.data.files.names import ROWS_NAMED, matches, quoted, rows_in_words
from icselect.data.files.read_options import NO_HEADER, ReadOptions, RowSpan
from icselect.data.files.screening import Screening
from icselect.errors import InputError

_ROWS_OF_EVIDENCE = 5_000
_ROWS_NEAR = 30


class Sheet(Source):
    """The rows that are data are settled from all the columns, so they never depend on which are in use."""

    typed = False

    def __init__(self, rows: list[list[str]], label: str, options: ReadOptions, place: str = "") -> None:
        """`rows` are the first ones. Among several sheets or files, `place` goes before a row's number."""
        self._label, self._options, self._place = label, options, place
        if options.header is None:
            skipped = self._among(options.skip, np.arange(len(rows)) + 1, None)
            self._header = 1 + find_header([[] if skipped[at] else row for at, row in enumerate(rows)], label)
        elif options.header == NO_HEADER or any(rows[options.header - 1 :][:1] and rows[options.header - 1]):
            self._header = options.header
        else:
            raise InputError(f"`header` is row {options.header}, which is empty in {label}.")
        self._sample = [row for row in rows[self._header :][:ROWS_SAMPLED] if any(row)]
        unnamed = [f"V{at + 1}" for at in range(max(map(len, self._sample), default=1))]
        self.names = tuple(
            " ".join(name.split()) for name in (rows[self._header - 1] if self._header else unnamed)
        )
        self.missing = options.missing
        self.notes: list[str] = []
        self.elsewhere = f"The header was found in row {self._header}." if self._header > 1 else ""
        self._first_rows = rows[: self._header + _ROWS_NEAR]

    @abstractmethod
    def text(self) -> pl.LazyFrame:
        """Every row below the header, in columns named "0", "1", ..."""

    def advice(self, name: str) -> str:
        for number, cells in enumerate(self._first_rows, 1):
            if matches(name, cells):
                return f"Row {number} holds that name: if it is the header, give {number} as `header`."
        return self.elsewhere

    def __len__(self) -> int:
        return len(self._data_rows)

    def read(self, columns: Sequence[int]) -> list[Cells]:
        rows = self._data_rows
        cells = [column if len(column) == len(rows) else column[rows] for column in self._columns(columns)]
        if codes := self._options.missing:
            return [text.set(text.str.strip_chars().is_in(codes), None) for text in cells]
        return list(cells)

    def row_labels(self, rows: Ints) -> NDArray[Any]:
        return self._data_rows[rows] + self._header + 1

    def decimal_mark(self) -> str | None:
        shown, proved = self._marks
        return next(iter(proved)) if len(shown) == len(proved) == 1 else None

    @cached_property
    def numeric(self) -> Flags:
        """The columns that hold mostly numbers."""
        _, number, word = kinds_of_cell(self._sample, len(self.names))
        return (number.sum(axis=0) >= word.sum(axis=0)) & number.any(axis=0)

    def _columns(self, columns: Sequence[int]) -> list[pl.Series]:
        return list(self.text().select(map(str, columns)).collect())

    @cached_property
    def _marks(self) -> tuple[set[str], set[str]]:
        first = self.text().head(_ROWS_OF_EVIDENCE).select(map(str, np.flatnonzero(self.numeric))).collect()
        return numerals.marks_in(column for column in first if column.str.contains("[.,][0-9]").any())

    def _to_numbers(self, text: pl.Series) -> Floats:
        return numerals.parse_leniently(text, self._options.decimal, self.decimal_mark)

    def _among(self, spans: Sequence[RowSpan], numbers: Ints, end: int | None) -> Flags:
        """Which of these rows the spans name. `end` is the last row's number, if it is known yet."""
        named = np.zeros(len(numbers), dtype=bool)
        for place, first, last in spans:
            if place and self._place and place != self._place:
                continue
            if end is not None and abs(first) > end:
                raise InputError(f"There is no row {first} in {self._label}, which has {end:,}.")
            if first < 0:
                first = last = first + 1 + (end or 0)
            named |= (numbers >= first) & (numbers <= (np.inf if last is None else last))
        return named

    def _said(self, used: Flags) -> tuple[Flags, Flags]:
        numbers = np.arange(len(used)) + self._header + 1
        end = int(numbers[used].max(initial=self._header))
        return self._among(self._options.skip, numbers, end), self._among(self._options.as_data, numbers, end)

    def _screen(self, text: pl.LazyFrame) -> Screening:
        return Screening(text, self.names, self.numeric, self._to_numbers, self._said)

    @cached_property
    def _data_rows(self) -> Ints:
        return self._find_data_rows()

    def _find_data_rows(self) -> Ints:
        rows = self._screen(self.text())
        if rows.overfull.any():
            raise InputError(
                "There are more cells than the header has names in "
                f"{self._in_words(np.flatnonzero(rows.overfull))} of {self._label}. Put quotes around any "
                'cell that holds the separator, as in "1,234", or give `header` or `skip`.'
            )
        if rows.doubtful.any():
            raise self._question(np.flatnonzero(rows.doubtful))
        if not rows.kept.any():
            raise self._no_rows()
        self.notes += [
            f"Left out {kind} in {self._in_words(at)}." for kind, at in rows.left_out.items() if len(at)
        ]
        return np.flatnonzero(rows.kept)

    def _no_rows(self) -> InputError:
        return InputError(f"There are no rows of data below the header of {self._label}.")

    def _question(self, rows: Ints) -> InputError:
        cells = ", ".join(filter(None, self.text().slice(int(rows[0]), 1).collect().row(0)))
        named = ",".join(f"{self._place}{row + self._header + 1}" for row in rows[: 10 * ROWS_NAMED].tolist())
        return InputError(
            f"In {self._label}, {self._in_words(rows)} may be a total, a summary or a header, and not data: "
            f'{quoted(cells)}. Say which: skip="{named}" to leave out, or as_data="{named}" to fit.'
        )

    def _in_words(self, rows: Ints) -> str:
        return rows_in_words((rows[:ROWS_NAMED] + self._header + 1).tolist(), len(rows))
