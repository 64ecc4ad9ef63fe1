"""The families for shares by name. Which of them apply depends on whether exact 0s or 1s occur."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from icselect.families.catalogue import Catalogue, wrong_support
from icselect.families.counts.base import SPREAD
from icselect.families.derived import DerivedParameter
from icselect.families.family import Family, Setting
from icselect.families.kernels.kernel import LOCATION
from icselect.families.parameters import IDENTITY, LOGIT, NEGATIVE_LOG, Parameter
from icselect.families.proportions.ends import (
    AT_ONE,
    AT_ZERO,
    InflatedBeta,
    OrderedBeta,
    cut_at_one,
    log_odds_of_one,
)
from icselect.families.proportions.kernels import Beta, LogitNormal
from icselect.families.standard.location_scale import SCALE

_BETA = Family(
    "beta",
    Beta(),
    (Parameter("mu", LOCATION, LOGIT), Parameter("precision", SPREAD, NEGATIVE_LOG)),
    spread=SPREAD,
    link="logit",
    description="beta regression, for the logit of the mean; variance μ(1 − μ)/(1 + precision)",
)
_LOGIT_NORMAL = Family(
    "logit_normal",
    LogitNormal(),
    (Parameter("mu", LOCATION, IDENTITY), Parameter("sigma", SCALE)),
    spread=SCALE,
    link="logit",
    description="least squares on the log odds; the terms act on the logit of the median",
)
_BOTH = {AT_ZERO: 1.0, AT_ONE: 1.0}
_WITHOUT_ENDS, _WITH_ENDS = ("beta", "logit_normal"), ("inflated_beta", "ordered_beta")


def _inflated_beta(ends: tuple[float, ...]) -> Family:
    masses = {0.0: Parameter("mass_zero", AT_ZERO, LOGIT), 1.0: Parameter("mass_one", AT_ONE, LOGIT)}
    if len(ends) == 2:
        masses[1.0] = DerivedParameter("mass_one", _BOTH, LOGIT, function=log_odds_of_one)
    return replace(
        _BETA,
        name="inflated_beta",
        kernel=InflatedBeta(ends) if ends else _BETA.kernel,
        parameters=(*_BETA.parameters, *(masses[end] for end in ends)),
        description="beta, with a constant chance of an exact 0 and of an exact 1",
    )


def _ordered_beta(ends: tuple[float, ...]) -> Family:
    cuts = {0.0: Parameter("cut_zero", AT_ZERO, IDENTITY), 1.0: Parameter("cut_one", AT_ONE, IDENTITY)}
    if len(ends) == 2:
        cuts[1.0] = DerivedParameter("cut_one", _BOTH, IDENTITY, function=cut_at_one)
    return replace(
        _BETA,
        name="ordered_beta",
        kernel=OrderedBeta(ends) if ends else _BETA.kernel,
        parameters=(*_BETA.parameters, *(cuts[end] for end in ends)),
        description="beta, whose terms also move the chances of an exact 0 and of an exact 1",
    )


@cache
def _by_name(ends: tuple[float, ...]) -> dict[str, Family]:
    plain = [_BETA, _LOGIT_NORMAL]
    if ends:
        reason = (
            f"it gives no chance to an exact {' or '.join(f'{end:g}' for end in ends)}, which the data hold; "
            f"{' and '.join(_WITH_ENDS)} do"
        )
        plain = [replace(family, unavailable=reason) for family in plain]
    return {family.name: family for family in (*plain, _inflated_beta(ends), _ordered_beta(ends))}


def _build(name: str, setting: Setting) -> Family:
    return _by_name(setting.atoms)[name]


def _defaults(setting: Setting) -> Sequence[str]:
    return _WITH_ENDS if setting.atoms else _WITHOUT_ENDS


def _refusal(family: Family, setting: Setting) -> str:
    return wrong_support(family, "proportions")


CATALOGUE = Catalogue(
    "proportions", _WITHOUT_ENDS + _WITH_ENDS, _build, _defaults, _refusal, usable=_defaults
)
