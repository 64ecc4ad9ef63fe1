"""Takeuchi's (1976) criterion, −2ℓ + 2 tr(J⁻¹K), which does not assume that the model is true.

J is the observed information, and K the sum of the outer products of the observations' scores.
"""

from __future__ import annotations

import math
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from icselect.selection.trials import single_trials

if TYPE_CHECKING:
    from icselect.fitting.estimate import Estimate

# Towards an edge the scores vanish faster than the curvature, so their ratio falls far below this.
_VANISHED = 1e-5


def tic(estimate: Estimate) -> float:
    """NaN for a failed fit. A parameter at a boundary has no trace, and is charged what AIC charges."""
    if estimate.status == "failed":
        return math.nan
    each = replace(estimate, observations=single_trials(estimate.observations)[0])
    ratios = estimate.inverse_information @ each.score_covariance()
    if not np.isfinite(ratios).all():
        return math.nan
    if estimate.status == "ok":
        held = estimate.k - np.count_nonzero(estimate.information.diagonal())
        return 2 * (float(ratios.trace()) + int(held) - estimate.loglik)
    charges = np.linalg.eigvals(ratios).real
    charges = charges[charges > _VANISHED]
    return 2 * (float(charges.sum()) + estimate.k - len(charges) - estimate.loglik)
