"""The local quadratic model of a batch of log-likelihoods, and the step that it suggests."""

from functools import cached_property

import numpy as np

from icselect.arrays import Flags, Floats

# Curvatures are relative to a unit diagonal. Below this one they are rounding error.
_NOISE = 1e-14
_RIDGE = 0.01
# Eigenvectors cost several times a Cholesky factor, which matters from about this much work on.
_WORTH_CHOLESKY = 2000


class Quadratic:
    """Gradients and Hessians (zero in the coordinates that are held), scaled to a unit diagonal.

    Attributes
    ----------
    newton
        Newton's step. Where the curvature has the wrong sign, its size is used.
    decrement
        Twice the gain that the step promises.
    softest
        The least curvature: positive only where the function is concave.
    """

    def __init__(self, gradient: Floats, hessian: Floats, free: Flags) -> None:
        diagonal = np.abs(hessian.diagonal(axis1=1, axis2=2))
        self._scale = scale = np.where(diagonal > 1e-200, diagonal, 1.0) ** -0.5
        self._gradient = gradient * scale
        self._information = hessian * (-scale[:, :, None] * scale[:, None, :])
        self._information.reshape(len(free), -1)[:, :: free.shape[1] + 1] += ~free
        self._free = free
        if self._information.size * free.shape[1] < _WORTH_CHOLESKY * 4 or not self._solve_directly():
            curvatures, directions, slopes = self._eigen
            self.softest = curvatures[:, 0]
            self.newton = (directions @ self._lengths[:, :, None])[:, :, 0]
            self.decrement = (slopes * self._lengths).sum(axis=1)

    def _solve_directly(self) -> bool:
        try:
            pivots = np.linalg.cholesky(self._information).diagonal(axis1=1, axis2=2)
        except np.linalg.LinAlgError:
            return False
        self.softest = pivots.min(axis=1) ** 2
        if self.softest.min() < 1e-10:
            return False
        scaled = np.linalg.solve(self._information, self._gradient[:, :, None])[:, :, 0]
        self.newton, self.decrement = scaled * self._scale, (scaled * self._gradient).sum(axis=1)
        return True

    @cached_property
    def _eigen(self) -> tuple[Floats, Floats, Floats]:
        """Curvatures, their directions (as columns, unscaled) and the slopes along them."""
        curvatures, vectors = np.linalg.eigh(self._information)
        slopes = (self._gradient[:, None, :] @ vectors)[:, 0]
        return curvatures, vectors * (self._scale * self._free)[:, :, None], slopes

    @cached_property
    def _lengths(self) -> Floats:
        curvatures, _, slopes = self._eigen
        sizes = np.abs(curvatures)
        if sizes.min() > 100 * _NOISE:
            return slopes / sizes
        nothing = (sizes <= 100 * _NOISE) & (np.abs(slopes) < 1e-11)  # rounding error over rounding error
        return np.where(nothing, 0.0, slopes / np.maximum(sizes, _NOISE))

    def flattest(self, run: int) -> Floats:
        return self._eigen[1][run, :, 0]

    def step(self, bounds: Floats, correcting: Flags) -> tuple[Floats, Floats, Flags]:
        """A step that stays near `bounds` in each coordinate, and the gain that it promises.

        Beside a curved ridge, the curvature along it is distorted. A run that is `correcting` therefore moves
        only across the ridge, if that gains enough; the third result marks those that did.
        """
        if self.softest.min() > 0 and not correcting.any() and np.all(np.abs(self.newton) <= bounds):
            return self.newton, self.decrement / 2, correcting
        curvatures, directions, slopes = self._eigen
        longest = 1 / np.abs(directions / bounds[:, :, None]).max(axis=1)
        lengths = np.minimum(np.maximum(self._lengths, -longest), longest)
        if self.softest.min() < 0:
            # At a saddle there is no slope to follow, but either way along the wrong curvature gains.
            saddle = (curvatures < -1e-6) & (self.decrement[:, None] < 1e-6)
            lengths = np.where(saddle, np.copysign(longest, slopes), lengths)
        gains = lengths * (slopes - 0.5 * curvatures * lengths)
        if correcting.any():
            along = np.abs(curvatures) < _RIDGE
            across = np.where(along, 0.0, gains).sum(axis=1)
            correcting = correcting & along.any(axis=1) & (across > 0.02 * gains.sum(axis=1))
            lengths = np.where(along & correcting[:, None], 0.0, lengths)
        step = (directions @ lengths[:, :, None])[:, :, 0]
        shrink = 1 / np.maximum(np.abs(step / bounds).max(axis=1, keepdims=True) / 1.5, 1.0)
        lengths = lengths * shrink
        return step * shrink, (lengths * (slopes - 0.5 * curvatures * lengths)).sum(axis=1), correcting
