"""The options that each outcome takes, checked before any row is read."""

from __future__ import annotations

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from icselect.data.observations import Outcome
from icselect.errors import InputError, did_you_mean

_SHARED = ("weights", "dispersion", "by", "cluster", "search")
_OPTIONS: dict[Outcome, tuple[str, ...]] = {
    "severity": (
        *("deductible", "limit", "censored", "upper", "truncated_above"),
        *("amounts", "coinsurance", "trend", "zeros", "mean_of"),
    ),
    "counts": ("exposure", "zero", "zero_truncated", "censored", "trials"),
    "binary": ("trials", "success"),
    "continuous": (),
}
_CHOICES: dict[str, tuple[Any, ...]] = {
    "amounts": ("ground_up", "payments"),
    "zeros": ("drop", "below_deductible"),
    "zero_truncated": (True, False),
}

# Options that describe rows: each takes a column's name, one number or an array.
BOUNDS = ("limit", "upper", "truncated_above")
PER_ROW = (
    "weights",
    "deductible",
    "censored",
    "coinsurance",
    "trend",
    "mean_of",
    "exposure",
    "trials",
    *BOUNDS,
)
GROUPINGS = ("by", "cluster")
YEARLY_RATE = 'For a yearly rate, give its factor\'s formula: "1.05 ** (2025 - year)".'


def check_options(outcome: Outcome, options: Mapping[str, Any]) -> dict[str, Any]:
    """The options that were given, once they are known to suit the outcome and each other."""
    given = {name: value for name, value in options.items() if value is not None}
    known = (*_SHARED, *_OPTIONS[outcome])
    for name, value in given.items():
        if name not in known:
            others = " and ".join(other for other, names in _OPTIONS.items() if name in names)
            hint = f" It belongs to {others}." if others else did_you_mean(name, known)
            raise InputError(f"`{name}` is not an option of {outcome}.{hint}")
        if name in _CHOICES and not (np.isscalar(value) and value in _CHOICES[name]):
            choices = " or ".join(map(repr, _CHOICES[name]))
            raise InputError(f"`{name}` must be {choices}, not {record_option(value)!r}.")
        if name in ("zero", "dispersion") and not (isinstance(value, str) and value.strip(" ~")):
            raise InputError(f'`{name}` takes the terms of a formula as text, such as "age + region".')
    if "coinsurance" in given and given.get("amounts") != "payments":
        raise InputError(
            '`coinsurance` applies to payments. Add amounts="payments" if the amounts are net of it.'
        )
    if "exposure" in given and "trials" in given:
        raise InputError(
            "Give `exposure` or `trials`, not both: exposure cannot multiply a mean that trials bound."
        )
    if given.get("zeros") == "below_deductible" and "deductible" not in given:
        raise InputError('zeros="below_deductible" needs the `deductible` that those losses were below.')
    return given


def is_single(given: Any) -> bool:
    """Whether an option is one name or number, and not a value for each row."""
    return np.isscalar(given) or not hasattr(given, "__len__") or getattr(given, "ndim", 1) == 0


def record_option(value: Any) -> Any:
    """An option as JSON can hold it. An array is described, not kept."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, str | int):
        return value
    if isinstance(value, Real):
        return float(value) if np.isfinite(float(value)) else str(float(value))
    return f"<{len(value):,} values>" if np.ndim(value) else str(value)
