"""The walk over a bound syntax tree that gives its value."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import pairwise
from keyword import iskeyword
from typing import Any

import numpy as np

from icselect.arrays import Floats
from icselect.data.formulas.evaluation import foreign, functions, operators, stateful
from icselect.data.formulas.evaluation.values import Labels, NumericColumns, numbers
from icselect.data.formulas.frame import TransformStates
from icselect.data.formulas.syntax.tree import (
    Attribute,
    Constant,
    FunctionCall,
    Infix,
    Keyword,
    ListLiteral,
    MethodCall,
    Name,
    Precedence,
    Prefix,
    Slice,
    Subscript,
    SyntaxNode,
    Variable,
    precedence_of,
)
from icselect.data.table import Factor


@dataclass(frozen=True, eq=False)
class Evaluator:
    columns: Mapping[Variable, Floats | Factor]
    size: int
    states: TransformStates
    row_wise: bool = False  # whether to refuse a summary of a column, such as its mean

    def value(self, node: SyntaxNode) -> Any:
        inner = node.operands
        match node:
            case Constant(value):
                return value
            case Name(text):
                return functions.lookup(text)
            case Variable(name):
                column = self.columns[node]
                return Labels(column, name) if isinstance(column, Factor) else _read_only(column)
            case Prefix(operator):
                return operators.prefix(operator, self.value(inner[0]))
            case Infix():
                return self._infix(node)
            case Slice():
                return slice(*map(self.value, inner))
            case ListLiteral("{}") if all(isinstance(item, Slice) for item in inner):
                return dict(map(self.value, item.operands) for item in inner)  # type: ignore[misc]
            case ListLiteral(brackets):
                return (tuple if brackets == "()" else list)(map(self.value, inner))
        value = foreign.native(self._applied(node), self.size)
        if self.row_wise and np.isscalar(value) and node.variables:
            raise ValueError("it takes a summary of all the rows")
        return value

    def settings(self, call: FunctionCall) -> dict[str, Any]:
        """The arguments of a stateful transform, but for its column. Its state remembers any summary."""
        return stateful.named_settings(call.function, *self._of_all_rows()._arguments(call.operands[1:]))

    def _of_all_rows(self) -> Evaluator:
        return replace(self, row_wise=False)

    def _infix(self, node: Infix) -> Any:
        values = map(self.value, node.operands)
        if precedence_of(node) == Precedence.COMPARISON:
            links = zip(node.operators, pairwise(values), strict=True)
            return reduce(np.logical_and, (operators.infix(a, operator, b) for operator, (a, b) in links))
        result = next(values)
        for operator, value in zip(node.operators, values, strict=True):
            result = operators.infix(result, operator, value)
        return result

    def _applied(self, node: SyntaxNode) -> Any:
        if isinstance(node, FunctionCall):
            return self._call(node)
        owner = self.value(node.operands[0])
        arguments, keywords = self._arguments(node.operands[1:])
        match node:
            case Attribute(name):
                return foreign.member(owner, name)
            case MethodCall(name):
                named = {key: foreign.as_array(value) for key, value in keywords.items()}
                return foreign.member(owner, name)(*foreign.as_array(arguments), **named)
            case Subscript() if isinstance(owner, NumericColumns) and len(arguments) == 1:
                return owner.columns[f"[{arguments[0]}]"]
        index = foreign.as_array(arguments[0] if len(arguments) == 1 else tuple(arguments))
        return foreign.as_array(owner)[index]

    def _call(self, call: FunctionCall) -> Any:
        name = call.function
        if name in stateful.STATEFUL:
            column = numbers(self.value(call.operands[0]))
            return stateful.transform(name, column, self.settings(call), self.states.setdefault(call, {}))
        arguments, keywords = self._arguments(call.operands)
        if name in functions.FUNCTIONS:
            return _called(name, arguments, keywords)
        if name in functions.CONTRASTS:
            return functions.lookup(name)(*arguments, **keywords)
        return foreign.call_numpy(foreign.numpy_member(name), arguments, keywords)

    def _arguments(self, nodes: Sequence[SyntaxNode]) -> tuple[list[Any], dict[str, Any]]:
        arguments = [self.value(node) for node in nodes if not isinstance(node, Keyword)]
        named = (node for node in nodes if isinstance(node, Keyword))
        return arguments, {_identifier(node.name): self.value(node.operands[0]) for node in named}


def _called(name: str, arguments: list[Any], keywords: dict[str, Any]) -> Any:
    function = functions.FUNCTIONS[name]
    try:
        return function(*arguments, **keywords)
    except TypeError as error:
        if error.__traceback__ is not None and error.__traceback__.tb_next is not None:
            raise
        # The arguments did not fit, and Python's message starts with our own name for the function.
        raise ValueError(f"{name}() {str(error).partition('() ')[2] or error}") from None


def _identifier(keyword: str) -> str:
    """R's names of arguments, such as na.rm and from, as Python can spell them."""
    return f"{keyword}_" if iskeyword(keyword) else keyword.replace(".", "_")


def _read_only(column: Floats) -> Floats:
    view = column.view()
    view.flags.writeable = False
    return view


@np.errstate(all="ignore")
def constant_value(node: SyntaxNode) -> Any:
    """The value of a tree that holds no column."""
    return Evaluator({}, -1, {}).value(node)
