"""`search="best"`: the passes over the tree that a verdict needs, the most important first."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from icselect.progress import track
from icselect.ranking.criteria import AIC, AICC, Criterion
from icselect.search.best.budget import default_budget
from icselect.search.best.goals import Goal, ImportanceGoal, Simpler, WindowGoal
from icselect.search.best.models import Models
from icselect.search.best.tree import Tree
from icselect.search.penalty import Penalty, Rescaling
from icselect.search.procedure import Procedure
from icselect.threads import single_threaded_blas

_MANY_TERMS = 40  # terms; with more, the window is often beyond the budget


@dataclass(frozen=True)
class Wanted:
    """Further models for the table."""

    simpler: bool = False  # the best one with fewer parameters than the leader
    each_family: bool = False  # every family's best


class BestSearch:
    """At its budget or on Ctrl-C it stops, with the best models so far."""

    @single_threaded_blas()
    def __init__(self, procedure: Procedure, wanted: Wanted) -> None:
        self.tree, self.interrupted = Tree(procedure.scorer, procedure.space), False
        self.tree.budget = procedure.budget or default_budget(list(self.tree.bounds.values()))
        space, (ranking, *others) = procedure.space, procedure.penalties
        self.window = WindowGoal(ranking, space, procedure.window, runner_up=True)
        self._windows = [self.window, *(WindowGoal(penalty, space, runner_up=True) for penalty in others)]
        self.goals: list[Goal] = list(self._windows)
        try:
            with track("Starting the search", total=1 + len(self._windows)) as advance:
                self.tree.try_strongest(procedure.penalties)
                for penalty in procedure.penalties:
                    advance(1)
                    self.tree.descend(penalty)
        except KeyboardInterrupt:
            self._interrupt()
        self._leader = self.window
        for window in self._windows:
            if window.penalty.effects is not None or space.size > _MANY_TERMS:
                self._find_leader(window)
        self._explore("Searching", self._windows)
        if len(self.window.models):
            self.goals += self._explore("Completing the search", self._further(wanted))

    def _find_leader(self, window: WindowGoal) -> None:
        """A pass for the leader alone, which the budget may allow though the window's would exceed it."""
        first = WindowGoal(window.penalty, window.space)
        self._explore("Finding the leader", [first])
        if window is self.window:
            self._leader = first
        if len(leader := first.models) and window.penalty.effects is not None:
            window.rescaling = Rescaling(window.penalty, first.scores[0], leader.family[0], leader.held[0])

    def _further(self, wanted: Wanted) -> list[Goal]:
        space, ranking = self.tree.space, self.window.penalty
        goals: list[Goal] = (
            [] if self._has_corrected_leader() else [WindowGoal(Penalty(AICC, ranking.n), space)]
        )
        if wanted.simpler:
            goals.append(Simpler(ranking, space, int(self.window.models.k[0])))
        if wanted.each_family:
            goals += [WindowGoal(ranking, space, family=family) for family in self.tree.bounds]
        return goals

    def _has_corrected_leader(self) -> bool:
        """Whether the table is sure to hold AICc's choice, which the verdict names. AICc is at least AIC."""
        found = {goal.penalty.criterion: goal for goal in self._windows}
        corrected = Penalty(AICC, self.window.penalty.n)
        return AICC in found or found[AIC].models.scores(corrected).min(initial=np.inf) <= found[AIC].edge

    def _interrupt(self) -> None:
        self.interrupted, self.tree.budget = True, self.tree.fits

    def _explore(self, description: str, goals: Sequence[Goal]) -> Sequence[Goal]:
        with track(description, total=1) as advance:
            meter = _Meter(self.tree, len(goals), advance)
            for goal in goals:
                try:
                    self.tree.explore(goal, meter.advance)
                except KeyboardInterrupt:
                    self._interrupt()
        for goal in goals:
            goal.enter(self.tree.seen)
        return goals

    @property
    def models(self) -> Models:
        """Those for the table."""
        models = Models.joined([goal.models for goal in self.goals])
        return models.take(models.distinct())

    @property
    def proven(self) -> bool:
        return all(goal.proven for goal in self.goals)

    @property
    def gap(self) -> float:
        """The most by which a model that was not fitted could lead."""
        floor = max(self.window.floor, self._leader.floor)
        return max(float(self.window.scores.min(initial=np.inf)) - floor, 0.0)

    @single_threaded_blas()
    def importance(self, criteria: Sequence[Criterion]) -> dict[Criterion, ImportanceGoal]:
        """With what is left of the budget."""
        goals = {}
        for window in (own for own in self._windows if own.penalty.criterion in criteria):
            goal = ImportanceGoal(window.penalty, window.space, window.edge if window.proven else -np.inf)
            goals[window.penalty.criterion], goal.rescaling = goal, window.rescaling
        self._explore("Weighing the terms", list(goals.values()))
        return goals


class _Meter:
    """Progress is the part of the trees that is closed, or the part of the budget that is spent if more."""

    def __init__(self, tree: Tree, passes: int, show: Callable[[float], None]) -> None:
        self._tree, self._passes, self._show, self._before = tree, passes, show, tree.fits
        self._closed = self._shown = 0.0

    def advance(self, portion: float) -> None:
        self._closed += portion / self._passes
        spent = (self._tree.fits - self._before) / max(self._tree.budget - self._before, 1)
        done = max(self._closed, spent, self._shown)
        self._show(done - self._shown)
        self._shown = done
