"""Measuring a zipped workbook first, since its reader allocates the whole rectangle around the cells."""

import io
import re
import zipfile
from collections.abc import Iterator
from typing import IO

import polars as pl

from icselect import limits
from icselect.errors import InputError

TOO_LARGE = "Delete any stray cells far from the table, or save the sheet as CSV."
_XLSX_CELL = r"<(?:[^\s<>:]+:)?c\s"
_ODS_TAG = r"<table:(?:table|table-row|(?:covered-)?table-cell)(?:\s[^>]*)?>"


def check_size(data: bytes) -> None:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        parts = archive.infolist()
        limits.UNPACKED_BYTES.check(sum(part.file_size for part in parts), TOO_LARGE)
        if not any(re.search("workbook|content.xml", part.filename) for part in parts):
            raise InputError("This is a zip archive, not a workbook. Unpack it first.")
        for part in parts:
            # Reading each part to its end also shows that it is no larger than it declares.
            with archive.open(part) as stream:
                measure = _ods_cells if part.filename == "content.xml" else _xlsx_cells
                limits.SHEET_CELLS.check(measure(_whole_tags(stream)), TOO_LARGE)


def column_number(letters: str) -> int:
    return sum((ord(letter) - 64) * 26**at for at, letter in enumerate(letters[::-1]))


def _whole_tags(stream: IO[bytes]) -> Iterator[pl.Series]:
    """Blocks of XML that cut no tag, each as the one cell of a column."""
    rest = b""
    while block := stream.read(1 << 20):
        whole, end, rest = (rest + block).rpartition(b">")
        yield pl.Series([(whole + end).decode("latin-1")])
        rest = rest[-(1 << 16) :]


def _xlsx_cells(blocks: Iterator[pl.Series]) -> int:
    height = width = 0
    for block in blocks:
        filled = block.str.replace_all(f"{_XLSX_CELL}[^>]*/>", "")  # the others have only a style
        cells = filled.str.extract_all(rf"""{_XLSX_CELL}(?:[^>]*?\s)?r=["'][A-Za-z]+[0-9]+""")[0]
        if not len(cells):
            continue
        up_to_row = cells.str.strip_chars_end("0123456789")
        height = max(height, int(cells.str.strip_prefix(up_to_row).cast(pl.Float64).to_numpy().max()))
        columns = up_to_row.unique().str.extract("([A-Za-z]{1,8})$").str.to_uppercase().unique()
        width = max([width, *map(column_number, columns)])
    return height * width


def _ods_cells(blocks: Iterator[pl.Series]) -> int:
    """Runs of like rows and cells are stored once, with a count. Empty runs at the edge cost nothing."""
    cells = height = width = row = column = 0
    for block in blocks:
        for kind, count in _ods_runs(block):
            if kind == "table":
                cells, height, width, row = cells + height * width, 0, 0, 0
            elif kind == "row":
                row, column = row + int(count), 0
            else:
                column += int(count)
                if kind == "filled":
                    height, width = row, max(width, column)
    return cells + height * width


def _ods_runs(block: pl.Series) -> Iterator[tuple[str, float]]:
    """Each run of tags of one kind, and how many rows or cells it stands for."""
    tag = pl.first()
    kind = (
        pl.when(tag.str.starts_with("<table:table-row"))
        .then(pl.lit("row"))
        .when(tag.str.contains(r"^<table:table[\s>]"))
        .then(pl.lit("table"))
        .when(tag.str.contains("value|formula"))
        .then(pl.lit("filled"))
        .otherwise(pl.lit("empty"))
    )
    count = tag.str.extract(r"""-repeated=["']([0-9]{1,30})""").cast(pl.Float64).fill_null(1)
    tags = block.str.extract_all(_ODS_TAG)[0].to_frame().select(kind=kind, count=count)
    runs = tags.group_by(run=pl.col("kind").rle_id(), maintain_order=True)
    return runs.agg(pl.first("kind"), pl.sum("count")).drop("run").iter_rows()
