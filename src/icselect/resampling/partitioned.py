"""Fitting the candidates again to all the rows of a partitioned table.

A resample or a fold is a set of weights, which each partition works out from the seed and its own number.
"""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from icselect.data.observations import Observations
from icselect.data.partitions.rows import PartitionedRows, each_added
from icselect.data.trials import single_trials
from icselect.fitting import Estimates, PartitionedLikelihood, Weighing, refit_likelihood, weighted_batches
from icselect.resampling.candidate_set import CandidateSet, FitGroup
from icselect.resampling.coverage import Coverage, grams_under


class PerObservation:
    """Weights fall on observations, and each binary trial is one."""

    def rows(self, rows: Observations) -> Observations:
        return single_trials(rows)[0]


def all_rows(group: FitGroup) -> PartitionedRows:
    """In a fixed order, so that a row has the same weight at every pass."""
    whole = group.estimates[0].partitioned_rows
    assert whole is not None
    return replace(whole, fixed_order=True)


def refit_all(
    candidate_set: CandidateSet, weighing: Weighing, count: int
) -> list[tuple[list[Estimates], Coverage]]:
    """For each group: its fits to every problem, and what each problem's rows leave of its designs."""

    def refit(group: FitGroup) -> tuple[list[Estimates], Coverage]:
        whole, roles = all_rows(group), [role for role, design in group.rows.designs.items() if design.width]
        counts, *grams = whole.total(partial(_extent, weighing, count, roles), merge=each_added)
        likelihood = PartitionedLikelihood(group.estimates[0].observations, whole, weighing, counts)
        coverage = Coverage(group.rows.designs, dict(zip(roles, grams, strict=True)))
        return refit_likelihood(group.estimates, likelihood), coverage

    return all_rows(candidate_set.groups[0]).passes.together(
        [partial(refit, group) for group in candidate_set.groups]
    )


def _extent(
    weighing: Weighing, count: int, roles: list[str], partition: int, rows: Observations
) -> list[Any]:
    counts = np.zeros(count, dtype=np.intp)
    grams = [np.zeros((count + 1, *[rows.designs[role].width] * 2)) for role in roles]
    for problems, likelihood in weighted_batches(weighing, partition, rows, np.arange(count)):
        assert likelihood.weights is not None
        counts[problems] = likelihood.counts
        for role, own in zip(roles, grams, strict=True):
            own[[*problems, count]] = grams_under(likelihood.observations.designs[role], likelihood.weights)
    return [counts, *grams]
