"""From terms to a design. What the fitted rows teach is kept, so that other rows are encoded alike."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from icselect import limits
from icselect.arrays import Flags, Floats, Ints
from icselect.data.designs.basis import Basis, learn_design
from icselect.data.designs.columns import ModelMatrix
from icselect.data.designs.design import Design
from icselect.data.formulas.coding import Coding, learn_coding
from icselect.data.formulas.evaluation.values import Labels
from icselect.data.formulas.expressions import Expression
from icselect.data.formulas.frame import ModelFrame, TransformStates
from icselect.data.formulas.model_matrix import OccupiedCells, cell_numbers, model_matrix
from icselect.data.formulas.operands import (
    OperandValue,
    evaluate,
    evaluate_column,
    is_data_dependent,
    width_of,
)
from icselect.data.formulas.parsing import RightSide, Term, term_name
from icselect.errors import InputError

_MOST_REPEATED_ROWS = 2_000_000


@dataclass(frozen=True, eq=False)
class Encoding:
    """All that one predictor has learnt: knots and centres, levels, and the internal columns."""

    side: RightSide
    states: Mapping[Expression, TransformStates]
    codings: Mapping[Expression, Coding]
    occupied: OccupiedCells
    cells: Mapping[Term, Ints]  # the combinations of levels that occur, in an interaction that lacks some
    basis: Basis | None  # None for an intercept alone
    # Operands such as x - x.mean(), which would mean something else on other rows.
    data_dependent: tuple[Expression, ...] = ()

    def design(self, frame: ModelFrame) -> Design | None:
        if self.basis is None:
            return None
        values = {operand: evaluate(operand, frame, self.states[operand]) for operand in self.side.operands}
        matrix, unseen = self.matrix(values, frame)
        for term, rows in unseen.items():
            if rows.any():
                raise InputError(
                    f"{term_name(term)} has a combination of levels that the fitted rows never had, in "
                    f"{frame.where(rows)}, so the model has no estimate for it."
                )
        return self.basis.apply(matrix)

    def matrix(
        self, values: Mapping[Expression, OperandValue], frame: ModelFrame
    ) -> tuple[ModelMatrix, dict[Term, Flags]]:
        """The formula's own columns, and by term the rows whose combination of levels was never fitted."""
        codes = _codes(values, self.codings, frame)
        unseen = {term: ~np.isin(_cells(term, codes, self.codings), own) for term, own in self.cells.items()}
        return model_matrix(self.side, values, codes, self.codings, self.occupied, frame), unseen

    def offset(self, frame: ModelFrame) -> Floats | None:
        parts = [evaluate_column(operand, frame, self.states[operand]) for operand in self.side.offsets]
        return np.sum(parts, axis=0) if parts else None


def learn_encoding(
    side: RightSide, frame: ModelFrame, every_column: bool = False
) -> tuple[Encoding, Design | None]:
    """Learn an encoding from these rows, and encode them."""
    _check_size(side, frame)
    states = {operand: _learn_states(operand, frame) for operand in (*side.operands, *side.offsets)}
    values = {operand: evaluate(operand, frame, own) for operand, own in states.items()}
    dependent = tuple(
        key for key, value in values.items() if is_data_dependent(key, frame, states[key], value)
    )
    if side.intercept and not side.terms:
        return Encoding(side, states, {}, {}, {}, None, dependent), None
    codings = {key: learn_coding(value, key) for key, value in values.items() if isinstance(value, Labels)}
    codes = _codes(values, codings, frame)
    occupied: OccupiedCells = {}
    design = learn_design(model_matrix(side, values, codes, codings, occupied, frame), every_column)
    cells = {}
    if design.aliased or any(own is not None for own in occupied.values()):
        crossed = [term for term in side.terms if sum(operand in codings for operand in term) > 1]
        cells = {term: np.unique(_cells(term, codes, codings)) for term in crossed}
    return Encoding(side, states, codings, occupied, cells, design.basis, dependent), design


def repeats_of(weights: Floats, total: float) -> Ints:
    """How often each row counts towards knots and centres, where all the weights come to `total`."""
    return np.ceil(weights * min(1, _MOST_REPEATED_ROWS / total)).astype(np.intp)


def _check_size(side: RightSide, frame: ModelFrame) -> None:
    """Refuse splines and polynomials with too many columns, before any is made."""
    widths = {operand: width_of(operand, frame) for operand in (*side.operands, *side.offsets)}
    widest = max(widths, key=widths.__getitem__, default=None)
    if widest is None or widths[widest] == 1:
        return
    total = max(sum(math.prod(widths[operand] for operand in term) for term in side.terms), widths[widest])
    limits.COEFFICIENTS.check(total, f"See {widest.text}.")
    limits.DESIGN_CELLS.check(frame.size * total, f"See {widest.text}.")


def _learn_states(operand: Expression, frame: ModelFrame) -> TransformStates:
    """The knots and centres that are not those of the rows as they stand, which evaluation would learn."""
    states = dict(frame.learnt.get(operand.tree, {}))
    if operand.stateful_calls and frame.weights is not None and not states:
        # They must be those of the repeated rows that the weights stand for.
        repeated = np.repeat(np.arange(frame.size), repeats_of(frame.weights, frame.weights.sum()))
        evaluate(operand, frame, {})  # so that an error counts each row once
        evaluate(operand, frame.take(repeated, operand.variables), states)
    return states


def _codes(
    values: Mapping[Expression, OperandValue], codings: Mapping[Expression, Coding], frame: ModelFrame
) -> dict[Expression, Ints]:
    return {
        operand: codings[operand].codes(value.factor, operand, frame)
        for operand, value in values.items()
        if isinstance(value, Labels)
    }


def _cells(term: Term, codes: Mapping[Expression, Ints], codings: Mapping[Expression, Coding]) -> Ints:
    factors = [operand for operand in term if operand in codings]
    counts = [len(codings[operand].levels) for operand in factors]
    return cell_numbers([codes[operand] for operand in factors], counts, f"See {term_name(term)}.")
