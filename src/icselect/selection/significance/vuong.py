"""Vuong's (1989) tests, which assume neither model true: for non-nested pairs, and for rows in clusters."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from icselect.arrays import Floats
from icselect.selection.resampling.panel import Panel
from icselect.selection.significance.tails import weighted_chi_square
from icselect.selection.variance import variance_of_sum

PRETEST_LEVEL = 0.05
_BLOCK = 4096
_ROUNDING = 1e-10  # the variance of a difference that comes from the solver's tolerance alone


@dataclass(frozen=True)
class Vuong:
    z: float  # positive favours the first model
    variance_p_value: float  # of the hypothesis that the two are one distribution on these rows

    @property
    def distinguishable(self) -> bool:
        return self.variance_p_value <= PRETEST_LEVEL

    @property
    def p_value(self) -> float:
        """Two-sided. The statistic is normal only for models that differ, so the pre-test must reject too."""
        normal = 2 * float(ndtr(-abs(self.z)))
        return normal if self.distinguishable else max(normal, self.variance_p_value)


def vuong(pair: Panel) -> Vuong:
    (first, ours), (second, theirs) = pair
    differences = first.pointwise(ours.rows) - second.pointwise(theirs.rows)
    variance = variance_of_sum(differences, pair.weights, pair.cluster)
    if not variance > _ROUNDING:
        return Vuong(0.0, 1.0)
    # Between equally good models, each extra parameter still gains a half in ℓ on average.
    lead = (pair.weights * differences).sum() - (first.k - second.k) / 2
    return Vuong(float(lead / variance**0.5), weighted_chi_square(variance, _eigenvalues(pair) ** 2))


def clustered_chi_square(pair: Panel, gain: float, df: int) -> float:
    """The p-value of a regular nesting, where dependence within clusters weights the `df` squares."""
    return weighted_chi_square(gain, np.sort(_eigenvalues(pair))[-df:])


def _eigenvalues(pair: Panel) -> Floats:
    """Of the matrix W in Vuong's Theorem 3.3."""
    (first, _), (second, _) = pair
    products, size = _score_products(pair), len(first.vector)
    parts = products[:, :size] @ first.inverse_information, -products[:, size:] @ second.inverse_information
    return np.linalg.eigvals(np.hstack(parts)).real


def _score_products(pair: Panel) -> Floats:
    """Σ ssᵀ over observations or clusters, where s holds both models' scores."""
    size = sum(len(estimate.vector) for estimate, _ in pair)
    codes = None if pair.cluster is None else np.unique(pair.cluster, return_inverse=True)[1]
    total = np.zeros((size if codes is None else codes.max() + 1, size))
    for start in range(0, len(pair.weights), _BLOCK):
        block = slice(start, start + _BLOCK)
        scores = np.hstack([estimate.scores(group.rows.take(block)) for estimate, group in pair])
        weighted = scores * pair.weights[block, None]
        if codes is None:
            total += scores.T @ weighted
        else:
            np.add.at(total, codes[block], weighted)
    return total if codes is None else total.T @ total * (len(total) / (len(total) - 1))
