"""The values of every column that a call uses, row by row, with an account of the rows left out."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from icselect.arrays import Flags, Floats, Ints
from icselect.data.formulas.frame import ModelFrame, TransformStates, take_rows
from icselect.data.formulas.syntax.tree import SyntaxNode, Variable
from icselect.data.support import Support
from icselect.data.table import DataTable, Factor
from icselect.errors import InputError

RESPONSE = "response"
MISSING = "a missing value"


@dataclass(frozen=True)
class Tally:
    """Counts of rows, which add up across partitions."""

    read: int = 0
    dropped: Counter[str] = field(default_factory=Counter)  # by what the row had
    missing: Counter[str] = field(default_factory=Counter)  # by column; a row may lack several
    remarks: Counter[str] = field(default_factory=Counter)  # by a sentence that holds {rows}

    def __add__(self, other: Tally) -> Tally:
        return Tally(
            self.read + other.read,
            self.dropped + other.dropped,
            self.missing + other.missing,
            self.remarks + other.remarks,
        )

    def note_on(self, reason: str) -> str:
        columns = ", ".join(f"{name}: {rows:,}" for name, rows in self.missing.items())
        detail = f" ({columns})" if reason == MISSING and columns else ""
        return f"Dropped {self.dropped[reason]:,} of {count_rows(self.read)} with {reason}{detail}."

    def notes(self) -> list[str]:
        notes = [self.note_on(reason) for reason in self.dropped]
        return notes + [remark.replace("{rows}", count_rows(count)) for remark, count in self.remarks.items()]

    def none_left(self) -> InputError:
        return InputError(" ".join(["No rows are left to fit.", *self.notes()]))


def count_rows(count: int) -> str:
    return f"{count:,} row{'' if count == 1 else 's'}"


@dataclass(frozen=True, eq=False)
class Rows:
    """Aligned values: the response and the options by their names, covariates, and grouping columns."""

    table: DataTable
    size: int
    values: Mapping[str, Floats]
    sources: Mapping[str, str]  # the column behind each of `values` and `groups`, where there is one
    covariates: Mapping[Variable, Floats | Factor]
    groups: Mapping[str, Factor] = field(default_factory=dict)
    kept: Ints | None = None  # places in the table; None for all of it
    tally: Tally = field(default_factory=Tally)
    success: Any = None  # the label that counts as a success, where a binary response has labels
    support: Support | None = None  # where the response's column has its own, such as its categories
    # Where these are a sample: the knots and centres that operands have learnt from all the rows.
    learnt: Mapping[SyntaxNode, TransformStates] = field(default_factory=dict)

    @property
    def positions(self) -> Ints:
        return np.arange(self.size) if self.kept is None else self.kept

    def take(self, places: Ints) -> Rows:
        return replace(
            self,
            size=len(places),
            values={name: values[places] for name, values in self.values.items()},
            covariates={variable: take_rows(column, places) for variable, column in self.covariates.items()},
            groups={name: factor.take(places) for name, factor in self.groups.items()},
            kept=places if self.kept is None else self.kept[places],
        )

    @property
    def frame(self) -> ModelFrame:
        """What formulas see of these rows."""
        weights = self.values.get("weights")
        return ModelFrame(self.table, self.size, self.covariates, self.kept, weights, self.learnt)

    def drop(self, unwanted: Flags, reason: str) -> Rows:
        count = int(np.count_nonzero(unwanted))
        if not count:
            return self
        return self.take(np.flatnonzero(~unwanted)).counting(Tally(dropped=Counter({reason: count})))

    def remark(self, where: Flags, sentence: str) -> Rows:
        count = int(np.count_nonzero(where))
        return self.counting(Tally(remarks=Counter({sentence: count}))) if count else self

    def counting(self, more: Tally) -> Rows:
        return replace(self, tally=self.tally + more)

    def with_values(self, **values: Floats) -> Rows:
        return replace(self, values={**self.values, **values})

    def describe(self, name: str) -> str:
        """The response or an option, as the subject of a sentence."""
        column = self.sources.get(name)
        if name == RESPONSE:
            return "The response" if column is None else f"Column {column!r}"
        return f"`{name}`" if column is None else f"Column {column!r} (`{name}`)"

    def where(self, flagged: Flags) -> str:
        return self.table.describe_rows(self.positions[flagged])

    def forbid(self, bad: Flags, name: str, fault: str, remedy: str = "") -> None:
        """Refuse the rows in which the value called `name` has this fault."""
        if bad.any():
            first = self.values[name][np.argmax(bad)]
            which = "the first is " if bad.sum() > 1 else ""
            shown = "" if np.isnan(first) else f" ({which}{first:.12g})"
            raise InputError(f"{self.describe(name)} {fault} in {self.where(bad)}{shown}. {remedy}".strip())

    def finite(self, name: str) -> Floats:
        self.forbid(np.isinf(self.values[name]), name, "is infinite")
        return self.values[name]

    def not_negative(self, name: str, remedy: str = "") -> Floats:
        self.forbid(self.values[name] < 0, name, "is negative", remedy)
        return self.finite(name)

    def positive(self, name: str) -> Floats:
        self.forbid(self.values[name] <= 0, name, "is not positive")
        return self.finite(name)

    def integers(self, name: str, remedy: str = "") -> Floats:
        """Whole numbers, from 0 up. One that arithmetic left a last digit away, as 0.1 * 30, is rounded."""
        values = self.not_negative(name)
        rounded = np.rint(values)
        if not np.array_equal(rounded, values):
            error = np.abs(values - rounded)
            self.forbid(error > 1e-14 * rounded, name, "is fractional, not a whole number,", remedy)
        self.forbid(values > 2.0**53, name, "is too large to count exactly")
        return rounded
