"""The Tweedie and the two-part families, by name."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from icselect.families.catalogue import Catalogue, wrong_support
from icselect.families.counts.base import SPREAD
from icselect.families.family import Degeneracy, Family, Setting, Submodel
from icselect.families.kernels.kernel import LOCATION, ZERO
from icselect.families.parameters import IDENTITY, LOGIT, NEGATIVE_LOG, Link, Parameter
from icselect.families.semicontinuous.hurdle import (
    EXPOSURE_SLOPE,
    AmountHurdle,
    amount_given_exposure,
)
from icselect.families.semicontinuous.tweedie import GAMMA_LIMIT, LEAST_POWER, POWER, Tweedie, power_level
from icselect.families.severity import loss_models
from icselect.families.standard.inverse_gaussian import VARIANCE

_ONE_TO_TWO = Link(lambda eta: 1 + LOGIT.to_parameter(eta), lambda p: LOGIT.to_predictor(p - 1), LOGIT.slope)
_MEAN = Parameter("mu", LOCATION)

_GAMMA = Family(
    "gamma",
    GAMMA_LIMIT,
    (_MEAN, Parameter("phi", SPREAD)),
    spread=SPREAD,
    link="log",
    description="a gamma distribution, which has no zeros, at a power of 2",
    described_as_limit=True,
)
_TWEEDIE = Family(
    "tweedie",
    Tweedie(),
    (_MEAN, Parameter("phi", SPREAD), Parameter("power", POWER, _ONE_TO_TWO)),
    spread=SPREAD,
    submodels=lambda setting: (
        () if setting.atoms else (Submodel(_GAMMA, {POWER: power_level(1.9)}, limit=True),)
    ),
    degeneracy=Degeneracy(
        POWER,
        LEAST_POWER + 3,
        "the likelihood is unbounded as the power goes to 1, since the amounts are multiples of one size; "
        "model how many with `counts`",
    ),
    restarts=({POWER: power_level(1.5)},),
    link="log",
    description="a Poisson number of gamma claims; variance φμ^power, with a log link for the mean",
)
# Covariates and exposure move μ and θ together, so only their ratio is a constant.
_INVERSE_GAUSSIAN = replace(
    loss_models.INVERSE_GAUSSIAN, parameters=(_MEAN, Parameter("theta_over_mu", VARIANCE, NEGATIVE_LOG))
)
_SIZES = (loss_models.GAMMA, loss_models.LOGNORMAL, loss_models.WEIBULL, _INVERSE_GAUSSIAN)
_HURDLES = {f"hurdle_{size.name}": size for size in _SIZES}
_NAMES = (_TWEEDIE.name, *_HURDLES)


@cache
def _positive(size: Family, sloped: bool) -> Family:
    """A loss family for the totals themselves, which is a hurdle's limit where there are no zeros."""
    slope = (Parameter("log_exposure", EXPOSURE_SLOPE, IDENTITY, role="location"),) if sloped else ()
    return replace(
        size,
        kernel=amount_given_exposure(size.kernel, sloped),
        parameters=(*size.parameters, *slope),
        submodels=lambda _: tuple(
            replace(sub, family=_positive(sub.family, sloped)) for sub in _limits(size)
        ),
    )


@cache
def _hurdle(size: Family, sloped: bool) -> Family:
    positive = _positive(size, sloped)

    def submodels(setting: Setting) -> tuple[Submodel, ...]:
        if not setting.atoms:
            return (Submodel(positive, None, limit=True, identified=not setting.zero_terms),)
        return tuple(replace(sub, family=_hurdle(sub.family, sloped)) for sub in _limits(size))

    return replace(
        positive,
        name=f"hurdle_{size.name}",
        kernel=AmountHurdle(positive.kernel),
        parameters=(*positive.parameters, Parameter("p_positive", ZERO, LOGIT)),
        submodels=submodels,
        zero_part="hurdle",
        described_as_limit=False,
        description=f"logit for whether the amount is positive, then {size.name} for its size",
    )


def _limits(size: Family) -> list[Submodel]:
    return [sub for sub in size.submodels(Setting()) if sub.limit]


def _build(name: str, setting: Setting) -> Family:
    return (
        _hurdle(_HURDLES[name], setting.sized and not setting.size_aliased) if name in _HURDLES else _TWEEDIE
    )


def _defaults(setting: Setting) -> Sequence[str]:
    return _NAMES


def _refusal(family: Family, setting: Setting) -> str:
    return wrong_support(family, "semicontinuous")


CATALOGUE = Catalogue("semicontinuous", _NAMES, _build, _defaults, _refusal)
