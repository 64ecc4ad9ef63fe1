"""Conditions that select rows, such as "city=santiago" and "year>=2020". Nothing in them is evaluated."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from icselect.arrays import Flags, Floats
from icselect.data.files.cells import Factor
from icselect.data.files.names import listed, matches, quoted
from icselect.errors import InputError, did_you_mean

Where: TypeAlias = str | Sequence[str] | Mapping[str, object]

_ORDERINGS: dict[str, Callable[[Any, Any], Any]] = {
    ">=": operator.ge,
    "<=": operator.le,
    ">": operator.gt,
    "<": operator.lt,
}
_OPPOSITES = {"=": "!=", "!=": "=", "<": ">=", ">=": "<", ">": "<=", "<=": ">"}
_CONDITION = re.compile(r"(`[^`]+`\s*|[^=<>!]+)(==|!=|<>|>=|<=|=|>|<)(?![=<>])(.+)", re.DOTALL)
_ISO_DATE = re.compile(r"\d{4}-\d\d(-\d\d)?")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}\.\d{3}")  # thousands, where the decimal mark is a comma


@dataclass(frozen=True)
class Condition:
    column: str
    sign: str
    value: str

    def __str__(self) -> str:
        return f"{self.column}{self.sign}{self.value}"

    @property
    def needs_order(self) -> bool:
        return self.sign in _ORDERINGS and not _ISO_DATE.fullmatch(self.value)

    @property
    def opposite(self) -> Condition:
        """Met by the rows that fail this one, except those with a missing value."""
        return replace(self, sign=_OPPOSITES[self.sign])

    def numbers(self, decimal: str | None) -> list[float]:
        """The value as numbers. Several are separated by bars."""
        return [self._number(choice.strip(), decimal) for choice in self.value.split("|")]

    def holds_for(self, number: float, decimal: str | None) -> bool:
        if self.sign in _ORDERINGS:
            return _ORDERINGS[self.sign](number, self._number(self.value, decimal))
        return (number in self.numbers(decimal)) == (self.sign == "=")

    def among_numbers(self, values: Floats, decimal: str | None) -> Flags:
        return _ORDERINGS[self.sign](values, self._number(self.value, decimal))

    def among_levels(self, factor: Factor, decimal: str | None) -> Flags:
        """The rows that meet the condition. A missing value meets none."""
        if self.sign in _ORDERINGS:
            met = self._dates_in_order([str(level) for level in factor.levels])
        else:
            met = self._named(factor.levels, decimal) == (self.sign == "=")
        return np.append(met, False)[factor.codes]

    def _dates_in_order(self, dates: list[str]) -> Flags:
        if others := [date for date in dates if not _ISO_DATE.match(date)]:
            raise self._error(
                f"dates can be compared only as YYYY-MM-DD, and the column holds {listed(others, 3)}."
            )
        return np.array([_ORDERINGS[self.sign](date[: len(self.value)], self.value) for date in dates], bool)

    def _named(self, levels: tuple[Any, ...], decimal: str | None) -> Flags:
        """Which levels the value names. Several are separated by bars."""
        if not any(isinstance(level, str) for level in levels):
            return np.isin(levels, self.numbers(decimal))
        names = [str(level) for level in levels]
        choices = [self.value] if self.value in names else self.value.split("|")
        named = np.zeros(len(levels), dtype=bool)
        for choice in map(str.strip, choices):
            found = matches(choice, names)
            if not found:
                hint = did_you_mean(choice, names)
                raise self._error(f"no row holds {quoted(choice)}.{hint} The values are {listed(names)}.")
            if len(found) > 1:
                alike = listed([names[at] for at in found])
                raise self._error(f"{quoted(choice)} could be any of {alike}. Spell it as the column does.")
            named[found] = True
        return named

    def _number(self, text: str, decimal: str | None) -> float:
        text = {"true": "1", "yes": "1", "false": "0", "no": "0"}.get(text.lower(), text)
        if decimal == "," and _GROUPED.fullmatch(text):
            raise self._error(f"the point in {quoted(text)} could mark thousands. Write it without one.")
        try:
            return float(text.replace(".", "").replace(",", ".") if decimal == "," and "," in text else text)
        except ValueError:
            raise self._error(f"{quoted(text)} is not a plain number, such as 1500 or 0.25.") from None

    def _error(self, cause: str) -> InputError:
        return InputError(f"In `where` {quoted(self)}: {cause}")


def conditions(where: Where | None) -> list[Condition]:
    if where is None:
        return []
    if isinstance(where, Mapping):
        return [Condition(str(column), "=", _choices(value)) for column, value in where.items()]
    return [_parse(text) for text in (where if isinstance(where, list | tuple) else [where])]


def _choices(value: object) -> str:
    return "|".join(map(str, value)) if isinstance(value, list | tuple | set | range) else str(value)


def _parse(text: object) -> Condition:
    parts = _CONDITION.fullmatch(text.strip()) if isinstance(text, str) else None
    if parts is None:
        raise InputError(
            "`where` takes a column, one of = != < <= > >=, and a value, as in 'year>=2020'. "
            f"Got {quoted(text)}."
        )
    column, sign, value = parts.groups()
    sign = {"==": "=", "<>": "!="}.get(sign, sign)
    return Condition(column.strip().strip("`"), sign, value.strip().strip("'\""))
