"""Which model each criterion chooses, problem by problem, by the same rules as in the ranking."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from icselect.arrays import Flags, Floats, Ints
from icselect.ranking.criteria import Criterion
from icselect.ranking.grades import TOLERANCE
from icselect.ranking.order import SAME_LOGLIK

if TYPE_CHECKING:
    from icselect.fitting import Estimates

NOBODY = -1


@dataclass(frozen=True)
class ChoiceCounts:
    """How often each model was chosen, and how often it could not be fitted. Tallies add."""

    wins: Ints  # (criteria, models)
    failed: Ints  # (models,)

    def __add__(self, other: ChoiceCounts) -> ChoiceCounts:
        return ChoiceCounts(self.wins + other.wins, self.failed + other.failed)


class Scoreboard:
    """The scores of a batch. A model that is never entered has failed throughout."""

    def __init__(self, criteria: Sequence[Criterion], models: int, problems: int) -> None:
        self._criteria = criteria
        self._scores = np.full((len(criteria), models, problems), np.nan)
        self._k = np.zeros((models, problems), dtype=np.intp)
        self._failed = np.ones((models, problems), dtype=bool)

    def enter(self, model: int, estimates: Estimates, k: Ints, problems: Ints | slice = slice(None)) -> None:
        self._k[model, problems], self._failed[model, problems] = k, estimates.status == "failed"
        for scores, criterion in zip(self._scores, self._criteria, strict=True):
            scores[model, problems] = _scores(criterion, estimates, k)

    def could_win(self, loglik: Floats, k: Ints, n: Ints) -> Flags:
        """The problems in which a model with these figures would lead or tie, under any of the criteria."""
        best = np.fmin.reduce(self._scores, axis=1)
        scores = np.array([_penalties(criterion, k, n) - 2 * loglik for criterion in self._criteria])
        return np.asarray(~(scores > best + 4 * SAME_LOGLIK).all(axis=0))

    def excuse(self, model: int, problems: Flags) -> None:
        """It was not fitted to these, which is no failure."""
        self._failed[model, problems] = False

    def choices(self) -> Ints:
        """(criteria, problems). A tie goes to fewer parameters, then to the earlier model."""
        tied = self._scores <= np.fmin.reduce(self._scores, axis=1, keepdims=True) + TOLERANCE
        return np.where(tied.any(axis=1), np.where(tied, self._k, np.inf).argmin(axis=1), NOBODY)

    def choice_counts(self) -> ChoiceCounts:
        wins = [np.bincount(chosen[chosen != NOBODY], minlength=len(self._k)) for chosen in self.choices()]
        return ChoiceCounts(np.array(wins), self._failed.sum(axis=1))


def _scores(criterion: Criterion, estimates: Estimates, k: Ints) -> Floats:
    if criterion.of_estimate is not None:
        return np.array([criterion.of_estimate(estimates[i]) for i in range(len(k))]) - 2 * (estimates.k - k)
    return _penalties(criterion, k, estimates.n) - 2 * estimates.loglik


def _penalties(criterion: Criterion, k: Ints, n: Ints) -> Floats:
    penalties = np.empty(len(k))
    for size in np.unique(n).tolist():  # it varies where clusters differ in size
        penalties[n == size] = criterion.penalty(k[n == size], size)
    return penalties
