"""Holding a family's parameters at given values."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from icselect.errors import InputError, did_you_mean
from icselect.families.kernels.kernel import LOCATION, SHARPNESS, Sketch
from icselect.families.kernels.restricted import Restricted
from icselect.families.numerics.jet import Jet
from icselect.families.parameters import Parameter

if TYPE_CHECKING:
    from icselect.families.family import Family, Setting, Submodel


def fix(family: Family, values: Mapping[str, Any]) -> Family:
    """See `Family.fix`."""
    if not values:
        return family
    if family.held:
        return fix(family.unfixed, {**family.held, **values})
    names = [parameter.name for parameter in family.parameters]
    for name in values:
        if name not in names:
            known = f"Its parameters are {', '.join(names)}." if names else "It has coefficients only."
            raise InputError(f"{family.name} has no parameter {name!r}.{did_you_mean(name, names)} {known}")
    held = replace(family, parameters=tuple(parameter.labelled() for parameter in family.parameters))
    # The simplest go first, so that a sum of predictors is solved for one that is still free.
    turn = {own.name: len(own.weights) * own.linear for own in held.parameters}
    for name in sorted(values, key=lambda name: (turn[name], name)):
        held = _fix_one(held, held.parameters[names.index(name)], values[name], family.name)
    shown = ", ".join(f"{name}={float(values[name]):.12g}" for name in names if name in values)
    return replace(held, name=f"{family.name}({shown})", base=family, held=dict(values)).made_by(
        fix, family, dict(values)
    )


def fixes_location(family: Family) -> list[str]:
    """The fixed parameters that covariates would have to move."""
    return [p.name for p in family.unfixed.parameters if p.name in family.held and LOCATION in p.weights]


def _fix_one(family: Family, parameter: Parameter, value: Any, owner: str) -> Family:
    subject = f"{parameter.name} of {owner}"
    if isinstance(value, bool) or not isinstance(value, Real):
        raise InputError(f"{subject} must be fixed at a number, not {value!r}.")
    with np.errstate(all="ignore"):
        level = float(parameter.link.to_predictor(np.float64(value)))
        low, high = np.sort(parameter.link.to_parameter(np.array([-np.inf, np.inf])))
    if not np.isfinite(level):
        raise InputError(f"{subject} cannot be {float(value):g}: it lies between {low:.3g} and {high:.3g}.")
    if parameter.integer and not float(value).is_integer():
        raise InputError(f"{subject} must be a whole number, not {float(value):g}.")
    if not parameter.linear:
        return parameter.held(family, level)
    weights = parameter.weights
    moving = [name for name in family.free if abs(weights.get(name, 0.0)) > 1e-12]
    if not moving:
        raise InputError(f"{subject} cannot be fixed: it is already settled by the data or by another value.")
    if len(moving) > 1:
        return _eliminated(family, moving[-1], weights, level)
    known = sum(weight * family.fixed.get(name, 0.0) for name, weight in weights.items())
    return _held(family, moving[0], (level - known) / weights[moving[0]])


@lru_cache(maxsize=256)
def _held(family: Family, predictor: str, level: float) -> Family:
    def submodels(setting: Setting) -> tuple[Submodel, ...]:
        kept = (_still_inside(inner, predictor, level) for inner in family.submodels(setting))
        return tuple(inner for inner in kept if inner is not None)

    return replace(
        family,
        fixed={**family.fixed, predictor: level},
        spread=None if family.spread == predictor else family.spread,
        submodels=submodels,
        restarts=tuple(restart for restart in family.restarts if predictor not in restart),
    )


def _still_inside(inner: Submodel, predictor: str, level: float) -> Submodel | None:
    """A predictor that the start carries over means the same in both families, so it is held in both.

    One that the start replaces has to move on the way to the submodel. An edge that is lost here because its
    predictors mean something else is still found by the solver, as a parameter with no finite estimate.
    """
    family, start = inner.family, inner.start
    if start is None:
        return None
    if callable(start):
        with np.errstate(all="ignore"):
            if predictor in start(dict.fromkeys((*family.kernel.predictors, SHARPNESS), np.ones(1))):
                return None
    elif predictor in start:
        return inner if not inner.limit and np.isclose(start[predictor], level, 0, 1e-12) else None
    if predictor in family.free:
        return replace(inner, family=_held(family, predictor, level))
    return inner if np.isclose(family.fixed.get(predictor, np.nan), level, 0, 1e-12) else None


@dataclass(frozen=True)
class _Eliminated(Restricted):
    """The predictor `pivot` stands for a weighted sum of the inner ones, so that the sum can be held."""

    pivot: str

    def start(self, sketch: Sketch, fixed: Mapping[str, float]) -> dict[str, float]:
        guess = self.kernel.start(sketch, {name: fixed[name] for name in fixed if name != self.pivot})
        return {name: value for name, value in guess.items() if name not in fixed}


def _solved(pivot: str, terms: Mapping[str, float], eta: Mapping[str, Jet]) -> dict[str, Jet]:
    return {**eta, pivot: sum((eta[name] * weight for name, weight in terms.items()), Jet(0.0))}


def _eliminated(family: Family, pivot: str, weights: Mapping[str, float], level: float) -> Family:
    terms = {name: (1.0 if name == pivot else -weight) / weights[pivot] for name, weight in weights.items()}

    def substituted(parameter: Parameter) -> Parameter:
        if pivot not in parameter.weights:
            return parameter
        own = dict(parameter.weights)
        share = own.pop(pivot)
        merged = {name: own.get(name, 0.0) + share * terms.get(name, 0.0) for name in own | terms}
        return replace(parameter, predictor={name: w for name, w in merged.items() if abs(w) > 1e-12})

    kernel = family.kernel
    changed = replace(
        family,
        kernel=_Eliminated(kernel, kernel.predictors, partial(_solved, pivot, terms), pivot),
        parameters=tuple(map(substituted, family.parameters)),
        submodels=lambda _: (),
    )
    return _held(changed, pivot, level)
