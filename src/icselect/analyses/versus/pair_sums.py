"""Sums over the rows of two fits' difference in log-likelihood and of their scores, under any design."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from icselect.arrays import Floats
from icselect.data.observations import Observations
from icselect.data.partitions.rows import each_added
from icselect.data.sampling import Units, UnitSums
from icselect.fitting import Point, pointwise, scores
from icselect.pieces import pieces
from icselect.resampling.candidate_set import CandidateSet

_BLOCK = 4096


@dataclass(frozen=True)
class PairSums:
    difference: float  # the first fit's log-likelihood less the second's
    variance: float  # of that, under the design
    independent_variance: float  # as it would be for independent rows
    eigenvalues: Floats  # of the matrix W in Vuong's (1989) Theorem 3.3, ascending
    df: float  # of the design; infinite without one

    @classmethod
    def of(cls, pair: CandidateSet) -> PairSums:
        first, second = (estimate for estimate, _ in pair)
        assert first.point is not None and second.point is not None
        (count, total, squares), found = pair.total(partial(_sums, first.point, second.point), each_added)
        variance = independent = (squares - total**2 / count) * count / (count - 1) if count > 1 else np.nan
        products, df = found, np.inf
        if isinstance(found, UnitSums):
            found.sums[:, 1] -= found.sums[:, 0] * (total / count)
            covariance = found.covariance()
            variance, products, df = covariance[1, 1], covariance[2:, 2:], found.df
        size = len(first.vector)
        parts = (
            products[:, :size] @ first.inverse_information,
            -products[:, size:] @ second.inverse_information,
        )
        return cls(total, variance, independent, np.sort(np.linalg.eigvals(np.hstack(parts)).real), df)


def _sums(first: Point, second: Point, block: int, ours: Observations, theirs: Observations) -> list[Any]:
    """The differences' moments, and Σ ssᵀ for both fits' scores s.

    Under a design the second is each unit's sums of the weights, the differences and s instead.
    """
    fits, weights = ((first, ours), (second, theirs)), ours.row_weights
    differences = np.subtract(*(pointwise(at.layout, at.vector[None], rows)[0] for at, rows in fits))
    moments = differences ** np.arange(3)[:, None]
    designed = next((rows for rows in (ours, theirs) if rows.cluster is not None), None)
    units, size = None if designed is None else Units.of(designed), len(first.vector) + len(second.vector)
    total = np.zeros((size if units is None else len(units.labels), size))
    for part in pieces(len(weights), _BLOCK):
        both = np.hstack([scores(at.layout, at.vector, rows.take(part)) for at, rows in fits])
        if units is None:
            total += both.T @ (both * weights[part, None])
        else:
            np.add.at(total, units.codes[part], both * weights[part, None])
    if units is None:
        return [moments @ weights, total]
    sums = np.hstack([units.sums(moments[:2] * weights).sums, total])
    return [moments @ weights, UnitSums(units.labels, units.strata, sums)]
