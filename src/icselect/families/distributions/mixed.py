"""A fitted distribution whose location has a normal random effect added to it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logsumexp

from icselect.arrays import Floats
from icselect.errors import InputError
from icselect.families.distributions.distribution import Distribution, Seed
from icselect.families.distributions.measures import Measures
from icselect.families.family import Family
from icselect.families.numerics.gamma_functions import HALF_LOG_2PI
from icselect.families.numerics.jet import Value
from icselect.pieces import pieces

_REACH = 8.0  # of the nodes on each side, in the effect's standard deviations
_SETTLED = 1e-4  # halving the nodes' spacing squares the error, so a change this small leaves 1e-8
_SMALL_CHANCE = 0.1
_MOST_HALVINGS = 11
_CELLS = 1 << 17  # nodes × values at once
_BISECTIONS = 44
_PROPORTIONAL = 1e-12  # a relative difference that is only rounding


@dataclass(frozen=True, eq=False, repr=False)
class MixedDistribution(Measures):
    """The mixture of `given` over normal shifts of its location, which have the standard `deviations`.

    A window holds given the shift, as a loss is truncated given its group's effect.
    """

    given: Distribution
    deviations: Value

    @property
    def family(self) -> Family:
        return self.given.family

    @property
    def eta(self) -> NoReturn:
        """A mixture has no predictors of its own, so whatever works on those is refused."""
        raise InputError("This analysis is not available for a model with random effects.")

    @property
    def shape(self) -> tuple[int, ...]:
        return np.broadcast_shapes(self.given.shape, np.shape(self.deviations))

    def window(self, floor: ArrayLike | None = None, ceiling: ArrayLike | None = None) -> MixedDistribution:
        return replace(self, given=self.given.window(floor, ceiling))

    def shifted(self, shift: Value) -> MixedDistribution:
        return replace(self, given=self.given.shifted(shift))

    def select(self, shape: tuple[int, ...], cells: Any) -> MixedDistribution:
        return MixedDistribution(
            self.given.select(shape, cells), np.broadcast_to(self.deviations, shape)[cells]
        )

    def logpdf(self, x: ArrayLike) -> Value:
        return self.expectation(Distribution.logpdf, x, logarithmic=True)

    logpmf, pmf = logpdf, Measures.pdf

    def _log_tail(self, x: ArrayLike, upper: bool) -> Value:
        tail = Distribution.logsf if upper else Distribution.logcdf
        return np.minimum(self.expectation(tail, x, logarithmic=True), 0.0)

    def rough_sf(self, x: ArrayLike) -> Value:
        """Good to an absolute error, as for drawing. A far tail's own digits can take thousands of nodes."""
        return np.minimum(self.expectation(Distribution.sf, x, floor=_SMALL_CHANCE), 1.0)

    @property
    def _growth(self) -> int:
        """That of the mean."""
        return int(self.family.link == "log")

    @np.errstate(all="ignore")
    def mean(self) -> Value:
        if self._growth and np.any(self.deviations):
            # A mean in proportion to exp(shift) has the lognormal's factor. A hurdle or a window breaks that.
            mean, far = self.given.mean(), (_REACH + self.deviations) * self.deviations
            ends = (self.given.shifted(shift).mean() * np.exp(-shift) for shift in (-far, far))
            if all(np.all(np.abs(end / mean - 1) <= _PROPORTIONAL) for end in ends):
                return mean * np.exp(self.deviations**2 / 2)
        return self.expectation(Distribution.mean, growth=self._growth)

    def var(self) -> Value:
        mean = self.mean()
        finite = np.where(np.isfinite(mean), mean, 0.0)
        return self.expectation(
            lambda own, centre: own.var() + (own.mean() - centre) ** 2, finite, growth=2 * self._growth
        )

    def moment(self, order: int) -> Value:
        return self.expectation(lambda own: own.moment(order), growth=order * self._growth)

    def layer(self, width: ArrayLike, attachment: ArrayLike) -> Value:
        return self.expectation(Distribution.layer, width, attachment, growth=self._growth)

    def limited_mean(self, limit: ArrayLike) -> Value:
        return self.expectation(Distribution.limited_mean, limit, growth=self._growth)

    def ppf(self, q: ArrayLike) -> Value:
        return self._inverse(np.asarray(q, dtype=float), upper=False)

    def isf(self, q: ArrayLike) -> Value:
        return self._inverse(np.asarray(q, dtype=float), upper=True)

    def rvs(self, size: int | tuple[int, ...] | None = None, random_state: Seed = None) -> Value:
        """Independent draws, each with an effect of its own."""
        rng = np.random.default_rng(random_state)
        try:
            shape = self.shape if size is None else np.broadcast_shapes(size, self.shape)
        except ValueError:
            raise InputError(f"`size` must end with the number of rows, but is {size}.") from None
        return self.given.shifted(self.deviations * rng.standard_normal(shape)).rvs(None, rng)

    def __repr__(self) -> str:
        return f"{repr(self.given)[:-1]}, with random effects>"

    @np.errstate(all="ignore")
    def expectation(
        self,
        measure: Callable[..., Value],
        *arguments: ArrayLike,
        logarithmic: bool = False,
        growth: float = 0,
        floor: float = 0,
    ) -> Value:
        """The mean over the shifts of `measure(given, *arguments)`; of its exponential, if `logarithmic`.

        The measure may grow like exp(`growth` × shift), which moves its weight outwards. A value under
        `floor` is wanted only to the precision of one of that size.
        """
        shape = np.broadcast_shapes(self.shape, *map(np.shape, arguments))
        if not np.any(self.deviations):
            return np.array(np.broadcast_to(measure(self.given, *arguments), shape))[()]
        values = np.empty(shape or (1,))
        reach = _REACH + growth * np.max(self.deviations, initial=0.0)
        for piece in pieces(values.size, _CELLS // 16):
            cells = np.unravel_index(np.arange(piece.start, min(piece.stop, values.size)), values.shape)
            own = [np.broadcast_to(argument, values.shape)[cells] for argument in arguments]
            part = self.select(values.shape, cells)
            values[cells] = part._integrate(measure, own, logarithmic, int(reach), floor)
        return values.reshape(shape)[()]

    def _integrate(
        self,
        measure: Callable[..., Value],
        arguments: list[Floats],
        logarithmic: bool,
        reach: int,
        floor: float,
    ) -> Floats:
        """The trapezoid rule, with the spacing halved for each value until it settles."""
        count = len(self.deviations)

        def total(cells: Any, nodes: Floats, spacing: float) -> Floats:
            part, own, sums = self.select((count,), cells), [each[cells] for each in arguments], []
            for piece in pieces(len(nodes), max(_CELLS // len(cells), 1)):
                x = nodes[piece, None]
                found = measure(part.given.shifted(x * part.deviations), *own)
                log_weights = np.log(spacing) - x**2 / 2 - HALF_LOG_2PI
                if logarithmic:
                    sums.append(logsumexp(np.where(np.isnan(found), -np.inf, found) + log_weights, axis=0))
                else:
                    sums.append((found * np.exp(log_weights)).sum(axis=0))
            return np.logaddexp.reduce(sums) if logarithmic else np.sum(sums, axis=0)

        going, spacing = np.arange(count), 1.0
        values = total(going, np.arange(-reach, reach + 1.0), spacing)
        for _ in range(_MOST_HALVINGS):
            between, before = (
                total(going, np.arange(spacing / 2 - reach, reach, spacing), spacing),
                values[going],
            )
            values[going] = (
                np.logaddexp(before, between) - np.log(2) if logarithmic else (before + between) / 2
            )
            size = 1.0 if logarithmic else np.abs(before) + np.abs(between) + floor
            going, spacing = going[np.abs(between - before) > _SETTLED * size], spacing / 2
            if not len(going):
                break
        return values

    @np.errstate(all="ignore")
    def _inverse(self, level: Floats, upper: bool) -> Value:
        """Bisection, between the quantiles under the lowest and the highest shifts."""
        kernel = self.family.kernel
        ends = (self.given.shifted(side * _REACH * self.deviations) for side in (-1, 1))
        low, high = np.sort([own.isf(level) if upper else own.ppf(level) for own in ends], axis=0)
        closed = np.isfinite(low + high) & (low < high)
        found, low, high = high, np.where(closed, low, 1.0) - kernel.discrete, np.where(closed, high, 1.0)
        for _ in range(_BISECTIONS):
            middle = np.sqrt(low * high) if kernel.logarithmic and low.min() > 0 else (low + high) / 2
            if kernel.discrete:
                if not (high - low > 1).any():
                    break
                middle = np.ceil(middle)
            reached = self.sf(middle) <= level if upper else self.cdf(middle) >= level
            low, high = np.where(reached, low, middle), np.where(reached, middle, high)
        return np.where(closed, high, found)[()]
