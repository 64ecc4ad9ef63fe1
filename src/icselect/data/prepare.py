"""The way in: from a call's arguments to validated observations."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from icselect.data.dataset import Dataset, build_dataset
from icselect.data.files.where import conditions
from icselect.data.options import check_options
from icselect.data.outcome import Outcome
from icselect.data.partitions import is_dask, is_partitioned
from icselect.data.request import Request, formulas_in, make_request
from icselect.data.rows.reading import read_rows
from icselect.data.rows.rows import RESPONSE
from icselect.data.rows.truncation import RowSelection, allow_for_selection
from icselect.data.table import DataTable, ReadOptions, Where, open_table
from icselect.errors import InputError


def prepare(
    outcome: Outcome,
    first: Any,
    data: Any = None,
    *,
    read: ReadOptions | None = None,
    where: Where | None = None,
    vet: Callable[[Request, DataTable], object] | None = None,
    overlap: bool = False,
    positive: bool = False,
    **options: Any,
) -> Dataset:
    """Read, check and encode what a call needs.

    Parameters
    ----------
    outcome
        The kind of response.
    first
        A column's name, a formula, a list or dict of formulas, or the values themselves.
    data
        A table, a dict of columns, or the path of a file, a folder or a pattern of files.
    read
        How to read `data`.
    where
        The rows to use.
    vet
        Called on the parsed formulas before any row is read, to refuse a hopeless call early.
    overlap
        Whether the table may still be read after this returns, until the dataset's `let_go`.
    positive
        Whether every candidate family is of positive values, so that selecting those truncates nothing.
    **options
        The outcome's options. None stands for one that is not given.

    Examples
    --------
    >>> from icselect.outcomes import outcome
    >>> losses = prepare(outcome("severity"), [600, 900, 5000], deductible=500, limit=2000).observations
    >>> losses.y.tolist(), losses.upper.tolist()
    ([600.0, 900.0, 2000.0], [600.0, 900.0, inf])
    """
    options, read = check_options(outcome.name, options), read or ReadOptions()
    if isinstance(data, str) and " ~ " in data and "~" not in str(first) and not os.path.exists(data):
        raise InputError(
            f"{data!r} is where the data should be. The formula comes first, and the data second."
        )
    if is_dask(first, "Series") and data is None:
        name = RESPONSE if first.name is None else str(first.name)
        first, data = name, first.to_frame(name)
    if is_partitioned(data):
        from icselect.data.partitions.prepare import prepare_partitioned

        return prepare_partitioned(outcome, first, data, options, vet, positive, read, where)
    _check_same_order(data if data is not None else first, {RESPONSE: first, **options})
    unselected = None if data is None else open_table(data, read)
    table = None if unselected is None else open_table(unselected, where=where)
    formulas, values = formulas_in(first, table), None
    if formulas is None:
        if hasattr(first, "columns") or not hasattr(first, "__len__"):
            raise InputError(
                "The first argument must be a column's name, a formula or the values themselves, not "
                f"{type(first).__name__}. A table or a file comes second."
            )
        values = open_table({RESPONSE: first})
        values = values if table is None else table.alongside(values)
    table = values if table is None else table
    if table is None:
        raise InputError("A column's name or a formula needs the data too, as the second argument.")
    request = make_request(outcome, formulas, table, options)
    if vet is not None:
        vet(request, table)
    table.load(request.columns_read)
    request = request.with_codes(table.holds_codes)
    before = table if unselected is None else unselected
    selection = RowSelection(conditions(where), read.decimal, lambda task: task(before))
    request = allow_for_selection(request, table, selection, positive, values)
    rows = read_rows(request, table, values)
    request.check_labels(rows.covariates)
    return build_dataset(request, rows, overlap)


def _check_same_order(data: Any, arrays: Mapping[str, Any]) -> None:
    """Arrays are matched to rows by position, which pandas users would not expect of a reordered Series."""
    index: Any = getattr(data, "index", None)
    if not hasattr(index, "equals"):
        return
    for name, array in arrays.items():
        own: Any = getattr(array, "index", None)
        if (
            hasattr(own, "equals")
            and not own.equals(index)
            and len(own) == len(index)
            and np.all(own.isin(index))
        ):
            raise InputError(
                f"`{name}` is a Series with the rows of the data in another order. Reindex it like the data, "
                "or pass its .to_numpy() to match by position."
            )
