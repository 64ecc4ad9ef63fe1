"""H = I + A′WA: the curvature of the joint log density in the standardised effects u.

The main factor's part is block diagonal, and is eliminated group by group. What that leaves of the other
factors is factored densely, as in Bates et al.'s MixedModels.jl. With K the Cholesky factor of the first part
and C the cross terms, F = K⁻¹C, and what is left is the Schur complement S = H₂₂ − F′F.
"""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np

from icselect.arrays import Floats
from icselect.fitting.marginal import small_matrices as small
from icselect.fitting.marginal.blocks import Structure
from icselect.pieces import pieces

_DENSE_SHARE = 0.04  # of the cells of F that are filled, from which dense products are the faster
_DENSE_CELLS = 1 << 23


class Precision:
    """`loadings` (effects, rows) are the entries of A, and `curvatures` the diagonal of W."""

    def __init__(self, structure: Structure, loadings: Floats, curvatures: Floats) -> None:
        self.structure, self.loadings = structure, loadings
        self._main, self._rest = loadings[structure.spans[structure.main]], loadings[~structure.is_main]
        weighted = self._main * curvatures
        self.blocks = small.identity(len(weighted)) + structure.by_group(weighted[:, None] * self._main)
        self._inverse_factors = small.inverse_cholesky(self.blocks)
        self.log_determinant = float(small.log_determinants(self._inverse_factors).sum())
        self._first = structure.slots[structure.main].stop
        if len(self._rest) and self.is_definite:
            self._eliminate(weighted, curvatures)

    @property
    def is_definite(self) -> bool:
        return bool(np.isfinite(self.log_determinant))

    def _eliminate(self, weighted: Floats, curvatures: Floats) -> None:
        from scipy.linalg import lapack

        structure, width = self.structure, self.structure.size - self._first
        groups, _, places = structure.links
        cross = np.array([np.bincount(places.ravel(), (own * self._rest).ravel()) for own in weighted], float)
        self._linked = small.times(self._inverse_factors[:, :, groups], cross)  # the filled cells of F
        self._whitened = self._as_matrix(self._linked, width)
        self._places = structure.columns[~structure.is_main] - self._first
        cells, products = self._places[:, None] * width + self._places, self._rest[:, None] * self._rest
        schur = np.bincount(cells.ravel(), (products * curvatures).ravel(), width**2).reshape(width, width)
        schur = np.asarray(schur - self._whitened.T @ self._whitened)
        schur.flat[:: width + 1] += 1
        self._factor, failed = lapack.dpotrf(schur, lower=True, overwrite_a=True)
        self.log_determinant += np.nan if failed else 2 * np.log(self._factor.diagonal()).sum()

    def _as_matrix(self, linked: Floats, width: int) -> Any:
        from scipy.sparse import csr_array

        groups, columns, _ = self.structure.links
        count = len(self.structure.starts)
        if linked.size > _DENSE_SHARE * self._first * width and self._first * width <= _DENSE_CELLS:
            matrix = np.zeros((len(linked), count * width))
            matrix[:, groups * width + columns] = linked
            return matrix.reshape(self._first, width)
        ends = np.cumsum([0, *np.tile(np.bincount(groups), len(linked))])
        return csr_array((linked.ravel(), np.tile(columns, len(linked)), ends), shape=(self._first, width))

    def solve(self, right: Floats) -> Floats:
        """H⁻¹ times a vector, or times the columns of a matrix."""
        shape = (len(self._main), -1, *right.shape[1:])
        flat = (self._first, *right.shape[1:])
        main, rest = (
            small.times(self._inverse_factors, right[: self._first].reshape(shape)),
            right[self._first :],
        )
        if len(rest):
            from scipy.linalg import lapack

            rest = lapack.dpotrs(self._factor, rest - self._whitened.T @ main.reshape(flat), lower=True)[0]
            main = main - (self._whitened @ rest).reshape(shape)
        return np.concatenate(
            [small.times(small.transposed(self._inverse_factors), main).reshape(flat), rest]
        )

    @cached_property
    def _inverse_parts(self) -> tuple[Floats, Floats, Floats]:
        """S⁻¹; FS⁻¹ at the filled cells of F; and the diagonal blocks of FS⁻¹F′."""
        from scipy.linalg import lapack

        lower = np.tril(lapack.dpotri(self._factor, lower=True)[0])
        inverse = lower + np.tril(lower, -1).T
        (groups, columns, _), count = self.structure.links, len(self.structure.starts)
        solved = np.empty(self._linked.shape)
        for piece in pieces(count, _DENSE_CELLS // len(inverse)):
            own = slice(*np.searchsorted(groups, [piece.start, piece.stop]))
            for effect in range(len(solved)):
                rows = slice(effect * count + piece.start, effect * count + min(piece.stop, count))
                solved[effect, own] = (self._whitened[rows] @ inverse)[
                    groups[own] - piece.start, columns[own]
                ]
        starts = np.searchsorted(groups, np.arange(count))
        return inverse, solved, np.add.reduceat(solved[:, None] * self._linked, starts, axis=-1)

    def solved_loadings(self) -> Floats:
        """(effects, rows): H⁻¹aᵢ at row i's own effects. Times the loadings, it gives the row's variance."""
        structure = self.structure
        factors, solved = structure.of_rows(self._inverse_factors), np.empty(self.loadings.shape)
        main = small.times(factors, self._main)
        if len(self._rest):
            inverse, linked, blocks = self._inverse_parts
            linked = linked[:, structure.links[2]]
            rest = small.times(inverse[self._places[:, None], self._places], self._rest)
            solved[~structure.is_main] = rest - small.times(small.transposed(linked), main)
            main = main + small.times(structure.of_rows(blocks), main) - small.times(linked, self._rest)
        solved[structure.is_main] = small.times(small.transposed(factors), main)
        return solved

    def covariances(self, grouping: int) -> Floats:
        """The diagonal blocks of H⁻¹ for one grouping: (effects, effects, groups)."""
        structure, factors = self.structure, self._inverse_factors
        if grouping != structure.main:
            slot = structure.slots[grouping]
            places = (
                np.arange(slot.start, slot.stop).reshape(-1, len(structure.groups[grouping])) - self._first
            )
            return self._inverse_parts[0][places[:, None], places]
        widened = factors + small.product(self._inverse_parts[2], factors) if len(self._rest) else factors
        return small.product(small.transposed(factors), widened)
