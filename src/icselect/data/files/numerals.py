"""Numbers as people write them. A column's format is settled from all of its cells."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import polars as pl

from icselect.arrays import Flags, Floats
from icselect.data.files.shapes import Shapes

MISSING = ("", "na", "n/a", "#n/a", "#na", "<na>", "nan", "null", "\\n", ".", "n.a.", "#nv", "(blank)")
# In a column of levels these may be levels.
NO_NUMBER = (*MISSING, "-", "--", "–", "—", "?", "..", "n.a", "none", "missing", "k.a.", "n/d", "n.d.")

_CODES = (
    "USD|EUR|GBP|CHF|CAD|AUD|NZD|JPY|CNY|RMB|HKD|SGD|INR|KRW|SEK|NOK|DKK|ISK|PLN|CZK|HUF|RON|TRY|RUB|ZAR|BRL|"
    "MXN|CLP|COP|PEN|ARS|ILS|AED|SAR|MYR|THB|IDR|PHP|NGN|KES"
)
_CURRENCY = rf"(?:[A-Z]{{0,3}}[$€£¥₹₩₽₺₪₦₱฿]|{_CODES}|[kK]r\.?|S?Fr\.?|Rs\.?|S/\.?|zł|Kč|Ft|Euro)"
_SAME_CURRENCY = {"EUR": "€", "Euro": "€", "GBP": "£", "USD": "$", "US$": "$", "Kr": "kr"}
_SAME_CURRENCY |= {"Fr": "CHF", "SFr": "CHF"}
_LONG = 20_000  # cells from which it pays to read a column by its shapes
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
RULE = "[-–=]+"  # a line under the header, or no unit
UNIT = re.compile(rf"(?:in )?(?:{_CURRENCY}|%|years|days|count|number)|[(\[][^0-9]*[)\]]|{RULE}")
_DASH_BEHIND = f"[0-9]{_MINUS}[^0-9]*$"
_PROVES_MARK = rf"[.][0-9]{{3}},|,[0-9]{{3}}[.]|{_CURRENCY}"  # no code, date or list is written so
_ANY_NUMBER = f"{NUMBER['.']}|{NUMBER[',']}"


class AmbiguousNumbers(Exception):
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


def marks_in(columns: Iterable[pl.Series]) -> tuple[set[str], set[str]]:
    """The decimal marks that some cell can only be read with, and those that an amount proves."""
    shown, proved = set[str](), set[str]()
    for text in columns:
        for mark, cells in _evidence(text.str.strip_chars())[0].items():
            if cells.any():
                shown.add(mark)
            if text.filter(cells).str.contains(_PROVES_MARK).any():
                proved.add(mark)
    return shown, proved


def parse(text: pl.Series, decimal: str | None, elsewhere: Callable[[], str | None]) -> Parsed:
    """Read a column of text. `elsewhere` is asked for the decimal mark only if the cells leave it open."""
    if len(text) > _LONG:
        shapes = Shapes(text)
        with suppress(AmbiguousNumbers):  # which is raised again below, with every row that shows it
            rest = _parse_each(text.filter(shapes.unread), decimal, elsewhere)
            return Parsed(*shapes.complete(rest.values, rest.stray))
    return _parse_each(text, decimal, elsewhere)


def _parse_each(text: pl.Series, decimal: str | None, elsewhere: Callable[[], str | None]) -> Parsed:
    text = text.str.strip_chars()
    if (plain := _plain(text, decimal)) is not None:
        return Parsed(plain.to_numpy(writable=True), np.zeros(len(text), dtype=bool))
    mark = decimal or decimal_mark(text, elsewhere)
    formatted = text.str.contains(NUMBER[mark]) & ~text.str.contains(_SCIENTIFIC)
    _refuse_mixed_units(text, formatted)
    values = pl.select(
        pl.when(formatted)
        .then(_value(pl.lit(text), mark))
        .when(text.str.contains(_ZERO_DASH))
        .then(0.0)
        .when(text.str.contains(f"{_SCIENTIFIC}|^[^.]*$"))
        .then(text.cast(pl.Float64, strict=False))
    ).to_series()
    _refuse_open_bands(values, formatted & text.str.contains(_DASH_BEHIND))
    stray = values.is_null() & ~text.str.to_lowercase().is_in(NO_NUMBER)
    return Parsed(values.to_numpy(writable=True), stray.fill_null(False).to_numpy())


def _plain(text: pl.Series, decimal: str | None) -> pl.Series | None:
    """The values of a column of bare digits and one decimal mark, if they have only one reading."""
    mark = decimal or ("," if text.str.contains(",", literal=True).any() else ".")
    if mark == "," and text.str.contains(".", literal=True).any():
        return None
    pointed = text if mark == "." else text.str.replace(",", ".", literal=True)
    values = pointed.cast(pl.Float64, strict=False)
    if not text.filter(values.is_null()).drop_nulls().str.to_lowercase().is_in(NO_NUMBER).all():
        return None
    if decimal is None:
        marked = pointed.filter(pointed.str.contains(".", literal=True) & values.is_not_null())
        # An exponent is no evidence for the mark of the other cells.
        marked = marked.filter(~marked.str.contains("[eE]")).head(1000)
        if len(marked) and marked.str.contains(_EITHER_WAY).all():
            return None
    return values


def _evidence(text: pl.Series) -> tuple[dict[str, pl.Series], pl.Series, pl.Series]:
    """The cells that only one mark can read, those that the two read differently, and all the numbers."""
    point, comma = text.str.contains(NUMBER["."]), text.str.contains(NUMBER[","])
    telling = text.str.contains("[0-9][.,]|^[^a-zA-Z/]*[.,]") & ~text.str.contains(_SCIENTIFIC)
    only = {".": point & ~comma & telling, ",": comma & ~point & telling}
    return only, point & comma & telling, point | comma


def decimal_mark(text: pl.Series, elsewhere: Callable[[], str | None]) -> str:
    """The decimal mark of a column."""
    only, either, numbers = _evidence(text)
    if only["."].any() and only[","].any():
        rarer = min(only.values(), key=lambda cells: cells.sum())
        advice = "Write its numbers one way: `decimal` sets one mark for all of them."
        raise AmbiguousNumbers("mixes decimal points and decimal commas", rarer, advice)
    for mark, cells in only.items():
        if cells.any():
            return mark
    if not either.any():
        return "."
    mark_elsewhere = elsewhere()
    if mark_elsewhere is None or _look_like_thousands(text, either, numbers, mark_elsewhere):
        advice = 'Say which mark is the decimal one: decimal="." or decimal=",".'
        raise AmbiguousNumbers(
            "is ambiguous, as its separator could mark decimals or thousands", either, advice
        )
    return mark_elsewhere


def _look_like_thousands(text: pl.Series, either: pl.Series, numbers: pl.Series, mark: str) -> bool:
    """Whether cells that the file would make decimals are money, stand beside 950, or all end in a zero."""
    marked = text.filter(either & text.str.contains(mark, literal=True))
    beside_whole = text.filter(numbers).str.contains("^[^.,]*$").any()
    padded = marked.str.contains(f"[{mark}][0-9]{{2}}0").all()
    return len(marked) > 0 and (marked.str.contains(_CURRENCY).any() or beside_whole or padded)


def refuse_lists(text: pl.Series) -> None:
    if (lists := text.str.contains(r"^\s*[0-9]+,[0-9]{1,2}\s*$")).any():
        advice = 'For categories, write C(...) around the name. For numbers, give decimal=",".'
        raise AmbiguousNumbers("is ambiguous, as the file has decimal points elsewhere", lists, advice)


def _refuse_open_bands(values: pl.Series, dashed: pl.Series) -> None:
    """A dash behind is a minus only beside several amounts without one, and not just in the largest."""
    behind, others = -values.filter(dashed), values.filter(~dashed).drop_nulls()
    several = others.n_unique() > min(behind.n_unique(), 4)
    if len(behind) and not (several and (others > behind.min()).any()):
        advice = "For bands, write C(...) around the name. For negative numbers, put the minus in front."
        raise AmbiguousNumbers("has a dash behind numbers, for a minus or an open band", dashed, advice)


def _value(text: pl.Expr, mark: str) -> pl.Expr:
    """The value of cells that fit the grammar."""
    bare = text.str.replace_all(rf"{_CURRENCY}|[{mark}]{_MINUS}+", "")
    negative = bare.str.contains(f"(?:^|[^eE]){_MINUS}|[(]")
    digits = bare.str.replace_all(f"^[^0-9{mark}]+|[^0-9]+$|[^-+eE0-9{mark}]", "").str.replace(",", ".")
    # Moving the exponent gives the float nearest to the decimal, which dividing by 100 does not.
    digits = pl.when(text.str.contains("%")).then(digits + "e-2").otherwise(digits)
    size = digits.cast(pl.Float64, strict=False)
    return pl.when(negative).then(-size).otherwise(size)


def _refuse_mixed_units(text: pl.Series, numbers: pl.Series) -> None:
    if (percent := numbers & text.str.contains("%", literal=True)).any():
        bare = numbers & ~percent & text.str.contains("^[^0-9.,]*(?:[2-9]|1[0-9])")
        if bare.any():
            raise AmbiguousNumbers("mixes percentages and bare numbers", bare, "Give every one its % sign.")
    units = text.filter(numbers).str.extract(_CURRENCY, 0).drop_nulls().unique(maintain_order=True)
    currencies = [_SAME_CURRENCY.get(unit.rstrip("."), unit.rstrip(".")) for unit in units]
    if others := [unit for unit, name in zip(units, currencies, strict=True) if name != currencies[0]]:
        rows = numbers & text.str.contains("|".join(map(re.escape, others)))
        raise AmbiguousNumbers(f"mixes currencies ({units[0]} and {others[0]})", rows, "Convert them to one.")


def parse_leniently(text: pl.Series, decimal: str | None, elsewhere: Callable[[], str | None]) -> Floats:
    """The numbers in a column that nobody may be using, so that doubt about its format is no error."""
    if decimal != "," and not text.head(200).str.contains(f"{_EITHER_WAY}|,").any():
        plain = text.cast(pl.Float64, strict=False)
        if not text.filter(plain.is_null()).str.contains("[0-9]").any():
            return plain.to_numpy()
    try:
        return parse(text, decimal, lambda: elsewhere() or ".").values
    except AmbiguousNumbers:
        return np.full(len(text), np.nan)
