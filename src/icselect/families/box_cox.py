"""A family for W = ((Y/g)^λ − 1)/λ, with the power λ estimated (Box and Cox 1964).

Dividing by the geometric mean g leaves the likelihood as it is, and keeps the coefficients nearly independent
of λ in any unit. W cannot pass −1/λ. The density ignores that, as Box and Cox do, while tails, quantiles,
draws and moments are conditioned on the range that W can take.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from icselect.arrays import Floats
from icselect.families.family import Family
from icselect.families.kernels.kernel import LOCATION, Free, Kernel, Predictors, Sketch
from icselect.families.kernels.windows import Window
from icselect.families.numerics.gamma_functions import exp_remainders
from icselect.families.numerics.jet import Jet, Value, compose, differenced, variable
from icselect.families.numerics.quantile_moments import moment
from icselect.families.parameters import Link, Parameter

POWER = "power"  # λ times the spread of log Y, so that a step of 1 means the same for any data
CENTRE = "centre"  # log g

# With a negative power the mean is infinite in theory, however remote the pole. This is as far as it counts.
_DEEPEST = 1e-12


@dataclass(frozen=True)
class BoxCox(Kernel):
    """`kernel` must be a location family on the real line."""

    kernel: Kernel
    spread: float
    logarithmic = True

    @property
    def predictors(self) -> tuple[str, ...]:  # type: ignore[override]
        return (*self.kernel.predictors, POWER, CENTRE)

    def log_density(self, y: Floats, eta: Predictors, free: Free = ()) -> Jet:
        x, power = y - eta[CENTRE], variable(POWER, eta, free) / self.spread
        inputs = {name: variable(name, eta, free) for name in self.kernel.predictors}
        inputs[LOCATION] -= _transform(x, power)
        values = {name: jet.value for name, jet in inputs.items()}
        moving = [name for name, jet in inputs.items() if jet.d]
        return compose(self.kernel.log_density(np.zeros(1), values, moving), inputs) + power * x

    def log_sf(self, y: Floats, eta: Predictors, free: Free = ()) -> Jet:
        return differenced(lambda eta: self._log_tail(y, eta, upper=True), eta, free)

    def log_cdf(self, y: Floats, eta: Predictors, free: Free = ()) -> Jet:
        return differenced(lambda eta: self._log_tail(y, eta, upper=False), eta, free)

    def _log_tail(self, y: Floats, eta: Predictors, upper: bool) -> Floats:
        return self._range(eta).log_share(
            _transform(y - eta[CENTRE], Jet(eta[POWER] / self.spread)).value, upper
        )

    def _range(self, eta: Predictors) -> Window:
        power = np.atleast_1d(eta[POWER] / self.spread)
        low, high = np.where(power > 0, -1 / power, -np.inf), np.where(power < 0, -1 / power, np.inf)
        return Window(self.kernel, {name: eta[name] for name in self.kernel.predictors}, low, high)

    def inverse_tail(self, log_p: Floats, eta: Predictors, upper: bool) -> Floats:
        w, power = self._range(eta).inverse(log_p, upper), eta[POWER] / self.spread
        return eta[CENTRE] + np.where(power == 0, w, np.log1p(np.maximum(power * w, -1)) / power)

    def start(self, sketch: Sketch, fixed: Mapping[str, float]) -> dict[str, float]:
        power = fixed.get(POWER, 0.0)
        w = _transform(sketch.y - fixed[CENTRE], Jet(power / self.spread)).value
        own = {name: value for name, value in fixed.items() if name in self.kernel.predictors}
        return self.kernel.start(sketch.transformed(w), own) | ({} if POWER in fixed else {POWER: power})

    def mean(self, eta: Predictors) -> Value:
        return moment(self._quantiles, eta, 1, _DEEPEST)

    def variance(self, eta: Predictors) -> Value:
        return moment(self._quantiles, eta, 2, _DEEPEST)

    def _quantiles(self, log_p: Floats, eta: Predictors, upper: bool) -> Floats:
        return np.exp(self.inverse_tail(log_p, eta, upper))


def _transform(x: Floats, power: Jet) -> Jet:
    """(exp(λx) − 1)/λ, which is x φ₁(λx)."""
    u = power.value * x
    near = np.abs(u) < 0.1
    second, third, _ = exp_remainders(u)
    first = np.where(near, 1 + u * second, np.expm1(u) / u)
    if not power.d:
        return Jet(x * first)
    second = np.where(near, second, (first - 1) / u)
    third = np.where(near, third, (second - 0.5) / u)
    return power.chain(x * first, x * x * (first - second), x**3 * (first - 2 * second + 2 * third))


@lru_cache(maxsize=64)
def box_cox(family: Family, centre: float, spread: float) -> Family:
    """`family` for the transformed response, and likewise the models inside it."""
    power = Link(lambda eta: eta / spread, lambda value: value * spread, lambda eta: 1 / spread + 0 * eta)
    return replace(
        family,
        kernel=BoxCox(family.kernel, spread),
        parameters=(*family.parameters, Parameter("lambda", POWER, power), Parameter("divisor", CENTRE)),
        fixed={**family.fixed, CENTRE: centre},
        submodels=lambda setting: tuple(
            replace(inner, family=box_cox(inner.family, centre, spread))
            for inner in family.submodels(setting)
        ),
        restarts=(*family.restarts, {POWER: 0.5}, {POWER: -0.5}),
        base=family,
        held={},
    ).made_by(box_cox, family, centre, spread)
