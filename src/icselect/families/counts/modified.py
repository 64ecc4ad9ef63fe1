"""The zero-inflated and hurdle form of a family, with what each contains."""

from __future__ import annotations

from dataclasses import replace
from functools import cache
from typing import cast

from icselect.families.counts.base import CountKernel
from icselect.families.counts.zeros import Hurdle, ZeroInflated
from icselect.families.family import Family, Setting, Submodel
from icselect.families.kernels.kernel import ZERO
from icselect.families.parameters import LOGIT, Parameter


@cache
def zero_inflated(base: Family) -> Family:
    def submodels(setting: Setting) -> tuple[Submodel, ...]:
        plain = Submodel(base, {ZERO: -3.0}, limit=True, identified=not setting.zero_terms)
        return (plain, *(replace(sub, family=zero_inflated(sub.family)) for sub in base.submodels(setting)))

    return replace(
        base,
        name=f"zero_inflated_{base.name}",
        kernel=ZeroInflated(cast(CountKernel, base.kernel)),
        parameters=(*base.parameters, Parameter("p_extra_zero", ZERO, LOGIT)),
        submodels=submodels,
        zero_part="zero_inflated",
        description=f"{base.name}, mixed with extra zeros",
    )


@cache
def hurdle(base: Family) -> Family:
    def submodels(setting: Setting) -> tuple[Submodel, ...]:
        inside = base.submodels(replace(setting, truncated_below=True))
        # The zero part can match the base only where the base's chance of a zero is the same in every row.
        varying = setting.varying_location or setting.sized or (setting.dispersion_terms and base.spread)
        plain = () if varying or not base.ground_up else (Submodel(base, None, incidental=True),)
        return (*plain, *(replace(sub, family=hurdle(sub.family)) for sub in inside))

    return replace(
        base,
        name=f"hurdle_{base.name}",
        kernel=Hurdle(cast(CountKernel, base.kernel)),
        parameters=(*base.parameters, Parameter("p_positive", ZERO, LOGIT)),
        submodels=submodels,
        ground_up=True,
        zero_part="hurdle",
        description=f"a logit for whether the count is positive, then {base.name} without its zeros",
    )
