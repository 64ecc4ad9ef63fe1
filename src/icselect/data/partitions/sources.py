"""Where partitions come from: a Dask DataFrame, or the Parquet or CSV files of a folder or a pattern."""

from __future__ import annotations

import glob
import os
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from icselect.data.files.cells import Source, reading
from icselect.data.files.frames import PandasFrame, from_polars
from icselect.data.files.names import listed, locate, quoted
from icselect.data.files.opening import open_file
from icselect.data.files.read_options import LAYOUT_OPTIONS, ReadOptions
from icselect.data.partitions.cluster import extra
from icselect.data.partitions.excerpt import PLACE_BITS, Excerpt
from icselect.errors import InputError

PARQUET_ROWS = 1 << 19  # a longer file is cut into partitions of at most this many
_PARQUET = (".parquet", ".parq", ".pq")
_TEXT = (".csv", ".tsv", ".txt", ".csv.gz", ".tsv.gz", ".txt.gz", ".csv.bz2", ".csv.xz")


@dataclass(frozen=True)
class _Stretch:
    """A CSV file, or some rows of a Parquet file."""

    path: Path
    name: str
    options: ReadOptions
    rows: range | None = None


@dataclass(frozen=True, eq=False)
class Partitions:
    names: tuple[str, ...]
    numeric: frozenset[str]  # the columns that hold numbers in every partition
    _frame: Any = None
    _stretches: Sequence[_Stretch] = ()
    source: str | None = None

    def pieces(self, columns: Sequence[str]) -> Sequence[Any]:
        """For each partition, what `excerpt_of` takes, or Dask's promise of it."""
        if self._frame is None:
            return self._stretches
        keys = [key for key in self._frame.columns if str(key) in columns]
        return self._frame[keys].to_delayed()


def open_partitions(data: Any, options: ReadOptions) -> Partitions:
    extra("dask")
    options.refuse(["sheet"], "the path of a workbook")
    if not isinstance(data, str | os.PathLike):
        options.refuse(("encoding", *LAYOUT_OPTIONS), "files, and not to a Dask table")
        numeric = (str(name) for name, kind in data.dtypes.items() if kind.kind in "biuf")
        return Partitions(tuple(map(str, data.columns)), frozenset(numeric), data)
    paths = files_in(data)
    folder = os.path.commonpath([path.parent for path in paths])
    whole = [_Stretch(path, path.relative_to(folder).as_posix(), options) for path in paths]
    source = Path(data).name or Path(folder).name
    if not _is_parquet(paths[0]):
        names = open_file(paths[0], whole[0].name, options, f"{whole[0].name}:").names
        return Partitions(names, frozenset(), None, whole, source)
    options.refuse(LAYOUT_OPTIONS, "CSV files, and not to Parquet")
    stretches, schemas = [], []
    for file in whole:
        with reading(f"{quoted(file.name)} as Parquet"):
            scan = _scan(file.path)
            schemas.append(scan.collect_schema())
            size = scan.select(pl.len()).collect().item()
        cuts = np.linspace(0, size, max(-(-size // PARQUET_ROWS), 1) + 1).astype(int).tolist()
        stretches += [_Stretch(file.path, file.name, options, range(*ends)) for ends in pairwise(cuts)]
    names = tuple(schemas[0])
    numeric = (name for name in names if all(_holds_numbers(schema.get(name)) for schema in schemas))
    return Partitions(names, frozenset(numeric), None, stretches, source)


def excerpt_of(piece: Any, number: int, names: tuple[str, ...], columns: Sequence[str]) -> Excerpt:
    """One partition's cells in these columns. This runs on a worker."""
    if not isinstance(piece, _Stretch):
        return _excerpt(PandasFrame(piece), number, names, columns)
    if piece.rows is None:
        source = open_file(piece.path, piece.name, piece.options, f"{piece.name}:")
        _require_columns(piece, source.names, columns)
        excerpt = _excerpt(source, number, names, columns)
        excerpt.notes = [f"{piece.name}: {note}" for note in source.notes]
        excerpt.mark = source.decimal_mark()
    else:
        with reading(f"{quoted(piece.name)} as Parquet"):
            scan = _scan(piece.path)
            own = _require_columns(piece, scan.collect_schema().names(), columns)
            frame = scan.select(pl.nth(own)).slice(piece.rows.start, len(piece.rows)).collect()
        cells = {name: from_polars(column, name) for name, column in zip(columns, frame, strict=True)}
        places = np.arange(len(piece.rows))
        excerpt = Excerpt(names, cells, places + (number << PLACE_BITS), places + piece.rows.start + 1)
    excerpt.files = {number: piece.name}
    return excerpt


def _excerpt(source: Source, number: int, names: tuple[str, ...], columns: Sequence[str]) -> Excerpt:
    cells = dict(zip(columns, source.read([locate(name, source.names) for name in columns]), strict=True))
    places = np.arange(len(source))
    return Excerpt(
        names,
        cells,
        places + (number << PLACE_BITS),
        source.row_labels(places),
        typed=source.typed,
        missing=source.missing,
    )


def _require_columns(piece: _Stretch, names: Sequence[str], columns: Sequence[str]) -> list[int]:
    try:
        return [locate(name, names) for name in columns]
    except InputError as error:
        raise InputError(f"In {quoted(piece.name)}: {error}") from None


def _scan(path: Path) -> pl.LazyFrame:
    """Folders named as in year=2024 give columns."""
    return pl.scan_parquet(path, glob=False, hive_partitioning=True)


def _holds_numbers(kind: Any) -> bool:
    return kind is not None and (kind.is_numeric() or kind == pl.Boolean)


def _is_parquet(path: Path) -> bool:
    return path.name.lower().endswith(_PARQUET)


def files_in(data: str | os.PathLike[str]) -> tuple[Path, ...]:
    """In the order of their names. In a folder, names that start with . or _ are the writer's own records."""
    given = os.path.expanduser(data)
    if os.path.isdir(given):
        found = [
            path
            for path in Path(given).rglob("*")
            if path.name.lower().endswith((*_PARQUET, *_TEXT))
            and not any(part.startswith((".", "_")) for part in path.relative_to(given).parts)
        ]
    else:
        found = [Path(given)] if os.path.exists(given) else list(map(Path, glob.glob(given, recursive=True)))
    paths = sorted(Path(os.path.abspath(path)) for path in found if path.is_file())
    if not paths:
        raise InputError(f"There is no Parquet or CSV file in {given!r}.")
    if others := [path.name for path in paths if not path.name.lower().endswith((*_PARQUET, *_TEXT))]:
        raise InputError(f"Only Parquet and CSV files can be read in partitions, not {listed(others, 3)}.")
    if len(set(map(_is_parquet, paths))) > 1:
        raise InputError(
            f"{given!r} holds both Parquet and text files. Choose one kind with a pattern, such as *.parquet."
        )
    return tuple(paths)
