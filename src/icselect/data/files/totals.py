"""Telling the data in a listing from its totals, repeated headers, footnotes and empty rows.

A word alone never makes a total, since "Total loss" is a kind of claim and Total is a company. It takes
arithmetic, or a row that is unlike the others. Every row left out that held anything is reported.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import compress
from typing import NamedTuple

import numpy as np
import polars as pl

from icselect.arrays import Flags, Floats, Ints
from icselect.data.files import numerals

_BEYOND_DOUBT = (
    r"(?:sub|sous|grand|gran)[ -]?totals?|(?:zwischen|gesamt|end)summe|gesamtergebnis|total g[eé]n[eé]ral"
)
_TOTAL = "total(?:s|e|es|t)?|totaal|totaux|sum|summe|summa|suma|soma|somme|(?:ins)?gesamt|ergebnis"
_WORD = f"(?:{_BEYOND_DOUBT}|{_TOTAL})"
_LABEL = rf"(?i)^\W*{_WORD}\b|\b{_WORD}\W*$"
# Every label holds one of these, in lower case or in capitals.
LABEL_FRAGMENTS = "ota[lau]|OTA[LAU]|[sS][uo]m|S[UO]M|samt|SAMT|gebn|GEBN"
LABEL_WORD = rf"(?i:(?-u:\b){_WORD}(?-u:\b))"
STATISTIC = re.compile(
    r"(?i)\W*(?:average|avg|mean|median|count|number of|no\. of|min|minimum|max|maximum|std|stdev|all|"
    r"overall|rows|records|(?:row|record|claim) count|mittelwert|durchschnitt|anzahl|moyenne|promedio)\b"
)
_TRIMMED = pl.all().fill_null("").str.strip_chars()
_MANY_ADDENDS = 5  # enough for a match to be no accident, however round the numbers
_COLUMNS_SUMMED = 40
_EARLIER_TOTALS = 200  # how far back a total of subtotals may reach


class _Row(NamedTuple):
    """A row that might be no data."""

    at: int
    cells: tuple[str, ...]
    words: tuple[int, ...]  # the columns that hold something other than a number
    label: int | None  # the column that says "total"
    sparse: bool

    @property
    def lead(self) -> int:
        return next(column for column, cell in enumerate(self.cells) if cell)


@dataclass(frozen=True)
class _Match:
    """How well a row's numbers equal the sums of the rows above."""

    addends: int = 0
    share: float = 0.0  # of the row's numbers
    size: float = 0.0

    @property
    def no_accident(self) -> bool:
        digits = len(f"{self.size:.2f}".replace(".", "").strip("0"))
        return (self.addends >= _MANY_ADDENDS and self.size >= 10) or (self.addends >= 2 and digits >= 4)


class _RunningSums:
    """Sums of the rows since the top and since each earlier total, with those totals left out."""

    def __init__(self, amounts: Floats) -> None:
        self._amounts = amounts
        # Stored by columns, along which NumPy adds many times faster.
        known = np.where(np.isnan(amounts), 0, amounts).T
        terms = np.stack([known, known != 0])
        self._terms, self._through = (np.moveaxis(sums, -1, 0) for sums in (terms, terms.cumsum(axis=-1)))
        self._left_out = np.zeros(self._terms.shape[1:])
        self._starts = self._left_out[None]

    def match(self, at: int, *, below: bool = False) -> _Match:
        above = self._through[at] - self._terms[at] - self._left_out
        spans = (self._through[-1] - self._through[at])[None] if below else above - self._starts
        sums, addends, values = spans[:, 0], spans[:, 1], self._amounts[at]
        # Amounts may be shown rounded while their total is of the unrounded ones.
        equal = np.abs(sums - values) <= np.minimum(1e-4 * np.abs(values), 0.5 * addends)
        addends = (addends * (equal & (values != 0))).max(axis=0)
        if not addends.any():
            return _Match()
        numbers = np.count_nonzero(np.nan_to_num(values))
        return _Match(int(addends.max()), np.count_nonzero(addends) / numbers, abs(values[addends.argmax()]))

    def leave_out(self, at: int) -> None:
        self._left_out = self._left_out + self._terms[at]
        start = self._through[at] - self._left_out
        self._starts = np.concatenate([self._starts[:1], self._starts[1:][-_EARLIER_TOTALS:], [start]])


