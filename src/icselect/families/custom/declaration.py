"""A user's own family, from their functions, checked as it is made."""

from __future__ import annotations

from collections.abc import Mapping
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from icselect.errors import InputError, did_you_mean
from icselect.families.custom.kernel import CustomKernel, Functions
from icselect.families.kernels.kernel import LOCATION, Predictors
from icselect.families.numerics.jet import Value
from icselect.families.parameters import IDENTITY, LOG, LOGIT, Link, Parameter

if TYPE_CHECKING:
    from icselect.families.family import Family

ParameterKind = str | tuple[float, float]

_SUPPORTS = ("positive", "real", "counts")
_RANGES = {
    "scale": (0.0, np.inf),
    "location": (-np.inf, np.inf),
    "positive": (0.0, np.inf),
    "real": (-np.inf, np.inf),
    "probability": (0.0, 1.0),
}


def define(
    cls: type[Family],
    name: str,
    functions: Functions,
    parameters: Mapping[str, ParameterKind],
    support: str,
    spread: str | None,
    start: Mapping[str, float],
) -> Family:
    """See `Family.define`, which hands over its class so that this module need not import it."""
    if not (isinstance(name, str) and name.strip()):
        raise InputError(f"A family's name must be text, not {name!r}.")
    if support not in _SUPPORTS:
        raise InputError(f"`support` must be one of {', '.join(_SUPPORTS)}, not {support!r}.")
    if not (isinstance(parameters, Mapping) and parameters and all(isinstance(p, str) for p in parameters)):
        raise InputError('`parameters` maps names to kinds, as in {"alpha": "positive", "theta": "scale"}.')
    for given in (*start, *([] if spread is None else [spread])):
        if given not in parameters:
            raise InputError(f"{name} has no parameter {given!r}.{did_you_mean(given, parameters)}")

    links = {parameter: link_of(parameter, kind) for parameter, kind in parameters.items()}
    centre, unit = _roles(name, parameters, support)
    if spread is not None and spread == centre:
        raise InputError(f"{spread} takes the formula's terms, so it cannot be the `spread` as well.")
    keys = {parameter: LOCATION if parameter == centre else f"_{parameter}" for parameter in parameters}
    kernel = CustomKernel(
        functions,
        {keys[parameter]: (parameter, link) for parameter, link in links.items()},
        support,
        None if unit is None else keys[unit],
        {keys[parameter]: _start(parameter, links[parameter], value) for parameter, value in start.items()},
    )
    _check(name, kernel)
    return cls(
        name,
        kernel,
        tuple(Parameter(parameter, keys[parameter], link) for parameter, link in links.items()),
        spread=keys.get(spread or unit or ""),
        restarts=tuple(
            {key: side} for key in keys.values() if key not in (LOCATION, kernel.unit) for side in (-1, 1)
        ),
        description="your own family",
        built_in=False,
    ).made_by(define, cls, name, functions, dict(parameters), support, spread, dict(start))


def _roles(name: str, parameters: Mapping[str, ParameterKind], support: str) -> tuple[str | None, str | None]:
    """The parameter that takes covariates and, on the real line, the scale."""
    scales, locations = (
        [p for p, kind in parameters.items() if kind == own] for own in ("scale", "location")
    )
    if support == "real":
        if len(scales) != 1 or len(locations) != 1:
            raise InputError(f'On the real line, {name} needs one "location" and one "scale" parameter.')
        return locations[0], scales[0]
    if len(scales + locations) > 1:
        raise InputError(f'Only one parameter of {name} can take covariates: mark one "scale" or "location".')
    return next(iter(scales + locations), None), None


