"""The values of a formula's operands on a model frame: numeric columns, or labels."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from icselect.arrays import Floats
from icselect.data.formulas.evaluation.dates import are_dates, are_durations
from icselect.data.formulas.evaluation.evaluator import Evaluator
from icselect.data.formulas.evaluation.stateful import least_width
from icselect.data.formulas.evaluation.values import Labels, NumericColumns, numbers, positions
from icselect.data.formulas.expressions import Expression, as_name
from icselect.data.formulas.frame import ModelFrame, TransformStates
from icselect.data.formulas.syntax.tree import FunctionCall, Variable
from icselect.data.table import Factor
from icselect.errors import InputError

OperandValue = NumericColumns | Labels

_SAME_VALUE = 1e-9  # a relative difference that rounding could explain


def evaluate(
    operand: Expression, frame: ModelFrame, states: TransformStates, row_wise: bool = False
) -> OperandValue:
    """An operand's values on these rows. Empty `states` are filled from them, and filled ones are obeyed."""
    if isinstance(operand.tree, Variable):
        return _column(operand.tree, frame)
    with computing(operand):
        value = Evaluator(frame.columns, frame.size, states, row_wise).value(operand.tree)
        if isinstance(value, Labels):
            return _checked_labels(value, operand, frame)
        if np.isscalar(value) and operand.variables:
            raise InputError(f"{operand.text} gives one value for all the rows, not one for each.")
        found = _numeric_columns(value)
        return replace(
            found, columns={key: _checked(own, operand, frame) for key, own in found.columns.items()}
        )


def evaluate_column(operand: Expression, frame: ModelFrame, states: TransformStates) -> Floats:
    """The values of an operand that must be one numeric column."""
    value = evaluate(operand, frame, states)
    if isinstance(value, Labels):
        label = value.factor.levels[-1]
        raise InputError(
            f"{operand.text} must give one number for each row, not labels such as {label!r}. For 1 at that "
            f"label and 0 at the others, write {operand.source or operand.text} == {label!r}."
        )
    if len(value.columns) != 1:
        raise InputError(f"{operand.text} must give one number for each row.")
    return next(iter(value.columns.values()))


def settings_of(call: FunctionCall, operand: Expression, frame: ModelFrame) -> dict[str, Any]:
    """The arguments of one of the operand's stateful transforms, but for its column."""
    with computing(operand):
        return Evaluator(frame.columns, frame.size, {}).settings(call)


def width_of(operand: Expression, frame: ModelFrame) -> int:
    """A number of numeric columns that evaluating the operand makes at least."""
    return max((least_width(settings_of(call, operand, frame)) for call in operand.stateful_calls), default=1)


@contextmanager
def computing(operand: Expression) -> Iterator[None]:
    """Values that are not finite pass, to be reported with their rows. Any other fault names the operand."""
    try:
        with np.errstate(all="ignore"):
            yield
    except InputError:
        raise
    except Exception as error:  # an expression may call on NumPy and pandas, which can raise anything
        cause = str(error) if str(error).endswith((".", "?")) else f"{error}."
        raise InputError(f"Cannot compute {operand.text}: {cause}") from error


def is_data_dependent(
    operand: Expression, frame: ModelFrame, states: TransformStates, value: OperandValue | None = None
) -> bool:
    """Whether a row's value depends on the other rows, beyond what `states` remember.

    The rows at the ends of each variable's range are evaluated alone, and set against `value`, which is
    that on all the rows.
    """
    if operand.is_column:
        return False
    value = value or evaluate(operand, frame, dict(states))
    columns = [frame.columns[variable] for variable in operand.variables]
    ranged = [column.codes if isinstance(column, Factor) else column for column in columns]
    for row in {int(end) for column in ranged for end in (column.argmin(), column.argmax())}:
        copies = np.full(2, row)  # of which a spread can be taken without a warning
        try:
            alone = evaluate(operand, frame.take(copies, operand.variables), dict(states), row_wise=True)
        except InputError:
            return True
        if not _agrees(value, row, alone):
            return True
    return False


def _agrees(value: OperandValue, row: int, alone: OperandValue) -> bool:
    if isinstance(value, Labels) and isinstance(alone, Labels):
        return bool(positions(alone.factor.levels, value.factor.levels)[0] == value.factor.codes[row])
    if isinstance(value, Labels) or isinstance(alone, Labels) or len(value.columns) != len(alone.columns):
        return False
    together = np.array([column[row] for column in value.columns.values()])
    apart = np.array([column[0] for column in alone.columns.values()])
    return bool(np.abs(together - apart).max(initial=0) <= _SAME_VALUE * np.abs(together).max(initial=0))


def _column(variable: Variable, frame: ModelFrame) -> OperandValue:
    column = frame.columns[variable]
    if not isinstance(column, Factor):
        return NumericColumns({"": column})
    # Two values give the same fit as levels and as numbers.
    if not variable.as_factor and len(column.levels) > 2:
        name, holds = as_name(variable.name), f"Column {variable.name!r} holds"
        if are_dates(column.levels):
            raise InputError(
                f"{holds} dates, such as {column.levels[0]!r}. Write years({name}) for a trend in time, or "
                f"C({name}) for one level for each date."
            )
        if are_durations(column.levels):
            raise InputError(
                f"{holds} durations or times as text, such as {str(column.levels[0])!r}. Write days({name}) "
                f"for their length, or C({name}) for one level for each."
            )
    return Labels(column, variable.name)


def _numeric_columns(value: Any) -> NumericColumns:
    if isinstance(value, NumericColumns):
        return value
    if isinstance(value, Mapping):
        return NumericColumns({f"[{key}]": column for key, column in value.items()})
    if np.ndim(value) == 2:
        return NumericColumns({f"[{place}]": column for place, column in enumerate(np.asarray(value).T)})
    return NumericColumns({"": value})


def _checked(value: Any, operand: Expression, frame: ModelFrame) -> Floats:
    column = numbers(value)
    if column.shape not in ((), (frame.size,)):
        raise InputError(f"{operand.text} does not give one value for each row.")
    column = np.broadcast_to(column, frame.size)
    if not (finite := np.isfinite(column)).all():
        raise InputError(f"{operand.text} is not finite (infinite or undefined) in {frame.where(~finite)}.")
    return column


def _checked_labels(value: Labels, operand: Expression, frame: ModelFrame) -> Labels:
    if value.factor.codes.shape != (frame.size,):
        raise InputError(f"{operand.text} does not give one value for each row.")
    if (undefined := value.factor.codes < 0).any():
        raise InputError(f"{operand.text} is undefined in {frame.where(undefined)}.")
    return replace(value, factor=value.factor.take(slice(None)))
