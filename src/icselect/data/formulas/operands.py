"""The values of a formula's operands: numbers, or the levels of a factor with their contrasts."""

from __future__ import annotations

import warnings
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from icselect.arrays import Floats, Ints
from icselect.data.formulas.bands import cut
from icselect.data.formulas.dates import are_dates, decimal_year
from icselect.data.formulas.expressions import FACTOR_FUNCTIONS, Expression
from icselect.data.rows.rows import Rows
from icselect.data.table import Factor, open_table
from icselect.errors import InputError, did_you_mean

# What stateful transforms have learnt (knots, centres), as formulaic keeps it.
State = dict[str, Any]


@dataclass(frozen=True)
class Numbers:
    """Numeric columns by the suffix of their names."""

    columns: Mapping[str, Floats]
    spans_intercept: bool = False  # they add up to a constant, so the first is left out beside an intercept


class Levels(NamedTuple):
    """A factor's values, and what `C` was told about them."""

    factor: Any
    contrasts: Any = None
    order: Sequence[Hashable] | None = None


@dataclass(frozen=True)
class Coding:
    """A factor's levels, and the columns that stand for it beside an intercept."""

    levels: tuple[Any, ...]
    base: int = 0
    contrasts: Mapping[str, Floats] = field(default_factory=dict)  # where they are not treatment contrasts

    def codes(self, factor: Factor, operand: Expression, rows: Rows) -> Ints:
        if factor.levels == self.levels:
            return factor.codes
        # A level may be a number in one source and text in another, or be spelt in another case.
        places = {str(level).casefold(): place for place, level in enumerate(self.levels)}
        places |= {level: place for place, level in enumerate(self.levels)}
        found = [places.get(level, places.get(str(level).casefold(), -1)) for level in factor.levels]
        codes = np.array(found, dtype=np.intp)[factor.codes]
        if (unseen := codes < 0).any():
            level = factor.levels[factor.codes[np.argmax(unseen)]]
            known = ", ".join(map(repr, self.levels[:8])) + ", ..." * (len(self.levels) > 8)
            raise InputError(
                f"{operand.text} has the unseen level {level!r}: unknown levels are in {rows.where(unseen)}. "
                f"The model's levels are {known}.{did_you_mean(level, map(str, self.levels))}"
            )
        return codes


def evaluate(operand: Expression, rows: Rows, state: State) -> Numbers | Levels:
    """An operand's values on these rows. An empty `state` is filled from them; a filled one is obeyed."""
    if operand.code is None:
        column = rows.covariates[operand.variables[0]]
        if not isinstance(column, Factor):
            return Numbers({"": column})
        # Two dates give the same fit as levels and as numbers.
        if not operand.variables[0].as_factor and len(column.levels) > 2 and are_dates(column.levels):
            name = operand.variables[0].name
            written = name if name.isidentifier() else f"`{name}`"
            raise InputError(
                f"Column {name!r} holds dates, such as {column.levels[0]!r}. Write "
                f"years({written}) for a trend in time, or C({written}) for one level for each date."
            )
        return Levels(column)
    value = _run(operand, rows, state)
    metadata = getattr(value, "__formulaic_metadata__", None)
    value = getattr(value, "__wrapped__", value)
    if isinstance(value, Factor):
        return Levels(value)
    if isinstance(value, Levels):
        return value._replace(factor=_as_factor(value.factor, operand, rows))
    if isinstance(value, Mapping):
        columns = {f"[{key}]": column for key, column in value.items()}
    elif np.ndim(value) == 2:
        names = getattr(metadata, "column_names", None) or range(np.shape(value)[1])
        columns = {f"[{key}]": column for key, column in zip(names, np.asarray(value).T, strict=True)}
    elif getattr(value, "dtype", np.asarray(value).dtype).kind not in "biuf":
        return Levels(_as_factor(value, operand, rows))
    else:
        columns = {"": value}
    numbers = {suffix: _as_numbers(column, operand, rows) for suffix, column in columns.items()}
    return Numbers(numbers, getattr(metadata, "spans_intercept", False))


def evaluate_column(operand: Expression, rows: Rows, state: State) -> Floats:
    """The values of an operand that must be one numeric column."""
    value = evaluate(operand, rows, state)
    if isinstance(value, Levels) or len(value.columns) != 1:
        raise InputError(f"{operand.text} must give one number for each row.")
    return next(iter(value.columns.values()))


