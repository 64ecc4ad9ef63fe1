"""Formulas, read into a response and terms. Formulaic parses any that is more than a sum of columns."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from keyword import iskeyword

from icselect.data.formulas.expressions import Expression, Variable, column_expression, python_expression
from icselect.data.table import Table
from icselect.errors import InputError

Term = tuple[Expression, ...]

_NAME = r"(?![\d.\s]+$)\w[\w. ]*"
_PLAIN = re.compile(rf"`([^`]+)`|({_NAME})")
_PLAIN_FACTOR = re.compile(r"C\(([^\W\d][\w.]*)\)")
_SIDES = re.compile(r"((?:`[^`]*`|[^~`])*)~(.*)", re.DOTALL)
_MARK = "__column__"  # takes a name such as `class` through formulaic, which would read it as Python
_QUOTED = re.compile(r"""`[^`]*`|\w*(["'])(?:\\.|(?!\1).)*\1""")
_ESCAPED_BRACKETS = {ord(bracket): f"\\x{ord(bracket):x}" for bracket in "()[]"}
_TERMINAL_COLOUR = re.compile(r"\x1b\[[\d;]*m")


@dataclass(frozen=True)
class RightSide:
    """The terms of one predictor."""

    terms: tuple[Term, ...] = ()
    intercept: bool = True
    offsets: tuple[Expression, ...] = ()

    @property
    def operands(self) -> list[Expression]:
        return list(dict.fromkeys(operand for term in self.terms for operand in term))

    @property
    def variables(self) -> list[Variable]:
        return [variable for operand in (*self.operands, *self.offsets) for variable in operand.variables]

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
            if operand.code is not None or operand.variables[0].name not in columns:
                return operand
            return replace(operand, variables=(operand.variables[0]._replace(as_factor=True),))

        return replace(self, terms=tuple(tuple(map(changed, term)) for term in self.terms))

    def written(self) -> str:
        """The side as a formula's text."""
        parts = [":".join(map(_quoted, term)) for term in self.terms]
        parts += [offset.text for offset in self.offsets]
        return " + ".join(parts if self.intercept else ["0", *parts]) or "1"


def _quoted(operand: Expression) -> str:
    is_name = operand.code is None and not _PLAIN_FACTOR.fullmatch(operand.text)
    return f"`{operand.text}`" if is_name and not operand.text.isidentifier() else operand.text


def term_name(term: Term) -> str:
    return ":".join(operand.text for operand in term)


def split_sides(formula: str, table: Table) -> tuple[str, str]:
    """The text on each side of the tilde. A column's name alone has an intercept only."""
    sides = None if formula in table.names else _SIDES.fullmatch(formula)
    if sides is None:
        return formula, "1"
    if not sides[1].strip() or not sides[2].strip():
        raise InputError(f"The formula {formula!r} needs a response before the ~ and terms after it, or 1.")
    return sides[1].strip(), sides[2].strip()


def parse_response(text: str, table: Table) -> Expression:
    if text in table.names:
        return column_expression(text, table)
    if plain := _PLAIN.fullmatch(text):
        return column_expression(plain[1] or plain[2], table)
    try:
        return python_expression(text, table)
    except InputError:
        if "(" in text and not table.has(text):
            raise
        return column_expression(text, table)  # a name such as "Loss (EUR)", or a mistyped one


def parse_right_side(text: str, table: Table, reserved: Collection[str] = ()) -> RightSide:
    """Read terms. A dot stands for every column that is not `reserved` for the response or an option."""
    operands = []
    for part in map(str.strip, text.split("+")):
        if factor := _PLAIN_FACTOR.fullmatch(part):
            operands.append(Expression(part, (Variable(table.resolve(factor[1]), as_factor=True),)))
        elif plain := _PLAIN.fullmatch(part):
            operands.append(column_expression(plain[1] or plain[2], table))
        elif part != "1":
            return _parse_with_formulaic(text, table, reserved)
    return RightSide(tuple((operand,) for operand in dict.fromkeys(operands)))


def _hide_brackets(quoted: re.Match[str]) -> str:
    """Formulaic pairs brackets even inside a string, such as the band "(25, 65]". It undoes the escapes."""
    plain = quoted[0][0] == quoted[1] and "\\" not in quoted[0]
    return quoted[0].translate(_ESCAPED_BRACKETS) if plain else quoted[0]


def _parse_with_formulaic(text: str, table: Table, reserved: Collection[str]) -> RightSide:
    from formulaic import Formula, SimpleFormula
    from formulaic.errors import FormulaicError

    available = [name for name in table.names if name not in reserved]
    marked = re.sub(
        r"\w+", lambda word: word[0] + _MARK * (iskeyword(word[0]) and word[0] in table.names), text
    )
    marked = _QUOTED.sub(_hide_brackets, marked)
    try:
        parsed = Formula.from_spec(f"_ ~ {marked}", context={"__formulaic_variables_available__": available})
    except (FormulaicError, SyntaxError) as error:
        cause = _TERMINAL_COLOUR.sub("", str(error)).split("\n")[0]
        raise InputError(f"Cannot read the terms {text!r}: {cause}") from None
    right = getattr(parsed, "rhs", None)
    if not isinstance(right, SimpleFormula):
        raise InputError(
            f"The terms {text!r} have several parts. Give those of the zero part as `zero`, and those of "
            "the spread as `dispersion`. Random effects are not supported."
        )
    terms, offsets, intercept = [], [], False
    for term in right:
        if str(term) == "1":
            intercept = True
            continue
        if any(factor.eval_method.value == "literal" for factor in term.factors):
            raise InputError(f"The term {str(term)!r} holds a bare number. Put arithmetic inside I(...).")
        operands = tuple(
            (column_expression if factor.eval_method.value == "lookup" else python_expression)(
                factor.expr.replace(_MARK, ""), table
            )
            for factor in term.factors
        )
        if not any(operand.code and operand.code.startswith("offset(") for operand in operands):
            terms.append(operands)
        elif len(operands) == 1:
            offsets.append(operands[0])
        else:
            raise InputError(f"An offset cannot be part of an interaction, as it is in {str(term)!r}.")
    return RightSide(tuple(terms), intercept, tuple(offsets))
