"""The held-out log score of each model, with standard errors of the differences.

The standard error is that of Vehtari, Gelman and Gabry (2017), from the paired scores of the observations.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from icselect.analyses.cross_validation.folds import Folds
from icselect.arrays import Flags, Floats, Ints
from icselect.data.sampling import Units
from icselect.fitting import MixedEstimates
from icselect.ranking.criteria import Criterion
from icselect.resampling.candidate_set import CandidateSet
from icselect.resampling.coverage import Coverage
from icselect.resampling.held_out import held_out
from icselect.resampling.scoreboard import Scoreboard
from icselect.simulation.batches import run_batches


@dataclass(frozen=True, eq=False)
class Training:
    """How the models fare on each fold's training rows."""

    loglik: Floats  # (models, folds)
    scores: Floats  # (criteria, models, folds)
    choices: Ints  # (criteria, folds)


@dataclass(frozen=True, eq=False)
class RowScores:
    """The scores of the entries of the folds, less those that no fit could predict."""

    scores: Floats  # (models, entries): NaN where the fold's fit failed
    row: Ints
    weight: Floats
    unseen_rows: Ints
    fold: Ints
    training: Training

    def entries(self, fold: int) -> slice:
        return slice(*self.fold.searchsorted([fold, fold + 1]))


@dataclass(frozen=True, eq=False)
class HeldOut:
    totals: Floats  # (models,)
    # The standard error of each total's distance from a given model's; NaN where either is not finite.
    errors: Callable[[int], Floats]
    failed: Ints  # (models,): the folds in which the fit failed
    unseen: int  # observations
    by_row: RowScores | None  # a partitioned table gives only sums


def score_folds(
    candidate_set: CandidateSet,
    folds: Folds,
    groups: Units | None,
    criteria: Sequence[Criterion],
    excess: Floats | None,
) -> HeldOut:
    work = partial(_score, candidate_set, folds, groups is not None, criteria, excess)
    batches = run_batches("Cross-validating", work, len(folds), candidate_set.batch_size())
    scores, unseen, *training = (np.concatenate(parts, axis=-1) for parts in zip(*batches, strict=True))
    seen = folds.row[~unseen], folds.scored[~unseen]
    by_row = RowScores(scores[:, ~unseen], *seen, folds.row[unseen], folds.fold[~unseen], Training(*training))
    failed = np.isnan(by_row.training.loglik).sum(axis=1)
    return HeldOut(*summed(by_row.scores, by_row, groups), failed, round(folds.scored[unseen].sum()), by_row)


def summed(scores: Floats, by_row: RowScores, groups: Units | None) -> tuple[Floats, Callable[[int], Floats]]:
    """The totals of (predictors, entries) scores, and their errors as `HeldOut` has them."""
    totals = (scores * by_row.weight).sum(axis=1)
    return totals, partial(_errors, scores, by_row, totals, groups)


def _errors(scores: Floats, by_row: RowScores, totals: Floats, groups: Units | None, best: int) -> Floats:
    groups = None if groups is None else groups.take(by_row.row)
    errors = np.full(len(totals), np.nan)
    for model in np.flatnonzero(np.isfinite(totals) & np.isfinite(totals[best])):
        errors[model] = _variance_of_sum(scores[best] - scores[model], by_row.weight, groups) ** 0.5
    return errors


def _variance_of_sum(values: Floats, weights: Floats, groups: Units | None) -> float:
    """Of Σ weights × values. Without groups, a row stands for `weights` observations. NaN for one unit."""
    if groups is not None:
        sums = groups.sums(np.array([weights, weights * values]))
        return sums.variance_about_mean() if len(groups.labels) > 1 else np.nan
    n, centred = weights.sum(), values - np.average(values, weights=weights)
    return float(weights @ centred**2 * n / (n - 1)) if n > 1 else np.nan


def _score(
    candidate_set: CandidateSet,
    every: Folds,
    whole_groups: bool,
    criteria: Sequence[Criterion],
    excess: Floats | None,
    numbers: range,
) -> tuple[Floats, Flags, Floats, Floats, Ints]:
    folds, models = every.among(numbers), len(candidate_set.names)
    weights = folds.training(candidate_set.weights)
    wanted, column = np.unique(folds.row, return_inverse=True)
    scores, unseen = np.empty((models, len(folds.row))), np.zeros(len(folds.row), dtype=bool)
    loglik, board = np.empty((models, len(numbers))), Scoreboard(criteria, models, len(numbers), excess)
    for group in candidate_set.groups:
        coverage, rows = Coverage.under(group.rows.designs, weights), group.rows.take(wanted)
        for member, estimates in zip(group.members, group.refit(weights), strict=True):
            if whole_groups and isinstance(estimates, MixedEstimates):
                scores[member] = estimates.jointly(group.rows, wanted)[folds.fold, column]
            else:
                scores[member] = held_out(estimates, rows)[folds.fold, column]
            unseen |= coverage.unseen(estimates, len(group.rows))[folds.fold, folds.row]
            loglik[member] = estimates.loglik
            board.enter(member, estimates, coverage.k(estimates))
    return scores, unseen, loglik, board.scores, board.choices()
