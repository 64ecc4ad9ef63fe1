"""One view of any file or frame: named columns, read as the kind of thing that each is used for."""

from __future__ import annotations

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from icselect.arrays import Flags, Floats, Ints
from icselect.data.files.cells import Cells, Factor, Source, as_text, as_written
from icselect.data.files.frames import open_frame
from icselect.data.files.names import ROWS_NAMED, listed, locate, matches, quoted, rows_in_words
from icselect.data.files.read_options import LAYOUT_OPTIONS, ReadOptions
from icselect.data.files.where import Condition, Where, conditions
from icselect.errors import InputError
from icselect.threads import require_polars_threads

if TYPE_CHECKING:
    import polars as pl

    from icselect.data.files.numerals import Parsed

__all__ = ["DataTable", "Factor", "ReadOptions", "Where", "open_table", "read"]

_NO_OPTIONS = ReadOptions()
_CELLS_COMPARED = 4096


def read(data: Any, **options: Any) -> DataTable:
    """Open a file with options, to give wherever rows are asked for: to `predict` or `quantities`, say.

    Parameters
    ----------
    data
        A file's path.
    **options
        `sheet`, `header`, `skip`, `as_data`, `encoding`, `decimal` and `missing`, as for `severity`.

    Examples
    --------
    >>> import icselect as ics
    >>> len(ics.read(ics.example("santiago"), skip="2-5"))
    30
    """
    return open_table(data, ReadOptions.of(**options))


def files_behind(data: Any) -> tuple[Path, ...]:
    """The file, if any, that these rows come from, so that saving a result never overwrites it."""
    path = data.path if isinstance(data, DataTable) else data
    return (
        (Path(path).expanduser().absolute(),) if isinstance(path, str | os.PathLike) and path != "-" else ()
    )


def open_table(data: Any, options: ReadOptions = _NO_OPTIONS, *, where: Where | None = None) -> DataTable:
    """Open a file's path ("-" is standard input), a pandas, polars or pyarrow table, or a dict of columns."""
    if isinstance(data, str | os.PathLike):
        from icselect.data.files.opening import open_file

        path = None if data == "-" else Path(os.path.expanduser(data))
        name = "standard input" if path is None else path.name
        table = DataTable(open_file(path, name, options), options.decimal, name, path)
    else:
        options.refuse(("sheet", "encoding", *LAYOUT_OPTIONS), "the path of a file or a workbook")
        table = data if isinstance(data, DataTable) else DataTable(open_frame(data))
        table = replace(table, _decimal=options.decimal or table._decimal, _notes=list(table._notes))
    return table._select(where) if where is not None else table


