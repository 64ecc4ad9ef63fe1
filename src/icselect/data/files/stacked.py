"""Several sheets of a workbook as one table, such as a listing with a sheet for each year."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from icselect.arrays import Ints
from icselect.data.files.cells import Cells, Source, as_text
from icselect.data.files.names import listed, locate, matches, quoted
from icselect.data.files.sheet import Sheet

SHEET_COLUMN = "sheet"


class Stacked(Source):
    """The sheets that share most of the longest one's columns, which are matched by name."""

    typed = False

    def __init__(self, tables: Mapping[str, Sheet], others: Sequence[str]) -> None:
        self._shared = max(
            tables.values(), key=lambda table: table.text().select(pl.len()).collect().item()
        ).names
        names = [name for name in self._shared if name]
        self._sheets = {
            sheet: table
            for sheet, table in tables.items()
            if 2 * sum(bool(matches(name, table.names)) for name in names) > len(names)
        }
        self.names = self._shared if matches(SHEET_COLUMN, names) else (*self._shared, SHEET_COLUMN)
        read = ", ".join(f"{quoted(sheet)} ({len(table):,} rows)" for sheet, table in self._sheets.items())
        left = [sheet for sheet in (*others, *tables) if sheet not in self._sheets]
        remarks = {sheet: " ".join(table.notes) for sheet, table in self._sheets.items()}
        self.notes = [
            f"Read as one table the sheets {read}.",
            *([f"Left out the sheets that do not hold that table: {listed(left)}."] if left else []),
            *(f"Sheet {quoted(sheet)}: {said}" for sheet, said in remarks.items() if said),
        ]

    def __len__(self) -> int:
        return sum(map(len, self._sheets.values()))

    def read(self, columns: Sequence[int]) -> list[Cells]:
        return [pl.concat([self._part(sheet, at).rename("") for sheet in self._sheets]) for at in columns]

    def row_labels(self, rows: Ints) -> NDArray[Any]:
        return self._labels[rows]

    def decimal_mark(self) -> str | None:
        marks = {table.decimal_mark() for table in self._sheets.values()} - {None}
        return marks.pop() if len(marks) == 1 else None

    def _part(self, sheet: str, column: int) -> pl.Series:
        table = self._sheets[sheet]
        if column == len(self._shared):
            return pl.Series([sheet] * len(table))
        at = locate(self.names[column], table.names, advice=lambda _: f"That is in sheet {quoted(sheet)}.")
        return as_text(table.read([at])[0])

    @cached_property
    def _labels(self) -> NDArray[Any]:
        """As a spreadsheet refers to them: "2021!17"."""
        rows = {sheet: table.row_labels(np.arange(len(table))) for sheet, table in self._sheets.items()}
        return np.array([f"{sheet}!{row}" for sheet in rows for row in rows[sheet].tolist()], dtype=object)
