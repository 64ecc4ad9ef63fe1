"""The local quadratic model of a batch of functions, and the step that it suggests."""

from __future__ import annotations

from copy import copy
from functools import cached_property

import numpy as np

from icselect.arrays import Flags, Floats, Ints
from icselect.arrowhead import SQUARE, Square, storage_for
from icselect.fitting.newton.tolerances import Tolerances

# Eigenvectors cost several times a Cholesky factor, which matters once runs × size³ reaches this.
_WORTH_CHOLESKY = 8000
_MANY_RUNS = 100  # then it pays to find eigenvectors only for the runs that need them
_FEW_COORDINATES = 16  # up to here, elimination across the runs is faster than LAPACK
_NO_DIAGONAL = 1e-200  # a diagonal cell this small is not scaled by
_NOISE_MARGIN = 100  # a curvature within this factor of rounding error may be none


class Quadratic:
    """Gradients and Hessians (zero in the coordinates that are held), scaled to a unit diagonal.

    Attributes
    ----------
    newton
        Newton's step. Where the curvature has the wrong sign, its size is used.
    decrement
        Twice the gain that the step promises.
    least_curvature
        The least eigenvalue of minus the Hessian, or its least pivot: positive only where concave.
    """

    def __init__(
        self, gradient: Floats, hessian: Floats, free: Flags, tolerances: Tolerances, storage: Square = SQUARE
    ) -> None:
        # Coordinates with no curvature between them, such as a wide factor's, need no eigenvectors.
        if not len(storage.axes):
            storage = storage_for(hessian)
            hessian = storage.packed(hessian)
        self._storage, self._axes = storage, storage.axes
        diagonal = np.abs(storage.diagonal(hessian))
        self._scale = scale = np.where(diagonal > _NO_DIAGONAL, diagonal, 1.0) ** -0.5
        self._gradient = gradient * scale
        self._curvature = -storage.outer(scale)
        self._curvature *= hessian
        # A held coordinate gets a curvature of 1 and no slope, so it stays put and the matrix is regular.
        storage.add_to_diagonal(self._curvature, ~free)
        self._free, self._tolerances = free, tolerances
        self._is_concave: Flags | None = None  # among many runs, those that were solved without eigenvectors
        small = self._curvature.size * free.shape[1] < _WORTH_CHOLESKY
        if small or len(self._axes) or not self._solve_directly():
            self._solve_by_eigenvectors()

    def _solve_by_eigenvectors(self) -> None:
        curvatures, _, slopes = self._basis
        self.least_curvature = curvatures.min(axis=1) if len(self._axes) else curvatures[:, 0]
        self.newton = self._along(self._lengths)
        self.decrement = (slopes * self._lengths).sum(axis=1)

    def _solve_directly(self) -> bool:
        """Set the attributes by elimination, but for the runs that are not clearly concave."""
        many = len(self._gradient) >= _MANY_RUNS
        solve = _eliminate if many and self._gradient.shape[1] <= _FEW_COORDINATES else _factor
        self.least_curvature, scaled = solve(self._curvature, self._gradient)
        concave = self.least_curvature >= self._tolerances.least_pivot
        if not (concave.any() if many else concave.all()):
            return False
        self._is_concave = concave if many else None
        self.newton, self.decrement = scaled * self._scale, (scaled * self._gradient).sum(axis=1)
        if not concave.all():
            rest = self._not_concave
            self.least_curvature[~concave] = rest.least_curvature
            self.newton[~concave], self.decrement[~concave] = rest.newton, rest.decrement
        return True

    @cached_property
    def _not_concave(self) -> Quadratic:
        assert self._is_concave is not None
        return self._of(~self._is_concave)

    def _of(self, runs: Flags | Ints) -> Quadratic:
        """Some of the runs that `_solve_directly` took, with their eigenvectors."""
        part = copy(self)
        part._scale, part._gradient = self._scale[runs], self._gradient[runs]
        part._curvature, part._free, part._is_concave = self._curvature[runs], self._free[runs], None
        part._solve_by_eigenvectors()
        return part

    @cached_property
    def _basis(self) -> tuple[Floats, Floats, Floats]:
        """Conjugate directions: their curvatures, the dense ones (as columns, unscaled), and their slopes."""
        curvatures, vectors, axes = self._storage.conjugate_basis(self._curvature)
        slopes = (self._gradient[:, None, :] @ vectors)[:, 0]
        if len(axes):
            slopes = np.hstack([slopes, self._gradient[:, axes]])
        return curvatures, vectors * (self._scale * self._free)[:, :, None], slopes

    def _along(self, lengths: Floats) -> Floats:
        """The step that goes these lengths along the directions."""
        vectors = self._basis[1]
        step = (vectors @ lengths[:, : vectors.shape[2], None])[:, :, 0]
        if len(self._axes):
            step[:, self._axes] += lengths[:, vectors.shape[2] :] * (self._scale * self._free)[:, self._axes]
        return step

    @cached_property
    def _lengths(self) -> Floats:
        """Newton's step along each direction."""
        curvatures, _, slopes = self._basis
        sizes, noise = np.abs(curvatures), self._tolerances.curvature_noise
        if sizes.min() > _NOISE_MARGIN * noise:
            return slopes / sizes
        flat = (sizes <= _NOISE_MARGIN * noise) & (np.abs(slopes) < self._tolerances.slope_noise)
        return np.where(flat, 0.0, slopes / np.maximum(sizes, noise))

    def flattest(self, run: int) -> Floats:
        """The direction of least curvature for one run."""
        if self._is_concave is not None:
            return self._of(np.array([run])).flattest(0)
        curvatures = self._basis[0]
        chosen = np.arange(curvatures.shape[1]) == curvatures[run].argmin()
        return self._along(np.broadcast_to(1.0 * chosen, curvatures.shape))[run]

    def step(self, bounds: Floats, correcting: Flags) -> tuple[Floats, Floats, Flags]:
        """A step that stays near `bounds` in each coordinate, and the gain that it promises.

        Beside a curved ridge, the curvature along it is distorted. A run that is `correcting` therefore moves
        only across the ridge, if that gains enough; the third result marks those that did.
        """
        if self.least_curvature.min() > 0 and not correcting.any() and np.all(np.abs(self.newton) <= bounds):
            return self.newton, self.decrement / 2, correcting
        if self._is_concave is not None:
            return self._step_by_kind(self._is_concave, bounds, correcting)
        (curvatures, directions, slopes), tol = self._basis, self._tolerances
        longest = 1 / np.abs(directions / bounds[:, :, None]).max(axis=1)
        if len(self._axes):
            longest = np.hstack([longest, (bounds / self._scale)[:, self._axes]])
        lengths = np.minimum(np.maximum(self._lengths, -longest), longest)
        if self.least_curvature.min() < 0:
            # At a saddle there is no slope to follow, but either way along the wrong curvature gains.
            saddle = (curvatures < -tol.convex) & (self.decrement[:, None] < tol.saddle_decrement)
            lengths = np.where(saddle, np.copysign(longest, slopes), lengths)
        gains = lengths * (slopes - 0.5 * curvatures * lengths)
        if correcting.any():
            along = np.abs(curvatures) < tol.ridge_curvature
            across = np.where(along, 0.0, gains).sum(axis=1)
            correcting = correcting & along.any(axis=1) & (across > tol.ridge_gain * gains.sum(axis=1))
            lengths = np.where(along & correcting[:, None], 0.0, lengths)
        step = self._along(lengths)
        shrink = 1 / np.maximum(np.abs(step / bounds).max(axis=1, keepdims=True) / tol.overshoot, 1.0)
        lengths = lengths * shrink
        return step * shrink, (lengths * (slopes - 0.5 * curvatures * lengths)).sum(axis=1), correcting

    def _step_by_kind(
        self, concave: Flags, bounds: Floats, correcting: Flags
    ) -> tuple[Floats, Floats, Flags]:
        """Newton's step where it serves, so that only the other runs pay for eigenvectors."""
        step, gain, across = self.newton.copy(), self.decrement / 2, correcting.copy()
        held_back = concave & (correcting | ~np.all(np.abs(step) <= bounds, axis=1))
        parts = [(held_back, self._of(held_back))] if held_back.any() else []
        if not concave.all():
            parts.append((~concave, self._not_concave))
        for runs, part in parts:
            step[runs], gain[runs], across[runs] = part.step(bounds[runs], correcting[runs])
        return step, gain, across


