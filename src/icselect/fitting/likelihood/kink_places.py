"""Where the endpoint or cusp of a kinked family can lie: at the observed values, less the covariates."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from icselect.arrays import Floats
from icselect.families.kernels.kernel import LOCATION
from icselect.fitting.likelihood.contributions import Contribution
from icselect.fitting.likelihood.layout import Layout

NEAR = 256  # thinning keeps this many places on either side of the centre
_RANKS = np.unique(np.concatenate([np.arange(NEAR), np.geomspace(NEAR, 1e12, 1000)]).astype(np.intp))


@dataclass(frozen=True, eq=False)
class Landmarks:
    """The observed values less the slopes. Those of partitions add, and are thinned to stay few."""

    exact: Floats
    ends: Floats  # of tails and bands
    kinds: frozenset[str]
    shifted: bool  # by slopes or an offset
    centre: float  # the vector's own intercept

    def __add__(self, other: Landmarks) -> Landmarks:
        values = np.append(self.exact, other.exact), np.append(self.ends, other.ends)
        return Landmarks(
            *values, self.kinds | other.kinds, self.shifted or other.shifted, self.centre
        ).thinned()

    def thinned(self) -> Landmarks:
        return replace(self, exact=self._thin(self.exact), ends=self._thin(self.ends))

    def _thin(self, values: Floats) -> Floats:
        values = np.unique(values)
        ranks = values.searchsorted(self.centre) + np.append(-_RANKS, _RANKS)
        return values[np.unique(np.clip(ranks, 0, len(values) - 1))] if len(values) else values


def kink_places(parts: Sequence[Contribution], layout: Layout, vector: Floats, problem: int) -> Floats:
    """Candidate intercepts in ascending order, given the slopes in `vector`."""
    return places_among(landmarks(parts, layout, vector, problem), layout, vector)


def landmarks(parts: Sequence[Contribution], layout: Layout, vector: Floats, problem: int) -> Landmarks:
    slopes = vector[None].copy()
    slopes[0, layout.slots[LOCATION].start] = 0.0
    exact, ends, kinds = [np.empty(0)], [np.empty(0)], set()
    for part in parts:
        shift = layout.predictors(slopes, part)[LOCATION][0]
        for values in (part.y,) if part.end is None else (part.y, part.end):
            own = values if values.ndim == 1 else values[problem]
            residuals = layout.kernel.kink_scale(own, layout.intercepts(slopes)) - shift
            if part.weights is not None and part.weights.ndim == 2:
                residuals = residuals[part.weights[problem] != 0]
            (exact if part.kind == "density" else ends).append(residuals)
        kinds.add(part.kind)
    shifted = LOCATION in layout.roles or any(part.offset is not None for part in parts)
    centre = float(vector[layout.slots[LOCATION].start])
    return Landmarks(np.concatenate(exact), np.concatenate(ends), frozenset(kinds), shifted, centre)


def places_among(found: Landmarks, layout: Layout, vector: Floats) -> Floats:
    points, kinds, kink = found.exact, found.kinds, layout.kernel.kink
    # Subtracting the slopes rounds, which must not leave a row on the wrong side of an endpoint.
    slack = 1e-13 * (1 + np.abs(vector).max()) if found.shifted else 0.0
    low, high = -np.inf, np.inf
    if kink == "lowest" and len(points):
        high = points.min() - slack
        if kinds <= {"density", "above"}:  # every row then gains as the endpoint comes closer
            return np.array([high])
    if kink == "highest" and len(points):
        low = points.max() + slack
        if kinds <= {"density", "below"}:
            return np.array([low])
    places = np.unique(np.append(points, found.ends))
    if not len(places):
        return np.zeros(1)
    if kinds != {"density"}:
        between = (places[1:] + places[:-1]) / 2 if "between" in kinds else places[:0]
        places = np.concatenate([places, between, [places[0] - 0.5, places[-1] + 0.5]])
    return np.unique(np.clip(places, low, high))
