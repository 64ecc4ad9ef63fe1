"""Mixtures of exponentials and of lognormals, with their components reported in ascending order."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache, partial

import numpy as np

from icselect.errors import InputError
from icselect.families.family import Family, Setting, Submodel
from icselect.families.kernels.kernel import LOCATION
from icselect.families.numerics.jet import Value
from icselect.families.parameters import IDENTITY, LOG, LOGIT, Link, Parameter
from icselect.families.severity import kernels
from icselect.families.severity.loss_models import EXPONENTIAL, LOGNORMAL
from icselect.families.severity.mixture_kernel import (
    LARGEST_SIGMA_RATIO,
    ODDS,
    SHIFT,
    STRETCH,
    Mixture,
)
from icselect.families.severity.mixture_starts import TRIAL, Guess, trials
from icselect.families.standard.location_scale import SCALE

MOST_COMPONENTS = {"mixed_exponential": 8, "mixed_lognormal": 4}
_VANISHED = 1e-4  # a slope, as a share of the largest


@dataclass(frozen=True)
class ComponentParameter(Parameter):
    """The location, scale or weight of the component that is at `place` when they are sorted by location."""

    kernel: Mixture = field(kw_only=True)
    kind: str = field(kw_only=True)
    place: int = field(kw_only=True)
    sorts: bool = field(default=True, kw_only=True)
    linear = False

    def near(self, intercepts: Mapping[str, Value]) -> Parameter:
        at = {name: np.ravel(intercepts.get(name, 0.0))[0] for name in self.kernel.predictors}
        with np.errstate(all="ignore"):
            components = self.kernel.components(at, self.kernel.predictors)
            if self.sorts:
                components.sort(key=lambda component: (component.location.value, component.scale.value))
            own = components[self.place]
            log_odds = own.log_weight - own.log_weight.log1mexp()
        jet = {SHIFT: own.location, STRETCH: own.scale, ODDS: log_odds}[self.kind]
        # Beside a bound the slopes vanish. Their size goes into the link, so that the direction still shows.
        size = max(map(abs, jet.d.values()), default=0.0) or 1.0
        # A predictor that has run off to a bound no longer moves the parameter, which stays finite.
        slopes = {name: float(slope) for name, slope in jet.d.items() if abs(slope) > _VANISHED * size}
        weights = {name: slope / size for name, slope in slopes.items()} or dict.fromkeys(self.weights, 0.0)
        offset, link = float(jet.value - sum(at[name] * slope for name, slope in slopes.items())), self.link
        moved = Link(
            lambda eta: link.to_parameter(size * eta + offset),
            lambda value: (link.to_predictor(value) - offset) / size,
            lambda eta: size * link.slope(size * eta + offset),
        )
        return Parameter(self.name, weights, moved)

    def labelled(self) -> Parameter:
        unsorted = replace(self, sorts=False)
        return unsorted.near({}) if self.kind == SHIFT else unsorted

    def held(self, family: Family, level: float) -> Family:
        value = float(LOGIT.to_parameter(level)) if self.kind == ODDS else level
        kernel = replace(self.kernel, given=(*self.kernel.given, (self.kind, self.place, value)))
        weights = kernel.known(ODDS)
        if len(weights) == kernel.count or sum(weights.values()) >= 1:
            raise InputError("The weights of a mixture add up to 1: leave one free, with a share for it.")
        return replace(
            family,
            kernel=kernel,
            parameters=tuple(parameter.labelled() for parameter in _parameters(kernel)),
            fixed=dict.fromkeys(kernel.unused, 0.0),
            spread=None if kernel.known(STRETCH) else family.spread,
            submodels=lambda _: (),
        )


def _parameters(kernel: Mixture) -> tuple[Parameter, ...]:
    if kernel.scaled:
        kinds = [("mu", LOCATION, IDENTITY, SHIFT), ("sigma", SCALE, LOG, STRETCH)]
    else:
        kinds = [("theta", LOCATION, LOG, SHIFT)]
    return tuple(
        ComponentParameter(f"{name}_{place + 1}", predictor, link, kernel=kernel, kind=kind, place=place)
        for place in range(kernel.count)
        for name, predictor, link, kind in (*kinds, ("weight", kernel.names(ODDS)[0], LOGIT, ODDS))
    )


def _parts(family: Family, eta: Mapping[str, Value]) -> Guess:
    if isinstance(family.kernel, Mixture):
        return family.kernel.parts(eta)
    return eta[LOCATION][None], eta[SCALE][None], np.zeros((1, len(eta[LOCATION])))


# How a new component is drawn out of an old one: its shift in sigmas, its change of log scale, and its share.
_SPLITS = {
    False: ((-1.5, 0.0, 0.5), (2.0, 0.0, 0.1)),
    True: ((1.5, 0.0, 0.3), (-1.5, 0.0, 0.3), (0.0, 0.8, 0.2), (0.0, -1.2, 0.3)),
}


def _split(
    kernel: Mixture, smaller: Family, place: int, how: tuple[float, float, float], eta: Mapping[str, Value]
) -> dict[str, Value]:
    locations, scales, log_weights = _parts(smaller, eta)
    shift, stretch, share = how
    gap, old = shift * np.exp(scales[place]), (np.arange(len(locations)) == place)[:, None]
    locations = locations - old * share * gap
    return kernel.predictors_of(
        (
            np.vstack([locations, locations[place] + gap]),
            np.vstack([scales, scales[place] + stretch]),
            np.vstack([log_weights + old * np.log1p(-share), log_weights[place] + np.log(share)]),
        )
    )


def _relabelled(kernel: Mixture, source: Mixture, eta: Mapping[str, Value]) -> dict[str, Value]:
    return kernel.predictors_of(source.parts(eta))


@cache
def mixture(stem: str, count: int, pinned: bool = False) -> Family:
    """`pinned` gives the mixtures whose sigmas are as unequal as the restriction allows."""
    scaled = stem == "mixed_lognormal"
    if count == 1:
        return LOGNORMAL if scaled else EXPONENTIAL
    kernel = Mixture(kernels.NORMAL if scaled else kernels.GAMMA, count, scaled, pinned)
    smaller = mixture(stem, count - 1)

    def submodels(setting: Setting) -> tuple[Submodel, ...]:
        inside = [
            Submodel(smaller, partial(_split, kernel, smaller, place, how), limit=True, identified=False)
            for place in range(count - 1)
            for how in (_SPLITS[scaled][-2:] if pinned else _SPLITS[scaled])
        ]
        if scaled and not pinned:
            leaving = partial(_relabelled, kernel, replace(kernel, pinned=True))
            inside.append(Submodel(mixture(stem, count, True), leaving, limit=True))
        return tuple(inside)

    family = Family(
        f"{stem}_{count}",
        kernel,
        _parameters(kernel),
        spread=SCALE if scaled else None,
        submodels=submodels,
        restarts=tuple({TRIAL: float(trial)} for trial in range(1, trials(scaled))),
        description=f"{count} {stem.removeprefix('mixed_')}s with estimated weights; any count up to "
        f"{MOST_COMPONENTS[stem]}",
    )
    if not pinned:
        return family
    return replace(
        family,
        name=f"{family.name} at its bound on the sigmas",
        fixed={kernel.names(STRETCH)[0]: 1.0},
        described_as_limit=True,
        description=f"a mixture whose sigmas are as unequal as allowed ({LARGEST_SIGMA_RATIO:g} to 1 between "
        "two), which suggests a cluster of nearly equal losses",
    )
