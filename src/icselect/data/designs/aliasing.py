"""Which columns of a design add nothing to those before them."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np

from icselect.arrays import Flags, Floats
from icselect.arrowhead import Arrowhead, storage_for
from icselect.data.designs.design import Design
from icselect.data.designs.wide import WideFactor
from icselect.pieces import PIECE, pieces, spread_sample

# Each tolerance is the length of a column's residual on earlier columns, over its own length.
_CLEAR = 1e-4  # above this, the Gram matrix settles the matter and Newton's method keeps its accuracy
_CLEAR_IN_SAMPLE = 1e-2
_RECORDED = 1e-7  # fractions may have been rounded when they were stored; R's lm uses the same figure
_ROUNDING = 1e-13  # of the uncentred sizes of the columns involved
_INDICATOR = 1e-5


@dataclass
class Aliasing:
    """A design's aliased and nearly aliased columns. Vectors are coefficients on the columns as given."""

    aliased: dict[int, Floats] = field(default_factory=dict)  # the combination that reproduces each
    # Columns that nearly repeat earlier ones, and the combination that leaves their residual, of unit size.
    residuals: dict[int, Floats] = field(default_factory=dict)


def spans(design: Design | None, vectors: Floats) -> bool:
    """Whether these vectors (rows) are combinations of its columns. None stands for a constant alone."""
    left = vectors = np.atleast_2d(vectors)
    if design is None:
        left = vectors - vectors.mean(axis=1, keepdims=True)
    elif design.width:
        inverse = np.linalg.pinv(design.gram(np.ones((1, len(design))))[0], 1e-13, hermitian=True)
        for _ in range(2):  # the second pass wins back the digits that the Gram matrix lost
            left = left - design.times(design.transposed_times(left) @ inverse)
    return bool(np.linalg.norm(left) <= _RECORDED * np.linalg.norm(vectors))


def clearly_full_rank(design: Design) -> bool:
    """Whether the columns are far from dependent. Rows can only add to a residual, so a sample is proof."""
    size = 2048 + 4 * design.width
    if len(design) > 2 * size:
        rows = [spread_sample(len(design), size)]
        for block in design.coded:
            one_of_each = np.zeros(len(block.columns) + 1, dtype=np.intp)
            one_of_each[block.codes] = np.arange(len(design))
            rows.append(one_of_each)
        if _least_pivot_of(design.take(np.concatenate(rows))) > _CLEAR_IN_SAMPLE:
            return True
    return _least_pivot_of(design) > _CLEAR


def clearly_independent(gram: Floats, columns: Flags) -> Flags:
    """For each row of `columns`, whether the columns that it marks are far from dependent."""
    marked = columns.any(axis=0)
    if _least_pivot(gram[np.ix_(marked, marked)]) > _CLEAR:
        return np.ones(len(columns), dtype=bool)
    return np.array([_least_pivot(gram[own][:, own]) > _CLEAR for own in columns])


def find_aliased(design: Design, magnitudes: Floats, recorded: Flags) -> Aliasing:
    """Go through the columns in order, as R does, so that of two that agree the later is aliased.

    `magnitudes` are the columns' root mean squares before centring, which set their rounding error, and
    `recorded` marks those that may carry more error than that. A Gram matrix holds only half of the
    digits, so doubtful columns are judged on the rows themselves. `design` is overwritten.
    """
    width, root_rows = design.width, np.sqrt(len(design))
    gram = gram_of(design)
    orthonormal = np.zeros((width, width))  # row j: the combination that is column j's unit residual
    dense_place = {int(column): place for place, column in enumerate(design.dense_columns)}
    indicators = {int(column) for block in design.coded if block.values is None for column in block.columns}
    aliasing = Aliasing()
    levels = _many_levels(design)

    def in_given_columns(combination: Floats) -> Floats:
        """From a combination of the present columns, some of which have become their residuals."""
        given = combination.copy()
        given[list(aliasing.residuals)] = 0
        return sum((combination[j] * residual for j, residual in aliasing.residuals.items()), given)

    for j in range(width):
        if j in levels:
            if j == levels.start:
                for level, combination in _orthonormalise_levels(gram, orthonormal, levels).items():
                    aliasing.aliased[level] = -in_given_columns(combination)
            continue
        earlier = orthonormal[:j, :j]
        projection = earlier @ gram[j, :j]
        combination = np.zeros(width)
        combination[:j], combination[j] = -projection @ earlier, 1
        length = np.sqrt(gram[j, j])
        left = np.sqrt(max(gram[j, j] - projection @ projection, 0))
        floor = _INDICATOR * length if j in indicators else 0
        doubtful = j not in indicators and length > 0 and left <= _CLEAR * length
        if doubtful:
            residual = _refine(design, combination, earlier)
            left = float(np.linalg.norm(residual))
            rounding = _ROUNDING * root_rows * (np.abs(in_given_columns(combination)) @ magnitudes)
            floor = max(rounding, _RECORDED * length * recorded[j])
        if left <= floor:
            combination[j] = 0
            aliasing.aliased[j] = -in_given_columns(combination)
        elif doubtful and j in dense_place:
            column = design.values[dense_place[j]] = residual * (root_rows / left)
            gram[j] = gram[:, j] = design.transposed_times(column[None])[0]
            aliasing.residuals[j] = in_given_columns(combination) * (root_rows / left)
            orthonormal[j, j] = 1 / root_rows
        else:
            orthonormal[j] = combination / left
    return aliasing


