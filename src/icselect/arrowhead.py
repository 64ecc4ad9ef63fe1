"""Symmetric matrices with a large diagonal block, such as the levels of a factor give.

Eliminating that block leaves a small Schur complement, so the cost grows with the square of the size and no
longer with its cube (Golub and Van Loan, 2013, Matrix Computations, section 4.2).
"""

from typing import NamedTuple

import numpy as np

from icselect.arrays import Floats, Ints

_LEAST_BLOCK = 128  # a smaller one does not repay the search for it
_NO_AXES = np.zeros(0, dtype=np.intp)


class ConjugateBasis(NamedTuple):
    """Unit directions in which matrices are diagonal: some dense `vectors`, and then coordinate `axes`.

    Without axes these are the eigenvectors and eigenvalues.
    """

    curvatures: Floats  # (…, size): the quadratic form along each direction
    vectors: Floats  # (…, size, size − axes), as columns
    axes: Ints


def diagonal_block(matrices: Floats) -> Ints:
    """Coordinates of which no two are linked in any of the matrices (…, size, size), if there are many."""
    size = matrices.shape[-1]
    if size < _LEAST_BLOCK:
        return _NO_AXES
    linked = (matrices != 0).reshape(-1, size, size).any(axis=0)
    np.fill_diagonal(linked, True)
    # A coordinate is taken if it has fewer links than any that it is linked to.
    order = np.argsort(np.count_nonzero(linked, axis=1), kind="stable")
    axes = np.flatnonzero(order[linked.take(order, axis=1).argmax(axis=1)] == np.arange(size))
    return axes if len(axes) >= _LEAST_BLOCK else _NO_AXES


def eliminate(matrices: Floats, axes: Ints) -> tuple[Ints, Floats, Floats]:
    """The other coordinates, their multipliers (…, axes, others), and their Schur complement."""
    others = np.setdiff1d(np.arange(matrices.shape[-1]), axes)
    rows, pivots = matrices[..., others, :], matrices[..., axes, axes][..., None]
    cross = rows[..., axes].swapaxes(-1, -2)
    multipliers = np.divide(cross, pivots, out=np.zeros_like(cross), where=pivots != 0)
    return others, multipliers, rows[..., others] - cross.swapaxes(-1, -2) @ multipliers


def conjugate_basis(matrices: Floats, axes: Ints) -> ConjugateBasis:
    """For `matrices` whose `diagonal_block` is `axes`."""
    if not len(axes):
        return ConjugateBasis(*np.linalg.eigh(matrices), axes)
    others, multipliers, complement = eliminate(matrices, axes)
    curvatures, eigenvectors = np.linalg.eigh(complement)
    vectors = np.empty((*matrices.shape[:-1], len(others)))
    vectors[..., others, :], vectors[..., axes, :] = eigenvectors, -multipliers @ eigenvectors
    squares = np.square(vectors).sum(axis=-2)
    curvatures = np.concatenate([curvatures / squares, matrices[..., axes, axes]], axis=-1)
    return ConjugateBasis(curvatures, vectors / np.sqrt(squares)[..., None, :], axes)
