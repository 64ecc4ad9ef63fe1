"""One of several labels, which may have an order."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from icselect import limits
from icselect.api.run import run
from icselect.api.signature import Ranked, SharedOptions, with_shared_options
from icselect.data.files.names import listed
from icselect.data.observations import Observations
from icselect.data.outcome import Outcome, PlotsOfFit, ReadResponse, Truncation
from icselect.data.request import REFERENCE
from icselect.data.rows.responses import Responses, unless_all
from icselect.data.rows.rows import RESPONSE, Rows
from icselect.data.support import CATEGORIES
from icselect.data.table import DataTable
from icselect.errors import InputError


@with_shared_options
def categorical(
    formula: Any,
    data: Any = None,
    *,
    order: Iterable[Any] | None = None,
    **shared: Unpack[SharedOptions],
) -> Ranked:
    """Fit the multinomial logit and, where the categories have an order, the ordered models, and rank them.

    Parameters
    ----------
    formula
        A formula, a list or dict of formulas, a column's name, or the labels themselves.
    data
        A pandas, polars, pyarrow or Dask table, a dict of columns, or a file's path.
    order
        The categories from lowest to highest. By default, that of an ordered column. Neither their spelling
        nor numbers that code them are taken for an order. The first is the multinomial's base.
    **shared
        The options of every outcome, such as `families`, `objective`, `weights` and `where`.

    Examples
    --------
    >>> import icselect as ics
    >>> votes = {"view": ["no", "maybe", "yes"] * 2, "young": [0, 0, 0, 1, 1, 1], "n": [9, 5, 2, 3, 6, 11]}
    >>> result = ics.categorical("view ~ young", votes, order=["no", "maybe", "yes"], weights="n")
    >>> list(result.predict({"young": [1]}))
    ['no', 'maybe', 'yes']
    """
    is_list = isinstance(order, Iterable) and not isinstance(order, str | Mapping | set | frozenset)
    if order is not None and not is_list:
        raise InputError('`order` lists the categories from lowest to highest, as in ["low", "mid", "high"].')
    own = {"order": None if order is None else [np.asarray(label).item() for label in order]}
    return run(OUTCOME, formula, data, own, shared)


def _with_first(labels: tuple[Any, ...], first: Any, ordered: bool) -> tuple[Any, ...]:
    if ordered:
        raise InputError("relevel() is for categories with no order. In `order`, the lowest comes first.")
    if first not in labels:
        raise InputError(f"relevel() names {first!r}, but the categories are {listed(labels)}.")
    return first, *(label for label in labels if label != first)


def _read(table: DataTable, name: str, options: Mapping[str, Any]) -> ReadResponse:
    """Each row's place among the categories."""
    factor = table.factor(name)
    limits.CATEGORIES.check(len(factor.levels))
    order = options.get("order", factor.order)
    labels = factor.levels if order is None else tuple(_as_in(factor.levels, label) for label in order)
    if REFERENCE in options:
        labels = _with_first(labels, _as_in(labels, options[REFERENCE]), ordered=order is not None)
    for label in labels:
        if labels.count(label) > 1:
            raise InputError(f"`order` lists {label!r} twice.")
    places = np.array([*(labels.index(level) if level in labels else -1 for level in factor.levels), np.nan])
    codes = places[factor.codes]
    if (unlisted := codes < 0).any():
        lacking = [level for level in factor.levels if level not in labels]
        raise InputError(
            f"`order` lacks {listed(lacking)}, which {name!r} holds in {table.describe_rows(unlisted)}. List "
            "every category, or leave out those that have no place in the order with `where`."
        )
    unused = [label for label in labels if label not in factor.levels]
    notes = [f"No row has {listed(unused)}, so the models leave it out."] if unused else []
    if order is None and len(labels) > 2:
        notes.append(
            "The categories have no stated order. If they have one, `order` brings in the ordered models."
        )
    support = replace(CATEGORIES, categories=labels, ordered=order is not None)
    return ReadResponse({RESPONSE: codes}, support=support, notes=notes)


def _as_in(levels: Sequence[Any], label: Any) -> Any:
    """The level that a label of `order` means. From the command line, numbers come as text."""
    if label in levels:
        return levels[levels.index(label)]
    return next((level for level in levels if str(level) == str(label)), label)


def _check(rows: Rows, options: Mapping[str, Any], selected: Truncation) -> Responses:
    assert rows.support is not None, "the response is a column"
    weights = unless_all(rows.values.get("weights"), 1)
    observations = Observations(rows.support, rows.values[RESPONSE], weights=weights)
    return Responses(rows, observations, observations)


def _statistics(rows: Observations) -> Sequence[str]:
    return ("calibration",)


OUTCOME = Outcome(
    name="categorical",
    support=CATEGORIES,
    read=_read,
    check=_check,
    defaults={},
    prediction_options={},
    selection_remedy="Select the rows by a covariate instead.",
    unit="observation",
    statistics=_statistics,
    plots=PlotsOfFit((), ("calibration",), "calibration"),
)
