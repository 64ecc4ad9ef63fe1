"""Finding the header among the first rows of a sheet, below any title.

A wrong choice loses no row silently: the names that the user asks for are then not found.
"""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from icselect import limits
from icselect.arrays import Flags
from icselect.data.files.names import normal
from icselect.data.files.numerals import NO_NUMBER, UNIT, is_number
from icselect.errors import InputError

ROWS_SAMPLED = 200


def kinds_of_cell(rows: Sequence[Sequence[str]], width: int) -> tuple[Flags, Flags, Flags]:
    """By row and column, the cells that hold anything, a number, and a word."""
    limits.COLUMNS.check(width)
    padded = [cell for row in rows for cell in (*row[:width], *[""] * (width - len(row)))]
    cells = pl.Series(padded, dtype=pl.String).str.strip_chars()
    number = is_number(cells)
    kinds = (cells != "", number, ~number & ~cells.str.to_lowercase().is_in(NO_NUMBER))
    filled, numbers, words = (flags.to_numpy().reshape(len(rows), width) for flags in kinds)
    return filled, numbers, words


def find_header(rows: Sequence[Sequence[str]], label: str) -> int:
    """The position of the row that names the columns."""
    filled, number, word = kinds_of_cell(rows, max(map(len, rows), default=0))
    used = np.flatnonzero(filled.any(axis=1))
    if not len(used):
        raise InputError(f"There is nothing in {label}: it is empty.")

    # The rows that hold numbers show which columns the table has. Titles and footnotes are narrower.
    body = np.flatnonzero(number.any(axis=1)) if number.any() else used
    body = body[len(body) // 3 :]
    usual, numeric = filled[body].mean(axis=0) > 0.5, number[body].mean(axis=0) > 0.5
    to_name = np.flatnonzero(usual)[1:] if usual.sum() > 1 else usual  # a column of row labels needs no name
    captions = np.array([len(re.findall(r"(?m): *$", "\n".join(row))) == 1 for row in rows])
    spans = filled[:, to_name].all(axis=1) & filled.any(axis=1) & ~captions
    data = np.flatnonzero(number[:, numeric].any(axis=1) & spans)
    named = np.flatnonzero(spans & (word | ~filled)[:, numeric].all(axis=1) & word.any(axis=1))
    first = int(used[np.argmax(filled[used].sum(axis=1) >= min(usual.sum(), max(2, usual.sum() / 2)))])
    if _numbers_the_columns([list(filter(None, row))[-max(2, numeric.sum()) :] for row in rows[first:][:2]]):
        return first
    # A header stands above most of the data, though a line of a preamble may look like data.
    named = named[np.searchsorted(data, named) < len(data) / 2].tolist()
    if not named:  # there are no numbers, or some columns have no name
        if not word[first].any():
            raise InputError(
                f'There is no header in {label}. Give its row as `header`, or header="none" if it has none.'
            )
        return first
    at = named[0]
    for below in named[1:]:
        ends_preamble = not filled[below - 1].any() or filled[below].sum() > filled[at].sum()
        # Two words could as well be a row of data with a stray word, unless what is above is no header.
        title = filled[below].sum() > 2 or " " in rows[at][0].strip() or data[0] < at or below > named[1]
        above_data = title and not ((at < data) & (data < below)).any()
        if (ends_preamble or above_data or word[below, numeric].sum() > 1) and _could_be_names(
            rows, below, ends_preamble
        ):
            at = below
    return at


def _numbers_the_columns(rows: Sequence[Sequence[str]]) -> bool:
    """Whether the first row is 0, 1, 2, ..., or is years in order, as the second is not."""
    years = [all(re.fullmatch(r"\s*(?:1[89]|20)[0-9]{2}\s*", cell) for cell in row) for row in rows]
    in_order = years == [True, False] and len(set(np.sign(np.diff(list(map(int, rows[0])))))) == 1
    return len(set(rows[0])) > 1 and (in_order or list(rows[0]) == list(map(str, range(len(rows[0])))))


def _could_be_names(rows: Sequence[Sequence[str]], at: int, digits: bool) -> bool:
    """Names differ, they are no units, and no other row has them in the same column."""
    names = {(column, normal(cell)) for column, cell in enumerate(rows[at]) if cell.strip()}
    if len({name for _, name in names}) < len(names):
        return False
    if any(UNIT.fullmatch(cell) or (not digits and re.search("[0-9]", cell)) for cell in rows[at]):
        return False
    others = (pair for row in (*rows[:at], *rows[at + 1 :]) for pair in enumerate(row))
    return not any((column, normal(cell)) in names for column, cell in others)
