"""A log-likelihood as a weighted sum of log densities, log tails and log probabilities of bands.

Censoring and truncation are written here once, for every family: a censored row adds a log probability,
and a truncated row subtracts that of its window.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal

import numpy as np

from icselect.arrays import Flags, Floats, Ints
from icselect.data.designs.design import Design
from icselect.data.observations import Observations
from icselect.families.distributions.distribution import to_kernel_scale
from icselect.families.kernels.kernel import Free, Kernel, Predictors
from icselect.families.numerics.jet import Jet, Value, where

ContributionKind = Literal["density", "above", "below", "between"]


@dataclass(frozen=True, eq=False)
class Contribution:
    """One part of the sum: rows that enter in the same way.

    `y`, `end` and `weights` may lead with an axis of problems.
    """

    kind: ContributionKind
    y: Floats  # on the kernel's scale
    end: Floats | None = None  # of a band
    weights: Floats | None = None
    offset: Floats | None = None
    size: Floats | None = None
    designs: Mapping[str, Design] = field(default_factory=dict)
    rows: Ints | None = None  # their places among the observations; None for all, or where not needed
    # A truncation window, whose log probability is subtracted. It varies by row only after `join_tails`.
    window: bool | Flags = False

    def __len__(self) -> int:
        return self.y.shape[-1]

    def take(self, rows: slice | Ints) -> Contribution:
        arrays: dict[str, Any] = {
            name: value[..., rows]
            for name in ("y", "end", "weights", "offset", "size", "rows", "window")
            if isinstance(value := getattr(self, name), np.ndarray)
        }
        return replace(
            self, designs={role: design.take(rows) for role, design in self.designs.items()}, **arrays
        )

    def evaluate(self, kernel: Kernel, eta: Predictors, free: Free, problems: Ints | None = None) -> Jet:
        """Each row's value and derivatives, before its weight and sign."""
        y = of_problems(self.y, problems)
        if self.kind == "density":
            return kernel.log_density(y, eta, free)
        if self.end is not None:
            return _log_between(kernel, y, of_problems(self.end, problems), eta, free)
        return kernel.log_sf(y, eta, free) if self.kind == "above" else kernel.log_cdf(y, eta, free)


def _log_between(kernel: Kernel, low: Floats, high: Floats, eta: Predictors, free: Free) -> Jet:
    """log P(low < Y ≤ high), from whichever tail keeps its digits."""
    count = low.shape[-1]
    # Both ends go in one call, so that in a narrow band any error of interpolation cancels.
    ends = np.concatenate(np.broadcast_arrays(low, high), axis=-1)
    doubled = {
        name: value if value.shape[-1] == 1 else np.concatenate([value, value], -1)
        for name, value in eta.items()
    }

    def half(side: slice, entry: Value) -> Value:
        return entry[..., side] if np.shape(entry)[-1:] == (2 * count,) else entry

    def halves(jet: Jet) -> list[Jet]:
        return [jet.map(partial(half, side)) for side in (slice(count), slice(count, None))]

    above, beyond = halves(kernel.log_sf(ends, doubled, free))
    result = _log_difference(above, beyond)
    if np.all(above.value < -0.01):
        return result
    before, below = halves(kernel.log_cdf(ends, doubled, free))
    return where(above.value <= below.value, result, _log_difference(below, before))


def _log_difference(larger: Jet, smaller: Jet) -> Jet:
    result = larger + (smaller - larger).log1mexp()
    nothing = smaller.value == -np.inf
    return where(nothing, larger, result) if np.any(nothing) else result


def of_problems(array: Floats, problems: Ints | None) -> Floats:
    return array if array.ndim == 1 or problems is None else array[problems]


def split(observations: Observations, logarithmic: bool, weights: Floats | None) -> Iterator[Contribution]:
    """The contributions of the likelihood, for a kernel on the log scale or not."""
    for part in _on_response_scale(observations, weights):
        end = None if part.end is None else to_kernel_scale(part.end, logarithmic)
        yield replace(part, y=to_kernel_scale(part.y, logarithmic), end=end)


def _on_response_scale(rows: Observations, weights: Floats | None) -> Iterator[Contribution]:
    every = Contribution("density", rows.y, None, weights, rows.offset, rows.size, rows.designs)
    counts = rows.support.of_counts

    def intervals(
        like: Contribution, low: Floats, high: Floats, among: Flags | np.bool_
    ) -> Iterator[Contribution]:
        low, high = np.broadcast_arrays(low, high)
        below, above = (
            (low >= 0 if counts else low > rows.support.lower),
            high < np.inf,
        )  # whether each end is a bound
        yield from _where(among & below & ~above, replace(like, kind="above", y=low))
        yield from _where(among & ~below & above, replace(like, kind="below", y=high))
        yield from _where(among & below & above, replace(like, kind="between", y=low, end=high))

    if rows.upper is None:
        yield every
    else:
        exact = rows.upper == rows.y
        yield from _where(exact, every)
        # A censored count includes its own value, so it exceeds the one before.
        yield from intervals(every, rows.y - 1 if counts else rows.y, rows.upper, ~exact)
    if rows.truncated_below is not None or rows.truncated_above is not None:
        low = np.array(-np.inf) if rows.truncated_below is None else rows.truncated_below
        high = np.array(np.inf) if rows.truncated_above is None else rows.truncated_above
        yield from intervals(replace(every, window=True), low, high, np.True_)


def _where(chosen: Flags, part: Contribution) -> Iterator[Contribution]:
    if chosen.all():
        yield part
    elif chosen.any():
        rows = np.flatnonzero(chosen if chosen.ndim == 1 else chosen.any(axis=0))
        part = replace(part.take(rows), rows=rows)
        yield part if chosen.ndim == 1 else _masked(part, chosen[:, rows])


def _masked(part: Contribution, chosen: Flags) -> Contribution:
    """Where a row is of this kind in some samples only, the others borrow a valid value and weigh nothing."""
    donor = chosen.argmax(axis=0), np.arange(len(part))

    def filled(values: Floats) -> Floats:
        return np.where(chosen, values, np.broadcast_to(values, chosen.shape)[donor])

    weights = np.where(chosen, 1.0 if part.weights is None else part.weights, 0.0)
    return replace(
        part, y=filled(part.y), end=None if part.end is None else filled(part.end), weights=weights
    )
