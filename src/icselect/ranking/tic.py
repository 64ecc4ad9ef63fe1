"""Takeuchi's (1976) criterion, −2ℓ + 2 tr(J⁻¹K), which does not assume that the model is true.

J is the observed information, and K the sum of the outer products of the scores: the observations', or
under a sampling design the units'.
"""

from __future__ import annotations

import math
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from icselect.arrays import Floats
from icselect.data.effects import no_effects_for
from icselect.data.trials import single_trials
from icselect.fitting import score_products

if TYPE_CHECKING:
    from icselect.data.observations import Observations
    from icselect.fitting import Estimate, Point

# Towards an edge the scores vanish faster than the curvature, so their ratio falls far below this.
_VANISHED = 1e-5


def tic(estimate: Estimate) -> float:
    """NaN for a failed fit. A parameter at a boundary has no trace, and is charged what AIC charges."""
    if estimate.status == "failed":
        return math.nan
    if estimate.observations.effects is not None:
        raise no_effects_for("TIC", "Rank by another criterion.")
    assert estimate.point is not None
    if estimate.observations.cluster is None:
        ratios = estimate.inverse_information @ estimate.total(partial(_products, estimate.point))
    else:
        ratios = estimate.sandwich.covariance @ estimate.information
    if not np.isfinite(ratios).all():
        return math.nan
    if estimate.status == "ok":
        held = estimate.k - np.count_nonzero(estimate.information.diagonal())
        return 2 * (float(ratios.trace()) + int(held) - estimate.loglik)
    charges = np.linalg.eigvals(ratios).real
    charges = charges[charges > _VANISHED]
    return 2 * (float(charges.sum()) + estimate.k - len(charges) - estimate.loglik)


def _products(point: Point, block: int, rows: Observations) -> Floats:
    return score_products(
        point.layout, point.vector, single_trials(rows, point.layout.kernel.dependent_trials)[0]
    )
