"""Excel and OpenDocument workbooks."""

from __future__ import annotations

import io
from collections.abc import Iterable
from functools import partial
from itertools import chain

import polars as pl
from python_calamine import CalamineSheet, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from icselect import limits
from icselect.data.files.cells import Source, reading, text_series
from icselect.data.files.header import ROWS_SAMPLED, find_header
from icselect.data.files.names import listed, locate, matches, quoted
from icselect.data.files.numerals import is_number
from icselect.data.files.sheet import Sheet
from icselect.data.files.stacked import Stacked
from icselect.data.files.workbook_size import TOO_LARGE, check_size
from icselect.errors import InputError

_EVERY_SHEET = "all"


class Worksheet(Sheet):
    def __init__(self, sheet: CalamineSheet, label: str, decimal: str | None) -> None:
        cells, label = _text_of(sheet), f"sheet {quoted(sheet.name)} of {label}"
        rows = cells.head(ROWS_SAMPLED).fill_null("").rows()
        at = find_header(rows, label)
        super().__init__(rows, at, label, decimal, top=(sheet.start or (0, 0))[0])
        self._cells = cells[at + 1 :]

    def text(self) -> pl.LazyFrame:
        return self._cells.lazy()


def open_workbook(data: bytes, label: str, sheet: str | int | None, decimal: str | None) -> Source:
    """Open the sheet or sheets asked for, or else the first visible one that holds a table."""
    with reading(f"{label} as a workbook"):
        if data.startswith(b"PK"):
            check_size(data)
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        load = partial(book.get_sheet_by_name, load_merged_cells=False)
        sheets = [entry for entry in book.sheets_metadata if entry.typ == SheetTypeEnum.WorkSheet]
        names = [entry.name for entry in sheets]
        visible = [entry.name for entry in sheets if entry.visible == SheetVisibleEnum.Visible] or names
        if sheet == _EVERY_SHEET and not matches(_EVERY_SHEET, names):
            return _every_sheet(map(load, visible), label, decimal)
        if sheet is not None:
            return Worksheet(load(names[_position(sheet, names)]), label, decimal)
        found = next(filter(_holds_a_table, map(load, visible[:-1])), None) or load(visible[-1])
        table = Worksheet(found, label, decimal)
    if others := [other for other in visible if other != found.name]:
        table.notes.append(
            f"Read sheet {quoted(found.name)} alone; `sheet` chooses another: {listed(others)}, "
            f"or {_EVERY_SHEET!r} to join those that continue the table."
        )
        table.elsewhere = f"{table.notes[0]} {table.elsewhere}".strip()
    return table


def _every_sheet(sheets: Iterable[CalamineSheet], label: str, decimal: str | None) -> Stacked:
    tables, others, cells = {}, [], 0
    for sheet in sheets:
        cells += sheet.height * sheet.width
        limits.SHEET_CELLS.check(cells, TOO_LARGE)
        try:
            table = Worksheet(sheet, label, decimal)
            if table.text().head(1).collect().is_empty():  # such as one that awaits next year's rows
                others.append(sheet.name)
            else:
                tables[sheet.name] = table
        except InputError:
            if _holds_a_table(sheet):
                raise
            others.append(sheet.name)
    if not tables:
        raise InputError(f"No sheet of {label} holds a table.")
    return Stacked(tables, others)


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
