"""What a quadratic deviance says of dropping terms from a model.

Let z be the coefficients and C their covariance, once each term's own block of C is made the identity.
Dropping a set S costs the Wald statistic q(S), the largest 2u′z − u′Cu among the u that are zero outside S.
With λ the largest eigenvalue of C, N = λI − C is positive semidefinite, so u′Nu ≥ 2u′Nv − v′Nv for any v, and

    q(S) ≥ Σ over the terms t in S of |z + Nv|ₜ² / λ − v′Nv.

That is a sum over terms, which is easily minimised. The best v gives the perspective relaxation (Frangioni
and Gentile 2006). Any v gives a true bound, so a few steps towards the best will do.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from icselect.arrays import Flags, Floats, Ints
from icselect.search.best.models import AlignedArrays

_DUAL_STEPS = 8
_DAMPING = 0.6


@dataclass(frozen=True, eq=False)
class Quadratics(AlignedArrays):
    """One for each model. A column that a model lacks has coefficient 0, and the identity's covariance."""

    coefficients: Floats  # (models, columns)
    covariance: Floats  # (models, columns, columns)
    columns: Flags  # (models, columns): those that it has
    bend: Floats  # how far the true deviance can fall short of the quadratic; infinite for no guarantee


def matvec(matrices: Floats, vectors: Floats) -> Floats:
    return (matrices @ vectors[..., None])[..., 0]


def masked_inverse(matrices: Floats, columns: Flags, ridge: float = 0.0) -> Floats:
    """Of each symmetric matrix in the marked columns, with the identity elsewhere."""
    own = matrices * (columns[:, :, None] & columns[:, None, :])
    np.einsum("mcc->mc", own)[...] += np.where(columns, ridge, 1.0)
    return np.asarray(np.linalg.inv(own), dtype=float)


class Whitened:
    """`owners` gives each column's term, or one past the last term for a column that every model has."""

    @np.errstate(all="ignore")
    def __init__(self, quadratics: Quadratics, owners: Ints, open_terms: Flags) -> None:
        self._quadratics, self._owners, terms = quadratics, owners, open_terms.shape[1]
        self._membership = (owners[:, None] == np.arange(terms)).astype(float)
        self._open = quadratics.columns & (open_terms @ self._membership.T > 0)
        scale = np.abs(np.einsum("mcc->mc", quadratics.covariance)) ** -0.5
        self._z = quadratics.coefficients * scale * self._open
        self._correlation = quadratics.covariance * scale[:, :, None]
        self._correlation *= scale[:, None, :]
        self._multipliers = self._z * scale  # V⁻¹b within each term
        for term in np.flatnonzero((self._membership.sum(axis=0) > 1) & open_terms.any(axis=0)):
            own = np.flatnonzero(owners == term)
            sizes, vectors = np.linalg.eigh(self._correlation[:, own[:, None], own])
            root = (vectors * np.maximum(sizes, 1e-13)[:, None, :] ** -0.5) @ vectors.mT
            self._z[:, own] = matvec(root, self._z[:, own])
            self._multipliers[:, own] = matvec(root, self._z[:, own]) * scale[:, own]
            self._correlation[:, own] = root @ self._correlation[:, own]
            self._correlation[:, :, own] = self._correlation[:, :, own] @ root
        self.statistics: Floats = self._z**2 @ self._membership  # (models, terms): Wald's, of each open term

    @np.errstate(all="ignore")
    def shares(self, prices: Floats) -> tuple[Floats, Floats]:
        """By model, each term's share and a rebate: q(S) is at least the shares of S, less the rebate.

        The bound is sharpest for the S that is best when each term that stays costs its price.
        """
        count = len(prices)
        places = np.argsort(~self._open, axis=1, kind="stable")[:, : self._open.sum(axis=1).max(initial=0)]
        models = np.arange(count)[:, None]
        marked, z = self._open[models, places], self._z[models, places]
        block = self._correlation[models[:, :, None], places[:, :, None], places[:, None, :]]
        block *= marked[:, :, None] & marked[:, None, :]
        largest = np.linalg.eigvalsh(block).max(axis=1, initial=1.0, keepdims=True) + 1e-6
        cells = models * (prices.shape[1] + 1) + self._owners[places]  # each column's model and term

        def by_term(squares: Floats) -> Floats:
            return np.asarray(
                np.bincount(cells.ravel(), squares.ravel(), count * (prices.shape[1] + 1)), float
            )

        # Given the rest, a term's best v is all of its part while that is small, and then falls to nothing.
        edge = np.sqrt(np.pad(prices, ((0, 0), (0, 1))).ravel()[cells] * largest)
        v = np.zeros(z.shape)
        for _ in range(_DUAL_STEPS):
            part = z + v - matvec(block, v)
            kept = (edge / np.sqrt(by_term(part**2)[cells]) - 1) / (largest - 1)
            v += _DAMPING * (part * np.fmin(np.fmax(kept, 0.0), 1.0) - v)
        moved = largest * v - matvec(block, v)
        return by_term((z + moved) ** 2 / largest).reshape(count, -1)[:, :-1], np.vecdot(v, moved)

    def without(self, models: Ints, terms: Ints) -> Floats:
        """The coefficients at the quadratic's minimum, when each of these models drops its term."""
        multipliers = self._multipliers[models] * (self._owners == terms[:, None])
        pair, column = np.nonzero(multipliers)
        coefficients = self._quadratics.coefficients[models]
        moves = self._quadratics.covariance[models[pair], column] * multipliers[pair, column, None]
        firsts = np.flatnonzero(np.diff(pair, prepend=-1))
        coefficients[pair[firsts]] -= np.add.reduceat(moves, firsts)
        return coefficients
