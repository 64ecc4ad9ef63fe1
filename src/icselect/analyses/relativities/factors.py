"""Rating factors: terms that read the same columns, with the levels or values that are tabulated."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np

from icselect import limits
from icselect.analyses.classes import Classes
from icselect.arrays import Floats, Ints
from icselect.data.formulas.evaluation.values import Labels
from icselect.data.formulas.expressions import Expression
from icselect.data.formulas.frame import ModelFrame
from icselect.data.formulas.operands import evaluate
from icselect.data.formulas.parsing import Term
from icselect.data.formulas.syntax.tree import Variable
from icselect.data.table import DataTable, Factor, open_table
from icselect.errors import InputError, did_you_mean
from icselect.output.wording import listed
from icselect.ranking.fits.effects.covariates import frame_of
from icselect.ranking.fits.effects.grid import grid_of

if TYPE_CHECKING:
    from icselect.data.designs.design import Design
    from icselect.data.formulas.encoding import Encoding
    from icselect.ranking.fits.fit import Fit

PER_UNIT = "per unit"
_EVERY_WHOLE_NUMBER = 100  # a curve in so few whole numbers is tabulated at each
_MOST_DATES = 24
_FAR = 5  # from 0 to the nearest value, in widths of the range


@dataclass(frozen=True, eq=False)
class RatingFactor:
    """A number that enters by one slope is `linear`. Its two levels are one of its values, and one more."""

    name: str
    classes: Classes  # of the rows; a number's row goes with the nearest tabulated value
    columns: Mapping[str, Sequence[Any]]  # each level, as the values of a row that has it
    linear: bool = False
    curved: bool = False
    named_base: int | None = None
    origin: float = 0.0  # the value that a linear factor counts from, unless another is named

    def __len__(self) -> int:
        return len(self.classes.labels)

    def label(self, level: int, base: float) -> str:
        return f"{PER_UNIT} from {base:.12g}" if self.linear and base else self.classes.labels[level]

    def base_at(self, level: Any) -> float:
        """The place of a level, or for a linear factor the value itself."""
        if self.linear:
            with suppress(TypeError, ValueError):
                if math.isfinite(origin := float(level)):
                    return origin
            raise InputError(f"{self.name} is a plain number, so its base is a number, and not {level!r}.")
        texts = [str(label) for label in self.classes.labels]
        spelt = f"{level:.12g}" if isinstance(level, float) else str(level)
        if spelt not in texts:
            hint = did_you_mean(spelt, texts)
            raise InputError(f"{level!r} is no level of {self.name}.{hint} They are {listed(texts, 12)}.")
        return texts.index(spelt)


@dataclass(frozen=True, eq=False)
class _Axis:
    name: str
    classes: Classes
    columns: Mapping[str, Sequence[Any]]
    named_base: int | None = None


def rating_factors(fits: Sequence[Fit], hosts: Sequence[tuple[DataTable, Ints | None]]) -> list[RatingFactor]:
    """Of all these models together. Each factor takes its rows from the first table that has its columns."""
    groups: list[list[tuple[Fit, Term]]] = []
    for fit in fits:
        for term in _encoding(fit).side.terms:
            joined = [group for group in groups if _names([(fit, term)]).keys() & _names(group).keys()]
            if joined:
                joined[0] += [*(pair for group in joined[1:] for pair in group), (fit, term)]
                groups = [group for group in groups if not any(group is own for own in joined[1:])]
            else:
                groups.append([(fit, term)])
    found = []
    for group in filter(_names, groups):
        host = next((own for own in hosts if all(map(own[0].has, _names(group)))), None)
        if host is None:
            raise InputError(f"No one table has {listed(list(_names(group)))}, which make one rating factor.")
        found.append(_factor(group, {fit: frame_of(fit.model.encoder, *host) for fit, _ in group}))
    return found


def design_at(fit: Fit, columns: Mapping[str, Sequence[Any]]) -> Design | None:
    """The location's design for made-up rows."""
    return _encoding(fit).design(frame_of(fit.model.encoder, open_table(dict(columns))))


def _encoding(fit: Fit) -> Encoding:
    return fit.model.encoder.roles["location"]


def _names(group: Sequence[tuple[Fit, Term]]) -> dict[str, tuple[Fit, Variable]]:
    return {own.name: (fit, own) for fit, term in group for operand in term for own in operand.variables}


