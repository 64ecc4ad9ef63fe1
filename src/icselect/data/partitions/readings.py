"""One reading of each text column for all partitions: its levels, or its number format.

Partitions report their spellings. The ordinary reader then judges those as if they were the column.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import polars as pl

from icselect import limits
from icselect.arrays import Flags, Floats, Ints
from icselect.data.files import numerals, words
from icselect.data.files.cells import Cells, Factor, as_text
from icselect.data.files.censored_cells import without_inequalities
from icselect.data.files.gap_signs import NIL, NOT_DETECTED
from icselect.data.partitions.excerpt import Excerpt
from icselect.data.table import DataTable
from icselect.errors import InputError

_MOST_SPELLINGS = 20_000
_WEIGHED_CELLS = 200_000  # spellings are judged in their true proportions, on about this many cells


@dataclass(frozen=True, eq=False)
class Spellings:
    """A column's distinct cells or, where there are too many, a few of each shape."""

    firsts: Excerpt  # the first row with each, as text
    counts: Ints
    complete: bool
    textual: bool
    declared: tuple[tuple[Any, ...], ...]  # each list of levels that a partition declares
    marks: frozenset[str]
    ordered: bool

    @classmethod
    def of(cls, excerpt: Excerpt, name: str) -> Spellings:
        cells = excerpt.cells[name]
        column = pl.Series(cells.codes if isinstance(cells, Factor) else cells).rename("cell")
        found = _distinct(column.to_frame().with_row_index("place").with_columns(count=pl.lit(1, pl.Int64)))
        complete = len(found) <= _MOST_SPELLINGS
        if not complete:
            found = _shapes(found) if isinstance(cells, pl.Series) else found.head(100)
        firsts = replace(excerpt, cells={name: cells}).take(found["place"].to_numpy().astype(np.intp))
        return cls(
            replace(firsts, cells={name: as_text(firsts.cells[name])}),
            found["count"].to_numpy(),
            complete,
            isinstance(cells, pl.Series),
            (cells.levels,) if isinstance(cells, Factor) else (),
            frozenset(filter(None, [excerpt.mark])),
            isinstance(cells, Factor) and cells.order is not None,
        )

    def are_ones_and_zeros(self, name: str, decimal: str | None) -> bool:
        try:
            column = DataTable(self.firsts, decimal).column(name)
        except InputError:
            return False
        return not (self.declared or isinstance(column, Factor)) and bool(
            np.isin(np.nan_to_num(column), (0, 1)).all()
        )

    def __add__(self, other: Spellings) -> Spellings:
        firsts = self.firsts + other.firsts
        columns = {"cell": next(iter(firsts.cells.values())), "count": np.append(self.counts, other.counts)}
        found = _distinct(pl.DataFrame(columns).with_row_index("place"))
        complete = self.complete and other.complete and len(found) <= _MOST_SPELLINGS
        found = found if complete else _shapes(found)
        return Spellings(
            firsts.take(found["place"].to_numpy().astype(np.intp)),
            found["count"].to_numpy(),
            complete,
            self.textual or other.textual,
            tuple(dict.fromkeys([*self.declared, *other.declared])),
            self.marks | other.marks,
            self.ordered and other.ordered,
        )


def _distinct(cells: pl.DataFrame) -> pl.DataFrame:
    return cells.group_by("cell").agg(pl.col("place").min(), pl.col("count").sum()).sort("place")


def _shapes(found: pl.DataFrame) -> pl.DataFrame:
    """Numbers that differ only in their digits show the same format. Zeros can tell, so they are kept."""
    shape = pl.col("cell").str.replace_all("([0-9])[0-9]{4,}", "${1}1111").str.replace_all("[1-9]", "1")
    return found.filter(pl.int_range(pl.len()).over(shape) < 40).head(_MOST_SPELLINGS)


@dataclass(frozen=True, eq=False)
class ColumnFormat:
    # What a covariate makes of the column. "plain" is numbers whatever the use.
    kind: Literal["plain", "numbers", "flags", "levels"]
    spellings: pl.Series
    factor: Factor | None  # the level of each spelling; None if there are too many
    mark: str | None = None
    doubt: str | None = None  # why it has no one number format
    notes: tuple[str, ...] = ()
    codes: bool = False  # whole numbers stored as text
    declared: bool = False  # the levels have an order of their own


def format_of(name: str, found: Spellings, decimal: str | None, labels: bool) -> ColumnFormat | None:
    """None for a column of stored numbers, unless they are `labels`, as those of a binary response can be."""
    if not (found.textual or found.declared or labels):
        return None
    text = as_text(found.firsts.cells[name])
    firsts = replace(found.firsts, mark=next(iter(found.marks)) if len(found.marks) == 1 else None, notes=())
    mark, doubt, plain = _number_format(name, firsts, decimal)
    if found.declared and not found.textual:
        levels = _declared_order(found.declared)
        codes = _look_up(text, as_text(Factor(np.arange(len(levels)), levels)), np.arange(len(levels)))
        factor = Factor(codes, levels, order=levels if found.ordered else None)
        return ColumnFormat("levels", text, factor.take(slice(None)), mark, doubt, declared=True)

    repeats = np.ceil(found.counts * min(1, _WEIGHED_CELLS / found.counts.sum())).astype(np.intp)
    table = DataTable(firsts.take(np.arange(len(firsts)).repeat(repeats)), decimal or mark)
    kind: Any = "numbers"
    try:
        if isinstance(table.column(name), Factor) or labels:
            kind = "levels"
        elif words.is_logical(text):
            kind = "flags"
    except InputError:  # the partitions will name the rows, if the column is used so
        pass
    factor = table.factor(name)
    if kind == "numbers" and plain and not any(isinstance(level, str) for level in factor.levels):
        kind = "plain"
    own = Factor(factor.codes[np.cumsum(repeats) - 1], factor.levels) if found.complete else None
    return ColumnFormat(
        kind, text, own, mark, doubt, tuple(table.notes), found.textual and table.holds_codes(name)
    )


