"""The right side of a formula: Wilkinson and Rogers' (1973) algebra of terms, as R has it."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain, count, product

from icselect import limits
from icselect.data.designs.columns import INTERCEPT
from icselect.data.formulas.expressions import Expression, as_name, bind, column_expression
from icselect.data.formulas.syntax.parser import CLOSERS, Parser
from icselect.data.formulas.syntax.tree import (
    INFIX,
    FunctionCall,
    Name,
    Precedence,
    SyntaxNode,
    Variable,
    written,
)
from icselect.data.table import DataTable
from icselect.errors import InputError

Term = tuple[Expression, ...]

_USE_I = "Put arithmetic and logic inside I(...)."


@dataclass(frozen=True)
class RightSide:
    """The terms of one predictor."""

    terms: tuple[Term, ...] = ()
    intercept: bool = True
    offsets: tuple[Expression, ...] = ()
    random: tuple[RandomTerm, ...] = ()

    @property
    def operands(self) -> list[Expression]:
        return list(dict.fromkeys(operand for term in self.terms for operand in term))

    @property
    def variables(self) -> list[Variable]:
        groups = (operand for term in self.random for factor in term.groups for operand in factor)
        return [*self.covariates, *(variable for operand in groups for variable in operand.variables)]

    @property
    def covariates(self) -> list[Variable]:
        """The variables, less those that only name the groups of a random effect."""
        own = [variable for operand in (*self.operands, *self.offsets) for variable in operand.variables]
        return own + [variable for term in self.random for variable in term.effects.variables]

    def margins(self) -> list[tuple[int, ...]]:
        """For each term, the places of the others that it contains: an interaction enters only with these."""
        sets = [frozenset(term) for term in self.terms]
        return [
            tuple(place for place, other in enumerate(sets) if other < own) if len(own) > 1 else ()
            for own in sets
        ]

    def with_factors(self, columns: Collection[str]) -> RightSide:
        """These columns as factors wherever they stand bare, under the same names."""

        def changed(operand: Expression) -> Expression:
            if isinstance(operand.tree, Variable) and operand.tree.name in columns:
                return replace(operand, tree=replace(operand.tree, as_factor=True))
            return operand

        random = tuple(replace(term, effects=term.effects.with_factors(columns)) for term in self.random)
        return replace(self, terms=tuple(tuple(map(changed, term)) for term in self.terms), random=random)

    def written(self) -> str:
        """The side as a formula's text."""
        parts = [":".join(operand.source or operand.text for operand in term) for term in self.terms]
        parts += [offset.text for offset in self.offsets] + [term.text for term in self.random]
        return " + ".join(parts if self.intercept else ["0", *parts]) or "1"


@dataclass(frozen=True)
class RandomTerm:
    """lme4's (effects | groups). The groups of (1 | a/b) are a and a:b."""

    text: str
    effects: RightSide
    groups: tuple[Term, ...]
    correlated: bool  # false for ||


def term_name(term: Term) -> str:
    return ":".join(operand.text for operand in term)


def parse_right_side(text: str, table: DataTable, reserved: Collection[str] = ()) -> RightSide:
    """Read terms. A dot stands for every column that is not `reserved` for the response or an option."""
    with advice_on_names(text, table):
        return _TermParser(text, table, reserved).right_side()


@contextmanager
def advice_on_names(text: str, table: DataTable) -> Iterator[None]:
    """Add to an error in reading `text` that a column in it needs backticks, if one does."""
    try:
        yield
    except InputError as error:
        unquoted = (name for name in table.names if name in text and as_name(name) not in text)
        name = max((name for name in unquoted if any(map(str.isalpha, name))), key=len, default="")
        if all(letter.isalnum() or letter in "_. " for letter in name):
            raise
        raise InputError(f"{error} For the column {name!r}, write {as_name(name)}.") from None


@dataclass(frozen=True)
class _TermSet:
    terms: tuple[Term, ...] = ()
    intercept: bool | None = None  # None where neither 0 nor 1 is among them
    random: tuple[RandomTerm, ...] = ()


