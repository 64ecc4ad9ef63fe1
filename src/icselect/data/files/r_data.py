"""R's data frames. A column is read as its class says, when it is used, and never as its bare storage."""

from __future__ import annotations

import codecs
from collections.abc import Sequence
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
from numpy.typing import NDArray

from icselect.data.files.cells import PER_DAY, Cells, Factor, reading, text_series
from icselect.data.files.frames import from_polars, unusable
from icselect.data.files.labelled import with_labels
from icselect.data.files.names import listed, locate, quoted
from icselect.data.files.r_serialization import NA_INTEGER, EncodedText, RObject, SexpType, unserialize
from icselect.data.files.read_options import ReadOptions
from icselect.data.files.typed import TypedFile
from icselect.errors import InputError

# Classes whose values are what they store. A difftime stays in its own unit, as in R's models.
_PLAIN = {
    *("numeric", "double", "integer", "logical", "character", "matrix", "array", "AsIs"),
    *("ts", "difftime", "hms", "units", "pseries", "glue", "vctrs_vctr"),
    *("labelled", "labelled_spss", "haven_labelled", "haven_labelled_spss"),
}
_VECTORS = (SexpType.LOGICAL, SexpType.INTEGER, SexpType.DOUBLE, SexpType.CHARACTER)
_NA_LEVEL = "<NA>"  # as R prints the level that addNA makes


def open_r(data: bytes, label: str, options: ReadOptions) -> RFrame:
    """The data frame in an .rds file, or the one that `sheet` names in a workspace or a list."""
    if options.sheet[1:]:
        raise InputError("`sheet` names one data frame of an R data file.")
    sheet = next(iter(options.sheet), None)
    with reading(f"{label} as an R data file"):
        held, stated = unserialize(data)
        text = _Decoder(label, options.encoding, stated)
        if held.type == SexpType.PAIRLIST:
            objects = [(text.one(name), member) for name, member in held.value]
        elif held.type == SexpType.LIST and "names" in held.attributes and not _is_frame(held):
            objects = list(zip(text.attribute(held, "names"), held.value, strict=True))
        else:
            objects = [("", held)]
        frames = {str(name): member for name, member in objects if _is_frame(member)}
        names = list(frames)
        if not names:
            raise InputError(f"There is no data frame in {label}.")
        if sheet is None and len(names) > 1:
            raise InputError(
                f"There are several data frames in {label}. Choose one with `sheet`: {listed(names)}."
            )
        frame = frames[names[0 if sheet is None else locate(sheet, names, "data frame")]]
        return RFrame(frame, text, options.missing or ())


def _classes(held: RObject) -> list[str]:
    return list(map(str, held.attributes["class"].value)) if "class" in held.attributes else []


def _is_frame(held: RObject) -> bool:
    return held.type == SexpType.LIST and "data.frame" in _classes(held)


class _Decoder:
    """Decodes strings by the user's `encoding`, else by their own, else by that of the file."""

    def __init__(self, label: str, given: str | None, stated: str | None) -> None:
        self._label, self._given, self._stated = label, given, stated or "utf-8"
        self._used: set[str] = set()
        self.notes: list[str] = []

    def one(self, string: str | EncodedText | None) -> str | None:
        if not isinstance(string, EncodedText):
            return string
        encoding = self._given or string.encoding or self._stated
        try:
            text = string.data.decode(encoding)
        except (UnicodeDecodeError, LookupError):
            raise InputError(f"The text of {self._label} is not {encoding}. Give its `encoding`.") from None
        if encoding not in self._used and codecs.lookup(encoding).name != "utf-8":
            self.notes.append(f"Read {self._label} as {encoding}.")
        self._used.add(encoding)
        return text

    def attribute(self, held: RObject, name: str) -> list[Any]:
        return list(map(self.one, held.attributes[name].value)) if name in held.attributes else []