class Listing:
    """`kept` marks the rows of data. `findings` pairs each sentence for the user with its rows."""

    def __init__(
        self, text: pl.LazyFrame, names: Sequence[str], decimal: str | None, mark: Callable[[], str | None]
    ) -> None:
        self._text = text
        self._width = len(names)
        self._decimal, self._mark = decimal, cache(mark)
        self.findings: list[tuple[str, Ints]] = []

        said = [
            pl.nth(at).str.contains(f"(?i)^{pl.escape_regex(name)}$")
            for at, name in enumerate(names)
            if 0 < len(name) < 500
        ][:9]
        survey = (
            text.select(_TRIMMED)
            .select(
                pl.all() != "",
                labelled=pl.concat_str(pl.all(), separator="\n").str.contains(f"(?m){_LABEL}"),
                header=pl.sum_horizontal(said) * 2 > len(said),
            )
            .collect(engine="streaming")
        )
        self._filled = survey.drop("labelled", "header").to_numpy()
        self._empty: Flags = self._filled.sum(axis=1) == 0
        self.kept = ~self._empty
        self._leave_out("Left out the header repeated in {}.", np.flatnonzero(survey["header"]))
        if self.kept.any():
            self._examine(survey["labelled"].to_numpy())
        if self._width == 1 and self.kept.any():
            # With one column, an empty row among the data is a missing value.
            first, last = np.flatnonzero(self.kept)[[0, -1]]
            self.kept[first:last] |= self._empty[first:last]

    def overfull(self) -> Ints:
        """Rows of data with cells beyond the header's last."""
        return np.flatnonzero(self._filled[:, self._width :].any(axis=1) & self.kept)

    def _leave_out(self, sentence: str, rows: Sequence[int] | Ints) -> None:
        at = np.sort(np.array(rows, dtype=np.intp))
        self.kept[at] = False
        self.findings.append((sentence, at))

    def _examine(self, labelled: Flags) -> None:
        ordinary = self.kept & ~labelled if (self.kept & ~labelled).any() else self.kept
        usual = self._filled[:, self._filled[ordinary].mean(axis=0) > 0.6]
        sparse = ((~usual).sum(axis=1) >= max(1, usual.shape[1] / 4)) | ~usual[:, :1].all(axis=1)
        used = np.flatnonzero(self.kept)
        sample = self._fetch(np.flatnonzero(ordinary)[:200])
        numbers = numerals.is_number(pl.concat(sample.get_columns())).to_numpy().reshape(sample.width, -1)
        self._numeric = (2 * numbers.sum(axis=1) > (sample.to_numpy() != "").sum(axis=0)).tolist()
        self._identifies = [len(set(cells)) == len(cells) > 10 for cells in sample.to_numpy().T]

        suspect = self.kept & (labelled | sparse)
        suspect[used[-20:]] = suspect[used[0]] = True
        rows = self._rows(np.flatnonzero(suspect), sparse)
        notes = self._foot(rows)
        self._leave_out("Left out the notes or summary below the table, in {}.", notes)
        if self.kept[used[1:]].any() and self._holds_units(rows[0]):
            self._leave_out("Left out the units below the header, in {}.", used[:1])
        self._ends = np.flatnonzero(self.kept)[[0, -1]].tolist()
        self._find_totals([row for row in rows if self.kept[row.at] and self._could_be_total(row)])

    def _holds_units(self, row: _Row) -> bool:
        units = [cell for cell, numeric in zip(row.cells, self._numeric, strict=True) if numeric and cell]
        if re.fullmatch(numerals.RULE, "".join(units)):  # beside a label, dashes are missing values
            units = [cell for cell in row.cells if cell]
        return bool(units) and all(map(numerals.UNIT.fullmatch, units))

    def _could_be_total(self, row: _Row) -> bool:
        """A full row with no label that we know can be a total only at the end of the table."""
        return row.sparse or row.label is not None or (row.at == self._ends[1] and row.words in ((), (0,)))

    def _fetch(self, rows: Ints) -> pl.DataFrame:
        numbered = self._text.head(int(rows[-1]) + 1).with_row_index()
        chosen = numbered.filter(pl.col("index").is_in(pl.Series(rows, dtype=pl.UInt32).implode()))
        return chosen.drop("index").select(_TRIMMED).collect(engine="streaming")

    def _rows(self, positions: Ints, sparse: Flags) -> list[_Row]:
        frame = self._fetch(positions)
        cells = pl.concat(frame.get_columns())
        word = ~numerals.is_number(cells) & ~cells.str.to_lowercase().is_in(numerals.NO_NUMBER)
        words = word.to_numpy().reshape(frame.width, -1).T.tolist()
        labels = cells.str.contains(_LABEL).to_numpy().reshape(frame.width, -1).T
        label_at = [at if at >= 0 else None for at in np.where(labels.any(1), labels.argmax(1), -1).tolist()]
        return [
            _Row(at, row, tuple(compress(range(len(row)), worded)), label, sparse[at])
            for at, row, worded, label in zip(positions.tolist(), frame.rows(), words, label_at, strict=True)
        ]

    def _foot(self, rows: list[_Row]) -> list[int]:
        """The footnotes, and rows such as "Average", that follow the last row of data."""
        found: list[int] = []
        by_position = {row.at: row for row in rows}
        for at in np.flatnonzero(self.kept)[:0:-1][:20].tolist():
            row = by_position[at]
            lead = row.cells[row.lead]
            apart = row.sparse or self._empty[at - 1]
            prose = len(row.words) == sum(map(bool, row.cells)) and any(self._numeric)
            if prose and (":" in lead or (apart and (self._numeric[row.lead] or re.search(r" |^\W", lead)))):
                found.append(at)
            elif row.label is not None:
                continue
            elif row.words == (row.lead,) and (STATISTIC.match(lead) or lead.endswith(":")):
                if not (apart or self._numeric[row.lead] or self._identifies[row.lead]):
                    break
                found.append(at)
            else:
                break
        return found

    def _amounts(self, rows: list[_Row]) -> Floats:
        """The numeric columns in which these rows hold anything."""
        wanted = [
            at for at, numeric in enumerate(self._numeric) if numeric and any(row.cells[at] for row in rows)
        ][:_COLUMNS_SUMMED]
        amounts = np.full((len(self.kept), max(1, len(wanted))), np.nan, order="F")
        for place, column in enumerate(self._text.select(map(str, wanted)).collect(engine="streaming")):
            amounts[:, place] = numerals.rough(column, self._decimal, self._mark)
        amounts[~self.kept[:, None] | (np.abs(amounts) >= 1e100)] = np.nan
        return amounts

    def _find_totals(self, rows: list[_Row]) -> None:
        if not rows:
            return
        amounts = self._amounts(rows)
        levels = _labels_that_are_levels(rows, amounts)
        sums = _RunningSums(amounts)
        sizes = np.fmax(np.abs(amounts), 0)
        unlabelled = np.delete(sizes, [row.at for row in rows if row.label is not None], axis=0)
        largest = unlabelled.max(axis=0, initial=0)
        totals: list[int] = []
        doubtful: list[int] = []
        shapes: set[tuple[bool, ...]] = set()
        for row in rows:
            label = None if row.label is None else row.cells[row.label]
            labelled = label is not None and (row.label, label) not in levels
            if not (labelled or row.sparse or row.at in self._ends):
                continue
            match = sums.match(row.at, below=row.at == self._ends[0])
            shape = tuple(map(bool, row.cells))
            if labelled:
                exceeds = (sizes[row.at] > 1.1 * largest)[sizes[row.at] > 0]
                is_total = self._is_labelled_total(row, match, bool(exceeds.all()))
            else:
                is_total = self._is_bare_total(row, match, row.sparse and shape in shapes)
            if is_total:
                totals.append(row.at)
                shapes.add(shape)
                sums.leave_out(row.at)
            elif (labelled and _says_only_total(str(label))) or (match.share == 1 and match.addends > 2):
                doubtful.append(row.at)
        self._leave_out("Left out the total or subtotal in {}.", totals)
        self.findings.append(
            ("Kept {} as data, though it may be a total: delete it if so.", np.array(doubtful))
        )

    def _is_labelled_total(self, row: _Row, match: _Match, is_largest: bool) -> bool:
        assert row.label is not None
        label = row.cells[row.label]
        leads = row.label == row.lead and row.words == (row.label,)
        out_of_place = self._numeric[row.label]
        if match.no_accident or re.search(rf"(?i)\b(?:{_BEYOND_DOUBT})\b", label):
            return True
        if match.addends and (row.sparse or out_of_place or (leads and match.share * match.addends >= 1)):
            return True
        if row.sparse:
            alone = row.words == (row.label,)
            return leads or (alone and is_largest) or (_says_only_total(label) and row.label == row.lead)
        if _says_only_total(label) and out_of_place:
            return True
        at_an_end = leads and row.at in self._ends
        return at_an_end and (is_largest or (_says_only_total(label) and self._identifies[row.label]))

    def _is_bare_total(self, row: _Row, match: _Match, like_an_earlier_total: bool) -> bool:
        if not row.sparse and row.label is None:
            return match.no_accident and match.share == 1
        if match.share < 0.5:
            return match.no_accident and not row.cells[0] and not row.words
        anonymous = not row.cells[0] and not row.words and match.share == 1
        plausible = match.addends >= 2 and (match.size >= 100 or row.at == self._ends[1])
        return match.no_accident or like_an_earlier_total or (anonymous and plausible)


def _says_only_total(label: str) -> bool:
    return bool(re.fullmatch(rf"(?i)\W*{_WORD}\W*", label))


def _labels_that_are_levels(rows: list[_Row], amounts: Floats) -> set[tuple[int | None, str]]:
    """Labels that recur in full rows which mostly do not add up, as "Total" does beside "Partial"."""
    sums = _RunningSums(amounts)
    adds_up: dict[tuple[int | None, str], list[bool]] = defaultdict(list)
    for row in rows:
        if row.label is not None and len(seen := adds_up[row.label, row.cells[row.label]]) < 50:
            if not row.sparse:
                seen.append(sums.match(row.at).addends > 0)
            sums.leave_out(row.at)
    return {label for label, seen in adds_up.items() if len(seen) > 1 and 2 * sum(seen) <= len(seen)}
