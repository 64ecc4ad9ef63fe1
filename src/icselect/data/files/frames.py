"""Tables that are already in memory: pandas, polars, pyarrow, or a dict of columns."""

from __future__ import annotations

import datetime
import sys
from collections.abc import Mapping, Sequence
from decimal import Decimal
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from icselect.arrays import Ints
from icselect.data.files.cells import Cells, Factor, Source, text_series
from icselect.data.files.names import quoted
from icselect.data.partitions import is_dask
from icselect.errors import InputError

if TYPE_CHECKING:
    import polars as pl

_DAY = np.timedelta64(1, "D")  # a duration is read as a number of days


def open_frame(data: Any) -> Source:
    if _is_a(data, "pandas", "DataFrame"):
        return PandasFrame(data)
    if isinstance(data, Mapping):
        return Columns([str(name) for name in data], list(data.values()))
    if isinstance(data, np.ndarray) and data.dtype.names:
        return Columns(data.dtype.names, [data[name] for name in data.dtype.names])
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
    return Columns(frame.columns, [column.to_native() for column in frame.iter_columns()])


class PandasFrame(Source):
    def __init__(self, frame: Any) -> None:
        self._frame = frame.copy(deep=False)  # sorting or dropping rows in place then leaves ours alone
        self._keys = frame.columns.tolist()
        self.names = tuple(map(str, self._keys))

    def __len__(self) -> int:
        return len(self._frame)

    def read(self, columns: Sequence[int]) -> list[Cells]:
        return [cells_of(self._frame[self._keys[at]], self.names[at]) for at in columns]

    def row_labels(self, rows: Ints) -> NDArray[Any]:
        return self._frame.index[rows].to_numpy()


class Columns(Source):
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
        import polars as pl

        if getattr(column.type, "ordered", False):
            return _from_pandas(column.to_pandas(), name)
        column = pl.Series(column)
    if _is_a(column, "polars", "Series"):
        return from_polars(column, name)
    if isinstance(column, np.ndarray) and column.dtype.kind in "biuf":
        return column.astype(float).filled(np.nan) if np.ma.isMaskedArray(column) else column  # type: ignore[attr-defined]
    if isinstance(column, np.ndarray) and column.dtype.kind == "m" and np.can_cast(column.dtype, "m8[ns]"):
        return column / _DAY
    if isinstance(column, np.ndarray) and column.dtype.kind in "mM":
        return text_series([None if text == "NaT" else text for text in column.astype(str).tolist()])
    return _from_objects(column.tolist() if hasattr(column, "tolist") else list(column), name)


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
    if kind.is_temporal() or kind.is_nested() or kind in (pl.Object, pl.Binary):
        return _from_objects(column.to_list(), name)
    if column.has_nulls() or kind in (pl.Decimal, pl.Int128):
        column = column.cast(pl.Float64)
    return column.to_numpy()


def _from_pandas(column: Any, name: str) -> Cells:
    kind = column.dtype
    if isinstance(kind, np.dtype) and kind.kind in "biuf":
        return column.to_numpy()
    if kind.kind in "biuf":
        whole = kind.kind != "f" and not column.hasnans
        return np.array(column.tolist()) if whole else column.to_numpy(float, na_value=np.nan)
    import pandas as pd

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


def _not_single_values(name: str) -> InputError:
    return InputError(f"Column {quoted(name)} must hold one number or word in each row, not lists.")


def _is_a(value: object, library: str, kind: str) -> bool:
    """`isinstance`, without importing a library that the user has not."""
    return library in sys.modules and isinstance(value, getattr(sys.modules[library], kind))
