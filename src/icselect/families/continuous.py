"""Families for a response on the whole real line, and the gamma as a regression for the mean."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from icselect.errors import InputError
from icselect.families.catalogue import Catalogue, wrong_support
from icselect.families.extremes import GEV, GUMBEL
from icselect.families.family import Family, Setting, Submodel
from icselect.families.kernels.kernel import LOCATION, SIZE
from icselect.families.kernels.shifted import Shifted
from icselect.families.numerics.jet import Jet
from icselect.families.parameters import NEGATIVE_LOG, Link, Parameter
from icselect.families.severity import kernels
from icselect.families.standard.base import LEFT, RIGHT
from icselect.families.standard.beta import LogitBeta
from icselect.families.standard.location_scale import LOCATION_AND_SCALE, SCALE, LocationScale
from icselect.families.standard.normal import Normal
from icselect.families.standard.student import DF, Student

_ONE_DF = -40.0  # 1 + exp(−40) is 1 in double precision
_FROM_ONE = Link(lambda eta: 1 + np.exp(eta), lambda df: np.maximum(np.log(df - 1), _ONE_DF), np.exp)
_STUDENT = LocationScale(Student())

NORMAL = Family(
    "normal",
    LocationScale(Normal()),
    LOCATION_AND_SCALE,
    spread=SCALE,
    symmetric=True,
    description="least squares",
)
CAUCHY = Family(
    "cauchy",
    _STUDENT,
    LOCATION_AND_SCALE,
    fixed={DF: _ONE_DF},
    spread=SCALE,
    symmetric=True,
    described_as_limit=True,
    description="a Cauchy distribution, at the least df allowed, which is 1",
)
STUDENT_T = Family(
    "student_t",
    _STUDENT,
    (*LOCATION_AND_SCALE, Parameter("df", DF, _FROM_ONE)),
    spread=SCALE,
    submodels=lambda _: (Submodel(NORMAL, {DF: 3.0}, limit=True), Submodel(CAUCHY, {DF: -1.0}, limit=True)),
    symmetric=True,
    description="power tails, with df >= 1; resists outliers",
)
LOGISTIC = Family(
    "logistic",
    LocationScale(LogitBeta()),
    LOCATION_AND_SCALE,
    fixed={LEFT: 0.0, RIGHT: 0.0},
    spread=SCALE,
    symmetric=True,
    description="exponential tails, between the normal's and Student's",
)


def _location_is_log_mean(eta: Mapping[str, Jet]) -> dict[str, Jet]:
    return {**eta, LOCATION: eta[LOCATION] + eta[LEFT]}


GAMMA = Family(
    "gamma",
    Shifted(kernels.GAMMA, kernels.GAMMA.predictors, _location_is_log_mean),
    (Parameter("mean", LOCATION), Parameter("shape", LEFT, NEGATIVE_LOG)),
    fixed={SCALE: 0.0},
    spread=LEFT,
    description="gamma regression with a log link for the mean",
)


_USUAL = ("normal", "student_t", "logistic")
_DECLARED = {member.name: member for member in (NORMAL, STUDENT_T, LOGISTIC, GAMMA, GUMBEL, GEV)}


def _averaged(family: Family, power: float) -> Family:
    """For the average of `size` values, whose spread is that of one times size to this power."""
    narrowed = partial(_narrowed, str(family.spread), power)
    return replace(family, kernel=Shifted(family.kernel, family.kernel.predictors, narrowed))


def _narrowed(spread: str, power: float, eta: Mapping[str, Jet]) -> dict[str, Jet]:
    return {**eta, spread: eta[spread] + eta.get(SIZE, Jet(1.0)).log() * power}


_AVERAGED = {"normal": _averaged(NORMAL, -0.5), "gamma": _averaged(GAMMA, -1.0)}


def _not_for_averages(name: str) -> str:
    return (
        f"`mean_of` works with {' and '.join(_AVERAGED)}, whose averages stay in the family. An average of "
        f"{name} values has no such form: leave it out of `families`."
    )


def _build(name: str, setting: Setting) -> Family:
    if setting.sized and name not in _AVERAGED:
        raise InputError(_not_for_averages(name))
    return _AVERAGED[name] if setting.sized else _DECLARED[name]


def _defaults(setting: Setting) -> Sequence[str]:
    return ("normal",) if setting.sized else _USUAL


def _refusal(family: Family, setting: Setting) -> str | None:
    if family.kernel.discrete:
        return wrong_support(family, "continuous")
    return _not_for_averages(family.name) if setting.sized else None


def _losses() -> Catalogue:
    from icselect.families.severity.catalogue import CATALOGUE

    return CATALOGUE


CATALOGUE = Catalogue(
    "continuous",
    _USUAL,
    _build,
    _defaults,
    _refusal,
    ("gamma", "gumbel", "gev"),
    usable=_defaults,
    borrows=_losses,
    for_terms=("normal",),
    for_few_rows=("normal",),
)
