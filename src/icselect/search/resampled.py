"""A search made again, whole, on a bootstrap resample or on a fold's training rows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from icselect.arrays import Floats, Ints
from icselect.data.observations import Observations
from icselect.data.resampled_subsets import ResampledSubsets, SharedRows
from icselect.data.subsets import Subset
from icselect.families.family import Family
from icselect.fitting import Estimates, InMemoryLikelihood, Layout, fit_batch
from icselect.search.best.budget import default_budget
from icselect.search.best.goals import Window
from icselect.search.best.models import Models
from icselect.search.best.tree import Tree
from icselect.search.penalty import Penalty
from icselect.search.procedure import Procedure
from icselect.search.score_table import ScoreTable
from icselect.search.scores import Scores
from icselect.search.scoring import Anchor, Scorer
from icselect.search.stepwise import Stepwise

_FEW_CELLS = 1 << 18  # models × (rows + overhead), up to which one batch of them all is quicker than a search
_OVERHEAD_ROWS = 500
_BUDGET_SHARE = 10  # by default a resample, which needs no window, gets one part in this of a search's budget


@dataclass(frozen=True, eq=False, kw_only=True)
class ResampledScorer(Scorer):
    """It fits no subset twice, since each criterion makes its own search."""

    subsets: ResampledSubsets
    known: dict[Subset, Scores] = field(default_factory=dict)
    complete: bool = False  # whether every subset is known

    def only(self, families: Sequence[Family]) -> ResampledScorer:
        return replace(self, families=families, known={}, complete=False)

    def score(self, chosen: Sequence[Subset], anchor: Anchor | None = None) -> Scores:
        if unknown := [subset for subset in chosen if subset not in self.known]:
            scores = super().score(unknown, anchor)
            self.known.update({subset: scores.take([row]) for row, subset in enumerate(unknown)})
        return Scores.joined([self.known[subset] for subset in chosen])

    def anchor(self, subset: Subset, near: Anchor | None = None, screening: bool = False) -> Anchor | None:
        return None if self.complete else super().anchor(subset, near, screening)

    def _fit_alone(self, scores: Scores, row: int, subset: Subset, families: list[Family]) -> None:
        """A fresh fit would not count the columns that these rows leave aliased."""
        super()._fit_alone(scores, row, subset, families)
        designs, lost = self.subsets.model(subset).observations.designs, self.subsets.lost_columns(subset)
        for family in families if any(lost.values()) else ():
            roles = Layout(family, designs).roles.values()
            scores.k[row, self.families.index(family)] -= sum(lost[role] for role in roles)

    def estimates(
        self, chosen: Sequence[Subset], family: Family, others: Ints
    ) -> Iterator[tuple[Ints, Estimates, Observations]]:
        """Batches of these subsets' places, their fits, and the `others` rows under the same encoding."""
        scorer, shared = self.only([family]), self.subsets.shared
        masked = self.subsets.maskable(chosen) & np.array(list(map(bool, chosen)))
        if len(rows := np.flatnonzero(masked)):
            anchor = None if scorer.starts_matter else scorer.anchor(chosen[int(rows[0])])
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
    choices: Sequence[Window]  # for each penalty: its models and their scores, best first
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
    def _families(self) -> list[Family]:
        """Single trials show nothing of a family in which a row's trials are dependent."""
        apart = "the trials of a row are resampled apart"
        return [
            replace(own, unavailable=apart) if own.kernel.dependent_trials and not self.whole_trials else own
            for own in self.procedure.scorer.families
        ]

    @cached_property
    def _every(self) -> list[Subset] | None:
        """The subsets, where they are few, or where no bound can spare any."""
        space, rows = self.procedure.space, len(self.shared.observations)
        unbounded = self.procedure.method == "all" and self.penalties[0].criterion.of_estimate is not None
        few = _FEW_CELLS // ((rows + _OVERHEAD_ROWS) * len(self._families))
        return space.every() if unbounded or space.count(few)[0] <= few else None

    def on(self, weights: Floats, window: float = 0.0) -> Repeated:
        """`weights` are those of the shared rows. The first penalty's models are kept to within `window`."""
        original, space = self.procedure.scorer, self.procedure.space
        subsets = ResampledSubsets(self.shared, weights)
        scorer = ResampledScorer(
            subsets=subsets,
            families=self._families,
            families_for=original.families_for,
            measure=original.measure,
        )
        penalties = [replace(penalty, n=subsets.n) for penalty in self.penalties]
        goals = [Window(penalty, space, 0.0 if place else window) for place, penalty in enumerate(penalties)]
        if self._every is not None:
            scorer.score(self._every, scorer.anchor(space.possible) if len(self._every) > 64 else None)
            scorer = replace(scorer, complete=True)
        if self.procedure.method == "stepwise":
            for goal in goals:
                Stepwise(table := ScoreTable(scorer), space, goal.penalty).run()
                _enter(goal, table)
        elif self._every is not None:
            (table := ScoreTable(scorer)).add(self._every, None)
            for goal in goals:
                _enter(goal, table)
        else:
            return Repeated(scorer, goals, self._branch_and_bound(scorer, goals))
        return Repeated(scorer, goals, proven=True)

    def _branch_and_bound(self, scorer: ResampledScorer, goals: Sequence[Window]) -> bool:
        """It also stands in for an exhaustive search, whose choice is the same."""
        tree = Tree(scorer, self.procedure.space)
        if self.procedure.method == "best":
            share = 1 if goals[0].width else _BUDGET_SHARE
            tree.budget = self.procedure.budget or default_budget(list(tree.bounds.values())) // share
        tree.try_strongest([goal.penalty for goal in goals])
        for goal in goals if self.procedure.method == "best" else ():
            tree.descend(goal.penalty)
        for goal in goals:
            tree.explore(goal)
        return all(goal.proven for goal in goals)


def _enter(goal: Window, table: ScoreTable) -> None:
    scores, count = table.scores, len(table.scorer.families)
    held = table.scorer.subsets.held(list(table.rows))[:, :-1].repeat(count, axis=0)
    models = Models(np.arange(len(held)) % count, held, -2 * scores.loglik.ravel(), scores.k.ravel())
    goal.enter(models, table.values(goal.penalty).ravel())
