"""The order in which to show levels whose spelling misplaces them, as it puts "<25" after "30-35".

Only tables and plots take it. A model's base level and the order of its coefficients follow the spelling.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

# A dash is a minus only where it cannot join two ends, or a word to its number.
_NUMBER = re.compile(r"(?:(?<![\w.\s%])-)?(?:\d+(?:\.\d+)?(?:e\+\d+)?(?:[km]\b)?|\binf\b)")
_GROUPED = re.compile(r"(?<=\d)[,'](?=\d{3}(?!\d))")
_DECIMAL_COMMA = re.compile(r"(?<=\d),(?=\d)")
_BELOW = re.compile(r"^(?:<=?|≤|under|below|less than|up to)\s*|\s*(?:or|and) (?:less|under|fewer|below)$")
_ABOVE = re.compile(r"^(?:>=?|≥|over|above|more than)\s*")
_MULTIPLES = {"k": 1e3, "m": 1e6}
_SCALES = [
    "none, very low, low, medium, moderate, high, very high",
    "small, medium, large",
    "monday, tuesday, wednesday, thursday, friday, saturday, sunday",
    "mon, tue, wed, thu, fri, sat, sun",
    "january, february, march, april, may, june, july, august, september, october, november, december",
    "jan, feb, mar, apr, may, jun, jul, aug, sep, oct, nov, dec",
]


def reading_order(labels: Sequence[Any]) -> list[int]:
    """The labels' places, in the order to show them. Any order but the alphabet's was chosen, and stays."""
    places = list(range(len(labels)))
    if not all(isinstance(label, str) for label in labels) or list(labels) != sorted(labels):
        return places
    texts = [label.strip().lower() for label in labels]
    for scale in (own.split(", ") for own in _SCALES):
        if set(texts) <= set(scale):
            return sorted(places, key=lambda place: scale.index(texts[place]))
    keys = [_band(text) for text in texts]
    numbered = {place: key for place, key in enumerate(keys) if key is not None}
    if len({key[0] for key in numbered.values()}) != 1 or 2 * len(numbered) <= len(labels):
        return places
    return [*sorted(numbered, key=numbered.__getitem__), *(at for at in places if at not in numbered)]


def in_reading_order(labels: Sequence[Any]) -> list[Any]:
    return [labels[place] for place in reading_order(labels)]


def _band(text: str) -> tuple[str, float, int, list[float]] | None:
    """The words before its first number; that number; the side of it that the band is on; the others."""
    side = -1 if _BELOW.search(text) else 1 if _ABOVE.search(text) else 0
    text = _ABOVE.sub("", _BELOW.sub("", text))
    if not text.startswith(("(", "[")):  # in an interval, a comma parts the two ends
        text = _DECIMAL_COMMA.sub(".", _GROUPED.sub("", text))
    if not (found := list(_NUMBER.finditer(text.replace(", ", ",")))):
        return None
    first, *others = (_value(own[0]) for own in found)
    if (
        others
        and found[1][0][-1] in _MULTIPLES
        and first * (unit := _MULTIPLES[found[1][0][-1]]) <= others[0]
    ):
        first *= unit  # "10-20k"
    return re.sub(r"[\W_]", "", text[: found[0].start()]), first, side, others


def _value(text: str) -> float:
    if text[-1] in _MULTIPLES:
        return float(text[:-1]) * _MULTIPLES[text[-1]]
    return float(text)
