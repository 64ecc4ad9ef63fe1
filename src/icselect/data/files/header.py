"""Finding the header among the first rows of a sheet, below any title."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from icselect import limits
from icselect.arrays import Flags, Ints
from icselect.data.files.names import normal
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
    if usual.sum() <= 2 and numeric.any():
        for at in named[::-1].tolist():
            if _follows_pairs(rows, at, np.flatnonzero(usual & ~numeric), filled, holds_data):
                return at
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
    names = [cell for cell in rows[below] if cell]
    # One or two words could as well be a row of data with a stray word, so they need a phrase above them.
    return (len(names) > 2 or " " in rows[at][0].strip()) and _could_be_names(names, rows[below + 1 :])


def _follows_pairs(
    rows: Sequence[Sequence[str]], at: int, labels: Ints, filled: Flags, holds_data: Flags
) -> bool:
    """Whether a row of words heads a narrow table, below pairs such as "Currency, EUR" that are as wide.

    It might instead be a row of data with a stray word. It shares no name with any rival above, so a mistake
    here leaves a column unfound, and never reads a wrong one.
    """
    above, data = filled[:at].sum(axis=1), at + np.flatnonzero(holds_data[at:])
    if above.max(initial=0) != 2 or len(data) <= max(1, holds_data[:at].sum()):
        return False
    others = [row for place, row in enumerate(rows) if place > at or (place < at and not holds_data[place])]
    if not _could_be_names([cell for cell in rows[at] if cell], others):
        return False
    if not above[-1] or not len(labels) or ((above == 2) & ~holds_data[:at]).sum() > 1:
        return True
    # A name is unlike the labels below it where those are codes or dates, or recur.
    below = [rows[row][labels[0]] for row in data.tolist() if filled[row, labels[0]]]
    return all(re.search("[0-9]", label) for label in below) or 2 * len(set(below)) <= len(below)


def _could_be_names(cells: Sequence[str], other_rows: Sequence[Sequence[str]]) -> bool:
    if any(re.search("[0-9]", cell) or UNIT.fullmatch(cell) for cell in cells):
        return False
    others = {cell for row in other_rows for cell in row if not re.search("[0-9]", cell)}
    return set(map(normal, cells)).isdisjoint(map(normal, others))
