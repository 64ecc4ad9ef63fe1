"""The Python expressions inside a formula, with their columns found in the table."""

from __future__ import annotations

import ast
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from keyword import iskeyword
from typing import NamedTuple

from icselect.arrays import Floats
from icselect.data.table import Factor, Table
from icselect.errors import InputError

FACTOR_FUNCTIONS = ("C", "factor")
# Names that an expression may use as values without their being columns.
_CONTRASTS = {"contr", "Treatment", "Sum", "Poly", "Helmert", "Diff"}
_KNOWN_VALUES = {"np", "inf", "int", "float", "str", "bool", *_CONTRASTS}
# Strings are matched only to be passed over. A caret before a number is R's power.
_SPECIAL = re.compile(r"""("[^"]*"|'[^']*')|`([^`]*)`|([^\W\d]\w*)|\^(?=\s*\(?-?[\d.])""")


class Variable(NamedTuple):
    """A column of the table, read as it is or as a factor."""

    name: str
    as_factor: bool = False


Covariates = Mapping[Variable, "Floats | Factor"]


@dataclass(frozen=True)
class Expression:
    """One operand of a formula. `code` calls its variables `_0`, `_1`, ...; a plain column has none."""

    text: str
    variables: tuple[Variable, ...]
    code: str | None = None


def column_expression(name: str, table: Table) -> Expression:
    return Expression(name, (Variable(table.resolve(name)),))


def python_expression(text: str, table: Table) -> Expression:
    """Replace each column in `text`, however it is quoted, by a name that Python accepts."""
    quoted: dict[str, str] = {}

    def rewrite(match: re.Match[str]) -> str:
        string, backticked, word = match.groups()
        if backticked is None and not (iskeyword(word) and word in table.names):
            return string or word or "**"
        quoted[name := f"_quoted_{len(quoted)}"] = backticked or word
        return name

    try:
        tree = ast.parse(_SPECIAL.sub(rewrite, text).strip(), mode="eval")
    except (SyntaxError, ValueError):
        raise InputError(
            f"Cannot read {text!r} in the formula. Put a name with spaces or symbols in backticks."
        ) from None
    finder = _ColumnFinder(table, quoted)
    code = ast.unparse(finder.visit(tree))
    return Expression(text, tuple(finder.variables), code)


def columns_mentioned(text: str, names: Collection[str]) -> list[str]:
    """The columns that another library's formula names. It may call functions that are not known here."""
    words = [
        match[3] or match[2] or (match[1] or "")[1:-1]
        for match in _SPECIAL.finditer(text)
        if not text.startswith("(", match.end())
    ]
    return [word for word in dict.fromkeys(words) if word in names]


class _ColumnFinder(ast.NodeTransformer):
    def __init__(self, table: Table, quoted: Mapping[str, str]) -> None:
        self.table, self.quoted = table, quoted
        self.variables: list[Variable] = []

    def visit_Name(self, node: ast.Name) -> ast.expr:
        if node.id in _KNOWN_VALUES and node.id not in self.table.names:
            return node
        return self._variable(self.quoted.get(node.id, node.id))

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        dotted = ast.unparse(node)  # R's names hold dots
        return self._variable(dotted) if dotted in self.table.names else self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        function, first = node.func, node.args[0] if node.args else None
        if not isinstance(function, ast.Name):
            return self.generic_visit(node)
        if function.id == "Q" and isinstance(first, ast.Constant):
            return self._variable(str(first.value))
        node.keywords = [self.visit(keyword) for keyword in node.keywords]
        if function.id in FACTOR_FUNCTIONS and isinstance(first, ast.Name):
            column = self._variable(self.quoted.get(first.id, first.id), as_factor=True)
            node.args = [column, *map(self.visit, node.args[1:])]
        else:
            node.args = list(map(self.visit, node.args))
        return node

    def _variable(self, name: str, as_factor: bool = False) -> ast.Name:
        variable = Variable(self.table.resolve(name), as_factor)
        if variable not in self.variables:
            self.variables.append(variable)
        return ast.Name(f"_{self.variables.index(variable)}")
