"""A binary response as numbers of successes, and which of two labels is the success."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from icselect.arrays import Floats
from icselect.data.table import DataTable, Factor
from icselect.errors import InputError

_DENIAL = re.compile(r"(no|not|non|nein)\b")
# Pairs of labels, as (failure, success), whose meaning is a convention.
_CONVENTIONS = (
    ("0", "1"),
    ("-1", "1"),
    ("failure", "success"),
    ("fail", "pass"),
    ("control", "case"),
    ("alive", "dead"),
    ("negative", "positive"),
    ("absent", "present"),
)


def read_successes(table: DataTable, name: str, options: Mapping[str, Any]) -> tuple[Floats, Any]:
    """Each row's successes, and the label that counts as one; None where the column holds the numbers."""
    wanted = options.get("success")
    column = table.column(name)
    if not isinstance(column, Factor):
        ones_and_zeros = not np.any((column != 0) & (column != 1) & ~np.isnan(column))
        if wanted is None and (ones_and_zeros or "trials" in options):
            return np.array(column), None
    if "trials" in options:
        raise InputError(
            f"With `trials`, {name!r} must hold the numbers of successes, and no label is a success."
        )
    factor = table.factor(name)
    if len(factor.levels) > 2:
        commonest = np.argsort(-np.bincount(factor.codes[factor.codes >= 0]), kind="stable")[:2]
        others = (factor.codes >= 0) & ~np.isin(factor.codes, commonest)
        shown = ", ".join(map(repr, factor.levels[:6])) + (", ..." if len(factor.levels) > 6 else "")
        raise InputError(
            f"A binary response has two values, but {name!r} has {len(factor.levels):,} ({shown}): see "
            f"{table.describe_rows(others)}. For numbers of successes, give `trials`. For several labels, "
            "use `categorical`, and for shares `proportions`."
        )
    if wanted is None:
        success = _default_success(factor.levels, table.declares_levels(name), name)
    else:
        success = _named_success(factor.levels, wanted, name)
    is_success = np.array([*(level == success for level in factor.levels), np.nan], dtype=float)
    return is_success[factor.codes], success


def _named_success(levels: tuple[Any, ...], wanted: Any, name: str) -> Any:
    found = [level for level in levels if level == wanted]
    found = found or [level for level in levels if str(level).casefold() == str(wanted).casefold()]
    if len(found) != 1:
        raise InputError(f"`success` is {wanted!r}, but {name!r} holds {' and '.join(map(repr, levels))}.")
    return found[0]


def _default_success(levels: tuple[Any, ...], declared: bool, name: str) -> Any:
    """The last declared level, as in R; else the label that says so itself. Sorted order shows nothing."""
    from icselect.data.files.words import NO, YES

    labels = {str(level).strip().casefold(): level for level in levels}
    if not levels:
        return None
    if len(levels) == 1:
        if labels.keys() <= {*YES, "success"}:
            return levels[0]
        raise InputError(
            f"The response {name!r} is {levels[0]!r} in every row, so there is nothing to model."
        )
    if declared:
        return levels[-1]
    for failure, success in zip(labels, reversed(labels), strict=True):
        denied = _DENIAL.match(failure) and not _DENIAL.match(success)
        if denied or (failure in NO and success in YES) or (failure, success) in _CONVENTIONS:
            return labels[success]
    raise InputError(
        f"The response {name!r} holds {levels[0]!r} and {levels[1]!r}, and nothing shows which is the event "
        f"to model. Name it with `success`, as in success={levels[1]!r}."
    )
