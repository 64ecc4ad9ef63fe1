"""Tables that are already in memory: pandas, polars, pyarrow, or a dict of columns."""

from __future__ import annotations

import datetime
import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from icselect.arrays import Ints
from icselect.data.files.cells import STORED_NUMBER, Cells, Factor, Source, reading, text_series
from icselect.data.files.names import quoted
from icselect.data.partitions import is_dask
from icselect.errors import InputError

if TYPE_CHECKING:
    import polars as pl

_DAY = np.timedelta64(1, "D")  # a duration is read as a number of days
_EXACT = 2**53  # a float holds every whole number up to this


def open_frame(data: Any) -> Source:
    if _is_a(data, "pandas", "DataFrame"):
        return PandasFrame(data)
    if _is_a(data, "pyarrow", "Table") or _is_a(data, "pyarrow", "RecordBatch"):
        return ArrowTable(data)
    if isinstance(data, Mapping):
        return ColumnList([str(name) for name in data], list(data.values()))
    if isinstance(data, np.ndarray) and data.dtype.names:
        return ColumnList(data.dtype.names, [data[name] for name in data.dtype.names])
    if is_dask(data, "DataFrame"):
        raise InputError(
            "A Dask table can be fitted, but these rows must be in memory. Give a part of it, with "
            ".compute(), or work on one partition at a time, with .map_partitions()."
        )
    import narwhals as nw

    frame = nw.from_native(data, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    if not isinstance(frame, nw.DataFrame):
        raise InputError(
            "`data` must be a pandas, polars or pyarrow table, a dict of columns or a file's path, "
            f"not {type(data).__name__}."
        )
    return ColumnList(frame.columns, [column.to_native() for column in frame.iter_columns()])


class PandasFrame(Source):
    def __init__(self, frame: Any) -> None:
        self._frame = frame.copy(deep=False)  # sorting or dropping rows in place then leaves ours alone
        self.names = tuple(map(str, frame.columns))

    def __len__(self) -> int:
        return len(self._frame)

    def read(self, columns: Sequence[int]) -> list[Cells]:
        return [cells_of(self._frame.iloc[:, at], self.names[at]) for at in columns]

    def row_labels(self, rows: Ints) -> NDArray[Any]:
        return self._frame.index[rows].to_numpy()


class ArrowTable(Source):
    """Without any index that pandas put among its columns."""

    def __init__(self, table: Any) -> None:
        self._table = table
        index = pandas_index((table.schema.metadata or {}).get(b"pandas"))
        self.names = tuple(name for name in table.schema.names if name not in index)

    def __len__(self) -> int:
        return self._table.num_rows

    def read(self, columns: Sequence[int]) -> list[Cells]:
        return [from_arrow_table(self._table, self.names[at]) for at in columns]


def pandas_index(metadata: str | bytes | None) -> list[str]:
    """The columns that hold a frame's index, by the record that pandas leaves in Arrow and Parquet."""
    return [name for name in json.loads(metadata or "{}").get("index_columns", ()) if isinstance(name, str)]


class ColumnList(Source):
    def __init__(self, names: Sequence[str], columns: Sequence[Any]) -> None:
        self.names = tuple(names)
        self._columns = [_detached(column) for column in columns]
        for name, column in zip(names, columns, strict=True):
            unordered = isinstance(column, str | bytes | Mapping | set)
            if unordered or not hasattr(column, "__len__") or getattr(column, "ndim", 1) != 1:
                raise InputError(f"Column {quoted(name)} must be a list or an array of one value per row.")
            if len(column) != len(self):
                raise InputError(
                    f"The columns differ in length: {quoted(names[0])} has {len(self):,} values "
                    f"and {quoted(name)} has {len(column):,}."
                )

    def __len__(self) -> int:
        return len(self._columns[0]) if self._columns else 0

    def read(self, columns: Sequence[int]) -> list[Cells]:
        return [cells_of(self._columns[at], self.names[at]) for at in columns]


def _detached(column: Any) -> Any:
    """A column that keeps its order when the user sorts theirs in place. No array is copied."""
    if _is_a(column, "pandas", "Series"):
        return column.copy(deep=False)
    return column.copy() if isinstance(column, list) else column


def cells_of(column: Any, name: str) -> Cells:
    """One column of any library. Numbers may share memory with it."""
    if _is_a(column, "pandas", "Series") or _is_a(column, "pandas", "Categorical"):
        return _from_pandas(column, name)
    if _is_a(column, "pyarrow", "ChunkedArray") or _is_a(column, "pyarrow", "Array"):
        return _from_arrow(column, name)
    if _is_a(column, "polars", "Series"):
        return from_polars(column, name)
    if isinstance(column, np.ndarray) and column.dtype.kind in "biuf":
        return column.astype(float).filled(np.nan) if np.ma.isMaskedArray(column) else column  # type: ignore[attr-defined]
    if isinstance(column, np.ndarray) and column.dtype.kind == "m" and np.can_cast(column.dtype, "m8[ns]"):
        return column / _DAY
    if isinstance(column, np.ndarray) and column.dtype.kind in "mM":
        return text_series([None if text == "NaT" else text for text in column.astype(str).tolist()])
    return _from_objects(column.tolist() if hasattr(column, "tolist") else list(column), name)


def from_arrow_table(table: Any, name: str) -> Cells:
    """pandas and R write a factor as a dictionary in the order of its levels, which other writers do not."""
    import pyarrow as pa

    field, writers = table.schema.field(name), table.schema.metadata or {}
    extension = getattr(field.type, "extension_name", None)
    extension = extension or (field.metadata or {}).get(b"ARROW:extension:name", b"").decode()
    factor = pa.types.is_dictionary(field.type) and (b"pandas" in writers or b"r" in writers)
    if factor or (extension.startswith("pandas.") and b"pandas" in writers):
        with reading(f"column {quoted(name)}"):
            return _from_pandas(table.select([name]).to_pandas()[name], name)
    return _from_arrow(table.column(name), name, extension)


def _from_arrow(column: Any, name: str, extension: str = "") -> Cells:
    import polars as pl
    import pyarrow as pa

    extension = extension or getattr(column.type, "extension_name", "")
    if extension not in ("", "arrow.uuid", "arrow.json"):  # these two are identifiers and text as stored
        raise unusable(name, f"has the Arrow type {quoted(extension)}")
    with reading(f"column {quoted(name)}"):
        if getattr(column.type, "ordered", False):
            return _from_pandas(column.to_pandas(), name)
        if pa.types.is_decimal(column.type):  # text gives the nearest float, at any precision
            column = column.cast(pa.string()).cast(pa.float64())
        return from_polars(pl.Series(column.cast(getattr(column.type, "storage_type", column.type))), name)


def from_polars(column: pl.Series, name: str) -> Cells:
    import polars as pl

    kind = column.dtype
    if isinstance(kind, pl.Enum):
        codes = column.to_physical().cast(pl.Int64).fill_null(-1).to_numpy()
        return Factor(codes, tuple(kind.categories), order=tuple(kind.categories))
    if kind == pl.Duration:
        return column.to_numpy() / _DAY
    if kind in (pl.String, pl.Categorical):
        return column.cast(pl.String)
    if kind.is_temporal() or kind.is_nested() or kind in (pl.Object, pl.Binary, pl.Null):
        return _from_objects(column.to_list(), name)
    if not (kind.is_numeric() or kind == pl.Boolean):
        raise unusable(name, f"has the type {kind}")
    if not (column.has_nulls() or kind in (pl.Decimal, pl.Int128, pl.UInt128)):
        return column.to_numpy()
    numbers = column.cast(pl.Float64)
    if kind.is_integer() and (numbers.abs() >= _EXACT).any():  # as floats, long identifiers would merge
        return column.cast(pl.String)
    return numbers.to_numpy()


def _from_pandas(column: Any, name: str) -> Cells:
    kind = column.dtype
    if isinstance(kind, np.dtype) and kind.kind in "biuf":
        return column.to_numpy()
    import pandas as pd

    if isinstance(kind, pd.ArrowDtype) or (kind.kind in "iu" and not isinstance(kind, pd.SparseDtype)):
        import pyarrow as pa

        return _from_arrow(pa.array(column), name)
    if kind.kind in "biuf":
        whole = kind.kind != "f" and not column.hasnans
        return np.array(column.tolist()) if whole else column.to_numpy(float, na_value=np.nan)
    if isinstance(kind, pd.CategoricalDtype):
        declared = pd.Categorical(column)
        levels = tuple(declared.categories.tolist())
        return Factor(declared.codes.astype(np.intp), levels, order=levels if declared.ordered else None)
    if kind.kind == "m":
        return (column / pd.Timedelta(_DAY)).to_numpy(float, na_value=np.nan)
    try:
        codes, distinct = pd.factorize(column)
    except (TypeError, NotImplementedError):
        raise _not_single_values(name) from None
    cells: Any = _from_objects([*([None] if (codes < 0).any() else []), *distinct.tolist()], name)
    return cells[codes + (len(cells) - len(distinct))]


def _from_objects(values: list[Any], name: str) -> Cells:
    kinds = set(map(type, values))
    if any(issubclass(kind, list | tuple | dict | set | np.ndarray) for kind in kinds):
        raise _not_single_values(name)
    if absent := {kind for kind in kinds if kind.__name__ in ("NoneType", "NAType", "NaTType")}:
        values = [np.nan if type(value) in absent else value for value in values]
    if kinds - absent and all(issubclass(kind, datetime.timedelta) for kind in kinds - absent):
        return np.array([value / _DAY.item() if value == value else np.nan for value in values])
    numeric = {kind for kind in kinds if issubclass(kind, Real | Decimal | np.bool_)}
    if kinds - absent - numeric:
        if not _only_gaps_among_numbers(values, numeric):
            return text_series(values)
        if _may_be_small(value for value in values if type(value) is str):
            return text_series([_as_stored(value) if type(value) in numeric else value for value in values])
        values = [value if type(value) in numeric else np.nan for value in values]
    numbers = np.array(values)
    try:
        return numbers.astype(float) if numbers.dtype == object else numbers
    except OverflowError:
        raise InputError(f"Column {quoted(name)} holds a number too large to work with.") from None


def _only_gaps_among_numbers(values: list[Any], numeric: set[type]) -> bool:
    """As in [25, "n/a", 43], whose numbers are stored as numbers, so are no codes."""
    from icselect.data.files.numerals import NO_NUMBER

    if not numeric or not any(type(value) in numeric and value == value for value in values):
        return False
    others = (value for value in values if type(value) not in numeric)
    return all(str(value).strip().lower() in NO_NUMBER for value in others)


def _may_be_small(words: Iterable[str]) -> bool:
    """Whether a sign for a gap must be kept, since in a response it may stand for a small value."""
    from icselect.data.files.gap_signs import NIL, NOT_DETECTED

    return any(word.strip().lower() in NIL + NOT_DETECTED for word in words)


def _as_stored(number: Any) -> str | None:
    """As text that is never taken for a code."""
    return np.format_float_positional(float(number), trim="0") + STORED_NUMBER if number == number else None


def _not_single_values(name: str) -> InputError:
    return InputError(f"Column {quoted(name)} must hold one number or word in each row, not lists.")


def unusable(name: str, cause: str) -> InputError:
    return InputError(
        f"Column {quoted(name)} {cause}, so it cannot be used. Convert it to numbers, text or a factor first."
    )


def _is_a(value: object, library: str, kind: str) -> bool:
    """`isinstance`, without importing a library that the user has not."""
    return library in sys.modules and isinstance(value, getattr(sys.modules[library], kind))