class RFrame(TypedFile):
    value_labels = True

    def __init__(self, frame: RObject, text: _Decoder, missing_codes: Sequence[str]) -> None:
        self._missing_codes = missing_codes
        self._columns, self._text, self.notes = frame.value, text, text.notes
        self.names = tuple(name or "" for name in text.attribute(frame, "names"))
        rows = frame.attributes["row.names"].value
        # Rows without names are stored as NA and their number.
        self._length = abs(int(rows[1])) if len(rows) == 2 and rows[0] == NA_INTEGER else len(rows)

    def __len__(self) -> int:
        return self._length

    def read(self, columns: Sequence[int]) -> list[Cells]:
        held = [(self._columns[at], self.names[at]) for at in columns]
        return [
            with_labels(self._cells(column, name), self._labels(column), self._missing_codes)
            for column, name in held
        ]

    def days_in_unit(self, column: int) -> float:
        held = self._columns[column]
        units = self._text.attribute(held, "units") if "difftime" in _classes(held) else []
        return 1 / PER_DAY.get(next(iter(units), "days"), 1)

    def _cells(self, column: RObject, name: str) -> Cells:
        classes = _classes(column)
        single = column.type in _VECTORS and len(column.value) == len(self)
        with reading(f"column {quoted(name)}"):
            if single and "factor" in classes:
                return self._factor(column, "ordered" in classes)
            if single and "integer64" in classes:
                whole = pl.Series(column.value.view(np.int64))
                return from_polars(whole.replace(np.iinfo(np.int64).min, None), name)
            if single and "Date" in classes:
                days = pl.Series(np.floor(self._values(column))).cast(pl.Int32, strict=False)
                return days.cast(pl.Date).cast(pl.String)
            if single and "POSIXct" in classes:
                return self._times(column)
            if single and _PLAIN.issuperset(classes):
                return self._plain(column)
        if classes:
            raise unusable(name, f"has the R class {quoted(classes[0])}")
        raise unusable(name, "does not hold one number or word in each row")

    def _values(self, vector: RObject) -> NDArray[Any]:
        """Numbers with NaN for NA, or objects for text."""
        if vector.type == SexpType.CHARACTER:
            return np.array(list(map(self._text.one, vector.value)), dtype=object)
        if vector.type != SexpType.DOUBLE and (missing := vector.value == NA_INTEGER).any():
            return np.where(missing, np.nan, vector.value)
        if vector.type == SexpType.DOUBLE:  # R's NA is a signalling NaN, on which arithmetic warns
            return np.where(np.isnan(vector.value), np.nan, vector.value)
        return vector.value.astype(bool) if vector.type == SexpType.LOGICAL else vector.value

    def _factor(self, column: RObject, ordered: bool) -> Factor:
        declared = self._text.attribute(column, "levels")
        levels = tuple(_NA_LEVEL if level is None else level for level in declared)
        codes = np.maximum(column.value.astype(np.intp), 0) - 1
        if codes.max(initial=-1) >= len(levels):
            raise ValueError("it is a factor with more codes than levels")
        return Factor(codes, levels, order=levels if ordered else None)

    def _times(self, column: RObject) -> pl.Series:
        """On the clock of the column's time zone or, as in R, of this computer's where it has none."""
        zone = next(iter(self._text.attribute(column, "tzone")), None)
        clock = ZoneInfo(zone) if zone else None
        seconds, places = np.unique(self._values(column), return_inverse=True)
        times = [
            datetime.fromtimestamp(second, clock).replace(tzinfo=None) if np.isfinite(second) else None
            for second in seconds.tolist()
        ]
        return text_series(times).gather(places)

    def _plain(self, column: RObject) -> Cells:
        """Without any missing codes that the haven package declares."""
        values, attributes = self._values(column), column.attributes
        missing = np.zeros(len(values), dtype=bool)
        if "na_values" in attributes:
            missing |= np.isin(values, self._values(attributes["na_values"]))
        if "na_range" in attributes:
            low, high = self._values(attributes["na_range"])
            missing |= (low <= values) & (values <= high)
        if missing.any():
            values = np.where(missing, np.nan, values)
        return text_series(values.tolist()) if values.dtype == object else values

    def _labels(self, column: RObject) -> dict[Any, str]:
        """Value labels, as the haven and foreign packages keep them."""
        codes = column.attributes.get("labels") or column.attributes.get("value.labels")
        if codes is None:
            return {}
        with reading("a column's value labels"):
            return dict(zip(self._values(codes).tolist(), self._text.attribute(codes, "names"), strict=False))
