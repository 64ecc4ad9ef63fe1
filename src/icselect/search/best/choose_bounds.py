"""The strongest bounds that are true of a family on the rows at hand."""

from __future__ import annotations

import numpy as np

from icselect.families.binary import Bernoulli
from icselect.families.counts.poisson import Poisson
from icselect.families.standard.location_scale import LocationScale
from icselect.families.standard.normal import Normal
from icselect.search.best.bounds import Bounds
from icselect.search.best.least_squares import LeastSquaresBounds
from icselect.search.best.self_concordant import SelfConcordantBounds, logistic_cumulant, poisson_cumulant
from icselect.search.scoring import Scorer
from icselect.search.space import Space

_AGREEMENT = 1e-5  # with the solver's deviances


def bounds_for(scorer: Scorer, space: Space, place: int) -> Bounds:
    """`scorer` has the one family."""
    special = _special(scorer, space, place) if scorer.is_plain_regression else None
    if special is None:
        return Bounds(scorer, space, place)
    # The closed forms take no account of limits or failures, so they must match the solver at both ends.
    ours, solved = special.evaluate(special.ends), special.fitted(special.ends)
    agrees = np.allclose(ours.deviance, solved.deviance, rtol=1e-11, atol=_AGREEMENT)
    return special if agrees and np.array_equal(ours.k, solved.k) else Bounds(scorer, space, place)


def _special(scorer: Scorer, space: Space, place: int) -> Bounds | None:
    (family,), kernel = scorer.families, scorer.families[0].kernel
    if family.fixed:
        return None
    if isinstance(kernel, LocationScale) and isinstance(kernel.standard, Normal):
        return LeastSquaresBounds(scorer, space, place)
    if isinstance(kernel, Poisson):
        return SelfConcordantBounds(scorer, space, place, poisson_cumulant)
    if isinstance(kernel, Bernoulli) and family.link == "logit":
        return SelfConcordantBounds(scorer, space, place, logistic_cumulant)
    return None
