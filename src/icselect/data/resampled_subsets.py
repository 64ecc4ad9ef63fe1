"""The subsets of a term search under other weights: a bootstrap resample's, or a fold's training rows'."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property, lru_cache

import numpy as np

from icselect.arrays import Floats, Ints
from icselect.data.designs.aliasing import gram_of
from icselect.data.designs.dependencies import Dependencies
from icselect.data.model import Model
from icselect.data.observations import Observations
from icselect.data.subsets import Subset, Subsets, select_columns
from icselect.data.trials import single_trials

_CACHED_CELLS = 1 << 24  # in the designs of the models that are kept


class SharedRows:
    """The rows that every resample weighs. Splines and levels keep the encoding that all the data gave."""

    def __init__(self, subsets: Subsets, whole_trials: bool) -> None:
        self.subsets, self._whole_trials = subsets, whole_trials
        self.observations, self.origin = single_trials(subsets.observations, whole_trials)
        cells = len(self.observations) * (1 + sum(subsets.widths))
        self.model = lru_cache(max(_CACHED_CELLS // cells, 2))(self._model)

    def _model(self, subset: Subset) -> Model:
        model = self.subsets.model(subset)
        return replace(model, observations=single_trials(model.observations, self._whole_trials)[0])

    def in_columns(self, rows: Ints, columns: Mapping[str, Ints]) -> Observations:
        return select_columns(self.observations.take(rows), columns)


class ResampledSubsets(Subsets):
    """Rows without weight are left out, so that the masks drop a level that is lost with them."""

    def __init__(self, shared: SharedRows, weights: Floats) -> None:
        self.shared, whole = shared, shared.subsets
        self._kept = np.flatnonzero(weights)
        self._weights = weights[self._kept]
        self.request, self.full, self.sides, self.terms = whole.request, whole.full, whole.sides, whole.terms
        self.n, self.rows = self.observations.n, len(self._kept)

    def _weighed(self, rows: Observations) -> Observations:
        return replace(rows.take(self._kept), weights=self._weights)

    @cached_property
    def observations(self) -> Observations:
        return self._weighed(self.shared.observations)

    @cached_property
    def owners(self) -> dict[str, Ints]:
        return self.shared.subsets.owners

    def model(self, subset: Subset) -> Model:
        model = self.shared.model(subset)
        return replace(model, observations=self._weighed(model.observations))

    def lost_columns(self, subset: Subset) -> dict[str, int]:
        """By role, how many of its own model's columns these rows leave aliased."""
        lost = {}
        for role, design in self.model(subset).observations.designs.items():
            every = np.ones((1, design.width), dtype=bool)
            lost[role] = design.width - int(Dependencies(design, gram_of(design)).independent(every).sum())
        return lost
