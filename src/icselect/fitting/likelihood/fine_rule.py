"""Sums over very many values from a Gauss rule, wherever its error is shown to be no more than rounding.

The error of `binned` falls with the fourth power of the width of a bin. The difference between a fine rule
and a coarse one therefore gives the error of the fine one, as in Richardson's extrapolation.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from icselect.fitting.likelihood.compression import WORTH_BINNING, binned, join_tails
from icselect.fitting.likelihood.contributions import Contribution
from icselect.fitting.likelihood.sums import Sums, SumsRequest, total

_LEAST_ROWS = 50_000
_ROWS_PER_REFINEMENT, _LEAST_REFINEMENT, _MOST_REFINEMENT = 16_000, 12, 32
_ERROR = 2e-8  # in a log-likelihood
_GRADIENT_ERROR = 20 * _ERROR  # in the change of it over a standard deviation of one row's score
_HEAVIEST = 0.002  # with more of the weight on one node, the rows may be too close for either rule to part


@dataclass(frozen=True)
class FineRule:
    coarse: list[Contribution]
    fine: list[Contribution]
    refinement: int  # the fine bins in each coarse one
    n: float

    def total(self, request: SumsRequest) -> Sums | None:
        """None where the likelihood is not smooth enough between the nodes, so that it takes the rows."""
        if request.layout.kernel.kink:
            return None
        coarse, fine = (total(join_tails(parts), request) for parts in (self.coarse, self.fine))
        gain = self.refinement**4
        with np.errstate(all="ignore"):
            agree = np.all(np.abs(fine.value - coarse.value) < gain * _ERROR)
            if request.order == 2:  # the values alone could agree by chance
                spread = np.sqrt(np.abs(fine.hessian.diagonal(axis1=1, axis2=2)) / self.n)
                agree &= np.all(np.abs(fine.gradient - coarse.gradient) <= gain * _GRADIENT_ERROR * spread)
        return fine if agree else None


def fine_rule(parts: Sequence[Contribution], n: float) -> FineRule | None:
    """For contributions of which the long ones can be binned. None if they are too few, or too clustered."""
    rows = max(map(len, parts))
    if rows < _LEAST_ROWS:
        return None
    refinement = min(max(rows // _ROWS_PER_REFINEMENT, _LEAST_REFINEMENT), _MOST_REFINEMENT)
    fine, coarse = list(parts), list(parts)
    for place, part in enumerate(parts):
        if len(part) > WORTH_BINNING:
            fine[place] = own = binned(part, refinement)
            if own.weights is None or own.weights.max() > _HEAVIEST * n:
                return None
            coarse[place] = binned(own)
    return FineRule(coarse, fine, refinement, n)
