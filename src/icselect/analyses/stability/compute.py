"""How often each model wins when the observations are drawn again, with replacement.

These are the model selection frequencies of Buckland, Burnham and Augustin (1997).

No model fits better than one that contains it. So after a search the larger models go first, and a smaller
one is fitted only to the resamples that it could win with their log-likelihood. On ample rows a `Screen`
bounds every model too, and a resample that only one model could win is not fitted at all.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from icselect.analyses.stability.screen import Screen
from icselect.arrays import Flags, Floats, Ints
from icselect.data.observations import Observations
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
    screen = None if any(own.of_estimate for own in criteria) else Screen.of(candidate_set)
    work = partial(_count_choices, candidate_set, criteria, excess, known, screen, seed)
    first, *rest = run_batches("Resampling", work, nboot, candidate_set.batch_size())
    return sum(rest, first)


def _count_choices(
    candidate_set: CandidateSet,
    criteria: Sequence[Criterion],
    excess: Floats | None,
    known: Containment,
    screen: Screen | None,
    seed: int,
    resamples: range,
) -> ChoiceCounts:
    batch = _Resamples(
        candidate_set,
        Scoreboard(criteria, len(candidate_set.names), len(resamples), excess),
        known,
        resample_weights(candidate_set, seed, resamples),
    )
    everywhere = np.ones((len(candidate_set.names), len(resamples)), dtype=bool)
    if screen is None:
        batch.fit(everywhere)
    else:
        batch.fit(everywhere & np.isinf(screen.gains)[:, None])
        batch.fit(batch.contested(screen))
    return batch.board.choice_counts()


class _Resamples:
    """Some resamples, and what is known of each model in them."""

    def __init__(
        self, candidate_set: CandidateSet, board: Scoreboard, known: Containment, weights: Floats
    ) -> None:
        self._set, self.board, self._known, self._weights = candidate_set, board, known, weights
        self._n = np.rint(weights.sum(axis=1) * candidate_set.trials_per_unit).astype(np.intp)
        # By model and resample: the most that its log-likelihood can be, and the most columns lost.
        self._ceilings, self._lost = np.full((2, len(candidate_set.names), len(weights)), np.inf)
        self._intact: dict[Observations, Flags] = {}  # the resamples that are known to lose no column

    def fit(self, open_to: Flags) -> None:
        """Fit each model to its resamples in `open_to`, unless a larger model's fit rules it out."""
        ceilings, lost, leaders = self._ceilings, self._lost, self._known.leaders

        def turn(group: FitGroup) -> tuple[bool, int]:
            return not any(member in leaders for member in group.members), -group.estimates[0].k

        for group in sorted(self._set.groups, key=turn):
            wanted = {}
            for member, estimate in zip(group.members, group.estimates, strict=True):
                wanted[member] = open_to[member]
                if larger := list(self._known.within.get(member, ())):
                    ceilings[member] = np.minimum(ceilings[member], ceilings[larger].min(axis=0))
                    lost[member] = lost[larger].min(axis=0)
                    fewest = np.maximum(estimate.k - lost[member], 0).astype(np.intp)
                    wanted[member] = open_to[member] & self.board.could_win(
                        member, ceilings[member], fewest, self._n
                    )
                self.board.excuse(member, open_to[member] & ~wanted[member])
            for part, problems in _refits(group, wanted):
                self._enter(part, problems)

    def _enter(self, group: FitGroup, problems: Ints) -> None:
        weights, intact = self._weights[problems], self._intact.get(group.rows)
        in_doubt = intact is None or not intact[problems].all()
        coverage = Coverage.under(group.rows.designs if in_doubt else {}, weights)
        for member, estimate, fits in zip(
            group.members, group.estimates, group.refit(weights, copies=True), strict=True
        ):
            self.board.enter(member, fits, k := coverage.k(fits), problems)
            self._lost[member, problems] = fits.k - k
            if not needs_every_start(estimate, self._set.n):  # or else a higher maximum may have been missed
                found = fits.status == "ok"
                self._ceilings[member, problems[found]] = fits.loglik[found]

    def contested(self, screen: Screen) -> Flags:
        """Where a screened model could win, and another could too. Their floors go on the board."""
        floors, board, n = screen.floors(self._weights), self.board, self._n
        screened = np.isfinite(screen.gains)
        for member, (estimate, _) in enumerate(self._set):
            if screened[member]:
                board.reaches(member, floors[member], estimate.k, n)
        possible = board.leading()
        for group in self._set.groups:
            lost = Coverage.under(group.rows.designs, self._weights).most_lost
            self._intact[group.rows] = np.broadcast_to(lost == 0, len(n))
            for member, estimate in zip(group.members, group.estimates, strict=True):
                if screened[member]:
                    fewest = np.maximum(np.full(len(n), estimate.k) - lost, 0)
                    possible[member] = board.could_win(
                        member, floors[member] + screen.gains[member], fewest, n
                    )
        return possible & (possible.sum(axis=0) > 1) & screened[:, None]


def _refits(group: FitGroup, wanted: Mapping[int, Flags]) -> Iterator[tuple[FitGroup, Ints]]:
    """Families that are mostly wanted share their fits. Each of the others has its own few resamples."""
    mostly = [member for member, own in wanted.items() if own.mean() > 0.5]
    for members in (mostly, *([member] for member in wanted if member not in mostly)):
        if len(problems := np.flatnonzero(np.any([wanted[member] for member in members], axis=0))):
            yield group.only(members), problems
