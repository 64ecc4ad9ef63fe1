"""The bootstrap on a partitioned table."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from icselect.arrays import Floats, Ints
from icselect.data.observations import Observations
from icselect.ranking.criteria import Criterion
from icselect.resampling.candidate_set import CandidateSet
from icselect.resampling.partitioned import PerObservation, all_rows, refit_all
from icselect.resampling.scoreboard import ChoiceCounts, Scoreboard
from icselect.simulation.batches import generator, run_batches

_HESSIAN_CELLS = 1 << 20  # that one partition returns for one model in one pass
_MOST_RESAMPLES = 100  # in one batch


@dataclass(frozen=True)
class BootstrapDraws(PerObservation):
    """A multinomial draw over the partitions, and then one within each, is a draw over all the rows."""

    seed: int
    numbers: range
    drawn: Mapping[int, Ints]  # by partition: the observations that each resample takes from it

    @classmethod
    def of(cls, counts: Mapping[int, int], seed: int, numbers: range) -> BootstrapDraws:
        n = sum(counts.values())
        drawn = np.array(
            [generator(seed, at).multinomial(n, np.divide(list(counts.values()), n)) for at in numbers]
        )
        return cls(seed, numbers, dict(zip(counts, drawn.T, strict=True)))

    def weights(self, partition: int, rows: Observations, problems: Ints) -> Floats:
        weights = np.empty((len(problems), len(rows)))
        for own, problem in zip(weights, problems.tolist(), strict=True):
            rng, count = (
                generator(self.seed, self.numbers[problem], partition),
                self.drawn[partition][problem],
            )
            if rows.weights is None:
                own[:] = np.bincount(rng.integers(len(rows), size=count), minlength=len(rows))
            else:
                own[:] = rng.multinomial(count, rows.weights / rows.weights.sum())
        return weights


def stability(
    candidate_set: CandidateSet, criteria: Sequence[Criterion], excess: Floats | None, nboot: int, seed: int
) -> ChoiceCounts:
    widest = max(len(estimate.vector) for estimate, _ in candidate_set)
    size = int(np.clip(_HESSIAN_CELLS // widest**2, 1, _MOST_RESAMPLES))

    def count_choices(numbers: range) -> ChoiceCounts:
        resamples = BootstrapDraws.of(all_rows(candidate_set.groups[0]).counts, seed, numbers)
        board = Scoreboard(criteria, len(candidate_set.names), len(numbers), excess)
        refitted = refit_all(candidate_set, resamples, len(numbers))
        for group, (fits, coverage) in zip(candidate_set.groups, refitted, strict=True):
            for member, estimates in zip(group.members, fits, strict=True):
                board.enter(member, estimates, coverage.k(estimates))
        return board.choice_counts()

    first, *rest = run_batches("Resampling", count_choices, nboot, size, threaded=False)
    return sum(rest, first)
