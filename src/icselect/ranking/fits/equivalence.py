"""Whether two fits are one distribution under two names."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from icselect.fitting import MixedEstimate

if TYPE_CHECKING:
    from icselect.arrays import Floats
    from icselect.fitting import Estimate

SAME_POINTWISE = 1e-4  # log-likelihoods of one row that differ by less are the same


def same_distribution(first: Estimate, second: Estimate) -> bool:
    """Whether two fits with equal log-likelihoods are one distribution, under two names."""
    rows = first.observations
    if rows.upper is not None and len(np.unique(rows.y)) <= max(first.k, second.k) + 1:
        # Any family can fit so few bands exactly, and still differ within them.
        return first.model.name == second.model.name
    ours, theirs = _by_row(first), _by_row(second)
    if ours.shape != theirs.shape:
        return first.model.name == second.model.name  # one has weights where the other repeats rows
    if rows.y is not second.observations.y:  # perhaps in another order
        ours, theirs = np.sort(ours), np.sort(theirs)
    return bool(np.allclose(ours, theirs, rtol=0, atol=SAME_POINTWISE))


def _by_row(estimate: Estimate) -> Floats:
    """Two rows of figures: each row's log-likelihood at no effects, and at effects of the usual size."""
    if isinstance(estimate, MixedEstimate):
        return estimate.conditional_pointwise()
    return np.tile(estimate.pointwise(), (2, 1))
