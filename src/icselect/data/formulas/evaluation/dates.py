"""Dates, which every source hands over as text, and durations, which are numbers of days."""

from __future__ import annotations

import re
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

import numpy as np

from icselect.arrays import Floats
from icselect.data.files.cells import PER_DAY
from icselect.data.formulas.evaluation.values import Labels, as_labels, numbers, text_of

_ISO = r"\d{4}-\d\d-\d\d"
_ISO_PERIOD = r"\d{4}-(?:0[1-9]|1[0-2])(?:-\d\d(?:[ T]\d\d:.*)?)?"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_FORMS = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?",
    r"\d\d?[-/.]\d\d?[-/.]\d{4}",
    r"\d\d?/\d\d?/\d\d",
    rf"\d\d?[- ]?{_MONTH}[- ]?(?:\d\d){{1,2}}",
    rf"{_MONTH} \d\d?,? \d{{4}}",
)
_DATE = re.compile(rf"(?:{'|'.join(_FORMS)})(?:[ T]\d\d?:.*)?", re.IGNORECASE)
_DURATION = re.compile(r"(?:-?\d+ days?,? \+?)?\d+:\d\d:\d\d(?:\.\d+)?|-?\d+ days?")


def are_dates(levels: Iterable[Any]) -> bool:
    return all(isinstance(level, str) and _DATE.fullmatch(level) for level in levels)


def are_durations(levels: Iterable[Any]) -> bool:
    """Whether these are durations as pandas and spreadsheets write them: "3 days 04:00:00", "4:00:00"."""
    texts = list(map(str, levels))
    return all(map(_DURATION.fullmatch, texts)) and any(":" in text for text in texts)


def are_iso(dates: Labels) -> bool:
    """Whether the labels are YYYY-MM, YYYY-MM-DD, or that with a time."""
    levels = dates.factor.levels
    return bool(levels) and all(re.fullmatch(_ISO_PERIOD, str(level)) for level in levels)


def sortable(date: Any) -> str:
    """Text that sorts as the clock does, and is the same however the source wrote midnight."""
    text = text_of(date)
    return str(datetime.fromisoformat(text).replace(tzinfo=None)) if re.match(_ISO, text) else text


def as_sortable(dates: Labels) -> Labels:
    """One side of a comparison with dates. A year or a month stands for its start."""
    for date in dates.factor.levels:
        if not isinstance(date, str) and not are_iso(dates):
            raise ValueError(f'a date is compared with a date, such as "2021-07-01", not with {date!r}')
        if not re.fullmatch(rf"\d{{4}}|{_ISO_PERIOD}", str(date)):
            raise ValueError(f"write the date {date!r} as YYYY-MM-DD")
    return dates.mapped(sortable)


def as_date(x: Any, format: str | None = None) -> Labels:
    return as_labels(x).mapped(lambda date: _iso(date, format))


def day_numbers(dates: Labels) -> Floats:
    """Days since 1970, with their fractions. A time without a zone is taken as UTC."""

    def day_number(date: Any) -> float:
        _iso(date, None)
        moment = datetime.fromisoformat(str(date))
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() / PER_DAY["secs"]

    return dates.by_level(map(day_number, dates.factor.levels), np.nan)


def days(x: Any, units: str = "days") -> Floats:
    """A duration, stored as one or typed as text, in days or in other `units`."""
    if units not in PER_DAY:
        raise ValueError(f"`units` must be one of {', '.join(PER_DAY)}")
    if not (isinstance(x, Labels) and all(_DURATION.fullmatch(str(level)) for level in x.factor.levels)):
        return numbers(x) * PER_DAY[units]
    import pandas as pd

    spans = pd.to_timedelta([str(level) for level in x.factor.levels])
    return x.by_level(spans / pd.Timedelta(days=1), np.nan) * PER_DAY[units]


def difftime(time1: Any, time2: Any, units: str = "days") -> Floats:
    return days(day_numbers(as_labels(time1)) - day_numbers(as_labels(time2)), units)


def decimal_year(dates: Any, format: str | None = None) -> Floats:
    """Each date as its year plus the share of that year that went before it: 2021-07-02 is near 2021.5.

    `format` is for those that are typed as text in another form than YYYY-MM-DD.
    """
    labels = as_date(dates, format)
    day = np.array(labels.factor.levels, dtype="datetime64[D]")
    year = day.astype("datetime64[Y]")
    first, following = year.astype(day.dtype), (year + 1).astype(day.dtype)
    return labels.by_level(1970 + year.astype(int) + (day - first) / (following - first), np.nan)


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
