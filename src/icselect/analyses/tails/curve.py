"""The distribution that the losses show: a step function, which a generalized Pareto tail may continue."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from icselect.analyses.tails.pareto import ParetoTail
from icselect.arrays import Floats
from icselect.families.distributions.measures import Measures
from icselect.families.numerics.jet import Value

_ROUNDING = 1e-10  # of a product of many survival factors


@dataclass(frozen=True, eq=False)
class LossCurve(Measures):
    """P(X > t) is `survival[j]` from `x[j]` to the next step, and 1 before the first.

    Beyond the last step the `tail` takes over. Without one, whatever depends on the chance that is left
    there is NaN.
    """

    x: Floats
    survival: Floats
    tail: ParetoTail | None = None
    tail_factor: Value = 1.0  # multiplies the chance of reaching the tail, in draws for an interval

    def with_tail(self, tail: ParetoTail, factor: Value = 1.0) -> LossCurve:
        kept = np.searchsorted(self.x, tail.threshold)
        x = np.append(self.x[:kept], tail.threshold)
        return LossCurve(x, np.append(self.survival[:kept], self._step(tail.threshold)), tail, factor)

    @np.errstate(all="ignore")
    def given(self, above: float | None, below: float | None) -> LossCurve:
        """Conditioned on (above, below]. An upper bound is for a curve with no tail."""
        curve = self
        if above is not None and self.tail is not None and above >= self.tail.threshold:
            return LossCurve(np.array([above]), np.ones(1), self.tail.above(above))
        if above is not None and above >= self.x[0]:
            later = self.x > above
            survival = np.append(
                self.sf(above) if self.tail is None else self._step(above), self.survival[later]
            )
            curve = replace(self, x=np.append(above, self.x[later]), survival=survival / survival[0])
        if below is None:
            return curve
        left, kept = curve.sf(below), max(1, np.searchsorted(curve.x, below, side="right"))
        return LossCurve(curve.x[:kept], (curve.survival[:kept] - left) / (1 - left))

    def stretched(self, origin: float, factor: float) -> LossCurve:
        """With every excess over `origin` multiplied by `factor`."""
        x, tail = origin + factor * (self.x - origin), self.tail
        return replace(self, x=x, tail=tail and ParetoTail(float(x[-1]), tail.xi, factor * tail.sigma))

    def sf(self, x: ArrayLike) -> Value:
        beyond = self._left * (np.nan if self.tail is None else np.exp(self.tail.logsf(x)))
        return np.where(np.greater(x, self.x[-1]) & (self.survival[-1] != 0), beyond, self._step(x))[()]

    def ppf(self, q: ArrayLike) -> Value:
        return self.isf(1 - np.asarray(q, dtype=float))

    @np.errstate(all="ignore")
    def isf(self, q: ArrayLike) -> Value:
        place = np.searchsorted(-self.survival, -np.multiply(q, 1 + _ROUNDING))
        body = np.append(self.x, np.nan if self.tail is None else self.x[-1])[place]
        if np.isnan(self.survival[0]):
            return body * np.nan
        return body if self.tail is None else np.where(q < self._left, self.tail.isf(q / self._left), body)

    def mean(self) -> Value:
        return self.limited_mean(np.inf)

    def layer(self, width: ArrayLike, attachment: ArrayLike) -> Value:
        low, high = np.asarray(attachment, dtype=float), np.add(attachment, width)
        body = self._area_to(high) - self._area_to(low)
        if self.survival[-1] == 0:
            return body
        if self.tail is None:
            return np.where((high > self.x[-1]) & (high > low), np.nan, body)[()]
        return body + self._left * self.tail.area(low, high)

    def var(self) -> Value:
        raise NotImplementedError("no figure needs the variance of the observed losses")

    def logpdf(self, x: ArrayLike) -> Value:
        raise NotImplementedError("a step function has no density")

    @property
    def _lowest(self) -> Value:
        return self.x[0]

    @property
    def _left(self) -> Value:
        """The chance of going beyond the last step."""
        return np.minimum(self.survival[-1] * self.tail_factor, 1.0)

    def _step(self, x: ArrayLike) -> Value:
        place = np.searchsorted(self.x, np.asarray(x), side="right")
        return np.where(place > 0, self.survival[place - 1], 1.0)

    @np.errstate(all="ignore")
    def _log_tail(self, x: ArrayLike, upper: bool) -> Value:
        return np.log(self.sf(x) if upper else 1 - self.sf(x))

    def _area_to(self, x: Floats) -> Value:
        """The integral of the steps from the first to `x`, which is negative before the first."""
        return np.interp(x, self.x, self._areas) + np.minimum(x - self.x[0], 0.0) + 0 * self.survival[0]

    @cached_property
    def _areas(self) -> Floats:
        return np.append(0.0, np.cumsum(np.diff(self.x) * self.survival[:-1]))
