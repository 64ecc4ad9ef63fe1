"""CSV and its relatives. Libraries decode the bytes and split the cells; nothing guesses at numbers."""

from __future__ import annotations

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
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
from icselect.data.files.header import ROWS_SAMPLED, find_header
from icselect.data.files.sheet import Sheet
from icselect.data.files.totals import LABEL_FRAGMENTS, LABEL_WORD, STATISTIC
from icselect.errors import InputError
from icselect.threads import in_parallel

_SEPARATORS = "\t;|,"  # the comma is last, because it also occurs in numbers
_ONE_COLUMN = "\x1f"
_BLOCK = 1 << 18
LARGE = 1 << 20  # bytes from which it pays to show that a file has nothing to leave out


class Delimited(Sheet):
    def __init__(self, data: bytes, label: str, decimal: str | None) -> None:
        data = _as_utf8(data, label)
        if re.search(rb"\r[^\n]", data[:_BLOCK]):
            data = data.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        lines = list(islice(io.BytesIO(data), 2 * ROWS_SAMPLED))
        limits.COLUMNS.check(
            max((line.count(mark) for line in lines for mark in _SEPARATORS.encode()), default=0)
        )
        with reading(f"{label} as a table"):
            head = [line.decode() for line in lines]
            self._separator = _separator_of(head)
            rows, ends = _split(head, self._separator)
        at = find_header(rows, label)
        self._sample = [row for row in rows[at + 1 :] if row]
        if self._separator == "\t" and {len(row) - 1 for row in self._sample if row[-1]} == {len(rows[at])}:
            rows[at].insert(0, "")  # R writes no name above its row names
        super().__init__(rows, at, label, decimal)
        self._data = data
        self._lines_above = ends[at]
        self._start = sum(map(len, lines[: ends[at]]))
        self._header_line = head[ends[at] - 1].rstrip()[:40]

    def read(self, columns: Sequence[int]) -> list[Cells]:
        with self._splitting():
            if self._plain_rows is None:
                return super().read(columns)
            try:
                frame = self._scan_plain({at: self._type_of(at) for at in columns})
            except pl.exceptions.ComputeError:  # a later cell is not like the first ones
                frame = self._scan_plain(dict.fromkeys(columns, pl.String))
            return [_cells_of(column) for column in frame]

    def __len__(self) -> int:
        with self._splitting():
            return self._plain_rows or super().__len__()

    def row_labels(self, rows: Ints) -> NDArray[Any]:
        return super().row_labels(rows) if self._plain_rows is None else rows + self._first_row

    def decimal_mark(self) -> str | None:
        # Where commas separate the cells, the custom is a decimal point. A lone column shows that they do
        # by quoting its commas.
        lone = self._separator == _ONE_COLUMN and re.search(rb'\n"[^"\n]*,', self._data[:_BLOCK])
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
        opening, quotes = f'{self._separator}"'.encode(), b'"' in data
        if quotes and opening not in data:
            data = data.replace(f'{self._separator} "'.encode(), opening)
        # Where no cell opens with a quote, a quote is an inch mark.
        quotes = quotes and (opening in data or b'\n"' in data)
        if quotes and data.count(b'"') % 2:
            row = next((at for at, line in enumerate(io.BytesIO(data)) if line.count(b'"') % 2), 1)
            raise InputError(
                f"A quote in {self._label} is never closed: see row {row + self._first_row - 1}."
            )
        return pl.scan_csv(
            data,
            separator=self._separator,
            quote_char='"' if quotes else None,
            infer_schema=False,
            truncate_ragged_lines=True,
        )

    @cached_property
    def _plain_rows(self) -> int | None:
        """The number of rows of a large file that is all data, every row as wide as the header."""
        if len(self._data) < LARGE or not self._sample or self._ends_oddly():
            return None
        blocks = in_parallel(self._survey, range(self._start, len(self._data), LARGE))
        line_ends, separators, oddities = np.sum(list(blocks), axis=0).tolist()
        rows = line_ends + (not self._data.endswith(b"\n"))
        return rows if not oddities and separators == rows * (len(self.names) - 1) else None

    def _survey(self, at: int) -> tuple[int, int, bool]:
        """A block's line ends and separators, and whether it has a total, a header or a blank first cell."""
        # Whole lines, from the line end before the first of them.
        start, stop = (self._data.find(b"\n", edge - 1) % (len(self._data) + 1) for edge in (at, at + LARGE))
        lines = self._data[start : stop + 1]
        block = np.frombuffer(lines, np.uint8)
        ends, separators = block == ord("\n"), block[1:] == ord(self._separator)
        blank = separators if len(self.names) > 1 else block[1:] <= ord("\r")
        text, header = pl.Series([lines]).cast(pl.String), pl.escape_regex(self._header_line)
        # The first search is the quicker, but also finds "Consumer" and "Somerset".
        said = all(text.str.contains(f"{sign}|{header}").item() for sign in (LABEL_FRAGMENTS, LABEL_WORD))
        return (
            int(np.count_nonzero(ends[1:])),
            int(np.count_nonzero(separators)),
            said or (ends[:-1] & blank).any(),
        )

    def _ends_oddly(self) -> bool:
        """Whether the last row could be a total or a note."""
        tail = self._data[-_BLOCK // 8 :].decode(errors="ignore").splitlines()[-6:]
        *above, last = [row or [""] for row in _split(tail, self._separator)[0]]
        if sum(map(bool, last)) < min(sum(map(bool, row)) for row in self._sample) or STATISTIC.match(
            last[0]
        ):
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
        schema = {str(at): types.get(at, pl.String) for at in range(len(self.names))}
        text = pl.scan_csv(
            self._data,
            has_header=False,
            separator=self._separator,
            skip_lines=self._lines_above,
            schema=schema,
        )
        frame = text.select(map(str, types)).collect()
        if len(frame) != self._plain_rows:
            raise InputError(f"A quote in {self._label} is not closed on its own line, and hides some rows.")
        return frame


def _cells_of(column: pl.Series) -> Cells:
    if column.dtype == pl.String:
        return column
    return np.concatenate([chunk.to_numpy() for chunk in column.get_chunks()])  # quicker than polars' own


def _as_utf8(data: bytes, label: str) -> bytes:
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or b"\0" in data[:2]
    if wide or not data.isascii():
        from charset_normalizer import from_bytes

        # Narrow text is judged on the first whole lines that tell the encodings apart.
        at = next((at for at in range(0, len(data), _BLOCK) if not data[at : at + _BLOCK].isascii()), 0)
        lines = data[data.rfind(b"\n", 0, at) + 1 : data.find(b"\n", at + _BLOCK) + 1 or None]
        known = ["utf_16", "utf_16_le", "utf_16_be"] if wide else ["utf_8", "cp1252"]
        found = from_bytes(
            data if wide else lines, cp_isolation=known, threshold=1.0, preemptive_behaviour=False
        )
        if not found:
            raise InputError(f"Cannot read {label}: it is not text in UTF-8, UTF-16 or Windows-1252.")
        # Bytes that are valid UTF-8 are almost never anything else.
        if not any("utf_8" in match.could_be_from_charset for match in found):
            data = data.decode(found[0].encoding, errors="replace").encode()
    data = data.removeprefix(codecs.BOM_UTF8).removesuffix(b"\x1a")
    if b"\0" in data:  # the padding of a fixed-width export
        data = data.replace(b"\0", b"")
    if re.search(rb"(?i)[\x01-\x08]|^\s*(?:<[?!]|<html|<table|%PDF|\[?\s*\{)", data[:1000]):
        raise InputError(f"Cannot read {label}: it is not a table of text. Save it as CSV or as a workbook.")
    return data


def _split(lines: list[str], separator: str) -> tuple[list[list[str]], list[int]]:
    """The first rows, and how many lines have been read at the end of each."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows = [(row, reader.line_num) for row in islice(reader, ROWS_SAMPLED)]
    return [row for row, _ in rows], [end for _, end in rows]


def _separator_of(lines: list[str]) -> str:
    """The separator that leaves the most numbers whole and the fewest cells with a separator inside."""
    lines = [line for line in lines if line.strip()][:60]
    whole = numerals.is_number(pl.Series(lines, dtype=pl.String)).arg_true()
    if 2 * len(whole) >= len(lines) > 0 and whole[0] and not set(_SEPARATORS) & set(lines[whole[0] - 1]):
        return _ONE_COLUMN  # numbers under a single name: their commas are their own

    def merit(separator: str) -> tuple[int, int]:
        rows = _split(lines, separator)[0]
        cells = pl.Series([cell for row in rows for cell in row], dtype=pl.String)
        number = numerals.is_number(cells)
        unsplit = ~number & cells.str.contains(f"[{_SEPARATORS}]")
        return int(number.sum()) - int(unsplit.sum()), max(Counter(map(len, rows)).values())

    def splits(separator: str) -> bool:
        return 3 * sum(len(row) > 1 for row in _split(lines, separator)[0]) > len(lines)

    return max(filter(splits, _SEPARATORS), key=merit, default=_ONE_COLUMN)
