"""Takeuchi's (1976) criterion, −2ℓ + 2 tr(J⁻¹K), which does not assume that the model is true.

J is the observed information, and K the sum of the outer products of the observations' scores.
"""

from __future__ import annotations

import math
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from icselect.arrays import Floats
from icselect.data.trials import single_trials
from icselect.fitting import score_products

if TYPE_CHECKING:
    from icselect.data.observations import Observations
    from icselect.fitting import Estimate, Layout

# Towards an edge the scores vanish faster than the curvature, so their ratio falls far below this.
_VANISHED = 1e-5


def tic(estimate: Estimate) -> float:
    """NaN for a failed fit. A parameter at a boundary has no trace, and is charged what AIC charges."""
    if estimate.status == "failed":
        return math.nan
    assert estimate.point is not None
    products = partial(_products, estimate.point.layout, estimate.vector)
    total = (
        products(0, estimate.observations)
        if estimate.partitioned_rows is None
        else estimate.partitioned_rows.total(products)
    )
    ratios = estimate.inverse_information @ total
    if not np.isfinite(ratios).all():
        return math.nan
    if estimate.status == "ok":
        held = estimate.k - np.count_nonzero(estimate.information.diagonal())
        return 2 * (float(ratios.trace()) + int(held) - estimate.loglik)
    charges = np.linalg.eigvals(ratios).real
    charges = charges[charges > _VANISHED]
    return 2 * (float(charges.sum()) + estimate.k - len(charges) - estimate.loglik)


def _products(layout: Layout, vector: Floats, partition: int, rows: Observations) -> Floats:
    return score_products(layout, vector, single_trials(rows)[0], None)
