"""What every kind of file or frame hands over: columns of numbers, of declared levels or of text."""

from __future__ import annotations

import datetime
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from decimal import Decimal
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from icselect.arrays import Flags, Ints
from icselect.errors import InputError
from icselect.threads import require_polars_threads

if TYPE_CHECKING:
    import polars as pl

# Ends a fraction that was stored as a number, so that among text its point is never taken for a
# thousands separator.
STORED_NUMBER = "e0"
PER_DAY = {"secs": 86400, "mins": 1440, "hours": 24, "days": 1, "weeks": 1 / 7}  # by R's names for the units


@dataclass(frozen=True, eq=False)
class Factor:
    """Row i holds `levels[codes[i]]`. A code of -1 is a missing value."""

    codes: Ints
    levels: tuple[Any, ...]
    order: tuple[Any, ...] | None = None  # of an ordered column: every declared level, held by a row or not

    def __len__(self) -> int:
        return len(self.codes)

    def take(self, rows: slice | Ints | Flags) -> Factor:
        """Some of the rows, without the levels that they do not hold."""
        codes = self.codes[rows]
        occurs = np.bincount(codes + 1, minlength=len(self.levels) + 1)[1:] > 0
        if occurs.all():
            return Factor(codes, self.levels, self.order)
        renumbered = np.append(np.cumsum(occurs) - 1, -1)
        return Factor(renumbered[codes], tuple(self.levels[at] for at in np.flatnonzero(occurs)), self.order)


Cells: TypeAlias = "NDArray[Any] | Factor | pl.Series"


class Source(ABC):
    """A file or a frame, from which columns are read by position."""

    names: tuple[str, ...]
    notes: Sequence[str] = ()  # complete once anything has been read
    typed = True  # columns have types of their own, so text is taken exactly as it is
    missing: tuple[str, ...] | None = ()  # the spellings of a missing level; None for the usual ones
    value_labels = False  # declared levels are labels for codes, and never numbers

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def read(self, columns: Sequence[int]) -> list[Cells]: ...

    def advice(self, name: str) -> str:
        """Where else a column that is not found might be."""
        return ""

    def row_labels(self, rows: Ints) -> NDArray[Any]:
        """What the user calls these rows."""
        return rows

    def days_in_unit(self, column: int) -> float:
        """The days in one unit of a column, if it holds durations."""
        return 1.0

    def decimal_mark(self) -> str | None:
        """The decimal mark that the file as a whole points to, for a column that could have either."""
        return None

    def commas_may_list(self) -> bool:
        """Whether the file has decimal points, so that a cell such as 4,6 may well be a list."""
        return False


def text_series(values: Sequence[Any]) -> pl.Series:
    """Cells of mixed types, as text from which a number can be had back exactly."""
    import polars as pl

    require_polars_threads()
    kinds = set(map(type, values))
    floats = {kind for kind in kinds if issubclass(kind, Real | Decimal) and not issubclass(kind, Integral)}
    if others := kinds - floats - {str, type(None)}:
        values = [_written(value) if type(value) in others else value for value in values]
    if not floats:
        return pl.Series(values, dtype=pl.String)
    words = pl.Series([value if type(value) is str else None for value in values], dtype=pl.String)
    numbers = pl.Series(np.array([value if type(value) in floats else np.nan for value in values], float))
    text = numbers.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    marked = pl.when(text.str.contains(r"\.[0-9]+$")).then(text + STORED_NUMBER).otherwise(text)
    return pl.select(pl.coalesce(words, marked)).to_series()


def _written(value: object) -> str:
    return str(value).removesuffix(" 00:00:00") if isinstance(value, datetime.datetime) else str(value)


def as_text(cells: Cells) -> pl.Series:
    """Any column as text, null where it is missing."""
    if isinstance(cells, np.ndarray):
        return text_series(cells.tolist())
    if isinstance(cells, Factor):
        return text_series([None, *cells.levels]).gather(cells.codes + 1)
    return cells


def as_written(text: pl.Series) -> list[str]:
    """The cells as the user would write them, with "" for an empty one."""
    return text.fill_null("").str.replace(rf"^(-?[0-9]+\.[0-9]+){STORED_NUMBER}$", "$1").to_list()


@contextmanager
def reading(what: str) -> Iterator[None]:
    """Turn whatever a library raises on a damaged file into an InputError, a Rust panic included."""
    try:
        yield
    except (InputError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:
        cause = str(error).strip().split("\n")[0][:200] or type(error).__name__
        raise InputError(f"Cannot read {what}: {cause!r}.") from error
