"""The words found in columns: levels, yes and no, "unlimited" and "5+"."""

from __future__ import annotations

import unicodedata

import numpy as np
import polars as pl

from icselect.arrays import Flags
from icselect.data.files.cells import Factor, as_typed
from icselect.data.files.numerals import MISSING, NO_NUMBER, Parsed, is_number

YES = (
    "yes",
    "y",
    "true",
    "t",
    ".true.",
    "x",
    "ja",
    "j",
    "wahr",
    "oui",
    "vrai",
    "sí",
    "si",
    "sim",
    "verdadero",
)
NO = ("no", "n", "false", "f", ".false.", "nein", "nee", "falsch", "non", "faux", "não", "falso")
UNBOUNDED = (
    r"(?i)^\s*(?:unlimited|unltd\.?|unl\.?|no[ _-]?limit|uncapped|none|infinite|∞|"
    r"unbegrenzt|unlimitiert|illimitée?|ilimitad[oa]|sin l[ií]mite)\s*$"
)
_OR_MORE = r"(?i)^\s*(?:>=|≥)|(?:\+|(?:or|and|&) (?:more|over|above|up))\s*$"
_MORE_THAN = r"(?i)^\s*(?:>|more than|over)\s*([0-9]+)\s*$"
_BAND = rf"{_OR_MORE}|^\s*[<>≤]|^\s*[0-9]+\s*[-–]\s*[0-9]+\s*$"
_FEW_LEVELS = 30


def open_ended(text: pl.Series) -> tuple[pl.Series, Flags]:
    """Counts with "5+" and ">4" written as "5", and the rows where that was done."""
    exceeded = text.str.extract(_MORE_THAN).cast(pl.Int64, strict=False)
    flags = text.str.contains(_OR_MORE) & text.str.contains("[0-9]")
    bare = pl.when(flags).then(text.str.replace_all(_OR_MORE, "")).otherwise(text)
    counts = pl.select(pl.coalesce((exceeded + 1).cast(pl.String), bare)).to_series()
    return counts, (flags | exceeded.is_not_null()).fill_null(False).to_numpy()


def yes_no_as_digits(text: pl.Series) -> pl.Series:
    digits = dict.fromkeys(YES, "1") | dict.fromkeys(NO, "0")
    return text.str.strip_chars().str.to_lowercase().replace_strict(digits, default=text)


def is_logical(text: pl.Series) -> bool:
    """Whether the column is TRUE and FALSE, which is how a file holds booleans."""
    spellings = text.unique().drop_nulls().str.strip_chars().str.to_lowercase()
    return bool(spellings.is_in(["true", "false", *MISSING]).all())


def holds_no_number(text: pl.Series) -> bool:
    """A quick way to tell a column of words, which looks at each distinct cell once."""
    return not is_number(text.head(50)).any() and not is_number(text.unique()).any()


def are_codes(text: pl.Series) -> bool:
    """Whether the cells are bare whole numbers, as `astype(str)` makes of a zone or a class."""
    if not _whole_or_missing(text.head(50)).all():
        return False
    spellings = text.unique()
    return _whole_or_missing(spellings).all() and is_number(spellings).any()


def _whole_or_missing(text: pl.Series) -> pl.Series:
    cells = text.drop_nulls().str.strip_chars()
    return cells.str.contains("^-?[0-9]+$") | cells.str.to_lowercase().is_in(NO_NUMBER)


def meant_as_numbers(text: pl.Series, parsed: Parsed) -> bool:
    """Whether a column of numbers and words is numbers with strays, rather than levels such as 1, 2, 3+."""
    numbers = parsed.values[~np.isnan(parsed.values)]
    words = text.filter(parsed.stray).unique()
    if len(np.unique(numbers)) > max(_FEW_LEVELS, len(words)):
        return True
    return len(numbers) > parsed.stray.sum() and not words.str.contains(_BAND).all()


def levels_of(text: pl.Series, *, typed: bool) -> tuple[Factor, list[list[str]]]:
    """The sorted levels of a column of text, and each group of spellings that became one level."""
    spellings = (
        text.drop_nulls().rename("text").value_counts().sort("count", "text", descending=[True, False])
    )
    keys = {spelling: _key(spelling) for spelling in spellings["text"]}
    absent = ("",) if typed else MISSING
    if all(key in (*YES, *NO, *NO_NUMBER) for key in keys.values()) and {"yes", "no"} & set(keys.values()):
        keys = {old: "yes" if key in YES else "no" if key in NO else key for old, key in keys.items()}
    groups: dict[str, list[str]] = {}
    for spelling, key in keys.items():
        if key not in absent:
            groups.setdefault(key, []).append(spelling)
    # A level goes by its commonest spelling.
    names = as_typed(pl.Series([group[0] for group in groups.values()], dtype=pl.String))
    named = sorted(zip(names, groups.values(), strict=True))
    code_of = {spelling: code for code, (_, group) in enumerate(named) for spelling in group}
    codes = text.replace_strict(code_of, default=-1, return_dtype=pl.Int64) if code_of else [-1] * len(text)
    factor = Factor(np.array(codes, dtype=np.intp), tuple(name for name, _ in named))
    return factor, [group for _, group in named if len(group) > 1]


def _key(spelling: str) -> str:
    return unicodedata.normalize("NFC", " ".join(spelling.split())).casefold()
