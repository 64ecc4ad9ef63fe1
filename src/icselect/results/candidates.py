"""The models of a comparison, as arrays. A search has thousands, and makes a Fit only on demand."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from icselect.arrays import Floats, Ints
from icselect.results.fit import Fit


@dataclass(frozen=True, eq=False)
class Candidates:
    """In the catalogue's order, since the earlier model takes a tie between equals."""

    names: Sequence[str]
    loglik: Floats
    k: Ints
    status: Sequence[str]
    n: int
    fits: Sequence[Fit]

    @classmethod
    def of(cls, fits: Sequence[Fit]) -> Candidates:
        loglik, k = np.array([fit.loglik for fit in fits]), np.array([fit.k for fit in fits])
        return cls([fit.name for fit in fits], loglik, k, [fit.status for fit in fits], fits[0].n, fits)

    def alike(self, first: int, second: int) -> bool:
        return self.fits[first].alike(self.fits[second])
