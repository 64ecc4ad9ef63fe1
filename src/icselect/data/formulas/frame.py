"""The model frame: the columns that formulas read, on the rows that are fitted or predicted."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from icselect.arrays import Flags, Floats, Ints
from icselect.data.formulas.syntax.tree import FunctionCall, SyntaxNode, Variable
from icselect.data.table import DataTable, Factor

TransformState = dict[str, Any]  # what a spline, a polynomial or a centring has learnt from the fitted rows
TransformStates = dict[FunctionCall, TransformState]  # of one operand


@dataclass(frozen=True, eq=False)
class ModelFrame:
    table: DataTable  # names the rows in messages
    size: int
    columns: Mapping[Variable, Floats | Factor]
    kept: Ints | None = None  # places in the table; None for all of it
    weights: Floats | None = None
    # Where these rows are a sample: what the operands have learnt from all the rows, by their trees.
    learnt: Mapping[SyntaxNode, TransformStates] = field(default_factory=dict)

    def take(self, places: Ints, variables: Iterable[Variable]) -> ModelFrame:
        """Some rows of some columns, without weights."""
        columns = {variable: take_rows(self.columns[variable], places) for variable in variables}
        return ModelFrame(
            self.table, len(places), columns, places if self.kept is None else self.kept[places]
        )

    def where(self, flagged: Flags) -> str:
        return self.table.describe_rows(np.flatnonzero(flagged) if self.kept is None else self.kept[flagged])


def take_rows(column: Floats | Factor, places: Ints) -> Floats | Factor:
    return column.take(places) if isinstance(column, Factor) else column[places]
