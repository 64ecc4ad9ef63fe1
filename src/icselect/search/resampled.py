"""A search made again, whole, on a bootstrap resample or on a fold's training rows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby
from operator import itemgetter

import numpy as np

from icselect.arrays import Floats, Ints
from icselect.data.observations import Observations
from icselect.data.resampled_subsets import ResampledSubsets, SharedRows
from icselect.data.subsets import Subset
from icselect.families.family import Family
from icselect.fitting import Estimates, InMemoryLikelihood, Layout, fit_batch
from icselect.search.best.budget import default_budget
from icselect.search.best.goals import WindowGoal
from icselect.search.best.models import Models
from icselect.search.best.tree import Tree
from icselect.search.penalty import Penalty
from icselect.search.procedure import Procedure
from icselect.search.score_table import ScoreTable
from icselect.search.scores import Scores
from icselect.search.scoring import Anchor, Scorer
from icselect.search.stepwise import Stepwise

# Up to these sizes, fitting every subset to a batch of resamples is quicker than a search of each.
_FEW_SUBSETS = 128
_FEW_CELLS = 1 << 19  # models × rows
_BUDGET_SHARE = 10  # by default a resample, which needs no window, gets one part in this of a search's budget


@dataclass(frozen=True, eq=False, kw_only=True)
class ResampledScorer(Scorer):
    """It fits no subset twice, since each criterion makes its own search."""

    subsets: ResampledSubsets
    known: dict[Subset, tuple[Scores, int]] = field(default_factory=dict)  # each one's scores and row
    start: Anchor | None = None  # around the largest model's fit to the data themselves

    def only(self, families: Sequence[Family]) -> ResampledScorer:
        return replace(self, families=families, known={})

    def remember(self, subsets: Sequence[Subset], scores: Scores) -> None:
        self.known.update({subset: (scores, row) for row, subset in enumerate(subsets)})

    def score(self, chosen: Sequence[Subset], anchor: Anchor | None = None) -> Scores:
        if unknown := [subset for subset in chosen if subset not in self.known]:
            self.remember(unknown, super().score(unknown, anchor))
        runs = groupby((self.known[subset] for subset in chosen), key=itemgetter(0))
        return Scores.joined([scores.take([row for _, row in run]) for scores, run in runs])

    def anchor(self, subset: Subset, near: Anchor | None = None, screening: bool = False) -> Anchor | None:
        return super().anchor(subset, near or self.start, screening) if screening else self.start

    def _fit_alone(self, scores: Scores, row: int, subset: Subset, families: list[Family]) -> None:
        """A fresh fit would not count the columns that these rows leave aliased."""
        super()._fit_alone(scores, row, subset, families)
        designs, lost = self.subsets.model(subset).observations.designs, self.subsets.lost_columns(subset)
        if any(lost.values()):
            for family in families:
                roles = Layout(family, designs).roles.values()
                scores.k[row, self.families.index(family)] -= sum(lost[role] for role in roles)

    def estimates(
        self, chosen: Sequence[Subset], family: Family, others: Ints
    ) -> Iterator[tuple[Ints, Estimates, Observations]]:
        """Batches of these subsets' places, their fits, and the `others` rows under the same encoding."""
        scorer, shared = self.only([family]), self.subsets.shared
        masked = self.subsets.maskable(chosen) & np.array(list(map(bool, chosen)))
        if len(rows := np.flatnonzero(masked)):
            anchor = None if scorer.starts_matter else self.start
            for batch in scorer._batches([chosen[row] for row in rows.tolist()]):
                (estimates,), columns = scorer._solve(
                    [chosen[row] for row in rows[batch].tolist()], [family], anchor
                )
                yield rows[batch], estimates, shared.in_columns(others, columns)
        for row in np.flatnonzero(~masked).tolist():
            own = self.subsets.model(chosen[row]).observations
            (estimates,) = fit_batch(InMemoryLikelihood(own), self.suited([family], own))
            yield np.array([row]), estimates, shared.model(chosen[row]).observations.take(others)


