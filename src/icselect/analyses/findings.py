"""What has been run on a comparison. It appears in every later output, and is saved with it."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from icselect.analyses.check import CheckDetails
from icselect.output.details import OwnDetails
from icselect.output.section import Section
from icselect.ranking.candidates import Candidates
from icselect.ranking.statements import Statement
from icselect.ranking.verdict import Verdict, unchecked

Kept = TypeVar("Kept")


class Findings(Mapping[str, Section]):
    """Sections by key, in the order in which they were first added."""

    def __init__(self) -> None:
        self._sections: dict[str, Section] = {}
        self._results: dict[type, Any] = {}
        self._recorded: tuple[str, Sequence[str]] | None = None
        self.recorded_methods: str | None = None  # of a saved result, whose rows are no longer there to ask
        self._deferred: dict[str, Callable[[], Section | None]] = {}

    def add(self, section: Section) -> Section:
        self._sections[section.key] = section
        if section.verdict:
            self._recorded = None
        return section

    def restore_verdict(self, text: str, details: Sequence[str]) -> None:
        """A saved result keeps the words of its decision, until an analysis adds to them."""
        self._recorded = text, details

    def defer(self, key: str, make: Callable[[], Section | None]) -> None:
        """A section that takes some fitting, and so waits until it is read or the result is saved."""
        self._deferred[key] = make

    def complete(self, *keys: str) -> None:
        """Make these deferred sections, or all of them."""
        for own in [own for own in self._deferred if own in keys or not keys]:
            if own not in self and (section := self._deferred[own]()) is not None:
                self.add(section)
            del self._deferred[own]

    def copy(self) -> Findings:
        """One that can be added to without changing this."""
        twin = copy.copy(self)
        twin._sections, twin._results, twin._deferred = (
            {**self._sections},
            {**self._results},
            {**self._deferred},
        )
        return twin

    def discard(self, key: str) -> None:
        self._sections.pop(key, None)

    def details(self, kind: type[OwnDetails]) -> OwnDetails | None:
        """Those of the analysis that has this kind of them, if it has run."""
        return next((own.details for own in self.values() if isinstance(own.details, kind)), None)

    def keep(self, result: Kept) -> Kept:
        """Hold an analysis's whole result for later calls to use. It is not saved."""
        self._results[type(result)] = result
        return result

    def latest(self, kind: type[Kept]) -> Kept | None:
        return self._results.get(kind)

    def verdict(self, candidates: Candidates) -> Verdict:
        """With what the analyses add to it."""
        said = [(section.verdict, section.brief) for section in self.values() if section.verdict]
        if self.details(CheckDetails) is None and candidates.verdict.model is not None:
            said.append((unchecked(candidates.verdict, len(candidates)), None))
        if self._recorded is not None:
            return replace(candidates.verdict, text=self._recorded[0], details=self._recorded[1])
        short = candidates.labels.shortened
        return candidates.verdict.saying(
            [Statement(short(text), brief and short(brief)) for text, brief in said]
        )

    def __getitem__(self, key: str) -> Section:
        return self._sections[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._sections)

    def __len__(self) -> int:
        return len(self._sections)
