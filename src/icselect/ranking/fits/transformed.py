"""The distribution of a response, from the one that was fitted to its transformation."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from icselect.arrays import Floats
from icselect.families.distributions.distribution import Distribution
from icselect.families.distributions.measures import Measures
from icselect.families.distributions.mixed import MixedDistribution
from icselect.families.standard.location_scale import LocationScale

if TYPE_CHECKING:
    from icselect.data.formulas.transform import Transform

# Tanh-sinh quadrature over the quantile function (Takahasi and Mori 1974), for one half of (0, 1).
_STEP = 1 / 32
_NODES = np.arange(_STEP / 2, 6, _STEP)
_TAILS = 1 / (1 + np.exp(np.pi * np.sinh(_NODES)))
_WEIGHTS = _STEP * np.pi * np.cosh(_NODES) * _TAILS * (1 - _TAILS)
_NEGLIGIBLE = 1e-9


@dataclass(frozen=True)
class Transformed(Measures):
    """Y, where `fitted` is the distribution of transform(Y). The methods are SciPy's."""

    fitted: Any
    transform: Transform

    def logpdf(self, y: ArrayLike) -> Floats:
        y = np.asarray(y, dtype=float)
        slope = self.transform.log_jacobian(y)
        inside = np.isfinite(slope) & np.isfinite(z := self.transform.forward(y))
        return np.where(
            inside, self.fitted.logpdf(np.where(inside, z, 1)) + np.where(inside, slope, 0), -np.inf
        )

    def ppf(self, p: ArrayLike) -> Floats:
        return self.transform.inverse((self.fitted.ppf if self.transform.increasing else self.fitted.isf)(p))

    def isf(self, p: ArrayLike) -> Floats:
        return self.transform.inverse((self.fitted.isf if self.transform.increasing else self.fitted.ppf)(p))

    def rvs(self, size: Any = None, random_state: Any = None) -> Floats:
        return self.transform.inverse(self.fitted.rvs(size=size, random_state=random_state))

    def mean(self) -> Floats:
        if isinstance(self.fitted, MixedDistribution):
            return self._over_effects(Transformed.mean, order=1)
        if self._plain is not None:
            return self._plain.mean()
        if self.transform.is_linear:
            return self.transform.inverse(self.fitted.mean())
        return self._expect(lambda y: y, order=1)

    def var(self) -> Floats:
        if isinstance(self.fitted, MixedDistribution):
            mean = np.nan_to_num(self.mean(), posinf=0.0, neginf=0.0)
            return self._over_effects(
                lambda own, centre: own.var() + (own.mean() - centre) ** 2, mean, order=2
            )
        if self._plain is not None:
            return self._plain.var()
        if self.transform.is_linear:
            return self.fitted.var() * np.exp(-2 * self.transform.log_jacobian(np.ones(())))
        mean = self.mean()
        return np.where(np.isfinite(mean), self._expect(lambda y: (y - mean) ** 2, order=2), np.inf)[()]

    def layer(self, width: ArrayLike, attachment: ArrayLike) -> Floats:
        if isinstance(self.fitted, MixedDistribution):
            return self._over_effects(Transformed.layer, width, attachment, order=1)
        if self._plain is not None:
            return self._plain.layer(width, attachment)
        return super().layer(width, attachment)

    def _over_effects(self, measure: Callable[..., Floats], *arguments: ArrayLike, order: int) -> Floats:
        """The mean, over the random effects, of a measure that grows as y to this order."""
        return self.fitted.expectation(
            lambda given, *own: measure(Transformed(given, self.transform), *own),
            *arguments,
            growth=order * (self.transform.is_log or self.fitted.family.link == "log"),
        )

    @cached_property
    def _plain(self) -> Distribution | None:
        """The same as a Distribution, which has closed forms: undoing a logarithm gives a kernel in logs."""
        if not self.transform.steps:
            return self.fitted
        family, kernel = self.fitted.family, self.fitted.family.kernel
        if not (self.transform.is_log and type(kernel) is LocationScale and not kernel.logarithmic):
            return None
        ends = self.transform.inverse(self.fitted.floor), self.transform.inverse(self.fitted.ceiling)
        return Distribution(replace(family, kernel=replace(kernel, logarithmic=True)), self.fitted.eta, *ends)

    def _log_tail(self, y: ArrayLike, upper: bool) -> Floats:
        y = np.asarray(y, dtype=float)
        ends = self.transform.inverse(np.array([-np.inf, np.inf]))
        z = self.transform.forward(np.clip(y, ends.min(), ends.max()))
        tail = self.fitted.logsf(z) if upper == self.transform.increasing else self.fitted.logcdf(z)
        return np.where(y < ends.min(), 0.0 if upper else -np.inf, tail)[()]

    @np.errstate(all="ignore")
    def _expect(self, function: Callable[[Floats], Floats], order: int) -> Floats:
        """The expectation of a function that grows as y to this order; infinite where it does not exist."""
        total = last = np.zeros(())
        for tail, weight in zip(_TAILS, _WEIGHTS, strict=True):
            last = weight * (function(self.ppf(tail)) + function(self.isf(tail)))
            total = total + last
        unsettled = ~(np.abs(last) <= _NEGLIGIBLE * np.abs(total))
        return np.where(unsettled | self._outgrows_tail(order), np.copysign(np.inf, last), total)[()]

    def _outgrows_tail(self, order: int) -> Any:
        """Undoing a log outgrows a power tail such as Student's, but further out than quadrature reaches."""
        if not any(step.kind == "boxcox" and step.a == 0 for step in self.transform.steps):
            return False
        near, far = self.transform.forward(np.array([1e20, 1e40]))
        rate = np.log(1e20) / (far - near)  # of log y against the transformed value
        remote = 1e12
        log_tail = self.fitted.logsf(remote / rate) if rate > 0 else self.fitted.logcdf(remote / rate)
        return order * remote + log_tail > 0


def on_response_scale(transform: Transform | None, distribution: Distribution) -> Measures:
    return distribution if transform is None else Transformed(distribution, transform)


def of_response(transform: Transform | None, zero_truncated: bool, distribution: Distribution) -> Measures:
    """The distribution of what is recorded, from the one that was fitted."""
    return on_response_scale(transform, distribution.window(0.0) if zero_truncated else distribution)
