"""Bootstrap resamples of rows in memory, as weights."""

from __future__ import annotations

import numpy as np

from icselect.arrays import Floats
from icselect.pieces import repeated
from icselect.resampling.candidate_set import CandidateSet
from icselect.simulation.batches import generator

# Up to this many observations beyond the rows, they are drawn one by one, as repeated rows would be.
_DRAWN_SINGLY = 20_000


def resample_weights(candidate_set: CandidateSet, seed: int, resamples: range) -> Floats:
    """(resamples, rows): how often each row is drawn. Clusters are drawn whole."""
    generators = [generator(seed, resample) for resample in resamples]
    rows, n = len(candidate_set.weights), candidate_set.n
    if candidate_set.cluster is not None:
        labels, codes = np.unique(candidate_set.cluster, return_inverse=True)
        count = len(labels)
        drawn = np.array(
            [np.bincount(rng.integers(count, size=count), minlength=count) for rng in generators]
        )
        return drawn[:, codes] * candidate_set.weights
    if n > rows + _DRAWN_SINGLY:
        return np.array([rng.multinomial(n, candidate_set.weights / n) for rng in generators], dtype=float)
    row_of = repeated(candidate_set.weights, rows)
    return np.array(
        [np.bincount(row_of[rng.integers(n, size=n)], minlength=rows) for rng in generators], float
    )
