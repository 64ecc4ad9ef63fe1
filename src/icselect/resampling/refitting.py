"""A batched fit that finds what fresh fits would, and searches no harder than that takes."""

from collections.abc import Sequence

from icselect.arrays import Floats
from icselect.data.observations import Observations
from icselect.families.kernels.kernel import ZERO
from icselect.fitting.batch import Estimates
from icselect.fitting.estimate import Estimate
from icselect.fitting.fit import refit

_AMPLE = 200  # observations for each parameter


def fit_again(
    estimates: Sequence[Estimate], n: int, weights: Floats | None, samples: Observations | None
) -> list[Estimates]:
    """Each family on a batch of problems of about `n` observations, given as for `refit`."""
    found: dict[Estimate, Estimates] = {}
    for thorough in (False, True):
        if own := [estimate for estimate in estimates if may_jump(estimate, n) == thorough]:
            found.update(
                zip(own, refit(own, weights=weights, samples=samples, thorough=thorough), strict=True)
            )
    return [found[estimate] for estimate in estimates]


def may_jump(estimate: Estimate, n: int) -> bool:
    """Whether the highest maximum of a like sample may be another than the one a warm start leads to."""
    family, predictors = estimate.family, len(estimate.family.free)
    if family.restarts or ZERO in family.free or predictors > 3:
        return True
    # With a second shape or a varying spread, another maximum or a limit is often close behind.
    flexible = predictors == 3 or estimate.dispersed
    return flexible and (estimate.status != "ok" or n < _AMPLE * estimate.k)
