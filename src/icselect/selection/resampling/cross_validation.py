"""The held-out log score of each model, with standard errors of the differences.

The standard error is that of Vehtari, Gelman and Gabry (2017), from the paired scores of the observations.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np

from icselect.arrays import Flags, Floats, Ints
from icselect.selection.resampling.batches import run_batches
from icselect.selection.resampling.coverage import Coverage
from icselect.selection.resampling.folds import Folds
from icselect.selection.resampling.held_out import held_out
from icselect.selection.resampling.panel import Panel
from icselect.selection.variance import variance_of_sum


@dataclass(frozen=True, eq=False)
class HeldOut:
    """The scores of the entries of the folds, less those that no fit could predict."""

    scores: Floats  # (models, entries): NaN where the fold's fit failed
    row: Ints
    weight: Floats
    failed: Ints  # (models,): the folds in which the fit failed
    unseen_rows: Ints
    unseen: int  # observations

    @property
    def totals(self) -> Floats:
        return (self.scores * self.weight).sum(axis=1)

    def errors(self, best: int, groups: Ints | None) -> Floats:
        """The standard error of each total's distance from that of `best`; NaN where either is not finite."""
        totals, errors = self.totals, np.full(len(self.scores), np.nan)
        groups = None if groups is None else groups[self.row]
        for model in np.flatnonzero(np.isfinite(totals) & np.isfinite(totals[best])):
            errors[model] = (
                variance_of_sum(self.scores[best] - self.scores[model], self.weight, groups) ** 0.5
            )
        return errors


def cross_validate(panel: Panel, folds: Folds) -> HeldOut:
    batches = run_batches("Cross-validating", partial(_score, panel, folds), len(folds), panel.batch_size())
    scores, unseen, failed = (np.concatenate(parts, axis=-1) for parts in zip(*batches, strict=True))
    return HeldOut(
        scores[:, ~unseen],
        folds.row[~unseen],
        folds.scored[~unseen],
        failed.sum(axis=1),
        folds.row[unseen],
        int(folds.scored[unseen].sum()),
    )


def _score(panel: Panel, every: Folds, numbers: range) -> tuple[Floats, Flags, Flags]:
    folds = every.among(numbers)
    weights = folds.training(panel.weights)
    wanted, column = np.unique(folds.row, return_inverse=True)
    scores = np.empty((len(panel.names), len(folds.row)))
    unseen = np.zeros(len(folds.row), dtype=bool)
    failed = np.empty((len(panel.names), len(numbers)), dtype=bool)
    for group in panel.groups:
        coverage, rows = Coverage(group.rows.designs, weights), group.rows.take(wanted)
        for member, estimates in zip(group.members, group.refit(weights), strict=True):
            scores[member] = held_out(estimates, rows)[folds.fold, column]
            unseen |= coverage.unseen(estimates)[folds.fold, folds.row]
            failed[member] = estimates.status == "failed"
    return scores, unseen, failed
