"""NumPy's functions and pandas' methods in an expression: values go out as theirs, and come back as ours."""

from __future__ import annotations

import datetime
import sys
from collections.abc import Callable
from operator import attrgetter
from typing import Any

import numpy as np

from icselect.data.formulas.evaluation import dates
from icselect.data.formulas.evaluation.values import (
    Labels,
    NumericColumns,
    as_labels,
    is_number,
    numbers,
    relabelled,
    text_of,
    truth,
)
from icselect.data.table import Factor

NUMPY = "np."
_BITWISE = (np.bitwise_and, np.bitwise_or, np.bitwise_xor, np.invert, np.gcd, np.lcm)


def numpy_member(name: str) -> Any:
    """What a name such as np.log stands for, or None."""
    if not name.startswith(NUMPY):
        return None
    try:
        return attrgetter(name.removeprefix(NUMPY))(np)
    except AttributeError:
        return None


def call_numpy(function: Callable[..., Any], arguments: list[Any], keywords: dict[str, Any]) -> Any:
    if not isinstance(function, np.ufunc):
        if function is np.select and arguments:  # a logical column is read as ones and zeros
            arguments = [list(map(truth, arguments[0])), *arguments[1:]]
        return function(*map(as_array, arguments), **{key: as_array(own) for key, own in keywords.items()})
    if len(arguments) != function.nin:  # NumPy would write into the next one
        raise ValueError(f"{function.__name__}() takes {function.nin} argument(s), not {len(arguments)}")
    # On booleans, NumPy's sum is "or", and its exponential has half precision.
    return function(*(arguments if function in _BITWISE else map(numbers, arguments)), **keywords)


def as_array(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return type(value)(map(as_array, value))
    if isinstance(value, Labels) and not all(map(is_number, value.factor.levels)):
        return np.array([*value.factor.levels, None], dtype=object)[value.factor.codes]
    return numbers(value) if isinstance(value, Labels | NumericColumns) else value


def member(owner: Any, name: str) -> Any:
    """An attribute or a method. A column's are those of a pandas Series."""
    if name.startswith("_"):
        raise ValueError(f"{name} is private")
    if not isinstance(owner, Labels) and not (isinstance(owner, np.ndarray) and owner.ndim == 1):
        return getattr(as_array(owner), name)
    import pandas as pd

    if name == "str":
        return pd.Series(as_array(as_labels(owner).mapped(text_of)), dtype=object).str
    if name == "dt":
        if isinstance(owner, Labels) and dates.are_iso(owner):
            return pd.Series(pd.to_datetime(as_array(owner.mapped(dates.sortable)), format="ISO8601")).dt
        return pd.Series(pd.to_timedelta(dates.days(owner), unit="D")).dt.round("us").dt
    if name == "cat" and isinstance(owner, Labels) and owner.factor.order is not None:
        return pd.Series(pd.Categorical(as_array(owner), owner.factor.order, ordered=True)).cat
    return getattr(pd.Series(as_array(owner), copy=False), name)


def native(value: Any, size: int) -> Any:
    """A column of `size` rows, or a single value, in our types. Anything else is left as it is."""
    if isinstance(value, datetime.timedelta):
        return value / datetime.timedelta(days=1)
    if isinstance(value, datetime.date | np.datetime64):
        return str(value)
    if isinstance(value, np.timedelta64 | np.ndarray) and value.dtype.kind == "m":
        return value / np.timedelta64(1, "D")
    is_series = "pandas" in sys.modules and isinstance(value, sys.modules["pandas"].Series)
    if is_series and np.array_equal(value.index, np.arange(size)):
        return _from_series(value)
    if isinstance(value, np.ndarray) and value.shape == (size,) and value.dtype.kind not in "biuf":
        import pandas as pd

        return _from_series(pd.Series(value))
    return value


def _from_series(series: Any) -> Any:
    import pandas as pd

    series = series.infer_objects()
    if series.dtype.kind in "biufm":
        return native(series.to_numpy(), len(series))
    if isinstance(series.dtype, pd.CategoricalDtype):
        levels = tuple(series.cat.categories.tolist())
        return Labels(
            Factor(series.cat.codes.to_numpy(np.intp), levels, levels if series.cat.ordered else None)
        )
    try:
        codes, distinct = pd.factorize(series)
    except TypeError:  # lists, as .str.split() gives
        return series
    found = Labels(Factor(codes, tuple(distinct.tolist())))
    if all(map(is_number, found.factor.levels)):
        return numbers(found)
    return Labels(relabelled(found.factor, list(map(text_of, found.factor.levels))))
