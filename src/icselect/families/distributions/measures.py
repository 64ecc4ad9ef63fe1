"""What follows from any distribution's tails and quantiles: SciPy's methods, and an actuary's."""

from __future__ import annotations

from abc import ABC, abstractmethod

import numpy as np
from numpy.typing import ArrayLike

from icselect.families.numerics.jet import Value
from icselect.families.numerics.quadrature import tail_area


class Measures(ABC):
    """Arguments broadcast against the rows, which are the last axis."""

    @abstractmethod
    def logpdf(self, x: ArrayLike, /) -> Value: ...

    @abstractmethod
    def _log_tail(self, x: ArrayLike, /, upper: bool) -> Value: ...

    @abstractmethod
    def ppf(self, q: ArrayLike, /) -> Value: ...

    @abstractmethod
    def isf(self, q: ArrayLike, /) -> Value: ...

    @abstractmethod
    def mean(self) -> Value: ...

    @abstractmethod
    def var(self) -> Value: ...

    @np.errstate(all="ignore")
    def pdf(self, x: ArrayLike) -> Value:
        return np.exp(self.logpdf(x))

    def logcdf(self, x: ArrayLike) -> Value:
        return self._log_tail(x, upper=False)

    def logsf(self, x: ArrayLike) -> Value:
        return self._log_tail(x, upper=True)

    def cdf(self, x: ArrayLike) -> Value:
        return np.exp(self.logcdf(x))

    def sf(self, x: ArrayLike) -> Value:
        return np.exp(self.logsf(x))

    def median(self) -> Value:
        return self.ppf(0.5)

    def std(self) -> Value:
        return np.sqrt(self.var())

    def support(self) -> tuple[Value, Value]:
        """The least and the greatest possible value."""
        return self.ppf(0.0), self.isf(0.0)

    def interval(self, confidence: ArrayLike) -> tuple[Value, Value]:
        """The range that holds this share of the distribution, with equal tails."""
        share = np.asarray(confidence, dtype=float)
        tail = np.where(share >= 0, (1 - share) / 2, np.nan)
        return self.ppf(tail), self.isf(tail)

    @np.errstate(all="ignore")
    def layer(self, width: ArrayLike, attachment: ArrayLike) -> Value:
        """The expected cost of `width` in excess of `attachment`. The width may be infinite."""
        width, attachment = np.asarray(width, dtype=float), np.asarray(attachment, dtype=float)
        cost = self._area(attachment, width, upper=True)
        if np.isinf(width).any():
            cost = np.where(np.isinf(width) & (self.mean() == np.inf), np.inf, cost)
        return cost[()]

    @np.errstate(all="ignore")
    def limited_mean(self, limit: ArrayLike) -> Value:
        """The limited expected value, E min(X, limit)."""
        limit, lowest = np.asarray(limit, dtype=float), self._lowest
        if np.isfinite(lowest).all():
            pivot = np.minimum(lowest, limit)
            return pivot + self.layer(limit - pivot, pivot)
        pivot = np.minimum(self.median(), limit)
        return pivot + self.layer(limit - pivot, pivot) - self._area(pivot, np.inf, upper=False)

    @np.errstate(all="ignore")
    def tvar(self, level: ArrayLike) -> Value:
        """The tail value at risk: the mean of the quantiles above `level` (Acerbi and Tasche 2002)."""
        point = self.ppf(level)
        excess = self.layer(np.inf, point) / (1 - np.asarray(level))
        return np.where(np.equal(level, 1) | (point == np.inf), point, point + excess)[()]

    @property
    def _lowest(self) -> Value:
        """No value is below this."""
        return self.ppf(0.0)

    def _area(self, start: Value, extent: Value, upper: bool, order: float = 1) -> Value:
        """E min(T, extent)^order, where T is how far X lies above `start`, or else below it."""
        start, extent, at_start = np.broadcast_arrays(start, extent, self._log_tail(start, upper))
        sign = 1 if upper else -1
        area = tail_area(lambda t: self._log_tail(start + sign * t, upper), extent, order)
        return np.where(np.isnan(at_start + np.sqrt(np.sign(extent))), np.nan, area.reshape(start.shape))
