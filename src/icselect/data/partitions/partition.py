"""One partition as a task sees it on a worker: selected, read and checked by the in-memory code."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from icselect.arrays import Ints
from icselect.data.dataset import check_rows
from icselect.data.files.where import Condition
from icselect.data.fingerprint import row_hashes
from icselect.data.partitions.excerpt import Excerpt
from icselect.data.partitions.readings import ColumnFormat, SettledTable, settled_table
from icselect.data.request import Request
from icselect.data.rows.reading import read_groups, read_rows
from icselect.data.rows.responses import Responses
from icselect.data.rows.rows import Rows


@dataclass(frozen=True, eq=False)
class View:
    """Which rows and columns of each partition are meant, and how they are read."""

    columns: tuple[str, ...]
    decimal: str | None
    readings: Mapping[str, ColumnFormat] = field(default_factory=dict)
    within: View | None = None  # the view from which these rows are chosen, by `where` or as segments
    where: tuple[Condition, ...] = ()
    by: Any = None
    segments: tuple[Hashable, ...] = ()

    def part(self, parts: dict[View | None, Partition]) -> Partition:
        """`parts` holds the whole partition under None, and keeps what several tasks can share."""
        if self not in parts:
            outer = parts[None] if self.within is None else self.within.part(parts)
            excerpt = outer.excerpt
            if self.where:
                excerpt = excerpt.take(outer.table.meeting(self.where))
            elif self.segments:
                excerpt = excerpt.take(outer.rows_of(self.by, self.segments))
            parts[self] = Partition(outer.number, excerpt, self, len(outer.excerpt))
        return parts[self]


class Partition:
    def __init__(self, number: int, excerpt: Excerpt, view: View, offered: int = 0) -> None:
        self.number, self.excerpt, self.view = number, excerpt, view
        self.offered = offered  # the rows that these were chosen from
        self._checked: dict[Request, tuple[Rows, Responses]] = {}
        self._orders: dict[Request, Ints] = {}
        self._segments: dict[Hashable, Ints] = {}

    @cached_property
    def table(self) -> SettledTable:
        return settled_table(self.excerpt, self.view.readings, self.view.decimal)

    @property
    def cells(self) -> Excerpt:
        """What `table` reads."""
        assert isinstance(self.table._origin, Excerpt)
        return self.table._origin

    def checked(self, request: Request) -> tuple[Rows, Responses]:
        """The rows as they were read, and those that are left once they have been checked."""
        if request not in self._checked:
            rows = read_rows(request, self.table)
            self._checked[request] = rows, check_rows(request, rows)
        return self._checked[request]

    def fixed_order(self, request: Request) -> Ints:
        """The checked rows in an order that depends on their values alone."""
        if request not in self._orders:
            rows = self.checked(request)[1].rows
            hashes = row_hashes([*rows.values.values(), *rows.covariates.values()], rows.size)
            self._orders[request] = np.argsort(hashes)
        return self._orders[request]

    def rows_of(self, by: Any, labels: tuple[Hashable, ...]) -> Ints:
        if not self._segments and len(self.excerpt):
            factor = read_groups("by", by, self.table)
            order = np.argsort(factor.codes, kind="stable")
            cuts = np.searchsorted(factor.codes[order], np.arange(len(factor.levels)))
            self._segments = dict(zip(factor.levels, np.split(order, cuts)[1:], strict=True))
        found = [self._segments[label] for label in labels if label in self._segments]
        return np.sort(np.concatenate([np.empty(0, dtype=np.intp), *found]))
