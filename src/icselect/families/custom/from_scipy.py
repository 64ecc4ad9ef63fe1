"""A family from a SciPy distribution, whose support and ranges of shapes are found by trial."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from icselect.errors import InputError, did_you_mean
from icselect.families.custom.declaration import ParameterKind, define, link_of
from icselect.families.custom.kernel import Functions

if TYPE_CHECKING:
    from icselect.families.family import Family

PERIODIC = (
    "its density repeats in every turn of the circle, so over the line it does not add up to 1. For values "
    "within one turn, use scipy.stats.vonmises_line."
)


def is_periodic(distribution: Any) -> bool:
    """Whether this is SciPy's von Mises on the circle, which claims the whole line as its support."""
    from scipy import stats

    return isinstance(distribution, type(stats.vonmises)) and bool(np.isinf(distribution.b))


@np.errstate(all="ignore")
def from_scipy(
    cls: type[Family],
    distribution: Any,
    name: str | None,
    parameters: Mapping[str, ParameterKind],
    spread: str | None,
    start: Mapping[str, float],
) -> Family:
    """See `Family.from_scipy`."""
    from scipy import stats

    if not isinstance(distribution, stats.rv_continuous | stats.rv_discrete):
        raise InputError(
            "Family.from_scipy takes an unfrozen distribution, such as scipy.stats.fatiguelife. "
            "Hold a parameter with .fix()."
        )
    if is_periodic(distribution):
        raise InputError(f"{distribution.name} cannot be a family: {PERIODIC}")
    shapes = _shapes(distribution)
    for given in parameters:
        if given not in shapes:
            raise InputError(f"{distribution.name} has no shape {given!r}.{did_you_mean(given, shapes)}")
    kinds: dict[str, ParameterKind] = {**shapes, **parameters}
    trial = {
        shape: start.get(shape, float(link_of(shape, kinds[shape]).to_parameter(0.5))) for shape in kinds
    }
    lowest = distribution.support(**trial)[0]
    if isinstance(distribution, stats.rv_discrete):
        if lowest < 0:
            raise InputError(f"{distribution.name} takes negative values, so it cannot describe counts.")
        support, density = "counts", distribution.logpmf
        if not {"scale", "location"} & set(kinds.values()):
            kinds |= _proportional_to_mean(distribution, kinds, trial)
    else:
        support, density = "real" if lowest < 0 else "positive", distribution.logpdf
        kinds |= {"loc": "location", "scale": "scale"} if lowest < 0 else {"scale": "scale"}
    functions = Functions(density, distribution.logsf, distribution.logcdf)
    return define(cls, name or distribution.name, functions, kinds, support, spread, start)


def _shapes(distribution: Any) -> dict[str, ParameterKind]:
    """The range of each shape, found by asking at which values the distribution exists."""
    names = (distribution.shapes or "").replace(",", " ").split()

    def exists(name: str, value: float) -> bool:
        trials = ({**dict.fromkeys(names, other), name: value} for other in (0.5, 1.5, 40.5, 2.0))
        return any(not np.isnan(distribution.support(**trial)[0]) for trial in trials)

    def kind(name: str) -> ParameterKind:
        low = next(
            (
                end
                for end, at in ((-np.inf, -30.5), (-1.0, -0.5), (0.0, 0.25), (1.0, 1.25))
                if exists(name, at)
            ),
            None,
        )
        if low is None:
            raise InputError(
                f"The shape {name} of {distribution.name} is a whole number, which cannot be estimated."
            )
        return low, np.inf if exists(name, 30.5) else 1.0

    return {name: kind(name) for name in names}


def _proportional_to_mean(
    distribution: Any, kinds: Mapping[str, ParameterKind], trial: Mapping[str, float]
) -> dict[str, ParameterKind]:
    """The first shape that multiplies the mean, as covariates and exposure must."""
    for shape, kind in kinds.items():
        if kind == (0.0, np.inf):
            mean, doubled = (distribution.mean(**{**trial, shape: by * trial[shape]}) for by in (1, 2))
            if np.isfinite(mean) and np.isclose(doubled, 2 * mean):
                return {shape: "scale"}
    return {}
