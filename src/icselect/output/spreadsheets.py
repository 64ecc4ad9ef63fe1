"""Tables as CSV, and sections as an Excel workbook. Numbers are unrounded, and text is never a formula."""

import csv
import io
import math
import re
from collections.abc import Sequence

from icselect.errors import InputError
from icselect.output.section import Cell, Section, Table

_FORMULA_START = re.compile(r"\s*[=+\-@]|[\t\r]")
_SHEET_NAME_LENGTH = 31
_SHEET_ROWS, _SHEET_COLUMNS = 1_048_576, 16_384  # past these, XlsxWriter drops cells without an error


def csv_text(table: Table) -> str:
    buffer = io.StringIO()
    csv.writer(buffer).writerows(map(_csv_cell, row) for row in (table.columns, *table.rows()))
    return buffer.getvalue()


def _csv_cell(cell: Cell) -> Cell:
    if isinstance(cell, str) and _FORMULA_START.match(cell):
        return "'" + cell  # a spreadsheet would run it
    return None if cell != cell else cell


def _require_room(name: str, table: Table) -> None:
    if len(table) >= _SHEET_ROWS or len(table.columns) > _SHEET_COLUMNS:
        raise InputError(
            f"The table {name!r} has {len(table):,} rows and {len(table.columns):,} columns, and an Excel "
            f'sheet holds {_SHEET_ROWS - 1:,} and {_SHEET_COLUMNS:,}. Save it as CSV, with table="{name}".'
        )


def workbook(sections: Sequence[Section]) -> bytes:
    """One sheet for each table, with its headings in the first row, and one sheet for all the sentences."""
    import xlsxwriter

    for section in sections:
        if section.table is not None:
            _require_room(section.key, section.table)
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"in_memory": True}) as book:
        bold, wrapped = book.add_format({"bold": True}), book.add_format({"text_wrap": True, "valign": "top"})
        tables = [(section.key, section.table) for section in sections if section.table is not None]
        said = [(section.title, sentence) for section in sections for sentence in section.notes]
        words = Table({"section": [title for title, _ in said], "text": [text for _, text in said]})
        if said:
            tables.insert(1, ("verdict", words))
        for name, table in tables:
            sheet = book.add_worksheet(name[:_SHEET_NAME_LENGTH])
            for column, heading in enumerate(table.columns):
                sheet.write_string(0, column, heading, bold)
                for row, cell in enumerate(table.cells(heading), start=1):
                    if cell is None or cell != cell or cell == "":
                        continue
                    if isinstance(cell, str) or math.isinf(cell):
                        sheet.write_string(row, column, str(cell))
                    else:
                        sheet.write(row, column, cell)
            sheet.freeze_panes(1, table.labels)
            if table is words:
                sheet.set_column(0, 0, 28, wrapped)
                sheet.set_column(1, 1, 110, wrapped)
            else:
                sheet.autofit()
    return buffer.getvalue()
