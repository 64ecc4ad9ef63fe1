"""Limits that lie outside the catalogue, and the starts that lead from a limit back inside a family."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache, partial

import numpy as np

from icselect.families.family import Family, Setting, Start, Submodel
from icselect.families.kernels.kernel import BLUR, LOCATION, SHARPNESS
from icselect.families.kernels.restricted import Restricted
from icselect.families.numerics.jet import Jet, Value
from icselect.families.parameters import LOG, Parameter
from icselect.families.severity import kernels
from icselect.families.severity.kernels import ALPHA, TAU, THETA, power
from icselect.families.severity.power_law import PowerLaw
from icselect.families.standard.base import LEFT, RIGHT, Mirrored
from icselect.families.standard.gamma import Q
from icselect.families.standard.inverse_gaussian import VARIANCE
from icselect.families.standard.kinked import SKEW, Exponential, Laplace, LogEndpoint
from icselect.families.standard.location_scale import SCALE, LocationScale

# Inside a truncation window, a shape of exp(−80) cannot be told from 0, however small the scale beside it.
VANISHED = 80.0
_WINDOW = {LEFT: "above the deductible", RIGHT: "below the truncation point"}


def limit(family: Family, start: Start | None = None, dispersed: bool = True) -> Submodel:
    return Submodel(family, start, limit=True, dispersed=dispersed)


def when(condition: bool, *submodels: Submodel) -> tuple[Submodel, ...]:
    return submodels if condition else ()


def is_truncated(setting: Setting, side: str) -> bool:
    return setting.truncated_below if side == LEFT else setting.truncated_above


# Power laws over the whole truncation window: the body of the distribution has left the data behind.

_POWER_LAWS = {
    LEFT: Family(
        "single_pareto",
        PowerLaw(falling=True),
        (power("alpha"),),
        spread=SCALE,
        ground_up=False,
        described_as_limit=True,
        description="a single-parameter Pareto that starts at the deductible",
    ),
    RIGHT: Family(
        "power_function",
        PowerLaw(falling=False),
        (power("tau"),),
        spread=SCALE,
        ground_up=False,
        described_as_limit=True,
        description="a power function that ends at the truncation point",
    ),
}


def power_law(setting: Setting, side: str, dispersed: bool = True) -> tuple[Submodel, ...]:
    return when(is_truncated(setting, side), limit(_POWER_LAWS[side], dispersed=dispersed))


@cache
def _fixed_power_law(side: str, exponent: float) -> Family:
    law = _POWER_LAWS[side]
    words = f"{law.description}, with {law.parameters[0].name} = {exponent:g}"
    return replace(law, fixed={SCALE: -np.log(exponent)}, spread=None, description=words)


def fixed_power_law(setting: Setting, side: str, exponent: float) -> tuple[Submodel, ...]:
    return when(is_truncated(setting, side), limit(_fixed_power_law(side, exponent)))


def _exponent_from_location(sign: float, linear: bool, eta: Mapping[str, Jet]) -> dict[str, Jet]:
    location = eta[LOCATION] * sign
    return {SCALE: -(-location).log1p() if linear else location}


@cache
def _power_law_by_row(side: str, linear: bool) -> Family:
    law, eta = _POWER_LAWS[side], "-η" if side == LEFT else "η"
    exponent = f"1 + ({eta})" if linear else f"exp({eta})"
    words = f"{law.description}, whose exponent is {exponent} for the linear predictor η"
    kernel = Restricted(law.kernel, (LOCATION,), partial(_exponent_from_location, _sign(side), linear))
    return Family(
        law.name,
        kernel,
        (),
        ground_up=False,
        described_as_limit=True,
        description=words,
        submodels=lambda _: (Submodel(law, None),),
    )


def power_law_by_row(setting: Setting, side: str, linear: bool = False) -> tuple[Submodel, ...]:
    """As a Weibull or lognormal flattens, its covariates move from the scale to the exponent."""
    plain = power_law(setting, side, dispersed=linear)
    by_row = bool(plain) and setting.varying_location and not setting.offset
    return (*plain, *when(by_row, limit(_power_law_by_row(side, linear))))


# Power laws that start or turn at a point among the data: the scale of a transformed beta has vanished.

_WALLS = {RIGHT: LogEndpoint(Exponential()), LEFT: LogEndpoint(Mirrored(Exponential()))}
_LOG_UNIFORM = {
    side: Family(
        "log_uniform",
        _WALLS[side],
        (THETA,),
        fixed={SCALE: VANISHED, BLUR: 0.0},
        ground_up=False,
        described_as_limit=True,
        description=f"a density of 1/x between {ends}",
    )
    for side, ends in ((LEFT, "the deductible and theta"), (RIGHT, "theta and the truncation point"))
}


def log_uniform(setting: Setting, side: str) -> tuple[Submodel, ...]:
    return when(is_truncated(setting, side), limit(_LOG_UNIFORM[side]))


PARETO_FROM_SMALLEST = Family(
    "single_pareto",
    _WALLS[RIGHT],
    (power("alpha"), THETA),
    fixed={BLUR: 0.0},
    spread=SCALE,
    submodels=lambda setting: log_uniform(setting, RIGHT),
    described_as_limit=True,
    description="a single-parameter Pareto that starts at the smallest loss",
)
POWER_TO_LARGEST = Family(
    "power_function",
    _WALLS[LEFT],
    (power("tau"), THETA),
    fixed={BLUR: 0.0},
    spread=SCALE,
    submodels=lambda setting: log_uniform(setting, LEFT),
    described_as_limit=True,
    description="a power function, under which no loss can exceed theta",
)
FLAT_THEN_PARETO = {
    side: Family(
        "double_pareto",
        LocationScale(standard, logarithmic=True),
        (power(parameter), THETA),
        fixed={SKEW: -VANISHED, BLUR: 0.0},
        spread=SCALE,
        submodels=lambda setting, side=side: (*power_law(setting, side), *log_uniform(setting, side)),  # type: ignore[misc]
        ground_up=False,
        described_as_limit=True,
        description=f"a double Pareto {_WINDOW[side]}, with density 1/x on that side of its kink",
    )
    for side, standard, parameter in ((LEFT, Laplace(), "alpha"), (RIGHT, Mirrored(Laplace()), "tau"))
}
DOUBLE_PARETO = Family(
    "double_pareto",
    LocationScale(Laplace(), logarithmic=True),
    (power("alpha"), Parameter("tau", {SKEW: 1.0, SCALE: -1.0}, LOG), THETA),
    fixed={BLUR: 0.0},
    spread=SCALE,
    submodels=lambda setting: (
        limit(PARETO_FROM_SMALLEST),
        limit(POWER_TO_LARGEST),
        *(limit(FLAT_THEN_PARETO[side]) for side in (LEFT, RIGHT) if is_truncated(setting, side)),
    ),
    # With covariates this is quantile regression, and each quantile can hold a maximum.
    restarts=tuple({SKEW: skew} for skew in np.linspace(-2.4, 2.4, 13).tolist() if abs(skew) > 0.1),
    described_as_limit=True,
    description="a double Pareto: two power laws that meet in a kink at theta",
)


# A shape that has vanished. Infinite mass would lie outside the window, so truncation is what allows it.


@cache
def _vanished(family: Family, side: str) -> Family:
    shape = next(parameter for parameter in family.parameters if parameter.predictor == side)
    name = f"{family.name} with {shape.name} = 0 {_WINDOW[side]}"

    def submodels(setting: Setting) -> tuple[Submodel, ...]:
        """Those of the family in which the same shape is free to vanish, and the limits of a free scale."""
        found = [
            replace(inner, family=_vanished(inner.family, side))
            for inner in family.submodels(setting)
            if side in inner.family.free and inner.family.ground_up
        ]
        if family.kernel is kernels.BETA and {SCALE, LEFT, RIGHT} <= set(family.free):
            found += [
                limit(_vanished(TRANSFORMED_GAMMA[side], side), leaving_gamma(side), dispersed=False),
                limit(FLAT_THEN_PARETO[side], leaving_wall(RIGHT if side == LEFT else LEFT)),
            ]
        # Beyond its body, a tail of the beta kernel is a power law; that of the gamma only as it flattens.
        beta, scaled = family.kernel is kernels.BETA, SCALE in family.free
        if scaled:
            found += log_uniform(setting, side)
        if scaled or (beta and {LEFT, RIGHT} <= set(family.free)):
            return (*found, *power_law(setting, side, dispersed=beta))
        return (*found, *(fixed_power_law(setting, side, 1.0) if beta else ()))

    return replace(
        family,
        name=name,
        parameters=tuple(parameter for parameter in family.parameters if parameter is not shape),
        fixed={**family.fixed, side: VANISHED},
        spread=None if family.spread == side else family.spread,
        submodels=submodels,
        restarts=(),
        ground_up=False,
        description=f"{'an' if name[0] == 'i' else 'a'} {name}",
    )


def vanished(setting: Setting, family: Family, *sides: str) -> tuple[Submodel, ...]:
    return tuple(limit(_vanished(family, side), {side: 3.0}) for side in sides if is_truncated(setting, side))


TRANSFORMED_GAMMA = {
    LEFT: Family("transformed_gamma", kernels.GAMMA, (replace(TAU, name="alpha"), power("tau"), THETA)),
    RIGHT: Family("inverse_transformed_gamma", kernels.INVERSE_GAMMA, (ALPHA, power("tau"), THETA)),
}


def vanished_transformed_gamma(setting: Setting) -> tuple[Submodel, ...]:
    """The same limits, seen from Prentice's form."""
    return tuple(
        limit(_vanished(TRANSFORMED_GAMMA[side], side), to_prentice(side, shape=2.0))
        for side in (LEFT, RIGHT)
        if is_truncated(setting, side)
    )


