"""The bootstrap and cross-validation on all the rows of a partitioned table.

A resample or a fold is a set of weights, which each partition works out from the seed and its own number.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np

from icselect.arrays import Floats, Ints
from icselect.data.observations import Observations
from icselect.data.partitions.whole import Whole, each_added
from icselect.fitting.batch import Estimates
from icselect.fitting.estimate import Point
from icselect.fitting.fit import refit_likelihood
from icselect.fitting.partitioned import PartitionedLikelihood, Weighing, weighted_batches
from icselect.fitting.pointwise import pointwise
from icselect.fitting.solver import End
from icselect.progress import track
from icselect.selection.resampling.batches import generator
from icselect.selection.resampling.choices import Scoreboard, Tally
from icselect.selection.resampling.coverage import Span, grams_under
from icselect.selection.resampling.cross_validation import HeldOut
from icselect.selection.resampling.folds import at_random
from icselect.selection.resampling.held_out import in_the_limit
from icselect.selection.resampling.panel import Group, Panel
from icselect.selection.trials import single_trials

_HESSIAN_CELLS = 1 << 20  # that one partition returns for one model in one pass
_MOST_RESAMPLES = 100  # in one batch


class _OfObservations:
    def rows(self, rows: Observations) -> Observations:
        return single_trials(rows)[0]


@dataclass(frozen=True)
class Resamples(_OfObservations):
    """A multinomial draw over the partitions, and then one within each, is a draw over all the rows."""

    seed: int
    numbers: range
    drawn: Mapping[int, Ints]  # by partition: the observations that each resample takes from it

    @classmethod
    def of(cls, counts: Mapping[int, int], seed: int, numbers: range) -> Resamples:
        n = sum(counts.values())
        drawn = np.array(
            [generator(seed, at).multinomial(n, np.divide(list(counts.values()), n)) for at in numbers]
        )
        return cls(seed, numbers, dict(zip(counts, drawn.T, strict=True)))

    def weights(self, partition: int, rows: Observations, problems: Ints) -> Floats:
        weights = np.empty((len(problems), len(rows)))
        for own, problem in zip(weights, problems.tolist(), strict=True):
            rng, count = (
                generator(self.seed, self.numbers[problem], partition),
                self.drawn[partition][problem],
            )
            if rows.weights is None:
                own[:] = np.bincount(rng.integers(len(rows), size=count), minlength=len(rows))
            else:
                own[:] = rng.multinomial(count, rows.weights / rows.weights.sum())
        return weights


@dataclass(frozen=True)
class TrainingSets(_OfObservations):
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


def stability(panel: Panel, criteria: Sequence[str], nboot: int, seed: int) -> Tally:
    widest = max(len(estimate.vector) for estimate, _ in panel)
    size, tallies = int(np.clip(_HESSIAN_CELLS // widest**2, 1, _MOST_RESAMPLES)), []
    with track("Resampling", total=nboot) as advance:
        for start in range(0, nboot, size):
            numbers = range(start, min(start + size, nboot))
            resamples = Resamples.of(_whole(panel.groups[0]).counts, seed, numbers)
            board = Scoreboard(criteria, len(panel.names), len(numbers))
            for group, (fits, grams) in zip(
                panel.groups, _refit(panel, resamples, len(numbers)), strict=True
            ):
                lost = {role: Span(group.rows.designs[role], own).lost for role, own in grams.items()}
                for member, estimates in zip(group.members, fits, strict=True):
                    roles = estimates.node.layout.roles.values()
                    board.enter(member, estimates, estimates.k - sum(lost.get(role, 0) for role in roles))
            tallies.append(board.tally())
            advance(len(numbers))
    return sum(tallies[1:], tallies[0])


@dataclass(frozen=True, eq=False, kw_only=True)
class HeldOutSums(HeldOut):
    """No row's own score is kept."""

    sums: Floats
    products: Floats  # of the scores, less each row's mean over the models
    scored: float

    @property
    def totals(self) -> Floats:
        return self.sums

    @np.errstate(all="ignore")
    def errors(self, best: int, groups: Ints | None) -> Floats:
        gaps, n = self.sums - self.sums[best], self.scored
        squares = self.products.diagonal() - 2 * self.products[best] + self.products[best, best]
        return np.where(
            np.isfinite(gaps), np.sqrt(np.maximum(squares - gaps**2 / n, 0) * n / (n - 1)), np.nan
        )


def cross_validate(panel: Panel, count: int, seed: int) -> HeldOutSums:
    first, *others = map(_whole, panel.groups)
    training, models = TrainingSets.of(first.counts, seed, count), len(panel.names)
    refitted, failed, fitted = _refit(panel, training, count), np.zeros(models, dtype=np.intp), []
    for group, (fits, grams) in zip(panel.groups, refitted, strict=True):
        points = {
            member: [estimates[fold].point for fold in range(count)]
            for member, estimates in zip(group.members, fits, strict=True)
        }
        failed[list(points)] = [own.count(None) for own in points.values()]
        used = {role for estimates in fits for role in estimates.node.layout.roles.values()}
        fitted.append((points, {role: own for role, own in grams.items() if role in used}))
    sums, products, scored = first.total(partial(_score, training, models, fitted), *others, merge=each_added)
    nothing = np.empty(0, dtype=np.intp)
    parts = np.empty((models, 0)), nothing, np.empty(0), failed, nothing, first.n - int(scored)
    return HeldOutSums(*parts, sums=sums, products=products, scored=scored)


def _whole(group: Group) -> Whole:
    whole = group.estimates[0].whole
    assert whole is not None
    return whole


def _refit(panel: Panel, weighing: Weighing, count: int) -> list[tuple[list[Estimates], dict[str, Floats]]]:
    """For each group: its fits to every problem, and by role the Gram matrices of the rows that each has."""

    def refit(group: Group) -> tuple[list[Estimates], dict[str, Floats]]:
        whole, roles = _whole(group), [role for role, design in group.rows.designs.items() if design.width]
        counts, *grams = whole.total(partial(_extent, weighing, count, roles), merge=each_added)
        likelihood = PartitionedLikelihood(group.estimates[0].observations, whole, weighing, counts)
        return refit_likelihood(group.estimates, likelihood), dict(zip(roles, grams, strict=True))

    return _whole(panel.groups[0]).passes.together([partial(refit, group) for group in panel.groups])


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


Fitted = tuple[dict[int, list[Point | None]], dict[str, Floats]]  # of a group: each model's point by fold


def _score(
    training: TrainingSets, models: int, fitted: list[Fitted], partition: int, *groups: Observations
) -> list[Any]:
    rows = [training.rows(own) for own in groups]
    spans = [
        Span(own.designs[role], grams)
        for own, (_, by_role) in zip(rows, fitted, strict=True)
        for role, grams in by_role.items()
    ]
    every = 1.0 if rows[0].weights is None else rows[0].weights
    sums, products, scored = np.zeros(models), np.zeros((models, models)), 0.0
    for fold in range(training.count):
        held = every - training.weights(partition, rows[0], np.array([fold]))[0]
        for span in (span for span in spans if span.lost[fold]):
            held[span.outside(fold)] = 0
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
    return in_the_limit(scores, pointwise(point.layout, (point.vector + point.heading)[None], rows)[0])
