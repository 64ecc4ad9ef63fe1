"""The one rule for whether a fit may trust a warm start."""

from icselect.families.family import Family
from icselect.families.kernels.kernel import ZERO

# By the number of predictors: the observations for each coefficient that leave one maximum in practice.
_AMPLE = {0: 0, 1: 0, 2: 30, 3: 200}


def may_be_multimodal(
    family: Family, dispersed: bool, n: int, k: int, at_boundary: bool = False, same_terms: bool = False
) -> bool:
    """Whether the highest maximum may be another than the one that a warm start leads to.

    The model has `k` coefficients for `n` observations, and is `dispersed` if its spread takes covariates.
    `at_boundary` says that the fit which gives the start has no regular maximum, and `same_terms` that it is
    this model's own, on a like sample.
    """
    predictors = len(family.free)
    if family.restarts or ZERO in family.free or predictors > 3 or (family.kernel.kink and k > predictors):
        return True
    # With a second shape or a varying spread, another maximum or a limit is often close behind.
    if predictors == 3 or dispersed:
        return at_boundary or n < _AMPLE[3] * k
    return not same_terms and n < _AMPLE[predictors] * k