class _TermParser:
    """Each method reads one level of precedence: + and -, * and /, %in%, the colon, and the power."""

    def __init__(self, text: str, table: DataTable, reserved: Collection[str]) -> None:
        self.parser, self.table, self.reserved = Parser(text, table.has), table, reserved
        self.operands: dict[SyntaxNode, Expression] = {}  # each goes by its first spelling
        self.has_dot = False

    def right_side(self) -> RightSide:
        found = self._sum()
        following = self.parser.peek().text
        if following in ("|", "||"):
            raise InputError(
                f"The terms {self.parser.text!r} have several parts. Give those of the zero part as `zero`, "
                "and those of the spread as `dispersion`. For either of two conditions, write I(a | b)."
            )
        self._close("")
        return _right_side(found)

    def _close(self, closer: str) -> None:
        if self.parser.peek().text in INFIX:
            raise self.parser.unexpected(_USE_I)
        self.parser.expect(closer)

    def _sum(self) -> _TermSet:
        terms: dict[frozenset[Expression], Term] = {}
        intercept = None
        random: list[RandomTerm] = []
        while True:
            adds = True
            while sign := self.parser.accept("+", "-"):
                adds = adds == (sign == "+")
            part = self._product()
            if part.intercept is not None:
                intercept = part.intercept == adds
            if adds:
                random += part.random
                for term in part.terms:
                    terms.setdefault(frozenset(term), term)
            else:
                removed = [terms.pop(frozenset(term), None) for term in self._fixed(part)]
                if removed and not any(removed) and not self.has_dot:
                    raise self.parser.error(
                        f"{term_name(part.terms[0])} is taken away, but is not among the terms before it. "
                        "For a difference, write I(a - b)."
                    )
            if self.parser.peek().text not in ("+", "-"):
                return _TermSet(tuple(terms.values()), intercept, tuple(random))

    def _product(self) -> _TermSet:
        left = self._nested()
        while operator := self.parser.accept("*", "/"):
            first, second = self._crossable(left, True), self._crossable(self._nested(), True)
            if operator == "*":
                left = _TermSet(_distinct(chain(first, second, self._crossed(first, second))))
            else:
                left = _TermSet(_distinct(chain(first, self._crossed([_joint(first)], second))))
        return left

    def _nested(self) -> _TermSet:
        left = self._interaction()
        while self.parser.accept("%in%"):
            if self.parser.peek().text == "[" or (self.parser.peek().text, self.parser.peek(1).text) == (
                "c",
                "(",
            ):
                raise self.parser.error(
                    "between terms, %in% nests. To test for values, write I(x %in% c(...))."
                )
            outer = _joint(self._crossable(self._interaction()))
            left = _TermSet(self._crossed([outer], self._crossable(left)))
        return left

    def _interaction(self) -> _TermSet:
        left = self._power()
        while self.parser.accept(":"):
            left = _TermSet(self._crossed(self._crossable(left), self._crossable(self._power())))
        return left

    def _power(self) -> _TermSet:
        base = self._atom()
        if not self.parser.accept("^", "**"):
            return base
        order = self.parser.peek().text
        if not (order.isdecimal() and int(order) > 0) or (len(base.terms) < 2 and not self.has_dot):
            raise self.parser.error(
                "between terms, a power gives interactions, as in (a + b + c)^2. For a power of a column, "
                "write I(x^2)."
            )
        self.parser.advance()
        terms = self._crossable(base)
        for _ in range(min(int(order), len(terms)) - 1):
            terms = self._crossed(terms, base.terms)
        return _TermSet(terms)

    def _atom(self) -> _TermSet:
        parser = self.parser
        token = parser.peek()
        if token.kind == "number":
            if token.text not in ("0", "1"):
                column = f" For the column, write `{token.text}`." if token.text in self.table.names else ""
                raise parser.error(f"it holds the bare number {token.text}. {_USE_I}{column}")
            return _TermSet(intercept=parser.advance().text == "1")
        if parser.accept("."):
            self.has_dot = True
            names = (name for name in self.table.names if name not in self.reserved)
            return _TermSet(tuple((self._operand(column_expression(name, self.table)),) for name in names))
        if token.text == "(" and not self._is_condition():
            return self._bracket()
        if token.kind == "string":
            raise parser.unexpected("A column's name takes backticks, not quotes.")
        if token.text in ("!", "[", "-"):
            raise parser.unexpected(_USE_I)
        if parser.accept("(", "{"):
            node = parser.expression()
            parser.expect(CLOSERS[token.text])
            # R's condition in brackets is a factor. Braces are formulaic's spelling of I(...).
            call = FunctionCall("C" if token.text == "(" else "I", operands=(node,))
            operand = replace(bind(call, self.table, written(node)), source=written(call))
        elif isinstance(node := parser.primary(), Name) and (node.quoted or not self._is_attribute(node)):
            operand = column_expression(node.text, self.table)
        else:
            operand = bind(node, self.table)
        return _TermSet(((self._operand(operand),),))

    def _is_attribute(self, name: Name) -> bool:
        """As in date.dt.year."""
        return "." in name.text and not self.table.has(name.text)

    def _is_condition(self) -> bool:
        """Whether the bracket ahead holds a comparison, as in (age > 65), and so no terms."""
        depth = 0
        for ahead in count():
            token = self.parser.peek(ahead)
            depth += (token.text in CLOSERS) - (token.text in CLOSERS.values())
            if depth == 0 or token.kind == "end":
                break
            is_logic = INFIX.get(token.text) in (Precedence.COMPARISON, Precedence.AND) or token.text == "!"
            if depth == 1 and token.kind == "symbol" and is_logic:
                return True
        return False

    def _bracket(self) -> _TermSet:
        with self.parser.nested():
            start = self.parser.advance().start
            found = self._sum()
            if bar := self.parser.accept("|", "||"):
                named = RightSide(self._crossable(self._sum()))
                groups = named.with_factors([variable.name for variable in named.variables]).terms
                text = self.parser.text[start : self.parser.peek().stop]
                found = _TermSet(random=(RandomTerm(text, _right_side(found), groups, bar == "|"),))
            self._close(")")
            return found

    def _operand(self, operand: Expression) -> Expression:
        return self.operands.setdefault(operand.tree, operand)

    def _fixed(self, found: _TermSet) -> tuple[Term, ...]:
        if found.random:
            raise self.parser.error(f"the random effect {found.random[0].text} can only be added.")
        return found.terms

    def _crossable(self, found: _TermSet, with_margins: bool = False) -> tuple[Term, ...]:
        """The terms of one side of an operator. Where the margins enter too, a 1 among them says nothing."""
        if found.intercept is not None and not (with_margins and found.intercept and found.terms):
            raise self.parser.error(f"it holds a bare number in an interaction. {_USE_I}")
        return self._fixed(found)

    def _crossed(self, first: Collection[Term], second: Collection[Term]) -> tuple[Term, ...]:
        if len(first) == 1 and list(first) == list(second) and not self.has_dot:
            name = term_name(*first)
            raise self.parser.error(f"{name} is crossed with itself. For its square, write I({name}^2).")
        return _distinct(map(_joint, product(first, second)))


