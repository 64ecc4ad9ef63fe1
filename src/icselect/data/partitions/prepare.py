"""The way in for a partitioned table: refuse what cannot work, settle its text, and validate its rows."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from icselect.data.dataset import Dataset
from icselect.data.files.where import Where, conditions
from icselect.data.formulas.left_side import distinct_values
from icselect.data.options import is_single
from icselect.data.outcome import Outcome
from icselect.data.partitions import dataset
from icselect.data.partitions.excerpt import Excerpt
from icselect.data.partitions.partition import Partition, View
from icselect.data.partitions.passes import Passes
from icselect.data.partitions.readings import Spellings, format_of
from icselect.data.partitions.rows import each_added, needs_memory
from icselect.data.partitions.sources import open_partitions
from icselect.data.request import Request, formulas_in, make_request
from icselect.data.rows.reading import is_list_of_columns
from icselect.data.rows.truncation import RowSelection, allow_for_selection
from icselect.data.table import DataTable, ReadOptions
from icselect.errors import InputError
from icselect.options import GROUPINGS, PER_ROW


def prepare_partitioned(
    outcome: Outcome,
    first: Any,
    data: Any,
    options: Mapping[str, Any],
    vet: Callable[[Request, DataTable], object] | None,
    positive: bool,
    read: ReadOptions,
    where: Where | None,
) -> Dataset:
    """As `prepare`, whose checks `options` have passed."""
    passes = Passes(open_partitions(data, read))
    header = DataTable(Excerpt.of_no_rows(passes.partitions.names))
    formulas = formulas_in(first, header)
    _refuse_arrays(formulas, options, header)
    request = make_request(outcome, formulas, header, options, partial(_values_of, passes, read))
    if request.has_effects:
        raise needs_memory(
            "A formula with random effects", "Fit a table in memory, or give the groups as `cluster`."
        )
    if vet is not None:
        vet(request, header)

    assert request.response is not None
    categorical = outcome.support.of_categories
    labelled = outcome.support.of_trials and request.response.is_column and "trials" not in request.options
    crossed = [options[name] for name in GROUPINGS if isinstance(options.get(name), list | tuple)]
    used = [*request.columns_read, *(header.resolve(column) for columns in crossed for column in columns)]
    wanted = tuple(conditions(where))
    selecting = [header.resolve(condition.column) for condition in wanted]
    view = View(tuple(dict.fromkeys([*used, *selecting])), read.decimal)
    if wanted:
        view = replace(view, within=_settled(passes, view, selecting), where=wanted)
    selection = RowSelection(wanted, read.decimal, partial(_total, passes, view.within or view))
    request = allow_for_selection(request, header, selection, positive)
    view = _settled(
        passes, view, used, used[0] if labelled or categorical else None, categorical or "success" in options
    )
    request = request.with_codes(lambda name: name in view.readings and view.readings[name].codes)
    readings = [(own, view.readings[own.name]) for own in request.variables if own.name in view.readings]
    request.check_labels({own: how.factor for own, how in readings if own.as_factor or how.kind == "levels"})
    return dataset.partitioned_dataset(passes, view, request, dataset.SAMPLE_ROWS)


def _total(passes: Passes, view: View, task: Callable[[DataTable], Any]) -> Any:
    return passes.scan(view, partial(_on_table, task))


def _values_of(passes: Passes, read: ReadOptions, name: str) -> Counter[Any]:
    return _total(passes, View((name,), read.decimal), partial(distinct_values, name)) or Counter()


def _on_table(task: Callable[[DataTable], Any], part: Partition) -> Any:
    return task(part.table)


def _refuse_arrays(formulas: Mapping[str, str] | None, options: Mapping[str, Any], header: DataTable) -> None:
    if formulas is None:
        raise InputError("With a partitioned table, the first argument must be a column's name or a formula.")
    for name in options.keys() & {"sampling_weights", "strata"}:
        raise needs_memory(
            f"`{name}`", "Bring the survey's columns into memory, with data[columns].compute()."
        )
    for name, given in options.items():
        columns = name in GROUPINGS and is_list_of_columns(given, header)
        if name in (*PER_ROW, *GROUPINGS) and not (is_single(given) or columns):
            raise needs_memory(f"An array for `{name}`", "Make it a column, and give its name.")


def _settled(
    passes: Passes, view: View, columns: Sequence[str], response: str | None = None, as_labels: bool = False
) -> View:
    """One pass over the columns that may hold text, and over a `response` that may be labels."""
    names = [
        name for name in dict.fromkeys(columns) if name not in passes.partitions.numeric or name == response
    ]
    if not names:
        return view
    needed = [*names, *(name for name in view.columns if view.where)]
    found = passes.scan(replace(view, columns=tuple(needed)), partial(_spellings, names), each_added)
    readings = {}
    for name, spellings in zip(names, found or (), strict=False):
        labels = name == response and (as_labels or not spellings.are_ones_and_zeros(name, view.decimal))
        if reading := format_of(name, spellings, view.decimal, labels):
            readings[name] = reading
    return replace(view, readings=readings)


def _spellings(names: list[str], part: Partition) -> list[Spellings] | None:
    return [Spellings.of(part.excerpt, name) for name in names] if len(part.excerpt) else None
