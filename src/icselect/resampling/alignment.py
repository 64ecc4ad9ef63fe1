"""Fits from separate calls hold the same observations, but perhaps in another order or under weights."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from icselect.arrays import Ints
from icselect.data.fingerprint import as_hashed
from icselect.errors import InputError
from icselect.pieces import repeated

if TYPE_CHECKING:
    from icselect.data.dataset import Dataset

_RECORDED = ("y", "upper", "truncated_below", "truncated_above", "size", "offset", "log_jacobian")
Columns = dict[str, NDArray[Any]]


def align(datasets: Sequence[Dataset]) -> list[Ints | None]:
    """For each dataset, its rows in the order of the first. None where they stand so already.

    Unless all stand so, a row of weight 3 is listed three times.
    """
    if len(datasets) == 1:
        return [None]
    columns = [_columns(dataset) for dataset in datasets]
    if all(_in_step(datasets[0], columns[0], *other) for other in zip(datasets, columns, strict=True)):
        return [None] * len(datasets)
    places = [repeated(dataset.given.weights, dataset.rows) for dataset in datasets]
    each = [
        {name: values[rows] for name, values in own.items()}
        for own, rows in zip(columns, places, strict=True)
    ]
    return [places[0], *(rows[_match(each[0], own)] for own, rows in zip(each[1:], places[1:], strict=True))]


def _columns(dataset: Dataset) -> Columns:
    recorded = {name: getattr(dataset.given, name) for name in _RECORDED}
    recorded |= {name: getattr(dataset.observations, name) for name in ("offset", "size")}
    for name in dataset.covariates:
        values = dataset.covariate(name)
        recorded[f"covariate {name}"] = values.astype(str) if values.dtype == object else values
    return {
        name: as_hashed(values) if values.dtype == np.float64 else values
        for name, values in recorded.items()
        if values is not None
    }


def _shared(ours: Columns, theirs: Columns) -> list[str]:
    return [
        name for name in ours if name in theirs and np.array_equal(np.sort(ours[name]), np.sort(theirs[name]))
    ]


def _in_step(first: Dataset, ours: Columns, second: Dataset, theirs: Columns) -> bool:
    return np.array_equal(first.given.row_weights, second.given.row_weights) and all(
        np.array_equal(ours[name], theirs[name]) for name in {"y", *_shared(ours, theirs)}
    )


def _match(ours: Columns, theirs: Columns) -> Ints:
    """For each of our rows, the place of its twin among theirs."""
    shared = _shared(ours, theirs)
    if len(ours["y"]) == len(theirs["y"]) and shared:
        mine, other = (np.lexsort([columns[name] for name in shared]) for columns in (ours, theirs))
        tied = np.all([ours[name][mine][1:] == ours[name][mine][:-1] for name in shared], axis=0)

        def tells_ties_apart(columns: Columns, order: Ints) -> bool:
            return any(
                (tied & (values[order][1:] != values[order][:-1])).any() for values in columns.values()
            )

        twins = all(np.array_equal(ours[name][mine], theirs[name][other]) for name in shared)
        if twins and not (tells_ties_apart(ours, mine) and tells_ties_apart(theirs, other)):
            return other[np.argsort(mine)]
    raise InputError(
        "These fits list their rows in different orders, and their shared columns do not show which row is "
        "which. Fit them to one table, or give the formulas to one call."
    )
