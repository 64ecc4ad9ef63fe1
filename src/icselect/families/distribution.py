"""A fitted distribution, on the scale of the response, with SciPy's method names."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from icselect.arrays import Floats
from icselect.families.family import Family
from icselect.families.jet import Value
from icselect.families.kernel import Predictors
from icselect.families.windows import Window

Seed = int | np.random.Generator | None


def to_kernel_scale(x: Value, logarithmic: bool) -> Value:
    """`x` as a kernel takes it. On the log scale, zero and below become −inf."""
    with np.errstate(divide="ignore"):
        return np.log(np.maximum(x, 0.0)) if logarithmic else x


@dataclass(frozen=True, eq=False)
class Distribution:
    """`family` at the predictors `eta` (numbers, or one per row), given that X lies in (floor, ceiling].

    Arguments broadcast against the rows, which are the last axis.
    """

    family: Family
    eta: Predictors
    floor: Value = -np.inf
    ceiling: Value = np.inf

    def window(self, floor: ArrayLike | None = None, ceiling: ArrayLike | None = None) -> Distribution:
        """The same distribution, given also that X lies in (floor, ceiling]."""
        return replace(
            self,
            floor=self.floor if floor is None else np.maximum(self.floor, floor),
            ceiling=self.ceiling if ceiling is None else np.minimum(self.ceiling, ceiling),
        )

    @property
    def shape(self) -> tuple[int, ...]:
        return np.broadcast_shapes(*map(np.shape, (*self.eta.values(), self.floor, self.ceiling)))

    @np.errstate(all="ignore")
    def logpdf(self, x: ArrayLike) -> Value:
        """The log density, or the log probability of a count."""
        kernel, x = self.family.kernel, np.asarray(x, dtype=float)
        y = to_kernel_scale(x, kernel.logarithmic)
        inside = np.isfinite(y) & (x >= self.floor + kernel.discrete) & (x <= self.ceiling)
        if kernel.discrete:
            inside = inside & (x >= 0) & (x == np.floor(x))
        value = kernel.log_density(np.atleast_1d(np.where(inside, y, 0.0)), self.eta).value
        value = value - self._window.log_mass - (y if kernel.logarithmic else 0.0)
        return self._shaped(np.where(inside, value, np.where(np.isnan(x), np.nan, -np.inf)), x)

    def pdf(self, x: ArrayLike) -> Value:
        return np.exp(self.logpdf(x))

    logpmf, pmf = logpdf, pdf

    def logcdf(self, x: ArrayLike) -> Value:
        return self._log_tail(x, upper=False)

    def logsf(self, x: ArrayLike) -> Value:
        return self._log_tail(x, upper=True)

    def cdf(self, x: ArrayLike) -> Value:
        return np.exp(self.logcdf(x))

    def sf(self, x: ArrayLike) -> Value:
        return np.exp(self.logsf(x))

    def ppf(self, q: ArrayLike) -> Value:
        return self._inverse(q, upper=False)

    def isf(self, q: ArrayLike) -> Value:
        return self._inverse(q, upper=True)

    def median(self) -> Value:
        return self.ppf(0.5)

    @np.errstate(all="ignore")
    def rvs(self, size: int | tuple[int, ...] | None = None, random_state: Seed = None) -> Value:
        """Random draws. `size` must end with the number of rows, where there is one distribution per row."""
        rng, kernel = np.random.default_rng(random_state), self.family.kernel
        wanted = self.shape if size is None else np.broadcast_shapes(size, self.shape)
        shape = wanted or (1,)
        if not self.family.ground_up:
            y, missing = np.empty(shape), np.ones(shape, dtype=bool)
        else:
            y = np.asarray(kernel.draw(rng, self.eta, shape), dtype=float)
            missing = (y <= self._window.low) | (y > self._window.high) if self._truncated else np.False_
        if missing.any():  # a draw that falls in the window is already right; the rest are inverted
            y[missing] = self._select(missing)._window.inverse(-rng.standard_exponential(missing.sum()), True)
        return self._from_kernel_scale(y).reshape(wanted)[()]

    @np.errstate(all="ignore")
    def mean(self) -> Value:
        """The mean; infinite where it does not exist."""
        return self._shaped(self.family.kernel.mean(self.eta), 0.0)

    @np.errstate(all="ignore")
    def var(self) -> Value:
        """The variance; infinite where it does not exist."""
        return self._shaped(self.family.kernel.variance(self.eta), 0.0)

    def std(self) -> Value:
        return np.sqrt(self.var())

    @cached_property
    def _window(self) -> Window:
        return Window(self.family.kernel, self.eta, self._on_scale(self.floor), self._on_scale(self.ceiling))

    @property
    def _truncated(self) -> bool:
        return bool(np.isfinite(self._window.low).any() or np.isfinite(self._window.high).any())

    def _on_scale(self, x: ArrayLike) -> Floats:
        y = np.atleast_1d(to_kernel_scale(np.asarray(x, dtype=float), self.family.kernel.logarithmic))
        return np.where(y < 0, -np.inf, np.floor(y)) if self.family.kernel.discrete else y

    def _from_kernel_scale(self, y: Floats) -> Floats:
        if self.family.kernel.logarithmic:
            return np.clip(np.exp(y), self.floor, self.ceiling) if self._truncated else np.exp(y)
        return np.maximum(y, 0.0) if self.family.kernel.discrete else y

    def _select(self, cells: Value) -> Distribution:
        def select(value: Value) -> Value:
            return np.broadcast_to(value, cells.shape)[cells] if np.size(value) > 1 else np.reshape(value, ())

        eta = {name: select(value) for name, value in self.eta.items()}
        return Distribution(self.family, eta, select(self.floor), select(self.ceiling))

    def _shaped(self, value: Value, argument: ArrayLike) -> Value:
        shape = np.broadcast_shapes(np.shape(argument), self.shape)
        return np.array(np.broadcast_to(value, shape or (1,))).reshape(shape)[()]

    @np.errstate(all="ignore")
    def _log_tail(self, x: ArrayLike, upper: bool) -> Value:
        return self._shaped(self._window.log_share(self._on_scale(x), upper), x)

    @np.errstate(all="ignore")
    def _inverse(self, q: ArrayLike, upper: bool) -> Value:
        level = np.asarray(q, dtype=float)
        valid = (level >= 0) & (level <= 1)
        y = self._window.inverse(np.atleast_1d(np.log(np.where(valid, level, 0.5))), upper)
        return self._shaped(np.where(valid, self._from_kernel_scale(y), np.nan), q)
