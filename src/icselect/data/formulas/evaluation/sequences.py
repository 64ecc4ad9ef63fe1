"""Vectors of constants, such as knots and the edges of bands."""

from __future__ import annotations

from typing import Any

import numpy as np

from icselect import limits
from icselect.data.formulas.evaluation.values import is_number, members


def combine(*values: Any) -> Any:
    """R's c(): an array of numbers, or a list of labels."""
    items = [item for value in values for item in members(value)]
    return np.array(items) if all(map(is_number, items)) else items


def seq(from_: float, to: float, by: float | None = None, length_out: int | None = None) -> Any:
    """R's seq(), which includes its end."""
    if np.ndim(from_) or np.ndim(to):
        raise ValueError("a range such as 1:3 takes two numbers. Inside a function, a product is a * b")
    if length_out is not None:
        limits.SEQUENCE.check(length_out)
        return np.linspace(from_, to, length_out)
    step = (1 if to >= from_ else -1) if by is None else by
    if step == 0 or (to - from_) / step < 0:
        raise ValueError(f"steps of {step:g} do not lead from {from_:g} to {to:g}")
    count = np.floor((to - from_) / step + 1e-10) + 1  # R's allowance for rounding
    limits.SEQUENCE.check(count)
    return from_ + step * np.arange(int(count))


def range_of(*values: Any) -> Any:
    """R's range() of a column, or Python's of whole numbers."""
    if len(values) == 1 and np.ndim(values[0]):
        return np.array([np.min(values[0]), np.max(values[0])])
    limits.SEQUENCE.check(len(range(*values)))
    return list(range(*values))
