"""Showing from its bytes that a large CSV file is all data, so that only the columns in use are parsed."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from icselect.arrays import Flags
from icselect.data.files.totals import LABEL_FRAGMENTS, LABEL_WORD

_BLOCK = 1 << 20


@dataclass(frozen=True)
class Survey:
    data: bytes
    start: int  # of the first line below the header
    header: str  # the start of its line
    width: int
    separator: str
    quote: str | None

    def rows(self) -> int | None:
        """The number of rows, unless there is a sign of a total, a header or a row of another width.

        A long row and a short one can hide each other from this count, but not from `is_ragged`.
        """
        total = 0
        for lines in self._blocks():
            if (rows := self._rows_in(lines)) is None:
                return None
            total += rows
        return total

    def is_ragged(self) -> bool:
        for lines in self._blocks():
            ends, separators, _ = self._marks(lines)
            cell_ends = np.flatnonzero(ends | separators)
            if not ends[cell_ends[self.width - 1 :: self.width]].all():
                return True
        return False

    def _blocks(self) -> Iterator[bytes]:
        """Whole lines, each with its line end."""
        start = self.start
        while start < len(self.data):
            stop = self.data.find(b"\n", start + _BLOCK) + 1 or len(self.data)
            lines, start = self.data[start:stop], stop
            yield lines if lines.endswith(b"\n") else lines + b"\n"

    def _marks(self, lines: bytes) -> tuple[Flags, Flags, int | None]:
        """The line ends, the separators, and the number of lines if it agrees with that of the separators."""
        block = np.frombuffer(lines, np.uint8)
        ends, separators = block == ord("\n"), block == ord(self.separator)
        rows = int(np.count_nonzero(ends))
        if np.count_nonzero(separators) == rows * (self.width - 1):
            return ends, separators, rows
        if self.quote:
            quoted = np.logical_xor.accumulate(block == ord(self.quote))
            separators &= ~quoted
            if np.count_nonzero(separators) == rows * (self.width - 1) and not (ends & quoted).any():
                return ends, separators, rows
        return ends, separators, None

    def _rows_in(self, lines: bytes) -> int | None:
        ends, separators, rows = self._marks(lines)
        blank = separators if self.width > 1 else np.frombuffer(lines, np.uint8) <= ord("\r")
        if blank[:1].any() or (ends[:-1] & blank[1:]).any():  # an empty first cell
            return None
        text, header = pl.Series([lines]).cast(pl.String), pl.escape_regex(self.header)
        # The first search is the quicker, but also finds "Consumer" and "Somerset".
        said = all(text.str.contains(f"{sign}|{header}").item() for sign in (LABEL_FRAGMENTS, LABEL_WORD))
        return None if said else rows
