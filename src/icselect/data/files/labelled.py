"""Codes with value labels, as SPSS, Stata and R's haven keep them: levels, or numbers with a few names."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from icselect.data.files.cells import Cells, Factor, text_series

_NO_ANSWER = re.compile(
    r"(?i)refus|declin|missing|unknown|know|unsure|not sure|applic|answer|respon|asked|stated|recorded|skip"
    r"|\b(?:dk|n/?a|iap|niu)\b"
)
_OR_MORE = re.compile(r"(?i)\d\s*\+|(?:or|and) (?:more|over|above|older|higher)")


def with_labels(cells: Cells, labels: Mapping[Any, str], missing: Collection[str]) -> Cells:
    """A column as its labels describe it. `missing` has codes or labels that the file does not declare so."""
    if missing:
        cells = _without(cells, [*missing, *(_written(code) for code in labels if labels[code] in missing)])
    if not labels or isinstance(cells, Factor):
        return cells
    values = cells.tolist() if isinstance(cells, np.ndarray) else cells.to_list()
    present = {value for value in set(values) if value == value and value not in (None, "")}
    named, bare = present & labels.keys(), present - labels.keys()
    if not named:
        return cells
    if isinstance(cells, pl.Series) or (len(named) >= len(bare) and labels.keys() & present != {0}):
        return _levels(values, {code: labels.get(code, _written(code)) for code in sorted(present)})
    # Any other label, such as "refused" for −9, stays a word among the numbers, and is refused as one.
    words = {
        code: f"{labels[code]} (code {code:g})" for code in named if not _is_value(code, labels[code], bare)
    }
    words |= {code: f"{code:g}+" for code in named if code == max(present) and _OR_MORE.search(labels[code])}
    return text_series([words.get(value, value) for value in values]) if words else cells


def _without(cells: Cells, codes: list[str]) -> Cells:
    if isinstance(cells, Factor):
        named = np.flatnonzero([_written(level) in codes for level in cells.levels])
        return replace(cells, codes=np.where(np.isin(cells.codes, named), -1, cells.codes))
    if isinstance(cells, pl.Series):
        return cells.set(cells.is_in(codes), None)
    is_missing = np.isin(cells, pl.Series(codes).cast(pl.Float64, strict=False).to_numpy())
    return np.where(is_missing, np.nan, cells) if is_missing.any() else cells


def _written(code: Any) -> str:
    return code if isinstance(code, str) else str(code).removesuffix(".0")


def _levels(values: list[Any], shown: Mapping[Any, str]) -> Factor:
    places = {level: place for place, level in enumerate(dict.fromkeys(shown.values()))}
    codes = np.array([places[shown[value]] if value in shown else -1 for value in values])
    return Factor(codes, tuple(places), order=tuple(places))


def _is_value(code: float, label: str, bare: set[float]) -> bool:
    """Whether a labelled code is a point of the scale, as 0 for "none" or 7 for "very much" is."""
    if _NO_ANSWER.search(label):
        return False
    if code == 0:
        return True
    low, high = min(bare), max(bare)
    usual_for_missing = code < 0 <= low or (code > high and set(f"{code:g}") == {"9"})
    return low - 1 <= code <= high + 1 and not usual_for_missing
