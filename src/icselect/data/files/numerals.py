"""Numbers as people write them. A column's format is settled from all of its cells."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import polars as pl

from icselect.arrays import Flags, Floats

MISSING = ("", "na", "n/a", "#n/a", "#na", "<na>", "nan", "null", "\\n", ".", "n.a.", "#nv", "(blank)")
# In a column of levels these may be levels.
NO_NUMBER = (*MISSING, "-", "--", "–", "—", "?", "..", "n.a", "none", "missing", "k.a.", "n/d", "n.d.")

_CODES = (
    "USD|EUR|GBP|CHF|CAD|AUD|NZD|JPY|CNY|RMB|HKD|SGD|INR|KRW|SEK|NOK|DKK|ISK|PLN|CZK|HUF|RON|TRY|RUB|ZAR|BRL|"
    "MXN|CLP|COP|PEN|ARS|ILS|AED|SAR|MYR|THB|IDR|PHP|NGN|KES"
)
_CURRENCY = rf"(?:[A-Z]{{0,3}}[$€£¥₹₩₽₺₪₦₱฿]|{_CODES}|[kK]r\.?|S?Fr\.?|Rs\.?|S/\.?|zł|Kč|Ft|Euro)"
_FIRST = 500
_SPACES = " \u00a0\u202f\u2009"
_GAP = f"[{_SPACES}]*"
_MINUS = "[-−–]"
_EXPONENT = "[eE][-+]?[0-9]+"
_SCIENTIFIC = rf"^[-+]?[0-9]+(?:\.[0-9]*)?{_EXPONENT}$"
_EITHER_WAY = r"^[-+]?[1-9][0-9]{0,2}\.[0-9]{3}$"
# What an accounting format shows for zero.
_ZERO_DASH = f"^(?:{_CURRENCY}{_GAP}{_MINUS}|{_MINUS}{_GAP}{_CURRENCY})$"


def _grammar(mark: str) -> str:
    """A whole cell that is a number under this decimal mark, with its sign and unit."""
    other = "," if mark == "." else r"\."
    groups = f"[1-9][0-9]{{0,2}}(?:(?:{other}[0-9]{{3}})+|(?:[{_SPACES}'’][0-9]{{3}})+)"
    lakhs = "|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}" if mark == "." else ""
    digits = f"(?:(?:[0-9]+|{groups}{lakhs})(?:[{mark}](?:[0-9]*|{_MINUS}{{1,2}}))?|[{mark}][0-9]+)"
    before, after = f"(?:{_CURRENCY}{_GAP})?", f"(?:{_GAP}(?:{_CURRENCY}|%))?"
    sign = f"(?:{_MINUS}|[+]){_GAP}"
    forms = (
        f"(?:{sign}{before}|{before}(?:{sign})?){digits}(?:{_EXPONENT})?{after}",
        f"{before}{digits}{_MINUS}{after}",
        f"{before}[(]{_GAP}{before}{digits}{after}{_GAP}[)]{after}",
    )
    return f"^'?(?:{'|'.join(forms)})$"


NUMBER = {mark: _grammar(mark) for mark in ".,"}
UNIT = re.compile(rf"(?:in )?(?:{_CURRENCY}|%|years|days|count|number)|[(\[][^0-9]*[)\]]")
_ANY_NUMBER = f"{NUMBER['.']}|{NUMBER[',']}"


class Unsettled(Exception):
    """The column has no one number format. `rows` show why, and `advice` is what the user can do."""

    def __init__(self, cause: str, rows: pl.Series, advice: str) -> None:
        self.cause, self.rows, self.advice = cause, rows.fill_null(False).to_numpy(), advice


@dataclass(frozen=True)
class Parsed:
    values: Floats  # NaN where the cell is missing or stray
    stray: Flags  # neither a number nor a spelling of missing


def is_number(text: pl.Series) -> pl.Series:
    """Whether each cell is a number under either decimal mark."""
    return text.str.strip_chars().str.contains(_ANY_NUMBER).fill_null(False)


def mark_shown_by(columns: Iterable[pl.Series]) -> set[str]:
    """The decimal marks that some cell can only be read with, in the columns that are mostly numbers."""
    shown: set[str] = set()
    for text in columns:
        only, _, numbers = _evidence(text.str.strip_chars())
        if 2 * numbers.sum() > text.count():
            shown |= {mark for mark in only if only[mark].any()}
    return shown


def parse(text: pl.Series, decimal: str | None, elsewhere: Callable[[], str | None]) -> Parsed:
    """Read a column of text. `elsewhere` is asked for the decimal mark only if the cells leave it open."""
    if len(text) > 10 * _FIRST:
        # Most cells of a long column are written like the first ones. Those first ones are read again
        # with the exceptions, so that the format is still settled from every kind of cell.
        values = _written_like_the_first(text, decimal)
        others = np.isnan(values)
        others[:_FIRST] = True
        with suppress(Unsettled):
            rest = _parse_each(text.filter(others), decimal, elsewhere)
            values[others] = rest.values
            others[others] = rest.stray
            return Parsed(values, others)
    return _parse_each(text, decimal, elsewhere)


def _written_like_the_first(text: pl.Series, decimal: str | None) -> Floats:
    """The values of the cells that have the commonest unit and separators of the first ones; else NaN."""
    first = text.head(_FIRST).drop_nulls()
    marks = {decimal} if decimal else mark_shown_by([first])
    mark = marks.pop() if len(marks) == 1 else ""
    numbers = first.filter(is_number(first) & ~first.str.contains(f"{_MINUS}|[(%]|^[^0-9]*[.,][0-9]"))

    def commonest(pattern: str) -> str:
        return min(numbers.str.extract(pattern).drop_nulls().mode(), default="")

    before, after = commonest("^([^0-9]*)"), commonest("([^0-9]*)$")
    group = commonest(f"[0-9]([^0-9eE{mark}])[0-9]" if mark else "[0-9]([^0-9eE.,])[0-9]")
    if re.match("[.,]", after):
        return np.full(len(text), np.nan)
    whole = f"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{group}][0-9]{{3}})+)" if group else "[0-9]+"
    fraction = f"(?:[{mark}][0-9]+)?" if mark else ""
    cell = pl.first()
    alike = cell.str.contains(f"^{pl.escape_regex(before)}{whole}{fraction}{pl.escape_regex(after)}$")
    digits = cell.str.strip_prefix(before) if before else cell
    digits = digits.str.strip_suffix(after) if after else digits
    digits = digits.str.replace_all(group, "", literal=True) if group else digits
    digits = digits.str.replace(",", ".", literal=True) if mark == "," else digits
    values = text.to_frame().lazy().select(pl.when(alike).then(digits.cast(pl.Float64, strict=False)))
    return values.collect(engine="streaming").to_series().to_numpy(writable=True)


def _parse_each(text: pl.Series, decimal: str | None, elsewhere: Callable[[], str | None]) -> Parsed:
    text = text.str.strip_chars()
    values = text.cast(pl.Float64, strict=False)
    if _is_plain(text, values, decimal):
        return Parsed(values.to_numpy(writable=True), np.zeros(len(text), dtype=bool))
    mark = decimal or settle(text, elsewhere)
    formatted = text.str.contains(NUMBER[mark]) & ~text.str.contains(_SCIENTIFIC)
    _refuse_mixed_currencies(text, formatted)
    values = pl.select(
        pl.when(formatted)
        .then(_value(pl.lit(text), mark))
        .when(text.str.contains(_ZERO_DASH))
        .then(0.0)
        .when(text.str.contains(f"{_SCIENTIFIC}|^[^.]*$"))
        .then(values)
    ).to_series()
    stray = values.is_null() & ~text.str.to_lowercase().is_in(NO_NUMBER)
    return Parsed(values.to_numpy(writable=True), stray.fill_null(False).to_numpy())


def _is_plain(text: pl.Series, values: pl.Series, decimal: str | None) -> bool:
    """Whether every cell reads as a programming language would read it, beyond doubt."""
    if values.count() < text.count():
        return False
    pointed = text.filter(text.str.contains(".", literal=True))
    if decimal == "." or pointed.is_empty():
        return True
    return decimal is None and not pointed.head(1000).str.contains(f"{_EITHER_WAY}|{_SCIENTIFIC}").all()


def _evidence(text: pl.Series) -> tuple[dict[str, pl.Series], pl.Series, pl.Series]:
    """The cells that only one mark can read, those that the two read differently, and all the numbers."""
    point, comma = text.str.contains(NUMBER["."]), text.str.contains(NUMBER[","])
    telling = text.str.contains("[0-9][.,]|^[^a-zA-Z/]*[.,]") & ~text.str.contains(_SCIENTIFIC)
    only = {".": point & ~comma & telling, ",": comma & ~point & telling}
    return only, point & comma & telling, point | comma


def settle(text: pl.Series, elsewhere: Callable[[], str | None]) -> str:
    """The decimal mark of a column."""
    only, either, numbers = _evidence(text)
    if only["."].any() and only[","].any():
        rarer = min(only.values(), key=lambda cells: cells.sum())
        advice = "Write its numbers one way: `decimal` sets one mark for all of them."
        raise Unsettled("mixes decimal points and decimal commas", rarer, advice)
    for mark, cells in only.items():
        if cells.any():
            return mark
    if not either.any():
        return "."
    mark_elsewhere = elsewhere()
    if mark_elsewhere is None or _look_like_thousands(text, either, numbers, mark_elsewhere):
        advice = (
            'Say which mark is the decimal one: decimal="." or decimal="," (--decimal on the command line).'
        )
        raise Unsettled("is ambiguous, as its separator could mark decimals or thousands", either, advice)
    return mark_elsewhere


def _look_like_thousands(text: pl.Series, either: pl.Series, numbers: pl.Series, mark: str) -> bool:
    """Whether cells that the rest of the file would make decimals are more like 950 and 12.500."""
    marked = text.filter(either & text.str.contains(mark, literal=True))
    beside_whole = text.filter(numbers).str.contains("^[^.,]*[1-9][^.,]*$").any()
    padded = marked.str.contains(f"[{mark}][0-9]{{2}}0").any()
    return marked.str.contains(_CURRENCY).any() or (beside_whole and (padded or len(marked) > 2))


def _value(text: pl.Expr, mark: str) -> pl.Expr:
    """The value of cells that fit the grammar."""
    bare = text.str.replace_all(rf"{_CURRENCY}|[{mark}]{_MINUS}+", "")
    negative = bare.str.contains(f"(?:^|[^eE]){_MINUS}|[(]")
    digits = bare.str.replace_all(f"^[^0-9{mark}]+|[^0-9]+$|[^-+eE0-9{mark}]", "").str.replace(",", ".")
    # Moving the exponent gives the float nearest to the decimal, which dividing by 100 does not.
    digits = pl.when(text.str.contains("%")).then(digits + "e-2").otherwise(digits)
    size = digits.cast(pl.Float64, strict=False)
    return pl.when(negative).then(-size).otherwise(size)


def _refuse_mixed_currencies(text: pl.Series, numbers: pl.Series) -> None:
    units = text.filter(numbers).str.extract(_CURRENCY, 0).drop_nulls().unique(maintain_order=True)
    same = {
        "EUR": "€",
        "Euro": "€",
        "GBP": "£",
        "USD": "$",
        "US$": "$",
        "Fr": "CHF",
        "SFr": "CHF",
        "Kr": "kr",
    }
    currencies = [same.get(unit.rstrip("."), unit.rstrip(".")) for unit in units]
    if others := [unit for unit, name in zip(units, currencies, strict=True) if name != currencies[0]]:
        rows = numbers & text.str.contains("|".join(map(re.escape, others)))
        raise Unsettled(f"mixes currencies ({units[0]} and {others[0]})", rows, "Convert them to one.")


def rough(text: pl.Series, decimal: str | None, elsewhere: Callable[[], str | None]) -> Floats:
    """The numbers in a column that nobody may be using, so that doubt about its format is no error."""
    try:
        return parse(text, decimal, lambda: elsewhere() or ".").values
    except Unsettled:
        return np.full(len(text), np.nan)
