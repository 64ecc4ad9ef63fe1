"""Finding the totals among a table's rows, by arithmetic.

A word never makes a total, since "Total loss" is a kind of claim and Total is a company. A row is a total
if it adds up, and could hardly do so by chance. A row that only may be one is doubtful, and the user decides.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from icselect.arrays import Flags, Floats, Ints

_ROUNDING = 1e-4  # amounts may be shown rounded while their total is of the unrounded ones
_DIGITS_OF_PROOF = 4  # a sum that agrees in as many significant digits is no accident,
_ADDENDS_OF_PROOF = 10  # nor is one of as many rows, however round they are
_EARLIER_TOTALS = 200  # how far back a total of subtotals may reach


@dataclass(frozen=True, eq=False)
class RowTraits:
    """What each row shows."""

    amounts: Floats  # a column for each numeric one; NaN where there is no number
    labels: Ints  # a code for the cell that speaks of a total, or -1
    says_only_total: Flags
    set_apart: Flags  # lacks cells that rows of data have, or has its label among numbers
    anonymous: Flags  # lacks its first cell
    numbered: Flags  # continues the numbering of the rows above, as a row of data does
    eligible: Flags  # the user has not said that it is data

    def reversed(self) -> RowTraits:
        return RowTraits(*(values[::-1] for values in vars(self).values()))


class _Sum(NamedTuple):
    """How well a row's numbers equal the sums of the rows above."""

    addends: int = 0
    share: float = 0.0  # of the row's numbers
    size: float = 0.0
    beyond_chance: bool = False
    steady_addends: int = 0  # if they are nearly all of one sign


def is_precise(value: float) -> bool:
    return len(f"{abs(value):.4f}".replace(".", "").strip("0")) >= _DIGITS_OF_PROOF


def _sum_in(spans: Floats, values: Floats, above: Floats) -> _Sum:
    """`spans` has, for each run of rows that ends above this one, the three `_terms` summed by column."""
    sums, addends, absolute = spans.swapaxes(0, 1)
    equal = addends * (np.abs(sums - values) < np.minimum(_ROUNDING * np.abs(values), addends / 2))
    if not equal.any():
        return _Sum()
    # A running sum of mixed signs wanders through many values, so that meeting one proves little.
    steady, equal = (equal * (np.abs(sums) > 0.8 * absolute)).max(axis=0), equal.max(axis=0)
    proved = (steady >= _ADDENDS_OF_PROOF).any() or any(map(is_precise, values[steady >= 2]))
    # A subtotal may repeat the key of its group, such as the year.
    share = (equal > 0)[(equal > 0) | ((np.abs(values) > 0) & (values != above))].mean()
    return _Sum(int(equal.max()), float(share), abs(values[equal.argmax()]), bool(proved), int(steady.max()))


def _terms(amounts: Floats) -> tuple[Floats, Flags, Floats]:
    known = np.where(np.isnan(amounts), 0, amounts)
    return known, known != 0, np.abs(known)


def find_totals(rows: RowTraits) -> tuple[Flags, Flags]:
    """The rows that are totals, and those that are doubtful."""
    filled = np.flatnonzero(~np.isnan(rows.amounts).all(axis=1))
    if len(filled) < 2:
        return np.zeros_like(rows.eligible), np.zeros_like(rows.eligible)
    first, last = filled[[0, -1]].tolist()
    sums = _sums_of_rows_above(rows, last)
    if (levels := _labels_that_are_levels(rows, sums)).any():
        rows = replace(rows, labels=np.where(levels, -1, rows.labels))
        sums = _sums_of_rows_above(rows, last)
    if last not in sums and any(match.addends == 1 for match in sums.values()):
        sums = _sums_of_rows_above(rows, last, ties=False)
    totals, doubtful = _judge(rows, sums, last)
    if rows.labels[first] >= 0 or rows.set_apart[first]:  # totals may stand above their rows
        below = replace(rows, amounts=np.where(totals[:, None], np.nan, rows.amounts)).reversed()
        top = len(totals) - 1 - first
        sums = _sums_of_rows_above(below, top)
        more, unsure = (found[::-1] for found in _judge(below, sums, top))
        if more[first] and (rows.set_apart[first] or sums[top].beyond_chance):
            totals = totals | more
        doubtful |= (more | unsure) & (more[first] or unsure[first])
    return totals, doubtful & ~totals


