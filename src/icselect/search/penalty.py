"""The criterion as a search sees it: a score from a subset's deviance, its parameters and its terms."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from icselect.arrays import Flags, Floats, Ints
from icselect.ranking.criteria import Criterion


@dataclass(frozen=True)
class Penalty:
    """The deviance is −2ℓ. The criterion must be linear in it, and convex and increasing in k."""

    criterion: Criterion
    n: int
    # What each subset, given as (subsets, terms) flags, adds to its k. No term may lower the sum.
    excess: Callable[[Flags], Floats] | None = None
    least_step: float = 1.0  # the least that a further parameter adds to that sum

    def effective(self, k: Ints | Floats, held: Flags) -> Floats:
        return np.asarray(k, dtype=float) + (
            0.0 if self.excess is None or not len(held) else self.excess(held)
        )

    def score(self, deviance: Floats | float, effective: Floats | float) -> Floats:
        """Infinite where the fit failed or the criterion is undefined."""
        scores = self.criterion.score(-deviance / 2, effective, self.n)
        return np.where(np.isnan(scores), np.inf, scores)

    @property
    def deviance_weight(self) -> float:
        """1, unless the criterion divides the deviance by a dispersion."""
        return float(np.nan_to_num(np.diff(self.criterion.score([0.0, -0.5], 0, self.n))[0], nan=1.0))
