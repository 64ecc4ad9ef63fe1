"""A log tail with its shape derivatives, where the tail is an incomplete gamma or beta function.

Differencing one costs up to thirteen slow evaluations a row. Where many rows share their shapes, it is far
cheaper to difference at one end only, integrate the density and its exact derivatives from there along a
grid, and interpolate. Both rules use six points, and at this spacing are good to about 1e-11.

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
_MOST_CELLS = 16_000  # the log density then falls by at most 500 into the tail, and cannot underflow
_FEW_ROWS = 40
_WORTH_WARPING = 2000  # cells
_MIDDLE_CELL = np.array([11, -93, 802, 802, -93, 11]) / 1440  # the integral over it, from six nodes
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
    shared = all(np.shape(eta[name]) == (len(z), 1) for name in standard.shapes)
    if z.ndim != 2 or z.shape[1] <= _FEW_ROWS or not shared:
        return _differenced(standard, z, eta, shapes, upper)
    eta = {name: eta[name] for name in standard.shapes}
    ends = np.stack([z.min(axis=1), z.max(axis=1)], axis=1)
    # The log density is concave, so it is steepest at an end. Where the tail is near 1 that does no harm.
    slopes = standard.log_density(ends, eta, ("z",)).d["z"]
    steepest, width = -slopes[:, 1:] if upper else slopes[:, :1], standard.resolution(eta)
    cells, warp = _CELLS_PER_UNIT * np.diff(ends) * np.maximum(steepest, 1 / width) + 1, None
    if not cells.max() < _WORTH_WARPING and (shoulder := standard.shoulder(eta)) is not None:
        width = np.minimum(width, 1 / np.maximum(steepest, 1e-300))
        bent = _Warp(shoulder, width, np.minimum(np.maximum(steepest, 1 / np.diff(ends)) * width, 1.0))
        fewer = _WARPED_CELLS_PER_UNIT * np.diff(bent.to_even(ends)) + 1
        if np.any(2 * fewer < cells):
            cells, warp = fewer, bent
    gridded = cells[:, 0] < min(_MOST_CELLS, 15 * z.shape[1])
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
    grid = low + spacing * np.arange(-4, cells + 6)
    nodes, stretch = (grid, 1.0) if warp is None else warp.from_even(grid)
    density = standard.log_density(nodes, eta, ("z", *shapes) if shapes else ())
    anchor = _differenced(standard, nodes[:, [-3 if upper else 2]], eta, shapes, upper)
    level = np.maximum(density.value.max(axis=1, keepdims=True), anchor.value)

    heights = _exponentiated(density, level, shapes) * (spacing * stretch)
    heights[:, ~(heights[0] > 0)] = 0.0  # where the density has underflowed, its derivatives may overflow
    pieces = sum(weight * heights[..., j : j + cells + 5] for j, weight in enumerate(_MIDDLE_CELL))
    way = -1 if upper else 1
    steps = np.concatenate([_exponentiated(anchor, level, shapes), pieces[..., ::way]], axis=-1)  # type: ignore[index]
    tail = _from_list(list(steps.cumsum(axis=-1)[..., ::way]), shapes).log() + level
    return _from_list(_interpolated(np.stack(_as_list(tail, shapes)), (even - low) / spacing), shapes)


def _exponentiated(jet: Jet, level: Floats, shapes: Sequence[str]) -> Floats:
    """exp(jet − level) and its derivatives in the shapes, stacked."""
    return np.stack(_as_list((_from_list(_as_list(jet, shapes), shapes) - level).exp(), shapes))


def _interpolated(grids: Floats, position: Floats) -> list[Floats]:
    """Each of `grids` (runs, nodes), whose first node is at −2, at `position` (runs, rows)."""
    windows = np.lib.stride_tricks.sliding_window_view(grids, 6, axis=-1)
    polynomials = np.moveaxis(windows @ _TO_POLYNOMIAL.T, -1, 1).reshape(len(grids), 6, -1)
    cell = position.astype(np.intp)
    within = position - cell
    cell += windows.shape[2] * np.arange(len(cell))[:, None]
    results = []
    for coefficients in polynomials:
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