@dataclass(frozen=True, eq=False)
class Repeated:
    """What one repetition found."""

    scorer: ResampledScorer
    choices: Sequence[WindowGoal]  # for each penalty: its models and their scores, best first
    proven: bool  # false where branch and bound ran out of budget


@dataclass(frozen=True, eq=False)
class Repetition:
    """The penalties keep what the data themselves gave them: c-hat, and the design effects."""

    procedure: Procedure
    penalties: Sequence[Penalty]
    whole_trials: bool  # whether a row of several trials is one observation

    @cached_property
    def shared(self) -> SharedRows:
        return SharedRows(self.procedure.scorer.subsets, self.whole_trials)

    @cached_property
    def families(self) -> list[Family]:
        """Single trials show nothing of a family in which a row's trials are dependent."""
        apart = "the trials of a row are resampled apart"
        return [
            replace(own, unavailable=apart) if own.kernel.dependent_trials and not self.whole_trials else own
            for own in self.procedure.scorer.families
        ]

    @cached_property
    def every(self) -> list[Subset] | None:
        """The subsets, where they are few, or where no bound can spare any."""
        space, rows = self.procedure.space, len(self.shared.observations)
        unbounded = self.procedure.method == "all" and self.penalties[0].criterion.of_estimate is not None
        few = min(_FEW_CELLS // (rows * len(self.families)), _FEW_SUBSETS)
        return space.every() if unbounded or space.count(few)[0] <= few else None

    @cached_property
    def _start(self) -> Anchor | None:
        return self.procedure.scorer.anchor(self.procedure.space.possible)

    def on(self, weights: Floats, window: float, known: Scores | None = None) -> Repeated:
        """`weights` are those of the shared rows, and `known` the scores of `every` subset under them.

        The first penalty's models are kept to within `window`.
        """
        original, space = self.procedure.scorer, self.procedure.space
        scorer = ResampledScorer(
            subsets=ResampledSubsets(self.shared, weights),
            families=self.families,
            families_for=original.families_for,
            measure=original.measure,
            start=self._start,
        )
        if known is not None:
            scorer.remember(self.every or [], known)
        penalties = [replace(penalty, n=scorer.subsets.n) for penalty in self.penalties]
        goals = [
            WindowGoal(penalty, space, 0.0 if place else window) for place, penalty in enumerate(penalties)
        ]
        if self.procedure.method == "stepwise":
            for goal in goals:
                Stepwise(table := ScoreTable(scorer), space, goal.penalty).run()
                _enter(goal, table)
        elif self.every is not None:
            (table := ScoreTable(scorer)).add(self.every, scorer.start)
            for goal in goals:
                _enter(goal, table)
        else:
            return Repeated(scorer, goals, self._branch_and_bound(scorer, goals))
        return Repeated(scorer, goals, proven=True)

    def _branch_and_bound(self, scorer: ResampledScorer, goals: Sequence[WindowGoal]) -> bool:
        """It also stands in for an exhaustive search, whose choice is the same."""
        tree = Tree(scorer, self.procedure.space)
        if self.procedure.method == "best":
            share = 1 if goals[0].width else _BUDGET_SHARE
            tree.budget = self.procedure.budget or default_budget(list(tree.bounds.values())) // share
        tree.try_strongest([goal.penalty for goal in goals])
        if self.procedure.method == "best":
            for goal in goals:
                tree.descend(goal.penalty)
        for goal in goals:
            tree.explore(goal)
        return all(goal.proven for goal in goals)


def _enter(goal: WindowGoal, table: ScoreTable) -> None:
    scores, count = table.scores, len(table.scorer.families)
    held = table.scorer.subsets.held(list(table.rows))[:, :-1].repeat(count, axis=0)
    models = Models(np.arange(len(held)) % count, held, -2 * scores.loglik.ravel(), scores.k.ravel())
    goal.enter(models, table.values(goal.penalty).ravel())
