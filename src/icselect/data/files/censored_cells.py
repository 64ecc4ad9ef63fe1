"""Cells that say that a response was small or large without giving it, such as "<0.8" and "n.d."."""

from __future__ import annotations

import polars as pl

from icselect.arrays import Floats

_BEFORE_NUMBER = r"^\s*([<>]=?|[≤≥])\s*([^0-9]{0,5}[0-9])"
_SIDES = {"<": -1.0, "<=": -1.0, "≤": -1.0, ">": 1.0, ">=": 1.0, "≥": 1.0}


def without_inequalities(text: pl.Series) -> tuple[pl.Series, Floats | None]:
    """The cells without their signs and, if there are any, −1 for "less than" and 1 for "more than"."""
    if not text.str.contains("[<>≤≥]").any():
        return text, None
    sides = text.str.extract(_BEFORE_NUMBER).replace_strict(_SIDES, default=0.0, return_dtype=pl.Float64)
    return text.str.replace(_BEFORE_NUMBER, "$2"), sides.to_numpy()
