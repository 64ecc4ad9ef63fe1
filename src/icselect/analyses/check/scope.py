"""What a check or a goodness-of-fit test covered, and what it had to assume."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from icselect.data.observations import Observations
from icselect.errors import InputError
from icselect.output import wording
from icselect.ranking.candidates import Candidates
from icselect.ranking.fits.fit import Fit, needs_rows
from icselect.simulation.scheme import ObservationScheme

_MOST_BY_DEFAULT = 30  # models; more than the largest catalogue of families
_MOST_OF_MANY_ROWS, _MANY_ROWS = 8, 20_000  # of a longer ranking, where each model takes about a second


class ModelResult(Protocol):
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

    def covers_all(self, results: Mapping[str, ModelResult]) -> bool:
        return len(results) - len(self.failed) == self.fitted

    def sample(self, results: Mapping[str, ModelResult]) -> str:
        """The sample that stood for the data, if one did."""
        count = min((result.count for result in results.values() if result.count), default=self.count)
        return (
            f"a random sample of {count:,} of the {self.count:,} observations" if count < self.count else ""
        )

    def sentences(self, results: Mapping[str, ModelResult]) -> Iterator[str]:
        by_reason = defaultdict(list)
        for name, result in results.items():
            if result.unavailable:
                by_reason[result.unavailable].append(name)
        for reason, names in by_reason.items():
            yield f"Unavailable for {wording.listed(names, 8)}: {reason}."
        if not self.covers_all(results):
            yield (
                f"This covers {len(results) - len(self.failed):,} of the {self.fitted:,} fitted models; "
                "name others with `models`."
            )
        if sample := self.sample(results):
            yield f"This is based on {sample}."
        yield from self.notes
        if self.clustered:
            yield "The simulations share the design: its weights, and the dependence within any clusters."


def chosen_models(candidates: Candidates, models: str | Iterable[str] | None, use: str) -> list[Fit]:
    """The models that `models` names, or the usual ones, best first."""
    if models is None:
        slow = (
            len(candidates) > _MOST_BY_DEFAULT
            and candidates.best.has_rows
            and candidates.best.dataset.rows > _MANY_ROWS
        )
        fits = [candidates.best, *candidates.leaders()[1 : _MOST_OF_MANY_ROWS if slow else _MOST_BY_DEFAULT]]
    else:
        names = set(candidates.named(models))
        fits = [candidates[name] for name in candidates if name in names]
    fitted = [fit for fit in fits if fit.status != "failed"]
    if not fitted:
        raise InputError("`models` names no model that could be fitted.")
    if not any(fit.has_rows for fit in fitted):
        raise needs_rows(use, fitted[0].name)
    return fits


def scope_of(candidates: Candidates, scheme: ObservationScheme, fits: Sequence[Fit]) -> Scope:
    fitted = sum(status != "failed" for status in candidates.status)
    count = candidates.n if scheme.rows.n < candidates.n else scheme.count
    clustered = scheme.rows.cluster is not None
    failed = tuple(fit.name for fit in fits if fit.status == "failed")
    return Scope(candidates.best.name, fitted, failed, count, scheme.notes, clustered)


def excuse(fit: Fit) -> str | None:
    if fit.status == "failed":
        return "its fit failed"
    return None if fit.has_rows else "it came without its rows"


def schemes_of(fits: Sequence[Fit]) -> dict[str, ObservationScheme]:
    """Each simulable fit's observation scheme. Fits on the same rows share one, which groups them once."""
    owners: dict[Observations, Fit] = {}
    # One pass, since a large search may let go of a fit's rows and make them anew when next asked.
    return {
        fit.name: owners.setdefault(fit.estimate.observations, fit).scheme
        for fit in fits
        if excuse(fit) is None
    }
