"""The functions and constants that an expression may name, and our spelling of those that it may not."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from icselect.data.formulas.evaluation import dates, factors, sequences
from icselect.data.formulas.evaluation.bands import cut
from icselect.data.formulas.evaluation.foreign import as_array, numpy_member
from icselect.data.formulas.evaluation.stateful import STATEFUL
from icselect.data.formulas.evaluation.values import as_labels, is_labels, numbers, truth
from icselect.errors import did_you_mean


def _log(x: Any, base: float | None = None) -> Any:
    return np.log(numbers(x)) if base is None else np.log(numbers(x)) / np.log(numbers(base))


def _round(x: Any, digits: int = 0) -> Any:
    return np.round(numbers(x), digits)


def _as_numeric(x: Any, units: str | None = None) -> Any:
    """R's as.numeric(): the days of a date, the number that text spells, or the rank of an ordered level."""
    if units is not None or not is_labels(x):
        return dates.days(x, units or "days")
    labels = as_labels(x)
    if labels.factor.order is not None:
        return factors.ranks(labels, labels.factor.order)
    if dates.are_iso(labels):
        return dates.day_numbers(labels)
    if labels.is_text or isinstance(x, str):
        return labels.by_level(map(float, labels.factor.levels), np.nan)
    raise ValueError(
        f"{labels.subject} holds labels that have no order to number. Give one, with "
        "factor(x, levels=[...]), or write as.numeric(as.character(x)) for the numbers that they spell"
    )


def _of_numbers(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda x: function(numbers(x))


def _parallel(function: np.ufunc, *values: Any) -> Any:
    return reduce(function, map(numbers, values))


def _summary(function: Callable[..., Any], name: str, x: Any, *others: Any, na_rm: bool = False) -> Any:
    """One number from a whole column."""
    if others and (name not in ("min", "max") or any(map(np.ndim, (x, *others)))):
        advice = f". For the {name}imum in each row, write p{name}(...)" if name in ("min", "max") else ""
        raise ValueError(f"{name}() takes one column, and gives one number{advice}")
    return function(_present(numbers([x, *others] if others else x), na_rm))


def _quantile(x: Any, probs: Any = (0, 0.25, 0.5, 0.75, 1), na_rm: bool = False) -> Any:
    return np.quantile(_present(numbers(x), na_rm), numbers(probs))


def _present(values: Any, without_missing: bool) -> Any:
    present = values[~np.isnan(values)] if without_missing else values
    if not present.size:
        raise ValueError("the column has no values")
    return present


def _filled(x: Any, value: Any) -> Any:
    return factors.ifelse(factors.is_missing(x), value, x)


def _is_censored(code: int, event: Any) -> Any:
    """`code` is that of a censored time, and one more is the event's."""
    values = as_labels(event).factor.levels
    if stray := [value for value in values if value not in (code, code + 1)]:
        raise ValueError(
            f"the event must be {code + 1} and a censored time {code}, but {stray[-1]!r} occurs. "
            f"Say which value is the event, as in Surv(time, status == {values[-1]!r})"
        )
    return numbers(event) == code


def _pandas(name: str, *arguments: Any, **keywords: Any) -> Any:
    import pandas as pd

    return getattr(pd, name)(*arguments, **keywords)


def _builtin(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *arguments, **keywords: function(*map(as_array, arguments), **keywords)


IS_CENSORED = "is censored"  # the event of Surv(time, event) goes through it. No formula can spell it
_ELEMENTWISE: dict[str, Callable[..., Any]] = {
    **{
        name: getattr(np, name) for name in ("log2", "log10", "log1p", "exp", "exp2", "expm1", "sqrt", "cbrt")
    },
    **{name: getattr(np, name) for name in ("abs", "sign", "floor", "ceil", "trunc")},
    **{name: getattr(np, name) for name in ("sin", "cos", "tan", "asin", "acos", "atan")},
    **{name: getattr(np, name) for name in ("sinh", "cosh", "tanh", "asinh", "acosh", "atanh")},
    "ceiling": np.ceil,
    "exp10": partial(np.power, 10.0),
    "qlogis": lambda p: np.log(p) - np.log1p(-p),
    "plogis": lambda x: 1 / (1 + np.exp(-x)),
}
_SUMMARIES: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in ("mean", "median", "min", "max", "sum")},
    "sd": partial(np.std, ddof=1),
    "var": partial(np.var, ddof=1),
}
# Their first argument is read as a factor, so that codes stay text.
OF_LABELS: dict[str, Callable[..., Any]] = {
    "C": factors.contrasted,
    "factor": factors.factor,
    "relevel": factors.relevel,
    "match": factors.match,
    "as.character": factors.as_character,
    "substr": factors.substr,
    "nchar": factors.nchar,
    "toupper": factors.of_text(str.upper),
    "tolower": factors.of_text(str.lower),
    "startsWith": factors.starts_with,
    "endsWith": factors.ends_with,
}
# All their arguments are.
OF_SEVERAL_LABELS: dict[str, Callable[..., Any]] = {
    "interaction": factors.interaction,
    "paste": factors.paste,
    "paste0": partial(factors.paste, sep=""),
    "grepl": factors.grepl,
}
# A column in their first argument keeps its missing values.
OF_MISSING: dict[str, Callable[..., Any]] = {
    "is.na": factors.is_missing,
    "pd.notna": lambda x: ~factors.is_missing(x),
    "coalesce": _filled,
    "np.nan_to_num": lambda x, nan=0.0: np.nan_to_num(numbers(x), nan=nan),
}
FUNCTIONS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("I", "offset"), lambda x: x),
    **{name: _of_numbers(function) for name, function in _ELEMENTWISE.items()},
    **{name: partial(_summary, function, name) for name, function in _SUMMARIES.items()},
    **OF_LABELS,
    **OF_SEVERAL_LABELS,
    **OF_MISSING,
    IS_CENSORED: _is_censored,
    "log": _log,
    "round": _round,
    "pow": lambda x, y: np.power(numbers(x), numbers(y)),
    "pmin": partial(_parallel, np.minimum),
    "pmax": partial(_parallel, np.maximum),
    "quantile": _quantile,
    "ifelse": factors.ifelse,
    "xor": lambda x, y: truth(x) != truth(y),
    "as.numeric": _as_numeric,
    "as.integer": lambda x: np.trunc(_as_numeric(x)),
    "as.logical": truth,
    "cut": cut,
    "c": sequences.combine,
    "cbind": lambda *columns: np.column_stack(list(map(numbers, columns))),
    "seq": sequences.seq,
    "range": sequences.range_of,
    "years": dates.decimal_year,
    "days": dates.days,
    "as.Date": dates.as_date,
    "difftime": dates.difftime,
    **{f"pd.{name}": partial(_pandas, name) for name in ("Timedelta", "Timestamp")},
    **{own.__name__: _builtin(own) for own in (int, float, str, bool, len, list, tuple, dict, set, sorted)},
}
CONSTANTS: dict[str, Any] = {
    **dict.fromkeys(("True", "TRUE", "T"), True),
    **dict.fromkeys(("False", "FALSE", "F"), False),
    **dict.fromkeys(("None", "NULL")),
    **dict.fromkeys(("inf", "Inf"), math.inf),
    **dict.fromkeys(("NA", "NaN"), math.nan),
    "pi": math.pi,
    **{kind.__name__: kind for kind in (int, float, str, bool)},
}
CONTRASTS = (
    *(f"contr.{name}" for name in ("treatment", "sum", "helmert", "poly", "SAS", "diff", "custom")),
    *("Treatment", "Sum", "Helmert", "Poly", "Diff"),
)

