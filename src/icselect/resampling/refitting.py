"""A batched fit that finds what fresh fits would, and searches no harder than that takes."""

from collections.abc import Sequence

from icselect.arrays import Floats
from icselect.data.observations import Observations
from icselect.fitting import Estimate, Estimates, may_be_multimodal, refit


def fit_again(
    estimates: Sequence[Estimate],
    n: int,
    weights: Floats | None,
    samples: Observations | None,
    copies: bool = False,
) -> list[Estimates]:
    """Each family on a batch of problems of about `n` observations, given as for `refit`."""
    found: dict[Estimate, Estimates] = {}
    for thorough in (False, True):
        if own := [estimate for estimate in estimates if needs_every_start(estimate, n) == thorough]:
            found.update(
                zip(
                    own,
                    refit(own, weights=weights, samples=samples, thorough=thorough, copies=copies),
                    strict=True,
                )
            )
    return [found[estimate] for estimate in estimates]


def needs_every_start(estimate: Estimate, n: int) -> bool:
    """Whether the highest maximum of a like sample may be another than the one a warm start leads to."""
    return may_be_multimodal(
        estimate.family, estimate.dispersed, n, estimate.k, estimate.status != "ok", same_terms=True
    )
