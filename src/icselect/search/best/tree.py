"""Branch and bound over the subsets of terms, for every family. Nodes are fitted in batches, depth first."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from icselect.arrays import Flags, Floats
from icselect.search.best.bounds import Bounds, Evaluation
from icselect.search.best.branching import branch, floors_of
from icselect.search.best.choose_bounds import bounds_for
from icselect.search.best.goals import Goal, WindowGoal
from icselect.search.best.models import Models
from icselect.search.best.nodes import Nodes
from icselect.search.penalty import Penalty
from icselect.search.scoring import Scorer
from icselect.search.space import Space

_BATCH_CELLS = 1 << 19  # nodes × columns²
_BATCH_ROWS = 1 << 22  # nodes × rows, so that on many rows the progress bar moves
_LARGEST_BATCH = 256
_FEW_TERMS = 12  # the default budget searches so many to the end


class Tree:
    """It makes at most `budget` fits, once it has fitted each family's smallest and largest model."""

    def __init__(self, scorer: Scorer, space: Space) -> None:
        self.space, self.budget = space, np.inf
        self.bounds: dict[int, Bounds] = {}  # by the family's place, where it can be fitted at all
        self.seen = Models.none(space.size)  # good models, which give every goal its first marks to beat
        self._orders: dict[int, Floats] = {}
        for place, family in enumerate(scorer.families):
            if family.unavailable:
                continue
            bounds = bounds_for(scorer.only([family]), space, place)
            ends = bounds.fitted(bounds.ends)
            if np.isfinite(ends.deviance).any():
                self.bounds[place] = bounds
                self.seen = Models.joined([self.seen, self._permitted(place, bounds.ends, ends)])
        self._first_fits = sum(bounds.fits for bounds in self.bounds.values())
        rows, columns = len(scorer.subsets.observations), len(scorer.subsets.owners["location"])
        self._batch = max(min(_BATCH_CELLS // columns**2, _BATCH_ROWS // rows, _LARGEST_BATCH), 1)

    @property
    def fits(self) -> int:
        return sum(bounds.fits for bounds in self.bounds.values()) - self._first_fits

    def _affordable(self, count: int) -> int:
        return int(max(min(count, self.budget - self.fits), 0))

    def _permitted(self, family: int, held: Flags, found: Evaluation) -> Models:
        models = Models(np.full(len(held), family), held, found.deviance, found.k)
        return models.take(self.space.permits(held) & np.isfinite(found.deviance))

    def _try(self, family: int, held: Flags) -> Models:
        """Fit these subsets outside the tree, as far as the budget goes."""
        tried, held = [Models.none(self.space.size)], held[self.space.permits(held)]
        while size := self._affordable(min(len(held), self._batch)):
            tried.append(self._permitted(family, held[:size], self.bounds[family].evaluate(held[:size])))
            self.seen, held = Models.joined([self.seen, tried[-1]]), held[size:]
        return Models.joined(tried)

    def _families(self, goal: Goal) -> list[int]:
        """The most promising first."""
        best = np.full(max(self.bounds, default=0) + 1, np.inf)
        np.minimum.at(best, self.seen.family, self.seen.scores(goal.penalty))
        return [own for own in sorted(self.bounds, key=best.__getitem__) if goal.family in (None, own)]

    def _order(self, family: int) -> Floats:
        """Each term's strength, for where no quadratic gives it: how much it improves the smallest model."""
        if family not in self._orders:
            self._orders[family] = order = np.zeros(self.space.size)
            if self.bounds[family].largest.quadratics is None:
                smallest, largest = self.space.root
                each, _, possible = self.space.tightened(smallest | np.eye(len(order), dtype=bool), largest)
                tried = self._try(family, each[possible])
                scores = dict(zip(map(bytes, tried.held), tried.deviance + 2 * tried.k, strict=True))
                order -= [scores.get(bytes(held), max(scores.values(), default=0.0)) for held in each]
        return self._orders[family]

    def try_strongest(self, penalties: Sequence[Penalty]) -> None:
        """For each family that could lead, fit the strongest term, the two strongest, and so on.

        Such small models bound little. So where the tree will reach every family, only the first needs them.
        """
        goals = [WindowGoal(penalty, self.space) for penalty in penalties]
        for family in self._families(goals[0])[: 1 if self.space.size <= _FEW_TERMS else None]:
            bounds, held = self.bounds[family], []
            for goal in goals:
                goal.enter(self.seen)
                root = goal.roots(len(bounds.owners))
                held.append(
                    branch(root, bounds.largest, bounds, self.space, goal, self._order(family)).forced
                )
            self._try(family, np.unique(np.concatenate(held), axis=0))

    def descend(self, penalty: Penalty) -> None:
        """From the best model so far, add or drop single terms until none improves it."""
        goal, visited = WindowGoal(penalty, self.space), set()
        goal.enter(self.seen)
        while len(goal.models) and (here := (goal.models.family[0], goal.models.subsets[0])) not in visited:
            visited.add(here)
            family, subset = int(here[0]), here[1]
            known = set(map(bytes, self.seen.held[self.seen.family == family]))
            near = self.bounds[family].subsets.held(self.space.neighbours(subset))[:, :-1]
            goal.enter(self._try(family, near[[bytes(held) not in known for held in near]]))

    def explore(self, goal: Goal, advance: Callable[[float], None] = lambda portion: None) -> None:
        """Prove the goal's models the best, or bound how far they are from it. `advance` takes parts of 1."""
        goal.enter(self.seen)
        stacks = {family: [self._roots(family, goal)] for family in self._families(goal)}
        try:
            for family, stack in stacks.items():
                while stack and self._affordable(1):
                    advance(self._step(family, stack, goal) / len(stacks))
        finally:  # also on Ctrl-C
            left = [np.empty(0)]
            for family, stack in stacks.items():
                for nodes in stack:
                    floors = floors_of(nodes, self.bounds[family], self.space, goal)
                    left.append(floors.scores[goal.matters(floors)])
            goal.floor = float(np.concatenate(left).min(initial=np.inf))
            self.seen = Models.joined([self.seen, goal.models])

    def _roots(self, family: int, goal: Goal) -> Nodes:
        roots = goal.roots(len(self.bounds[family].owners))
        largest = np.nan_to_num(self.bounds[family].largest.deviance, nan=-np.inf)
        return replace(roots, deviance=largest.repeat(len(roots)))

    def _step(self, family: int, stack: list[Nodes], goal: Goal) -> float:
        """Replace the last nodes by their children, and give the portion of the tree that this closed."""
        bounds, count = self.bounds[family], 1
        order, size = self._order(family), self._affordable(self._batch)
        while count < len(stack) and sum(map(len, stack[-count:])) < size:
            count += 1
        last = Nodes.joined(stack[-count:]) if count > 1 else stack[-1]
        split = max(len(last) - size, 0)
        rest, taken = last.take(slice(split)), last.take(slice(split, None))
        children = nodes = taken.take(goal.matters(floors_of(taken, bounds, self.space, goal)))
        if len(nodes):
            found = bounds.evaluate(nodes.allowed, nodes.start)
            goal.enter(self._permitted(family, nodes.allowed, found))
            children = branch(nodes, found, bounds, self.space, goal, order)
        stack[-count:] = [part for part in (rest, children) if len(part)]  # in one go, in case of Ctrl-C
        return float(taken.portion.sum() - children.portion.sum())
