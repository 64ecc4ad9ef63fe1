"""Vuong's (1989) tests, which assume neither model true: for non-nested pairs, and for rows in clusters."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.special import ndtr

from icselect.analyses.versus.tails import weighted_chi_square
from icselect.arrays import Floats, Ints
from icselect.data.observations import Observations
from icselect.data.partitions.rows import each_added
from icselect.data.trials import single_trials
from icselect.fitting import Point, pointwise, scores
from icselect.pieces import pieces
from icselect.resampling.candidate_set import CandidateSet
from icselect.resampling.variance import variance_of_sum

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


def vuong(pair: CandidateSet) -> Vuong:
    (first, ours), (second, theirs) = pair
    products = None
    if first.partitioned_rows is not None and second.partitioned_rows is not None:
        task = partial(_partition_sums, _points(pair))
        count, total, squares, products = first.partitioned_rows.total(
            task, second.partitioned_rows, merge=each_added
        )
        variance = (squares - total**2 / count) * count / (count - 1)
    else:
        differences = first.pointwise(ours.rows) - second.pointwise(theirs.rows)
        total = (pair.weights * differences).sum()
        variance = variance_of_sum(differences, pair.weights, pair.cluster)
    if not variance > _ROUNDING:
        return Vuong(0.0, 1.0)
    # Between equally good models, each extra parameter still gains a half in ℓ on average.
    lead = total - (first.k - second.k) / 2
    return Vuong(
        float(lead / variance**0.5), weighted_chi_square(variance, _eigenvalues(pair, products) ** 2)
    )


def clustered_chi_square(pair: CandidateSet, gain: float, df: int) -> float:
    """The p-value of a regular nesting, where dependence within clusters weights the `df` squares."""
    return weighted_chi_square(gain, np.sort(_eigenvalues(pair))[-df:])


def _points(pair: CandidateSet) -> list[Point]:
    return [estimate.point for estimate, _ in pair if estimate.point is not None]


def _partition_sums(points: list[Point], partition: int, *models: Observations) -> list[Any]:
    dependent = any(point.layout.kernel.dependent_trials for point in points)
    rows = [single_trials(own, dependent)[0] for own in models]
    weights = rows[0].row_weights
    ours, theirs = (
        pointwise(at.layout, at.vector[None], own)[0] for at, own in zip(points, rows, strict=True)
    )
    differences = ours - theirs
    return [
        weights.sum(),
        weights @ differences,
        weights @ differences**2,
        _score_products(points, rows, weights, None),
    ]


def _eigenvalues(pair: CandidateSet, products: Floats | None = None) -> Floats:
    """Of the matrix W in Vuong's Theorem 3.3."""
    (first, ours), (second, theirs) = pair
    if products is None:
        products = _score_products(_points(pair), [ours.rows, theirs.rows], pair.weights, pair.cluster)
    size = len(first.vector)
    parts = products[:, :size] @ first.inverse_information, -products[:, size:] @ second.inverse_information
    return np.linalg.eigvals(np.hstack(parts)).real


def _score_products(
    points: list[Point], rows: list[Observations], weights: Floats, cluster: Ints | None
) -> Floats:
    """Σ ssᵀ over observations or clusters, where s holds both models' scores."""
    size = sum(len(point.vector) for point in points)
    codes = None if cluster is None else np.unique(cluster, return_inverse=True)[1]
    total = np.zeros((size if codes is None else codes.max() + 1, size))
    for block in pieces(len(weights), _BLOCK):
        both = np.hstack(
            [scores(at.layout, at.vector, own.take(block)) for at, own in zip(points, rows, strict=True)]
        )
        weighted = both * weights[block, None]
        if codes is None:
            total += both.T @ weighted
        else:
            np.add.at(total, codes[block], weighted)
    return total if codes is None else total.T @ total * (len(total) / (len(total) - 1))
