"""The columns of a design that move when some covariates are set. The rest are never encoded again."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from icselect.arrays import Flags, Floats
from icselect.data.designs.basis import Basis
from icselect.data.designs.design import Design
from icselect.data.formulas.evaluation.values import Labels
from icselect.data.formulas.expressions import Expression
from icselect.data.formulas.frame import ModelFrame
from icselect.data.formulas.operands import OperandValue, evaluate, evaluate_column
from icselect.data.formulas.parsing import term_name
from icselect.data.table import Factor

if TYPE_CHECKING:
    from icselect.data.formulas.encoding import Encoding


class Encoded(NamedTuple):
    design: Design | None
    offset: Floats | float
    unseen: Flags  # the rows with a combination of levels that has no estimate


class MovingColumns:
    """Of one predictor. They are as the formula states them, and `to_user` gives their coefficients.

    `settings` has a row for each point of the grid, and `example` is one fitted row, which stands in for the
    columns that stay where they are.
    """

    def __init__(self, encoding: Encoding, settings: ModelFrame, example: ModelFrame) -> None:
        self._encoding, self._settings = encoding, settings
        side, is_set = encoding.side, settings.columns.keys()
        self.terms = [term for term in side.terms if any(is_set & own.variables for own in term)]
        self._operands = list(dict.fromkeys(operand for term in self.terms for operand in term))
        self._offsets = [operand for operand in side.offsets if is_set & operand.variables]
        read = dict.fromkeys(v for operand in (*self._operands, *self._offsets) for v in operand.variables)
        self.variables = list(read)
        self.partners = [variable for variable in read if variable not in is_set]
        self._set = {
            own: self._evaluate(own, settings) for own in self._operands if is_set >= set(own.variables)
        }
        self._example = {own: self._evaluate(own, example) for own in side.operands}
        self._basis, self.to_user = self._select(example)

    def _evaluate(self, operand: Expression, frame: ModelFrame) -> OperandValue:
        return evaluate(operand, frame, self._encoding.states[operand])

    def _select(self, example: ModelFrame) -> tuple[Basis | None, Floats]:
        """A basis that picks these columns and changes nothing, and their rows of the fit's `to_user`."""
        fitted = self._encoding.basis
        if fitted is None or not self.terms:
            return None, np.zeros((0, 0))
        matrix, _ = self._encoding.matrix(self._example, example)
        places = {name: place for place, name in enumerate(fitted.names)}  # the aliased have none
        columns = (column for term in self.terms for column in matrix.terms[term_name(term)])
        sources = np.array([column for column in columns if matrix.names[column] in places], dtype=np.intp)
        is_dense = np.ones(len(matrix.names), dtype=bool)
        for block in matrix.blocks:
            is_dense[block.columns] = block.codes is None
        basis = Basis(sources, np.zeros(len(sources)), np.ones(len(sources)), is_dense[sources])
        return basis, fitted.to_user[[places[matrix.names[column]] for column in sources]]

    def as_fitted(self, frame: ModelFrame) -> Encoded:
        """The columns and the offset on these rows."""
        return self._encode({own: self._evaluate(own, frame) for own in self._operands}, frame)

    def unset(self, frame: ModelFrame) -> dict[Expression, OperandValue]:
        """The operands that multiply the set ones, which every point of the grid shares."""
        is_set = self._settings.columns.keys()
        return {own: self._evaluate(own, frame) for own in self._operands if not is_set & own.variables}

    def at(self, point: int, frame: ModelFrame, unset: Mapping[Expression, OperandValue]) -> Encoded:
        """The columns and the offset on these rows, once they are set to a point of the grid."""
        columns = {key: repeat(own, point, frame.size) for key, own in self._settings.columns.items()}
        frame = replace(frame, columns=columns | {key: frame.columns[key] for key in self.partners})
        values = {**unset, **{key: _repeated(own, point, frame.size) for key, own in self._set.items()}}
        values |= {own: self._evaluate(own, frame) for own in self._operands if own not in values}
        return self._encode(values, frame)

    def at_every_point(self) -> Encoded:
        """With a row for each point, where no other covariate has a say in them."""
        return self._encode(self._set, self._settings)

    def _encode(self, values: Mapping[Expression, OperandValue], frame: ModelFrame) -> Encoded:
        offset = sum((evaluate_column(own, frame, self._encoding.states[own]) for own in self._offsets), 0.0)
        unseen = np.zeros(frame.size, dtype=bool)
        if self._basis is None:
            return Encoded(None, offset, unseen)
        others = {key: _repeated(own, 0, frame.size) for key, own in self._example.items()}
        matrix, by_term = self._encoding.matrix(others | dict(values), frame)
        for term in by_term.keys() & set(self.terms):
            unseen |= by_term[term]
        return Encoded(self._basis.apply(matrix), offset, unseen)


def repeat(column: Any, row: int, size: int) -> Any:
    """One row of numbers or of a factor, for every row. Nothing is copied."""
    if isinstance(column, Factor):
        return replace(column, codes=repeat(column.codes, row, size))
    return np.broadcast_to(column[row], size)


def _repeated(value: OperandValue, row: int, size: int) -> OperandValue:
    if isinstance(value, Labels):
        return replace(value, factor=repeat(value.factor, row, size))
    return replace(value, columns={key: repeat(own, row, size) for key, own in value.columns.items()})