# The two ends of the inverse Gaussian.


def _without_left_wall(eta: Mapping[str, Jet]) -> dict[str, Jet]:
    return {**eta, LOCATION: eta[LOCATION] - (VANISHED + np.log(2)), VARIANCE: Jet(VANISHED)}


LEVY = Family(
    "inverse_gamma with alpha = 1/2",
    kernels.INVERSE_GAMMA,
    (THETA,),
    fixed={SCALE: 0.0, RIGHT: np.log(2)},
    submodels=lambda setting: fixed_power_law(setting, LEFT, 0.5),
    described_as_limit=True,
    description="a Lévy distribution, the inverse gamma with alpha = 1/2, which has no mean",
)
GAMMA_MINUS_HALF = Family(
    "gamma with shape -1/2 above the deductible",
    Restricted(kernels.INVERSE_GAUSSIAN, (LOCATION, SCALE), _without_left_wall),
    (THETA,),
    fixed={SCALE: 0.0},
    submodels=lambda setting: fixed_power_law(setting, LEFT, 0.5),
    ground_up=False,
    described_as_limit=True,
    description="a gamma with shape -1/2 above the deductible",
)


# Starts: the intercepts of a larger family, from those of one that it contains.


def _sign(side: str) -> float:
    return 1.0 if side == LEFT else -1.0


