"""The functions that make factors, change their levels, or read their labels as text."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from icselect.data.formulas.evaluation.values import (
    Labels,
    as_labels,
    is_labels,
    members,
    numbers,
    positions,
    relabelled,
    shown,
    text_of,
    truth,
)
from icselect.data.table import Factor
from icselect.errors import did_you_mean


def factor(
    x: Any, levels: Any = None, labels: Any = None, ordered: bool = False, contrasts: Any = None
) -> Labels:
    """R's factor(). A value that is not among the `levels` is an error, where R would drop its row.

    Given `levels` are an order, so `ordered` adds nothing.
    """
    if levels is not None and not _is_vector(levels):  # contrasts may come second, as in C()
        levels, contrasts = None, levels
    value = as_labels(x)
    if levels is not None:
        value = Labels(_with_levels(value, members(levels), labels), value.column)
    elif labels is not None:
        value = replace(value, names=tuple(members(labels)))
    return value if contrasts is None else replace(value, contrasts=contrasts)


def contrasted(data: Any, contrasts: Any = None, *, levels: Any = None, base: Any = None) -> Labels:
    """C(), as formulaic and patsy have it, with R's `base`."""
    value = factor(data, levels, contrasts=contrasts)
    return value if base is None else relevel(value, base)


def relevel(x: Any, ref: Any) -> Labels:
    return replace(as_labels(x), reference=ref)


def _is_vector(value: Any) -> bool:
    return isinstance(value, list | tuple | np.ndarray) and all(map(np.isscalar, value))


def _with_levels(value: Labels, levels: list[Any], labels: Any) -> Factor:
    names = levels if labels is None else members(labels)
    if len(names) != len(levels):
        raise ValueError(f"its {len(levels)} levels need as many labels")
    held = value.factor.take(slice(None))
    places = _places(held.levels, levels)
    recoded = relabelled(held, [names[place] for place in places], order=names)
    return replace(recoded, order=tuple(dict.fromkeys(names)))


def _places(labels: Sequence[Any], levels: Sequence[Any]) -> list[int]:
    places = positions(labels, levels).tolist()
    if -1 in places:
        stray = labels[places.index(-1)]
        hint = did_you_mean(stray, map(str, levels))
        raise ValueError(f"the level {stray!r} is not among {shown(levels)}.{hint}")
    return places


def ranks(value: Labels, order: Sequence[Any]) -> Any:
    """Each row's place in the order, from 1."""
    return value.by_level(np.add(_places(value.factor.levels, order), 1.0), np.nan)


def match(x: Any, table: Any) -> Any:
    return ranks(as_labels(x), members(table))


def ifelse(test: Any, yes: Any, no: Any) -> Any:
    chosen = truth(test)
    if not (is_labels(yes) or is_labels(no)):
        return np.where(chosen, yes, no)
    first, second = (as_labels(side).factor for side in (yes, no))
    later = np.where(second.codes < 0, -1, second.codes + len(first.levels))
    both = Factor(np.where(chosen, first.codes, later), (*first.levels, *second.levels))
    texts = [text_of(level) if level == level else None for level in both.levels]
    return Labels(relabelled(both, texts))


def is_missing(x: Any) -> Any:
    return x.factor.codes < 0 if isinstance(x, Labels) else np.isnan(numbers(x))


def as_character(x: Any) -> Labels:
    return replace(as_labels(x).mapped(text_of), is_text=True)


def interaction(*values: Any, sep: str = ".", drop: bool = True) -> Labels:
    """One level for each combination that occurs. As in R, the first factor varies fastest."""
    crossed = _crossed(values, sep)
    if len(set(crossed.levels)) < len(crossed.levels):
        raise ValueError(f"two combinations of levels have the same name. Give another `sep` than {sep!r}")
    return Labels(crossed)


def paste(*values: Any, sep: str = " ") -> Labels:
    return Labels(_crossed(values, sep)).mapped(text_of)


def _crossed(values: Sequence[Any], sep: str) -> Factor:
    def pair(first: Factor, second: Factor) -> Factor:
        count = len(first.levels)
        cells = np.where((first.codes < 0) | (second.codes < 0), -1, second.codes * count + first.codes)
        held = np.unique(cells[cells >= 0])
        pairs = ((first.levels[cell % count], second.levels[cell // count]) for cell in held)
        levels = tuple(sep.join(map(text_of, labels)) for labels in pairs)
        return Factor(np.where(cells < 0, -1, np.searchsorted(held, cells)), levels)

    return reduce(pair, (as_labels(value).factor for value in values))


def of_text(function: Callable[..., str]) -> Callable[..., Labels]:
    """A function of one string, applied to each row's label."""
    return lambda x, *others: as_labels(x).mapped(lambda level: function(text_of(level), *others))


def substr(x: Any, start: int, stop: int) -> Labels:
    """Characters count from 1, and `stop` is included."""
    return as_labels(x).mapped(lambda level: text_of(level)[max(start, 1) - 1 : stop])


def nchar(x: Any) -> Any:
    labels = as_labels(x)
    return labels.by_level((len(text_of(level)) for level in labels.factor.levels), math.nan)


def grepl(pattern: str, x: Any, ignore_case: bool = False, fixed: bool = False) -> Any:
    if "[:" in pattern and not fixed:
        raise ValueError(r"patterns are Python's, so write \d for [[:digit:]] and [A-Za-z] for [[:alpha:]]")
    search = re.compile(re.escape(pattern) if fixed else pattern, re.IGNORECASE if ignore_case else 0).search
    return _tested(x, search)


def starts_with(x: Any, prefix: str) -> Any:
    return _tested(x, lambda text: text.startswith(prefix))


def ends_with(x: Any, suffix: str) -> Any:
    return _tested(x, lambda text: text.endswith(suffix))


def _tested(x: Any, test: Callable[[str], Any]) -> Any:
    labels = as_labels(x)
    return labels.by_level((bool(test(text_of(level))) for level in labels.factor.levels), False)
