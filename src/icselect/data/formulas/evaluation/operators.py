"""What the operators do to numbers, booleans, text, ordered factors and dates."""

from __future__ import annotations

from typing import Any

import numpy as np

from icselect.data.formulas.evaluation import dates, factors
from icselect.data.formulas.evaluation.sequences import seq
from icselect.data.formulas.evaluation.values import (
    Labels,
    as_labels,
    is_labels,
    is_number,
    members,
    numbers,
    positions,
    shown,
    text_of,
    truth,
)

_ARITHMETIC: dict[str, Any] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    **dict.fromkeys(("^", "**"), np.power),
    **dict.fromkeys(("//", "%/%"), np.floor_divide),
    **dict.fromkeys(("%", "%%"), np.mod),
}
_ORDERINGS: dict[str, Any] = {"<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal}
_LOGIC: dict[str, Any] = {
    **dict.fromkeys(("&", "&&", "and"), np.logical_and),
    **dict.fromkeys(("|", "||", "or"), np.logical_or),
}
MATCHING = ("==", "!=", "%in%", "in", "not in")
COMPARING = (*MATCHING, *_ORDERINGS)


def prefix(operator: str, value: Any) -> Any:
    if operator in ("-", "+"):
        return _arithmetic(-1 if operator == "-" else 1, "*", value)
    return ~(_zeros_and_ones(value, operator) if operator == "~" else truth(value))


def infix(left: Any, operator: str, right: Any) -> Any:
    if operator in _LOGIC:
        return _LOGIC[operator](_zeros_and_ones(left, operator), _zeros_and_ones(right, operator))
    if operator in _ORDERINGS:
        return _ORDERINGS[operator](*_comparable(left, right))
    if operator in MATCHING:
        matched = _equal(left, right) if operator in ("==", "!=") else _among(left, right)
        return ~matched if operator in ("!=", "not in") else matched
    return seq(left, right) if operator == ":" else _arithmetic(left, operator, right)


def _arithmetic(left: Any, operator: str, right: Any) -> Any:
    if isinstance(left, list) and isinstance(right, list) and operator == "+":
        return left + right
    if isinstance(left, list) or isinstance(right, list):  # Python would repeat it, and R compute with it
        raise ValueError(f"{operator} does not apply to a list. For a vector of numbers, write c(...)")
    if operator == "-" and is_labels(left) and is_labels(right) and dates.are_iso(as_labels(left)):
        return dates.day_numbers(as_labels(left)) - dates.day_numbers(as_labels(right))
    if operator == "+" and _is_text(left) and _is_text(right):
        return factors.paste(left, right, sep="")
    if operator == "^" and all(getattr(side, "dtype", None) == np.bool_ for side in (left, right)):
        raise ValueError("^ is a power. For either condition but not both, write xor(a, b)")
    result = _ARITHMETIC[operator](numbers(left), numbers(right))
    # Whole constants stay whole, as arguments such as `df` must be.
    whole = isinstance(left, int) and isinstance(right, int) and operator != "/"
    return int(result) if whole and result.is_integer() and abs(result) < 2**53 else result


def _is_text(value: Any) -> bool:
    return is_labels(value) and not any(map(is_number, as_labels(value).factor.levels))


def _zeros_and_ones(value: Any, operator: str) -> Any:
    """Other numbers are refused: R takes them as true, Python by their bits, and x == 1 | 2 is a slip."""
    flags = truth(value)
    if flags is not value and (other := flags & (numbers(value) != 1)).any():
        raise ValueError(
            f"{operator} takes true and false, or 1 and 0, not {numbers(value)[other].flat[0]:g}. Write out "
            "each comparison, as in x != 0 or x %in% c(1, 2)"
        )
    return flags


def _equal(left: Any, right: Any) -> Any:
    for side, other in ((left, right), (right, left)):
        if isinstance(side, list | tuple | set) or (np.ndim(side) > 0 and np.size(side) < _length(other)):
            raise ValueError("== and != take one value. For several, write x %in% c(...)")
    if not (is_labels(left) or is_labels(right)):
        return numbers(left) == numbers(right)
    first, second = as_labels(left), as_labels(right)
    if dates.are_iso(first) and dates.are_iso(second):
        first, second = first.mapped(dates.sortable), second.mapped(dates.sortable)
    codes = first.by_level(positions(first.factor.levels, second.factor.levels), -1)
    return (codes == second.factor.codes) & (codes >= 0)


def _length(value: Any) -> int:
    return int(np.size(value.factor.codes if isinstance(value, Labels) else value))


def _among(value: Any, choices: Any) -> Any:
    wanted = members(choices)
    if not is_labels(value) and all(map(is_number, wanted)):
        return np.isin(numbers(value), wanted)
    labels = as_labels(value)
    if dates.are_iso(labels):
        labels, wanted = labels.mapped(dates.sortable), list(map(dates.sortable, wanted))
    return labels.by_level(positions(labels.factor.levels, wanted) >= 0, False)


def _comparable(left: Any, right: Any) -> list[Any]:
    """Numbers that are in the same order as the values."""
    if not (is_labels(left) or is_labels(right)):
        return [numbers(left), numbers(right)]
    sides = [as_labels(left), as_labels(right)]
    orders = {side.factor.order for side in sides if side.factor.order is not None}
    if len(orders) > 1:
        raise ValueError("the two sides are ordered factors with different levels")
    if orders and not _are_rising_numbers(order := orders.pop()):
        return [factors.ranks(side, order) for side in sides]
    if any(map(dates.are_iso, sides)):
        return _alphabetical([dates.as_sortable(side) for side in sides])
    if any(side.is_text for side in sides):
        return _alphabetical([side.mapped(text_of) for side in sides])
    try:
        return [side.by_level(map(float, side.factor.levels), np.nan) for side in sides]
    except (TypeError, ValueError):
        named = next((side for side in sides if side.column is not None), sides[0])
        raise ValueError(_no_order(named)) from None


def _are_rising_numbers(levels: tuple[Any, ...]) -> bool:
    return all(map(is_number, levels)) and list(levels) == sorted(levels)


def _alphabetical(sides: list[Labels]) -> list[Any]:
    order = sorted({level for side in sides for level in side.factor.levels})
    return [factors.ranks(side, order) for side in sides]


def _no_order(labels: Labels) -> str:
    levels = labels.factor.levels
    if dates.are_dates(levels):
        return f'{labels.subject} holds dates as text. Compare years(x, "%d/%m/%Y"), with their own form'
    if all(map(is_number, levels)):
        return f"{labels.subject} holds numbers, which cannot be compared with text"
    return (
        f"{labels.subject} holds labels that have no order ({shown(levels)}). Give one, with "
        "ordered(x, levels=[...]), or compare as.character(x) for that of the alphabet"
    )
