"""The subsets fitted so far, kept consistent: no model fits worse than one with some of its terms.

Where a likelihood has several maxima, a fit from scratch can settle on a lower one. A smaller subset that
does better exposes that, and is a start from which the larger can only climb.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from icselect.arrays import Floats
from icselect.data.model import Model
from icselect.data.observations import Observations
from icselect.data.subsets import Subset
from icselect.families.family import Family
from icselect.fitting import (
    Estimate,
    InMemoryLikelihood,
    Layout,
    Likelihood,
    Node,
    fit,
    fit_batch,
    fit_mixed,
)
from icselect.ranking.order import SAME_LOGLIK
from icselect.search.penalty import Penalty
from icselect.search.scores import Scores
from icselect.search.scoring import Anchor, Scorer, model_key
from icselect.search.space import in_order


class ScoreTable:
    """`scores` has a row for each subset, and `rows` finds it."""

    def __init__(self, scorer: Scorer) -> None:
        self.scorer = scorer
        self.rows: dict[Subset, int] = {}
        self.scores = Scores.blank(0, len(scorer.families), scorer.measure)
        self.donors: dict[tuple[Subset, int], Subset] = {}  # where a subset's fit under a family started

    def add(self, subsets: Sequence[Subset], anchor: Anchor | None) -> None:
        """Fit subsets that are not here yet."""
        self.scores = Scores.joined([self.scores, self.scorer.score(subsets, anchor)])
        self.rows.update(zip(subsets, range(len(self.rows), len(self.scores.k)), strict=True))
        if self.scorer.starts_matter:
            self._mend({len(subset) + extra for subset in subsets for extra in (0, 1)})

    def values(self, penalty: Penalty) -> Floats:
        """(subsets, families): the criterion, or infinity where there is none."""
        if penalty.criterion.of_estimate is not None:
            return np.nan_to_num(self.scores.figures[:, :, 0], nan=np.inf, posinf=np.inf)
        held, families = (
            self.scorer.subsets.held(list(self.rows))[:, :-1],
            np.arange(len(self.scorer.families)),
        )
        effective = penalty.effective(self.scores.k.T, held, families[:, None])
        return penalty.score(-2 * self.scores.loglik, effective.T)

    def sort(self) -> None:
        subsets = in_order(self.rows)
        self.scores = self.scores.take([self.rows[subset] for subset in subsets])
        self.rows = {subset: row for row, subset in enumerate(subsets)}

    def _mend(self, sizes: set[int]) -> None:
        loglik = self.scores.loglik
        for subset in in_order(self.rows):
            if len(subset) not in sizes:
                continue
            within = (subset[:place] + subset[place + 1 :] for place in range(len(subset)))
            if not (smaller := [own for own in within if own in self.rows]):
                continue
            row, floors = (
                self.rows[subset],
                np.nan_to_num(loglik[[self.rows[s] for s in smaller]], nan=-np.inf),
            )
            for column in np.flatnonzero(floors.max(axis=0) > loglik[row] + SAME_LOGLIK).tolist():
                self.donors[subset, column] = smaller[floors[:, column].argmax()]
                self.scores.enter(row, column, self.own_fit(subset, column)[1], self.scorer.measure)
                sizes.add(len(subset) + 1)

    def own_fit(self, subset: Subset, column: int) -> tuple[Model, Estimate]:
        """The fit behind a score, on the subset's own design."""
        model = self.scorer.subsets.model(subset)
        families = self.scorer.suited(self.scorer.families, model.observations)
        if (subset, column) in self.donors:
            _, donor = self.own_fit(self.donors[subset, column], column)
            return model, fit_from(InMemoryLikelihood(model.observations), families[column], donor)
        (estimate,) = fit(model.observations, [families[column]])
        if not abs(estimate.loglik - self.scores.loglik[self.rows[subset], column]) <= SAME_LOGLIK:
            estimate = fit(model.observations, families)[column]  # another candidate gave it its start
        return model, estimate


def fit_from(likelihood: Likelihood, family: Family, donor: Estimate) -> Estimate:
    """Every start of a fresh fit, and also the points of the donor and of the models inside it."""
    assert donor.multistart is not None  # it was fitted
    known = {model_key(node.layout): (node, point) for node, point in donor.multistart.warm_starts.items()}

    def start_of(layout: Layout) -> Floats | None:
        if model_key(layout) not in known:
            return None
        return _carried(*known[model_key(layout)], donor.observations, layout, likelihood.sample(0))

    if likelihood.sample(0).effects is not None:
        return fit_mixed(likelihood.sample(0), [family], partial(_with_variances, donor, start_of))[0]
    return fit_batch(likelihood, [family], start_of=start_of)[0][0]


def _with_variances(
    donor: Estimate, start_of: Callable[[Layout], Floats | None], layout: Layout
) -> Floats | None:
    """The donor's variances follow the coefficients that are carried over."""
    start = start_of(layout)
    return None if start is None else np.append(start[0], donor.vector[start.shape[1] - layout.size :])


def _carried(source: Node, point: Floats, before: Observations, layout: Layout, rows: Observations) -> Floats:
    """The coefficients on the larger designs that give the same predictors."""
    parts, ones = [], np.ones((1, len(rows)))
    for name in layout.slots:
        part = point[:, source.layout.slots[name]]
        if name in layout.roles:
            role = layout.roles[name]
            design = rows.designs[role]
            eta = before.designs[role].times(part) if name in source.layout.roles else part * ones
            part = np.linalg.lstsq(design.gram(ones)[0], design.transposed_times(eta)[0])[0][None]
        parts.append(part)
    return np.concatenate(parts, axis=1)
