"""The expressions of a formula, bound to a table: each name is a column, a constant or a function."""

from __future__ import annotations

import re
from collections.abc import Container
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

from icselect.data.formulas.evaluation import functions
from icselect.data.formulas.evaluation.operators import COMPARING
from icselect.data.formulas.evaluation.stateful import STATEFUL
from icselect.data.formulas.syntax.parser import parse_expression
from icselect.data.formulas.syntax.tokens import KEYWORDS, tokenize
from icselect.data.formulas.syntax.tree import (
    Attribute,
    Constant,
    FunctionCall,
    Infix,
    Keyword,
    ListLiteral,
    MethodCall,
    Name,
    Slice,
    Subscript,
    SyntaxNode,
    Variable,
    written,
)
from icselect.data.table import DataTable
from icselect.errors import InputError, did_you_mean

_PLAIN_FACTORS = ("C", "factor")
_DURATIONS = ("pd.Timedelta", "np.timedelta64")
# pandas' methods and NumPy's functions that are operators, so that they too respect a column's type.
_METHOD_OPERATORS = {"isin": "%in%", "eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_NUMPY_OPERATORS = {"np.isin": "%in%", "np.equal": "==", "np.not_equal": "!="}
_METHOD_FUNCTIONS = {
    **dict.fromkeys(("isna", "isnull"), "is.na"),
    **dict.fromkeys(("notna", "notnull"), "pd.notna"),
    "fillna": "coalesce",
}


@dataclass(frozen=True)
class Expression:
    """One operand of a formula, its response, or an option that is computed from columns."""

    text: str  # its name in coefficients and messages
    tree: SyntaxNode
    source: str = ""  # how a formula must write it, where that is not its name

    @cached_property
    def variables(self) -> tuple[Variable, ...]:
        return self.tree.variables

    @property
    def is_column(self) -> bool:
        return isinstance(self.tree, Variable)

    @property
    def stateful_calls(self) -> list[FunctionCall]:
        """Its splines, polynomials and centrings, each after those inside it."""
        calls = (
            node for node in self.tree.walk() if isinstance(node, FunctionCall) and node.function in STATEFUL
        )
        return list(dict.fromkeys(calls))


def column_expression(name: str, table: DataTable) -> Expression:
    return Expression(name, Variable(table.resolve(name)), as_name(name))


def as_name(column: str) -> str:
    """A column's name as a formula must write it."""
    if re.fullmatch(r"[^\W\d][\w.]*", column) and column not in KEYWORDS:
        return column
    return f"Q({column!r})" if "`" in column else f"`{column}`"


def read_expression(text: str, table: DataTable) -> Expression:
    return bind(parse_expression(text, table.has), table, text)


def bind(
    node: SyntaxNode, table: DataTable, text: str | None = None, also_known: Container[str] = ()
) -> Expression:
    """Find the names of a tree as it was typed. It goes by `text`, or else as it is written.

    `also_known` are functions that the caller, and not the evaluator, will interpret.
    """
    text = written(node) if text is None else text
    tree = _in_days(_Binder(table, text, also_known).bound(node), table)
    tested = {
        variable.name
        for call in tree.walk()
        if isinstance(call, FunctionCall) and call.function in functions.OF_MISSING and call.operands
        for variable in call.operands[0].variables
    }
    return Expression(text, _keeping_missing(tree, tested) if tested else tree)


def columns_mentioned(text: str, names: Container[str]) -> list[str]:
    """The columns that another library's formula names. It may call functions that are not known here."""
    words: list[str] = []
    for token, following in pairwise(tokenize(text, names.__contains__)):
        if token.kind in ("string", "quoted"):
            words.append(token.text[1:-1])
        elif token.kind == "word":
            parts = re.split(r"[\s.]+", token.text)
            words += parts[:-1] if following.text == "(" else [token.text] if token.text in names else parts
    return [word for word in dict.fromkeys(words) if word in names]


def _keeping_missing(node: SyntaxNode, columns: Container[str]) -> SyntaxNode:
    if isinstance(node, Variable):
        return replace(node, keeps_missing=node.name in columns)
    return replace(node, operands=tuple(_keeping_missing(own, columns) for own in node.operands))


def _in_days(node: SyntaxNode, table: DataTable, needed: bool = False) -> SyntaxNode:
    """Durations in their file's own unit become days wherever the expression names a unit."""
    match node:
        case Variable(name) if needed and (days := table.days_in_unit(name)) != 1:
            return Infix(("*",), operands=(node, Constant(days)))
        case FunctionCall("days") | FunctionCall("as.numeric", operands=(_, _)) | Attribute("dt"):
            needed = True
        case Infix():
            needed |= any(
                isinstance(own, FunctionCall) and own.function in _DURATIONS for own in node.operands
            )
    return replace(node, operands=tuple(_in_days(own, table, needed) for own in node.operands))


@dataclass(frozen=True)
class _Binder:
    table: DataTable
    text: str
    also_known: Container[str]

    def bound(self, node: SyntaxNode, is_setting: bool = False) -> SyntaxNode:
        """A setting is the value of a named argument, or an item of a list."""
        match node:
            case Name():
                return self._name(node, is_setting)
            case FunctionCall():
                return self._call(node)
            case Infix(("==" | "!=",), operands=(_, Name(text, quoted=False))) if self._is_unknown(text):
                raise InputError(
                    f"In {self.text}, there is no column {text!r}.{did_you_mean(text, self.table.names)} "
                    "If it is a label, put it in quotes."
                )
            case Subscript(operands=(FunctionCall("c" | "seq" | "quantile"), *_)):
                raise InputError(f"In {self.text}, R would count from 1 and Python from 0. Write the value.")
        is_setting = isinstance(node, Keyword | ListLiteral) or (is_setting and not isinstance(node, Infix))
        return _typed(replace(node, operands=tuple(self.bound(own, is_setting) for own in node.operands)))

    def _is_unknown(self, text: str) -> bool:
        return "." not in text and not (self.table.has(text) or functions.is_constant(text))

    def _name(self, name: Name, is_setting: bool = False) -> SyntaxNode:
        text, table = name.text, self.table
        if name.quoted or text in table.names:
            return Variable(table.resolve(text))
        if functions.is_constant(constant := functions.canonical(text)):
            if table.has(text) and not is_setting:
                raise InputError(
                    f"In {self.text}, {text} could be the constant or the column {table.resolve(text)!r}. "
                    "Write the column's name as the table spells it, or the constant as a number."
                )
            return Name(constant)
        return (None if table.has(text) else self._attribute(text)) or Variable(table.resolve(text))

    def _attribute(self, dotted: str) -> SyntaxNode | None:
        """A name such as `zip.str`, which is a column and then its attributes."""
        column, *names = dotted.split(".")
        while names and not self.table.has(column):
            column += f".{names.pop(0)}"
        if not names:
            return None
        import pandas as pd

        if not hasattr(pd.Series, names[0]):
            return None
        node: SyntaxNode = Variable(self.table.resolve(column))
        for name in names:
            node = _typed(Attribute(name, operands=(node,)))
        return node

    def _call(self, call: FunctionCall) -> SyntaxNode:
        function, operands = functions.canonical(call.function), call.operands
        match function, operands:
            case "Q", (Constant(name),):
                return Variable(self.table.resolve(str(name)))
            case "I", (Keyword(name), *_):
                raise InputError(f"In {self.text}, = names an argument. To compare, write {name} == ...")
        if not (functions.is_function(function) or function in self.also_known):
            return self._method(call)
        if operands and isinstance(operands[0], Keyword) and operands[0].name in ("x", "data"):
            operands = (*operands[0].operands, *operands[1:])
        if function in STATEFUL and (not operands or isinstance(operands[0], Keyword)):
            raise InputError(f"{self.text} needs a column as its first argument.")
        if function in functions.OF_LABELS and operands:
            first = operands[0]
            if isinstance(first, Name) and self.table.has(first.text):  # a column, even if typed as T or pi
                first = replace(first, quoted=True)
            bound = _as_factor(self.bound(first))
            if function in _PLAIN_FACTORS and len(operands) == 1 and isinstance(bound, Variable):
                return bound
            return FunctionCall(function, operands=(bound, *map(self._contrast, operands[1:])))
        operands = tuple(self.bound(own, is_setting=function == "c") for own in operands)
        if function in functions.OF_SEVERAL_LABELS:
            operands = tuple(map(_as_factor, operands))
        return _typed(FunctionCall(function, operands=operands))

    def _contrast(self, node: SyntaxNode) -> SyntaxNode:
        """An argument of C(), where Sum or Treatment is never a column."""
        if isinstance(node, Keyword):
            return replace(node, operands=(self._contrast(node.operands[0]),))
        is_contrast = isinstance(node, Name) and node.text in functions.CONTRASTS
        return node if is_contrast else self.bound(node, is_setting=True)

    def _method(self, call: FunctionCall) -> SyntaxNode:
        path, _, name = call.function.rpartition(".")
        owner = Variable(self.table.resolve(path)) if path and self.table.has(path) else self._attribute(path)
        if owner is None:
            advice = functions.advice_on(functions.canonical(call.function))
            raise InputError(f"The function {call.function!r} in {self.text} is not known.{advice}")
        arguments = (self.bound(own, is_setting=True) for own in call.operands)
        return _typed(MethodCall(name, operands=(owner, *arguments)))


def _typed(node: SyntaxNode) -> SyntaxNode:
    """A node over bound operands, with the columns that it uses as text read as factors."""
    inner = node.operands
    by_position = not any(isinstance(own, Keyword) for own in inner)
    match node:
        case MethodCall(name, operands=(_, _)) if name in _METHOD_OPERATORS and by_position:
            return _typed(Infix((_METHOD_OPERATORS[name],), operands=inner))
        case FunctionCall(name, operands=(_, _)) if name in _NUMPY_OPERATORS and by_position:
            return _typed(Infix((_NUMPY_OPERATORS[name],), operands=inner))
        case MethodCall("between", operands=(x, low, high)) if by_position:
            return _typed(Infix(("<=", "<="), operands=(low, x, high)))
        case MethodCall(name) if name in _METHOD_FUNCTIONS:
            return FunctionCall(_METHOD_FUNCTIONS[name], operands=inner)
        case MethodCall("astype", operands=(x, Name("str") | Constant("str" | "string"))):
            return FunctionCall("as.character", operands=(_as_factor(x),))
        case MethodCall("astype", operands=(x, Constant("category"))):
            return FunctionCall("C", operands=(_as_factor(x),))
        case MethodCall("map" | "replace", operands=(x, keys, *others)) if _holds_text(keys):
            return replace(
                node, operands=(FunctionCall("as.character", operands=(_as_factor(x),)), keys, *others)
            )
        case Attribute("str"):
            return replace(node, operands=(_as_factor(inner[0]),))
        case Infix(operators) if set(operators) <= set(COMPARING) and any(map(_holds_text, inner)):
            return replace(node, operands=tuple(map(_as_factor, inner)))
    return node


def _holds_text(node: SyntaxNode) -> bool:
    """Whether this is a string, or a list with one among its items or keys."""
    match node:
        case ListLiteral() | FunctionCall("c"):
            return any(map(_holds_text, node.operands))
        case Slice():
            return _holds_text(node.operands[0])
    return isinstance(node, Constant) and isinstance(node.value, str)


def _as_factor(node: SyntaxNode) -> SyntaxNode:
    return replace(node, as_factor=True) if isinstance(node, Variable) else node
