"""How a CSV file is written: its encoding, its line ends, its separator and its quotes."""

import codecs
import csv
import re
from collections import Counter
from itertools import islice

import polars as pl

from icselect.data.files import numerals
from icselect.data.files.header import ROWS_SAMPLED
from icselect.errors import InputError

SEPARATORS = "\t;|,"  # the comma is last, because it also occurs in numbers
ONE_COLUMN = "\x1f"
# A column of names is too little text to tell one code page from another, so any other needs `encoding`.
_DETECTED = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
_BLOCK = 1 << 18


def as_utf8(data: bytes, label: str, encoding: str | None) -> tuple[bytes, str]:
    """The text in UTF-8, every line ending in a line feed, and the encoding that it had."""
    found = encoding or _encoding_of(data)
    try:
        data = data if found == "utf-8" and not encoding else data.decode(found).encode()
    except UnicodeError:
        raise InputError(f"Cannot read {label}: it is not text in {found}. Give its `encoding`.") from None
    data = data.removeprefix(codecs.BOM_UTF8).removesuffix(b"\x1a")
    if b"\0" in data:  # the padding of a fixed-width export
        data = data.replace(b"\0", b"")
    if re.search(rb"(?i)[\x01-\x08]|^\s*(?:<[?!]|<html|<table|%PDF|\[?\s*\{)", data[:1000]):
        raise InputError(f"Cannot read {label}: it is not a table of text. Save it as CSV or as a workbook.")
    if re.search(rb"\r[^\n]", data[:_BLOCK]):
        data = data.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return data, found


def _encoding_of(data: bytes) -> str:
    at = next((at for at in range(0, len(data), _BLOCK) if not data[at : at + _BLOCK].isascii()), 0)
    # The first lines that tell the encodings apart.
    lines = data[data.rfind(b"\n", 0, at) + 1 : data.find(b"\n", at + _BLOCK) + 1 or None]
    if b"\0" not in data[:2] and "\ufffd" not in lines.decode(errors="replace"):
        return "utf-8"  # which spares most files the detector's start-up
    import chardet

    found = chardet.detect(lines, max_bytes=len(lines), include_encodings=_DETECTED, compat_names=False)
    return found["encoding"] or "utf-8"


def split(lines: list[str], separator: str, most: int = ROWS_SAMPLED) -> tuple[list[list[str]], list[int]]:
    """The first rows, and how many lines have been read at the end of each."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows = [(row, reader.line_num) for row in islice(reader, most)]
    return [row for row, _ in rows], [end for _, end in rows]


def separator_of(lines: list[str], from_header: bool) -> str:
    """The separator that leaves the most numbers whole and the fewest cells with a separator inside."""
    lines = [line for line in lines if line.strip()][:60]
    whole = numerals.is_number(pl.Series(lines, dtype=pl.String)).arg_true()
    if 2 * len(whole) >= len(lines) > 0 and whole[0] and not set(SEPARATORS) & set(lines[whole[0] - 1]):
        return ONE_COLUMN  # numbers under a single name: their commas are their own

    def merit(separator: str) -> tuple[int, int]:
        rows = split(lines, separator)[0]
        cells = pl.Series([cell for row in rows for cell in row], dtype=pl.String)
        number = numerals.is_number(cells)
        unsplit = ~number & cells.str.contains(f"[{SEPARATORS}]")
        return int(number.sum()) - int(unsplit.sum()), max(Counter(map(len, rows)).values())

    def splits(separator: str) -> bool:
        if from_header and separator not in "".join(lines[:1]):
            return False
        rows = split(lines, separator)[0]
        return 3 * sum(len(row) > 1 for row in rows) > len(rows)

    return max(filter(splits, SEPARATORS), key=merit, default=ONE_COLUMN)


def quoting(data: bytes, start: int, separator: str) -> tuple[bytes, str | None]:
    """The text as polars can split it from `start`, and its quote. Where no cell opens with one, none."""
    if data.find(b'"', start) < 0:
        return data, None
    opening = f'{separator}"'.encode()
    if data.find(opening, start) < 0:
        data = data[:start] + data[start:].replace(f'{separator} "'.encode(), opening)
    opens = data.find(opening, start) >= 0 or data.find(b'\n"', start) >= 0 or data.startswith(b'"', start)
    return data, '"' if opens else None  # any other quote is an inch mark