def link_of(parameter: str, kind: ParameterKind) -> Link:
    ends = _RANGES.get(kind) if isinstance(kind, str) else kind
    numbers = isinstance(ends, tuple | list) and len(ends) == 2 and all(isinstance(end, Real) for end in ends)
    if ends is None or not numbers or not ends[0] < ends[1]:
        raise InputError(
            f"The kind of {parameter} must be {', '.join(_RANGES)} or (low, high), not {kind!r}."
        )
    low, high = ends
    if np.isfinite(high - low):
        moved = _Stretched("logit", low, high - low)
    elif np.isfinite(low) or np.isfinite(high):
        moved = _Stretched("log", low, 1.0) if np.isfinite(low) else _Stretched("log", high, -1.0)
    else:
        moved = _Stretched("identity", 0.0, 1.0)
    return Link(moved.to_parameter, moved.to_predictor, moved.slope)


class _Stretched:
    """A link whose parameter is moved and stretched. A class, since kernels must be picklable."""

    def __init__(self, link: str, base: float, width: float) -> None:
        self.link, self.base, self.width = link, base, width

    def to_parameter(self, eta: Value) -> Value:
        return self.base + self.width * _LINKS[self.link].to_parameter(eta)

    def to_predictor(self, value: Value) -> Value:
        return _LINKS[self.link].to_predictor((value - self.base) / self.width)

    def slope(self, eta: Value) -> Value:
        return self.width * _LINKS[self.link].slope(eta)


_LINKS = {"logit": LOGIT, "log": LOG, "identity": IDENTITY}


@np.errstate(all="ignore")
def _start(parameter: str, link: Link, value: Any) -> float:
    if not (isinstance(value, Real) and np.isfinite(level := link.to_predictor(np.float64(value)))):
        raise InputError(f"The start of {parameter} must be a number inside its range, not {value!r}.")
    return float(level)


@np.errstate(all="ignore")
def _check(name: str, kernel: CustomKernel) -> None:
    """At trial values, the functions must describe one distribution, with every constant."""
    # Unequal values, none of them 1, so that a missing constant or two swapped parameters show.
    eta = {key: 0.3 + 0.2 * place for place, key in enumerate(kernel.predictors)} | dict(kernel.starts)
    values = {own: float(link.to_parameter(eta[key])) for key, (own, link) in kernel.links.items()}
    at = ", ".join(f"{own} = {value:.4g}" for own, value in values.items())
    try:
        fault = _fault(kernel, eta)
    except Exception as error:  # the user's code may raise anything
        raise InputError(
            f"The functions of {name} raised {error!r} at {at}. Each is called as f(x, "
            f"{', '.join(f'{own}=...' for own in values)}) with NumPy arrays that broadcast."
        ) from error
    if fault:
        raise InputError(
            f"{name} is not a distribution at {at}: {fault} If those values are invalid, give `start`."
        )


def _fault(kernel: CustomKernel, eta: Predictors) -> str | None:
    y = kernel.inverse_tail(np.log([0.8, 0.45, 0.2]), eta, upper=True)
    sf = np.exp(kernel.log_sf(y, eta).value)
    lowest = -1.0 if kernel.discrete else -600.0 if kernel.logarithmic else -1e100
    at_lowest = np.exp(kernel.log_sf(np.array([lowest]), eta).value)
    falls = np.all(sf < [0.81, 0.46, 0.21]) and np.all(np.diff(y) >= 0) and np.isfinite(y).all()
    if not falls or abs(at_lowest - 1) > 1e-3:
        return f"its survival function does not fall from 1 to 0 over the support {kernel.support!r}."
    width = 1.0 if kernel.discrete else 1e-4 * (y[-1] - y[0])
    low = y - (1.0 if kernel.discrete else width / 2)
    fall = np.exp(kernel.log_sf(low, eta).value) - np.exp(kernel.log_sf(low + width, eta).value)
    ratio = np.exp(kernel.log_density(y, eta, kernel.predictors).value) * width / fall
    if not np.all(np.abs(ratio - 1) < 1e-3):
        return (
            f"its density is {ratio[1]:.4g} times what its survival function implies. Both must be "
            "logarithms, and the density must keep every constant."
        )
    if not np.allclose(np.exp(kernel.log_cdf(y, eta).value), 1 - sf, atol=1e-6):
        return "its distribution function and its survival function do not add up to 1."
    return None
