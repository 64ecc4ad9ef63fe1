"""Rows that are selected by their response.

A fit to such rows is biased unless its likelihood is conditioned on the selection (Klugman, Panjer and
Willmot, Loss Models, on truncated data). So a `where` on the response becomes truncation, or is refused.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from icselect.data.files.names import quoted
from icselect.data.files.where import Condition
from icselect.data.formulas.syntax.tree import Variable
from icselect.data.formulas.transform import Transform
from icselect.data.outcome import Truncation
from icselect.data.request import Request
from icselect.data.rows.rows import RESPONSE
from icselect.data.table import DataTable
from icselect.errors import InputError

# Options whose columns say what the response was, so that selecting by them selects by the response.
_PARTS_OF_RESPONSE = ("upper", "censored", "event")
_MISSING_CODE = "If the value is a code for missing, empty those cells instead."


@dataclass(frozen=True)
class RowSelection:
    """A call's `where`, and the means to see what it leaves out."""

    conditions: Sequence[Condition]
    decimal: str | None
    total: Callable[[Callable[[DataTable], Any]], Any]  # sums a task over the table as it was before `where`

    def leaves_out_rows(self, condition: Condition, missing_too: bool) -> bool:
        """Whether the condition removes a row that the others keep."""
        others = [other for other in self.conditions if other != condition]
        if missing_too:
            return self._count(others) > self._count(self.conditions)
        return self._count([*others, condition.opposite]) > 0

    def values_left(self, column: str) -> int:
        return len(self.total(partial(_levels_meeting, self.conditions, column)))

    def _count(self, conditions: Sequence[Condition]) -> int:
        return self.total(partial(_rows_meeting, conditions))


def _rows_meeting(conditions: Sequence[Condition], table: DataTable) -> int:
    return len(table.meeting(conditions))


def _levels_meeting(conditions: Sequence[Condition], column: str, table: DataTable) -> Counter[Any]:
    return Counter(table.factor(column).take(table.meeting(conditions)).levels)


def allow_for_selection(
    request: Request,
    table: DataTable,
    selection: RowSelection,
    positive: bool,
    values: DataTable | None = None,
) -> Request:
    """The request with the truncation that its `where` amounts to.

    `positive` says that no candidate family gives a chance to values below 0. `values` holds the response
    where it was given by itself.
    """
    parts = {request.columns[name]: name for name in _PARTS_OF_RESPONSE if name in request.columns}
    parts |= _implied_parts(request)
    response = {variable.name for variable in request.response.variables} if request.response else set()
    _require_segments_apart(request, table, parts, response)
    for condition in selection.conditions:
        column = table.resolve(condition.column)
        if column in response or (values is not None and _same_numbers(table, column, values)):
            allowed = _allowing(request, condition, selection, positive)
            remedy = _remedy(request, condition)
        elif column in parts:
            allowed, remedy = None, f"Keep every row: `{parts[column]}` allows for what is not known of it."
        else:
            continue
        # A band's empty end is no missing value, though it meets no condition.
        if allowed is None and selection.leaves_out_rows(condition, missing_too="upper" in request.options):
            raise InputError(
                f"`where` {quoted(condition)} selects rows by the response, which would bias the fit. "
                + remedy
            )
        request = allowed or request
    return request


def _implied_parts(request: Request) -> dict[str, str]:
    """The columns of the event in Surv(time, event), or the column of failures in cbind(s, f)."""
    parts: dict[str, str] = {}
    for name in (own for own in request.implied if own != "deductible"):  # an entry is no response
        second = request.computed[name].tree.operands[-1]
        if name == "censored" or isinstance(second, Variable):  # in cbind(s, n - s), n is no response
            parts |= {variable.name: name for variable in second.variables}
    return parts


def _require_segments_apart(
    request: Request, table: DataTable, parts: dict[str, str], response: set[str]
) -> None:
    by = request.options.get("by")
    if request.outcome.support.of_trials and _is_computed(request):
        return  # in any segment the outcome is still yes or no, with a chance of its own
    for name in by if isinstance(by, list | tuple) and len(by) <= len(table.names) else [by]:
        if isinstance(name, str) and table.has(name) and table.resolve(name) in {*parts, *response}:
            raise InputError(
                f"`by` splits the rows by {quoted(name)}, which is part of the response, so each segment's "
                "fit would be biased. Split them by a covariate."
            )


