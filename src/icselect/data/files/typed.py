"""Files whose columns carry their types: Parquet, and those of Stata, SPSS, SAS and R."""

from __future__ import annotations

import importlib
import io
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from icselect import limits
from icselect.arrays import Ints
from icselect.data.files.cells import Cells, Factor, Source, reading, text_series
from icselect.data.files.frames import PandasFrame, cells_of, from_polars
from icselect.data.files.names import listed, locate
from icselect.data.files.read_options import ReadOptions
from icselect.errors import InputError


class _CountedFromOne(Source):
    def row_labels(self, rows: Ints) -> NDArray[Any]:
        return rows + 1


class Parquet(_CountedFromOne):
    def __init__(self, data: bytes, label: str) -> None:
        self._what = f"{label} as Parquet"
        with reading(self._what):
            self._frame = pl.scan_parquet(data)
            self.names = tuple(self._frame.collect_schema())
            self._length = int(self._frame.select(pl.len()).collect().item())

    def __len__(self) -> int:
        return self._length

    def read(self, columns: Sequence[int]) -> list[Cells]:
        limits.DESIGN_CELLS.check(len(self) * len(columns))
        with reading(self._what):
            return [
                from_polars(column, column.name) for column in self._frame.select(pl.nth(columns)).collect()
            ]


class Statistical(_CountedFromOne):
    """A Stata, SPSS or SAS file. Declared missing codes are missing, and labelled codes are levels."""

    value_labels = True

    def __init__(self, data: bytes, label: str, suffix: str, encoding: str | None) -> None:
        library = _extra("pyreadstat", label)
        self._reader = {
            ".dta": library.read_dta,
            ".sav": library.read_sav,
            ".zsav": library.read_sav,
            ".por": library.read_por,
            ".sas7bdat": library.read_sas7bdat,
            ".xpt": library.read_xport,
        }[suffix]
        self._data, self._what = data, f"{label} as a {suffix} file"
        # iconv spells with hyphens what Python spells with underscores. A portable file has no encoding.
        self._encoding = {"encoding": encoding.replace("_", "-")} if encoding and suffix != ".por" else {}
        about = self._read(metadataonly=True)[1]
        if (used := encoding or about.file_encoding or "utf-8").lower() not in ("utf-8", "us-ascii"):
            self.notes = [f"Read {label} as {used}."]
        self.names = tuple(map(str, about.column_names))
        self._labels = about.variable_value_labels
        limits.DESIGN_CELLS.check(about.number_rows or 0)
        self._length: int | None = about.number_rows or None  # not every format states it

    def __len__(self) -> int:
        if self._length is None:
            self.read([0])
        return self._length or 0

    def read(self, columns: Sequence[int]) -> list[Cells]:
        names = [self.names[at] for at in columns]
        with reading(self._what):
            values = self._read(usecols=names)[0]
            self._length = len(values[names[0]])
            return [_labelled(list(values[name]), self._labels.get(name, {}), name) for name in names]

    def _read(self, **options: Any) -> Any:
        with reading(f"{self._what}, which may be damaged or need its `encoding`"):
            return self._reader(io.BytesIO(self._data), output_format="dict", **self._encoding, **options)


def _labelled(values: list[Any], labels: dict[Any, str], name: str) -> Cells:
    if not labels:
        return cells_of(values, name)
    present = {value for value in set(values) if value == value and value not in (None, "")}
    if not present & labels.keys():
        return cells_of(values, name)
    if len(present - labels.keys()) > len(present & labels.keys()):
        # Amounts with a few labelled codes, such as -9 for "refused": the codes are words among numbers.
        return text_series(
            [f"{labels[value]} (code {value})" if value in labels else value for value in values]
        )
    shown = {value: labels.get(value, str(value).removesuffix(".0")) for value in sorted(present)}
    levels = {level: code for code, level in enumerate(dict.fromkeys(shown.values()))}
    codes = np.array([levels[shown[value]] if value in shown else -1 for value in values])
    return Factor(codes, tuple(levels), order=tuple(levels))


class _RFrame(_CountedFromOne, PandasFrame):
    value_labels = True


def open_r(data: bytes, label: str, options: ReadOptions) -> Source:
    """The data frame in an .rds file, or the one that `sheet` names in an .rda file."""
    rdata = _extra("rdata", label)
    if options.sheet[1:]:
        raise InputError("`sheet` names one data frame of an R data file.")
    sheet = next(iter(options.sheet), None)
    with reading(f"{label} as an R data file"), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about classes with no Python equivalent, whose values still come
        parsed = rdata.parser.parse_data(data, extension=".rda" if data.startswith(b"RD") else ".rds")
        held = rdata.conversion.convert(
            parsed, default_encoding=options.encoding, force_default_encoding=bool(options.encoding)
        )
    objects = held if isinstance(held, dict) else {"": held}
    frames = {str(name): frame for name, frame in objects.items() if hasattr(frame, "columns")}
    names = list(frames)
    if not names:
        raise InputError(f"There is no data frame in {label}.")
    if sheet is None and len(names) > 1:
        raise InputError(
            f"There are several data frames in {label}. Choose one with `sheet`: {listed(names)}."
        )
    return _RFrame(frames[names[0 if sheet is None else locate(sheet, names, "data frame")]])


def _extra(module: str, label: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError:
        raise InputError(f"Reading {label} needs an extra: pip install 'icselect[stats-files]'.") from None
