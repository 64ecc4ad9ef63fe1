"""The criterion as a search sees it: a score from a model's deviance, its parameters and its terms."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from icselect.arrays import Flags, Floats, Ints
from icselect.ranking.criteria import Criterion

if TYPE_CHECKING:
    from icselect.ranking.adjustment.design_effects import DesignEffects


@dataclass(frozen=True)
class Penalty:
    """The deviance is −2ℓ. The criterion must be linear in it, and convex and increasing in k.

    An adjusted criterion has here the plain one's formula, with the trace penalty's effective parameters in
    place of k. That settles its leader. `Rescaling` gives the distances behind it.
    """

    criterion: Criterion
    n: int
    effects: DesignEffects | None = None  # where the criterion is adjusted
    family_excess: Sequence[float] = ()  # what each family then adds to its k
    family_effect: float = 1.0  # and the largest design effect of a difference between families

    def effective(self, k: Ints | Floats, held: Flags, family: Ints | int) -> Floats:
        """`held` is (models, terms). No term lowers the result."""
        if self.effects is None or not len(held):
            return np.asarray(k, dtype=float)
        return np.asarray(k + self.effects.excess(held) + np.take(self.family_excess, family), dtype=float)

    @property
    def least_step(self) -> float:
        """The least that a further parameter adds to the effective ones."""
        return 1.0 if self.effects is None else self.effects.least_step

    def score(self, deviance: Floats | float, effective: Floats | float) -> Floats:
        """Infinite where the fit failed or the criterion is undefined."""
        scores = (self.criterion.plain or self.criterion).score(-deviance / 2, effective, self.n)
        return np.where(np.isnan(scores), np.inf, scores)

    @property
    def deviance_weight(self) -> float:
        return 1 / (self.criterion.c_hat or 1.0)


class Rescaling:
    """An adjusted score is the leader's, plus the distance behind it over the design effect of the terms in
    which the two differ. Between families the largest such effect stands in, which can only keep more."""

    def __init__(self, penalty: Penalty, score: float, family: int, held: Flags) -> None:
        """Of the leader."""
        assert penalty.effects is not None
        self._score, self._family, self._held, self._between = score, family, held, penalty.family_effect
        self._shares, self._effects = penalty.effects.shares(held, float(penalty.score(0.0, 1.0)))

    def adjusted(self, scores: Floats, family: Ints, held: Flags) -> Floats:
        return self._score + (scores - self._score) / self._largest(family, held, held)

    def unadjusted(self, bar: Floats | float, family: int, forced: Flags, allowed: Flags) -> Floats:
        """The highest score at which a subset of each node could be within this adjusted `bar`."""
        return self._score + np.maximum(bar - self._score, 0.0) * self._largest(family, forced, allowed)

    def _largest(self, family: Ints | int, forced: Flags, allowed: Flags) -> Floats:
        """A harmonic mean over some more terms is at most the largest of its old value and their effects."""
        differ = np.where(self._held, ~allowed, forced)
        mean = (differ @ self._shares) / np.maximum(differ @ (self._shares / self._effects), 1e-300)
        largest = np.maximum(mean, (self._effects * (allowed & ~forced)).max(axis=1))
        largest = np.where(family == self._family, largest, np.maximum(largest, self._between))
        return np.where(largest > 0, largest, 1.0)
