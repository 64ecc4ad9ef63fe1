"""What a check or a goodness-of-fit test covered, and what it had to assume."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Protocol

from icselect.selection import wording


class Outcome(Protocol):
    @property
    def unavailable(self) -> str | None: ...
    @property
    def count(self) -> int: ...


@dataclass(frozen=True)
class Scope:
    leader: str
    fitted: int  # the candidates that could be fitted
    failed: tuple[str, ...]  # those asked for that could not
    count: int  # the observations in the data
    notes: tuple[str, ...]
    clustered: bool

    def covers_all(self, outcomes: Mapping[str, Outcome]) -> bool:
        return len(outcomes) - len(self.failed) == self.fitted

    def sample(self, outcomes: Mapping[str, Outcome]) -> str:
        """The sample that stood for the data, if one did."""
        count = min((outcome.count for outcome in outcomes.values() if outcome.count), default=self.count)
        return f"a random sample of {count:,} of the {self.count:,} observations" * (count < self.count)

    def sentences(self, outcomes: Mapping[str, Outcome]) -> Iterator[str]:
        by_reason = defaultdict(list)
        for name, outcome in outcomes.items():
            if outcome.unavailable:
                by_reason[outcome.unavailable].append(name)
        for reason, names in by_reason.items():
            yield f"Unavailable for {wording.listed(names, 8)}: {reason}."
        if not self.covers_all(outcomes):
            yield (
                f"This covers {len(outcomes) - len(self.failed):,} of the {self.fitted:,} fitted models; "
                "name others with `models`."
            )
        if sample := self.sample(outcomes):
            yield f"This is based on {sample}."
        yield from self.notes
        if self.clustered:
            yield "Rows are simulated independently, so dependence within clusters can make a model fail."
