"""What a result has to say, free of any format: sections of sentences and plain tables."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from typing import TYPE_CHECKING

import numpy as np

from icselect.output.details import Details, OwnDetails

if TYPE_CHECKING:
    import pandas as pd

Cell = str | int | float | bool | None

P_VALUE = "p"  # a format: three decimals, or "<0.001"


@dataclass(frozen=True)
class Table:
    """Named columns of unrounded values. The first `labels` columns name the row.

    JSON, CSV and Excel hold every row and column. The rest says how the table is shown to a reader.
    """

    columns: Mapping[str, Sequence[Cell] | np.ndarray]
    labels: int = 1
    formats: Mapping[str, str] = field(default_factory=dict)  # by column, such as ".2f" or ".0%"
    headings: Mapping[str, str] = field(default_factory=dict)  # by column; its name by default
    hidden: tuple[str, ...] = ()  # columns that are never shown
    optional: tuple[str, ...] = ()  # columns left out, in this order, where the page is too narrow
    shown: int | None = None  # how many rows are shown
    essential: tuple[str, ...] = ()  # optional columns that a paper keeps, however wide it gets
    figures: tuple[str, ...] = ()  # columns of numbers that are already written out, such as "(0.12)"
    rules: tuple[int, ...] = ()  # the rows that have a line above them
    notes: tuple[str, ...] = ()  # what it takes to read the table, which stays with it when it is saved alone

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def cells(self, column: str, stop: int | None = None) -> list[Cell]:
        """A column as Python's own values."""
        values = self.columns[column][:stop]
        if isinstance(values, np.ndarray):
            return values.tolist()
        return [value.item() if isinstance(value, np.generic) else value for value in values]

    def rows(self) -> Iterator[tuple[Cell, ...]]:
        return zip(*map(self.cells, self.columns), strict=True)

    def where(self, kept: Sequence[bool]) -> Table:
        return replace(self, columns={name: list(compress(self.cells(name), kept)) for name in self.columns})

    def frame(self) -> pd.DataFrame:
        """The table as a DataFrame, indexed by its labels."""
        import pandas as pd

        return pd.DataFrame(dict(self.columns)).set_index(list(self.columns)[: self.labels])

    @cached_property
    def _shown(self) -> dict[str, Shown]:
        return {name: self._show(name) for name in self.columns if name not in self.hidden}

    def display(self, width: float = math.inf, kept: Collection[str] = ()) -> list[Shown]:
        """The columns as text, less the optional ones that do not fit in `width` and are not to be `kept`."""
        columns = dict(self._shown)
        other_ends = self.intervals | {high: low for low, high in self.intervals.items()}
        for name in self.optional:
            if name not in kept and total_width(list(columns.values())) > width:
                columns.pop(name, None)
                columns.pop(other_ends.get(name, name), None)
        return list(columns.values())

    @property
    def intervals(self) -> dict[str, str]:
        """The column of each lower end, and that of its upper end: `low` and `high`, after any prefix."""
        lows = (name for name in self.columns if name == "low" or name.endswith("_low"))
        return {low: high for low in lows if (high := low.removesuffix("low") + "high") in self.columns}

    def typeset(self) -> Table:
        """With the headings of a printed page. A terminal has to make do with ASCII."""
        headings = {name: self.headings.get(name, name) for name in self.columns}
        optional = tuple(name for name in self.optional if name not in self.essential)
        return replace(
            self, headings={name: _typeset(text) for name, text in headings.items()}, optional=optional
        )

    def outer_labels_once(self, columns: Sequence[Shown]) -> list[tuple[str, ...]]:
        """The rows of `display`. Where several columns name a row, a group's name stands in its first."""
        outer = sum(name not in self.hidden for name in list(self.columns)[: self.labels - 1])
        rows = list(zip(*(column.texts for column in columns), strict=True))
        repeats = (
            sum(row[: at + 1] == above[: at + 1] for at in range(outer))
            for row, above in zip(rows, [(), *rows], strict=False)
        )
        return [("",) * same + row[same:] for row, same in zip(rows, repeats, strict=True)]

    @property
    def footnote(self) -> str:
        """Says so where rows are left out of the display."""
        if self.shown is None or len(self) <= self.shown:
            return ""
        return f"The first {self.shown} of {len(self):,} rows."

    def _show(self, name: str) -> Shown:
        cells = self.cells(name, self.shown)
        texts = [show(cell, self.formats.get(name)) for cell in cells]
        numeric = name in self.figures or not any(isinstance(cell, str | bool) for cell in cells)
        heading = printable(self.headings.get(name, name))
        return Shown(heading, texts, numeric, name in self.intervals.values(), name in self.figures)


@dataclass(frozen=True)
class Shown:
    """One column, ready to be laid out. Numbers are set to the right."""

    heading: str
    texts: list[str]
    numeric: bool
    ends_interval: bool = False  # so it must stay beside the column before it
    centred: bool = False  # figures with stars and brackets have no last digit to line up

    @cached_property
    def width(self) -> int:
        return max(map(len, (self.heading, *self.texts)))


@dataclass(frozen=True)
class Section:
    """One part of a result. All its text is plain text, which each format escapes."""

    key: str  # names it in the JSON record; a later section with the same key replaces it
    title: str
    sentences: Sequence[str] = ()  # each is set as a paragraph, below the table
    table: Table | None = None
    verdict: str = ""  # what it adds to the verdict
    details: Details = field(default_factory=Details)
    brief: str | None = None  # for a verdict that is too long: a shorter `verdict`, or "" for none

    @property
    def grid(self) -> Table:
        """The table of a section that is known to have one."""
        assert self.table is not None
        return self.table

    def details_as(self, kind: type[OwnDetails]) -> OwnDetails:
        assert isinstance(self.details, kind)
        return self.details

    def frame(self) -> pd.DataFrame:
        """The table as a DataFrame, with the sentences as `.attrs["notes"]`."""
        frame = self.grid.frame()
        frame.attrs["notes"] = self.notes
        return frame

    @property
    def paragraphs(self) -> list[str]:
        """What is written below the table."""
        footnote = self.table.footnote if self.table is not None else ""
        return [printable(text) for text in (footnote, *self.notes) if text]

    @property
    def notes(self) -> list[str]:
        """The table's own notes, and then the sentences."""
        return [*(() if self.table is None else self.table.notes), *self.sentences]


def _typeset(heading: str) -> str:
    return {"loglik": "log L", "p_value": "p-value"}.get(heading) or re.sub(
        r"^d(?=[A-Z]+ICc?\b)", "Δ", heading
    )


GAP = 2  # spaces between columns


def total_width(columns: Sequence[Shown]) -> int:
    return sum(column.width + GAP for column in columns) - GAP


def show(cell: Cell, spec: str | None = None) -> str:
    """A cell as text. Without a format, a number keeps at least four significant digits."""
    if cell is None or cell != cell:
        return ""
    if isinstance(cell, str):
        return printable(cell)
    if isinstance(cell, bool):
        return "yes" if cell else "no"
    if math.isinf(cell):
        return str(cell)
    if spec == P_VALUE:
        return "<0.001" if cell < 0.001 else f"{cell:.3f}"
    if spec is None:
        spec = ",.0f" if isinstance(cell, int) or 999.95 <= abs(cell) < 1e12 else "#.4g" if cell else "g"
    return format(cell, spec)


def printable(text: str) -> str:
    """The text with its control characters spelled out, so that a data file cannot steer a terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else " " if c.isspace() else ascii(c)[1:-1] for c in text)
