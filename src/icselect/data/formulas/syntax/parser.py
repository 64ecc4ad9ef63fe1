"""The grammar of expressions, which is R's with Python's spellings beside it, by precedence climbing."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from icselect import limits
from icselect.data.formulas.syntax.tokens import Token, tokenize
from icselect.data.formulas.syntax.tree import (
    INFIX,
    PREFIX,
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
    precedence_of,
)
from icselect.errors import InputError

CLOSERS = {"(": ")", "[": "]", "{": "}"}
# What a stray token most likely stands for.
_ADVICE = {
    "=": "To compare, write ==.",
    "$": "Write a column's name alone, without its table's.",
    "if": "Write ifelse(test, yes, no).",
    "is": "For missing values, write is.na(x).",
    "'": "A quotation mark is not closed.",
    '"': "A quotation mark is not closed.",
    "`": "A backtick is not closed.",
    "~": "A formula has one ~, after its response.",
}
_UNKNOWN_ESCAPE = re.compile(r"""\\([\\'"abfnrtvxuUN0-7\n])|\\""")


class Parser:
    """A place in the tokens of `text`, from which expressions are read."""

    def __init__(self, text: str, is_column: Callable[[str], bool]) -> None:
        self.text = text
        self._tokens = tokenize(text, is_column)
        self._at = self._depth = 0

    def peek(self, ahead: int = 0) -> Token:
        return self._tokens[min(self._at + ahead, len(self._tokens) - 1)]

    def advance(self) -> Token:
        self._at += 1
        return self.peek(-1)

    def accept(self, *texts: str) -> str | None:
        """Pass the next token, if it is one of these."""
        return self.advance().text if self.peek().text in texts else None

    def expect(self, text: str) -> None:
        """Pass this token. The end of the text is ""."""
        if self.accept(text) is None:
            raise self.unexpected()

    def unexpected(self, advice: str = "") -> InputError:
        token = self.peek()
        if token.kind == "end":
            return self.error("it ends too soon. A term or a closing bracket is missing.")
        advice = advice or _ADVICE.get(token.text, "Put a name with symbols in backticks.")
        if self._at and self.peek(-1).text == "lambda":
            advice = "A formula cannot define a function. Compute the column beforehand."
        place = f"after {self.text[: token.start].strip()[-30:]!r}" if self._at else "at the start"
        return self.error(f"{token.text!r} is not expected {place}. {advice}")

    def error(self, cause: str) -> InputError:
        return InputError(f"Cannot read {self.text!r} in the formula: {cause}")

    @contextmanager
    def nested(self) -> Iterator[None]:
        self._depth += 1
        limits.NESTING.check(self._depth)
        yield
        self._depth -= 1

    def expression(self, least: int = Precedence.OR, ranges: bool = True) -> SyntaxNode:
        """An expression whose operators bind at least this tightly. Without `ranges`, a colon ends it."""
        with self.nested():
            left = self._prefixed(ranges)
            while (operator := self._infix()) and INFIX[operator] >= least and (ranges or operator != ":"):
                self._at += len(operator.split())
                own = INFIX[operator]
                # A power groups from the right, and its exponent may have a sign.
                right = self.expression(Precedence.SIGN if own == Precedence.POWER else own + 1, ranges)
                left = self._comparisons(left, operator, right, ranges) or _joined(left, operator, right)
            return left

    def primary(self) -> SyntaxNode:
        """A name, a value, a call or a bracket, with any attributes, methods and subscripts."""
        node, links = self._atom(), 0
        while True:
            token = self.peek()
            if self.accept("["):
                node = Subscript(operands=(node, *self._items("]", self._slice)))
            elif token.kind == "word" and re.match(r"\.\w", token.text):
                *names, last = self.advance().text[1:].split(".")
                links += len(names)
                for name in names:
                    node = Attribute(name, operands=(node,))
                if self.accept("("):
                    node = MethodCall(last, operands=(node, *self._items(")", self._argument)))
                else:
                    node = Attribute(last, operands=(node,))
            elif token.text == "$":
                raise self.unexpected()
            else:
                return node
            links += 1
            limits.NESTING.check(self._depth + links)

    def _infix(self) -> str | None:
        text = self.peek().text
        if (text, self.peek(1).text) == ("not", "in"):
            return "not in"
        return text if text in INFIX else None

    def _comparisons(
        self, left: SyntaxNode, operator: str, right: SyntaxNode, ranges: bool
    ) -> SyntaxNode | None:
        """A comparison, or a chain of them such as 18 <= age < 65."""
        if INFIX[operator] != Precedence.COMPARISON:
            return None
        operators, operands = [operator], [left, right]
        while (following := self._infix()) and INFIX[following] == Precedence.COMPARISON:
            self._at += len(following.split())
            operators.append(following)
            operands.append(self.expression(Precedence.SUM, ranges))
        return Infix(tuple(operators), operands=tuple(operands))

    def _prefixed(self, ranges: bool) -> SyntaxNode:
        operator, following = self.peek().text, self.peek(1)
        is_column = operator == "not" and (following.text in ("", ")", ",") or following.text in INFIX)
        if operator not in PREFIX or is_column:
            return self.primary()
        self.advance()
        return Prefix(operator, operands=(self.expression(PREFIX[operator], ranges),))

    def _atom(self) -> SyntaxNode:
        token = self.peek()
        if token.kind in ("symbol", "end") and token.text not in CLOSERS:
            raise self.unexpected()
        self.advance()
        if token.kind == "number":
            digits = token.text.removesuffix("L")
            return Constant(int(digits) if digits.isdigit() and len(digits) < 19 else float(digits))
        if token.kind == "string":
            return Constant(self._string(token.text))
        if token.kind == "quoted":
            return Name(token.text[1:-1], quoted=True)
        if token.kind == "word":
            if self.accept("("):
                return FunctionCall(token.text, operands=self._items(")", self._argument))
            return Name(token.text)
        closer = CLOSERS[token.text]
        items = self._items(closer, self._slice if closer == "}" else self.expression)
        if closer == ")" and len(items) == 1 and self.peek(-2).text != ",":
            return items[0]
        return ListLiteral(token.text + closer, operands=items)

    def _string(self, text: str) -> str:
        if text[0] in "rR":
            return text[2:-1]
        try:  # the backslash of a pattern such as "\d" is kept, without Python's warning
            return ast.literal_eval(_UNKNOWN_ESCAPE.sub(lambda match: match[0] if match[1] else r"\\", text))
        except (SyntaxError, ValueError):
            raise self.error(f"{text} is not a valid string.") from None

    def _items(self, closer: str, item: Callable[[], SyntaxNode]) -> tuple[SyntaxNode, ...]:
        items = []
        while not self.accept(closer):
            items.append(item())
            if not self.accept(","):
                self.expect(closer)
                break
        return tuple(items)

    def _argument(self) -> SyntaxNode:
        if self.peek().kind != "word" or self.peek(1).text != "=":
            return self.expression()
        name = self.advance().text
        self.advance()
        return Keyword(name, operands=(self.expression(),))

    def _slice(self) -> SyntaxNode:
        def bound() -> SyntaxNode:
            return Constant(None) if self.peek().text in (":", ",", "]") else self.expression(ranges=False)

        if self.peek().text == ",":
            raise self.unexpected("Subscripts are Python's, and count from 0, as in poly(x, 2)[:, 0].")
        bounds = [bound()]
        while self.accept(":"):
            bounds.append(bound())
        return bounds[0] if len(bounds) == 1 else Slice(operands=tuple(bounds))


def _joined(left: SyntaxNode, operator: str, right: SyntaxNode) -> SyntaxNode:
    if isinstance(left, Infix) and precedence_of(left) == INFIX[operator] != Precedence.POWER:
        return Infix((*left.operators, operator), operands=(*left.operands, right))
    return Infix((operator,), operands=(left, right))


def parse_expression(text: str, is_column: Callable[[str], bool]) -> SyntaxNode:
    parser = Parser(text, is_column)
    node = parser.expression()
    parser.expect("")
    return node
