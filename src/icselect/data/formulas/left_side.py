"""The left side of a formula: the response, and what `cbind` or `Surv` says beside it."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from icselect.data.formulas.evaluation.functions import IS_CENSORED, canonical
from icselect.data.formulas.expressions import Expression, bind, column_expression
from icselect.data.formulas.parsing import advice_on_names
from icselect.data.formulas.syntax.parser import parse_expression
from icselect.data.formulas.syntax.tree import (
    Constant,
    FunctionCall,
    Infix,
    Keyword,
    ListLiteral,
    Name,
    SyntaxNode,
    written,
)
from icselect.data.formulas.transform import Transform, parse_transform
from icselect.data.support import Support
from icselect.data.table import DataTable
from icselect.errors import InputError

ValuesOf = Callable[[str], Counter[Any]]  # the distinct values of a whole column, by its name


@dataclass(frozen=True)
class LeftSide:
    response: Expression
    transform: Transform | None = None  # of the response, which is then a column
    options: Mapping[str, Expression] = field(default_factory=dict)  # `trials`, `censored` or `deductible`
    reference: str | float | None = None  # the category that relevel() puts first
    notes: tuple[str, ...] = ()
    is_survival: bool = False  # written with Surv()


def split_sides(formula: str, table: DataTable) -> tuple[str, str]:
    """The text on each side of the tilde. A column's name alone has an intercept only."""
    masked = re.sub("`[^`]*`", lambda name: "x" * len(name[0]), formula)
    tildes = [match.start() for match in re.finditer("~", masked)]
    if formula in table.names or not tildes:
        return formula, "1"
    # A tilde that opens the response, or lies inside its brackets, is "not".
    dividing = (
        at for at in tildes if masked[:at].strip() and masked.count("(", 0, at) <= masked.count(")", 0, at)
    )
    at = next(dividing, tildes[0])
    left, right = formula[:at].strip(), formula[at + 1 :].strip()
    if not left or not right:
        raise InputError(f"The formula {formula!r} needs a response before the ~ and terms after it, or 1.")
    return left, right


def parse_left_side(
    text: str, table: DataTable, support: Support, values_of: ValuesOf | None = None
) -> LeftSide:
    """An amount or a measurement may be transformed. Categories are a column. Others may be computed.

    `values_of` is for a `table` that is only the header of a partitioned one.
    """
    values_of = values_of or (lambda name: distinct_values(name, table.unselected()))
    if text in table.names:
        return LeftSide(column_expression(text, table))
    try:
        with advice_on_names(text, table):
            return _left_side(parse_expression(text, table.has), text, table, support, values_of)
    except InputError:
        if table.has(text) or not re.search(r"[-+*/^(<>=`]", text):  # "Loss (EUR)", or a mistyped name
            return LeftSide(column_expression(text, table))
        raise


def _left_side(
    node: SyntaxNode, text: str, table: DataTable, support: Support, values_of: ValuesOf
) -> LeftSide:
    match node:
        case Name(name) if node.quoted or "." not in name or table.has(name):
            return LeftSide(column_expression(name, table))
        case Constant():
            raise InputError(
                f"The response {text} is no column. A column's name takes backticks, not quotes."
            )
        case ListLiteral("{}", operands=(inner,)):  # formulaic's spelling of I(...)
            node = FunctionCall("I", operands=(inner,))
        case FunctionCall(function) if canonical(function) == "cbind":
            return _successes_and_failures(node, table, support)
        case FunctionCall(function) if canonical(function) == "Surv":
            return _survival(node, table, support, values_of)
        case FunctionCall(function) if canonical(function) == "relevel" and support.of_categories:
            return _with_reference(node, table)
        case Infix(("+",), operands=(Name() as first, Name() as second)) if support.of_trials:
            pair = f"{written(first)}, {written(second)}"
            raise InputError(
                f"The response {text} is two columns to statsmodels, and their sum to R. For successes and "
                f"failures write cbind({pair}), and for the sum I({text})."
            )
    if support.discrete or support.atoms:
        response = bind(node, table, text)
        if support.of_categories and not response.is_column:
            raise InputError(f"The categories must be a column. Store {text} as one, and state any `order`.")
        return LeftSide(response)
    column, transform = parse_transform(node, text, table)
    return LeftSide(column_expression(column, table), transform)


def _successes_and_failures(call: FunctionCall, table: DataTable, support: Support) -> LeftSide:
    if not support.of_trials or len(call.operands) != 2:
        raise InputError(
            "cbind(successes, failures) is a response for `binary`. For `counts`, give the successes as the "
            "response and their numbers of trials as `trials`. Several responses need a call each."
        )
    successes, failures = map(_unnamed, call.operands)
    trials = bind(Infix(("+",), operands=(successes, failures)), table)
    return LeftSide(_response(successes, table), options={"trials": trials})


def _survival(call: FunctionCall, table: DataTable, support: Support, values_of: ValuesOf) -> LeftSide:
    if not (support.of_amounts or support.signed):
        raise InputError("Surv(time, event) is a response for `severity`, which has the survival families.")
    named = {node.name: node.operands[0] for node in call.operands if isinstance(node, Keyword)}
    kind = named.pop("type", Constant("right"))
    columns = [named.pop("time")] if "time" in named else []
    columns += [node for node in call.operands if not isinstance(node, Keyword)]
    columns += [named.pop(name) for name in ("time2", "event") if name in named]
    options = {}
    if len(columns) == 3 and kind in (Constant("right"), Constant("counting")):
        if not support.of_amounts:
            raise InputError("Surv(entry, time, event) is a response for `severity`, which takes late entry.")
        options["deductible"], kind = _response(columns.pop(0), table), Constant("right")
    if kind != Constant("right") or named or not 1 <= len(columns) <= 2:
        raise InputError(
            "Surv(time, event) takes right censoring only. For intervals or left censoring, give the lower "
            "bound as the response and the upper one as `upper`."
        )
    time = _response(columns[0], table)
    if len(columns) == 1:
        return LeftSide(time, is_survival=True)
    status = bind(columns[1], table)
    code, notes = 0, []
    # Settled once, by the whole column: a segment, a partition or later rows may hold only 1s.
    if status.is_column and values_of(name := status.variables[0].name).keys() == {1, 2}:
        code, notes = 1, [f"Column {name!r} holds 1 and 2. As in R, 2 is the event and 1 a censored time."]
    censored = Expression(written(call), FunctionCall(IS_CENSORED, operands=(Constant(code), status.tree)))
    return LeftSide(time, options={**options, "censored": censored}, notes=tuple(notes), is_survival=True)


def distinct_values(name: str, table: DataTable) -> Counter[Any]:
    """As a Counter, which adds up across partitions."""
    return Counter(table.factor(name).levels if len(table) else ())


def _with_reference(call: FunctionCall, table: DataTable) -> LeftSide:
    match tuple(map(_unnamed, call.operands)):
        case (Name() as column, Constant(str() | int() | float() as level)):
            return LeftSide(_response(column, table), reference=level)
    raise InputError('To set the other categories against one, write relevel(column, "that one").')


def _response(node: SyntaxNode, table: DataTable) -> Expression:
    return column_expression(node.text, table) if isinstance(node, Name) else bind(node, table)


def _unnamed(node: SyntaxNode) -> SyntaxNode:
    return node.operands[0] if isinstance(node, Keyword) else node
