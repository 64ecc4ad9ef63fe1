"""A column as classes: its levels, or bands of its numbers that hold about equal shares of the rows."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from icselect.arrays import Floats, Ints
from icselect.data.table import Factor
from icselect.output.reading_order import reading_order

_MOST_VALUES = 12  # distinct numbers that are each a class
_MISSING = "(missing)"


@dataclass(frozen=True, eq=False)
class Classes:
    codes: Ints
    labels: tuple[Any, ...]

    @classmethod
    def of(cls, column: Floats | Factor, bands: int = 10, weights: Floats | None = None) -> Classes:
        if isinstance(column, Factor):
            order = reading_order(column.levels)
            codes = np.append(np.argsort(order), -1).astype(np.intp)[column.codes]
            labels = tuple(column.levels[place] for place in order)
        else:
            codes, labels = _of_numbers(column, bands, weights)
        if (codes < 0).any():
            return cls(np.where(codes < 0, len(labels), codes), (*labels, _MISSING))
        return cls(codes, labels)

    def sums(self, values: Floats) -> Floats:
        return np.bincount(self.codes, values, len(self.labels)).astype(float)


def _of_numbers(column: Floats, bands: int, weights: Floats | None) -> tuple[Ints, tuple[Any, ...]]:
    known = ~np.isnan(column)
    values = np.unique(column[known])
    if len(values) <= _MOST_VALUES:
        labels = tuple(int(value) if value.is_integer() else value for value in values.tolist())
        return np.where(known, np.searchsorted(values, column), -1), labels
    shares = np.arange(1, bands + 1) / bands
    own = None if weights is None else weights[known]
    tops = np.quantile(column[known], shares, weights=own, method="inverted_cdf")
    tops = np.unique(np.append(tops, values[-1]))
    starts = values[np.append(0, np.searchsorted(values, tops[:-1], side="right"))]
    for digits in range(4, 18):
        ends = [(f"{low:.{digits}g}", f"{high:.{digits}g}") for low, high in zip(starts, tops, strict=True)]
        if len(set(ends)) == len(ends):
            break
    labels = tuple(low if low == high else f"{low} to {high}" for low, high in ends)
    return np.where(known, np.searchsorted(tops, column), -1), labels
