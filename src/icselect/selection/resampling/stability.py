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
from icselect.selection.resampling.alignment import repeated
from icselect.selection.resampling.batches import generator, run_batches
from icselect.selection.resampling.choices import Scoreboard, Tally
from icselect.selection.resampling.coverage import Coverage
from icselect.selection.resampling.panel import Group, Panel
from icselect.selection.resampling.refitting import may_jump

# Up to this many observations beyond the rows, they are drawn one by one, as repeated rows would be.
_DRAWN_SINGLY = 20_000


@dataclass(frozen=True)
class Containment:
    """Which of a panel's models lie inside which."""

    within: Mapping[int, Sequence[int]] = field(default_factory=dict)  # the models that contain each
    leaders: Collection[int] = ()  # likely winners, which set the mark that the others must reach


def stability(panel: Panel, criteria: Sequence[str], nboot: int, seed: int, known: Containment) -> Tally:
    work = partial(_tally, panel, criteria, known, seed)
    first, *rest = run_batches("Resampling", work, nboot, panel.batch_size())
    return sum(rest, first)


def resample_weights(panel: Panel, seed: int, resamples: range) -> Floats:
    """(resamples, rows): how often each row is drawn. Clusters are drawn whole."""
    generators = [generator(seed, resample) for resample in resamples]
    rows, n = len(panel.weights), panel.n
    if panel.cluster is not None:
        labels, codes = np.unique(panel.cluster, return_inverse=True)
        count = len(labels)
        drawn = np.array(
            [np.bincount(rng.integers(count, size=count), minlength=count) for rng in generators]
        )
        return drawn[:, codes] * panel.weights
    if n > rows + _DRAWN_SINGLY:
        return np.array([rng.multinomial(n, panel.weights / n) for rng in generators], dtype=float)
    row_of = repeated(panel.weights, rows)
    return np.array(
        [np.bincount(row_of[rng.integers(n, size=n)], minlength=rows) for rng in generators], float
    )


def _tally(panel: Panel, criteria: Sequence[str], known: Containment, seed: int, resamples: range) -> Tally:
    weights = resample_weights(panel, seed, resamples)
    board, n = Scoreboard(criteria, len(panel.names), len(resamples)), weights.sum(axis=1).astype(np.intp)
    # By model and resample: the most that its log-likelihood can be, and the most columns it can have lost.
    ceilings, lost = np.full((2, len(panel.names), len(resamples)), np.inf)

    def turn(group: Group) -> tuple[bool, int]:
        return not any(member in known.leaders for member in group.members), -group.estimates[0].k

    for group in sorted(panel.groups, key=turn):
        wanted = {}
        for member, estimate in zip(group.members, group.estimates, strict=True):
            wanted[member] = np.ones(len(resamples), dtype=bool)
            if larger := list(known.within.get(member, ())):
                ceilings[member], lost[member] = ceilings[larger].min(axis=0), lost[larger].min(axis=0)
                fewest = np.maximum(estimate.k - lost[member], 0).astype(np.intp)
                wanted[member] = board.could_win(ceilings[member], fewest, n)
            board.excuse(member, ~wanted[member])
        problems = np.flatnonzero(np.any(list(wanted.values()), axis=0))
        if not len(problems):
            continue
        group, own = group.only([member for member in wanted if wanted[member].any()]), weights[problems]
        coverage = Coverage(group.rows.designs, own)
        for member, estimate, fits in zip(group.members, group.estimates, group.refit(own), strict=True):
            board.enter(member, fits, k := coverage.k(fits), problems)
            lost[member, problems] = fits.k - k
            if not may_jump(estimate, panel.n):  # or else the maximum that was found may not be the highest
                found = fits.status == "ok"
                ceilings[member, problems[found]] = fits.loglik[found]
    return board.tally()
