"""How often each model wins when the observations are drawn again, with replacement.

These are the model selection frequencies of Buckland, Burnham and Augustin (1997).

No model fits better than one that contains it. So after a search the larger models go first, and a smaller
one is fitted only to the resamples that it could win with their log-likelihood.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from icselect.arrays import Floats
from icselect.ranking.criteria import Criterion
from icselect.resampling.bootstrap import resample_weights
from icselect.resampling.candidate_set import CandidateSet, FitGroup
from icselect.resampling.coverage import Coverage
from icselect.resampling.refitting import needs_every_start
from icselect.resampling.scoreboard import ChoiceCounts, Scoreboard
from icselect.simulation.batches import run_batches


@dataclass(frozen=True)
class Containment:
    """Which of a candidate set's models lie inside which."""

    within: Mapping[int, Sequence[int]] = field(default_factory=dict)  # the models that contain each
    leaders: Collection[int] = ()  # likely winners, which set the mark that the others must reach


def count_choices(
    candidate_set: CandidateSet,
    criteria: Sequence[Criterion],
    excess: Floats | None,
    nboot: int,
    seed: int,
    known: Containment,
) -> ChoiceCounts:
    work = partial(_count_choices, candidate_set, criteria, excess, known, seed)
    first, *rest = run_batches("Resampling", work, nboot, candidate_set.batch_size())
    return sum(rest, first)


def _count_choices(
    candidate_set: CandidateSet,
    criteria: Sequence[Criterion],
    excess: Floats | None,
    known: Containment,
    seed: int,
    resamples: range,
) -> ChoiceCounts:
    weights = resample_weights(candidate_set, seed, resamples)
    board = Scoreboard(criteria, len(candidate_set.names), len(resamples), excess)
    n = np.rint(weights.sum(axis=1) * candidate_set.trials_per_unit).astype(np.intp)
    # By model and resample: the most that its log-likelihood can be, and the most columns it can have lost.
    ceilings, lost = np.full((2, len(candidate_set.names), len(resamples)), np.inf)

    def turn(group: FitGroup) -> tuple[bool, int]:
        return not any(member in known.leaders for member in group.members), -group.estimates[0].k

    for group in sorted(candidate_set.groups, key=turn):
        wanted = {}
        for member, estimate in zip(group.members, group.estimates, strict=True):
            wanted[member] = np.ones(len(resamples), dtype=bool)
            if larger := list(known.within.get(member, ())):
                ceilings[member], lost[member] = ceilings[larger].min(axis=0), lost[larger].min(axis=0)
                fewest = np.maximum(estimate.k - lost[member], 0).astype(np.intp)
                wanted[member] = board.could_win(member, ceilings[member], fewest, n)
            board.excuse(member, ~wanted[member])
        problems = np.flatnonzero(np.any(list(wanted.values()), axis=0))
        if not len(problems):
            continue
        group, own = group.only([member for member in wanted if wanted[member].any()]), weights[problems]
        coverage = Coverage.under(group.rows.designs, own)
        for member, estimate, fits in zip(
            group.members, group.estimates, group.refit(own, copies=True), strict=True
        ):
            board.enter(member, fits, k := coverage.k(fits), problems)
            lost[member, problems] = fits.k - k
            if not needs_every_start(
                estimate, candidate_set.n
            ):  # or else the maximum that was found may not be the highest
                found = fits.status == "ok"
                ceilings[member, problems[found]] = fits.loglik[found]
    return board.choice_counts()
