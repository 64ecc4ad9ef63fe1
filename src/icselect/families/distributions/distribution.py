"""A fitted distribution, on the scale of the response, with SciPy's method names."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from icselect.arrays import Floats
from icselect.errors import InputError
from icselect.families.distributions.measures import Measures
from icselect.families.distributions.moments import closed_moment, summed_moment
from icselect.families.family import Family
from icselect.families.kernels.kernel import LOCATION, Predictors
from icselect.families.kernels.windows import Window
from icselect.families.numerics.jet import Value
from icselect.pieces import PIECE, pieces

Seed = int | np.random.Generator | None

_CELLS_AT_ONCE = 1024  # in a quadrature, each takes some hundreds of nodes
# A difference smaller than this share of its terms is integrated, not subtracted.
_CANCELLATION = 1e-3
_BOUNDLESS = 20.0  # log odds: limits are held far beyond this


def to_kernel_scale(x: Value, logarithmic: bool) -> Value:
    """`x` as a kernel takes it. On the log scale, zero and below become −inf."""
    if not logarithmic:
        return x
    with np.errstate(divide="ignore"):
        return np.log(x if np.min(x, initial=1.0) > 0 else np.maximum(x, 0.0))  # most need no second copy


@dataclass(frozen=True, eq=False, repr=False)
class Distribution(Measures):
    """`family` at the predictors `eta` (numbers, or one per row), given that X lies in (floor, ceiling].

    Arguments broadcast against the rows, which are the last axis. Every method honours the window. A moment
    that does not exist is infinite.

    Examples
    --------
    >>> import icselect as ics
    >>> losses = ics.severity([600, 900, 1500], deductible=500, families=["exponential"]).best.distribution()
    >>> losses.window(500)
    <exponential(theta=500) above 500>
    >>> print(f"{losses.window(500).mean():.0f} {losses.limited_mean(1000):.1f} {losses.tvar(0.99):.1f}")
    1000 432.3 2802.6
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

    def shifted(self, shift: Value) -> Distribution:
        """The same distribution, with `shift` added to the predictor that takes the formula's terms."""
        return replace(self, eta={**self.eta, LOCATION: self.eta[LOCATION] + shift})

    @property
    def shape(self) -> tuple[int, ...]:
        return np.broadcast_shapes(*map(np.shape, (*self.eta.values(), self.floor, self.ceiling)))

    @property
    @np.errstate(all="ignore")
    def log_mass(self) -> Value:
        """The log probability of the window, before conditioning on it."""
        return self._shaped(self._window.log_mass, 0.0)

    @np.errstate(all="ignore")
    def rewindowed(self, floor: float | None, ceiling: float | None) -> tuple[Distribution, Value]:
        """The distribution inside this window in place of its own, and for each row whether there is one.

        A limit that is a distribution only inside its own window cannot be widened on a side where its mass
        is boundless.
        """
        wider = Distribution(self.family, self.eta).window(floor, ceiling)
        holds = wider.log_mass > -np.inf
        if not self.family.ground_up:
            under, over = (odds > _BOUNDLESS for odds in self._window.log_odds_outside)
            holds = holds & ~(under & (wider.floor < self.floor)) & ~(over & (wider.ceiling > self.ceiling))
        return wider, holds

    @np.errstate(all="ignore")
    def logpdf(self, x: ArrayLike) -> Value:
        """The log density, or the log probability of a count."""
        kernel, x = self.family.kernel, np.asarray(x, dtype=float)
        y = to_kernel_scale(x, kernel.logarithmic)
        within = (x >= self.floor) & (x <= self.ceiling)
        inside = within & np.isfinite(y)
        if kernel.discrete:
            inside = inside & (x > self.floor) & (x >= 0) & (x == np.floor(x))
        value = np.where(inside, self._log_density(np.where(inside, y, 0.0)), -np.inf)
        if kernel.logarithmic and np.any(origin := within & (x == 0)):
            value = np.where(origin, self._log_density_at_zero(), value)
        return self._shaped(np.where(np.isnan(x), np.nan, value - self._window.log_mass), x)

    logpmf, pmf = logpdf, Measures.pdf

    def ppf(self, q: ArrayLike) -> Value:
        return self._inverse(q, upper=False)

    def isf(self, q: ArrayLike) -> Value:
        return self._inverse(q, upper=True)

    @np.errstate(all="ignore")
    def rvs(self, size: int | tuple[int, ...] | None = None, random_state: Seed = None) -> Value:
        """Random draws. `size` must end with the number of rows, where there is one distribution per row."""
        rng, kernel = np.random.default_rng(random_state), self.family.kernel
        try:
            wanted = self.shape if size is None else np.broadcast_shapes(size, self.shape)
        except ValueError:
            raise InputError(f"`size` must end with the number of rows, but is {size}.") from None
        shape = wanted or (1,)
        missing: Value
        if not self.family.ground_up:
            y, missing = np.empty(shape), np.ones(shape, dtype=bool)
        else:
            y = np.asarray(kernel.draw(rng, self.eta, shape), dtype=float)
            missing = (y <= self._window.low) | (y > self._window.high) if self._truncated else np.False_
        if missing.any():  # a draw that falls in the window is already right; the rest are inverted
            log_sf = -rng.standard_exponential(missing.sum())
            y[missing] = self.select(shape, missing)._window.inverse(log_sf, upper=True)
        return self._from_kernel_scale(y).reshape(wanted)[()]

    @np.errstate(all="ignore")
    def mean(self) -> Value:
        """The mean; infinite where it does not exist."""
        known = closed_moment(self._window, 1) if self._truncated else self.family.kernel.mean(self.eta)
        return self._completed(known, Distribution._numerical_mean)

    @np.errstate(all="ignore")
    def var(self) -> Value:
        """The variance; infinite where it does not exist."""
        if not self._truncated:
            return self._completed(self.family.kernel.variance(self.eta), Distribution._numerical_variance)
        square = closed_moment(self._window, 2)
        known = square - closed_moment(self._window, 1) ** 2
        known = np.where(square == np.inf, np.inf, np.where(known > _CANCELLATION * square, known, np.nan))
        return self._completed(known, Distribution._numerical_variance)

    @np.errstate(all="ignore")
    def moment(self, order: int) -> Value:
        """E X^order, for a whole order; infinite where it does not exist."""
        if not (order >= 0 and float(order).is_integer()):
            raise InputError(f"The order of a moment must be a whole number from 0 up, not {order!r}.")
        if order == 0:
            return self._shaped(1.0, 0.0)
        return self._completed(closed_moment(self._window, order), lambda part: part._numerical_moment(order))

    @np.errstate(all="ignore")
    def layer(self, width: ArrayLike, attachment: ArrayLike) -> Value:
        """The expected cost of `width` in excess of `attachment`. The width may be infinite."""
        width, start = np.asarray(width, dtype=float), np.asarray(attachment, dtype=float)
        part, discrete = self.window(start, start + width), self.family.kernel.discrete
        share = np.where(part.floor < part.ceiling, np.exp(part._window.log_mass - self._window.log_mass), 0)
        excess = (part.mean() if discrete else closed_moment(part._window, 1)) - start
        if not discrete:
            excess = np.where(excess > _CANCELLATION * np.abs(start), excess, np.nan)
        exhausted = np.where(width < np.inf, width * self.sf(start + width), 0.0)
        known = np.where(excess == np.inf, np.inf, np.where(share > 0, share * excess, 0.0)) + exhausted
        cost = (
            self._shaped(known, start + width)
            if discrete
            else self._completed(known, Distribution._numerical_layer, width, start)
        )
        return np.where(width >= 0, cost + 0 * np.sign(start), np.nan)[()]

    @np.errstate(all="ignore")
    def limited_mean(self, limit: ArrayLike) -> Value:
        if np.isfinite(self._lowest).all():
            return super().limited_mean(limit)
        limit = np.asarray(limit, dtype=float)
        below, above = self.cdf(limit), self.sf(limit)
        within = self.window(ceiling=np.where(below > 0, limit, np.inf)).mean()
        return (np.where(below == 0, 0.0, below * within) + np.where(above == 0, 0.0, above * limit))[()]

    @np.errstate(all="ignore")
    def __repr__(self) -> str:
        def shown(value: Value) -> str:
            low, high = f"{np.min(value):.6g}", f"{np.max(value):.6g}"
            return low if low == high else f"{low} to {high}"

        if 0 in self.shape:
            return f"<{self.family.name}, for no rows>"
        parts = [
            f"{each.name}="
            + shown(each.link.to_parameter(sum(w * self.eta[name] for name, w in each.weights.items())))
            for each in self.family.parameters_at(self.eta)
        ]
        if self.family.kernel.discrete:
            parts.insert(0, f"mean={shown(self.mean())}")
        ends = {"above": self.floor, "up to": self.ceiling}
        window = "".join(f" {word} {shown(end)}" for word, end in ends.items() if np.isfinite(end).any())
        rows = f", for {self.shape[-1]:,} rows" if np.prod(self.shape) > 1 else ""
        return f"<{self.family.name}({', '.join(parts)}){window}{rows}>"

    def _completed(self, known: Value, compute: Callable[..., Value], *arguments: Value) -> Value:
        """`known`, with `compute(part, *arguments)` in place of each NaN."""
        shape = np.broadcast_shapes(self.shape, *map(np.shape, arguments))
        values = np.array(np.broadcast_to(known, shape or (1,)), dtype=float)
        missing = np.flatnonzero(np.isnan(values))
        for piece in pieces(len(missing), PIECE if self.family.kernel.discrete else _CELLS_AT_ONCE):
            cells = np.unravel_index(missing[piece], values.shape)
            chosen = (_cells_of(argument, values.shape, cells) for argument in arguments)
            values[cells] = compute(self.select(values.shape, cells), *chosen)
        return values.reshape(shape)[()]

    @property
    def _lowest(self) -> Value:
        kernel = self.family.kernel
        return (
            np.maximum(self.floor, 0.0)
            if kernel.logarithmic or kernel.discrete
            else np.maximum(self.floor, kernel.bounds[0])
        )

    @property
    def _highest(self) -> Value:
        return np.minimum(self.ceiling, self.family.kernel.bounds[1])

    def _numerical_mean(self) -> Value:
        if self.family.kernel.discrete:
            return summed_moment(self._window, 1)
        if np.isfinite(self._lowest).all():
            return self._lowest + self._numerical_layer(np.inf, self._lowest)
        pivot = self.median()
        above, below = self._on_each_side(pivot, 1)
        return pivot + above - below

    def _numerical_variance(self) -> Value:
        mean = self.mean()
        if self.family.kernel.discrete:
            return summed_moment(self._window, 2, mean)
        finite = np.isfinite(mean)
        spread = sum(self._on_each_side(np.where(finite, mean, 0.0), 2))
        return np.where(finite | np.isnan(spread), spread, np.inf)

    def _numerical_moment(self, order: int) -> Value:
        if self.family.kernel.discrete:
            return summed_moment(self._window, order)
        above, below = self._on_each_side(0.0, order)
        return above + (-1) ** order * below

    def _numerical_layer(self, width: Value, start: Value) -> Value:
        certain = np.clip(self._lowest - start, 0.0, width)
        extent = np.maximum(np.minimum(width, self._highest - start) - certain, 0.0)
        start = start + certain
        known: Value = np.nan
        if self.family.kernel.logarithmic and self.family.ground_up and np.any(extent == np.inf):
            known = np.where(extent == np.inf, self._excess_from_mean(start), np.nan)
        area = partial(Distribution._area, upper=True)
        return certain + self._completed(known, area, start, extent)

    def _excess_from_mean(self, start: Value) -> Value:
        """E max(X − start, 0) without the far tail, where a user's survival function may have no digits."""
        mean = self.family.kernel.mean(self.eta)
        excess = mean - Distribution(self.family, self.eta)._area(0.0, start, upper=True)
        return np.where(excess >= _CANCELLATION * mean, excess * np.exp(-self.log_mass), np.nan)

    def _on_each_side(self, pivot: Value, order: int) -> tuple[Value, Value]:
        """The parts of E|X − pivot|^order that come from above the pivot and from below it."""
        above = self._area(pivot, np.maximum(self._highest - pivot, 0.0), True, order)
        return above, self._area(pivot, np.maximum(pivot - self._lowest, 0.0), False, order)

    def _log_density(self, y: Floats) -> Floats:
        kernel = self.family.kernel
        return kernel.log_density(np.atleast_1d(y), self.eta).value - (y if kernel.logarithmic else 0.0)

    def _log_density_at_zero(self) -> Floats:
        """A density behaves as a power of x there, and only the power 0 has a finite limit."""
        near, nearer = self._log_density(np.array(-350.0)), self._log_density(np.array(-700.0))
        return np.where(np.abs(nearer - near) < 1e-9, near, np.where(nearer > near, np.inf, -np.inf))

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
            if not self._truncated:
                return np.exp(y)
            # exp(log(x)) is not always x.
            x = np.where(y >= self._window.high, self.ceiling, np.clip(np.exp(y), self.floor, self.ceiling))
            return np.where(y <= self._window.low, self._lowest, x)
        return np.maximum(y, 0.0) if self.family.kernel.discrete else y

    def select(self, shape: tuple[int, ...], cells: Any) -> Distribution:
        """The distributions of some cells, by mask or index, once the rows are broadcast to `shape`."""
        eta = {name: _cells_of(value, shape, cells) for name, value in self.eta.items()}
        ends = (_cells_of(end, shape, cells) for end in (self.floor, self.ceiling))
        return Distribution(self.family, eta, *ends)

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


def _cells_of(value: Value, shape: tuple[int, ...], cells: Any) -> Value:
    """Some cells of `value` broadcast to `shape`. One that is the same for all stays a number."""
    return np.broadcast_to(value, shape)[cells] if np.size(value) > 1 else np.reshape(value, ())
