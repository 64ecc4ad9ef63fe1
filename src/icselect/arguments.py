"""Checks on the plain arguments of a call. Each gives the value to use, or an InputError that names it."""

from __future__ import annotations

from collections.abc import Collection
from numbers import Real
from typing import Any

import numpy as np

from icselect.errors import InputError, did_you_mean
from icselect.limits import SIMULATIONS

_LARGEST = 1e300  # leaves room for the arithmetic


def one_of(option: str, value: object, known: Collection[str]) -> str:
    name = str(value).lower()
    if name not in known:
        choices = ", ".join(map(repr, known))
        raise InputError(f"{option} must be one of {choices}, not {value!r}.{did_you_mean(name, known)}")
    return name


def finite(name: str, value: Any) -> float:
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if not (is_number and abs(value) < _LARGEST):
        raise InputError(f"{name} must be a finite number, not {value!r}.")
    return float(value)


def require_integer(name: str, value: object, least: int) -> int:
    number = finite(name, value)
    if not (least <= number < 2**53 and number.is_integer()):
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(number)


def generator(seed: Any) -> np.random.Generator:
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise InputError(f"seed must be a whole number of at least 0, not {seed!r}.") from None


def repetitions(name: str, value: object, least: int = 1) -> int:
    count = require_integer(name, value, least=least)
    SIMULATIONS.check(count)
    return count


def whole_seed(seed: Any) -> int:
    """A seed that can be recorded: the one given, or one drawn from a generator or from the system."""
    rng = generator(seed)
    return int(seed) if isinstance(seed, int | np.integer) else int(rng.integers(2**32))
