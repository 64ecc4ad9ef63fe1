"""The values that expressions compute with, and the conversions between them.

A column is an array of numbers, an array of booleans, or `Labels`. A fault is a ValueError, whose message
continues "Cannot compute log(x): ...".
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from icselect.arrays import Floats, Ints
from icselect.data.table import Factor, open_table

_NUMBER = re.compile(r"[-+]?(?:(?:0|[1-9][0-9]*)(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
_TRUTH_VALUES = {"true": True, "false": False}


@dataclass(frozen=True, eq=False)
class Labels:
    """Text or a factor, with what the formula says about its coding."""

    factor: Factor
    column: str | None = None  # its name, for messages
    is_text: bool = False  # made so by as.character, so that < compares spellings
    contrasts: Any = None
    reference: Any = None  # the level that relevel puts first
    names: tuple[Any, ...] | None = None  # for the levels that the fitted rows hold, in their order

    @property
    def subject(self) -> str:
        return "one value" if self.column is None else f"column {self.column!r}"

    def by_level(self, values: Iterable[Any], missing: Any) -> Any:
        """For each row, the one of `values` that belongs to its level."""
        return np.array([*values, missing])[self.factor.codes]

    def mapped(self, function: Callable[[Any], Any]) -> Labels:
        """The result of a function of each level, as labels in sorted order."""
        return Labels(relabelled(self.factor, list(map(function, self.factor.levels))), self.column)


@dataclass(frozen=True, eq=False)
class NumericColumns:
    """The numeric columns of an operand, by the suffix of their names."""

    columns: Mapping[str, Floats]
    spans_intercept: bool = False  # they add up to a constant, so the first is left out beside an intercept


def is_labels(value: Any) -> bool:
    return isinstance(value, Labels | str)


def is_number(label: Any) -> bool:
    return isinstance(label, Real | np.bool_)


def numbers(value: Any) -> Any:
    """An array of floats, in which true is 1. A factor gives its levels, if they are numbers."""
    if isinstance(value, NumericColumns):
        return np.column_stack(list(value.columns.values()))
    if isinstance(value, str):
        raise ValueError(f"{value!r} is text, not a number. A column's name takes backticks, not quotes")
    if not isinstance(value, Labels):
        return np.asarray(value, dtype=float)
    if not all(map(is_number, value.factor.levels)):
        raise ValueError(f"{value.subject} holds labels, not numbers")
    return value.by_level(map(float, value.factor.levels), np.nan)


def truth(value: Any) -> Any:
    """An array of booleans. As in R, any number but 0 is true. A missing value is false."""
    if getattr(value, "dtype", None) == np.bool_:
        return value
    if isinstance(value, Labels) and not all(map(is_number, value.factor.levels)):
        raise ValueError(
            f"{value.subject} holds labels, not true and false. Compare it, as in x == "
            f"{value.factor.levels[-1]!r}"
        )
    return np.abs(numbers(value)) > 0


def as_labels(value: Any) -> Labels:
    """Any column as a factor. A single value gives one code, which broadcasts."""
    if isinstance(value, Labels):
        return value
    if np.ndim(value) == 0:
        return Labels(Factor(np.array(0), (value if isinstance(value, str) else np.asarray(value).item(),)))
    if np.ndim(value) > 1 or np.asarray(value).dtype.kind not in "biuf":
        raise ValueError("a factor needs one value for each row")
    return Labels(open_table({"value": np.asarray(value)}).factor("value"))


def members(values: Any) -> list[Any]:
    """The items of a list, a vector or a column. A single value is one item."""
    if isinstance(values, Labels):
        return list(values.factor.levels)
    if isinstance(values, np.ndarray) or np.isscalar(values):
        return np.ravel(values).tolist()
    return list(values)


def text_of(label: Any) -> str:
    return str(label).removesuffix(".0") if is_number(label) else str(label)


def number_in(text: str) -> float | None:
    """The number that a label spells. A code such as 007 is no number, as it is not when a table is read."""
    if _NUMBER.fullmatch(text):
        return int(text) if text.lstrip("+-").isdigit() else float(text)
    return _TRUTH_VALUES.get(text.lower())


def positions(labels: Iterable[Any], among: Sequence[Any]) -> Ints:
    """The place of each label, or -1. A number matches the text that spells it, since sources differ."""
    texts = {str(label): place for place, label in enumerate(among) if not is_number(label)}
    values: dict[Any, int] = {label: place for place, label in enumerate(among) if is_number(label)}
    spelt: dict[Any, int] = {number_in(text): place for text, place in texts.items()}

    def position(label: Any) -> int:
        if is_number(label):
            return values.get(label, spelt.get(label, -1))
        return texts.get(str(label), values.get(number_in(str(label)), -1) if values else -1)

    return np.array([position(label) for label in labels], dtype=np.intp)


def relabelled(factor: Factor, labels: Sequence[Any], order: Sequence[Any] | None = None) -> Factor:
    """With a new label for each level, of which None is missing. Levels are in this `order`, or sorted."""
    distinct = {label for label in labels if label is not None}
    levels = sorted(distinct) if order is None else [own for own in dict.fromkeys(order) if own in distinct]
    places = {level: place for place, level in enumerate(levels)}
    codes = np.array([*(places.get(label, -1) for label in labels), -1], dtype=np.intp)
    return Factor(codes[factor.codes], tuple(levels))


def shown(labels: Sequence[Any], most: int = 8) -> str:
    return ", ".join([*map(repr, labels[:most]), *(["..."] if len(labels) > most else [])])
