"""Finding the formulas of an .xlsx sheet that were written by a program, and never calculated.

The workbook's reader gives such a cell as empty or as 0, which would be no limit or no deductible.
"""

import re
import zipfile
from typing import NamedTuple
from xml.etree import ElementTree

import polars as pl

_FORMULA = r'<c r="([A-Z]+)([0-9]+)"([^>]*)><f[^>]*?(?:/>|>([^<]*)</f>)(?:<v>([^<]+))?'


class UnsavedFormula(NamedTuple):
    column: str
    row: int
    totals_its_column: bool


def unsaved_formulas(archive: zipfile.ZipFile, sheet: str) -> list[UnsavedFormula]:
    if not {"xl/workbook.xml", "xl/_rels/workbook.xml.rels"} <= set(archive.namelist()):
        return []
    book, links = (archive.read(f"xl/{part}") for part in ("workbook.xml", "_rels/workbook.xml.rels"))
    own = [tag for tag in ElementTree.fromstring(book).iterfind(".//{*}sheet") if tag.get("name") == sheet]
    ids = {value for tag in own for key, value in tag.items() if key.endswith("}id")}
    targets = [link.attrib["Target"] for link in ElementTree.fromstring(links) if link.get("Id") in ids]
    xml = b"".join(archive.read(target[1:] if target[0] == "/" else f"xl/{target}") for target in targets)
    if not re.search(b"<f[ >/]", xml):
        return []
    found = (
        pl.Series([xml.decode()]).str.extract_all(_FORMULA)[0].str.extract_groups(_FORMULA).struct.unnest()
    )
    column, row, attributes, formula, value = map(pl.nth, range(5))
    # XlsxWriter saves 0 for every formula, and asks for all to be calculated when the workbook is opened.
    placeholder = (value == "0").all().over(column) & bool(re.search(b'fullCalcOnLoad="(1|true)"', book))
    unsaved = pl.when(value.is_null()).then(~attributes.str.contains('t="str"')).otherwise(placeholder)
    summed = formula.str.extract(r"(?i)^(?:SUM|SUBTOTAL|AVERAGE)\((?:[0-9]+,)?\$?([A-Z]+)\$?[0-9]+:")
    totals = (summed == column) & (formula.str.extract(r":\$?([A-Z]+)\$?[0-9]+\)$") == column)
    cells = found.filter(unsaved).select(column, row.cast(pl.Int64), totals.fill_null(False).alias("totals"))
    return [UnsavedFormula(*cell) for cell in cells.rows()]
