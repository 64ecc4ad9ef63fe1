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
from icselect.errors import InputError

SHEET_COLUMN = "sheet"


def _continuing(tables: Mapping[str, Sheet]) -> dict[str, Sheet]:
    """The sheets that hold the longest one's table: those that share most of the narrower one's names."""
    longest = max(tables, key=lambda sheet: tables[sheet].text().select(pl.len()).collect().item())
    names = list(filter(None, tables[longest].names))
    found = {}
    for sheet, table in tables.items():
        shared = sum(bool(matches(name, table.names)) for name in names)
        if 2 * shared > len(names) or shared == len(names):
            found[sheet] = table
        elif 2 * shared > sum(map(bool, table.names)):
            raise InputError(
                f"Sheet {quoted(sheet)} has only {shared} of the {len(names)} columns of {quoted(longest)}, "
                "so may continue its table or summarise it. List the sheets to join in `sheet`."
            )
    return found


class Stacked(Source):
    """Columns are matched by name. One that a sheet lacks is missing there."""

    typed = False

    def __init__(self, tables: Mapping[str, Sheet], others: Sequence[str], chosen: bool) -> None:
        """Unless the user has `chosen` the tables, only those that continue the longest are read."""
        every_sheet, tables = [*others, *tables], tables if chosen else _continuing(tables)
        self._sheets, self._chosen, self.names = tables, chosen, ()
        for table in tables.values():
            self.names += tuple(name for name in table.names if name and not matches(name, self.names))
            self.missing = table.missing
        self._own = len(self.names)
        self.names += () if matches(SHEET_COLUMN, self.names) else (SHEET_COLUMN,)
        read = ", ".join(f"{quoted(sheet)} ({len(table):,} rows)" for sheet, table in tables.items())
        self.notes: list[str] = [f"Read as one table the sheets {read}."]
        if left := [sheet for sheet in every_sheet if sheet not in tables]:
            self.notes.append(f"Left out the sheets that do not hold that table: {listed(left)}.")
        self.notes += [
            f"Sheet {quoted(sheet)}: {note}" for sheet, table in tables.items() for note in table.notes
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
        table, name = self._sheets[sheet], self.names[column]
        if column == self._own:
            return pl.Series([sheet] * len(table))
        if matches(name, table.names):
            return as_text(table.read([locate(name, table.names)])[0])
        for other in self._sheets.values():
            for at in matches(name, other.names[: len(table.names)]):
                rival = table.names[at]
                renamed = rival and not matches(rival, other.names) and table.numeric[at] == other.numeric[at]
                if renamed and not self._chosen:
                    raise InputError(
                        f"Sheet {quoted(sheet)} has {quoted(rival)} where another has {quoted(name)}. If "
                        "they are one column, give it one name. If not, list the sheets in `sheet`."
                    )
        self.notes.append(f"Sheet {quoted(sheet)} has no column {quoted(name)}, so it is missing there.")
        return pl.Series([None] * len(table), dtype=pl.String)

    @cached_property
    def _labels(self) -> NDArray[Any]:
        """As a spreadsheet refers to them: "2021!17"."""
        rows = {sheet: table.row_labels(np.arange(len(table))) for sheet, table in self._sheets.items()}
        return np.array([f"{sheet}!{row}" for sheet in rows for row in rows[sheet].tolist()], dtype=object)
