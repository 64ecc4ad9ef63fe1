"""The options of a call, checked before any row is read."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any

import numpy as np

from icselect.errors import InputError, UnknownOption, did_you_mean
from icselect.options import OPTIONS, OUTCOMES, SHARED, Option

YEARLY_RATE = 'For a yearly rate, give its factor\'s formula: "1.05 ** (2025 - year)".'


def check_options(outcome: str, options: Mapping[str, Any]) -> dict[str, Any]:
    """The options that were given, once they are known to suit the outcome and each other."""
    known = {"search", *(option.name for option in (*SHARED, *OUTCOMES[outcome].options))}
    given = {name: value for name, value in options.items() if _is_given(name, value)}
    for name, value in given.items():
        if name not in known:
            raise not_an_option(name, outcome)
        if name in OPTIONS:
            _check_value(OPTIONS[name], value)
    if "coinsurance" in given and given.get("amounts") != "payments":
        raise InputError(
            '`coinsurance` applies to payments. Add amounts="payments" if the amounts are net of it.'
        )
    if "weights" in given and given.keys() & {"sampling_weights", "strata"}:
        raise InputError(
            "`weights` are frequencies, which a survey's design cannot take. Give its weights as "
            "`sampling_weights` alone, with one row for each respondent."
        )
    if "event" in given and "censored" in given:
        raise InputError("Give `event` or `censored`, not both: each is the opposite of the other.")
    if "exposure" in given and "trials" in given:
        raise InputError(
            "Give `exposure` or `trials`, not both: exposure cannot multiply a mean that trials bound."
        )
    if given.get("zeros") == "below_deductible" and "deductible" not in given:
        raise InputError('zeros="below_deductible" needs the `deductible` that those losses were below.')
    return given


def not_an_option(name: str, outcome: str, others: Iterable[str] = ()) -> InputError:
    takers = [
        other for other, listing in OUTCOMES.items() if any(name == own.name for own in listing.options)
    ]
    known = [*others, *(option.name for option in (*SHARED, *OUTCOMES[outcome].options))]
    hint = f" It belongs to {' and '.join(takers)}." if takers else did_you_mean(name, known)
    return UnknownOption(f"`{name}` is not an option of {outcome}.{hint}")


def _check_value(option: Option, value: Any) -> None:
    choices = (True, False) if option.kind == "switch" else option.choices
    if choices and not (np.isscalar(value) and value in choices):
        raise InputError(
            f"`{option.name}` must be {' or '.join(map(repr, choices))}, not {record_option(value)!r}."
        )
    if option.kind == "terms" and not (isinstance(value, str) and value.strip(" ~")):
        raise InputError(f'`{option.name}` takes the terms of a formula as text, such as "age + region".')


def _is_given(name: str, value: Any) -> bool:
    """False switches an option off, unless it is a label."""
    return value is not None and (value is not False or (name in OPTIONS and OPTIONS[name].kind == "label"))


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
