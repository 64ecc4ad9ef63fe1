"""The record of an adjustment, which a ranking keeps and a saved result restores."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from icselect.arrays import Floats
from icselect.ranking.criteria import ADJUSTED, Criterion

LEAST_DF = 5  # of a sandwich variance, for the evidence that rests on it to be graded


@dataclass(frozen=True, eq=False)
class Adjustment:
    cause: str  # a clause, such as "the rows come in 50 clusters"
    inflation: float  # the design effect of what separates the leader from its nearest rival
    df: int
    scores: Mapping[Criterion, Floats]  # under adjusted AIC and adjusted BIC
    excess: Floats  # what each model adds to its k

    @property
    def graded(self) -> bool:
        return self.df >= LEAST_DF

    def record(self, order: Sequence[int]) -> dict[str, Any]:
        """With the models in this order."""
        scores = {plain.name: self.scores[adjusted][order] for plain, adjusted in ADJUSTED.items()}
        return {
            "cause": self.cause,
            "inflation": self.inflation,
            "df": self.df,
            "excess": self.excess[order],
            **scores,
        }

    @classmethod
    def from_record(cls, record: Mapping[str, Any], models: int) -> Adjustment:
        def numbers(key: str) -> Floats:
            return np.array(record[key], dtype=float).reshape(models)

        scores = {adjusted: numbers(plain.name) for plain, adjusted in ADJUSTED.items()}
        return cls(
            str(record["cause"]), float(record["inflation"]), int(record["df"]), scores, numbers("excess")
        )