_PENALISED = (
    "Penalised splines are not supported. For a spline of fixed size, write ns(x, df=4) or bs(x, df=5)."
)
_RANDOM = "For a random effect of each group, write (1 | g)."
_ADVICE = {
    **dict.fromkeys(("s", "te", "ti", "t2", "lo", "pspline", "pb"), _PENALISED),
    **dict.fromkeys(("frailty", "Error", "random"), _RANDOM),
    **dict.fromkeys(("lag", "diff", "L", "d"), "It would depend on the order of the rows: make it a column."),
    "rcs": "For a restricted cubic spline with k knots, write ns(x, df=k - 1).",
    "pol": "Write poly(x, 2).",
    "logit": "Write qlogis(p).",
    "rank": "Write x.rank().",
    "addNA": 'Write ifelse(is.na(x), "missing", x).',
    "ln": "Write log(x).",
    "strata": "Give the strata as `dispersion`, for a spread of their own, or as `by`, for separate fits.",
    "cluster": "Give the column as the option `cluster`.",
    "weights": "Give the column as the option `weights`.",
    "Surv": "Surv(time, event) can only be the whole response of `severity`.",
    "boxcox": "It can only transform the response.",
    "year": "Write years(date) for a trend, or date.dt.year for the calendar year.",
    "month": "Write C(date.dt.month).",
    **dict.fromkeys(("qcut", "pd.qcut", "ntile"), "Write cut(x, [...]), with the edges of the bands."),
}
_SYNONYMS = {
    **dict.fromkeys(("as.factor", "ordered", "as.ordered", "droplevels"), "factor"),
    **dict.fromkeys(("np.isnan", "pd.isna", "pd.isnull"), "is.na"),
    **dict.fromkeys(("if_else", "np.where"), "ifelse"),
    "pd.notnull": "pd.notna",
    "pd.cut": "cut",
    "as.double": "as.numeric",
}
# R's packages, and other names for NumPy, before a function that is ours.
_NAMESPACES = {
    "numpy.": "np.",
    **{f"{own}::": "" for own in ("base", "stats", "splines", "survival", "dplyr")},
}


def canonical(name: str) -> str:
    """A function's or a constant's name, as the tables here have it."""
    for namespace, ours in _NAMESPACES.items():
        if name.startswith(namespace):
            name = ours + name.removeprefix(namespace)
    return _SYNONYMS.get(name, name)


def is_function(name: str) -> bool:
    return name in FUNCTIONS or name in STATEFUL or name in CONTRASTS or callable(numpy_member(name))


def is_constant(name: str) -> bool:
    return name in CONSTANTS or numpy_member(name) is not None


def advice_on(function: str) -> str:
    """What to write for a function that is not known."""
    if function in _ADVICE:
        return f" {_ADVICE[function]}"
    plain = function.rpartition(".")[2]
    for ours in (plain, f"np.{plain}"):
        if is_function(canonical(ours)):
            return f" Write {ours}(...)."
    return did_you_mean(function, {*FUNCTIONS, *_SYNONYMS, *STATEFUL, *CONTRASTS} - {IS_CENSORED})


def lookup(name: str) -> Any:
    """A constant, or one of formulaic's contrasts."""
    if name not in CONTRASTS:
        return CONSTANTS.get(name, numpy_member(name))
    from formulaic.transforms import TRANSFORMS

    registry, _, member = name.partition(".")
    return getattr(TRANSFORMS[registry], member) if member else TRANSFORMS[registry]
