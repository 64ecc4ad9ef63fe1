"""The log-likelihood of rows that a fit has not seen."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from icselect.arrays import Floats
from icselect.fitting import End, MixedEstimates, of_samples, pointwise

if TYPE_CHECKING:
    from icselect.data.observations import Observations
    from icselect.fitting import Estimates

# The solver stops once the rows that it separates are within about exp(−18) of certain.
_RULED_OUT = -8.0
_FALL = 0.05


def held_out(estimates: Estimates, rows: Observations) -> Floats:
    """(problems, rows) log-likelihoods at the supremum itself; NaN where the fit failed.

    A separated coefficient is infinite, and stands at a large number only because the solver stopped. A row
    whose score is still falling along that way has no probability in the limit.
    """
    scores = estimates.pointwise(rows)
    if isinstance(estimates, MixedEstimates):
        return scores
    for problems, layout, vectors in estimates.models():
        points = [
            (place, point.direction)
            for place in np.flatnonzero(estimates.status[problems] == "boundary")
            if (point := estimates[problems[place]].point) is not None and point.end == End.EDGE
        ]
        if points:
            places, directions = map(np.array, zip(*points, strict=True))
            own = problems[places]
            further = pointwise(layout, vectors[places] + directions, of_samples(rows, own))
            scores[own] = in_the_limit(scores[own], further)
    return scores


def in_the_limit(scores: Floats, further: Floats) -> Floats:
    """`further` has the scores one more step towards the edge."""
    return np.where((scores < _RULED_OUT) & (further < scores - _FALL), -np.inf, scores)
