"""Gompertz's (1825) law of mortality: a hazard of rate × exp(shape × t).

Covariates divide the rate, so the hazards are proportional and a positive coefficient means a longer life.
Under a negative shape the hazard fades, and a share exp(rate / shape) of the lives never ends.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from icselect.arrays import Floats
from icselect.families.family import Family, Submodel
from icselect.families.kernels.kernel import LOCATION, Free, Kernel, Predictors, Sketch
from icselect.families.numerics.gamma_functions import horner_with_slopes
from icselect.families.numerics.jet import Jet, Value, log1mexp, softplus, variable, where
from icselect.families.numerics.quantile_moments import moment
from icselect.families.parameters import NEGATIVE_LOG, Link, Parameter
from icselect.families.severity.loss_models import EXPONENTIAL

GROWTH = "growth"  # the shape, per `Gompertz.unit` of time
_SERIES = np.array([0, 1 / 2, 1 / 24, 0, -1 / 2880, 0, 1 / 181440, 0, -1 / 9676800])  # of log((eᵘ − 1)/u)


@dataclass(frozen=True)
class Gompertz(Kernel):
    """The location is −log rate. `unit` is a time of the data's own size, which keeps the growth moderate."""

    unit: float

    predictors = (LOCATION, GROWTH)
    logarithmic = True

    def _terms(self, y: Floats, eta: Predictors, free: Free) -> tuple[Jet, Jet, Jet]:
        """log(rate × t), shape × t, and the log of the cumulative hazard."""
        base, growth = (
            y - variable(LOCATION, eta, free),
            variable(GROWTH, eta, free) * (np.exp(y) / self.unit),
        )
        return base, growth, base + growth.chain(*_log_mean_growth(growth.value))

    def log_density(self, y: Floats, eta: Predictors, free: Free = ()) -> Jet:
        base, growth, log_hazard = self._terms(y, eta, free)
        return base + growth - log_hazard.exp()

    def log_sf(self, y: Floats, eta: Predictors, free: Free = ()) -> Jet:
        return -self._terms(y, eta, free)[2].exp()

    def log_cdf(self, y: Floats, eta: Predictors, free: Free = ()) -> Jet:
        log_hazard = self._terms(y, eta, free)[2]
        log_cdf = where(log_hazard.value > 7, Jet(0.0), (-log_hazard.exp()).log1mexp())
        return where(log_hazard.value < -40, log_hazard, log_cdf)

    def inverse_tail(self, log_p: Floats, eta: Predictors, upper: bool) -> Floats:
        log_hazard = np.log(-log_p) if upper else np.where(log_p < -40, log_p, np.log(-log1mexp(log_p)))
        shape, steady = eta[GROWTH] / self.unit, log_hazard + eta[LOCATION]  # the log time at a shape of 0
        log_size = np.log(np.abs(shape))
        reach = steady + log_size
        grown = np.where(shape > 0, softplus(reach), -log1mexp(np.minimum(reach, 0.0)))
        return np.where((shape == 0) | (reach < -40), steady, np.log(grown) - log_size)

    def start(self, sketch: Sketch, fixed: Mapping[str, float]) -> dict[str, float]:
        """Narrowly spread lives are nearly Gumbel minima, whose standard deviation is 1.28 / shape."""
        times = sketch.transformed(np.exp(sketch.y))
        growth = fixed.get(GROWTH, 1.28 * max(1 / times.sd - 1 / times.mean, 0.0) * self.unit)
        log_hazards = self._terms(sketch.y, {LOCATION: 0.0, GROWTH: growth}, ())[2].value
        top = log_hazards.max()
        guess = {LOCATION: float(top + np.log(sketch.weights @ np.exp(log_hazards - top))), GROWTH: growth}
        return {name: value for name, value in guess.items() if name not in fixed}

    def mean(self, eta: Predictors) -> Value:
        return self._moment(eta, 1)

    def variance(self, eta: Predictors) -> Value:
        return self._moment(eta, 2)

    def _moment(self, eta: Predictors, order: int) -> Value:
        proper = {**eta, GROWTH: np.maximum(eta[GROWTH], 0.0)}
        found = moment(lambda *level: np.exp(self.inverse_tail(*level)), proper, order, 1e-300)
        return np.where(eta[GROWTH] < 0, np.inf, found)


def _log_mean_growth(u: Value) -> tuple[Value, Value, Value]:
    """log((eᵘ − 1)/u) and its two derivatives."""
    size = np.abs(u)
    rest = -np.expm1(-size)
    direct = (
        np.maximum(u, 0) + np.log(rest / size),
        -1 / np.expm1(-u) - 1 / u,
        1 / (u * u) - np.exp(-size) / (rest * rest),
    )
    value, first, second = (
        np.where(size < 0.1, near, far)
        for near, far in zip(horner_with_slopes(_SERIES, u), direct, strict=True)
    )
    return value, first, second


@lru_cache(maxsize=64)
def gompertz(unit: float) -> Family:
    per_time = Link(
        lambda eta: eta / unit, lambda shape: shape * unit, lambda eta: np.full_like(eta, 1 / unit)
    )
    return Family(
        "gompertz",
        Gompertz(unit),
        (Parameter("shape", GROWTH, per_time), Parameter("rate", LOCATION, NEGATIVE_LOG)),
        submodels=lambda _: (Submodel(EXPONENTIAL, {GROWTH: 0.0}),),
        link="inverse_hazard",
        description="for lifetimes, with a hazard of rate × exp(shape × t) and proportional hazards",
    )