def _factor(group: Sequence[tuple[Fit, Term]], frames: Mapping[Fit, ModelFrame]) -> RatingFactor:
    operands = {operand.text: (fit, operand) for fit, term in reversed(group) for operand in reversed(term)}
    operands = dict(reversed(operands.items()))
    levels = {text: _levels(fit, operand, frames[fit]) for text, (fit, operand) in operands.items()}
    numeric = {
        own.name: (fit, own)
        for text, (fit, operand) in operands.items()
        if levels[text] is None
        for own in operand.variables
    }
    if len(operands) == 1 and numeric and next(iter(operands.values()))[1].is_column:
        ((name, (fit, variable)),) = numeric.items()
        column = frames[fit].columns[variable]
        if not isinstance(column, Factor):
            ones = (column == 1).astype(np.intp) * np.isin(column, (0, 1)).all()
            classes, values = Classes(ones, ("", PER_UNIT)), {name: [column[0], column[0] + 1]}
            return RatingFactor(name, classes, values, linear=True, origin=_origin(column))
    axes = [
        axis for axis in levels.values() if axis is not None and not axis.columns.keys() <= numeric.keys()
    ]
    axes = [_occupied(axes)] if axes else []
    axes += [
        _values(fit, own, frames[fit], alone=len(numeric) == 1 and not axes) for fit, own in numeric.values()
    ]
    limits.RATING_LINES.check(math.prod(len(axis.classes.labels) for axis in axes))
    cells = list(product(*(range(len(axis.classes.labels)) for axis in axes)))
    codes = np.ravel_multi_index([axis.classes.codes for axis in axes], [len(a.classes.labels) for a in axes])
    labels = tuple(
        ", ".join(a.classes.labels[at] for a, at in zip(axes, cell, strict=True)) for cell in cells
    )
    columns = {
        name: [values[cell[place]] for cell in cells]
        for place, axis in enumerate(axes)
        for name, values in axis.columns.items()
    }
    base = axes[0].named_base if len(axes) == 1 else None
    name = ":".join(axis.name for axis in axes)
    return RatingFactor(name, Classes(codes, labels), columns, curved=bool(numeric), named_base=base)


def _origin(column: Floats) -> float:
    """0, unless that is far from the values, as it is from years. The base would then be of no real risk, and
    a rounded relativity to the power of 2,020 far out. A round value near the median serves instead."""
    width = float(np.ptp(column))
    if not width or np.abs(column).min() <= _FAR * width:
        return 0.0
    return round(float(np.median(column)), -math.floor(math.log10(width)))


def _levels(fit: Fit, operand: Expression, frame: ModelFrame) -> _Axis | None:
    """Of a factor or a condition; None for a number. One such as cut(age, ...) goes by its column's name."""
    encoding, names = _encoding(fit), {own.name: own for own in operand.variables}
    labels = evaluate(operand, frame, encoding.states[operand])
    columns = {name: _by_row(frame.columns[own]) for name, own in names.items()}
    if not isinstance(labels, Labels):
        first, *others = labels.columns.values()
        if others or operand.is_column or not np.isin(first, (0, 1)).all():
            return None
        return _Axis(operand.text, Classes(first.astype(np.intp), ("no", "yes")), columns)
    coding = encoding.codings[operand]
    called = dict(zip(coding.values, coding.levels, strict=True))
    shown = tuple(called.get(own, own) for own in labels.factor.levels)
    ordered = Classes.of(Factor(labels.factor.codes, shown))
    classes = Classes(ordered.codes, tuple(map(str, ordered.labels)))
    base = None
    if labels.reference is not None or (labels.contrasts is not None and not coding.contrasts):
        wanted = str(coding.levels[coding.base])
        base = classes.labels.index(wanted) if wanted in classes.labels else None
    return _Axis(next(iter(names)) if len(names) == 1 else operand.text, classes, columns, base)


def _occupied(axes: Sequence[_Axis]) -> _Axis:
    """The combinations of levels that occur. These axes hold the values of every row."""
    shape = [len(axis.classes.labels) for axis in axes]
    cells, first, codes = np.unique(
        np.ravel_multi_index([axis.classes.codes for axis in axes], shape),
        return_index=True,
        return_inverse=True,
    )
    places = np.unravel_index(cells, shape)
    texts = [[axis.classes.labels[at] for at in own] for axis, own in zip(axes, places, strict=True)]
    labels = tuple(
        ", ".join(dict.fromkeys(own)) if len({a.name for a in axes}) == 1 else ", ".join(own)
        for own in zip(*texts, strict=True)
    )
    columns = {
        name: np.asarray(values)[first].tolist() for axis in axes for name, values in axis.columns.items()
    }
    wanted = [
        (own, axis.named_base) for axis, own in zip(axes, places, strict=True) if axis.named_base is not None
    ]
    matching: Any = np.flatnonzero(np.all([own == base for own, base in wanted], axis=0)) if wanted else []
    base = max(matching, key=np.bincount(codes).__getitem__, default=None)
    name = ":".join(dict.fromkeys(axis.name for axis in axes))
    return _Axis(name, Classes(codes, labels), columns, None if base is None else int(base))


def _values(fit: Fit, variable: Variable, frame: ModelFrame, alone: bool) -> _Axis:
    column, name = frame.columns[variable], variable.name
    if isinstance(column, Factor):  # such as dates, which the formula turns into numbers
        step = math.ceil(len(column.levels) / _MOST_DATES)
        shown = column.levels[::step]
        codes = np.minimum((column.codes + step // 2) // step, len(shown) - 1)
        return _Axis(name, Classes(codes, tuple(map(str, shown))), {name: shown})
    values = np.unique(column[~np.isnan(column)])
    if not (alone and len(values) <= _EVERY_WHOLE_NUMBER and (values == np.rint(values)).all()):
        values = np.array(grid_of([fit], name, None).values[name], dtype=float)
    codes = np.searchsorted((values[:-1] + values[1:]) / 2, column)
    return _Axis(name, Classes(codes, tuple(f"{value:.12g}" for value in values)), {name: values.tolist()})


def _by_row(column: Floats | Factor) -> Any:
    return (
        np.array([*column.levels, None], dtype=object)[column.codes] if isinstance(column, Factor) else column
    )
