"""Columns that are aliased in a sample need not be in the table. This finds the rows that tell them apart."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import TYPE_CHECKING

import numpy as np

from icselect.arrays import Floats
from icselect.data.designs.aliasing import gram_of
from icselect.data.formulas.encoding import Encoding, learn_encoding
from icselect.data.formulas.parsing import RightSide
from icselect.data.model import with_log_exposure
from icselect.data.partitions.excerpt import Excerpt
from icselect.data.partitions.partition import Partition
from icselect.data.request import Request
from icselect.data.rows.rows import Rows
from icselect.pieces import pieces

if TYPE_CHECKING:
    from icselect.data.partitions.states import Scan

_FLAT = 1e-9  # an eigenvalue of the standardised columns' Gram matrix, for each row
_ROUNDING = 1e-7


@dataclass(frozen=True, eq=False)
class _Outliers:
    rows: Excerpt
    distances: Floats  # (rows, directions), in units of what rounding could explain

    def __add__(self, other: _Outliers) -> _Outliers:
        return _spanning(self.rows + other.rows, np.concatenate([self.distances, other.distances]))


def rows_outside(scan: Scan, request: Request, side: RightSide, sample: Rows) -> Excerpt | None:
    """Rows that, with the sample's, span all that the table's rows do in the columns of these terms."""
    encoding, design = learn_encoding(replace(side, intercept=True), sample.frame, every_column=True)
    if design is None:
        return None
    sizes, vectors = np.linalg.eigh(gram_of(design) / len(design))
    directions = vectors[:, sizes < _FLAT].T
    if not len(directions):
        return None
    allowed = np.maximum(10 * np.abs(design.times(directions)).max(axis=1), _ROUNDING)
    basis = design.basis  # it flattens a column that is constant in the sample
    scales = np.where(np.isinf(basis.scales), np.maximum(np.abs(basis.centres) * 1e-6, 1e-6), basis.scales)
    encoding = replace(encoding, basis=replace(basis, scales=scales))
    return scan(partial(_outliers, request, encoding, directions / allowed[:, None])).rows


def _outliers(request: Request, encoding: Encoding, directions: Floats, part: Partition) -> _Outliers | None:
    if not len(part.excerpt) or not (rows := with_log_exposure(part.checked(request)[1].rows)).size:
        return None
    design, positions, found = encoding.design(rows.frame), rows.positions, []
    assert design is not None
    for piece in pieces(rows.size, max((1 << 22) // len(directions), 1)):
        distances = design.take(piece).times(directions).T
        far = np.abs(distances).max(axis=1) > 1
        found.append(_spanning(part.cells.take(positions[piece][far]), distances[far]))
    return reduce(_Outliers.__add__, found)


def _spanning(rows: Excerpt, distances: Floats) -> _Outliers:
    """As few of the rows as span the same directions: Gram–Schmidt, with the farthest first."""
    left = distances.copy()
    chosen: list[int] = []
    while len(left) and len(chosen) < left.shape[1]:
        lengths = np.linalg.norm(left, axis=1)
        farthest = int(lengths.argmax())
        if lengths[farthest] <= 1:
            break
        chosen.append(farthest)
        unit = left[farthest] / lengths[farthest]
        left -= np.outer(left @ unit, unit)
    places = np.array(chosen, dtype=np.intp)
    return _Outliers(rows.take(places), distances[places])
