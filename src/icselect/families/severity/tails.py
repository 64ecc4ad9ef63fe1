"""Families for large losses: the single-parameter Pareto, the gpd and the lognormal–Pareto splice."""

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache

import numpy as np

from icselect.families.family import Family, Setting, Submodel
from icselect.families.kernels.kernel import LOCATION
from icselect.families.kernels.shifted import Shifted
from icselect.families.numerics.jet import Jet, Value
from icselect.families.parameters import IDENTITY, Parameter
from icselect.families.severity import limits
from icselect.families.severity.excess import THRESHOLD, Excess
from icselect.families.severity.kernels import THETA
from icselect.families.severity.limits import limit, power_law
from icselect.families.severity.loss_models import EXPONENTIAL, LOGNORMAL
from icselect.families.standard.base import LEFT, RIGHT
from icselect.families.standard.generalized_pareto import FROM_MINUS_ONE, XI, LogGeneralizedPareto
from icselect.families.standard.location_scale import SCALE, LocationScale
from icselect.families.standard.spliced import NormalThenExponential


def _just_below(threshold: float) -> float:
    """Its logarithm, rounded down so that a loss equal to the threshold is never on the wrong side."""
    return float(np.nextafter(np.log(threshold), -np.inf))


def single_pareto(setting: Setting) -> Family:
    """Covariates act on θ, so with them it is estimated even above a deductible."""
    if setting.threshold > 0 and not (setting.varying_location or setting.offset):
        return _pareto_from(setting.threshold)
    return limits.PARETO_FROM_SMALLEST


@lru_cache(maxsize=64)
def _pareto_from(threshold: float) -> Family:
    family = limits.PARETO_FROM_SMALLEST
    return replace(
        family,
        fixed={**family.fixed, LOCATION: _just_below(threshold)},
        described_as_limit=True,
        description="a single-parameter Pareto that starts at the deductible",
    )


_SIGMA = Parameter("sigma", LOCATION)
_UNIFORM = replace(
    limits.POWER_TO_LARGEST,
    name="uniform",
    parameters=(_SIGMA,),
    fixed={**limits.POWER_TO_LARGEST.fixed, SCALE: 0.0},
    spread=None,
    described_as_limit=True,
    description="a uniform distribution that ends at the largest loss, at the least xi allowed, which is -1",
)
_GPD = Family(
    "gpd",
    LocationScale(LogGeneralizedPareto(), logarithmic=True),
    (Parameter("xi", XI, FROM_MINUS_ONE), _SIGMA),
    fixed={SCALE: 0.0},
    spread=XI,
    submodels=lambda _: (
        Submodel(EXPONENTIAL, {XI: 0.0}),
        limit(_UNIFORM, lambda eta: {XI: -1.0, LOCATION: eta[LOCATION] - 0.3}),
    ),
    restarts=({XI: np.log(2)},),
    description="the generalized Pareto of extreme-value theory, above the smallest deductible",
)


def gpd(setting: Setting) -> Family:
    return _above(_GPD, setting.threshold) if setting.threshold > 0 else _GPD


@lru_cache(maxsize=64)
def _above(family: Family, threshold: float) -> Family:
    return replace(
        family,
        kernel=Excess(family.kernel),
        parameters=(*family.parameters, Parameter("threshold", THRESHOLD)),
        fixed={**family.fixed, THRESHOLD: _just_below(threshold)},
        # The excess is not truncated, and a power of the loss itself is no limit of it.
        submodels=lambda _: tuple(
            replace(inner, family=_above(inner.family, threshold)) for inner in family.submodels(Setting())
        ),
    )


def _splice_two_sigmas_up(eta: Mapping[str, Value]) -> dict[str, Value]:
    return {RIGHT: -np.log(2), LOCATION: eta[LOCATION] + 2 * np.exp(eta[SCALE])}


def _narrow_body(eta: Mapping[str, Value]) -> dict[str, Value]:
    return {RIGHT: 2.5, SCALE: eta[SCALE] - 2.5, LOCATION: eta[LOCATION] + 0.1 * np.exp(eta[SCALE])}


_LOGNORMAL_PARETO = Family(
    "lognormal_pareto",
    LocationScale(NormalThenExponential(), logarithmic=True),
    (Parameter("alpha", {RIGHT: -1.0, SCALE: -1.0}), Parameter("sigma", SCALE), THETA),
    spread=SCALE,
    submodels=lambda setting: (
        limit(LOGNORMAL, _splice_two_sigmas_up),
        limit(limits.PARETO_FROM_SMALLEST, _narrow_body),
        *power_law(setting, LEFT),
    ),
    restarts=({RIGHT: 1.2}, {RIGHT: -0.5}, {RIGHT: -1.0}),
    description="lognormal up to an estimated theta, joined smoothly to a Pareto tail",
)


def _location_is_mu(eta: Mapping[str, Jet]) -> dict[str, Jet]:
    return {**eta, LOCATION: eta[LOCATION] + (eta[SCALE] - eta[RIGHT]).exp()}


_SPREAD_ABOUT_MU = replace(
    _LOGNORMAL_PARETO,
    kernel=Shifted(_LOGNORMAL_PARETO.kernel, _LOGNORMAL_PARETO.kernel.predictors, _location_is_mu),
    parameters=(*_LOGNORMAL_PARETO.parameters[:2], Parameter("mu", LOCATION, IDENTITY)),
    submodels=lambda setting: (
        limit(LOGNORMAL, {RIGHT: -np.log(2)}),
        *_LOGNORMAL_PARETO.submodels(setting)[1:],
    ),
)


def lognormal_pareto(setting: Setting) -> Family:
    """Spread about θ, rows would part without limit as θ recedes, and the lognormal would be no limit."""
    return _SPREAD_ABOUT_MU if setting.dispersion_terms else _LOGNORMAL_PARETO
