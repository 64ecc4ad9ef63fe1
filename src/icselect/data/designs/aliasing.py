"""Which columns of a design add nothing to those before them."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from icselect.arrays import Flags, Floats
from icselect.arrowhead import diagonal_block, eliminate
from icselect.data.designs.design import Design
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
        if _least_pivot(gram_of(design.take(np.concatenate(rows)))) > _CLEAR_IN_SAMPLE:
            return True
    return _least_pivot(gram_of(design)) > _CLEAR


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
    as_given = np.eye(width)  # row j: the present column j, in the columns as given
    dense_place = {int(column): place for place, column in enumerate(design.dense_columns)}
    indicators = {int(column) for block in design.coded if block.values is None for column in block.columns}
    aliasing = Aliasing()
    for j in range(width):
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
            rounding = _ROUNDING * root_rows * (np.abs(combination @ as_given) @ magnitudes)
            floor = max(rounding, _RECORDED * length * recorded[j])
        if left <= floor:
            combination[j] = 0
            aliasing.aliased[j] = -combination[: j + 1] @ as_given[: j + 1]
        elif doubtful and j in dense_place:
            column = design.values[dense_place[j]] = residual * (root_rows / left)
            gram[j] = gram[:, j] = design.transposed_times(column[None])[0]
            aliasing.residuals[j] = as_given[j] = combination @ as_given * (root_rows / left)
            orthonormal[j, j] = 1 / root_rows
        else:
            orthonormal[j] = combination / left
    return aliasing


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


def _least_pivot(gram: Floats) -> float:
    others, complement = np.arange(len(gram)), gram
    if len(axes := diagonal_block(gram)) and gram.diagonal().all():
        others, _, complement = eliminate(gram, axes)
    try:
        pivots = np.linalg.cholesky(complement).diagonal()
        return float(np.min(pivots / np.sqrt(gram.diagonal()[others]), initial=1))
    except np.linalg.LinAlgError:
        return 0
