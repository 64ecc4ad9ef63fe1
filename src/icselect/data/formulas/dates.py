"""Dates among the covariates. Every source hands them over as text."""

from __future__ import annotations

import re
from collections.abc import Iterable
from datetime import datetime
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


def decimal_year(dates: Iterable[Any], format: str | None = None) -> Floats:
    """Each date as its year plus the share of that year that went before it: 2021-07-02 is near 2021.5.

    `format` is for those that are typed as text in another form than YYYY-MM-DD.
    """
    given = list(dates)
    iso = {date: _iso(date, format) for date in dict.fromkeys(given)}
    days = np.array([iso[date] for date in given], dtype="datetime64[D]")
    year = days.astype("datetime64[Y]")
    first, following = year.astype(days.dtype), (year + 1).astype(days.dtype)
    return np.asarray(1970 + year.astype(int) + (days - first) / (following - first))


def _iso(date: Any, format: str | None) -> str:
    text = str(date)
    if format is not None:
        try:
            return datetime.strptime(_as_typed(date, format), format).date().isoformat()
        except ValueError:
            if not re.match(_ISO, text):  # stored dates may stand among the typed ones
                raise
    elif not re.match(_ISO, text):  # 01/02/2024 has two readings
        raise ValueError(
            f"dates must be stored as dates or written as YYYY-MM-DD, not {text!r}. Give any other form as "
            'the second argument, as in years(date, "%d/%m/%Y")'
        )
    return text[:10]


def _as_typed(date: Any, format: str) -> str:
    """A date such as 01022024 comes as a number, without its leading zero."""
    if isinstance(date, str):
        return date
    if date != int(date):  # 2024.10 has become 2024.1
        raise ValueError(f"{date} is a decimal number, whose digits cannot be read as a date")
    return str(int(date)).zfill(len(datetime(2000, 1, 1).strftime(format)))
