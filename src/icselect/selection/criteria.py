"""Information criteria, their weights, and Raftery's grades of a difference.

AIC: Akaike (1974). AICc: Hurvich and Tsai (1989). BIC: Schwarz (1978). HQIC: Hannan and Quinn (1979).
Weights: Burnham and Anderson (2002). Grades: Raftery (1995).
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from icselect.arguments import one_of
from icselect.arrays import Floats

LABELS = {"aic": "AIC", "aicc": "AICc", "bic": "BIC", "hqic": "HQIC", "tic": "TIC"}
OBJECTIVES = {"prediction": "aic", "parsimony": "bic"}
TOLERANCE = 1e-6  # a difference this near 0, 2, 6 or 10 counts as that value


@dataclass(frozen=True)
class Aim:
    """What the user wants of a model, and the criterion that ranks for it."""

    objective: str
    criterion: str
    stated: bool  # false where the objective is the default

    @classmethod
    def of(cls, objective: str | None = None, criterion: str | None = None) -> "Aim":
        chosen = "prediction" if objective is None else one_of("objective", objective, OBJECTIVES)
        ranking = OBJECTIVES[chosen] if criterion is None else one_of("criterion", criterion, LABELS)
        return cls(chosen, ranking, stated=objective is not None)

    @property
    def label(self) -> str:
        return LABELS[self.criterion]


def penalty(criterion: str, k: ArrayLike, n: float) -> Floats:
    """What a criterion adds to −2ℓ for k parameters; NaN where it is undefined. TIC's depends on the rows."""
    k = np.asarray(k, dtype=float)
    if criterion == "aicc":
        return 2 * k + 2 * k * (k + 1) / np.where(n > k + 1, n - k - 1, np.nan)
    # Below n = 3, ln ln n is negative and would reward parameters.
    each = {"aic": 2.0, "bic": math.log(n), "hqic": 2 * math.log(math.log(n)) if n >= 3 else math.nan}
    return each[criterion] * k


def score(criterion: str, loglik: ArrayLike, k: ArrayLike, n: float) -> Floats:
    """The criterion's value. Smaller is better."""
    return penalty(criterion, k, n) - 2 * np.asarray(loglik, dtype=float)


def differences(scores: Floats) -> Floats:
    """Each score less the smallest, along the last axis. NaN stays NaN."""
    return scores - np.fmin.reduce(scores, axis=-1, keepdims=True)


def weights(scores: Floats) -> Floats:
    """exp(−Δ/2), normalised along the last axis. A model without a score has no weight."""
    relative = np.nan_to_num(np.exp(-differences(scores) / 2))
    return relative / np.maximum(relative.sum(axis=-1, keepdims=True), 1)


def snap(difference: float) -> float:
    """The difference, or the edge of a grade (of either sign) where it is within rounding of one."""
    for edge in (0.0, 2.0, 6.0, 10.0):
        if abs(abs(difference) - edge) <= TOLERANCE:
            return math.copysign(edge, difference) if edge else edge
    return difference


def grade(difference: float) -> str:
    """Raftery's name for the evidence in a difference of this size."""
    size = abs(snap(difference))
    return "weak" if size < 2 else "positive" if size < 6 else "strong" if size <= 10 else "very strong"
