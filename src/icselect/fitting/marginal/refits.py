"""Fit mixed models again, to resamples, folds or simulated samples, from warm starts."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from icselect.arrays import Floats, Ints
from icselect.data.effects import RandomEffects, is_nested
from icselect.data.observations import Observations
from icselect.fitting.estimates.batch import Estimates
from icselect.fitting.estimates.estimate import Estimate
from icselect.fitting.likelihood.in_memory import of_samples
from icselect.fitting.likelihood.layout import Layout
from icselect.fitting.marginal import held_out
from icselect.fitting.marginal.estimate import MixedEstimate
from icselect.fitting.marginal.fits import fit_mixed
from icselect.fitting.marginal.layout import MixedLayout
from icselect.fitting.multistart.optima import INSIDE
from icselect.fitting.multistart.result import MultistartResult
from icselect.fitting.newton.runs import End
from icselect.pieces import repeated

_LEAST_CELL = 0.05  # of a warm start's diagonal, over the largest or the unit: zero is a stationary point


class MixedEstimates(Estimates):
    """One family on a batch of problems, each of which was fitted by itself."""

    def __init__(self, origin: Estimate, estimates: Sequence[MixedEstimate]) -> None:
        assert origin.multistart is not None
        self.family, self._estimates = origin.family, estimates
        self.node = next(root for root in origin.multistart.graph.roots if root.family is origin.family)
        self.loglik, self.status = (
            np.array([getattr(own, name) for own in estimates]) for name in ("loglik", "status")
        )
        self.k, self.n = np.array([own.k for own in estimates]), np.array([own.n for own in estimates])

    def __getitem__(self, problem: int) -> MixedEstimate:
        return self._estimates[problem]

    def models(self) -> Iterator[tuple[Ints, Layout, Floats]]:
        for problem, own in enumerate(self._estimates):
            if own.point is not None:
                yield np.array([problem]), own.layout, own.vector[None]

    def pointwise(self, rows: Observations) -> Floats:
        """Of rows that were not fitted, each given those that were."""
        values = np.full((len(self), len(rows)), np.nan)
        for (problem,), _, _ in self.models():
            values[problem] = held_out.row_by_row(self[problem], of_samples(rows, problem))
        return values

    def jointly(self, everything: Observations, unseen: Ints) -> Floats:
        """As `pointwise`, but the `unseen` rows of a group are scored together."""
        values = np.full((len(self), len(unseen)), np.nan)
        for (problem,), _, _ in self.models():
            values[problem] = held_out.jointly(self[problem], everything, unseen)
        return values


def refit_mixed(
    estimates: Sequence[Estimate], rows: Observations, weights: Floats | None, count: int, copies: bool
) -> list[Estimates]:
    """As `refit`. With `copies`, the weights count how often each of the `rows.cluster` was drawn."""
    assert estimates[0].multistart is not None
    warm, found = partial(_warm_start, estimates[0].multistart), []
    for problem in range(count):
        own = of_samples(rows, problem)
        if weights is not None and copies:
            own = _copied(own, np.rint(weights[problem] / own.row_weights))
        elif weights is not None:
            own = replace(own, weights=weights[problem]).take(weights[problem] > 0)
        assert own.effects is not None
        own = replace(own, cluster=None, effects=replace(own.effects, drawn_anew=False))
        found.append(fit_mixed(own, [estimate.family for estimate in estimates], warm))
    return [
        MixedEstimates(origin, each) for origin, each in zip(estimates, zip(*found, strict=True), strict=True)
    ]


def _warm_start(known: MultistartResult, layout: MixedLayout) -> Floats | None:
    for node, optimum in known.optima.items():
        regular = optimum.limit[0] == INSIDE and optimum.own.ends[0] == End.MAXIMUM
        if regular and (node.family.name, node.layout.roles) == (layout.family.name, layout.roles):
            assert isinstance(node.layout, MixedLayout)
            vector = optimum.own.points[0].copy()
            cells, diagonal = vector[layout.effects], layout.cells.diagonal
            cells *= node.layout.unit / layout.unit
            least = _LEAST_CELL * (np.abs(cells).max() if np.abs(cells).max() > 1e-4 else 1.0)
            cells[diagonal] = np.copysign(np.maximum(np.abs(cells[diagonal]), least), cells[diagonal])
            return vector
    return None


def _copied(rows: Observations, times: Floats) -> Observations:
    """A unit that is drawn twice gives two groups, and so does each group inside it."""
    assert rows.effects is not None and rows.cluster is not None
    places = repeated(times, len(rows))
    copy = np.arange(len(places)) - np.searchsorted(places, places)
    groupings = []
    for grouping in rows.effects:
        own = grouping.take(places)
        if is_nested(grouping.codes, rows.cluster):
            labels, codes = np.unique(copy * len(own.levels) + own.codes, return_inverse=True)
            own = replace(own, levels=tuple(labels.tolist()), codes=codes)
        groupings.append(own)
    return replace(rows.take(places), effects=RandomEffects(tuple(groupings)))
