"""Symmetric matrices with a large diagonal block, such as the levels of a factor give.

Eliminating that block leaves a small Schur complement, so the cost grows with the square of the size and no
longer with its cube (Golub and Van Loan, 2013, Matrix Computations, section 4.2).
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from icselect.arrays import Floats, Ints

LEAST_BLOCK = 128  # a smaller one does not repay the search for it


class ConjugateBasis(NamedTuple):
    """Unit directions in which matrices are diagonal: some dense `vectors`, and then coordinate `axes`.

    Without axes these are the eigenvectors and eigenvalues.
    """

    curvatures: Floats  # (…, size): the quadratic form along each direction
    vectors: Floats  # (…, size, size − axes), as columns
    axes: Ints


class Square:
    """How a batch of symmetric matrices is stored: here in full, as (…, size, size)."""

    axes = np.zeros(0, dtype=np.intp)

    def shape(self, size: int) -> tuple[int, int]:
        return size, size

    def packed(self, matrices: Floats) -> Floats:
        """Full matrices, stored this way."""
        return matrices

    def full(self, matrices: Floats) -> Floats:
        return matrices

    def outer(self, vectors: NDArray[Any]) -> NDArray[Any]:
        """Each vector times itself, by which a matrix is scaled or masked on both sides."""
        return vectors[..., :, None] * vectors[..., None, :]

    def diagonal(self, matrices: Floats) -> Floats:
        return matrices.diagonal(axis1=-2, axis2=-1)

    def add_to_diagonal(self, matrices: Floats, values: NDArray[Any]) -> None:
        np.einsum("...ii->...i", matrices)[...] += values

    def quadratic_form(self, matrices: Floats, vectors: Floats) -> Floats:
        return np.vecdot(vectors, (matrices @ vectors[..., None])[..., 0])

    def conjugate_basis(self, matrices: Floats) -> ConjugateBasis:
        return ConjugateBasis(*np.linalg.eigh(matrices), self.axes)


SQUARE = Square()


class Arrowhead(Square):
    """Matrices in which no two `axes` are linked, as (…, 1 + others, size).

    The first row has the axes' diagonal cells, and zeros elsewhere. The full rows of the other coordinates
    follow, so that further coordinates only pad the array.
    """

    def __init__(self, axes: Ints) -> None:
        self.axes = axes

    def others(self, size: int) -> Ints:
        return np.delete(np.arange(size), self.axes)

    def shape(self, size: int) -> tuple[int, int]:
        return 1 + size - len(self.axes), size

    def packed(self, matrices: Floats) -> Floats:
        return self._joined(SQUARE.diagonal(matrices), matrices[..., self.others(matrices.shape[-1]), :])

    def _joined(self, diagonal: NDArray[Any], rows: NDArray[Any]) -> NDArray[Any]:
        pivots = np.zeros_like(diagonal)
        pivots[..., self.axes] = diagonal[..., self.axes]
        return np.concatenate([pivots[..., None, :], rows], axis=-2)

    def full(self, matrices: Floats) -> Floats:
        size = matrices.shape[-1]
        others, full = self.others(size), np.zeros((*matrices.shape[:-2], size, size))
        full[..., :, others] = matrices[..., 1:, :].swapaxes(-1, -2)
        full[..., others, :] = matrices[..., 1:, :]
        full[..., self.axes, self.axes] = matrices[..., 0, self.axes]
        return full

    def outer(self, vectors: NDArray[Any]) -> NDArray[Any]:
        rows = vectors[..., self.others(vectors.shape[-1]), None] * vectors[..., None, :]
        return self._joined(vectors * vectors, rows)

    def _diagonal_rows(self, size: int) -> Ints:
        rows, others = np.zeros(size, dtype=np.intp), self.others(size)
        rows[others] = 1 + np.arange(len(others))
        return rows

    def diagonal(self, matrices: Floats) -> Floats:
        size = matrices.shape[-1]
        return matrices[..., self._diagonal_rows(size), np.arange(size)]

    def add_to_diagonal(self, matrices: Floats, values: NDArray[Any]) -> None:
        size = matrices.shape[-1]
        matrices[..., self._diagonal_rows(size), np.arange(size)] += values

    def quadratic_form(self, matrices: Floats, vectors: Floats) -> Floats:
        doubled = vectors.copy()  # a cell between an axis and another coordinate is stored only once
        doubled[..., self.axes] *= 2
        linked = (matrices[..., 1:, :] @ doubled[..., None])[..., 0]
        others = vectors[..., self.others(vectors.shape[-1])]
        return np.vecdot(others, linked) + np.vecdot(matrices[..., 0, :], vectors**2)

    def eliminate(self, matrices: Floats) -> tuple[Ints, Floats, Floats]:
        """The other coordinates, their multipliers (…, axes, others), and their Schur complement."""
        others, rows = self.others(matrices.shape[-1]), matrices[..., 1:, :]
        cross, pivots = rows[..., self.axes].swapaxes(-1, -2), matrices[..., 0, self.axes][..., None]
        multipliers = np.divide(cross, pivots, out=np.zeros_like(cross), where=pivots != 0)
        return others, multipliers, rows[..., others] - cross.swapaxes(-1, -2) @ multipliers

    def conjugate_basis(self, matrices: Floats) -> ConjugateBasis:
        others, multipliers, complement = self.eliminate(matrices)
        curvatures, eigenvectors = np.linalg.eigh(complement)
        vectors = np.empty((*matrices.shape[:-2], matrices.shape[-1], len(others)))
        vectors[..., others, :], vectors[..., self.axes, :] = eigenvectors, -multipliers @ eigenvectors
        squares = np.square(vectors).sum(axis=-2)
        curvatures = np.concatenate([curvatures / squares, matrices[..., 0, self.axes]], axis=-1)
        return ConjugateBasis(curvatures, vectors / np.sqrt(squares)[..., None, :], self.axes)


def storage_for(matrices: Floats) -> Square:
    """An arrowhead, if many coordinates have no link between them in any of these full matrices."""
    size = matrices.shape[-1]
    if size < LEAST_BLOCK:
        return SQUARE
    linked = (matrices != 0).reshape(-1, size, size).any(axis=0)
    np.fill_diagonal(linked, True)
    # A coordinate is taken if it has fewer links than any that it is linked to.
    order = np.argsort(np.count_nonzero(linked, axis=1), kind="stable")
    axes = np.flatnonzero(order[linked.take(order, axis=1).argmax(axis=1)] == np.arange(size))
    return Arrowhead(axes) if len(axes) >= LEAST_BLOCK else SQUARE