def _sums_of_rows_above(rows: RowTraits, last: int, ties: bool = True) -> dict[int, _Sum]:
    """The rows that add up, each a total in the sums of later ones. A tie is the total of a single row."""
    labelled, found = rows.labels >= 0, dict[int, _Sum]()
    suspect = rows.eligible & (labelled | rows.set_apart | (np.arange(len(labelled)) == last))
    places = np.flatnonzero(suspect[1:]) + 1
    parts = [np.add.reduceat(terms, np.append(0, places), dtype=float)[:-1] for terms in _terms(rows.amounts)]
    above, values = np.stack(parts, axis=1).cumsum(axis=0), rows.amounts[places]
    may_be_first = (np.abs(above[:, 0] - values) < _ROUNDING * np.abs(values)).any(axis=1)
    # A span starts at the top or below an earlier total, and holds no total.
    left_out, starts = np.zeros(above.shape[1:]), np.zeros((1, *above.shape[1:]))
    for place, at in enumerate(places.tolist()):
        if not (found or may_be_first[place]):
            continue
        match = _sum_in(above[place] - left_out - starts, values[place], rows.amounts[at - 1])
        # A row that is set apart may hold averages beside its sums.
        named, apart = labelled[at] or rows.anonymous[at], rows.set_apart[at]
        least = (0 if named and apart else 0.5 if named or apart else 1) if match.beyond_chance else 1
        if match.addends > (0 if ties or found else 1) and match.share >= least:
            found[at] = match
            starts = np.concatenate([starts[:1], starts[1:][-_EARLIER_TOTALS:], [above[place] - left_out]])
            left_out = left_out + _terms(values[place])
    return found


def _labels_that_are_levels(rows: RowTraits, sums: dict[int, _Sum]) -> Flags:
    """The rows whose label recurs, mostly in full rows that do not add up, as "Total" beside "Partial"."""
    like_data = ~rows.set_apart
    like_data[list(sums)] = False
    uses, as_data = (np.bincount(rows.labels + 1, weights) for weights in (None, like_data))
    return (rows.labels >= 0) & ((uses > 1) & (2 * as_data > uses))[rows.labels + 1]


def _judge(rows: RowTraits, sums: dict[int, _Sum], last: int) -> tuple[Flags, Flags]:
    labelled = rows.labels >= 0
    totals, doubtful = np.zeros_like(labelled), _stale_totals(rows, list(sums), last)
    # Round sums count if they stand among proven ones, or run to the end and are labelled or are many.
    surplus = sum(max(match.steady_addends - 1, 0) for match in sums.values())
    marked = labelled & (rows.says_only_total | rows.set_apart | (len(sums) > 1))
    many = len(sums) > 1 and surplus >= _ADDENDS_OF_PROOF / 2
    closed = last in sums and (many or any(marked[at] and match.addends > 1 for at, match in sums.items()))
    confirmed = closed or any(match.beyond_chance for match in sums.values())
    for at, match in sums.items():
        if rows.numbered[at]:
            doubtful[at] = match.beyond_chance and (labelled[at] or at == last)
        elif match.beyond_chance or (confirmed and (labelled[at] or rows.set_apart[at])):
            totals[at] = True
        elif labelled[at] or match.size >= 10:
            named = labelled[at] or rows.anonymous[at]
            doubtful[at] = (named and match.addends > 1) or (last in sums and surplus + len(sums) > 2 - named)
    if totals.sum() > 1:  # among subtotals, one that does not add up is unlikely to be data
        doubtful |= labelled & ~np.isnan(rows.amounts).all(axis=1) & (rows.set_apart | ~totals[last])
    return totals, doubtful & rows.eligible


def _stale_totals(rows: RowTraits, adding_up: list[int], last: int) -> Flags:
    """Rows that do not add up, but look like totals in more than their label."""
    labelled, sizes = rows.labels >= 0, np.abs(rows.amounts)
    others = np.fmax(sizes, 0)
    others[labelled] = others[[*adding_up, last]] = 0
    largest = ~(sizes <= others.max(axis=0)).any(axis=1)
    stale = labelled & rows.set_apart & (rows.says_only_total | largest) & ~np.isnan(sizes).all(axis=1)
    shares = (sizes[last] / np.maximum(others.sum(axis=0), 1e-100))[np.count_nonzero(others, axis=0) > 2]
    most = np.inf if labelled[last] and rows.says_only_total[last] else 1.15
    stale[last] |= (labelled[last] or rows.anonymous[last]) and ((shares > 0.85) & (shares < most)).any()
    return stale
