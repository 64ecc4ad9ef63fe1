"""CSV and its relatives. Libraries decode the bytes and split the cells; nothing guesses at numbers."""

from __future__ import annotations

import io
import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from inspect import signature
from itertools import islice
from typing import Any

import numpy as np
import polars as pl

from icselect import limits
from icselect.arrays import Ints
from icselect.data.files.cells import Cells, reading
from icselect.data.files.dialect import ONE_COLUMN, SEPARATORS, as_utf8, quoting, separator_of, split
from icselect.data.files.header import ROWS_SAMPLED
from icselect.data.files.read_options import ReadOptions
from icselect.data.files.screening import FOOT_ROWS
from icselect.data.files.sheet import Sheet
from icselect.errors import InputError

# Older versions of polars fill the columns that a file lacks without being asked.
_PADDED: Any = {"missing_columns": "insert"} if "missing_columns" in signature(pl.scan_csv).parameters else {}
_BLOCK = 1 << 18
LARGE = 1 << 20  # bytes from which it pays to parse only a few columns, each as its own type


class Delimited(Sheet):
    def __init__(self, data: bytes, label: str, options: ReadOptions, place: str = "") -> None:
        data, encoding = as_utf8(data, label, options.encoding)
        above = max((options.header or 0) - 1, 0)
        lines = list(islice(io.BytesIO(data), above + 2 * ROWS_SAMPLED))
        limits.COLUMNS.check(
            max((line.count(mark) for line in lines for mark in SEPARATORS.encode()), default=0)
        )
        with reading(f"{label} as a table; check its `encoding`"):
            head = [line.decode() for line in lines]
            self._separator = separator_of(head[above:], bool(options.header))
            rows, ends = split(head, self._separator, above + ROWS_SAMPLED)
        super().__init__(rows, label, options, place)
        if self._separator == "\t" and {len(row) - 1 for row in self._sample if row[-1]} == {len(self.names)}:
            self.names = ("", *self.names)  # R writes no name above its row names
        if not encoding.startswith("utf-8"):
            unsure = " If its letters look wrong, give `encoding`." if encoding == "cp1252" else ""
            self.notes.append(f"Read {label} as {encoding}.{unsure}")
            self.elsewhere = f"{self.notes[0]} {self.elsewhere}".strip()
        # One column more than the file's shows the rows that have too many cells.
        self._width = max([len(self.names), *map(len, self._sample)]) + 1
        self._lines_above = [0, *ends][self._header]
        self._start = sum(map(len, lines[: self._lines_above]))
        self._data, self._quote = quoting(data, self._start, self._separator)
        self._large = len(self._data) >= LARGE and bool(self._sample) and options.missing is None
        self._parsed: dict[int, pl.Series] = {}

    def text(self, types: Mapping[int, Any] | None = None) -> pl.LazyFrame:
        return pl.scan_csv(
            self._data,
            has_header=False,
            skip_lines=self._lines_above,
            separator=self._separator,
            quote_char=self._quote,
            schema={str(at): (types or {}).get(at, pl.String) for at in range(self._width)},
            truncate_ragged_lines=True,
            raise_if_empty=False,
            **_PADDED,
        )

    def read(self, columns: Sequence[int]) -> list[Cells]:
        if self._large and "_data_rows" not in vars(self):
            self._parse([*columns, *self._probes])  # in one pass
        return list(map(_cells_of, super().read(columns)))

    def decimal_mark(self) -> str | None:
        # Commas between the cells go with a decimal point, and semicolons with a decimal comma. A lone
        # column shows that commas separate by quoting its own.
        lone = self._separator == ONE_COLUMN and re.search(rb'\n"[^"\n]*,', self._data[:_BLOCK])
        if (self._separator == "," or lone) and "," not in self._marks[0]:
            return "."
        mark = super().decimal_mark()
        return None if (mark, self._separator) == (".", ";") else mark

    def commas_may_list(self) -> bool:
        return self._separator == "," and bool(self._quote) and len(self._marks[0]) == 2

    def _splitting(self) -> Any:
        return reading(f"the cells of {self._label}; look for a stray or unclosed quote, or give `encoding`")

    def _columns(self, columns: Sequence[int]) -> list[pl.Series]:
        self._parse(columns)
        return [self._parsed.pop(at) for at in columns]

    def _parse(self, columns: Sequence[int]) -> None:
        if types := {at: self._type_of(at) for at in sorted(set(columns) - self._parsed.keys())}:
            with self._splitting():
                try:
                    frame = self.text(types).select(map(str, types)).collect()
                except pl.exceptions.ComputeError:  # a later cell is not like the first ones
                    frame = self.text().select(map(str, types)).collect()
            self._parsed.update(zip(types, frame, strict=True))

    def _type_of(self, column: int) -> Any:
        """A type that polars may parse for itself: one under which a cell has only one reading."""
        if not self._large or column >= len(self.names) or not self.numeric[column]:
            return pl.String
        cells = "".join(f"{row[column]}\n" for row in self._sample if column < len(row) and row[column])
        if re.fullmatch(r"(?:(?:0|-?[1-9][0-9]{0,14})\n)+", cells):
            return pl.Int64
        pointed = re.fullmatch(r"(?:-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?\n)+", cells)
        settled = self._options.decimal == "." or re.search(r"(?m)\.(?!...$)[0-9]+$|^0\.", cells)
        return pl.Float64 if pointed and settled and self._options.decimal != "," else pl.String

    def _find_data_rows(self) -> Ints:
        if self._start == len(self._data):
            raise self._no_rows()
        with self._splitting():
            lines = self._count("\n") + (not self._data.endswith(b"\n"))
            unwritten = lines * len(self.names) - len(self._data)
            limits.SHEET_CELLS.check(
                unwritten, f"Most rows of {self._label} are far shorter than its header."
            )
            if self._quote:
                self._check_quotes(lines)
            if self._large and self._is_all_data():
                return np.arange(len(self._parsed[0]))
            return super()._find_data_rows()

    def _check_quotes(self, lines: int) -> None:
        """A cell may hold line ends, but where every line is a whole row, an open quote would hide rows."""
        odd = self._count('"') % 2
        self._parse([] if odd else [0])
        separators = lines * (len(self.names) - 1)
        hides = not odd and len(self.names) > 1 and len(self._parsed[0]) < lines
        if odd or (hides and self._count(self._separator) == separators):
            below = enumerate(io.BytesIO(self._data[self._start :]), self._header + 1)
            row = next((row for row, line in below if line.count(b'"') % 2), self._header + 1)
            raise InputError(f"A quote in {self._label} is never closed: see row {row}.")

    def _count(self, mark: str) -> int:
        """Of a character below the header. NumPy is several times quicker than bytes.count."""
        text, starts = np.frombuffer(self._data, np.uint8), range(self._start, len(self._data), _BLOCK)
        return sum(int(np.count_nonzero(text[at : at + _BLOCK] == ord(mark))) for at in starts)

    @cached_property
    def _probes(self) -> tuple[int, int, int]:
        """The first column, the one most like an amount, and the first beyond the header."""

        def likeness(at: int) -> tuple[bool, bool, bool, int]:
            cells = [row[at] for row in self._sample if at < len(row)]
            return self.numeric[at], at > 0, self._type_of(at) != pl.String, len(set(cells))

        return 0, max(range(len(self.names)), key=likeness), len(self.names)

    def _is_all_data(self) -> bool:
        """Whether a long file shows no sign of any other row: at its ends, or in the columns of `_probes`."""
        if self._options.skip or self._options.as_data or self._width > len(self.names) + 1:
            return False
        tail = self._data[-_BLOCK:].decode(errors="ignore").split("\n")[1:][-FOOT_ROWS:]
        ends = [
            (*row, *[""] * self._width)[: self._width]
            for row in self._sample + split(tail, self._separator)[0]
        ]
        screened = self._screen(pl.LazyFrame(ends, list(map(str, range(self._width))), orient="row"))
        if screened.summaries or screened.doubtful.any() or any(map(len, screened.left_out.values())):
            return False
        self._parse(self._probes)
        first, amounts, beyond = (self._parsed[at] for at in self._probes)
        if first.dtype == pl.String and self._type_of(0) != pl.String:
            first = first.cast(pl.Float64, strict=False)
        if first.has_nulls() or beyond.null_count() < len(beyond):
            return False
        if first.dtype == pl.String:
            near = first.filter(first.str.starts_with(" ") | first.str.starts_with(self.names[0] or " "))
            if near.str.strip_chars().is_in(["", self.names[0]]).any():
                return False
        # The first total equals the sum of all the rows above it, and a stale one at the end comes near.
        numbers = self._to_numbers(amounts) if amounts.dtype == pl.String else _cells_of(amounts)
        sizes, head = np.abs(numbers), len(self._sample)
        np.fmax(sizes, 0, out=sizes)
        large = head + np.flatnonzero(sizes[head:] > 0.85 * sizes[:head].sum())
        shares = sizes[large] / np.fmax(
            np.add.reduceat(sizes, np.append(0, large), dtype=float)[:-1].cumsum(), 1e-100
        )
        return not ((np.abs(shares - 1) < 1e-4) | ((shares > 0.85) & (large >= len(sizes) - FOOT_ROWS))).any()


def _cells_of(column: Any) -> Any:
    if column.dtype == pl.String:
        return column
    return np.concatenate([chunk.to_numpy() for chunk in column.get_chunks()])  # quicker than polars' own
