"""The coding of a factor: its levels and contrasts as they were fitted, and other rows' labels among them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from icselect import limits
from icselect.arrays import Floats, Ints
from icselect.data.formulas.evaluation.values import Labels, is_number, positions, shown
from icselect.data.formulas.expressions import Expression
from icselect.data.formulas.frame import ModelFrame
from icselect.data.table import Factor
from icselect.errors import InputError, did_you_mean


@dataclass(frozen=True)
class Coding:
    """A factor's levels, and the columns that stand for it beside an intercept."""

    levels: tuple[Any, ...]  # as the coefficients name them
    values: tuple[Any, ...]  # as the rows hold them, which differs under factor(x, labels=...)
    base: int = 0
    contrasts: Mapping[str, Floats] = field(default_factory=dict)  # where they are not treatment contrasts

    def codes(self, factor: Factor, operand: Expression, frame: ModelFrame) -> Ints:
        if factor.levels == self.values:
            return factor.codes
        codes = _fitted_positions(factor.levels, self.values)[factor.codes]
        if (unseen := codes < 0).any():
            level = factor.levels[factor.codes[np.argmax(unseen)]]
            raise InputError(
                f"{operand.text} has the unseen level {level!r}: unknown levels are in "
                f"{frame.where(unseen)}. The model's levels are {shown(self.values)}."
                f"{did_you_mean(level, map(str, self.values))}"
            )
        return codes


def as_fitted(factor: Factor, fitted: Factor) -> Factor:
    """A column of new rows, with the fitted column's order and its spelling of each level that they share."""
    known = fitted.order or fitted.levels
    places = _fitted_positions(factor.levels, known).tolist()
    labels = [own if place < 0 else known[place] for own, place in zip(factor.levels, places, strict=True)]
    codes = {level: code for code, level in enumerate(dict.fromkeys(labels))}
    return Factor(np.array([*map(codes.get, labels), -1])[factor.codes], tuple(codes), fitted.order)


def _fitted_positions(labels: Sequence[Any], levels: Sequence[Any]) -> Ints:
    """A label may be spelt in another case, unless case tells two levels apart."""
    folded = [str(level).casefold() for level in levels]
    counts = Counter(folded)
    by_folded = {text: place for place, text in enumerate(folded) if counts[text] == 1}
    exact = positions(labels, levels)
    return np.where(exact < 0, [by_folded.get(str(label).casefold(), -1) for label in labels], exact)


def check_levels(operand: Expression, factor: Factor) -> None:
    remedy = f"Group the levels of {operand.text}, or leave it out if it only identifies rows."
    limits.FACTOR_LEVELS.check(len(factor.levels), remedy)


def learn_coding(value: Labels, operand: Expression) -> Coding:
    check_levels(operand, value.factor)
    values = value.factor.levels
    levels = values if value.names is None else value.names
    if not len(values) == len(levels) == len(set(levels)):
        raise InputError(
            f"{operand.text} has {len(values)} levels ({shown(values)}), which need as many different "
            "`labels`. Give its `levels` too."
        )
    if value.reference is not None and len(levels) > 1:
        first = _reference(value.reference, levels, operand)
        order = [first, *(place for place in range(len(levels)) if place != first)]
        levels, values = (tuple(own[place] for place in order) for own in (levels, values))
    coding = Coding(levels, values)
    if value.contrasts is None or len(levels) < 2:
        return coding
    try:
        return _with_contrasts(coding, value.contrasts)
    except (AttributeError, TypeError, ValueError) as error:
        raise InputError(f"Cannot use the contrasts of {operand.text}: {error}") from None


def _reference(reference: Any, levels: Sequence[Any], operand: Expression) -> int:
    """A level by its label, or as in R by its number from 1."""
    places = set(positions([reference], levels).tolist()) - {-1}
    if is_number(reference) and not isinstance(reference, bool) and reference in range(1, len(levels) + 1):
        places.add(int(reference) - 1)
    if len(places) != 1:
        cause = "is both a level and the place of another" if places else "is not a level"
        raise InputError(
            f"In {operand.text}, {reference!r} {cause}. Name one of {shown(list(map(str, levels)))}."
            + did_you_mean(reference, [] if places else map(str, levels))
        )
    return places.pop()


def _with_contrasts(coding: Coding, given: Any) -> Coding:
    from formulaic.transforms.contrasts import Contrasts, CustomContrasts, TreatmentContrasts

    levels = list(coding.levels)
    contrasts = given() if callable(given) else given
    if not isinstance(contrasts, Contrasts):
        contrasts = CustomContrasts(contrasts)
    if isinstance(contrasts, TreatmentContrasts):
        if (base := positions([contrasts.base], levels)[0]) >= 0:
            return replace(coding, base=int(base))
        (level,) = set(levels) - set(contrasts.get_coding_column_names(levels))
        return replace(coding, base=levels.index(level))
    matrix = np.asarray(contrasts.get_coding_matrix(levels), dtype=float)
    pattern = contrasts.get_factor_format(levels)
    suffixes = [pattern.format(name="", field=name) for name in contrasts.get_coding_column_names(levels)]
    return replace(coding, contrasts=dict(zip(suffixes, matrix.T, strict=True)))
