"""Whether two fits are one distribution under two names."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from icselect.fitting import Estimate

SAME_POINTWISE = 1e-4  # log-likelihoods of one row that differ by less are the same


def same_distribution(first: Estimate, second: Estimate) -> bool:
    """Whether two fits with equal log-likelihoods are one distribution, under two names."""
    rows = first.observations
    if rows.upper is not None and len(np.unique(rows.y)) <= max(first.k, second.k) + 1:
        # Any family can fit so few bands exactly, and still differ within them.
        return first.model.name == second.model.name
    ours, theirs = first.pointwise(), second.pointwise()
    if ours.shape != theirs.shape:
        return first.model.name == second.model.name  # one has weights where the other repeats rows
    if rows.y is not second.observations.y:  # perhaps in another order
        ours, theirs = np.sort(ours), np.sort(theirs)
    return bool(np.allclose(ours, theirs, rtol=0, atol=SAME_POINTWISE))
