"""Families for block maxima, such as each year's highest tide."""

import numpy as np

from icselect.families.family import Family, Submodel
from icselect.families.kernels.kernel import BLUR, LOCATION
from icselect.families.parameters import IDENTITY, Parameter
from icselect.families.standard.base import RIGHT, Mirrored
from icselect.families.standard.extreme_value import ExtremeValue
from icselect.families.standard.gamma import LogGamma
from icselect.families.standard.generalized_pareto import FROM_MINUS_ONE, XI
from icselect.families.standard.kinked import Exponential
from icselect.families.standard.location_scale import LOCATION_AND_SCALE, SCALE, LocationScale

GUMBEL = Family(
    "gumbel",
    LocationScale(Mirrored(LogGamma())),
    LOCATION_AND_SCALE,
    fixed={RIGHT: 0.0},
    spread=SCALE,
    description="for maxima, with an exponential upper tail",
)
# Below a shape of −1 the density is infinite at its upper end, and the likelihood unbounded (Smith 1985).
_REVERSED_EXPONENTIAL = Family(
    "reversed_exponential",
    LocationScale(Mirrored(Exponential())),
    (Parameter("upper_end", LOCATION, IDENTITY), Parameter("scale", SCALE)),
    fixed={BLUR: 0.0},
    spread=SCALE,
    description="a reversed exponential that ends at the largest value, at the least shape allowed, -1",
    described_as_limit=True,
)
GEV = Family(
    "gev",
    LocationScale(ExtremeValue()),
    (*LOCATION_AND_SCALE, Parameter("shape", XI, FROM_MINUS_ONE)),
    spread=SCALE,
    submodels=lambda _: (
        Submodel(GUMBEL, {XI: 0.0}),
        Submodel(
            _REVERSED_EXPONENTIAL,
            lambda eta: {XI: -1.0, LOCATION: eta[LOCATION] - np.exp(eta[SCALE])},
            limit=True,
            dispersed=False,  # the upper end lies one scale above the location
        ),
    ),
    restarts=({XI: np.log(1.4)},),
    description="generalized extreme-value, for maxima; a positive shape is a heavy tail",
)
