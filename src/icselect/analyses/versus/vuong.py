"""Vuong's (1989) test of two models that are not nested, which assumes neither of them true."""

from __future__ import annotations

import math
from dataclasses import dataclass

from icselect.analyses.versus.pair_sums import PairSums
from icselect.analyses.versus.tails import weighted_chi_square
from icselect.ranking.fits.wald import p_values
from icselect.resampling.candidate_set import CandidateSet

PRETEST_LEVEL = 0.05
ROUNDING = 1e-10  # the variance of a difference that comes from the solver's tolerance alone


@dataclass(frozen=True)
class Vuong:
    z: float  # positive favours the first model
    variance_p_value: float  # of the hypothesis that the two are one distribution on these rows
    df: float = math.inf

    @property
    def distinguishable(self) -> bool:
        return self.variance_p_value <= PRETEST_LEVEL

    @property
    def p_value(self) -> float:
        """Two-sided. The statistic is normal only for models that differ, so the pre-test must reject too."""
        normal = float(p_values(self.z, 1.0, self.df))
        return normal if self.distinguishable else max(normal, self.variance_p_value)


def vuong(pair: CandidateSet) -> Vuong:
    (first, _), (second, _) = pair
    sums = PairSums.of(pair)
    if not sums.variance > ROUNDING:
        return Vuong(0.0, 1.0)
    # Between equally good models, each extra parameter still gains a half in ℓ on average, or under a design
    # half its design effect.
    extra = first.k - second.k if sums.df == math.inf else sums.eigenvalues.sum()
    z = (sums.difference - extra / 2) / sums.variance**0.5
    return Vuong(float(z), weighted_chi_square(sums.variance, sums.eigenvalues**2), sums.df)
