"""Limits on each model's log-likelihood in a resample, found without fitting it again.

The data's own estimates give a floor. Fitting gains about Q/2 on that, where Q is a sum of χ²₁ variables
weighted by the eigenvalues of J⁻¹K. The ceiling allows twice the gain that is passed once in a million
resamples, by the bound of Laurent and Massart (2000).
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from icselect.arrays import Floats
from icselect.data.observations import Observations
from icselect.fitting import Estimate
from icselect.resampling.candidate_set import CandidateSet

_LOG_RARITY = math.log(1e6)
_MOST_GAIN = 0.1  # for each observation; beyond that a log-likelihood may be far from quadratic
_MOST_CELLS = 1 << 25  # of rows × models, and of rows × coefficients
_STRATIFIED = 2.0  # the most that drawing m − 1 of a stratum's m units adds to a variance, as a factor


@dataclass(frozen=True, eq=False)
class Screen:
    pointwise: Floats  # (models, rows)
    gains: Floats  # the most that each model can gain; infinite where that is not known

    @classmethod
    def of(cls, candidate_set: CandidateSet) -> Screen | None:
        rows, models = len(candidate_set.weights), list(candidate_set)
        if candidate_set.has_effects or rows * max(len(models), *(own.k for own, _ in models)) > _MOST_CELLS:
            return None
        gains = np.array([_most_gain(own, group.rows, candidate_set) for own, group in models])
        if np.isinf(gains).all():
            return None
        return cls(np.array([own.pointwise(group.rows) for own, group in models]), gains)

    def floors(self, weights: Floats) -> Floats:
        """(models, resamples)."""
        return self.pointwise @ weights.T


@np.errstate(all="ignore")
def _most_gain(estimate: Estimate, rows: Observations, candidate_set: CandidateSet) -> float:
    # A kink has no score, and a component or a level's spread can collapse onto repeated rows.
    if estimate.model.kernel.kink or estimate.family.kernel.starts_from_clusters or estimate.dispersed:
        return math.inf
    scores, weights = estimate.scores(rows), candidate_set.weights[:, None]
    if (units := candidate_set.units) is None:
        products = scores.T @ (scores * weights)
    else:
        sums = np.array([units.sum(column) for column in (scores * weights).T])
        products = sums @ sums.T * (_STRATIFIED if units.strata.any() else 1.0)
    ratios = estimate.inverse_information @ products
    if not np.isfinite(ratios).all():
        return math.inf
    effects = np.abs(np.linalg.eigvals(ratios))
    largest = effects.max(initial=1.0)
    # A resample may leave a limit, in the parameters that it lacks.
    effects = np.append(effects, np.full(max(estimate.k - len(effects), 0), largest))
    gain = effects.sum() + 2 * math.sqrt(_LOG_RARITY * effects @ effects) + 2 * _LOG_RARITY * largest
    return float(gain) if gain < _MOST_GAIN * estimate.n else math.inf
