"""Evaluate each formula only on the rows that it suits."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from icselect.arrays import Floats
from icselect.families.kernels.kernel import Predictors
from icselect.families.numerics.jet import Jet, Value

Formula = Callable[[Floats, Predictors], Jet]


def common_shape(y: Value, eta: Predictors) -> tuple[int, ...]:
    return np.broadcast(y, *eta.values()).shape


def flatten(eta: Predictors, shape: tuple[int, ...]) -> dict[str, Value]:
    """One value for each element of `shape`. A predictor with a single value stays a number."""
    return {
        name: np.reshape(value, ()) if np.size(value) == 1 else np.broadcast_to(value, shape).reshape(-1)
        for name, value in eta.items()
    }


def take(eta: Predictors, index: Any) -> dict[str, Value]:
    """Some elements of flattened predictors."""
    return {name: value[index] if np.ndim(value) else value for name, value in eta.items()}


def assign(into: Jet, index: Any, part: Jet) -> None:
    """Write `part` into the arrays of `into`, which gains any derivative that it lacks."""
    into.value[index] = part.value
    terms: tuple[tuple[dict[Any, Value], dict[Any, Value]], ...] = (into.d, part.d), (into.dd, part.dd)
    for whole, pieces in terms:
        for key, piece in pieces.items():
            if key not in whole:
                whole[key] = np.zeros(into.value.shape)
            whole[key][index] = piece


def split(condition: Value, chosen: Formula, other: Formula, y: Floats, eta: Predictors) -> Jet:
    """`chosen(y, eta)` where the condition holds and `other(y, eta)` elsewhere."""
    shape = common_shape(y, eta)
    count = np.count_nonzero(condition)
    if count in (0, np.size(condition)):
        jet = (chosen if count else other)(y, eta)
        return jet.map(lambda term: term if np.shape(term) == shape else np.full(shape, term))
    if np.shape(condition) == shape[-1:]:
        # Whole columns are taken, so that a predictor that is constant along the rows stays so.
        result = Jet(np.empty(shape))
        for rows, formula in ((np.flatnonzero(condition), chosen), (np.flatnonzero(~condition), other)):
            part = formula(_columns(y, rows), {name: _columns(value, rows) for name, value in eta.items()})
            assign(result, (..., rows), part)
        return result
    condition, y = (np.broadcast_to(array, shape).reshape(-1) for array in (condition, y))
    return split(condition, chosen, other, y, flatten(eta, shape)).map(lambda term: term.reshape(shape))


def amend(
    usual: Callable[[Predictors], Jet], condition: Value, chosen: Formula, y: Floats, eta: Predictors
) -> Jet:
    """As `split`, where the other formula is cheap and holds for any y: it is taken on every row."""
    if np.all(condition):
        return split(condition, chosen, chosen, y, eta)
    shape, jet = common_shape(y, eta), usual(eta)
    result = jet.map(lambda term: np.full(shape, term, dtype=float))
    if not np.any(condition):
        return result
    if np.shape(condition) == shape[-1:] != ():
        rows = np.flatnonzero(condition)
        part = chosen(_columns(y, rows), {name: _columns(value, rows) for name, value in eta.items()})
        rows = (rows + shape[-1] * np.arange(math.prod(shape[:-1]))[:, None]).reshape(*shape[:-1], -1)
    else:
        rows = np.flatnonzero(np.broadcast_to(condition, shape))
        part = chosen(np.broadcast_to(y, shape).reshape(-1)[rows], take(flatten(eta, shape), rows))
    result = result.map(np.ravel)
    part.d, part.dd = dict.fromkeys(jet.d, 0.0) | part.d, dict.fromkeys(jet.dd, 0.0) | part.dd
    assign(result, rows, part)
    return result.map(lambda term: term.reshape(shape))


def _columns(value: Value, rows: Value) -> Value:
    return value if np.shape(value)[-1:] in ((), (1,)) else value.take(rows, axis=-1)