def _many_levels(design: Design) -> range:
    """The indicator columns of a factor that has far more of them than there are columns before it."""
    wide = WideFactor.of(design)
    if wide is None or wide.block.values is not None:
        return range(0)
    first, count = int(wide.block.columns[0]), len(wide.block.columns)
    in_a_row = np.array_equal(wide.block.columns, first + np.arange(count))
    return range(first, first + count) if in_a_row and 4 * first < count else range(0)


def _orthonormalise_levels(gram: Floats, orthonormal: Floats, levels: range) -> dict[int, Floats]:
    """Fill in their rows of `orthonormal`, and give minus the combination that reproduces each aliased one.

    Levels share no rows. So taking one in only changes, by a rank of one, the Gram matrix of what is left of
    the columns before them all, and the Sherman–Morrison formula keeps its inverse.
    """
    before, own = slice(levels.start), slice(levels.start, levels.stop)
    earlier, squares = orthonormal[before, before], gram.diagonal()[own]
    overlaps, inverse = gram[own, before] @ earlier.T, np.eye(levels.start)
    weights, left = np.empty_like(overlaps), np.zeros(len(levels))
    for place, overlap in enumerate(overlaps):
        weight = weights[place] = inverse @ overlap
        if (square := squares[place] - overlap @ weight) > _INDICATOR**2 * squares[place]:
            left[place] = np.sqrt(square)
            inverse += np.outer(weight / square, weight)
    kept = left > 0
    means = np.divide(overlaps.T, squares, out=np.zeros_like(overlaps.T), where=kept)
    combinations = orthonormal[own]
    combinations[:, before], combinations[:, own] = -weights @ earlier, np.tril(weights @ means, -1)
    aliased = {levels[place]: combinations[place].copy() for place in np.flatnonzero(~kept)}
    np.fill_diagonal(combinations[:, own], 1)
    combinations *= np.divide(1, left, out=np.zeros_like(left), where=kept)[:, None]
    return aliased


def _refine(design: Design, combination: Floats, earlier: Floats) -> Floats:
    """Improve `combination` in place by iterative refinement, and return the residual that it leaves."""
    count = len(earlier)
    for _ in range(2):
        overlap = design.transposed_times(design.times(combination[None]))[0, :count]
        combination[:count] -= (earlier @ overlap) @ earlier
    return design.times(combination[None])[0]


def gram_of(design: Design) -> Floats:
    if not design.coded and len(design) <= PIECE:
        return design.values @ design.values.T
    total = np.zeros((design.width, design.width))
    for rows in pieces(len(design), max(PIECE, 128 * design.width if design.coded else 0)):
        total += design.take(rows).gram(np.ones((1, rows.stop - rows.start)))[0]
    return total


def _least_pivot_of(design: Design) -> float:
    if (wide := WideFactor.of(design)) is None:
        return _least_pivot(gram_of(design))
    storage = Arrowhead(wide.block.columns)
    gram = np.zeros(storage.shape(design.width))
    for rows in pieces(len(design), max(PIECE, 128 * design.width)):
        ones, part = np.ones((1, rows.stop - rows.start)), design.take(rows)
        gram[1:] += wide.rest.take(rows).gram(ones, part)[0]
        gram[0, storage.axes] += replace(wide, block=wide.block.take(rows)).diagonal(ones)[0]
    return _least_pivot_beside(storage, gram)


def _least_pivot(gram: Floats) -> float:
    if isinstance(storage := storage_for(gram), Arrowhead):
        return _least_pivot_beside(storage, storage.packed(gram))
    return _least_relative_pivot(gram, gram.diagonal())


def _least_pivot_beside(storage: Arrowhead, gram: Floats) -> float:
    """With the diagonal block first, whose own pivots are whole."""
    squares = storage.diagonal(gram)
    others, _, complement = storage.eliminate(gram)
    return _least_relative_pivot(complement, squares[others]) if squares.all() else 0


def _least_relative_pivot(gram: Floats, squares: Floats) -> float:
    try:
        return float(np.min(np.linalg.cholesky(gram).diagonal() / np.sqrt(squares), initial=1))
    except np.linalg.LinAlgError:
        return 0
