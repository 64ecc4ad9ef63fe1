"""Where the wall or corner of a kinked family can lie: at the observed values, less the covariates."""

from collections.abc import Sequence

import numpy as np

from icselect.arrays import Floats
from icselect.families.kernel import LOCATION
from icselect.fitting.layout import Layout
from icselect.fitting.terms import Term


def kink_places(terms: Sequence[Term], layout: Layout, vector: Floats, problem: int) -> Floats:
    """Candidate intercepts in ascending order, given the slopes in `vector`."""
    slopes = vector[None].copy()
    slopes[0, layout.slots[LOCATION].start] = 0.0
    exact, ends, kinds = [np.empty(0)], [np.empty(0)], set()
    for term in terms:
        shift = layout.predictors(slopes, term)[LOCATION][0]
        for values in (term.y,) if term.end is None else (term.y, term.end):
            own = values if values.ndim == 1 else values[problem]
            residuals = layout.kernel.kink_scale(own, layout.intercepts(slopes)) - shift
            if term.weights is not None and term.weights.ndim == 2:
                residuals = residuals[term.weights[problem] != 0]
            (exact if term.kind == "density" else ends).append(residuals)
        kinds.add(term.kind)
    points, kink = np.concatenate(exact), layout.kernel.kink
    # Subtracting the slopes rounds, which must not leave a row on the wrong side of a wall.
    slack = (
        1e-13 * (1 + np.abs(vector).max()) if LOCATION in layout.roles or terms[0].offset is not None else 0.0
    )
    low, high = -np.inf, np.inf
    if kink == "lowest" and len(points):
        high = points.min() - slack
        if kinds <= {"density", "above"}:  # every row then gains as the wall comes closer
            return np.array([high])
    if kink == "highest" and len(points):
        low = points.max() + slack
        if kinds <= {"density", "below"}:
            return np.array([low])
    places = np.unique(np.concatenate([points, *ends]))
    if not len(places):
        return np.zeros(1)
    if kinds != {"density"}:
        between = (places[1:] + places[:-1]) / 2 if "between" in kinds else places[:0]
        places = np.concatenate([places, between, [places[0] - 0.5, places[-1] + 0.5]])
    return np.unique(np.clip(places, low, high))