def _same_numbers(table: DataTable, column: str, values: DataTable) -> bool:
    with suppress(InputError):
        return np.array_equal(table.numbers(column), values.numbers(RESPONSE), equal_nan=True)
    return False


def _is_flagged(request: Request) -> bool:
    return not request.options.keys().isdisjoint(("censored", "event"))


def _is_computed(request: Request) -> bool:
    return request.response is not None and not request.response.is_column


def _allowing(
    request: Request, condition: Condition, selection: RowSelection, positive: bool
) -> Request | None:
    """The request that is right for the rows that meet a condition on the response, if there is one."""
    if request.outcome.support.of_categories:  # the models are then of the categories that are left
        return request
    if request.outcome.support.of_trials and "trials" not in request.options:
        if _is_computed(request):
            harmless = not condition.needs_order or _keeps_positive(condition, selection.decimal)
        else:  # a third label, such as "unknown", is no value of a binary response
            harmless = selection.values_left(condition.column) > 1
        return request if harmless else None
    if _is_computed(request) or "upper" in request.options:
        return None
    if condition.sign == "!=" and not any(map(str.isdigit, condition.value)):
        return request  # a word among the numbers, such as "pending", is a missing value
    if request.outcome.support.of_amounts:
        return _allowing_losses(request, condition, selection.decimal)
    if not _keeps_positive(condition, selection.decimal, whole=request.outcome.support.discrete):
        return None
    if request.outcome.support.signed:
        logged = all(_needs_positive(model.transform) for model in request.models.values())
        return request if positive or logged else None
    if condition.holds_for(0, selection.decimal):
        return request
    if not request.outcome.support.of_counts:
        return None
    return replace(request, options={**request.options, "zero_truncated": True})


def _needs_positive(transform: Transform | None) -> bool:
    """Whether the response is first logged, or raised to a Box–Cox power."""
    if transform is None or not transform.steps:
        return transform is not None and transform.boxcox
    return transform.steps[0].kind == "boxcox" and not transform.steps[0].b


def _keeps_positive(condition: Condition, decimal: str | None, whole: bool = False) -> bool:
    """Whether every positive number, or every positive whole number, meets the condition."""
    if condition.sign not in (">", ">=", "!="):
        return False
    try:
        largest = max(condition.numbers(decimal))
    except InputError:  # such as "5+"
        return False
    return largest <= 0 or (whole and largest <= 1 and condition.holds_for(1, decimal))


def _allowing_losses(request: Request, condition: Condition, decimal: str | None) -> Request | None:
    from_below = condition.sign not in ("<", "<=")
    if request.options.get("zeros") == "below_deductible" and from_below:
        return None
    if _keeps_positive(condition, decimal):
        return request
    if not condition.needs_order or any(model.transform for model in request.models.values()):
        return None
    (point,), known = condition.numbers(decimal), request.truncation or Truncation()
    if from_below:
        return replace(request, truncation=replace(known, below=max(known.below, point)))
    if _is_flagged(request):  # a loss censored below the point may lie above it
        return None
    if point == math.inf:
        return request
    above, included = min((known.above, known.includes_above), (point, condition.sign == "<="))
    return replace(request, truncation=replace(known, above=above, includes_above=included))


def _remedy(request: Request, condition: Condition) -> str:
    options = request.options
    if "upper" in options:
        return "Remove the bands beforehand, and give their edge as `deductible` or `truncated_above`."
    if options.get("zeros") == "below_deductible":
        return 'Leave out zeros="below_deductible", which needs every loss.'
    if request.outcome.support.of_amounts and _is_flagged(request) and condition.sign in ("<", "<="):
        return "A `censored` loss below that point may lie above it. Give the point as `limit` instead."
    return (
        request.outcome.selection_remedy
        if condition.sign == "="
        else f"{request.outcome.selection_remedy} {_MISSING_CODE}"
    )


def truncation_notes(request: Request) -> Iterator[str]:
    selected = request.truncation or Truncation()
    if selected.below:
        yield f"`where` selects by the amount, so the amounts are truncated below {selected.below:,.10g}."
    if selected.above < np.inf:
        yield f"`where` selects by the amount, so the amounts are truncated above {selected.above:,.10g}."
