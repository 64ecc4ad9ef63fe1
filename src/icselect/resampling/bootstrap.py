"""Bootstrap resamples of rows in memory, as weights."""

from __future__ import annotations

import numpy as np

from icselect.arrays import Floats
from icselect.data.sampling import Units
from icselect.pieces import repeated
from icselect.resampling.candidate_set import CandidateSet
from icselect.simulation.batches import generator

# Up to this many observations beyond the rows, they are drawn one by one, as repeated rows would be.
_DRAWN_SINGLY = 20_000


def resample_weights(candidate_set: CandidateSet, seed: int, resamples: range) -> Floats:
    """(resamples, rows): how often each row is drawn. Clusters are drawn whole."""
    generators = [generator(seed, resample) for resample in resamples]
    rows, n = len(candidate_set.weights), candidate_set.n
    if (units := candidate_set.units) is not None:
        return (
            np.array([_draw_units(units, rng) for rng in generators])[:, units.codes] * candidate_set.weights
        )
    if n > rows + _DRAWN_SINGLY:
        return np.array([rng.multinomial(n, candidate_set.weights / n) for rng in generators], dtype=float)
    row_of = repeated(candidate_set.weights, rows)
    return np.array(
        [np.bincount(row_of[rng.integers(n, size=n)], minlength=rows) for rng in generators], float
    )


def _draw_units(units: Units, rng: np.random.Generator) -> Floats:
    """How much each unit counts. Within a stratum of m, m − 1 are drawn and scaled up (Rao and Wu 1988)."""
    count, sizes = len(units.labels), np.bincount(units.strata)
    if len(sizes) == 1:
        return np.bincount(rng.integers(count, size=count), minlength=count).astype(float)
    draws = np.maximum(sizes - 1, 1)
    picks = np.repeat(np.cumsum(sizes) - sizes, draws) + rng.integers(np.repeat(sizes, draws))
    drawn = np.bincount(np.argsort(units.strata, kind="stable")[picks], minlength=count)
    return drawn * (sizes / draws)[units.strata]
