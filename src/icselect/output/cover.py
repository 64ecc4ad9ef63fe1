"""What the analyst says of a result: its title, its author, its units and the reasoning behind it."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields, replace
from typing import Any

from icselect.errors import InputError
from icselect.output.section import Section

_LONGEST_LINE, _LONGEST_TEXT = 300, 20_000  # characters
_TEXTS = ("question", "rationale")


@dataclass(frozen=True)
class Cover:
    """All of it is plain text."""

    title: str = ""
    author: str = ""
    question: str = ""
    rationale: str = ""
    currency: str = ""
    unit: str = ""

    def updated(self, given: Mapping[str, Any]) -> Cover:
        """With those of these that are not None."""
        changes = {own.name: given[own.name] for own in fields(self) if given.get(own.name) is not None}
        for name, text in changes.items():
            if not isinstance(text, str):
                raise InputError(f"`{name}` takes text, not {type(text).__name__}.")
            if len(text) > (most := _LONGEST_TEXT if name in _TEXTS else _LONGEST_LINE):
                raise InputError(f"`{name}` has {len(text):,} characters, and the limit is {most:,}.")
        return replace(self, **{name: text.strip() for name, text in changes.items()})

    def record(self) -> dict[str, dict[str, str]]:
        given = {name: text for name, text in asdict(self).items() if text}
        return {"cover": given} if given else {}

    @property
    def reasoning(self) -> list[str]:
        """The rationale's paragraphs."""
        return [" ".join(text.split()) for text in re.split(r"\n\s*\n", self.rationale) if text.strip()]

    @property
    def units(self) -> str:
        return " ".join(filter(None, (self.currency, self.unit)))

    def amount(self, figure: str) -> str:
        """As in "€12", "EUR 12" and "12 days"."""
        space = " " if self.currency[-1:].isalpha() else ""
        return f"{self.currency}{space}{figure} {self.unit}".rstrip()

    def sections(self) -> list[Section]:
        """To open a document with."""
        lines = list(
            filter(None, [self.author, self.question, self.units and f"Amounts are in {self.units}."])
        )
        opening = [Section("cover", self.title, lines)] if self.title or lines else []
        return [*opening, Section("rationale", "Rationale", self.reasoning)] if self.rationale else opening
