"""A binary response as numbers of successes, and which of two labels is the success."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from icselect.arrays import Floats
from icselect.data.table import Factor, Table
from icselect.errors import InputError

_DENIAL = re.compile(r"(no|not|non|nein)\b", re.IGNORECASE)
_ASSENT = re.compile(r"(yes|y|t|true|success)$", re.IGNORECASE)


def read_successes(table: Table, name: str, options: Mapping[str, Any]) -> tuple[Floats, Any]:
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
        shown = ", ".join(map(repr, factor.levels[:6])) + ", ..." * (len(factor.levels) > 6)
        raise InputError(
            f"A binary response has two values, but {name!r} has {len(factor.levels):,} ({shown}): see "
            f"{table.describe_rows(others)}. For numbers of successes, give `trials`."
        )
    success = _success(factor.levels, wanted, name)
    is_success = np.array([*(level == success for level in factor.levels), np.nan], dtype=float)
    return is_success[factor.codes], success


def _success(levels: tuple[Any, ...], wanted: Any, name: str) -> Any:
    """The label asked for; else the one that is not a denial such as "no"; else the later in sorted order."""
    if wanted is not None:
        for level in levels:
            if level == wanted or str(level).casefold() == str(wanted).casefold():
                return level
        raise InputError(f"`success` is {wanted!r}, but {name!r} holds {' and '.join(map(repr, levels))}.")
    if len(levels) == 1 and not _ASSENT.match(str(levels[0])):
        raise InputError(
            f"The response {name!r} is {levels[0]!r} in every row, so there is nothing to model."
        )

    def order(level: Any) -> Any:
        return (not _DENIAL.match(level), level.casefold(), level) if isinstance(level, str) else level

    return max(levels, key=order, default=None)
