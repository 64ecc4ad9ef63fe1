"""What distributions over categories share. The response is a category's place in the list of labels."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass
from functools import reduce

import numpy as np

from icselect.arrays import Flags, Floats, Ints
from icselect.families.kernels.kernel import Free, Kernel, Predictors, Sketch
from icselect.families.numerics.jet import Jet, Value, logaddexp, where


@dataclass(frozen=True)
class Categories(Kernel):
    """`codes` are the places of the categories that occur, ascending. The others have no chance."""

    codes: tuple[int, ...]

    discrete = True

    @abstractmethod
    def log_chance(self, rank: Ints, eta: Predictors, free: Free = ()) -> Jet:
        """Of the category that has this rank among `codes`."""

    def chances(self, eta: Predictors) -> Floats:
        """Each category's, along a new first axis."""
        each = [self.log_chance(np.array([rank]), eta).value for rank in range(len(self.codes))]
        return np.exp(np.broadcast_arrays(*each))

    def log_density(self, y: Floats, eta: Predictors, free: Free = ()) -> Jet:
        ranks = np.full(self.codes[-1] + 3, -1)  # with a place below the first code and one above the last
        ranks[np.add(self.codes, 1)] = np.arange(len(self.codes))
        rank = ranks.take(np.asarray(y + 1).astype(np.intp), mode="clip")
        if rank.min(initial=0) >= 0:
            return self.log_chance(rank, eta, free)
        return where(rank >= 0, self.log_chance(np.maximum(rank, 0), eta, free), Jet(-np.inf))

    def log_sf(self, y: Floats, eta: Predictors, free: Free = ()) -> Jet:
        return self._log_total([code > y for code in self.codes], eta, free)

    def log_cdf(self, y: Floats, eta: Predictors, free: Free = ()) -> Jet:
        return self._log_total([code <= y for code in self.codes], eta, free)

    def _log_total(self, counted: list[Flags], eta: Predictors, free: Free) -> Jet:
        parts = (
            where(own, self.log_chance(np.array([rank]), eta, free), Jet(-np.inf))
            for rank, own in enumerate(counted)
        )
        return where(np.all(counted, axis=0), Jet(0.0), reduce(logaddexp, parts))

    def inverse_tail(self, log_p: Floats, eta: Predictors, upper: bool) -> Floats:
        chances, level = self.chances(eta), np.exp(log_p)
        if upper:
            rank = sum(beyond > level for beyond in np.cumsum(chances[:0:-1], axis=0))
        else:
            rank = sum(within < level for within in np.cumsum(chances[:-1], axis=0))
        return np.array(self.codes, dtype=float)[rank]

    def mean(self, eta: Predictors) -> Value:
        return np.tensordot(self.codes, self.chances(eta), axes=1)

    def variance(self, eta: Predictors) -> Value:
        mean = self.mean(eta)
        return sum(
            chance * (code - mean) ** 2 for code, chance in zip(self.codes, self.chances(eta), strict=True)
        )

    def shares(self, sketch: Sketch) -> Floats:
        """Each category's share of the sketch, which may have missed a rare one."""
        shares = np.array([sketch.weights @ (sketch.y == code) for code in self.codes]) + 1e-6
        return shares / shares.sum()
