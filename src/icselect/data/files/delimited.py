"""CSV and its relatives. Libraries decode the bytes and split the cells; nothing guesses at numbers."""

from __future__ import annotations

import io
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from icselect import limits
from icselect.arrays import Ints
from icselect.data.files import numerals
from icselect.data.files.cells import Cells, reading
from icselect.data.files.dialect import ONE_COLUMN, SEPARATORS, as_utf8, quoting, separator_of, split
from icselect.data.files.header import ROWS_SAMPLED, find_header
from icselect.data.files.sheet import Sheet
from icselect.data.files.survey import Survey
from icselect.data.files.totals import STATISTIC
from icselect.errors import InputError

_BLOCK = 1 << 18
LARGE = 1 << 20  # bytes from which it pays to show that a file has nothing to leave out


class Delimited(Sheet):
    def __init__(self, data: bytes, label: str, decimal: str | None) -> None:
        data = as_utf8(data, label)
        lines = list(islice(io.BytesIO(data), 2 * ROWS_SAMPLED))
        limits.COLUMNS.check(
            max((line.count(mark) for line in lines for mark in SEPARATORS.encode()), default=0)
        )
        with reading(f"{label} as a table"):
            head = [line.decode() for line in lines]
            self._separator = separator_of(head)
            rows, ends = split(head, self._separator)
        at = find_header(rows, label)
        self._sample = [row for row in rows[at + 1 :] if row]
        if self._separator == "\t" and {len(row) - 1 for row in self._sample if row[-1]} == {len(rows[at])}:
            rows[at].insert(0, "")  # R writes no name above its row names
        super().__init__(rows, at, label, decimal)
        self._lines_above = ends[at]
        self._start = sum(map(len, lines[: ends[at]]))
        self._data, self._quote = quoting(data, self._start, self._separator)
        header = head[ends[at] - 1].rstrip()[:40]
        self._survey = Survey(self._data, self._start, header, len(self.names), self._separator, self._quote)

    def read(self, columns: Sequence[int]) -> list[Cells]:
        with self._splitting():
            frame = self._read_plain(columns) if self._may_be_plain else None
            return super().read(columns) if frame is None else [_cells_of(frame[str(at)]) for at in columns]

    def __len__(self) -> int:
        with self._splitting():
            return self._plain_rows or super().__len__()

    def row_labels(self, rows: Ints) -> NDArray[Any]:
        return super().row_labels(rows) if self._plain_rows is None else rows + self._first_row

    def decimal_mark(self) -> str | None:
        # Where commas separate the cells, the custom is a decimal point. A lone column shows that they do
        # by quoting its commas.
        lone = self._separator == ONE_COLUMN and re.search(rb'\n"[^"\n]*,', self._data[:_BLOCK])
        return "." if (self._separator == "," or lone) and not self._marks_shown else super().decimal_mark()

    def text(self) -> pl.LazyFrame:
        return self._text

    def _splitting(self) -> Any:
        return reading(f"the cells of {self._label}; look for a stray or unclosed quote")

    @cached_property
    def _text(self) -> pl.LazyFrame:
        # A header of our own, wider than the file's, shows the rows that have too many cells.
        names = [str(at) for at in range(max([len(self.names), *map(len, self._sample)]) + 1)]
        data = b"".join([self._separator.join(names).encode(), b"\n", memoryview(self._data)[self._start :]])
        unwritten = data.count(b"\n") * len(self.names) - len(data)
        limits.SHEET_CELLS.check(unwritten, f"Most rows of {self._label} are far shorter than its header.")
        if self._quote and data.count(b'"') % 2:
            row = next((at for at, line in enumerate(io.BytesIO(data)) if line.count(b'"') % 2), 1)
            raise InputError(
                f"A quote in {self._label} is never closed: see row {row + self._first_row - 1}."
            )
        return pl.scan_csv(
            data,
            separator=self._separator,
            quote_char=self._quote,
            infer_schema=False,
            truncate_ragged_lines=True,
        )

    @cached_property
    def _may_be_plain(self) -> bool:
        return len(self._data) >= LARGE and bool(self._sample) and not self._ends_oddly()

    @cached_property
    def _plain_rows(self) -> int | None:
        """The number of rows of a large file that is all data, every row as wide as the header."""
        return self._survey.rows() if self._may_be_plain else None

    def _read_plain(self, columns: Sequence[int]) -> pl.DataFrame | None:
        last = len(self.names) - 1
        types = {last: pl.String} | {at: self._type_of(at) for at in columns}
        # polars parses on the chance that the survey, which runs meanwhile, finds nothing.
        with ThreadPoolExecutor(1) as thread:
            parsing = thread.submit(self._scan_plain, types)
            if self._plain_rows is None:
                self._may_be_plain = False
                return None
        frame = parsing.result()
        if len(frame) != self._plain_rows:
            raise InputError(f"A quote in {self._label} is not closed on its own line, and hides some rows.")
        # The separators add up, so a row can be too long only if another stops short.
        if frame[str(last)].has_nulls() and self._survey.is_ragged():
            self._plain_rows, self._may_be_plain = None, False
            return None
        return frame

    def _ends_oddly(self) -> bool:
        """Whether the last row could be a total or a note."""
        tail = self._data[-_BLOCK // 8 :].decode(errors="ignore").splitlines()[-6:]
        *above, last = [row or [""] for row in split(tail, self._separator)[0]]
        fewest = min(sum(map(bool, row)) for row in self._sample)
        if sum(map(bool, last)) < fewest or STATISTIC.match(last[0]):
            return True
        # In a total that fills its row, the first number is a sum.
        columns = [cells for cells in zip(*above, last, strict=False) if re.search("[0-9]", cells[-1])][:1]
        amounts = (numerals.rough(pl.Series(cells), self._decimal, lambda: ".") for cells in columns)
        return any(column[-1] > 100 * np.nansum(np.abs(column[:-1])) > 0 for column in amounts)

    def _type_of(self, column: int) -> Any:
        """A type that polars may parse for itself: one under which a cell has only one reading."""
        cells = [row[column] for row in self._sample if column < len(row) and row[column]]
        if all(re.fullmatch(r"0|-?[1-9][0-9]{0,14}", cell) for cell in cells):
            return pl.Int64
        pointed = all(
            re.fullmatch(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?", cell) for cell in cells
        )
        settled = self._decimal == "." or any(
            re.fullmatch(r".*\.(?!...$)[0-9]+|0\..*", cell) for cell in cells
        )
        return pl.Float64 if pointed and settled and self._decimal != "," else pl.String

    def _scan_plain(self, types: dict[int, Any]) -> pl.DataFrame:
        def scan(types: dict[int, Any]) -> pl.DataFrame:
            text = pl.scan_csv(
                self._data,
                has_header=False,
                separator=self._separator,
                quote_char=self._quote,
                skip_lines=self._lines_above,
                schema={str(at): types.get(at, pl.String) for at in range(len(self.names))},
                truncate_ragged_lines=True,
            )
            return text.select(map(str, sorted(types))).collect()

        try:
            return scan(types)
        except pl.exceptions.ComputeError:  # a later cell is not like the first ones
            return scan(dict.fromkeys(types, pl.String))


def _cells_of(column: pl.Series) -> Cells:
    if column.dtype == pl.String:
        return column
    return np.concatenate([chunk.to_numpy() for chunk in column.get_chunks()])  # quicker than polars' own
