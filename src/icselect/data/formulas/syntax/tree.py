"""The syntax tree of an expression, and the one way in which each tree is written."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any


class Precedence(IntEnum):
    """R's (?Syntax), loosest first. Python's operators stand beside their equals."""

    OR = 1
    AND = 2
    NOT = 3
    COMPARISON = 4
    SUM = 5
    PRODUCT = 6
    SPECIAL = 7
    RANGE = 8
    SIGN = 9
    POWER = 10
    ATOM = 11


INFIX = {
    **dict.fromkeys(("|", "||", "or"), Precedence.OR),
    **dict.fromkeys(("&", "&&", "and"), Precedence.AND),
    **dict.fromkeys(("==", "!=", "<", "<=", ">", ">=", "in", "not in"), Precedence.COMPARISON),
    **dict.fromkeys(("+", "-"), Precedence.SUM),
    **dict.fromkeys(("*", "/", "//", "%"), Precedence.PRODUCT),
    **dict.fromkeys(("%in%", "%%", "%/%"), Precedence.SPECIAL),
    ":": Precedence.RANGE,
    **dict.fromkeys(("^", "**"), Precedence.POWER),
}
PREFIX = {**dict.fromkeys(("!", "not"), Precedence.NOT), **dict.fromkeys("-+~", Precedence.SIGN)}


@dataclass(frozen=True)
class SyntaxNode:
    """Trees are equal, and hash alike, where they are the same calculation written the same way."""

    operands: tuple[SyntaxNode, ...] = field(default=(), kw_only=True)

    def walk(self) -> Iterator[SyntaxNode]:
        """Every node, each after those inside it."""
        for operand in self.operands:
            yield from operand.walk()
        yield self

    @property
    def variables(self) -> tuple[Variable, ...]:
        return tuple(dict.fromkeys(node for node in self.walk() if isinstance(node, Variable)))


@dataclass(frozen=True)
class Constant(SyntaxNode):
    value: Any


@dataclass(frozen=True)
class Name(SyntaxNode):
    """A name as it was typed. Once a tree is bound to a table, only those of constants are left."""

    text: str
    quoted: bool = False


@dataclass(frozen=True)
class Variable(SyntaxNode):
    """A column of the table, and how it is read."""

    name: str
    as_factor: bool = False
    keeps_missing: bool = False  # the expression tests for missing values, so their rows stay


@dataclass(frozen=True)
class Prefix(SyntaxNode):
    operator: str


@dataclass(frozen=True)
class Infix(SyntaxNode):
    """Operands with operators of one precedence between them, so that a long sum is no deep tree."""

    operators: tuple[str, ...]


@dataclass(frozen=True)
class FunctionCall(SyntaxNode):
    function: str


@dataclass(frozen=True)
class Keyword(SyntaxNode):
    """A named argument of a call or a method."""

    name: str


@dataclass(frozen=True)
class Attribute(SyntaxNode):
    name: str


@dataclass(frozen=True)
class MethodCall(SyntaxNode):
    """Its first operand is its owner."""

    name: str


@dataclass(frozen=True)
class Subscript(SyntaxNode):
    """Its first operand is its owner."""


@dataclass(frozen=True)
class Slice(SyntaxNode):
    """Values between colons: in a subscript, or as a key and its value."""


@dataclass(frozen=True)
class ListLiteral(SyntaxNode):
    """A list, a tuple, a set or a dict, as its brackets say."""

    brackets: str


def written(node: SyntaxNode) -> str:
    """The tree as text with the fewest brackets, spaced as formulaic spaces the names of coefficients."""
    inner = node.operands
    match node:
        case Constant(value):
            return "" if value is None else repr(value)
        case Name(text, quoted):
            return f"`{text}`" if quoted else text
        case Prefix(operator):
            return ("not " if operator == "not" else operator) + _operand(inner[0], PREFIX[operator])
        case Infix():
            return _written_infix(node)
        case FunctionCall(function):
            return f"{function}({_listed(inner)})"
        case Keyword(name):
            return f"{name}={written(inner[0])}"
        case Attribute(name):
            return f"{_operand(inner[0], Precedence.ATOM)}.{name}"
        case MethodCall(name):
            return f"{_operand(inner[0], Precedence.ATOM)}.{name}({_listed(inner[1:])})"
        case Subscript():
            return f"{_operand(inner[0], Precedence.ATOM)}[{_listed(inner[1:])}]"
        case Slice():
            return ":".join(map(written, inner))
        case ListLiteral("{}") if all(isinstance(item, Slice) for item in inner):
            return "{" + ", ".join(": ".join(map(written, item.operands)) for item in inner) + "}"
        case ListLiteral("()") if len(inner) == 1:
            return f"({written(inner[0])},)"
        case ListLiteral(brackets):
            return brackets[0] + _listed(inner) + brackets[1]
    raise TypeError(f"Only a tree as it was typed can be written, not {node!r}.")


def precedence_of(node: SyntaxNode) -> Precedence:
    if isinstance(node, Infix):
        return INFIX[node.operators[0]]
    return PREFIX[node.operator] if isinstance(node, Prefix) else Precedence.ATOM


def _written_infix(node: Infix) -> str:
    own = precedence_of(node)
    left = right = own + 1
    if own < Precedence.NOT:  # comparisons keep the brackets that Python needs
        left = right = Precedence.SUM
    elif own == Precedence.POWER:
        right = Precedence.SIGN if node.operators == ("^",) else own
    parts = []
    for place, operand in enumerate(node.operands):
        bare = own == Precedence.OR and precedence_of(operand) == Precedence.AND
        parts.append(written(operand) if bare else _operand(operand, right if place else left))
        parts += node.operators[place : place + 1]
    return ("" if own == Precedence.RANGE else " ").join(parts)


def _operand(node: SyntaxNode, least: int) -> str:
    return written(node) if precedence_of(node) >= least else f"({written(node)})"


def _listed(nodes: tuple[SyntaxNode, ...]) -> str:
    return ", ".join(map(written, nodes))
