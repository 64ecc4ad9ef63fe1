"""Cross-validation of a partitioned table, from which only sums come back."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np

from icselect.analyses.cross_validation.compute import HeldOut
from icselect.analyses.cross_validation.folds import at_random
from icselect.arrays import Floats, Ints
from icselect.data.observations import Observations
from icselect.data.partitions.rows import each_added
from icselect.fitting import End, Point, pointwise
from icselect.resampling.candidate_set import CandidateSet
from icselect.resampling.coverage import Coverage
from icselect.resampling.held_out import in_the_limit
from icselect.resampling.partitioned import PerObservation, all_rows, refit_all
from icselect.simulation.batches import generator


@dataclass(frozen=True)
class TrainingSets(PerObservation):
    """Each partition goes on dealing its observations into the folds where the one before it stopped."""

    seed: int
    count: int
    dealt: Mapping[int, int]  # by partition: the observations before it

    @classmethod
    def of(cls, counts: Mapping[int, int], seed: int, count: int) -> TrainingSets:
        return cls(seed, count, dict(zip(counts, accumulate(counts.values(), initial=0), strict=False)))

    def weights(self, partition: int, rows: Observations, problems: Ints) -> Floats:
        every = rows.row_weights
        folds = at_random(every, self.count, generator(self.seed, partition))
        fold, weights = (folds.fold + self.dealt[partition]) % self.count, np.tile(every, (len(problems), 1))
        for own, problem in zip(weights, problems, strict=True):
            own[folds.row[fold == problem]] -= folds.removed[fold == problem]
        return weights


@np.errstate(all="ignore")
def _errors(sums: Floats, products: Floats, n: float, best: int) -> Floats:
    """`products` are of the scores, less each row's mean over the models."""
    gaps = sums - sums[best]
    squares = products.diagonal() - 2 * products[best] + products[best, best]
    return np.where(np.isfinite(gaps), np.sqrt(np.maximum(squares - gaps**2 / n, 0) * n / (n - 1)), np.nan)


def score_folds(candidate_set: CandidateSet, count: int, seed: int) -> HeldOut:
    first, *others = map(all_rows, candidate_set.groups)
    training, models = TrainingSets.of(first.counts, seed, count), len(candidate_set.names)
    refitted, failed, fitted = refit_all(candidate_set, training, count), np.zeros(models, dtype=np.intp), []
    for group, (fits, coverage) in zip(candidate_set.groups, refitted, strict=True):
        points = {
            member: [estimates[fold].point for fold in range(count)]
            for member, estimates in zip(group.members, fits, strict=True)
        }
        failed[list(points)] = [own.count(None) for own in points.values()]
        used = {role for estimates in fits for role in estimates.node.layout.roles.values()}
        fitted.append((points, {role: own for role, own in coverage.grams.items() if role in used}))
    sums, products, scored = first.total(partial(_score, training, models, fitted), *others, merge=each_added)
    return HeldOut(sums, partial(_errors, sums, products, scored), failed, first.n - int(scored), None)


FoldFits = tuple[dict[int, list[Point | None]], dict[str, Floats]]  # of a group: each model's point by fold


def _score(
    training: TrainingSets, models: int, fitted: list[FoldFits], partition: int, *groups: Observations
) -> list[Any]:
    rows = [training.rows(own) for own in groups]
    coverages = [Coverage(own.designs, grams) for own, (_, grams) in zip(rows, fitted, strict=True)]
    every = 1.0 if rows[0].weights is None else rows[0].weights
    sums, products, scored = np.zeros(models), np.zeros((models, models)), 0.0
    for fold in range(training.count):
        held = every - training.weights(partition, rows[0], np.array([fold]))[0]
        for coverage in coverages:
            held = np.where(coverage.outside(fold, coverage.grams), 0.0, held)
        places = np.flatnonzero(held)
        scores, weights = np.full((models, len(places)), np.nan), held[places]
        for own, (points, _) in zip(rows, fitted, strict=True):
            unseen = own.take(places)
            for member, by_fold in points.items():
                if (point := by_fold[fold]) is not None:
                    scores[member] = _held_out(point, unseen)
        sums += scores @ weights
        finite = np.isfinite(scores)
        centred = np.where(finite, scores - np.mean(scores, axis=0, where=finite | ~finite.any(axis=0)), 0.0)
        products += (centred * weights) @ centred.T
        scored += weights.sum()
    return [sums, products, scored]


def _held_out(point: Point, rows: Observations) -> Floats:
    scores = pointwise(point.layout, point.vector[None], rows)[0]
    if point.end != End.EDGE:
        return scores
    return in_the_limit(scores, pointwise(point.layout, (point.vector + point.direction)[None], rows)[0])
