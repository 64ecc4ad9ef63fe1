"""Where partitions come from: a Dask DataFrame, or the Parquet or CSV files of a folder or a pattern."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise, takewhile
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import polars as pl

from icselect.data.files.cells import Cells, Source
from icselect.data.files.frames import PandasFrame
from icselect.data.files.names import listed, locate, quoted
from icselect.data.files.opening import open_file
from icselect.data.files.parquet import Parquet
from icselect.data.files.read_options import LAYOUT_OPTIONS, ReadOptions
from icselect.data.partitions.cluster import extra
from icselect.data.partitions.excerpt import PLACE_BITS, Excerpt
from icselect.errors import InputError

PARQUET_ROWS = 1 << 19  # a longer file is cut into partitions of at most this many
_PARQUET = (".parquet", ".parq", ".pq")
_TEXT = (".csv", ".tsv", ".txt", ".csv.gz", ".tsv.gz", ".txt.gz", ".csv.bz2", ".csv.xz")
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"  # a folder's name for a missing value
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?")


@dataclass(frozen=True)
class _FileSlice:
    """A CSV file, or some rows of a Parquet file."""

    path: Path
    name: str
    options: ReadOptions
    rows: range | None = None
    constants: Mapping[str, float | str | None] = field(default_factory=dict)  # columns from folders' names


@dataclass(frozen=True, eq=False)
class PartitionSource:
    names: tuple[str, ...]
    numeric: frozenset[str]  # the columns that hold numbers in every partition
    _frame: Any = None
    _slices: Sequence[_FileSlice] = ()
    source: str | None = None

    def pieces(self, columns: Sequence[str]) -> Sequence[Any]:
        """For each partition, what `excerpt_of` takes, or Dask's promise of it."""
        if self._frame is None:
            return self._slices
        keys = [key for key in self._frame.columns if str(key) in columns]
        return self._frame[keys].to_delayed()


def open_partitions(data: Any, options: ReadOptions) -> PartitionSource:
    extra("dask")
    options.refuse(["sheet"], "the path of a workbook")
    if not isinstance(data, str | os.PathLike):
        options.refuse(("encoding", *LAYOUT_OPTIONS), "files, and not to a Dask table")
        numeric = {str(name) for name, kind in data.dtypes.items() if kind.kind in "biuf"}
        return PartitionSource(tuple(map(str, data.columns)), frozenset(numeric), data)
    paths = files_in(data)
    folder = os.path.commonpath([path.parent for path in paths])
    whole = [_FileSlice(path, path.relative_to(folder).as_posix(), options) for path in paths]
    source = Path(data).name or Path(folder).name
    if not _is_parquet(paths[0]):
        names = open_file(paths[0], whole[0].name, options, f"{whole[0].name}:").names
        return PartitionSource(names, frozenset(), None, whole, source)
    options.refuse(LAYOUT_OPTIONS, "CSV files, and not to Parquet")
    slices = []
    names, numeric = (), set()
    for file, constants in zip(whole, _folder_columns(paths, _root(data)), strict=True):
        parquet = Parquet(file.path, quoted(file.name))
        constants = {name: value for name, value in constants.items() if name not in parquet.names}
        numbers = {*filter(parquet.holds_numbers, parquet.names)}
        numbers |= {name for name, value in constants.items() if isinstance(value, float)}
        names, numeric = (names, numeric & numbers) if names else ((*parquet.names, *constants), numbers)
        cuts = np.linspace(0, len(parquet), max(-(-len(parquet) // PARQUET_ROWS), 1) + 1).astype(int).tolist()
        slices += [replace(file, rows=range(*ends), constants=constants) for ends in pairwise(cuts)]
    return PartitionSource(names, frozenset(numeric), None, slices, source)


def _root(data: str | os.PathLike[str]) -> Path:
    """The path as far as it was given in full: all of it, or a pattern up to its first wildcard."""
    given = Path(os.path.abspath(os.path.expanduser(data)))
    return given if given.exists() else Path(*takewhile(lambda part: glob.escape(part) == part, given.parts))


def _folder_columns(paths: Sequence[Path], root: Path) -> list[dict[str, float | str | None]]:
    """For each file, the columns that folders such as year=2024 give it. Only those inside `root` count."""
    texts = []
    for path in paths:
        pairs = (part.partition("=") for part in path.relative_to(root).parts[:-1])
        texts.append({unquote(key): unquote(value) for key, sign, value in pairs if key and sign})
    columns: list[dict[str, float | str | None]] = [{} for _ in paths]
    for name in dict.fromkeys(name for own in texts for name in own):
        spellings = {own[name] for own in texts if name in own} - {_NO_VALUE}
        # 01 and 1, or 1.1 and 1.10, would be one number.
        plain = all(map(_PLAIN_NUMBER.fullmatch, spellings))
        numbers = plain and len(set(map(float, spellings))) == len(spellings)
        values = {text: float(text) if numbers else text for text in spellings}
        for own, found in zip(texts, columns, strict=True):
            if name in own:
                found[name] = values.get(own[name], np.nan if numbers else None)
    return columns


def excerpt_of(piece: Any, number: int, names: tuple[str, ...], columns: Sequence[str]) -> Excerpt:
    """One partition's cells in these columns. This runs on a worker."""
    if not isinstance(piece, _FileSlice):
        return _excerpt(PandasFrame(piece), number, names, columns)
    if piece.rows is None:
        source = open_file(piece.path, piece.name, piece.options, f"{piece.name}:")
        _require_columns(piece, source.names, columns)
        excerpt = _excerpt(source, number, names, columns)
        excerpt.notes = [f"{piece.name}: {note}" for note in source.notes]
        excerpt.mark = source.decimal_mark()
    else:
        cells = _parquet_cells(piece, piece.rows, columns)
        places = np.arange(len(piece.rows))
        excerpt = Excerpt(names, cells, places + (number << PLACE_BITS), places + piece.rows.start + 1)
    excerpt.files = {number: piece.name}
    return excerpt


def _parquet_cells(piece: _FileSlice, rows: range, columns: Sequence[str]) -> dict[str, Cells]:
    parquet = Parquet(piece.path, quoted(piece.name))
    stored = [name for name in columns if name not in piece.constants]
    cells = dict(zip(stored, parquet.read(_require_columns(piece, parquet.names, stored), rows), strict=True))
    for name, value in piece.constants.items():
        if name in columns and isinstance(value, float):
            cells[name] = np.full(len(rows), value)
        elif name in columns:
            cells[name] = pl.repeat(value, len(rows), dtype=pl.String, eager=True)
    return cells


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


def _require_columns(piece: _FileSlice, names: Sequence[str], columns: Sequence[str]) -> list[int]:
    try:
        return [locate(name, names) for name in columns]
    except InputError as error:
        raise InputError(f"In {quoted(piece.name)}: {error}") from None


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