@dataclass(frozen=True, eq=False)
class DataTable:
    """Columns are read on first use. Every writable array handed out is the caller's own."""

    _origin: Source
    _decimal: str | None = None
    source: str | None = None
    path: Path | None = None
    where: tuple[str, ...] = ()
    _rows: Ints | None = None  # positions in the origin; None for all of them
    _loaded: dict[int, Cells] = field(default_factory=dict, repr=False)
    _snapshots: dict[int, bytes] = field(default_factory=dict, repr=False)
    _notes: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self._origin) if self._rows is None else len(self._rows)

    @property
    def names(self) -> tuple[str, ...]:
        return self._origin.names

    @property
    def notes(self) -> list[str]:
        """What reading did to the data so far, in plain sentences."""
        return list(dict.fromkeys([*self._origin.notes, *self._notes]))

    def has(self, name: str) -> bool:
        return bool(matches(name, self.names))

    def resolve(self, name: str) -> str:
        """The column's name as the table spells it."""
        return self.names[self._locate(name)]

    def load(self, names: Iterable[str]) -> None:
        """Read these columns in one pass."""
        wanted = sorted({self._locate(name) for name in names} - self._loaded.keys())
        if wanted:
            self._loaded.update(zip(wanted, self._origin.read(wanted), strict=True))
            self._snapshots.update((at, _snapshot(self._loaded[at])) for at in wanted)

    def require_unchanged(self) -> None:
        """Numbers share the user's memory, so a late read must not trust rows that were overwritten since."""
        for at, snapshot in self._snapshots.items():
            if _snapshot(self._loaded[at]) != snapshot:
                raise InputError(
                    f"Column {quoted(self.names[at])} was changed in place after the fit, so the data no "
                    "longer match the fitted rows. Fit again, or change a copy of the data."
                )

    def take(self, rows: slice | Ints | Flags) -> DataTable:
        """Some of the rows, which keep their labels in messages."""
        return replace(self, _rows=(np.arange(len(self)) if self._rows is None else self._rows)[rows])

    def unselected(self) -> DataTable:
        """Every row, as before `where`."""
        return replace(self, _rows=None, where=())

    def alongside(self, other: DataTable) -> DataTable:
        """Another table, cut to our rows if it has as many as we had before `where`."""
        whole = self.where and self._rows is not None and len(other) == len(self._origin) != len(self)
        return replace(other, _rows=self._rows) if whole else other

    def labels(self) -> NDArray[Any]:
        """What the user calls each row: its number in a file, its pandas index label, or its position."""
        return self._origin.row_labels(np.arange(len(self)) if self._rows is None else self._rows)

    def describe_rows(self, rows: Ints | Flags | list[int]) -> str:
        """The first of these rows in the user's terms: "rows 3, 17, 20"."""
        at = np.asarray(rows)
        at = np.flatnonzero(at) if at.dtype == bool else at.astype(np.intp)
        first = at[:ROWS_NAMED] if self._rows is None else self._rows[at[:ROWS_NAMED]]
        return rows_in_words(self._origin.row_labels(first).tolist(), len(at))

    def numbers(self, name: str) -> Floats:
        """A column that must be numbers. NaN is missing."""
        cells = self._quantities(name)
        return cells.astype(float) if isinstance(cells, np.ndarray) else self._numbers(name, cells)

    def bounds(self, name: str) -> Floats:
        """Upper bounds: numbers, with infinity for "unlimited"."""
        cells = self._quantities(name)
        if isinstance(cells, np.ndarray):
            return cells.astype(float)
        from icselect.data.files.words import UNBOUNDED

        return self._numbers(name, cells.str.replace(UNBOUNDED, "inf"), 'numbers or "unlimited"')

    def amounts(self, name: str) -> tuple[Floats, Floats | None]:
        """Amounts and, if any is written as "<0.8" or ">100", on which side each lies: −1, 0 or 1."""
        cells = self._quantities(name)
        if isinstance(cells, np.ndarray):
            return cells.astype(float), None
        from icselect.data.files.censored_cells import without_inequalities

        with suppress(InputError):  # plain numbers need no search for signs
            return self._numbers(name, cells), None
        text, sides = without_inequalities(cells)
        advice = "Write a value beyond a limit of detection with that limit, as in <0.8. "
        return self._numbers(name, text, advice=advice), sides

    def counts(self, name: str) -> tuple[Floats, Flags | None]:
        """Counts and, if there are any, the rows written as "5+"."""
        cells = self._quantities(name)
        if isinstance(cells, np.ndarray):
            return cells.astype(float), None
        from icselect.data.files.words import open_ended

        text, or_more = open_ended(cells)
        return self._numbers(name, text), or_more if or_more.any() else None

    def flags(self, name: str) -> Floats:
        """Yes as 1 and no as 0. NaN is missing."""
        cells = self._cells(name)
        expected = "yes or no (or 1 and 0, or true and false)"
        if isinstance(cells, np.ndarray):
            values = cells.astype(float)
        else:
            from icselect.data.files.words import yes_no_as_digits

            values = self._numbers(name, yes_no_as_digits(as_text(cells)), expected)
        if (other := (values != 0) & (values != 1) & ~np.isnan(values)).any():
            raise self._fault(name, f"must hold {expected}", other)
        return values

    def column(self, name: str) -> Floats | Factor:
        """A covariate: levels, or numbers that may be a read-only view of the user's own."""
        cells = self._cells(name)
        if isinstance(cells, np.ndarray):
            view = np.asarray(cells, dtype=float).view()
            view.flags.writeable = False
            return view
        if isinstance(cells, Factor):
            return cells
        from icselect.data.files import words

        if words.holds_no_number(cells):
            return self.flags(name) if words.is_logical(cells) else self._levels(name, cells)
        if words.are_labels(cells):
            return self._levels(name, cells)
        parsed = self._parse(name, cells)
        if parsed.stray.any() and not words.meant_as_numbers(cells, parsed):
            return self._levels(name, cells)
        return self._wordless(name, parsed)

    def factor(self, name: str) -> Factor:
        """Any column as levels."""
        cells = self._cells(name)
        if isinstance(cells, Factor):
            return cells
        if isinstance(cells, np.ndarray):
            return _numeric_levels(cells)
        from icselect.data.files.words import are_spelt_as_codes, holds_no_number

        if holds_no_number(cells) or are_spelt_as_codes(cells):
            return self._levels(name, cells)
        try:
            factor = _numeric_levels(self._numbers(name, cells))
        except InputError:
            return self._levels(name, cells)
        spellings = cells.filter(factor.codes >= 0)
        return (
            self._levels(name, cells)
            if self._origin.typed and spellings.n_unique() > len(factor.levels)
            else factor
        )

    def holds_codes(self, name: str) -> bool:
        """Whether whole numbers are stored as text, by a source that could have stored them as numbers."""
        if not self._origin.typed or isinstance(self._unselected_cells(name), np.ndarray | Factor):
            return False
        from icselect.data.files.words import are_codes

        return are_codes(as_text(self._cells(name)))

    def declares_levels(self, name: str) -> bool:
        """Whether the source gives the column's levels an order of its own, as a Categorical does."""
        return isinstance(self._unselected_cells(name), Factor)

    def days_in_unit(self, name: str) -> float:
        """A duration is a number of days, unless its file has another unit."""
        return self._origin.days_in_unit(self._locate(name))

    def holds_text(self, name: str) -> bool:
        return not isinstance(self._unselected_cells(name), np.ndarray)

    def texts(self, name: str) -> list[str]:
        """The cells as they were typed, with "" for an empty one."""
        return as_written(as_text(self._cells(name)).str.strip_chars())

    def meeting(self, wanted: Iterable[Condition]) -> Ints:
        """The places of the rows that meet every condition."""
        places = np.arange(len(self))
        for condition in wanted:
            if not len(places):
                break
            table = self if len(places) == len(self) else self.take(places)
            if condition.needs_order:
                met = condition.among_numbers(table.bounds(condition.column), self._decimal)
            else:
                met = condition.among_levels(table.factor(condition.column), self._decimal)
            places = places[met]
        return places

    def _locate(self, name: str) -> int:
        return locate(name, self.names, advice=self._origin.advice)

    def _unselected_cells(self, name: str) -> Cells:
        at = self._locate(name)
        if at not in self._loaded:
            self.load([name])
        return self._loaded[at]

    def _cells(self, name: str) -> Cells:
        cells = self._unselected_cells(name)
        if isinstance(cells, Factor):
            return cells.take(slice(None) if self._rows is None else self._rows)
        if not isinstance(cells, np.ndarray):
            require_polars_threads()
        return cells if self._rows is None else cells[self._rows]

    def _quantities(self, name: str) -> NDArray[Any] | pl.Series:
        cells = self._cells(name)
        if not isinstance(cells, Factor):
            return cells
        if self._origin.value_labels:
            raise self._fault(name, "must hold numbers, not value labels", cells.codes >= 0)
        return as_text(cells)

    def _numbers(self, name: str, text: pl.Series, expected: str = "numbers", advice: str = "") -> Floats:
        parsed = self._parse(name, text)
        if parsed.stray.any():
            mark = f' (with decimal="{self._decimal}")' if self._decimal else ""
            raise self._fault(name, f"must hold {expected}{mark}", parsed.stray, advice + self._stray_advice)
        return parsed.values

    def _wordless(self, name: str, parsed: Parsed) -> Floats:
        if parsed.stray.any():
            advice = f"If the values are categories, write C(...) around the name. {self._stray_advice}"
            raise self._fault(name, "holds words among its numbers", parsed.stray, advice)
        return parsed.values

    @property
    def _stray_advice(self) -> str:
        if self._origin.value_labels:
            return "If a code stands for no value, give it or its label as `missing`."
        others = "" if self._origin.typed else ", give the word as `missing`, or leave out rows with `skip`"
        return f"Correct the cells{others}."

    def _parse(self, name: str, text: pl.Series) -> Parsed:
        from icselect.data.files import numerals

        def mark_elsewhere() -> str | None:
            shown = numerals.marks_in([as_text(self._unselected_cells(name))])[0]
            return shown.pop() if len(shown) == 1 else self._origin.decimal_mark()

        try:
            if self._decimal is None and self._origin.commas_may_list():
                numerals.refuse_lists(text)
            return numerals.parse(text, self._decimal, mark_elsewhere)
        except numerals.AmbiguousNumbers as problem:
            raise self._fault(name, problem.cause, problem.rows, problem.advice) from None

    def _levels(self, name: str, text: pl.Series) -> Factor:
        from icselect.data.files.words import could_be_a_code, levels_of

        factor, alike = levels_of(text, self._origin.missing, merge=not self._origin.typed)
        among_codes = self._origin.missing is None and could_be_a_code("NA", factor.levels)
        if among_codes and (rows := (text.str.strip_chars() == "NA").fill_null(False).to_numpy()).any():
            advice = 'Say which cells are missing: missing="NA", or missing="" for only the empty ones.'
            raise self._fault(name, "has a cell that may be missing, or a code like the others", rows, advice)
        levels = set(factor.levels)
        apart = [group for group in alike if len(levels.intersection([*group, *map(str.strip, group)])) > 1]
        for groups, outcome in (
            ([g for g in alike if g not in apart], "were merged"),
            (apart, "are kept apart"),
        ):
            if groups:
                shown = "; ".join(listed(group, 4) for group in groups[:3]) + ("; ..." if groups[3:] else "")
                self._notes.append(
                    f"In column {quoted(self.resolve(name))}, spellings that differ only by case, spacing or "
                    f"abbreviation {outcome}: {shown}."
                )
        return factor

    def _fault(self, name: str, cause: str, rows: Flags, advice: str = "") -> InputError:
        seen = listed(list(dict.fromkeys(self.take(np.flatnonzero(rows)[:ROWS_NAMED]).texts(name))))
        place = f"{seen} in {self.describe_rows(rows)}"
        return InputError(f"Column {quoted(self.resolve(name))} {cause}: {place}. {advice}".strip())

    def _select(self, where: Where) -> DataTable:
        wanted = conditions(where)
        if not wanted:
            return self
        self.load(condition.column for condition in wanted)
        table = self.take(self.meeting(wanted))
        if not len(table):
            raise InputError(f"No row is left by `where` {listed(wanted)}.")
        self._notes.append(f"Selected {len(table):,} of {len(self):,} rows, where {listed(wanted)}.")
        return replace(table, where=(*self.where, *map(str, wanted)))


def _snapshot(cells: Cells) -> bytes:
    """Evenly spaced numbers of a column: all of a short one."""
    return cells[:: len(cells) // _CELLS_COMPARED + 1].tobytes() if isinstance(cells, np.ndarray) else b""


def _numeric_levels(values: NDArray[Any]) -> Factor:
    levels, codes = np.unique(values, return_inverse=True)
    if values.dtype.kind == "f":
        codes[np.isnan(values)] = -1
        levels = levels[~np.isnan(levels)]
        # Whole numbers have the same names whether or not a missing value made the column floats.
        if ((np.abs(levels) < 2**53) & (levels == np.round(levels))).all():
            levels = levels.astype(np.int64)
    return Factor(codes, tuple(levels.tolist()))
