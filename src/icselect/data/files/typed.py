"""Files whose columns carry their types. Those of Stata, SPSS and SAS are read here."""

from __future__ import annotations

import io
import re
from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

from icselect import limits
from icselect.arrays import Ints
from icselect.data.files.cells import PER_DAY, Cells, Source, reading
from icselect.data.files.frames import cells_of
from icselect.data.files.labelled import with_labels
from icselect.data.files.read_options import ReadOptions
from icselect.errors import InputError

# Display formats, by which alone these files tell dates from numbers. pyreadstat knows only some widths.
_DATE = re.compile(r"%-?t?d.*|([AEJS]?DATE|MOYR|QYR|WKYR|(DDMMYY|MMDDYY|YYMMDD)[A-Z]?|MONYY|E8601DA)[\d.]*")
_DATE_AND_TIME = re.compile(r"%-?t[cC].*|(DATETIME|YMDHMS|E8601DT)[\d.]*")
_DURATION = re.compile(r"([DM]?TIME|HHMM)[\d.]*")  # seconds, which pyreadstat would wrap at 24 hours


class TypedFile(Source):
    """It has no header row, so its rows are numbered from 1."""

    def row_labels(self, rows: Ints) -> NDArray[Any]:
        return rows + 1


class Statistical(TypedFile):
    """A Stata, SPSS or SAS file. Declared missing codes are missing, and labelled codes are levels."""

    value_labels = True

    def __init__(self, data: bytes, label: str, suffix: str, options: ReadOptions) -> None:
        encoding, self._missing_codes = options.encoding, options.missing or ()
        library = _pyreadstat(label)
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
        self._formats = {name: form or "" for name, form in about.original_variable_types.items()}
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
            formats = [self._formats[name] for name in names]
            values = self._read(
                usecols=names,
                extra_date_formats=list(filter(_DATE.fullmatch, formats)),
                extra_datetime_formats=list(filter(_DATE_AND_TIME.fullmatch, formats)),
            )[0]
            if durations := [name for name in names if _DURATION.fullmatch(self._formats[name])]:
                values |= self._read(usecols=durations, disable_datetime_conversion=True)[0]
            self._length = len(values[names[0]])
            return [
                with_labels(cells_of(values[name], name), self._labels.get(name, {}), self._missing_codes)
                for name in names
            ]

    def days_in_unit(self, column: int) -> float:
        return 1 / PER_DAY["secs"] if _DURATION.fullmatch(self._formats[self.names[column]]) else 1.0

    def _read(self, **options: Any) -> Any:
        with reading(f"{self._what}, which may be damaged or need its `encoding`"):
            return self._reader(io.BytesIO(self._data), output_format="dict", **self._encoding, **options)


def _pyreadstat(label: str) -> Any:
    try:
        import pyreadstat
    except ImportError:
        raise InputError(f"Reading {label} needs an extra: pip install 'icselect[stats-files]'.") from None
    return pyreadstat
