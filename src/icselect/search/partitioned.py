"""A term search on a partitioned table. Subsets are fitted side by side, so that they share each pass."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from icselect.data.dataset import Dataset
from icselect.data.model import Model
from icselect.data.subsets import Subset
from icselect.families.family import Family
from icselect.fitting import Estimate, fit_likelihood, likelihood_of
from icselect.progress import track
from icselect.search.score_table import ScoreTable, fit_from
from icselect.search.scores import Scores
from icselect.search.scoring import Anchor, Scorer

_SAMPLE_CELLS = 1 << 25  # in the designs that the subsets of one batch have on the sample


@dataclass(frozen=True, eq=False, kw_only=True)
class PartitionedScorer(Scorer):
    dataset: Dataset
    # Fitting again would take more passes, so the estimates are kept, without their sample.
    kept: dict[Subset, list[Estimate]] = field(default_factory=dict)

    def only(self, families: Sequence[Family]) -> PartitionedScorer:
        return replace(self, families=families, kept={})

    @property
    def is_plain_regression(self) -> bool:
        return False

    def score(self, chosen: Sequence[Subset], anchor: Anchor | None = None) -> Scores:
        scores = Scores.blank(len(chosen), len(self.families), self.measure)
        jobs = [partial(self._enter, scores, row, subset) for row, subset in enumerate(chosen)]
        size = max(_SAMPLE_CELLS // (self.dataset.rows * self._width), 1)
        with track("Searching", total=len(jobs)) as advance:
            for start in range(0, len(jobs), size):
                advance(len(self.dataset.together(jobs[start : start + size])))
        return scores

    def anchor(self, subset: Subset, near: Anchor | None = None, screening: bool = False) -> None:
        """The sample gives each subset its starts."""

    def _enter(self, scores: Scores, row: int, subset: Subset) -> None:
        model = self.subsets.model(subset)
        if subset not in self.kept:
            families = self.suited(self.families, self.dataset.outline(model))
            nothing = model.observations.take(np.empty(0, dtype=np.intp))
            estimates = fit_likelihood(likelihood_of(self.dataset, model), families)
            self.kept[subset] = [replace(estimate, observations=nothing) for estimate in estimates]
        for column, estimate in enumerate(self.kept[subset]):
            scores.enter(row, column, replace(estimate, observations=model.observations), self.measure)


class PartitionedScoreTable(ScoreTable):
    scorer: PartitionedScorer

    def own_fit(self, subset: Subset, column: int) -> tuple[Model, Estimate]:
        model, estimate = self.scorer.subsets.model(subset), self.scorer.kept[subset][column]
        if (subset, column) not in self.donors:
            return model, replace(estimate, observations=model.observations)
        _, donor = self.own_fit(self.donors[subset, column], column)
        return model, fit_from(likelihood_of(self.scorer.dataset, model), estimate.family, donor)
