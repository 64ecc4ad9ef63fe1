"""What one pass over the tree seeks. A goal keeps the best models so far, and says which nodes can matter."""

from __future__ import annotations

from abc import ABC, abstractmethod

import numpy as np

from icselect.arrays import Flags, Floats, Ints
from icselect.ranking.grades import TOLERANCE
from icselect.ranking.order import SAME_LOGLIK
from icselect.search.best.models import Models
from icselect.search.best.nodes import SLACK, Floors, Nodes
from icselect.search.penalty import Penalty, Rescaling
from icselect.search.space import Space


class Goal(ABC):
    def __init__(self, penalty: Penalty, space: Space, family: int | None = None) -> None:
        """With a `family`, the models of the others do not count."""
        self.penalty, self.space, self.family = penalty, space, family
        self.models, self.scores = Models.none(space.size), np.empty(0)  # best first
        self.rescaling: Rescaling | None = None  # of an adjusted criterion, once its leader is known
        self.floor = -np.inf  # no model that matters and is still unseen scores less

    @property
    def proven(self) -> bool:
        return self.floor == np.inf

    def enter(self, models: Models, scores: Floats | None = None) -> None:
        scores = models.scores(self.penalty) if scores is None else scores
        if self.rescaling is not None:
            scores = self.rescaling.adjusted(scores, models.family, models.held)
        wanted = np.isfinite(scores) & self._improves(models, scores)
        if self.family is not None:
            wanted &= models.family == self.family
        if not wanted.any():
            return
        models, scores = (
            Models.joined([self.models, models.take(wanted)]),
            np.append(self.scores, scores[wanted]),
        )
        # A tie goes to fewer parameters, then to the earlier family and to fewer terms, as in the ranking.
        level = np.maximum(scores, scores.min() + TOLERANCE)
        keys = np.array([*~models.held.T[::-1], models.held.sum(axis=1), models.family, models.k, level])
        order = models.distinct()
        order = order[np.lexsort(keys[:, order])]
        kept = order[self._needed(models.take(order), scores[order])]
        self.models, self.scores = models.take(kept), scores[kept]

    def roots(self, columns: int) -> Nodes:
        return Nodes.of(*self.space.root, columns)

    def matters(self, floors: Floors) -> Flags:
        """The nodes that may hold a model that is needed."""
        return floors.scores < floors.bar + SLACK

    def bar(self, nodes: Nodes, family: int) -> Floats | float:
        """On the scale of the penalty's own scores."""
        if self.rescaling is None:
            return self._bar(nodes)
        return self.rescaling.unadjusted(self._bar(nodes), family, nodes.forced, nodes.allowed)

    @abstractmethod
    def _bar(self, nodes: Nodes) -> Floats | float:
        """The highest score that is of any interest in each node."""

    @abstractmethod
    def _improves(self, models: Models, scores: Floats) -> Flags:
        """Which of these might be needed."""

    @abstractmethod
    def _needed(self, models: Models, scores: Floats) -> Flags | Ints:
        """Which to keep, of the models so far in their order. It updates the bars."""


class WindowGoal(Goal):
    """The leader, every model within `width` of it, and if asked the best that is another distribution."""

    def __init__(
        self,
        penalty: Penalty,
        space: Space,
        width: float = 0.0,
        runner_up: bool = False,
        family: int | None = None,
    ) -> None:
        super().__init__(penalty, space, family)
        self.width, self._runner_up = width, runner_up
        self.edge = np.inf  # the highest score that it takes in

    def _bar(self, nodes: Nodes) -> float:
        return self.edge

    def _improves(self, models: Models, scores: Floats) -> Flags:
        return scores <= self.edge

    def _needed(self, models: Models, scores: Floats) -> Flags:
        edge = scores[0] + self.width
        if self._runner_up:
            rivals = scores[np.abs(models.deviance - models.deviance[0]) > 2 * SAME_LOGLIK]
            edge = max(edge, rivals.min(initial=np.inf))
        self.edge = edge + 10 * TOLERANCE
        return scores <= self.edge


class Simpler(WindowGoal):
    """The best model with fewer than `k` parameters."""

    def __init__(self, penalty: Penalty, space: Space, k: int) -> None:
        super().__init__(penalty, space)
        self._k = k

    def _improves(self, models: Models, scores: Floats) -> Flags:
        return super()._improves(models, scores) & (models.k < self._k)

    def matters(self, floors: Floors) -> Flags:
        return super().matters(floors) & (floors.k < self._k)


class ImportanceGoal(Goal):
    """For each term, the best model without it and the best that holds it. Each of those has its own root."""

    def __init__(self, penalty: Penalty, space: Space, known_to: float) -> None:
        """Every model that scores at most `known_to` has been seen."""
        super().__init__(penalty, space)
        self._known_to = known_to
        self._bests = np.full(2 * space.size, np.inf)  # without each term, and then with each

    @property
    def differences(self) -> Floats:
        """Infinite for a term that every model holds, and −∞ for one that none can."""
        with np.errstate(invalid="ignore"):
            return self._bests[: self.space.size] - self._bests[self.space.size :]

    def roots(self, columns: int) -> Nodes:
        (smallest, largest), each = self.space.root, np.eye(self.space.size, dtype=bool)
        none = np.zeros_like(each)
        forced, allowed, possible = self.space.tightened(
            smallest | np.vstack([none, each]), largest & ~np.vstack([each, none])
        )
        wanted = np.flatnonzero(possible & (self._bests > self._known_to))
        return Nodes.of(forced[wanted], allowed[wanted], columns, wanted)

    def _bar(self, nodes: Nodes) -> Floats:
        return self._bests[nodes.root]

    def _sides(self, models: Models, scores: Floats) -> Floats:
        return np.where(np.hstack([~models.held, models.held]), scores[:, None], np.inf)

    def _improves(self, models: Models, scores: Floats) -> Flags:
        return np.asarray((self._sides(models, scores) < self._bests).any(axis=1))

    def _needed(self, models: Models, scores: Floats) -> Ints:
        sides = self._sides(models, scores)
        self._bests = sides.min(axis=0)
        return np.unique(sides.argmin(axis=0))
