"""The words found in columns: levels, yes and no, "unlimited" and "5+"."""

from __future__ import annotations

import re
import unicodedata

import numpy as np
import polars as pl

from icselect.arrays import Flags
from icselect.data.files.cells import Factor, as_written
from icselect.data.files.numerals import MISSING, NO_NUMBER, Parsed, is_number

YES = (
    *("yes", "y", "true", "t", ".true.", "x"),
    *("ja", "j", "wahr", "oui", "vrai", "sí", "si", "sim", "verdadero"),
)
NO = ("no", "n", "false", "f", ".false.", "nein", "nee", "falsch", "non", "faux", "não", "falso")
UNBOUNDED = (
    r"(?i)^\s*(?:unlimited|unltd\.?|unl\.?|no[ _-]?limit|uncapped|none|infinite|∞|"
    r"unbegrenzt|unlimitiert|illimitée?|ilimitad[oa]|sin l[ií]mite)\s*$"
)
_OR_MORE = r"(?i)^\s*(?:>=|≥)|(?:\+|(?:or|and|&) (?:more|over|above|up))\s*$"
_MORE_THAN = r"(?i)^\s*(?:>|more than|over)\s*([0-9]+)\s*$"
_BAND = rf"{_OR_MORE}|^\s*[<>≤]|^\s*[0-9]+\s*[-–]\s*[0-9]+\s*$"
# Labels that could be read as numbers: the open band "50-", the choice "(2)" and the code "PEN1".
_NUMBER_LIKE = r"^\s*(?:(?:[0-9]{1,3}|(?:18|19|20)[0-9]{2})[-–]|\([0-9]\)|[A-Za-z]+[0-9]{1,2})\s*$"
_NARROW = {wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F)}  # full-width letters
# No word is a run of pairs of letters, as the genotype AaBb is, or all vowels or consonants: Aaa, Shh.
_CODE = re.compile(r"(?i)(?:(.)\1)+|[aeiou]+|[b-df-hj-np-tv-xz]+")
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


def are_labels(text: pl.Series) -> bool:
    """Whether most distinct cells only look like amounts, as in the bands 0, 1-, 5-, 10-."""
    if not text.head(1000).str.contains(_NUMBER_LIKE).any():
        return False
    spellings = text.unique().drop_nulls()
    like = spellings.str.contains(_NUMBER_LIKE)
    return len(spellings) <= _FEW_LEVELS and is_number(spellings.filter(~like)).sum() <= min(
        2, like.sum() - 1
    )


def are_spelt_as_codes(text: pl.Series) -> bool:
    """Whether numbers would lose what tells the cells apart: 007, a long identifier, or 1.10 beside 1.1."""
    if text.str.contains(r"^\s*0[0-9]|^\s*[0-9]{16}").any() or are_labels(text):
        return True
    padded = text.filter(text.str.contains(r"\.[0-9]*[1-9]0+$")).unique()
    return padded.str.strip_chars_end("0").is_in(text.implode()).any() if len(padded) else False


def could_be_a_code(cell: str, levels: tuple[str, ...]) -> bool:
    """Whether the levels are all capitals of this cell's length, as NA is among EU, AS and AF."""
    return len(levels) > 1 and all(
        len(level) == len(cell) and re.fullmatch("[A-Z]+", level) for level in levels
    )


def are_codes(text: pl.Series) -> bool:
    """Whether the cells are bare whole numbers, as `astype(str)` makes of a zone or a class."""
    if not _integer_or_missing(text.head(50)).all():
        return False
    spellings = text.unique()
    return _integer_or_missing(spellings).all() and is_number(spellings).any()


def _integer_or_missing(text: pl.Series) -> pl.Series:
    cells = text.drop_nulls().str.strip_chars()
    return cells.str.contains("^-?[0-9]+$") | cells.str.to_lowercase().is_in(NO_NUMBER)


def meant_as_numbers(text: pl.Series, parsed: Parsed) -> bool:
    """Whether a column of numbers and words is numbers with strays, rather than levels such as 1, 2, 3+."""
    numbers = parsed.values[~np.isnan(parsed.values)]
    words = text.filter(parsed.stray).unique()
    if len(np.unique(numbers)) > max(_FEW_LEVELS, len(words)):
        return True
    return len(numbers) > parsed.stray.sum() and not words.str.contains(_BAND).all()


def levels_of(
    text: pl.Series, missing: tuple[str, ...] | None, *, merge: bool
) -> tuple[Factor, list[list[str]]]:
    """The sorted levels of a column of text, and each group of spellings that differ only by case or spaces.

    With `merge`, spaces and the case of words are ignored. A level goes by its commonest spelling.
    """
    counted = text.drop_nulls().rename("text").value_counts().sort("count", "text", descending=[True, False])
    spellings = [spelling for spelling in counted["text"] if not _is_missing(spelling.strip(), missing)]
    alike: dict[str, list[str]] = {}
    for spelling in spellings:
        alike.setdefault(_normal_form(spelling).casefold(), []).append(spelling)
    if merge and {"yes", "no"} & alike.keys() and alike.keys() <= {"yes", "y", "no", "n"}:
        alike = {
            word: [own for own in spellings if own.strip()[0].lower() == word[0]] for word in ("yes", "no")
        }
        groups = list(filter(None, alike.values()))
    elif merge:
        shortest = 3 if any(re.search(r"[^\W\d_]{4}", key) for key in alike) else 4
        groups = [level for group in alike.values() for level in _merged(group, shortest)]
    else:
        groups = [[spelling] for spelling in spellings]
    names = as_written(
        pl.Series([group[0].strip() if merge else group[0] for group in groups], dtype=pl.String)
    )
    named = sorted(zip(names, groups, strict=True))
    code_of = {spelling: code for code, (_, group) in enumerate(named) for spelling in group}
    codes = text.replace_strict(code_of, default=-1, return_dtype=pl.Int64) if code_of else [-1] * len(text)
    factor = Factor(np.array(codes, dtype=np.intp), tuple(name for name, _ in named))
    return factor, [group for group in alike.values() if len(group) > 1]


def _is_missing(cell: str, missing: tuple[str, ...] | None) -> bool:
    if missing is None:
        return cell.lower() in MISSING and cell not in ("Na", "Nan", "Null")  # sodium, and names
    return cell in ("", *missing)


def _merged(alike: list[str], shortest: int) -> list[list[str]]:
    """One level if the spellings differ in words, as North and NORTH do. Codes such as Aa stay apart."""
    if len(alike) == 1:
        return [alike]
    forms: dict[str, list[str]] = {}
    for spelling in alike:
        forms.setdefault(_normal_form(spelling), []).append(spelling)
    words = {
        tuple(word for word in re.findall(rf"\b[^\W\d_]{{{shortest},}}\b", form) if not _CODE.fullmatch(word))
        for form in forms
    }
    plain = all(word in (word.lower(), word.upper(), word.capitalize()) for own in words for word in own)
    return [alike] if plain and len(words) == len(forms) else list(forms.values())


def _normal_form(spelling: str) -> str:
    """Without what typing varies: spaces, the way that a letter is encoded, and a full stop after a word."""
    text = unicodedata.normalize("NFC", " ".join(spelling.split())).translate(_NARROW)
    return text[:-1] if text.endswith(".") and len(text) > 4 and text[-5:-1].isalpha() else text
