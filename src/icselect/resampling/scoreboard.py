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
    from icselect.ranking.candidates import Candidates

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

    def __init__(
        self, criteria: Sequence[Criterion], models: int, problems: int, excess: Floats | None = None
    ) -> None:
        """`excess` is what an adjusted criterion adds to each model's k."""
        self._criteria, self._excess = criteria, np.zeros(models) if excess is None else excess
        self.scores = np.full((len(criteria), models, problems), np.nan)
        self._k = np.zeros((models, problems), dtype=np.intp)
        self._failed = np.ones((models, problems), dtype=bool)

    def enter(self, model: int, estimates: Estimates, k: Ints, problems: Ints | slice = slice(None)) -> None:
        self._k[model, problems], self._failed[model, problems] = k, estimates.status == "failed"
        for scores, criterion in zip(self.scores, self._criteria, strict=True):
            if criterion.of_estimate is None:
                scores[model, problems] = self._score(criterion, model, estimates.loglik, k, estimates.n)
            else:
                own = [criterion.of_estimate(estimates[problem]) for problem in range(len(k))]
                scores[model, problems] = np.array(own) - 2 * (estimates.k - k)

    def reaches(self, model: int, loglik: Floats, k: int, n: Ints) -> None:
        """It has at least this log-likelihood, which stands until it is entered."""
        self._k[model], self._failed[model] = k, False
        for scores, criterion in zip(self.scores, self._criteria, strict=True):
            scores[model] = self._score(criterion, model, loglik, self._k[model], n)

    def _score(self, criterion: Criterion, model: int, loglik: Floats, k: Ints, n: Ints) -> Floats:
        effective, scores = k + (0.0 if criterion.plain is None else self._excess[model]), np.empty(len(k))
        for size in np.unique(n).tolist():  # it varies where clusters differ in size
            own = n == size
            scores[own] = (criterion.plain or criterion).score(loglik[own], effective[own], size)
        return scores

    def could_win(self, model: int, loglik: Floats, k: Ints, n: Ints) -> Flags:
        """The problems in which a model with these figures would lead or tie, under any of the criteria."""
        best = np.fmin.reduce(self.scores, axis=1)
        scores = np.array([self._score(criterion, model, loglik, k, n) for criterion in self._criteria])
        return np.asarray(~(scores > best + 4 * SAME_LOGLIK).all(axis=0))

    def leading(self) -> Flags:
        """(models, problems): those that lead or tie so far, under any of the criteria."""
        best = np.fmin.reduce(self.scores, axis=1, keepdims=True)
        return np.asarray((self.scores <= best + 4 * SAME_LOGLIK).any(axis=0))

    def excuse(self, model: int, problems: Flags) -> None:
        """It was not fitted to these, which is no failure."""
        self._failed[model, problems] = False

    def choices(self) -> Ints:
        """(criteria, problems). A tie goes to fewer parameters, then to the earlier model."""
        tied = self.scores <= np.fmin.reduce(self.scores, axis=1, keepdims=True) + TOLERANCE
        return np.where(tied.any(axis=1), np.where(tied, self._k, np.inf).argmin(axis=1), NOBODY)

    def choice_counts(self) -> ChoiceCounts:
        wins = [np.bincount(chosen[chosen != NOBODY], minlength=len(self._k)) for chosen in self.choices()]
        return ChoiceCounts(np.array(wins), self._failed.sum(axis=1))


def excess_of(candidates: Candidates, names: Sequence[str]) -> Floats | None:
    """What the data's own adjustment adds to these models' k, which every resample keeps."""
    if candidates.adjustment is None:
        return None
    by_name = dict(zip(candidates.names, candidates.adjustment.excess, strict=True))
    return np.array([by_name[name] for name in names])