def _number_format(name: str, firsts: Excerpt, decimal: str | None) -> tuple[str | None, str | None, bool]:
    """The decimal mark, or why there is none; and whether every cell is a number or missing."""
    text, sides = without_inequalities(as_text(firsts.cells[name]))
    censored = sides is not None or text.str.strip_chars().str.to_lowercase().is_in(NIL + NOT_DETECTED).any()
    try:
        plain = not (DataTable(firsts, decimal)._parse(name, text).stray.any() or censored)
        return decimal or numerals.decimal_mark(text.str.strip_chars(), lambda: firsts.mark), None, plain
    except InputError as error:
        return None, str(error), False


def _declared_order(lists: tuple[tuple[Any, ...], ...]) -> tuple[Any, ...]:
    """A list of every level decides. Partitions that each found their own sort them, and so do we."""
    levels = tuple(dict.fromkeys(level for own in lists for level in own))
    for own in lists:
        if len(own) == len(levels):
            return own
    comparable = len({isinstance(level, str) for level in levels}) == 1
    if comparable and all(list(own) == sorted(own) for own in lists):
        return tuple(sorted(levels))
    return levels


def _look_up(cells: Cells, spellings: pl.Series, codes: Ints) -> Ints:
    if isinstance(cells, np.ndarray):
        values, places = np.unique(cells, return_inverse=True)
        return _look_up(as_text(values), spellings, codes)[places]
    if isinstance(cells, Factor):
        levels = as_text(Factor(np.arange(len(cells.levels)), cells.levels))
        return np.append(_look_up(levels, spellings, codes), -1)[cells.codes]
    if not len(spellings):
        return np.full(len(cells), -1)
    return cells.replace_strict(spellings, pl.Series(codes), default=-1, return_dtype=pl.Int64).to_numpy()


@dataclass(frozen=True, eq=False)
class SettledTable(DataTable):
    """Some rows, read as the whole table would be. A factor has all its levels, present here or not."""

    readings: Mapping[str, ColumnFormat] = field(default_factory=dict)

    def column(self, name: str) -> Floats | Factor:
        reading, cells = self.readings.get(self.resolve(name)), self._cells(name)
        if reading is not None and reading.kind == "levels":
            return self.factor(name)
        if reading is None or not isinstance(cells, pl.Series):
            return super().column(name)
        return self.flags(name) if reading.kind == "flags" else self._wordless(name, self._parse(name, cells))

    def factor(self, name: str) -> Factor:
        reading = self.readings.get(self.resolve(name))
        if reading is None or reading.kind == "plain":
            return super().factor(name)
        if reading.factor is None:
            raise InputError(
                f"Too many levels in column {self.resolve(name)!r}: over {_MOST_SPELLINGS:,} spellings, and "
                f"the limit is {limits.FACTOR_LEVELS.most:,} levels in one factor. Group them, or leave the "
                "column out if it only identifies rows."
            )
        self._notes.extend(reading.notes)
        codes = _look_up(self._cells(name), reading.spellings, reading.factor.codes)
        return replace(reading.factor, codes=codes)

    def declares_levels(self, name: str) -> bool:
        reading = self.readings.get(self.resolve(name))
        return reading is not None and reading.declared

    def describe_rows(self, rows: Ints | Flags | list[int]) -> str:
        assert isinstance(self._origin, Excerpt)
        places = np.arange(len(self)) if self._rows is None else self._rows
        self._origin.named = places[np.asarray(rows)] if len(rows) else places[:0]
        return super().describe_rows(rows)

    def _parse(self, name: str, text: pl.Series) -> numerals.Parsed:
        reading = self.readings.get(self.resolve(name))
        if reading is not None and reading.doubt:
            raise InputError(reading.doubt)
        return DataTable._parse(self if reading is None else replace(self, _decimal=reading.mark), name, text)


def settled_table(
    excerpt: Excerpt, readings: Mapping[str, ColumnFormat], decimal: str | None
) -> SettledTable:
    """Plain columns become numbers at once, so that files which store them differently can be joined."""
    cells = dict(excerpt.cells)
    for name, own in cells.items():
        if name in readings and readings[name].kind == "plain" and isinstance(own, pl.Series):
            cells[name] = SettledTable(excerpt, decimal, readings=readings).numbers(name)
    return SettledTable(replace(excerpt, cells=cells), decimal, readings=readings)