def _joint(terms: Iterable[Term]) -> Term:
    return tuple(dict.fromkeys(chain(*terms)))


def _distinct(terms: Iterable[Term]) -> tuple[Term, ...]:
    """Without repeats, such as b:a after a:b."""
    found: dict[frozenset[Expression], Term] = {}
    for term in terms:
        found.setdefault(frozenset(term), term)
        limits.COEFFICIENTS.check(len(found), "The formula's interactions give at least so many terms.")
    return tuple(found.values())


def _right_side(found: _TermSet) -> RightSide:
    """Offsets are set apart, and terms come in the order of their degree."""
    terms, offsets = [], []
    for term in sorted(found.terms, key=len):
        if not any(isinstance(own.tree, FunctionCall) and own.tree.function == "offset" for own in term):
            terms.append(term)
        elif len(term) == 1:
            offsets.append(term[0])
        else:
            raise InputError(f"An offset cannot be part of an interaction, as it is in {term_name(term)!r}.")
    return RightSide(_unambiguous(terms), found.intercept is not False, tuple(offsets), found.random)


def _unambiguous(terms: list[Term]) -> tuple[Term, ...]:
    """A column that is called Intercept, or as another term is, goes by its name in backticks."""

    def is_name(operand: Expression) -> bool:
        return operand.is_column and bool(operand.source)

    taken = {INTERCEPT, *(term_name(term) for term in terms if len(term) > 1)}
    taken |= {operand.text for term in terms for operand in term if not is_name(operand)}

    def named(operand: Expression) -> Expression:
        clashes = is_name(operand) and operand.text in taken
        return replace(operand, text=f"`{operand.text}`") if clashes else operand

    return tuple(tuple(map(named, term)) for term in terms)
