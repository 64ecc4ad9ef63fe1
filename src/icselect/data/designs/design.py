"""A design matrix held as dense columns plus factor codes, behind three products: Xb, X′v and X′WX."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from icselect.arrays import Flags, Floats, Ints
from icselect.pieces import pieces

if TYPE_CHECKING:
    from icselect.data.designs.basis import Basis

CODE: Any = np.int16  # a level is stored in this, which holds the most coefficients that a model may have

# From this many weight vectors on, forming the products of column pairs once repays its cost.
_LARGE_BATCH = 8
_IN_CACHE = 4096
_FEW_PRODUCTS = 25  # so few dot products are quicker one by one than as a matrix product
_PRODUCT_CELLS = 1 << 20
_PRODUCT_WIDTH = 64
_CODED_PRODUCT_WIDTH = 32  # beyond that, sums by level win


def _row_products(a: Floats, b: Floats) -> Floats:
    """a @ b.T. NumPy lets other threads run only while it fills over 500 cells, so a long product with a
    small result is taken as a stack of shorter ones."""
    stacks = 512 // (len(a) * len(b) or 1) + 1
    length = a.shape[1] // stacks
    if len(a) * len(b) <= _FEW_PRODUCTS and 256 < a.shape[1] < 8192:
        return np.vecdot(a[:, None], b)
    if stacks == 1 or a.shape[1] < 8192 or length < 64:
        return a @ b.T
    left, right = (x[:, : stacks * length].reshape(len(x), stacks, length).swapaxes(0, 1) for x in (a, b))
    return (left @ right.swapaxes(1, 2)).sum(axis=0) + a[:, stacks * length :] @ b[:, stacks * length :].T


@dataclass(frozen=True, eq=False)
class CodedColumns:
    """Columns of which each row has at most one that is not zero: a factor, perhaps times a number."""

    columns: Ints  # their places in the design
    codes: Ints  # each row's index into `columns`; len(columns) for a row that has none
    values: Floats | None = None  # each row's entry; None for 1

    def take(self, rows: slice | Ints | Flags) -> CodedColumns:
        codes = self.codes[rows].astype(np.intp, copy=False)  # once, and not again in each product
        return CodedColumns(self.columns, codes, None if self.values is None else self.values[rows])

    def scaled(self, v: Floats) -> Floats:
        return v if self.values is None else v * self.values

    def times(self, b: Floats) -> Floats:
        padded = np.zeros((len(b), len(self.columns) + 1))
        padded[:, :-1] = b[:, self.columns]
        return self.scaled(padded.take(self.codes, axis=1))

    def sums(self, v: Floats) -> Floats:
        """Each row of `v` times these columns."""
        size = len(self.columns)
        totals = np.empty((len(v), size))
        for total, row in zip(totals, self.scaled(v), strict=True):
            total[:] = np.bincount(self.codes, row, size + 1)[:size]
        return totals

    def cross(self, w: Floats, other: CodedColumns) -> Floats:
        """The weighted products of these columns with those of `other`."""
        height, width = len(self.columns) + 1, len(other.columns) + 1
        cells = np.bincount(
            self.codes * np.intp(width) + other.codes, other.scaled(self.scaled(w)), height * width
        )
        return cells.astype(float, copy=False).reshape(height, width)[:-1, :-1]


@dataclass(frozen=True, eq=False)
class Design:
    """Rows of a design matrix, in the internal columns that `basis` defines.

    Coefficients and weights carry a leading batch axis. Nothing here is changed after it is built, so
    threads may share a design.
    """

    basis: Basis
    dense_columns: Ints  # the places of the dense columns, ascending
    values: Floats  # (dense columns, rows)
    coded: tuple[CodedColumns, ...] = ()

    def __len__(self) -> int:
        return self.values.shape[1]

    @property
    def width(self) -> int:
        return len(self.basis.sources)

    @property
    def names(self) -> tuple[str, ...]:
        """The coefficients as users know them, without the aliased ones."""
        return self.basis.names

    @property
    def aliased(self) -> tuple[str, ...]:
        return self.basis.aliased

    @property
    def terms(self) -> Mapping[str, tuple[int, ...]]:
        """The internal columns of each term."""
        return self.basis.terms

    @property
    def has_intercept(self) -> bool:
        """Whether the constant is in the span. If so, it is internal column 0."""
        return self.basis.has_intercept

    @property
    def to_user(self) -> Floats:
        """The matrix that turns internal coefficients into those that `names` lists."""
        return self.basis.to_user

    def take(self, rows: slice | Ints | Flags) -> Design:
        """Some of the rows, under the same encoding. A slice copies no dense column."""
        if isinstance(rows, np.ndarray) and rows.dtype == bool:
            rows = np.flatnonzero(rows)
        values = self.values[:, rows] if isinstance(rows, slice) else self.values.take(rows, axis=1)
        return replace(self, values=values, coded=tuple(block.take(rows) for block in self.coded))

    def followed_by(self, other: Design) -> Design:
        """These rows and then those of `other`, which has the same encoding."""
        coded = tuple(
            CodedColumns(
                a.columns,
                np.append(a.codes, b.codes),
                None if a.values is None or b.values is None else np.append(a.values, b.values),
            )
            for a, b in zip(self.coded, other.coded, strict=True)
        )
        return replace(self, values=np.hstack([self.values, other.values]), coded=coded)

    def stored(self) -> list[Any]:
        """The arrays that hold the rows. Two rows are equal if they agree in each."""
        factors = [part for block in self.coded for part in (block.codes, block.values) if part is not None]
        return [*self.values[self.has_intercept :], *factors]

    def times(self, b: Floats) -> Floats:
        """Xb: (batch, width) to (batch, rows)."""
        if not self.coded:
            return b @ self.values
        total = b[:, self.dense_columns] @ self.values
        for block in self.coded:
            total += block.times(b)
        return total

    def transposed_times(self, v: Floats) -> Floats:
        """X′v: (batch, rows) to (batch, width)."""
        if not self.coded:
            return _row_products(v, self.values)
        total = np.empty((len(v), self.width))
        total[:, self.dense_columns] = _row_products(v, self.values)
        for block in self.coded:
            total[:, block.columns] = block.sums(v)
        return total

    def gram(self, w: Floats, other: Design | None = None) -> Floats:
        """X′WZ for each row of `w`, where Z is `other` or else X: (batch, rows) to (batch, width, width)."""
        other = self if other is None else other
        widest = _CODED_PRODUCT_WIDTH if self.coded or other.coded else _PRODUCT_WIDTH
        if len(w) >= _LARGE_BATCH and self.width * other.width <= widest**2:
            return self._gram_by_products(w, other)
        if self.width * other.width <= _FEW_PRODUCTS and len(self) < 8192 and not (self.coded or other.coded):
            return np.vecdot((w[:, None] * self.values)[:, :, None], other.values)
        grams = np.zeros((len(w), self.width, other.width))
        for gram, weights in zip(grams, w, strict=True):
            self._fill_gram(gram, weights, other)
        return grams

    def dense(self) -> Floats:
        """The internal matrix, (rows, width)."""
        if not self.coded:
            return self.values.T
        matrix = np.zeros((self.width, len(self)))
        matrix[self.dense_columns] = self.values
        for block in self.coded:
            rows = np.flatnonzero(block.codes < len(block.columns))
            matrix[block.columns[block.codes[rows]], rows] = 1 if block.values is None else block.values[rows]
        return matrix.T

    def _fill_gram(self, gram: Floats, w: Floats, other: Design) -> None:
        if not self.coded and not other.coded:
            # Weights of one sign, as a concave likelihood's are, allow the symmetric product: half the work.
            root = np.sqrt(-w) if other is self and len(w) > _IN_CACHE and w.max() <= 0 else None
            for rows in pieces(len(w), _IN_CACHE):
                if root is None:
                    gram += _row_products(self.values[:, rows] * w[rows], other.values[:, rows])
                else:
                    scaled = self.values[:, rows] * root[rows]
                    gram -= np.dot(scaled, scaled.T)
            return
        weighted = self.values * w
        gram[np.ix_(self.dense_columns, other.dense_columns)] = _row_products(weighted, other.values)
        for right in other.coded:
            gram[np.ix_(self.dense_columns, right.columns)] = right.sums(weighted)
        if other is not self:
            for left in self.coded:
                gram[np.ix_(left.columns, other.dense_columns)] = left.sums(other.values * w).T
                for right in other.coded:
                    gram[np.ix_(left.columns, right.columns)] = left.cross(w, right)
            return
        for place, left in enumerate(self.coded):
            gram[np.ix_(left.columns, self.dense_columns)] = gram[np.ix_(self.dense_columns, left.columns)].T
            gram[left.columns, left.columns] = left.sums(left.scaled(w)[None])[0]
            for right in self.coded[:place]:
                cells = left.cross(w, right)
                gram[np.ix_(left.columns, right.columns)] = cells
                gram[np.ix_(right.columns, left.columns)] = cells.T

    def _gram_by_products(self, w: Floats, other: Design) -> Floats:
        """Every gram at once, as the weights times the products of column pairs."""
        symmetric = other is self
        places = _pair_places(self.width, other.width, symmetric)
        count = int(places.max(initial=-1)) + 1
        sums = np.zeros((len(w), count))
        step = _PRODUCT_CELLS // max(count, 1)
        for rows in pieces(len(self), step):
            left = (self.take(rows) if step < len(self) else self).dense().T
            right = left if symmetric else other.take(rows).dense().T
            products, filled = np.empty((count, left.shape[1])), 0
            for place, column in enumerate(left):
                partners = right[place * symmetric :]
                np.multiply(partners, column, out=products[filled : filled + len(partners)])
                filled += len(partners)
            sums += w[:, rows] @ products.T
        return sums.take(places, axis=1)


@lru_cache(maxsize=64)
def _pair_places(height: int, width: int, symmetric: bool) -> Ints:
    """Where each cell's product lies, row by row. A symmetric matrix has only its upper triangle's."""
    if not symmetric:
        return np.arange(height * width).reshape(height, width)
    places, (left, right) = np.empty((height, width), dtype=np.intp), np.triu_indices(width)
    places[left, right] = places[right, left] = np.arange(len(left))
    return places
