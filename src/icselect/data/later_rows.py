"""New rows with their responses, read and checked as the fitted ones were."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from icselect.data.dataset import Dataset, check_rows
from icselect.data.model import Model, with_log_exposure
from icselect.data.observations import Observations
from icselect.data.options import is_single
from icselect.data.request import Request
from icselect.data.rows.reading import is_list_of_columns, read_rows
from icselect.data.rows.responses import Responses, transformed
from icselect.data.rows.rows import RESPONSE, Rows
from icselect.data.table import DataTable, open_table
from icselect.errors import InputError
from icselect.options import GROUPINGS, PER_ROW


def later_responses(dataset: Dataset, data: Any) -> Responses:
    """Incomplete rows are dropped and counted. The call's `where` is not applied, except as truncation."""
    unnamed = dataset.request.response is None
    alone = unnamed and not (hasattr(data, "columns") or isinstance(data, str | dict | DataTable))
    table = open_table({RESPONSE: data} if alone else data)
    if unnamed and not table.has(RESPONSE):
        raise InputError(
            f"The fitted values had no name, so give the new ones by themselves, or as a column {RESPONSE!r}."
        )
    request = _for_table(dataset, table)
    rows = read_rows(request, table, table if unnamed else None)
    responses = check_rows(request, _within_truncation(request, rows))
    if not responses.rows.size:
        raise InputError(" ".join(["None of the new rows can be used.", *responses.rows.tally.notes()]))
    return _in_fitted_categories(responses, dataset)


def under_model(responses: Responses, model: Model) -> Observations:
    encoder = model.encoder
    encoder.require_independent_rows()
    plain = responses.observations if model.transform is None else transformed(responses, model.transform)
    rows = responses.rows
    if fitted := {variable for variable in rows.covariates if variable in encoder.factors}:
        table = rows.table if rows.kept is None else rows.table.take(rows.kept)
        rows = replace(
            rows, covariates={**rows.covariates, **{v: encoder.read_covariate(v, table) for v in fitted}}
        )
    rows = with_log_exposure(rows) if encoder.request.zero_is_same else rows
    if encoder.effects is not None:
        plain = replace(plain, effects=encoder.effects.encode(rows.frame, False))
    return encoder.attach(plain, rows)


def _for_table(dataset: Dataset, table: DataTable) -> Request:
    """An option that was an array must now be a column of its own name. Clusters and strata may be absent."""
    request = dataset.request
    options = {
        name: value
        for name, value in request.options.items()
        if name not in GROUPINGS or _names_columns(value, table)
    }
    columns = {name: column for name, column in request.columns.items() if name in options}
    columns |= {name: name for name, value in options.items() if name in PER_ROW and not is_single(value)}
    for name, column in list(columns.items()):
        if table.has(column):
            continue
        if name != "weights":
            raise InputError(f"The model has `{name}`, so the new rows need a column {column!r}.")
        del options[name], columns[name]
    if dataset.success is not None:
        options["success"] = dataset.success
    return replace(request, options=options, columns=columns)


def _names_columns(grouping: Any, table: DataTable) -> bool:
    return table.has(grouping) if isinstance(grouping, str) else is_list_of_columns(grouping, table)


def _within_truncation(request: Request, rows: Rows) -> Rows:
    selected = request.truncation
    if selected is None or RESPONSE not in rows.values:
        return rows
    y = rows.values[RESPONSE]
    beyond = y > selected.above if selected.includes_above else y >= selected.above
    below = (y <= selected.below) & (selected.below > 0)
    return rows.drop(below | beyond, "an amount outside the fitted range")


def _in_fitted_categories(responses: Responses, dataset: Dataset) -> Responses:
    rows, support = responses.observations, dataset.observations.support
    if rows.support.categories == support.categories:
        return responses
    for label in set(rows.support.categories) - set(support.categories):
        raise InputError(f"The new rows have the category {label!r}, which the fitted ones had not.")
    places = np.array([support.categories.index(label) for label in rows.support.categories], dtype=float)
    return replace(responses, observations=replace(rows, support=support, y=places[rows.y.astype(np.intp)]))
