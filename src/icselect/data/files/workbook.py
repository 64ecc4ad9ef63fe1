"""Excel and OpenDocument workbooks."""

from __future__ import annotations

import io
from itertools import chain

import polars as pl
from python_calamine import CalamineSheet, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from icselect import limits
from icselect.data.files.cells import reading, text_series
from icselect.data.files.header import ROWS_SAMPLED, find_header
from icselect.data.files.names import listed, locate, matches, quoted
from icselect.data.files.numerals import is_number
from icselect.data.files.sheet import Sheet
from icselect.data.files.workbook_size import TOO_LARGE, check_size
from icselect.errors import InputError


class Worksheet(Sheet):
    def __init__(self, cells: pl.DataFrame, top: int, label: str, decimal: str | None) -> None:
        rows = cells.head(ROWS_SAMPLED).fill_null("").rows()
        at = find_header(rows, label)
        super().__init__(rows[at], top + at, label, decimal)
        self._cells = cells[at + 1 :]

    def text(self) -> pl.LazyFrame:
        return self._cells.lazy()


def open_workbook(data: bytes, label: str, sheet: str | int | None, decimal: str | None) -> Worksheet:
    """Open the sheet asked for, or else the first visible one that holds a table."""
    with reading(f"{label} as a workbook"):
        if data.startswith(b"PK"):
            check_size(data)
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        sheets = [entry for entry in book.sheets_metadata if entry.typ == SheetTypeEnum.WorkSheet]
        names = [entry.name for entry in sheets]
        visible = [entry.name for entry in sheets if entry.visible == SheetVisibleEnum.Visible] or names
        choices = visible if sheet is None else [names[_position(sheet, names)]]
        for name in choices:
            found = book.get_sheet_by_name(name, load_merged_cells=False)
            if name == choices[-1] or _holds_a_table(found):
                break
        cells = _text_of(found)
    table = Worksheet(cells, (found.start or (0, 0))[0], f"sheet {quoted(name)} of {label}", decimal)
    if sheet is None and (others := [other for other in visible if other != name]):
        table.notes.append(f"Read sheet {quoted(name)}; `sheet` chooses another: {listed(others)}.")
        table.elsewhere = f"{table.notes[0]} {table.elsewhere}"
    return table


def _position(sheet: str | int, names: list[str]) -> int:
    if str(sheet).isdecimal() and not matches(str(sheet), names):
        if not 1 <= int(sheet) <= len(names):
            raise InputError(f"There is no sheet {sheet}. Counting from 1, the sheets are {listed(names)}.")
        return int(sheet) - 1
    return locate(str(sheet), names, "sheet")


def _text_of(sheet: CalamineSheet, most: int | None = None) -> pl.DataFrame:
    limits.SHEET_CELLS.check(sheet.height * sheet.width, TOO_LARGE)
    cells = list(chain.from_iterable(sheet.to_python(nrows=most, preserve_errors=True, empty_as_none=True)))
    if CellError in set(map(type, cells)):
        cells = [cell.value if isinstance(cell, CellError) else cell for cell in cells]
    text = text_series(cells).replace("", None)
    return pl.DataFrame({str(at): text.gather_every(sheet.width, at) for at in range(sheet.width)})


def _holds_a_table(sheet: CalamineSheet) -> bool:
    """A cover sheet has no column of numbers."""
    return any(is_number(column).sum() > 2 for column in _text_of(sheet, ROWS_SAMPLED))
