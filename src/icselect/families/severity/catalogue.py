"""The loss families by name. Those that are fitted only on request load only then."""

from __future__ import annotations

import re
from collections.abc import Sequence

from icselect.errors import InputError
from icselect.families.catalogue import Catalogue, wrong_support
from icselect.families.family import Family, Setting
from icselect.families.severity.loss_models import FAMILIES

_DECLARED = {member.name: member for member in FAMILIES}
_DEFAULTS = (
    "exponential",
    "gamma",
    "weibull",
    "lognormal",
    "inverse_gaussian",
    "inverse_gamma",
    "inverse_weibull",
    "pareto",
    "loglogistic",
    "burr",
    "inverse_burr",
    "generalized_gamma",
)
_ON_REQUEST = (
    "single_pareto",
    "gpd",
    "mixed_exponential_2",
    "mixed_lognormal_2",
    "lognormal_pareto",
    "gompertz",
)
_MIXTURE = re.compile(r"(mixed_exponential|mixed_lognormal)_([1-9][0-9]{0,5})")
_AVERAGED = ("exponential", "gamma", "inverse_gaussian")  # whose averages stay in the family


def _build(name: str, setting: Setting) -> Family:
    if setting.sized:
        from icselect.families.severity.averages import averaged

        if name not in _AVERAGED:
            raise InputError(_not_for_averages(name))
        return averaged(_DECLARED[name])
    if name in _DECLARED:
        return _DECLARED[name]
    if match := _MIXTURE.fullmatch(name):
        from icselect.families.severity.mixtures import MOST_COMPONENTS, mixture

        stem, count = match[1], int(match[2])
        if not 2 <= count <= MOST_COMPONENTS[stem]:
            raise InputError(f"{stem} takes from 2 to {MOST_COMPONENTS[stem]} components, not {count}.")
        return mixture(stem, count)
    if name == "gompertz":
        from icselect.families.severity.gompertz import gompertz

        return gompertz(setting.magnitude)
    from icselect.families.severity import tails

    if name == "lognormal_pareto":
        return tails.lognormal_pareto(setting)
    return tails.gpd(setting) if name == "gpd" else tails.single_pareto(setting)


def _defaults(setting: Setting) -> Sequence[str]:
    return _AVERAGED if setting.sized else _DEFAULTS


def _usable(setting: Setting) -> Sequence[str]:
    return _AVERAGED if setting.sized else tuple(_DECLARED)


def _series(name: str) -> str:
    return f"{match[1]}_2" if (match := _MIXTURE.fullmatch(name)) else name


def _refusal(family: Family, setting: Setting) -> str | None:
    if not family.kernel.logarithmic:
        return wrong_support(family, "severity")
    return _not_for_averages(family.name) if setting.sized else None


def _not_for_averages(name: str) -> str:
    return (
        f"`mean_of` works with {', '.join(_AVERAGED)} only, whose averages stay in the family. "
        f"An average of {name} claims has no such form: leave it out of `families`."
    )


CATALOGUE = Catalogue(
    "severity",
    tuple(_DECLARED),
    _build,
    _defaults,
    _refusal,
    _ON_REQUEST,
    _series,
    _usable,
    for_effects=("exponential", "gamma", "weibull", "lognormal", "inverse_gaussian", "loglogistic"),
    for_few_rows=tuple(name for name in _DEFAULTS if len(_DECLARED[name].free) <= 2),
)
