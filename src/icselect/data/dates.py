"""Dates among the covariates. Every source hands them over as text."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from icselect.arrays import Floats

_ISO = r"\d{4}-\d\d-\d\d"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_FORMS = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?",
    r"\d\d?[-/.]\d\d?[-/.]\d{4}",
    r"\d\d?/\d\d?/\d\d",
    rf"\d\d?[- ]?{_MONTH}[- ]?(?:\d\d){{1,2}}",
    rf"{_MONTH} \d\d?,? \d{{4}}",
)
_DATE = re.compile(rf"(?:{'|'.join(_FORMS)})(?:[ T]\d\d?:.*)?", re.IGNORECASE)


def are_dates(levels: Iterable[Any]) -> bool:
    return all(isinstance(level, str) and _DATE.fullmatch(level) for level in levels)


def decimal_year(dates: Iterable[Any]) -> Floats:
    """Each date as its year plus the share of that year that went before it: 2021-07-02 is near 2021.5."""
    texts = [str(date) for date in dates]
    # 01/02/2024 has two readings, so only one form is read.
    if other := next((text for text in texts if not re.match(_ISO, text)), None):
        raise ValueError(f"dates must be stored as dates or written as YYYY-MM-DD, not {other!r}")
    days = np.array([text[:10] for text in texts], dtype="datetime64[D]")
    year = days.astype("datetime64[Y]")
    first, following = year.astype(days.dtype), (year + 1).astype(days.dtype)
    return np.asarray(1970 + year.astype(int) + (days - first) / (following - first))
