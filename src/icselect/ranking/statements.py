"""The sentences of a verdict, and how they are cut to a length that people read."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

MOST_WORDS = 120


class Importance(IntEnum):
    """The least important statements are shortened first."""

    ASIDE = 0
    SUPPORT = 1  # what an analysis adds
    REASON = 2
    CAVEAT = 3
    DECISION = 4


@dataclass(frozen=True)
class Statement:
    text: str
    brief: str | None = None  # for a verdict that is too long: a shorter form, or "" for none. None keeps it
    importance: Importance = Importance.SUPPORT


def abridged(statements: Sequence[Statement]) -> tuple[list[str], list[str]]:
    """The statements within the limit, as far as they allow, and the whole of those that were cut."""
    texts = [own.text for own in statements]
    for place in sorted(range(len(texts)), key=lambda place: statements[place].importance):
        brief = statements[place].brief
        if brief is not None and sum(len(text.split()) for text in texts) > MOST_WORDS:
            texts[place] = brief
    cut = [own.text for own, text in zip(statements, texts, strict=True) if text != own.text]
    return list(filter(None, texts)), cut
