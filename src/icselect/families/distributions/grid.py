"""A costly measure of many rows' distributions, from its values on a grid of their predictors.

Rows differ only in a predictor or two, and a measure that is smooth in those is a polynomial to rounding
error. The nodes are Chebyshev's, and every other one makes a coarser grid. A result stands only where the two
grids agree, so a kink or a step is left to the rows themselves.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property

import numpy as np
from numpy.polynomial.chebyshev import chebvander

from icselect.arrays import Floats
from icselect.families.distributions.distribution import Distribution
from icselect.families.kernels.kernel import SIZE
from icselect.families.numerics.jet import Value
from icselect.pieces import pieces
from icselect.threads import single_threaded_blas

_DEGREES = (32, 64, 128, 256)
_MOST_AXES = 2
_ROWS_PER_NODE = 6  # so that little is lost where no grid will do
_TOLERANCE = 1e-10  # of the coarser grid; the finer one, which is used, is far better
_NOISE = 1e-8  # a long sum over counts is itself no smoother than this
_ROWS_AT_ONCE = 4096  # so that their polynomials stay in the cache


class PredictorGrid:
    """The nodes of one degree in each varying predictor. `places` has the rows' own, scaled to [−1, 1]."""

    def __init__(self, nodes: Distribution, degree: int, places: Sequence[Floats], shares: Floats) -> None:
        self.nodes, self._degree, self._places, self._shares = nodes, degree, places, shares
        self._shape = (degree + 1, degree + 1 if len(places) > 1 else 1)

    def means(self, values: Floats) -> tuple[Floats, Floats]:
        """The rows' weighted mean of what has these `values` at the nodes, by this grid and the coarser."""
        both = np.sum(values[..., None, :] * self._weights, axis=-1)
        return both[..., :1], both[..., 1:]

    def at_rows(self, values: Floats) -> Floats:
        """From (sets, nodes) to (sets, rows), with NaN for a set that is in doubt."""
        table = values.reshape(-1, *self._shape)
        fine, coarse = (
            np.hstack([np.sum(a @ (left @ table @ right.T) * b, axis=-1) for _, a, b in self._polynomials()])
            for left, right in self._transforms()
        )
        agrees = np.abs(fine - coarse) < _NOISE * np.maximum(np.abs(fine), 1)
        return np.where(agrees.all(axis=1, keepdims=True), fine, np.nan)

    @cached_property
    def _weights(self) -> Floats:
        """(2, nodes): of this grid and of the coarser one."""
        moments = sum(a.T @ (b * self._shares[rows, None]) for rows, a, b in self._polynomials())
        return np.array([(left.T @ moments @ right).ravel() for left, right in self._transforms()])

    def _polynomials(self) -> Iterator[tuple[slice, Floats, Floats]]:
        """For some rows at a time, Chebyshev's polynomials in the first predictor and in any second."""
        for rows in pieces(len(self._shares), _ROWS_AT_ONCE):
            first, *second = (np.asarray(chebvander(own[rows], self._degree), float) for own in self._places)
            yield rows, first, second[0] if second else first[:, :1]

    def _transforms(self) -> Iterator[tuple[Floats, Floats]]:
        for step in (1, 2):
            own = _to_coefficients(self._degree, step)
            yield own, own if len(self._places) > 1 else np.ones((1, 1))


def grids_for(distribution: Distribution, shares: Floats) -> list[PredictorGrid]:
    """Ever finer grids, for rows with these shares. There is none where the rows differ in too many ways."""
    kernel = distribution.family.kernel
    varying = {name: np.ravel(own) for name, own in distribution.eta.items() if np.ptp(own) != 0}
    one_window = np.size(distribution.floor) == np.size(distribution.ceiling) == 1
    if kernel.kink or not one_window or not 0 < len(varying) <= _MOST_AXES:
        return []
    if SIZE in varying:
        if kernel.discrete:  # a number of trials is whole
            return []
        varying[SIZE] = np.log(varying[SIZE])
    if not all(np.isfinite(own).all() for own in varying.values()):
        return []
    reaches = [np.ptp(own) / 2 for own in varying.values()]
    middles = [own.min() + np.ptp(own) / 2 for own in varying.values()]
    places = [(own - mid) / reach for own, mid, reach in zip(varying.values(), middles, reaches, strict=True)]
    constants = {
        name: np.asarray(own)[..., :1] if np.ndim(own) else own for name, own in distribution.eta.items()
    }
    grids = []
    for degree in _DEGREES:
        if (degree + 1) ** len(varying) * _ROWS_PER_NODE <= len(shares):
            axes = [mid + reach * _nodes(degree) for mid, reach in zip(middles, reaches, strict=True)]
            eta = dict(zip(varying, map(np.ravel, np.meshgrid(*axes, indexing="ij")), strict=True))
            if SIZE in eta:
                eta[SIZE] = np.exp(eta[SIZE])
            grids.append(PredictorGrid(replace(distribution, eta=constants | eta), degree, places, shares))
    return grids


@np.errstate(all="ignore")
@single_threaded_blas()
def mean_on(
    grids: Sequence[PredictorGrid], measure: Callable[[Distribution], Value], slack: float = 0.0
) -> Floats | None:
    """The rows' weighted mean of a measure, if these grids settle it. `slack` is an absolute error."""
    nearly = False
    for grid in grids:
        if not np.isfinite(values := np.atleast_2d(measure(grid.nodes))).all():
            break
        fine, coarse = grid.means(values)
        gap = np.abs(fine - coarse) - slack
        if np.all(gap < (_NOISE if nearly else _TOLERANCE) * np.abs(fine)):
            return fine
        nearly = bool(np.all(gap < _NOISE * np.abs(fine)))
    return None


@np.errstate(all="ignore")
@single_threaded_blas()
def interpolated(
    distribution: Distribution, measure: Callable[[Distribution, Floats], Value], x: Floats
) -> Floats:
    """(points, rows): `measure` at each of the points `x`. Near 0 its error is absolute, as suits a log."""
    rows = max(distribution.shape, default=1)
    found, left = np.empty((len(x), rows)), np.arange(len(x))
    for grid in grids_for(distribution, np.ones(rows)):
        found[left] = grid.at_rows(np.asarray(measure(grid.nodes, x[left, None])))
        if not len(left := left[np.isnan(found[left, 0])]):
            return found
    found[left] = measure(distribution, x[left, None])
    return found


def _nodes(degree: int) -> Floats:
    return np.cos(np.linspace(0, np.pi, degree + 1))


@cache
def _to_coefficients(degree: int, step: int) -> Floats:
    """From the values at the nodes to the coefficients of the polynomial through every `step`-th one."""
    matrix, used = np.zeros((degree + 1, degree + 1)), degree // step
    matrix[: used + 1, ::step] = np.linalg.inv(chebvander(_nodes(used), used))
    return matrix
