"""Excel and OpenDocument workbooks."""

from __future__ import annotations

import io
import zipfile
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import chain

import polars as pl
from python_calamine import CalamineSheet, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from icselect import limits
from icselect.data.files.cells import Cells, Source, reading, text_series
from icselect.data.files.header import ROWS_SAMPLED
from icselect.data.files.names import listed, locate, matches, quoted
from icselect.data.files.numerals import is_number
from icselect.data.files.read_options import ReadOptions
from icselect.data.files.sheet import Sheet
from icselect.data.files.stacked import Stacked
from icselect.data.files.unsaved_formulas import unsaved_formulas
from icselect.data.files.workbook_size import TOO_LARGE, check_size, column_number
from icselect.errors import InputError

_EVERY_SHEET = "all"


class Worksheet(Sheet):
    def __init__(
        self, sheet: CalamineSheet, data: bytes, label: str, options: ReadOptions, place: str = ""
    ) -> None:
        top, left = sheet.start or (0, 0)
        unsaved = (
            unsaved_formulas(zipfile.ZipFile(io.BytesIO(data)), sheet.name) if data.startswith(b"PK") else []
        )
        self._unsaved = [(column_number(cell.column) - 1 - left, cell) for cell in unsaved]
        cells = _text_of(sheet)
        for column, cell in self._unsaved:
            if cell.totals_its_column and 0 <= column < cells.width and top < cell.row <= top + cells.height:
                cells[cell.row - 1 - top, column] = None
        rows: list[list[str]] = [[] for _ in range(top)]
        rows += list(map(list, cells.head((options.header or 0) + ROWS_SAMPLED).fill_null("").rows()))
        super().__init__(rows, f"sheet {quoted(sheet.name)} of {label}", options, place)
        self._cells = pl.concat([cells.clear(top), cells])[self._header :]

    def text(self) -> pl.LazyFrame:
        return self._cells.lazy()

    def read(self, columns: Sequence[int]) -> list[Cells]:
        for column, cell in self._unsaved:
            if column in columns and not cell.totals_its_column and self._holds_data(cell.row):
                raise InputError(
                    f"Column {quoted(self.names[column])} of {self._label} holds a formula with no saved "
                    f"value, in {cell.column}{cell.row}. Open the workbook in a spreadsheet, and save it."
                )
        return super().read(columns)

    def _holds_data(self, row: int) -> bool:
        return row - self._header - 1 in self._data_rows


def open_workbook(data: bytes, label: str, options: ReadOptions) -> Source:
    """Open the sheet or sheets asked for, or else the first visible one that holds a table."""
    with reading(f"{label} as a workbook"):
        if data.startswith(b"PK"):
            check_size(data)
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        load = partial(book.get_sheet_by_name, load_merged_cells=False)
        table_in = partial(Worksheet, data=data, label=label, options=options)
        sheets = [entry for entry in book.sheets_metadata if entry.typ == SheetTypeEnum.WorkSheet]
        names = [entry.name for entry in sheets]
        visible = [entry.name for entry in sheets if entry.visible == SheetVisibleEnum.Visible] or names
        if options.sheet == (_EVERY_SHEET,) and not matches(_EVERY_SHEET, names):
            return _joined(map(load, visible), table_in, label, chosen=False)
        if chosen := list(dict.fromkeys(names[_position(sheet, names)] for sheet in options.sheet)):
            return (
                _joined(map(load, chosen), table_in, label, True) if chosen[1:] else table_in(load(chosen[0]))
            )
        found = next(filter(_holds_a_table, map(load, visible[:-1])), None) or load(visible[-1])
        table = table_in(found)
    if others := [other for other in visible if other != found.name]:
        table.notes.append(
            f"Read sheet {quoted(found.name)} alone; `sheet` chooses another: {listed(others)}, "
            f"or {_EVERY_SHEET!r} to join those that continue the table."
        )
        table.elsewhere = f"{table.notes[0]} {table.elsewhere}".strip()
    return table


def _joined(
    sheets: Iterable[CalamineSheet], table_in: Callable[..., Sheet], label: str, chosen: bool
) -> Stacked:
    tables, others, cells = {}, [], 0
    for sheet in sheets:
        cells += sheet.height * sheet.width
        limits.SHEET_CELLS.check(cells, TOO_LARGE)
        try:
            table = table_in(sheet, place=f"{sheet.name}!")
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
    return Stacked(tables, others, chosen)


def _position(sheet: str, names: list[str]) -> int:
    if sheet.isdecimal() and not matches(sheet, names):
        if not 1 <= int(sheet) <= len(names):
            raise InputError(f"There is no sheet {sheet}. Counting from 1, the sheets are {listed(names)}.")
        return int(sheet) - 1
    return locate(sheet, names, "sheet")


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
