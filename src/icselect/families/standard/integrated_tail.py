"""A log tail with its shape derivatives, where the tail is an incomplete gamma or beta function.

Differencing one costs up to thirteen slow evaluations a row. Where many rows share their shapes, it is far
cheaper to difference at one end only, integrate the density and its exact derivatives from there along a
grid, and interpolate. Both steps are good to about 1e-11. The density can be far steeper than the log of its
tail, so the integration takes ten points and the interpolation six.

Near a limit with an endpoint, the rows lie along a straight tail thousands of times as long as its shoulder
is wide. A `_Warp` then makes the grid fine at the shoulder alone.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from icselect.arrays import Flags, Floats
from icselect.families.kernels.kernel import Predictors
from icselect.families.numerics.jet import Jet, Value, differenced, pairs

if TYPE_CHECKING:
    from icselect.families.standard.base import Standard

_STEP = 2e-3
_CELLS_PER_UNIT, _WARPED_CELLS_PER_UNIT = 32, 48
_STEEPEST = 6  # the fall of the log density over a unit of the grid
_MOST_CELLS = 16_000
_MOST_FALL = 1100  # of the log density over the whole grid
_LOWEST = -600  # the far end is scaled up to this, so that nothing underflows
_HIGHEST = 30  # no log density exceeds this
_FEW_ROWS = 40
_WORTH_WARPING = 2000  # cells
# The integral over the middle cell of the polynomial through ten nodes.
_MIDDLE_CELL = np.array([2497, -28939, 162680, -641776, 4134338])[[0, 1, 2, 3, 4, 4, 3, 2, 1, 0]] / 7257600
# From six nodes at −2, …, 3 to the coefficients of the polynomial through them, highest power first.
_TO_POLYNOMIAL = np.linalg.inv(np.vander(np.arange(-2.0, 4.0)))


class _Warp(NamedTuple):
    """u = arsinh(sinh(rx) / r) for x = (z − shoulder) / width. It grows as x, as log x, then as rx."""

    shoulder: Floats
    width: Floats
    rate: Floats

    def to_even(self, z: Floats) -> Floats:
        return np.arcsinh(np.sinh((z - self.shoulder) * (self.rate / self.width)) / self.rate)

    def from_even(self, u: Floats) -> tuple[Floats, Floats]:
        """z, and its derivative."""
        inner = self.rate * np.sinh(u)
        z = self.shoulder + self.width / self.rate * np.arcsinh(inner)
        return z, self.width * np.cosh(u) / np.hypot(1, inner)


def tail_with_shapes(
    standard: Standard, z: Floats, eta: Predictors, shapes: Sequence[str], upper: bool
) -> Jet:
    shared = all(np.shape(eta[name]) in ((), (len(z), 1)) for name in standard.shapes)
    if z.ndim != 2 or z.shape[1] <= _FEW_ROWS or not shared:
        return _differenced(standard, z, eta, shapes, upper)
    eta = {name: np.full((len(z), 1), eta[name]) for name in standard.shapes}
    ends = np.array([z.min(axis=1), z.max(axis=1)]).T
    span, width = ends[:, 1:] - ends[:, :1], standard.resolution(eta)
    # The log density is concave, so it is steepest at an end. Where the tail is near 1 that does no harm.
    last = standard.log_density(ends[:, 1:] if upper else ends[:, :1], eta, ("z",))
    slope = -last.d["z"] if upper else last.d["z"]
    fall, steepest = np.minimum(slope * span, _HIGHEST - last.value), slope / _STEEPEST
    cells, warp = _CELLS_PER_UNIT * span * np.maximum(steepest, 1 / width) + 1, None
    if not cells.max() < _WORTH_WARPING and (shoulder := standard.shoulder(eta)) is not None:
        width = np.minimum(width, 1 / np.maximum(steepest, 1e-300))
        bent = _Warp(shoulder, width, np.minimum(np.maximum(steepest, 1 / span) * width, 1.0))
        fewer = _WARPED_CELLS_PER_UNIT * np.diff(bent.to_even(ends)) + 1
        if np.any(2 * fewer < cells):
            cells, warp = fewer, bent
    gridded = ((cells < min(_MOST_CELLS, 15 * z.shape[1])) & (fall < _MOST_FALL))[:, 0]
    if gridded.all():
        return _integrated(standard, z, eta, shapes, upper, int(cells.max()), warp)
    if not gridded.any():
        return _differenced(standard, z, eta, shapes, upper)

    def of(runs: Flags) -> tuple[Standard, Floats, Predictors, Sequence[str], bool]:
        return standard, z[runs], {name: value[runs] for name, value in eta.items()}, shapes, upper

    near, far = tail_with_shapes(*of(gridded)), _differenced(*of(~gridded))
    order = np.argsort(np.argsort(~gridded, kind="stable"))
    return _from_list(
        [
            np.concatenate(both)[order]
            for both in zip(_as_list(near, shapes), _as_list(far, shapes), strict=True)
        ],
        shapes,
    )


def _differenced(standard: Standard, z: Floats, eta: Predictors, shapes: Sequence[str], upper: bool) -> Jet:
    if not shapes:
        return Jet(standard.log_tail_value(z, eta, upper))
    steps = dict.fromkeys(shapes, _STEP * standard.shape_resolution(eta))
    return differenced(lambda eta: standard.log_tail_value(z, eta, upper), eta, shapes, steps, np.ndim(z))


def _integrated(
    standard: Standard,
    z: Floats,
    eta: Predictors,
    shapes: Sequence[str],
    upper: bool,
    cells: int,
    warp: _Warp | None,
) -> Jet:
    even = z if warp is None else warp.to_even(z)
    low = even.min(axis=1, keepdims=True)
    spacing = np.maximum(even.max(axis=1, keepdims=True) - low, 1e-9) / cells
    # The interpolation takes the nodes from −2 to cells + 3, and the integration four more on each side.
    grid = low + spacing * np.arange(-6, cells + 8)
    nodes, stretch = (grid, 1.0) if warp is None else warp.from_even(grid)
    density = standard.log_density(nodes, eta, ("z", *shapes) if shapes else ())
    anchor = _differenced(standard, nodes[:, -5:-4] if upper else nodes[:, 4:5], eta, shapes, upper)
    highest = np.maximum(density.value.max(axis=1, keepdims=True), anchor.value)
    level = np.minimum(highest, anchor.value - _LOWEST)

    heights = _exponentiated(density, level, shapes)
    if not heights[0].min() > 0:  # where the density has underflowed, its derivatives may overflow
        heights[:, ~(heights[0] > 0)] = 0.0
    heights *= spacing * stretch
    pieces = np.correlate(heights.ravel(), _MIDDLE_CELL, "same").reshape(heights.shape)
    # Each piece is the cell before its node. The anchor takes the place of the one beyond the last.
    pieces = pieces[..., -4:4:-1] if upper else pieces[..., 4:-4]
    pieces[..., :1] = _exponentiated(anchor, level, shapes)
    tail = pieces.cumsum(axis=-1)[..., :: -1 if upper else 1]
    return _from_list(_interpolated(_logarithm(tail, level, shapes), (even - low) / spacing), shapes)


def _exponentiated(jet: Jet, level: Floats, shapes: Sequence[str]) -> Floats:
    """exp(jet − level) and its derivatives in the shapes, stacked as `_as_list` orders them."""
    stack = np.empty((len(shapes) * (len(shapes) + 3) // 2 + 1, *jet.value.shape))
    value = np.exp(jet.value - level, out=stack[0])
    entries = [jet.d[name] for name in shapes] + [
        jet.dd[a, b] + jet.d[a] * jet.d[b] for a, b in pairs(shapes)
    ]
    for place, entry in enumerate(entries, 1):
        np.multiply(entry, value, out=stack[place])
    return stack


def _logarithm(stack: Floats, level: Floats, shapes: Sequence[str]) -> Floats:
    """The inverse of `_exponentiated`, still stacked."""
    logs = stack / stack[0]
    logs[0] = np.log(stack[0]) + level
    first = dict(zip(shapes, logs[1:], strict=False))
    for place, (a, b) in enumerate(pairs(shapes), 1 + len(shapes)):
        logs[place] -= first[a] * first[b]
    return logs


def _interpolated(grids: Floats, position: Floats) -> list[Floats]:
    """Each of `grids` (runs, nodes), whose first node is at −2, at `position` (runs, rows)."""
    flat = grids.reshape(len(grids), -1)
    windows = np.empty((len(grids), 6, flat.shape[1] - 5))
    for node in range(6):
        windows[:, node] = flat[:, node : node + windows.shape[2]]
    cell = position.astype(np.intp)
    within = position - cell
    cell += grids.shape[2] * np.arange(len(cell))[:, None]
    results = []
    for coefficients in _TO_POLYNOMIAL @ windows:
        total = coefficients[0].take(cell)
        for coefficient in coefficients[1:]:
            total *= within
            total += coefficient.take(cell)
        results.append(total)
    return results


def _as_list(jet: Jet, shapes: Sequence[str]) -> list[Value]:
    return [jet.value, *(jet.d[name] for name in shapes), *(jet.dd[key] for key in pairs(shapes))]


def _from_list(entries: list[Value], shapes: Sequence[str]) -> Jet:
    first, second = entries[1 : 1 + len(shapes)], entries[1 + len(shapes) :]
    return Jet(
        entries[0], dict(zip(shapes, first, strict=True)), dict(zip(pairs(shapes), second, strict=True))
    )
