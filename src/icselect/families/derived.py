"""A reported parameter that is a smooth function of several predictors."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np

from icselect.errors import InputError
from icselect.families.family import Family
from icselect.families.numerics.jet import Jet, Value, variable
from icselect.families.parameters import Link, Parameter

_VANISHED = 1e-7


@dataclass(frozen=True)
class DerivedParameter(Parameter):
    """`link` of `function` of the predictors that `predictor` names. Its errors are the delta method's."""

    function: Callable[[Mapping[str, Jet]], Jet] = field(kw_only=True)
    linear = False

    @np.errstate(all="ignore")
    def near(self, intercepts: Mapping[str, Value]) -> Parameter:
        at = {name: np.ravel(intercepts[name])[0] for name in self.weights}
        jet = self.function({name: variable(name, at, at) for name in at})
        # A predictor that has run off to a bound no longer moves the parameter, which stays finite.
        slopes = {name: float(jet.d.get(name, 0.0)) for name in at}
        slopes = {name: slope * (abs(slope) > _VANISHED) for name, slope in slopes.items()}
        offset, link = float(jet.value) - sum(at[name] * slopes[name] for name in at), self.link
        moved = Link(
            lambda eta: link.to_parameter(eta + offset),
            lambda value: link.to_predictor(value) - offset,
            lambda eta: link.slope(eta + offset),
        )
        return Parameter(self.name, slopes, moved)

    def held(self, family: Family, level: float) -> Family:
        raise InputError(f"{self.name} of {family.name} depends on other parameters, so it cannot be fixed.")
