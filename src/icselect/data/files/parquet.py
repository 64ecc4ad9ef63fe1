"""Parquet files. polars reads them, and pyarrow the columns of which polars would lose something."""

from __future__ import annotations

import io
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from icselect import limits
from icselect.arrays import Ints
from icselect.data.files.cells import Cells, reading
from icselect.data.files.frames import from_arrow_table, from_polars, pandas_index
from icselect.data.files.names import matches
from icselect.data.files.typed import TypedFile

_COMMON_NUMBERS = (pl.Float64, pl.Int64, pl.Float32, pl.Int32)


class Parquet(TypedFile):
    """A file's columns as pandas has them, so without an index that pandas saved among them."""

    def __init__(self, data: bytes | Path, label: str) -> None:
        self._data, self._what = data, f"{label} as Parquet"
        self._scan = pl.scan_parquet(data, glob=False, hive_partitioning=False)
        self._types: dict[str, pl.DataType] = {}
        with reading(self._what):
            # polars 1 panics at some types. pyarrow then reads every column.
            with suppress(pl.exceptions.DuplicateError, pl.exceptions.PanicException):
                self._types = dict(self._scan.collect_schema())
            if self._types:
                stored, self._length = list(self._types), int(self._scan.select(pl.len()).collect().item())
            else:
                stored, self._length = self._arrow.schema_arrow.names, self._arrow.metadata.num_rows
            self._index = pandas_index(pl.read_parquet_metadata(self._opened()).get("pandas"))
        self.names = tuple(name for name in stored if name not in self._index)

    def __len__(self) -> int:
        return self._length

    def advice(self, name: str) -> str:
        if not matches(name, self._index):
            return ""
        return "It was saved as a pandas index: call reset_index() before saving."

    def holds_numbers(self, name: str) -> bool:
        kind = self._types.get(name)
        return kind is not None and (kind.is_numeric() or kind == pl.Boolean)

    def read(self, columns: Sequence[int], rows: range | None = None) -> list[Cells]:
        """With `rows`, this is one partition's work, for which pyarrow needs half the processor time."""
        whole_groups = rows is not None and self._is_whole_groups(rows)
        rows = range(len(self)) if rows is None else rows
        limits.DESIGN_CELLS.check(len(rows) * len(columns))
        names = [self.names[at] for at in columns]
        plain = [
            name
            for name in dict.fromkeys(names)
            if not (self._needs_arrow(name) or (whole_groups and self._types[name] in _COMMON_NUMBERS))
        ]
        with reading(self._what):
            places = [list(self._types).index(name) for name in plain]
            frame = self._scan.select(pl.nth(places)).slice(rows.start, len(rows)).collect() if plain else ()
            cells = {column.name: from_polars(column, column.name) for column in frame}
            return [cells[name] if name in cells else self._by_arrow(name, rows) for name in names]

    def _needs_arrow(self, name: str) -> bool:
        """For the order of a dictionary's levels, a decimal of over 38 digits, or an extension type."""
        kind = self._types.get(name)
        if kind is None:
            return True
        if self._needs_polars:
            return False
        if isinstance(kind, pl.Decimal):
            return kind.precision > 38
        return not (kind.is_numeric() or kind.is_temporal() or kind in (pl.String, pl.Boolean, pl.Enum))

    @cached_property
    def _needs_polars(self) -> bool:
        """Only polars writes integers of 128 bits, and pyarrow cannot open such a file."""
        return any(own in (pl.Int128, pl.UInt128) for own in self._types.values())

    @cached_property
    def _group_edges(self) -> Ints:
        about = self._arrow.metadata
        return np.cumsum([0, *(about.row_group(at).num_rows for at in range(about.num_row_groups))])

    def _is_whole_groups(self, rows: range) -> bool:
        """pyarrow reads no less than a row group."""
        with reading(self._what):
            return not self._needs_polars and bool(np.isin([rows.start, rows.stop], self._group_edges).all())

    def _by_arrow(self, name: str, rows: range) -> Cells:
        edges = self._group_edges
        groups = np.flatnonzero((edges[:-1] < rows.stop) & (edges[1:] > rows.start)).tolist()
        table = self._arrow.read_row_groups(groups, [name], use_threads=False)
        return from_arrow_table(table.slice(rows.start - edges[min(groups, default=0)], len(rows)), name)

    @cached_property
    def _arrow(self) -> Any:
        import pyarrow.parquet

        return pyarrow.parquet.ParquetFile(self._opened(), pre_buffer=False)

    def _opened(self) -> io.BytesIO | Path:
        return io.BytesIO(self._data) if isinstance(self._data, bytes) else self._data