def depends_on_other_rows(operand: Expression, value: Numbers | Levels, rows: Rows, state: State) -> bool:
    """Whether the rows at the ends of each variable's range get other values when they stand alone."""
    if operand.code is None:
        return False
    rows = rows.only(operand.variables)
    columns = [column.codes if isinstance(column, Factor) else column for column in rows.covariates.values()]
    for row in {int(end) for column in columns for end in (column.argmin(), column.argmax())}:
        try:
            alone = evaluate(operand, rows.take(np.array([row])), state)
        except InputError:
            return True
        if isinstance(value, Levels) and isinstance(alone, Levels):
            if alone.factor.levels[0] != value.factor.levels[value.factor.codes[row]]:
                return True
        elif isinstance(value, Numbers) and isinstance(alone, Numbers):
            together, apart = (
                [own[at] for own in v.columns.values()] for v, at in ((value, row), (alone, 0))
            )
            if np.abs(np.subtract(together, apart)).max(initial=0) > 1e-9 * np.abs(together).max(initial=0):
                return True
    return False


def learn_coding(value: Levels, operand: Expression) -> Coding:
    levels = value.factor.levels
    if value.order is not None:
        levels = tuple(level for level in value.order if level in set(levels))
    if value.contrasts is None or len(levels) < 2:
        return Coding(levels)
    from formulaic.transforms.contrasts import Contrasts, CustomContrasts, TreatmentContrasts

    try:
        contrasts = value.contrasts() if isinstance(value.contrasts, type) else value.contrasts
        if not isinstance(contrasts, Contrasts):
            contrasts = CustomContrasts(contrasts)
        names = contrasts.get_coding_column_names(list(levels))
        if isinstance(contrasts, TreatmentContrasts):
            return Coding(levels, base=levels.index((set(levels) - set(names)).pop()))
        matrix = np.asarray(contrasts.get_coding_matrix(list(levels)), dtype=float)
    except (AttributeError, TypeError, ValueError) as error:
        raise InputError(f"Cannot use the contrasts of {operand.text}: {error}") from None
    pattern = contrasts.get_factor_format(list(levels))
    suffixes = [pattern.format(name="", field=name) for name in names]
    return Coding(levels, contrasts=dict(zip(suffixes, matrix.T, strict=True)))


def _run(operand: Expression, rows: Rows, state: State) -> Any:
    import pandas as pd
    from formulaic.utils.stateful_transforms import stateful_eval

    names = dict(_functions())
    for place, variable in enumerate(operand.variables):
        column = rows.covariates[variable]
        if not isinstance(column, Factor):
            names[f"_{place}"] = pd.Series(column, copy=False)
        elif variable.as_factor:
            names[f"_{place}"] = column
        else:
            names[f"_{place}"] = pd.Series(np.array(column.levels, dtype=object)[column.codes])
    try:
        # Values that are not finite are reported afterwards, with their rows.
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            return stateful_eval(str(operand.code), names, None, state, None)
    except NameError as error:
        hint = did_you_mean(error.name, _functions())
        raise InputError(f"The function {error.name!r} in {operand.text} is not known.{hint}") from None
    except Exception as error:  # the expression is the user's own Python, which can raise anything
        text = [
            v.name for v in operand.variables if not v.as_factor and isinstance(rows.covariates[v], Factor)
        ]
        hint = f" Column {text[0]!r} holds labels, not numbers." if text else ""
        raise InputError(f"Cannot compute {operand.text}: {str(error).rstrip('.')}.{hint}") from error


@cache
def _functions() -> dict[str, Any]:
    from formulaic.transforms import TRANSFORMS

    def factor(data: Any, contrasts: Any = None, *, levels: Sequence[Hashable] | None = None) -> Levels:
        return Levels(data, contrasts, levels)

    # `lag` depends on the order of the rows, and `hashed` on formulaic's own encoder.
    functions = {name: function for name, function in TRANSFORMS.items() if name not in ("lag", "hashed")}
    functions |= {name: getattr(np, name) for name in ("sqrt", "log1p", "expm1", "sin", "cos", "floor")}
    functions |= {"offset": functions["I"], "pmin": np.minimum, "pmax": np.maximum}
    functions |= {"years": decimal_year, "cut": cut, "inf": np.inf}
    return functions | dict.fromkeys(FACTOR_FUNCTIONS, factor)


def _as_numbers(value: Any, operand: Expression, rows: Rows) -> Floats:
    numbers = np.asarray(value, dtype=float)
    if numbers.shape not in ((), (rows.size,)):
        raise InputError(f"{operand.text} does not give one value for each row.")
    numbers = np.broadcast_to(numbers, rows.size)
    if not (finite := np.isfinite(numbers)).all():
        raise InputError(f"{operand.text} is not finite (infinite or undefined) in {rows.where(~finite)}.")
    return numbers


def _as_factor(value: Any, operand: Expression, rows: Rows) -> Factor:
    if isinstance(value, Factor):
        return value
    if np.shape(value) != (rows.size,):
        raise InputError(f"{operand.text} does not give one value for each row.")
    factor = open_table({"value": value}).factor("value")
    if (undefined := factor.codes < 0).any():
        raise InputError(f"{operand.text} is undefined in {rows.where(undefined)}.")
    return factor
