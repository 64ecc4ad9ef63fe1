"""From a table to the rows that every candidate shares: those with a value in each column that is needed."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from icselect.arrays import Flags, Floats
from icselect.data.files.gap_signs import NOT_DETECTED
from icselect.data.formulas.operands import evaluate_column, is_data_dependent
from icselect.data.options import is_single
from icselect.data.outcome import ReadResponse
from icselect.data.request import Request
from icselect.data.rows.rows import MISSING, RESPONSE, Rows, Tally
from icselect.data.support import Support
from icselect.data.table import DataTable, Factor, open_table
from icselect.errors import InputError
from icselect.options import BOUNDS, GROUPINGS, OPTIONS, PER_ROW
from icselect.pieces import for_pieces

SIDE = "side"  # among a Rows' values: −1 where an amount was written as "<0.8", and 1 as ">100"


def read_rows(request: Request, table: DataTable, values: DataTable | None = None) -> Rows:
    """Every row of the table, unchecked.

    `values` holds the response where it was given by itself.
    """
    response = request.response
    plain = response.variables[0].name if response is not None and response.is_column else None
    table.load(request.columns_read)
    size = len(table)
    if not size:
        raise InputError("There are no rows to fit.")
    if values is not None and len(values) != size:
        raise InputError(f"There are {len(values):,} values, but the table has {size:,} rows.")
    found = ReadResponse({})
    if plain or values is not None:
        source, column = table if values is None else values, plain or RESPONSE
        found = _read_response(request, source, column)
    read, tally = found.values, Tally(size, remarks=Counter(found.notes))
    for name, given in request.options.items():
        if name in PER_ROW and name not in request.computed:
            read[name] = read_option(name, given, request.columns.get(name), table)
    groups = {
        name: read_groups(name, request.options[name], table) for name in GROUPINGS if name in request.options
    }
    covariates = {v: table.factor(v.name) if v.as_factor else table.column(v.name) for v in request.variables}
    sources = {**request.columns, **({RESPONSE: plain} if plain else {})}
    return Rows(
        table,
        size,
        read,
        sources,
        covariates,
        groups,
        tally=tally,
        success=found.success,
        support=found.support,
    )


def _read_response(request: Request, table: DataTable, column: str) -> ReadResponse:
    try:
        return request.outcome.read(table, column, request.options)
    except InputError as refusal:
        support = request.outcome.support
        if support.of_trials or support.of_categories:
            raise
        labels = table.factor(column).levels
        if len(labels) < 2 or not all(isinstance(own, str) and own[:1].isalpha() for own in labels):
            raise
        remedy = "binary" if len(labels) == 2 else "categorical"
        raise InputError(f"{refusal} If these labels are the response, use `{remedy}`.") from None


def read_option(name: str, given: Any, column: str | None, table: DataTable) -> Floats:
    """An option that describes rows, from its column, its one number or its array."""
    if column is None:
        if is_single(given):
            one = read_option(name, given, name, open_table({name: [np.asarray(given).item()]}))
            return np.full(len(table), one[0])
        table, column = _aligned(name, given, table), name
    if OPTIONS[name].kind == "flag":
        return table.flags(column)
    return table.bounds(column) if name in BOUNDS else table.numbers(column)


def read_groups(name: str, given: Any, table: DataTable) -> Factor:
    """Labels that group the rows, from a column, several columns together, or an array."""
    if isinstance(given, str):
        return table.factor(given)
    if not hasattr(given, "__len__"):
        raise InputError(f"`{name}` takes a column's name, or one label for each row.")
    if not is_list_of_columns(given, table):
        return _aligned(name, given, table).factor(name)
    factors = [table.factor(column) for column in given]
    if len(factors) == 1:
        return factors[0]
    cells = np.column_stack([factor.codes for factor in factors])
    known = (cells >= 0).all(axis=1)
    codes = np.full(len(table), -1)
    seen, codes[known] = np.unique(cells[known], axis=0, return_inverse=True)
    levels = [tuple(factor.levels[code] for factor, code in zip(factors, cell, strict=True)) for cell in seen]
    return Factor(codes, tuple(levels))


def is_list_of_columns(given: Any, table: DataTable) -> bool:
    return (
        isinstance(given, list | tuple)
        and 0 < len(given) <= len(table.names)
        and all(isinstance(name, str) and table.has(name) for name in given)
    )


def complete_rows(request: Request, rows: Rows) -> Rows:
    """Drop the rows that lack a needed value or have no weight, and count them."""
    rows = _with_stated_bounds(rows, request.outcome.support.lower)
    gaps = find_gaps(rows)
    if gaps:
        lacking = Counter({name: int(flags.sum()) for name, flags in gaps.items()})
        rows = rows.counting(Tally(missing=lacking)).drop(np.logical_or.reduce(list(gaps.values())), MISSING)
    if "weights" in rows.values:
        weights = rows.integers("weights", _meanings_of_weights(request.outcome.support))
        rows = rows.with_values(weights=weights).drop(weights == 0, "weight 0")
    if "sampling_weights" in rows.values:
        rows = rows.drop(rows.not_negative("sampling_weights") == 0, "sampling weight 0")
    for name in BOUNDS:
        if name in rows.values and (unbounded := np.isnan(rows.values[name])).any():
            rows = rows.with_values(**{name: np.where(unbounded, np.inf, rows.values[name])})
            rows = rows.remark(
                unbounded, f"`{name}` is missing in {{rows}}, which is read as no upper bound."
            )
    if "event" in rows.values:
        rows = rows.with_values(censored=1 - rows.values["event"])
    return _with_computed(request, rows)


def _meanings_of_weights(support: Support) -> str:
    """The three things that are called weights, and the option for each."""
    if support.of_trials:
        precision = "For the number of trials behind a share, give the successes and their `trials`."
    elif support.takes_exposure:
        precision = "For time at risk, use `exposure`."
    elif support.of_categories:
        precision = "For a table of shares, give the number in each category."
    else:
        precision = (
            "For precision, use `mean_of` where a value is an average of several, or `dispersion` where the "
            "spread follows a column."
        )
    return (
        "Weights are frequencies: a row of weight 3 is three rows. For a survey's weights, use "
        f"`sampling_weights`. {precision}"
    )


def _with_stated_bounds(rows: Rows, lowest: float) -> Rows:
    """An empty lower bound, and cells such as "<0.8" and ">100", as the censoring that they state."""
    if "upper" in rows.values:
        y, upper = rows.values[RESPONSE], rows.values["upper"]
        empty = np.isnan(y) & np.isfinite(upper)
        rows = rows.with_values(response=np.where(empty, lowest, y))
        rows = rows.remark(empty, "The amount is empty in {rows}, which is read as at most `upper`.")
    if SIDE not in rows.values:
        return rows
    y, below, above = rows.values[RESPONSE], rows.values[SIDE] < 0, rows.values[SIDE] > 0
    upper = np.where(below, y, np.where(above, np.inf, rows.values.get("upper", y)))
    rows = rows.with_values(response=np.where(below, lowest, y), upper=upper)
    rows = rows.remark(below, "The amount is written with < in {rows}, which is read as at most that.")
    return rows.remark(above, "The amount is written with > in {rows}, which is read as at least that.")


def _with_computed(request: Request, rows: Rows) -> Rows:
    """With the response and the options that are computed from columns."""
    computed = dict(request.computed)
    if request.response is not None and not request.response.is_column:
        computed[RESPONSE] = request.response
    for name, expression in computed.items():
        values = evaluate_column(expression, rows.frame, {}).copy() if rows.size else np.empty(0)
        if name != RESPONSE and rows.size and is_data_dependent(expression, rows.frame, {}):
            example = ", such as the current year," if name == "trend" else ""
            raise InputError(
                f"`{name}` {expression.text} depends on which rows are present. Write each summary{example} "
                "as a number."
            )
        rows = rows.with_values(**{name: values})
        if name != "trend":  # which is fingerprinted by the columns that it is computed from
            rows = replace(rows, sources={**rows.sources, name: expression.text})
    return rows


def find_gaps(rows: Rows) -> dict[str, Flags]:
    """Where each column that has missing values lacks them. An infinite covariate is an error."""
    gaps: dict[str, Flags] = {}
    for name, values in rows.values.items():
        if name not in (*BOUNDS, "deductible") and (lacking := np.isnan(values)).any():
            gaps[rows.sources.get(name, name)] = lacking
    factors = {rows.sources.get(name, name): factor for name, factor in rows.groups.items()}
    numbers = {}
    for variable, column in rows.covariates.items():
        if variable.keeps_missing:
            continue
        if isinstance(column, Factor):
            factors[variable.name] = column
        else:
            numbers[variable.name] = column
    for name in _not_all_finite(numbers, rows.size):
        if (infinite := np.isinf(numbers[name])).any():
            raise InputError(f"Column {name!r} is infinite in {rows.where(infinite)}.")
        gaps[name] = np.isnan(numbers[name])
    return gaps | {
        name: factor.codes < 0 for name, factor in factors.items() if factor.codes.min(initial=0) < 0
    }


def _not_all_finite(columns: Mapping[str, Floats], size: int) -> list[str]:
    def lacking(rows: slice) -> set[str]:
        return {name for name, column in columns.items() if not np.isfinite(column[rows]).all()}

    found = set().union(*for_pieces(lacking, size if columns else 0))
    return [name for name in columns if name in found]


def _aligned(name: str, given: Any, table: DataTable) -> DataTable:
    own = table.alongside(open_table({name: given}))
    if len(own) != len(table):
        raise InputError(f"`{name}` has {len(own):,} values, but there are {len(table):,} rows.")
    return own


def require_true_gaps(table: DataTable, name: str, y: Floats, signs: Sequence[str], meaning: str) -> None:
    """Refuse a sign for a missing response that may as well stand for a small one, which is its `meaning`."""
    gaps = np.flatnonzero(np.isnan(y))
    if not len(gaps) or not table.holds_text(name):
        return
    cells = np.array(table.take(gaps).texts(name))
    if (unsure := np.isin(np.strings.lower(cells), signs)).any():
        raise InputError(
            f"Column {name!r} holds {str(cells[unsure][0])!r} in {table.describe_rows(gaps[unsure])}, "
            f"which may mean {meaning}, and leave a missing one empty."
        )


def read_measurements(table: DataTable, name: str, options: Mapping[str, Any]) -> ReadResponse:
    """Numbers, of which some may be written as "<0.8" or ">100"."""
    values, sides = table.amounts(name)
    if "upper" not in options:
        meaning = '"not detected". Write such a value with its limit, as in <0.8'
        require_true_gaps(table, name, values, NOT_DETECTED, meaning)
    return ReadResponse({RESPONSE: values} if sides is None else {RESPONSE: values, SIDE: sides})
