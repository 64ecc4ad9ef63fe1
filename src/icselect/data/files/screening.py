"""Telling a table's data from its totals, summaries, repeated headers, units, footnotes and empty rows.

A row is left out only where it proves not to be data. Any other that may not be is doubtful.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from icselect.arrays import Flags, Floats, Ints
from icselect.data.files import numerals
from icselect.data.files.totals import RowTraits, find_totals, is_precise

_TOTAL = (
    "(?:(?:sub|sous|grand|gran)[ -]?)?total(?:s|e|es|t| g[eé]n[eé]ral)?|totaal|totaux|"
    "sum|summa|suma|soma|somme|(?:zwischen|gesamt|end)?summe|(?:ins)?gesamt|(?:gesamt)?ergebnis"
)
_GAP = r"[^\w\n]"
_LABEL = rf"(?im)^(?:{_GAP}*(?:{_TOTAL})(?:{_GAP}.*)?|.*{_GAP}(?:{_TOTAL}){_GAP}*)$"
_ONLY_TOTAL = rf"(?i)^\W*(?:{_TOTAL})\W*$|:$"
_STATISTICS: dict[str, Callable[[Floats], Any]] = {
    "average|avg|mean|overall|mittelwert|durchschnitt|moyenne|promedio": np.mean,
    r"(?:row |record |claim )?count|number of|no\. of|rows|records|anzahl": len,
    "median": np.median,
    "min|minimum": np.min,
    "max|maximum": np.max,
    "std|stdev": partial(np.std, ddof=1),
}
_STATISTIC = re.compile(rf"(?i)\W*(?:{'|'.join(f'({words})' for words in _STATISTICS)})\b\W*")
_FOOTNOTE = rf"^[#*(].* |^```|[^\W\d]:(?: |$)|^(?i:{_TOTAL})$"
_SENTENCE = r"(?:[^\W\d]{2} .*){3}"
_TRIMMED = pl.all().fill_null("").str.strip_chars()
_COLUMNS_SUMMED = 40
FOOT_ROWS = 20


class Screening:
    """`kept` marks the rows of data, `doubtful` those in question, and `left_out` lists the rest by kind."""

    def __init__(
        self,
        text: pl.LazyFrame,
        names: Sequence[str],
        numeric: Flags,
        to_numbers: Callable[[pl.Series], Floats],
        said: Callable[[Flags], tuple[Flags, Flags]],
    ) -> None:
        """`said` is told which rows hold anything, and gives those to skip and those that are data."""
        self._text, self._numeric, self._to_numbers = text, numeric, to_numbers
        named = [(at, name) for at, name in enumerate(names) if 0 < len(name) < 500][:9]
        self._found = (
            text.select(_TRIMMED)
            .select(
                pl.all() != "",
                *(
                    pl.nth(at).str.contains(f"(?i)^{pl.escape_regex(name)}$").alias(f"name {at}")
                    for at, name in named
                ),
                label=pl.concat_str(pl.all(), separator="\n").str.extract(_LABEL, 0),
            )
            .collect(engine="streaming")
        )
        self._filled = self._found.select("^[0-9]+$").to_numpy()
        self._used: Flags = self._filled.sum(axis=1) > 0
        skipped, self._as_data = said(self._used)
        self.kept, self.doubtful = self._used.copy(), np.zeros_like(self._used)
        self.left_out = {"what `skip` names": np.flatnonzero(skipped & self._used)}
        self.kept[skipped] = False
        if named:
            words = ~numerals.is_number(pl.Series([name for _, name in named])).to_numpy()
            self._repeated_headers(proved=bool((numeric[[at for at, _ in named]] & words).any()))
        self.summaries: dict[int, str] = {}
        if self.kept.sum() > 1 and numeric.any():
            self._examine()
        if len(names) == 1 and self.kept.any():
            # With one column, an empty row among the data is a missing value.
            first, last = np.flatnonzero(self.kept)[[0, -1]]
            self.kept[first:last] |= ~(self._used | skipped)[first:last]
        self.overfull = self._filled[:, len(names) :].any(axis=1) & self.kept

    def _leave_out(self, kind: str, rows: Sequence[int] | Ints) -> None:
        at = np.sort(np.array(rows, dtype=np.intp))
        self.left_out[kind] = at = at[self.kept[at] & ~self._as_data[at]]
        self.kept[at] = False

    def _repeated_headers(self, proved: bool) -> None:
        """A name among numbers proves a header. A name that other rows hold too is a level."""
        holds_name = self._found.select("^name .*$").to_numpy()
        repeats = holds_name.all(axis=1)
        if proved:
            self._leave_out("the repeated header", np.flatnonzero(repeats))
        elif not holds_name[~repeats].any(axis=0).all():
            self.doubtful |= repeats & self.kept & ~self._as_data

    def _examine(self) -> None:
        used = np.flatnonzero(self.kept)
        ends = self._text.with_row_index().filter(pl.col("index").is_in([used[0], *used[-FOOT_ROWS:]]))
        rows = ends.drop("index").select(_TRIMMED).collect(engine="streaming").rows()
        cells = dict(zip(sorted({used[0], *used[-FOOT_ROWS:]}), rows, strict=True))
        if all(numerals.UNIT.fullmatch(cell) for cell in cells[used[0]] if cell):
            self._leave_out("the units below the header", used[:1])
        notes, self.summaries = self._foot({at: cells[at] for at in used[:0:-1][:FOOT_ROWS]})
        self._leave_out("the notes below the table", notes)

        labels = self._found["label"]
        labelled = labels.is_not_null().to_numpy()
        ordinary = self.kept & ~labelled if (self.kept & ~labelled).any() else self.kept
        usual = self._filled[:, self._filled[ordinary].mean(axis=0) > 0.45]
        anonymous = (~usual[:, :1]).sum(axis=1) > 0
        set_apart = anonymous | ((~usual).sum(axis=1) >= max(1, usual.shape[1] / 4))
        set_apart |= labelled & ~np.roll(self._used, 1) & (self._used[used[0] :].mean() > 0.6)
        summed = np.flatnonzero(self._numeric)[:_COLUMNS_SUMMED]
        amounts = np.full((len(self.kept), len(summed)), np.nan, order="F")
        for place, column in enumerate(self._text.select(map(str, summed)).collect(engine="streaming")):
            amounts[:, place] = self._to_numbers(column)
            for at in np.flatnonzero(labelled & np.isnan(amounts[:, place]) & self._filled[:, summed[place]]):
                set_apart[at] |= column[int(at)].strip() == labels[int(at)]
        amounts[~self.kept[:, None] | (np.abs(amounts) >= 1e100)] = np.nan
        only_total = labels.str.contains(_ONLY_TOTAL).fill_null(False).to_numpy()
        if self.summaries:
            like_total = only_total | (set_apart & (labelled | anonymous))
            self._check_summaries(amounts, like_total, set_apart | np.roll(only_total, 1))
            amounts[~self.kept | self.doubtful] = np.nan

        counts_on = (np.diff(amounts[:, 0], prepend=np.nan) == 1) & self._numeric[0]
        totals, doubtful = find_totals(
            RowTraits(
                amounts,
                labels.rank("dense").fill_null(0).to_numpy().astype(np.intp) - 1,
                only_total,
                set_apart,
                anonymous,
                counts_on & np.roll(counts_on, 1),
                self.kept & ~self._as_data,
            )
        )
        self._leave_out("the total or subtotal", np.flatnonzero(totals))
        self.doubtful |= doubtful

    def _foot(self, rows: dict[int, tuple[str, ...]]) -> tuple[list[int], dict[int, str]]:
        """The footnotes, and by their labels the rows that may be summaries, from the last row upwards."""
        notes, summaries = [], {}
        for at, row in rows.items():
            (column, lead), *others = [(column, cell) for column, cell in enumerate(row) if cell]
            labelled, wide = self._found["label"][int(at)] is not None, len(self._numeric) > 1
            prose = wide and self._numeric[column : column + 1].any() and re.search(_SENTENCE, lead)
            if numerals.is_number(pl.Series(row)).any():
                if labelled:
                    continue
                recurs = sum(other[column] == lead for other in rows.values()) > 1
                if recurs or self._as_data[at] or not (_STATISTIC.match(lead) or lead.endswith(":")):
                    break
                summaries[at] = lead
            elif lead.endswith(":") if others else prose or re.search(_FOOTNOTE, lead):
                notes.append(at)
            elif others:
                break
        return notes, summaries

    def _check_summaries(self, amounts: Floats, like_total: Flags, set_apart: Flags) -> None:
        """A row such as "Average" is a summary if its numbers are that statistic of the data."""
        data, proved = np.delete(amounts, [*np.flatnonzero(like_total), *self.summaries], axis=0).T, []
        for at, label in self.summaries.items():
            shown = [
                (x, column[~np.isnan(column)]) for x, column in zip(amounts[at], data, strict=True) if x == x
            ]
            equal = bool(shown) and all(_is_statistic(x, column, label) for x, column in shown)
            if equal and (set_apart[at] or any(is_precise(x) and x not in column for x, column in shown)):
                proved.append(at)
            elif (equal or set_apart[at]) and (label.endswith(":") or _STATISTIC.fullmatch(label)):
                self.doubtful[at] = True
        self._leave_out("the summary below the table", proved)


def _is_statistic(value: float, column: Floats, label: str) -> bool:
    """Whether the value is the statistic that the label names, rounded to as many places as it shows."""
    if not (named := _STATISTIC.match(label)) or len(column) < 2:
        return False
    statistic = list(_STATISTICS.values())[(named.lastindex or 1) - 1](column)
    return abs(statistic - value) <= 0.5001 * 10.0 ** -len(f"{value:.6f}".rstrip("0").partition(".")[2])
