"""The well-conditioned internal columns that stand for a model's own: learnt once, applied to any rows."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from icselect.arrays import Flags, Floats, Ints
from icselect.data.designs.aliasing import Aliasing, clearly_full_rank, find_aliased
from icselect.data.designs.columns import INTERCEPT, ColumnBlock, ModelMatrix
from icselect.data.designs.design import CODE, CodedColumns, Design
from icselect.pieces import for_pieces, pieces, spread_sample
from icselect.threads import single_threaded_blas

CONSTANT = -1  # the source of the column of ones
_DENSE_CELLS = 1 << 16  # a factor is faster as dense columns up to this many rows × levels
_DENSE_LEVELS = 32
_RARE = 0.25  # a spread, as a share of the largest deviation
_SAMPLE = 2048  # rows enough for a centre and a scale, which only condition the problem


@dataclass(frozen=True, eq=False)
class Basis:
    """Internal column j is (column `sources[j]` − `centres[j]`) / `scales[j]`, but see `residuals`."""

    sources: Ints
    centres: Floats
    scales: Floats
    is_dense: Flags
    # Columns replaced by a combination of the standardised ones, because they nearly repeat earlier columns.
    residuals: Mapping[int, Floats] = field(default_factory=dict)
    constant: Mapping[int, float] = field(default_factory=dict)  # the model's columns that add up to 1
    names: tuple[str, ...] = ()
    aliased: tuple[str, ...] = ()
    terms: Mapping[str, tuple[int, ...]] = field(default_factory=dict)

    @property
    def has_intercept(self) -> bool:
        return bool(self.constant)

    @cached_property
    def to_user(self) -> Floats:
        kept = np.union1d(self.sources[self.sources != CONSTANT], list(self.constant))
        matrix = np.zeros((len(kept), len(kept)))
        own = np.flatnonzero(self.sources != CONSTANT)
        matrix[np.searchsorted(kept, self.sources[own]), own] = 1 / self.scales[own]
        shifts = (self.sources == CONSTANT) - self.centres / self.scales
        for source, share in self.constant.items():
            matrix[np.searchsorted(kept, source)] += share * shifts
        for column, mixed in [(j, matrix @ combination) for j, combination in self.residuals.items()]:
            matrix[:, column] = mixed
        return matrix

    def apply(self, columns: ModelMatrix) -> Design:
        """These rows in the internal columns."""
        places = np.full(len(columns.names) + 1, -1)
        places[self.sources] = np.arange(len(self.sources))
        dense_columns = np.flatnonzero(self.is_dense)
        values = np.empty((len(dense_columns), columns.rows))
        targets = dict(zip(dense_columns.tolist(), values, strict=True))
        if places[CONSTANT] >= 0:
            targets[places[CONSTANT]][:] = 1
        dense, coded = [], []
        for block in columns.blocks:
            internal = places[block.columns]
            levels = np.flatnonzero(internal >= 0)
            if len(levels) and not self.is_dense[internal[levels[0]]]:
                coded.append(_recode(block, levels, internal[levels], self.scales[internal[levels[0]]]))
            else:
                dense += [(block, level, int(internal[level])) for level in levels.tolist()]
        centres, factors = self.centres.tolist(), (1 / self.scales).tolist()

        def fill(rows: slice) -> None:
            for block, level, j in dense:
                target = np.subtract(_entries(block, level, rows), centres[j], out=targets[j][rows])
                target *= factors[j]

        for_pieces(fill, columns.rows)
        design = Design(self, dense_columns, values, tuple(coded))
        if self.residuals:
            mixed = design.times(np.array(list(self.residuals.values())))
            values[np.searchsorted(dense_columns, list(self.residuals))] = mixed
        return design


@single_threaded_blas()
def learn_design(columns: ModelMatrix, every_column: bool = False) -> Design:
    """Centre and scale the columns, and drop the aliased ones.

    With `every_column` none is dropped or mixed with another, since a term search leaves out, in some of
    its models, the columns that make it redundant.
    """
    sources = np.arange(len(columns.names))
    if columns.intercept:
        constant = {0: 1.0}
    else:
        sources, constant = _span_without_intercept(columns)
    if constant:
        sources = np.concatenate([[CONSTANT], sources[sources != min(constant)]])
    basis = replace(_standardise(columns, sources, centred=bool(constant)), constant=constant)
    design = basis.apply(columns)
    if every_column or clearly_full_rank(design):
        return replace(design, basis=_named(basis, columns))
    aliasing = _find_aliased(design, columns)
    del design
    kept = np.setdiff1d(np.arange(len(sources)), list(aliasing.aliased))
    residuals = {int(np.searchsorted(kept, j)): mix[kept] for j, mix in aliasing.residuals.items()}
    parts = sources[kept], basis.centres[kept], basis.scales[kept], basis.is_dense[kept]
    return _named(Basis(*parts, residuals, constant), columns).apply(columns)


def design_from(arrays: Mapping[str, ArrayLike], intercept: bool = True) -> Design:
    """A design with one term for each array. Numbers enter as they are; anything else is a factor.

    >>> design_from({"x": [1.0, 2.0, 4.0, 8.0], "g": ["a", "b", "a", "b"]}).names
    ('Intercept', 'x', 'g[T.b]')
    """
    names, terms, blocks, rows = [INTERCEPT] if intercept else [], {}, [], 0
    spanned = intercept
    for term, given in arrays.items():
        array, start = np.asarray(given), len(names)
        rows = len(array)
        if array.dtype.kind in "iuf":
            names.append(term)
            blocks.append(ColumnBlock(np.array([start]), values=array.astype(float)))
        else:
            levels, codes = np.unique(array, return_inverse=True)
            prefix = "T." if spanned else ""
            names += [f"{term}[{prefix}{level}]" for level in levels[int(spanned) :]]
            blocks.append(ColumnBlock(np.arange(start, len(names)), (codes - spanned) % len(levels)))
            spanned = True
        terms[term] = range(start, len(names))
    return learn_design(ModelMatrix(rows, tuple(names), terms, tuple(blocks), intercept))


def _span_without_intercept(columns: ModelMatrix) -> tuple[Ints, dict[int, float]]:
    """The columns that are not aliased, and the combination of them that is constant, if there is one."""
    count = len(columns.names)
    basis = _standardise(columns, np.append(np.arange(count), CONSTANT), centred=False)
    design = basis.apply(columns)
    aliased = {} if clearly_full_rank(design) else _find_aliased(design, columns).aliased
    shares = aliased.get(count, np.zeros(0))
    constant = {int(j): float(shares[j] / basis.scales[j]) for j in np.flatnonzero(np.abs(shares) > 1e-8)}
    return np.setdiff1d(np.arange(count), list(aliased)), constant


def _find_aliased(design: Design, columns: ModelMatrix) -> Aliasing:
    recorded = np.zeros(len(columns.names) + 1, dtype=bool)
    for block in columns.blocks:
        if block.values is not None and not block.computed:
            recorded[block.columns] = any(np.any(block.values[rows] % 1) for rows in pieces(columns.rows))
    basis = design.basis
    return find_aliased(design, np.hypot(1, basis.centres / basis.scales), recorded[basis.sources])


def _standardise(columns: ModelMatrix, sources: Ints, centred: bool) -> Basis:
    size = len(columns.names) + 1
    centres, scales, is_dense = np.zeros(size), np.ones(size), np.ones(size, dtype=bool)
    sample = spread_sample(columns.rows, _SAMPLE) if columns.rows > 4 * _SAMPLE else slice(None)
    for block in columns.blocks:
        levels = len(block.columns)
        if levels > _DENSE_LEVELS or (levels > 2 and levels * columns.rows > _DENSE_CELLS):
            is_dense[block.columns] = False
            if block.values is not None:
                scales[block.columns] = _moments(block.values, centred=False)[1] or 1
            continue
        for level, column in enumerate(block.columns):
            centre, scale = _moments(_entries(block, level, sample), centred)
            if scale <= 1e-9 * abs(centre):  # the sample may have missed the few rows that differ
                centre, scale = _moments(_entries(block, level, slice(None)), centred)
            # A column that varies only in its last digits is a constant: this scale leaves it at zero.
            centres[column], scales[column] = centre, scale if scale > 1e-14 * abs(centre) else np.inf
    return Basis(sources, centres[sources], scales[sources], is_dense[sources])


def _moments(values: Floats, centred: bool) -> tuple[float, float]:
    centre = float(values.sum()) / len(values) if centred else 0.0
    deviations = values - centre
    largest = float(np.abs(deviations).max())
    if largest == 0:
        return centre, 0.0
    deviations /= largest  # so that no square overflows
    spread = float(deviations @ deviations / len(values)) ** 0.5
    # By its standard deviation, a rare level's coefficient would seem to stand still while it runs off.
    rare = spread < _RARE and np.mean(values == np.median(values)) > 0.9
    return centre, largest * (_RARE if rare else spread)


def _entries(block: ColumnBlock, level: int, rows: slice | Ints) -> Floats:
    if block.codes is None:
        assert block.values is not None
        return block.values[rows]
    return (block.codes[rows] == level) * (1.0 if block.values is None else block.values[rows])


def _recode(block: ColumnBlock, levels: Ints, columns: Ints, scale: float) -> CodedColumns:
    assert block.codes is not None
    codes = np.full(len(block.columns) + 1, len(levels), CODE)
    codes[levels] = np.arange(len(levels))
    return CodedColumns(columns, codes[block.codes], None if block.values is None else block.values / scale)


def _named(basis: Basis, columns: ModelMatrix) -> Basis:
    places = {source: j for j, source in enumerate(basis.sources.tolist())}
    kept = places.keys() | basis.constant.keys()
    return replace(
        basis,
        names=tuple(name for source, name in enumerate(columns.names) if source in kept),
        aliased=tuple(name for source, name in enumerate(columns.names) if source not in kept),
        terms={term: tuple(places[s] for s in own if s in places) for term, own in columns.terms.items()},
    )
