"""A formula's text as tokens."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import Literal, NamedTuple

KEYWORDS = ("and", "or", "not", "in", "if", "else", "is", "for", "lambda")

# A word holds anything but spaces and ASCII symbols. As in R, it may hold dots.
_LETTER = r"""[^\s!"#$%&'()*+,\-/:;<=>?@\[\\\]^`{|}~]"""
_TOKEN = re.compile(
    rf"""(?P<string>[rR]?(?:"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'))
    |(?P<quoted>`[^`]*`)
    |(?P<number>(?:[0-9]+(?:_[0-9]+)*\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?L?(?!{_LETTER}))
    |(?P<word>{_LETTER}+(?::::?{_LETTER}+)?)
    |(?P<symbol>%in%|%/%|%%|\*\*|//|&&|\|\||[=!<>]=|\S)""",
    re.VERBOSE,
)


class Token(NamedTuple):
    kind: Literal["string", "quoted", "number", "word", "symbol", "end"]
    text: str
    start: int

    @property
    def stop(self) -> int:
        return self.start + len(self.text)


def tokenize(text: str, is_column: Callable[[str], bool]) -> list[Token]:
    """The tokens, and one that marks the end. Words that only spaces divide are one name."""
    found = [Token(match.lastgroup, match[0], match.start()) for match in _TOKEN.finditer(text)]  # type: ignore[arg-type]
    tokens: list[Token] = []
    for are_words, group in groupby(found, lambda token: token.kind in ("word", "number")):
        run = list(group)
        tokens += _names(run, text, is_column) if are_words else run
    return [*tokens, Token("end", "", len(text))]


def _names(run: Sequence[Token], text: str, is_column: Callable[[str], bool]) -> Iterator[Token]:
    """A run of words and numbers is cut at its keywords, unless it is a column: `time in force`, 2019_01."""

    def joined(tokens: Sequence[Token]) -> Token:
        return Token("word", text[tokens[0].start : tokens[-1].stop], tokens[0].start)

    whole = joined(run)
    is_doubtful = len(run) > 1 or (run[0].kind == "number" and not re.fullmatch(r"[0-9.]+", whole.text))
    if is_doubtful and is_column(whole.text):
        yield whole
        return
    for are_keywords, group in groupby(run, lambda token: token.text in KEYWORDS):
        tokens = list(group)
        yield from tokens if are_keywords or len(tokens) == 1 else [joined(tokens)]
