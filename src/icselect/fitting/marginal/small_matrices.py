"""Linear algebra on one small matrix for each group, held as (rows, columns, groups).

LAPACK takes a microsecond to start on each matrix, where a loop over the few cells takes nanoseconds.
"""

import numpy as np

from icselect.arrays import Floats


def identity(size: int) -> Floats:
    return np.eye(size)[:, :, None]


def product(left: Floats, right: Floats) -> Floats:
    return np.einsum("ijg,jkg->ikg", left, right)


def times(matrices: Floats, vectors: Floats) -> Floats:
    """Each matrix times its group's vector, or its several: (columns, groups, ...)."""
    return np.einsum("ijg,jg...->ig...", matrices, vectors)


def transposed(matrices: Floats) -> Floats:
    return matrices.swapaxes(0, 1)


def inverse_cholesky(matrices: Floats) -> Floats:
    """The lower triangular K⁻¹, where KK′ is the matrix. NaN where that is not positive definite."""
    size = len(matrices)
    inverse = np.zeros(matrices.shape)
    for row in range(size):
        known = inverse[:row, :row]
        left = times(known, matrices[:row, row])  # this row of K, before its diagonal
        inverse[row, row] = (matrices[row, row] - (left * left).sum(axis=0)) ** -0.5
        inverse[row, :row] = -times(transposed(known), left) * inverse[row, row]
    return inverse


def log_determinants(inverse_factors: Floats) -> Floats:
    """Of the matrices, from their `inverse_cholesky`."""
    return -2 * np.log(inverse_factors.diagonal()).sum(axis=-1)
