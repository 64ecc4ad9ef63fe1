"""What the analyses that fit again have in common: their arguments, their candidates and their samples."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from icselect import limits
from icselect.arguments import generator, whole
from icselect.arrays import Floats, Ints
from icselect.errors import InputError
from icselect.results.fit import Fit, needs_rows

if TYPE_CHECKING:
    from icselect.data.observations import Observations
    from icselect.diagnostics.recording import Recording
    from icselect.diagnostics.samplers import RowSampler, TableSampler
    from icselect.fitting.estimate import Estimate
    from icselect.results.core import ComparisonCore
    from icselect.selection.resampling.simulation import Sampler

MOST_REFITTED = 1024  # models, unless the user names more


def repetitions(name: str, value: object, least: int = 1) -> int:
    count = whole(name, value, least=least)
    limits.SIMULATIONS.check(count)
    return count


def whole_seed(seed: Any) -> int:
    """A seed that can be recorded: the one given, or one drawn from a generator or from the system."""
    rng = generator(seed)
    return int(seed) if isinstance(seed, int | np.integer) else int(rng.integers(2**32))


def named_models(result: ComparisonCore, models: str | Iterable[str]) -> list[str]:
    """A `models` argument as the result's own names, each once."""
    if not isinstance(models, Iterable):
        raise InputError(f"`models` takes the names of models, not {models!r}.")
    given = [models] if isinstance(models, str) else models
    return list(dict.fromkeys(result[str(name)].name for name in given))


def entrants(
    result: ComparisonCore, use: str, models: Sequence[str] | None, also: Fit | None = None
) -> tuple[list[Fit], list[str]]:
    """The fits that take part, in the order that settles a tie, and sentences on those that do not."""
    names, ranking, said = result.candidates.names, result.ranking, []
    if models is not None:
        wanted = set(named_models(result, models))
    else:
        # The leaders under either criterion, since each may choose far down the other's list.
        places = [np.argsort(ranking.order(criterion)) for criterion in ("aic", "bic", result.aim.criterion)]
        wanted = {names[at] for at in np.argsort(np.min(places, axis=0), kind="stable")[:MOST_REFITTED]}
        if len(wanted) < len(names):
            said.append(
                f"Only the {len(wanted):,} leading models of {len(names):,} took part, so the choice may "
                "look steadier than it is. `models` names others."
            )
    wanted |= set() if also is None else {also.name}
    fits = [result.candidates.fits[at] for at, name in enumerate(names) if name in wanted]
    fitted = [fit for fit in fits if fit.status != "failed"]
    if not fitted:
        raise InputError(f"There is no fitted model for {use}.")
    for fit in fitted:
        if not fit.has_rows:
            raise needs_rows(use, fit.name)
    return fits, said


def sampler_of(fit: Fit) -> Sampler:
    from icselect.diagnostics.samplers import require_simulable

    require_simulable(fit.recording)
    return partial(_source, fit.estimate, fit.recording)


def _source(estimate: Estimate, recording: Recording, places: Ints, times: Floats, tables: bool) -> _Source:
    from icselect.diagnostics.samplers import RowSampler, choose_sampler

    part = recording.take(places, times)
    if part.rows.outcome == "binary":
        part = replace(part, rows=replace(part.rows, size=None))
    if tables:
        sampler, covered = choose_sampler(estimate, part, 0, atoms=False)
        if covered is part:  # and not a random share of it
            return _Source(sampler)
    limits.SAMPLE_SIZE.check(part.count)
    return _Source(RowSampler(estimate, part))


@dataclass(frozen=True)
class _Source:
    sampler: RowSampler | TableSampler

    @property
    def width(self) -> int:
        return len(self.sampler.recording.rows)

    def draw(self, rng: np.random.Generator, count: int) -> Observations:
        sample = self.sampler.sample(rng, count)
        rows = sample.observations()
        if sample.weights is None:
            return rows
        filled = np.flatnonzero(sample.weights.any(axis=0))
        return replace(rows.take(filled), weights=sample.weights[:, filled])