def leaving_gamma(side: str) -> Start:
    """A beta kernel with its other shape at e² is near to the gamma kernel whose shape is on `side`."""
    other = RIGHT if side == LEFT else LEFT
    return lambda eta: {other: -2.0, LOCATION: eta[LOCATION] + 2 * _sign(side) * np.exp(eta[SCALE])}


def leaving_wall(tail: str) -> Start:
    """A beta kernel with a small scale, and the same rate in `tail`."""
    return lambda eta: {tail: eta[SHARPNESS], SCALE: eta[SCALE] - eta[SHARPNESS]}


def leaving_double_pareto(eta: Mapping[str, Value]) -> dict[str, Value]:
    sharpness = eta[SHARPNESS]
    return {RIGHT: sharpness, LEFT: sharpness - np.clip(eta[SKEW], -4, 4), SCALE: eta[SCALE] - sharpness}


def leaving_prentice(eta: Mapping[str, Value]) -> dict[str, Value]:
    """Prentice's (1975) generalized F with P = 0.1, where P = 0 is the generalized gamma."""
    q = np.sinh(eta[Q])
    delta = np.sqrt(q * q + 0.2)
    left, right = np.log(delta * (delta + q) / 2), np.log(delta * (delta - q) / 2)
    scale = eta[SCALE] - np.log(delta)
    return {LEFT: left, RIGHT: right, SCALE: scale, LOCATION: eta[LOCATION] + np.exp(scale) * (left - right)}


def to_prentice(side: str, shape: float | None = None) -> Start:
    def start(eta: Mapping[str, Value]) -> dict[str, Value]:
        log_inverse_k = eta[side] if shape is None else shape
        return {
            Q: _sign(side) * np.arcsinh(np.exp(log_inverse_k / 2)),
            SCALE: eta[SCALE] + log_inverse_k / 2,
            LOCATION: eta[LOCATION] - _sign(side) * np.exp(eta[SCALE]) * log_inverse_k,
        }

    return start


def wall_to_prentice(sign: float) -> Start:
    def start(eta: Mapping[str, Value]) -> dict[str, Value]:
        log_q = eta[SHARPNESS] / 2
        # The wall stands 2σ log|q| / |q| short of μ.
        inward = -sign * eta[SHARPNESS] * np.exp(eta[SCALE] - eta[SHARPNESS])
        return {
            Q: sign * np.arcsinh(np.exp(log_q)),
            SCALE: eta[SCALE] - log_q,
            LOCATION: eta[LOCATION] + inward,
        }

    return start
