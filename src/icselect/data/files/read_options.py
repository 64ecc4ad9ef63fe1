"""What a user can say about a file that could be read in more than one way."""

from __future__ import annotations

import codecs
import re
from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import Any, NamedTuple, TypeAlias

from icselect.data.files.names import quoted
from icselect.errors import InputError

Sheets: TypeAlias = int | str | Iterable[int | str] | None
RowNumbers: TypeAlias = Sheets
MissingCells: TypeAlias = Sheets

NO_HEADER = 0
_SPAN = r"\s*(|[^!]+?[!:])(-?[1-9][0-9]{0,11})(?:-([0-9]{1,12}))?\s*(?:,|$)"


class RowSpan(NamedTuple):
    """Rows as a spreadsheet numbers them, or from the end, where -1 is the last row that holds anything."""

    place: str  # as in "2021!" or "b.csv:"; empty for every sheet and file
    first: int
    last: int | None  # None for all that follow


@dataclass(frozen=True)
class ReadOptions:
    sheet: tuple[str, ...] = ()
    header: int | None = None
    skip: tuple[RowSpan, ...] = ()
    as_data: tuple[RowSpan, ...] = ()
    encoding: str | None = None
    decimal: str | None = None
    missing: tuple[str, ...] | None = None

    @classmethod
    def of(
        cls,
        *,
        sheet: Sheets = None,
        header: int | str | None = None,
        skip: RowNumbers = None,
        as_data: RowNumbers = None,
        encoding: str | None = None,
        decimal: str | None = None,
        missing: MissingCells = None,
    ) -> ReadOptions:
        """From the keywords of an entry point. None stands for one that is not given."""
        if decimal not in (None, ".", ","):
            raise InputError(f'`decimal` must be "." or ",", not {quoted(decimal)}.')
        return cls(
            _texts(sheet),
            None if header is None else _header(str(header).lower()),
            _spans("skip", skip),
            (RowSpan("", 1, None),) if _texts(as_data) == ("all",) else _spans("as_data", as_data),
            None if encoding is None else _codec(str(encoding)),
            decimal,
            None if missing is None else _texts(missing),
        )

    def refuse(self, names: Iterable[str], only_to: str) -> None:
        """Refuse any of these options that was given, since it applies only to another kind of data."""
        for name in names:
            if getattr(self, name) not in (None, ()):
                raise InputError(f"`{name}` applies only to {only_to}.")


READ_OPTIONS = tuple(field.name for field in fields(ReadOptions))
LAYOUT_OPTIONS = ("header", "skip", "as_data", "missing")  # not of frames or Parquet


def _texts(given: Any) -> tuple[str, ...]:
    several = isinstance(given, Iterable) and not isinstance(given, str)
    return tuple(str(item).strip() for item in (given if several else [given]) if item is not None)


def _header(text: str) -> int:
    if text in ("none", "false"):
        return NO_HEADER
    if not re.fullmatch("true|[1-9][0-9]{0,5}", text):
        raise InputError(
            f'`header` takes the number of a row, counting from 1, or "none". Got {quoted(text)}.'
        )
    return int(text.replace("true", "1"))


def _spans(option: str, given: RowNumbers) -> tuple[RowSpan, ...]:
    spans = []
    for text in _texts(given):
        found = [RowSpan(place, int(a), int(b or a)) for place, a, b in re.findall(_SPAN, text)]
        if re.sub(_SPAN, "", text) or not all(a == b or 0 < a < (b or 0) for _, a, b in found):
            raise InputError(
                f'`{option}` takes rows, counting from 1, as in 14 or "3,7-9", or -1 for the last. '
                f"Got {quoted(text)}."
            )
        spans += found
    return tuple(spans)


def _codec(name: str) -> str:
    try:
        "".encode(name)
    except (LookupError, ValueError):
        raise InputError(f"`encoding` takes a name such as utf-8 or cp1251, not {quoted(name)}.") from None
    return codecs.lookup(name).name
