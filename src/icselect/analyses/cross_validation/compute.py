"""The held-out log score of each model, with standard errors of the differences.

The standard error is that of Vehtari, Gelman and Gabry (2017), from the paired scores of the observations.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from icselect.analyses.cross_validation.folds import Folds
from icselect.arrays import Flags, Floats, Ints
from icselect.resampling.candidate_set import CandidateSet
from icselect.resampling.coverage import Coverage
from icselect.resampling.held_out import held_out
from icselect.resampling.variance import variance_of_sum
from icselect.simulation.batches import run_batches


@dataclass(frozen=True, eq=False)
class RowScores:
    """The scores of the entries of the folds, less those that no fit could predict."""

    scores: Floats  # (models, entries): NaN where the fold's fit failed
    row: Ints
    weight: Floats
    unseen_rows: Ints


@dataclass(frozen=True, eq=False)
class HeldOut:
    totals: Floats  # (models,)
    # The standard error of each total's distance from a given model's; NaN where either is not finite.
    errors: Callable[[int], Floats]
    failed: Ints  # (models,): the folds in which the fit failed
    unseen: int  # observations
    by_row: RowScores | None  # a partitioned table gives only sums


def score_folds(candidate_set: CandidateSet, folds: Folds, groups: Ints | None) -> HeldOut:
    batches = run_batches(
        "Cross-validating", partial(_score, candidate_set, folds), len(folds), candidate_set.batch_size()
    )
    scores, unseen, failed = (np.concatenate(parts, axis=-1) for parts in zip(*batches, strict=True))
    by_row = RowScores(scores[:, ~unseen], folds.row[~unseen], folds.scored[~unseen], folds.row[unseen])
    totals = (by_row.scores * by_row.weight).sum(axis=1)
    errors = partial(_errors, by_row, totals, None if groups is None else groups[by_row.row])
    return HeldOut(totals, errors, failed.sum(axis=1), int(folds.scored[unseen].sum()), by_row)


def _errors(by_row: RowScores, totals: Floats, groups: Ints | None, best: int) -> Floats:
    errors = np.full(len(totals), np.nan)
    for model in np.flatnonzero(np.isfinite(totals) & np.isfinite(totals[best])):
        gaps = by_row.scores[best] - by_row.scores[model]
        errors[model] = variance_of_sum(gaps, by_row.weight, groups) ** 0.5
    return errors


def _score(candidate_set: CandidateSet, every: Folds, numbers: range) -> tuple[Floats, Flags, Flags]:
    folds = every.among(numbers)
    weights = folds.training(candidate_set.weights)
    wanted, column = np.unique(folds.row, return_inverse=True)
    scores = np.empty((len(candidate_set.names), len(folds.row)))
    unseen = np.zeros(len(folds.row), dtype=bool)
    failed = np.empty((len(candidate_set.names), len(numbers)), dtype=bool)
    for group in candidate_set.groups:
        coverage, rows = Coverage(group.rows.designs, weights), group.rows.take(wanted)
        for member, estimates in zip(group.members, group.refit(weights), strict=True):
            scores[member] = held_out(estimates, rows)[folds.fold, column]
            unseen |= coverage.unseen(estimates)[folds.fold, folds.row]
            failed[member] = estimates.status == "failed"
    return scores, unseen, failed
