"""How often each model wins when the observations are drawn again, with replacement.

These are the model selection frequencies of Buckland, Burnham and Augustin (1997).
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from icselect.arrays import Floats
from icselect.selection.resampling.alignment import repeated
from icselect.selection.resampling.batches import generator, run_batches
from icselect.selection.resampling.choices import Scoreboard, Tally
from icselect.selection.resampling.coverage import Coverage
from icselect.selection.resampling.panel import Panel

# Up to this many observations beyond the rows, they are drawn one by one, as repeated rows would be.
_DRAWN_SINGLY = 20_000


def stability(panel: Panel, criteria: Sequence[str], nboot: int, seed: int) -> Tally:
    work = partial(_tally, panel, criteria, seed)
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


def _tally(panel: Panel, criteria: Sequence[str], seed: int, resamples: range) -> Tally:
    weights = resample_weights(panel, seed, resamples)
    board = Scoreboard(criteria, len(panel.names), len(resamples))
    for group in panel.groups:
        coverage = Coverage(group.rows.designs, weights)
        for member, estimates in zip(group.members, group.refit(weights), strict=True):
            board.enter(member, estimates, coverage.k(estimates))
    return board.tally()
