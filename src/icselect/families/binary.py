"""Successes in a known number of trials, each with chance F(location) for a standard variable's F."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import expit, ndtr

from icselect.arrays import Floats
from icselect.families.catalogue import Catalogue, wrong_support
from icselect.families.counts.base import SPREAD
from icselect.families.counts.beta_binomial import BetaBinomial
from icselect.families.counts.binomial import KnownTrials
from icselect.families.family import Family, LinkName, Setting, Submodel
from icselect.families.kernels.kernel import LOCATION, SIZE, Free, Predictors, Sketch
from icselect.families.kernels.restricted import Restricted
from icselect.families.numerics.gamma_functions import log_beta
from icselect.families.numerics.jet import Jet, Value, compose
from icselect.families.parameters import NEGATIVE_LOG, Parameter
from icselect.families.standard.base import LEFT, RIGHT, Standard, Z
from icselect.families.standard.beta import LogitBeta
from icselect.families.standard.gamma import LogGamma
from icselect.families.standard.normal import Normal

_UNIT_SHAPES = {LEFT: 0.0, RIGHT: 0.0}


def _log_chance(standard: Standard, location: Value, free: Free, success: bool) -> Jet:
    """With its derivatives in `Z`."""
    return standard.log_tail(np.asarray(location), _UNIT_SHAPES, (Z,) if free else (), upper=not success)


def _as_log_odds(standard: Standard, eta: Mapping[str, Jet]) -> dict[str, Jet]:
    location = eta[LOCATION]
    success, failure = (_log_chance(standard, location.value, location.d, side) for side in (True, False))
    log_odds = success - failure
    log_odds.value = np.minimum(log_odds.value, 1e200)  # the cloglog's overflow in a separated fit
    return {LOCATION: compose(log_odds, {Z: location}), SIZE: eta.get(SIZE, Jet(1.0))}


@dataclass(frozen=True)
class Bernoulli(Restricted):
    """The mass is written out, as it is the hot path. The rest is the binomial's, at the same log odds."""

    standard: Standard
    symmetric: bool
    inverse_link: Callable[[Value], Value]  # the standard variable's F in closed form, which is quicker
    discrete = True

    def log_density(self, y: Floats, eta: Predictors, free: Free = ()) -> Jet:
        location = eta[LOCATION]
        if self.symmetric and SIZE not in eta:  # a failure at η is a success at −η
            slope = 2 * y - 1
            jet = _log_chance(self.standard, slope * location, free, success=True)
        else:
            slope, trials = np.ones(()), eta.get(SIZE, 1.0)
            jet = _times(y, _log_chance(self.standard, location, free, success=True))
            jet += _times(trials - y, _log_chance(self.standard, location, free, success=False))
            if SIZE in eta:
                jet.value = jet.value - np.log1p(trials) - log_beta(y + 1, trials - y + 1)
        value = np.where(y <= eta.get(SIZE, 1.0), jet.value, -np.inf)
        if not free:
            return Jet(value)
        return Jet(value, {LOCATION: slope * jet.d[Z]}, {(LOCATION, LOCATION): jet.dd[Z, Z]})

    def mean(self, eta: Predictors) -> Value:
        return eta.get(SIZE, 1.0) * self.inverse_link(eta[LOCATION])

    def start(self, sketch: Sketch, fixed: Mapping[str, float]) -> dict[str, float]:
        chance = np.clip(sketch.mean / sketch.mean_size, 1e-8, 1 - 1e-8)
        location = self.standard.inverse_tail(np.log(chance), _UNIT_SHAPES, upper=False)
        return {LOCATION: float(location - np.log(sketch.mean_exposure))}


def _times(count: Value, jet: Jet) -> Jet:
    """An outcome that did not occur contributes nothing, even where its chance has underflowed."""
    return jet.map(lambda term: np.where(count > 0, count * term, 0.0))


def _inverse_cloglog(location: Value) -> Value:
    return -np.expm1(-np.exp(location))


def _binary(
    name: LinkName,
    standard: Standard,
    symmetric: bool,
    inverse_link: Callable[[Value], Value],
    description: str,
) -> Family:
    kernel = Bernoulli(
        KnownTrials(), (LOCATION,), partial(_as_log_odds, standard), standard, symmetric, inverse_link
    )
    return Family(name, kernel, (), description=description, link=name)


_FAMILIES = (
    _binary("logit", LogitBeta(), True, expit, "logistic regression; coefficients are log odds ratios"),
    _binary("probit", Normal(), True, ndtr, "the chance of a success is the normal distribution function"),
    _binary(
        "cloglog",
        LogGamma(),
        False,
        _inverse_cloglog,
        "complementary log-log; coefficients are log hazard ratios",
    ),
)
_BETA_BINOMIAL = Family(
    "beta_binomial",
    BetaBinomial(),
    (Parameter("precision", SPREAD, NEGATIVE_LOG),),
    spread=SPREAD,
    submodels=lambda _: (Submodel(_FAMILIES[0], {SPREAD: -5.0}, limit=True),),
    link="logit",
    description="logit, with a chance that varies between rows; needs `trials`",
)
_DECLARED = {member.name: member for member in (*_FAMILIES, _BETA_BINOMIAL)}
_WITHOUT_TRIALS = replace(
    _BETA_BINOMIAL, unavailable="it needs `trials` above 1, since single trials cannot show extra variation"
)


def _build(name: str, setting: Setting) -> Family:
    return _WITHOUT_TRIALS if name == _BETA_BINOMIAL.name and not setting.sized else _DECLARED[name]


def _defaults(setting: Setting) -> Sequence[str]:
    return tuple(_DECLARED) if setting.sized else tuple(family.name for family in _FAMILIES)


def _refusal(family: Family, setting: Setting) -> str:
    return wrong_support(family, "binary")


CATALOGUE = Catalogue(
    "binary",
    tuple(_DECLARED),
    _build,
    _defaults,
    _refusal,
    usable=_defaults,
    for_terms=("logit", "beta_binomial"),
)
