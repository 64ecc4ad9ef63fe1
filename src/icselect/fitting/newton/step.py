"""The local quadratic model of a batch of functions, and the step that it suggests."""

from functools import cached_property

import numpy as np

from icselect.arrays import Flags, Floats
from icselect.arrowhead import SQUARE, Square, storage_for
from icselect.fitting.newton.tolerances import Tolerances

# Eigenvectors cost several times a Cholesky factor, which matters once runs × size³ reaches this.
_WORTH_CHOLESKY = 8000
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
        small = self._curvature.size * free.shape[1] < _WORTH_CHOLESKY
        if small or len(self._axes) or not self._solve_directly():
            curvatures, _, slopes = self._basis
            self.least_curvature = curvatures.min(axis=1) if len(self._axes) else curvatures[:, 0]
            self.newton = self._along(self._lengths)
            self.decrement = (slopes * self._lengths).sum(axis=1)

    def _solve_directly(self) -> bool:
        """Set the attributes from a Cholesky factor. False unless every run is clearly concave."""
        try:
            pivots = np.linalg.cholesky(self._curvature).diagonal(axis1=1, axis2=2)
        except np.linalg.LinAlgError:
            return False
        self.least_curvature = pivots.min(axis=1) ** 2
        if self.least_curvature.min() < self._tolerances.least_pivot:
            return False
        scaled = np.linalg.solve(self._curvature, self._gradient[:, :, None])[:, :, 0]
        self.newton, self.decrement = scaled * self._scale, (scaled * self._gradient).sum(axis=1)
        return True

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
