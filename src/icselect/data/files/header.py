"""Finding the header among the first rows of a sheet, below any title."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from icselect import limits
from icselect.arrays import Flags
from icselect.data.files.numerals import NO_NUMBER, UNIT, is_number
from icselect.errors import InputError

ROWS_SAMPLED = 200


def find_header(rows: Sequence[Sequence[str]], label: str) -> int:
    """The position of the row that names the columns."""
    width = max(map(len, rows), default=0)
    limits.COLUMNS.check(width)
    cells = pl.Series([cell for row in rows for cell in (*row, *[""] * (width - len(row)))], dtype=pl.String)
    cells = cells.str.strip_chars()

    def grid(flags: pl.Series) -> Flags:
        return flags.to_numpy().reshape(len(rows), width)

    filled, number = grid(cells != ""), grid(is_number(cells))
    word = ~number & ~grid(cells.str.to_lowercase().is_in(NO_NUMBER))
    used = np.flatnonzero(filled.any(axis=1))
    if not len(used):
        raise InputError(f"There is nothing in {label}: it is empty.")

    # The rows that hold numbers show which columns the table has. Titles and footnotes are narrower.
    body = np.flatnonzero(number.any(axis=1)) if number.any() else used
    body = body[len(body) // 3 :]
    usual = filled[body].mean(axis=0) > 0.5
    numeric = number[body].mean(axis=0) > 0.5
    to_name = np.flatnonzero(usual)[1:] if usual.sum() > 1 else usual  # a column of row labels needs no name
    caption = grid(cells.str.ends_with(":"))
    spans = filled[:, to_name].all(axis=1) & filled.any(axis=1) & (caption.sum(axis=1) != 1)
    holds_data = number[:, numeric].any(axis=1) & ~caption.any(axis=1) & spans
    named = np.flatnonzero(spans & (word | ~filled)[:, numeric].all(axis=1) & word.any(axis=1))
    # A header stands above the data, though a line of a preamble may look like data.
    data = np.flatnonzero(holds_data)
    begun = data[1:2] if not len(named) or named[0] > data[:1].max(initial=0) else data[:1]
    named = named[named < begun.min(initial=len(rows))]
    if len(named) and numeric.any():
        # A blank row ends a preamble. What follows the header directly may be units, or data.
        gaps = np.flatnonzero(~filled[: named[-1]].any(axis=1))
        named = named[named > gaps[-1]] if len(gaps) else named
        at = int(named[np.argmax(filled[named].sum(axis=1))])
        for below in named[named > at].tolist():
            if filled[below].sum() != filled[at].sum() or not _is_title(rows, at, below):
                break
            at = below
        return at
    # Some names are numbers, or some columns have none.
    first = used[np.argmax(filled[used].sum(axis=1) >= min(usual.sum(), max(2, usual.sum() / 2)))]
    if not word[first].any():
        raise InputError(f"There is no header in {label}: add a first row that names the columns.")
    return int(first)


def _is_title(rows: Sequence[Sequence[str]], at: int, below: int) -> bool:
    """Whether a row as wide as the table stands above a row that is neither data nor units."""
    later = {cell for row in rows[below + 1 :] for cell in row}
    names = [cell for cell in rows[below] if cell]
    data_like = any(cell in later or re.search("[0-9]", cell) or UNIT.fullmatch(cell) for cell in names)
    # One or two words could as well be a row of data with a stray word, so they need a phrase above them.
    return (len(names) > 2 or " " in rows[at][0].strip()) and not data_like
