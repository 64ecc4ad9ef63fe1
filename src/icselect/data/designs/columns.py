"""A model's columns as its formula states them, before any is centred, scaled or dropped."""

from __future__ import annotations

from dataclasses import dataclass

from icselect.arrays import Floats, Ints

INTERCEPT = "Intercept"


@dataclass(frozen=True, eq=False)
class ColumnBlock:
    """One numeric column, or the columns of a factor's levels, perhaps times a number."""

    columns: Ints  # their places among the model's columns
    codes: Ints | None = None  # each row's index into `columns`; len(columns) for a row that has none
    values: Floats | None = None  # each row's entry; None for 1
    computed: bool = False  # by the formula, so that its only error is floating-point rounding


@dataclass(frozen=True, eq=False)
class ModelMatrix:
    """Named columns in blocks. The intercept, if there is one, is column 0 and has no block."""

    rows: int
    names: tuple[str, ...]
    terms: dict[str, range]
    blocks: tuple[ColumnBlock, ...]
    intercept: bool
