"""The bootstrap of a whole search: each resample chooses among every subset that the search allows."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from functools import partial

from icselect.analyses.terms.repetition import batch_size, searches
from icselect.data.subsets import Subset
from icselect.resampling.bootstrap import resample_weights
from icselect.resampling.candidate_set import CandidateSet
from icselect.search.resampled import Repetition
from icselect.simulation.batches import run_batches


@dataclass(frozen=True)
class Winners:
    counts: list[Counter[tuple[Subset, int]]]  # for each penalty: the resamples won, by subset and family
    unproven: int

    def __add__(self, other: Winners) -> Winners:
        counts = [ours + theirs for ours, theirs in zip(self.counts, other.counts, strict=True)]
        return Winners(counts, self.unproven + other.unproven)


def repeat_search(repetition: Repetition, units: CandidateSet, nboot: int, seed: int) -> Winners:
    """`units` has the repetition's shared rows."""
    first, *rest = run_batches(
        "Resampling", partial(_winners, repetition, units, seed), nboot, batch_size(repetition)
    )
    return sum(rest, first)


def _winners(repetition: Repetition, units: CandidateSet, seed: int, resamples: range) -> Winners:
    counts: list[Counter[tuple[Subset, int]]] = [Counter() for _ in repetition.penalties]
    unproven = 0
    for found in searches(repetition, resample_weights(units, seed, resamples)):
        unproven += not found.proven
        for own, choice in zip(counts, found.choices, strict=True):
            own.update(zip(choice.models.subsets[:1], choice.models.family[:1].tolist(), strict=True))
    return Winners(counts, unproven)
