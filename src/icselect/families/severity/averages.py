"""Amounts that are each the average of `size` claims, for the families that are closed under averaging.

The mean of m gamma claims is gamma with shape mα and scale θ/m. That of m inverse Gaussian claims is inverse
Gaussian with the same μ and with mθ. Parameters stay those of a single claim.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache, partial

from icselect.families.family import Family
from icselect.families.kernels.kernel import LOCATION, SIZE
from icselect.families.kernels.shifted import Shifted
from icselect.families.numerics.jet import Jet
from icselect.families.severity import kernels, limits
from icselect.families.severity.power_law import PowerLaw
from icselect.families.standard.base import LEFT
from icselect.families.standard.inverse_gaussian import VARIANCE
from icselect.families.standard.location_scale import SCALE

# The multiple of log m that each predictor gains, for the kernels of these families and of their limits.
_SHIFTS = {
    kernels.GAMMA: {LOCATION: -1.0, LEFT: -1.0},
    kernels.INVERSE_GAUSSIAN: {VARIANCE: -1.0},
    limits.LEVY.kernel: {LOCATION: 1.0},
    limits.GAMMA_MINUS_HALF.kernel: {LOCATION: -1.0},
    PowerLaw(falling=False): {SCALE: -1.0},
    PowerLaw(falling=True): {},
}


def _shift(shifts: Mapping[str, float], eta: Mapping[str, Jet]) -> dict[str, Jet]:
    log_size = eta.get(SIZE, Jet(1.0)).log()
    return {**eta, **{name: eta[name] + log_size * by for name, by in shifts.items()}}


@cache
def averaged(family: Family) -> Family:
    kernel = family.kernel
    return replace(
        family,
        kernel=Shifted(kernel, kernel.predictors, partial(_shift, _SHIFTS[kernel])),
        submodels=lambda setting: tuple(
            replace(inner, family=averaged(inner.family)) for inner in family.submodels(setting)
        ),
    )