def _factor(matrices: Floats, vectors: Floats) -> tuple[Floats, Floats]:
    """Each symmetric matrix's least pivot and solution. LAPACK gives up on all unless all are definite."""
    try:
        pivots = np.linalg.cholesky(matrices).diagonal(axis1=1, axis2=2).min(axis=1) ** 2
        return pivots, np.linalg.solve(matrices, vectors[:, :, None])[:, :, 0].astype(float, copy=False)
    except np.linalg.LinAlgError:
        return np.zeros(len(vectors)), vectors


@np.errstate(all="ignore")
def _eliminate(matrices: Floats, vectors: Floats) -> tuple[Floats, Floats]:
    """The same by Gaussian elimination, across the runs. One that is not definite spoils no other."""
    size = vectors.shape[1]
    rows = np.empty((size, size + 1, len(vectors)))
    rows[:, :size], rows[:, size] = matrices.transpose(1, 2, 0), vectors.T
    for j in range(size - 1):
        rows[j + 1 :, j + 1 :] -= (rows[j, j + 1 : size] / rows[j, j])[:, None] * rows[j, j + 1 :]
    solution = rows[:, size]
    for j in reversed(range(size)):
        solution[j] /= rows[j, j]
        solution[:j] -= rows[:j, j] * solution[j]
    return rows.diagonal().min(axis=1), np.ascontiguousarray(solution.T)
