"""Excel and OpenDocument workbooks."""

from __future__ import annotations

import io
import re
import zipfile
from collections.abc import Iterator
from typing import IO, Any

import polars as pl
from python_calamine import CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from icselect import limits
from icselect.data.files.cells import cell_text, reading
from icselect.data.files.header import ROWS_SAMPLED, find_header
from icselect.data.files.names import listed, locate, matches, quoted
from icselect.data.files.numerals import is_number
from icselect.data.files.sheet import Sheet
from icselect.errors import InputError

_TOO_LARGE = "Delete any stray cells far from the table, or save the sheet as CSV."
_XLSX_CELL = r"""<(?:\w+:)?c\s[^>]*?\br=["']([A-Za-z]+[0-9]+)["'](?:[^>]*[^/>])?>"""
_ODS_TAG = re.compile(rb"<table:(table|table-row|(?:covered-)?table-cell)(\s[^>]*)?>")


class Worksheet(Sheet):
    def __init__(self, rows: list[list[str]], top: int, label: str, decimal: str | None) -> None:
        at = find_header(rows[:ROWS_SAMPLED], label)
        super().__init__(rows[at], top + at, label, decimal)
        schema = {str(column): pl.String for column in range(len(self.names))}
        below = [[cell or None for cell in row] for row in rows[at + 1 :]]
        self._cells = pl.DataFrame(below, schema=schema, orient="row")

    def text(self) -> pl.LazyFrame:
        return self._cells.lazy()


def open_workbook(data: bytes, label: str, sheet: str | int | None, decimal: str | None) -> Worksheet:
    """Open the sheet asked for, or else the first visible one that holds a table."""
    with reading(f"{label} as a workbook"):
        if data.startswith(b"PK"):
            _check_size(data)
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        sheets = [entry for entry in book.sheets_metadata if entry.typ == SheetTypeEnum.WorkSheet]
        names = [entry.name for entry in sheets]
        visible = [entry.name for entry in sheets if entry.visible == SheetVisibleEnum.Visible] or names
        if sheet is None:
            name = next((name for name in visible[:-1] if _holds_a_table(book, name)), visible[-1])
        else:
            name = names[_position(sheet, names)]
        cells = book.get_sheet_by_name(name, load_merged_cells=False)
        rows = _text_of(cells)
    table = Worksheet(rows, (cells.start or (0, 0))[0], f"sheet {quoted(name)} of {label}", decimal)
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


def _text_of(cells: Any, most: int | None = None) -> list[list[str]]:
    limits.SHEET_CELLS.check(cells.height * cells.width, _TOO_LARGE)
    return [
        [cell.value if isinstance(cell, CellError) else cell_text(cell) or "" for cell in row]
        for row in cells.to_python(nrows=most, preserve_errors=True)
    ]


def _holds_a_table(book: CalamineWorkbook, name: str) -> bool:
    """A cover sheet has no column of numbers."""
    columns = zip(*_text_of(book.get_sheet_by_name(name, load_merged_cells=False), ROWS_SAMPLED), strict=True)
    return any(is_number(pl.Series(column)).sum() > 2 for column in columns)


def _check_size(data: bytes) -> None:
    """The reader allocates the whole rectangle around a sheet's cells, so it is measured beforehand."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        parts = archive.infolist()
        limits.UNPACKED_BYTES.check(sum(part.file_size for part in parts), _TOO_LARGE)
        if not any(re.search("workbook|content.xml", part.filename) for part in parts):
            raise InputError("This is a zip archive, not a workbook. Unpack it first.")
        for part in parts:
            # Reading each part to its end also shows that it is no larger than it declares.
            with archive.open(part) as stream:
                measure = _ods_cells if part.filename == "content.xml" else _xlsx_cells
                limits.SHEET_CELLS.check(measure(stream), _TOO_LARGE)


def _whole_tags(stream: IO[bytes]) -> Iterator[bytes]:
    rest = b""
    while block := stream.read(1 << 22):
        whole, end, rest = (rest + block).rpartition(b">")
        yield whole + end
        rest = rest[-(1 << 16) :]


def _xlsx_cells(stream: IO[bytes]) -> int:
    height = width = 0
    for block in _whole_tags(stream):
        cells = pl.Series([block.decode("latin-1")]).str.extract_all(_XLSX_CELL)[0].str.extract(_XLSX_CELL)
        for letters in cells.str.strip_chars_end("0123456789").str.to_uppercase().unique():
            width = max(
                width, sum((ord(letter) - 64) * 26**at for at, letter in enumerate(letters[:8][::-1]))
            )
        height = max(height, int(cells.str.extract("([0-9]+)").cast(pl.Float64).max() or 0))
    return height * width


def _ods_cells(stream: IO[bytes]) -> int:
    """Runs of like rows and cells are stored once, with a count. Empty runs at the edge cost nothing."""
    cells = height = width = row = column = 0
    for block in _whole_tags(stream):
        for tag, attributes in _ODS_TAG.findall(block):
            repeated = re.search(rb"""-repeated=["']([0-9]+)""", attributes)
            count = int(repeated[1]) if repeated else 1
            if tag == b"table":
                cells, height, width, row = cells + height * width, 0, 0, 0
            elif tag == b"table-row":
                row, column = row + count, 0
            else:
                column += count
                if b"value" in attributes or b"formula" in attributes:
                    height, width = row, max(width, column)
    return cells + height * width
