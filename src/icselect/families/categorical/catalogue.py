"""The families for categories by name. Each is made for the categories that occur."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from itertools import pairwise

from icselect.errors import InputError
from icselect.families.catalogue import Catalogue, wrong_support
from icselect.families.categorical.multinomial import Multinomial
from icselect.families.categorical.ordered import FIRST_CUT, Cumulative
from icselect.families.derived import DerivedParameter
from icselect.families.family import Family, LinkName, Setting
from icselect.families.kernels.kernel import LOCATION
from icselect.families.numerics.jet import Jet
from icselect.families.parameters import IDENTITY, Parameter
from icselect.families.standard.base import Standard
from icselect.families.standard.beta import LogitBeta
from icselect.families.standard.gamma import LogGamma
from icselect.families.standard.normal import Normal

Occurring = tuple[tuple[int, str], ...]  # each category's code and label

_ORDERED: dict[str, tuple[Standard, LinkName, str]] = {
    "ordered_logit": (
        LogitBeta(),
        "logit",
        "proportional odds of a higher category",
    ),
    "ordered_probit": (Normal(), "probit", "cuts in a normal variable, whose mean the terms move"),
    "ordered_cloglog": (LogGamma(), "inverse_hazard", "proportional hazards of stopping at each category"),
}
_MULTINOMIAL = "multinomial"
_LISTED: Occurring = ((0, "first"), (1, "second"), (2, "third"))  # stand in where there are no data


def _cut(gaps: Sequence[str], eta: Mapping[str, Jet]) -> Jet:
    return sum((eta[gap].exp() for gap in gaps), eta[FIRST_CUT] - eta[LOCATION])


@lru_cache(maxsize=64)
def _ordered(name: str, occurring: Occurring, intercept: bool) -> Family:
    (standard, link, description), (codes, labels) = _ORDERED[name], zip(*occurring, strict=True)
    kernel = Cumulative(codes, standard)
    cuts: list[Parameter] = [
        DerivedParameter(
            f"{below}|{above}",
            dict.fromkeys((LOCATION, FIRST_CUT, *kernel.gaps[:place]), 1.0),
            IDENTITY,
            function=partial(_cut, kernel.gaps[:place]),
        )
        for place, (below, above) in enumerate(pairwise(labels))
    ]
    fixed = {FIRST_CUT: 0.0} if intercept else {}
    return Family(
        name, kernel, tuple(cuts), fixed, link=link, absorbs_intercept=True, description=description
    )


@lru_cache(maxsize=64)
def _multinomial(occurring: Occurring, offset: bool) -> Family:
    codes, labels = zip(*occurring, strict=True)
    description = "multinomial logit; each category has its own log odds against the first"
    family = Family(_MULTINOMIAL, Multinomial(codes, labels), (), link="logit", description=description)
    return replace(family, unavailable="it has no single predictor to take an offset") if offset else family


def _build(name: str, setting: Setting) -> Family:
    occurring = setting.categories or _LISTED
    if name == _MULTINOMIAL:
        return _multinomial(occurring, setting.offset)
    if len(setting.categories) > 2 and not setting.ordered:
        labels = [label for _, label in occurring]
        raise InputError(
            f"{name} needs the categories in order, and their spelling shows none. List them from lowest to "
            f"highest as `order`. They are {', '.join(map(repr, labels))}."
        )
    return _ordered(name, occurring, setting.intercept)


def _defaults(setting: Setting) -> Sequence[str]:
    return (*_ORDERED, _MULTINOMIAL) if setting.ordered or not setting.categories else (_MULTINOMIAL,)


def _refusal(family: Family, setting: Setting) -> str:
    return wrong_support(family, "categorical")


CATALOGUE = Catalogue(
    "categorical",
    (*_ORDERED, _MULTINOMIAL),
    _build,
    _defaults,
    _refusal,
    usable=_defaults,
    for_effects=tuple(_ORDERED),
)
