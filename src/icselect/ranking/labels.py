"""Short labels for models with long names, and the key that says what each stands for."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from icselect.output import wording
from icselect.output.section import Section, Table

if TYPE_CHECKING:
    from icselect.ranking.fits.fit import Fit

_LONGEST_LEADER, _LONGEST_SHOWN = 40, 60  # characters in the name of a leading model, and of any other
_LEADERS, _SHOWN = 3, 40
_MOST_CHANGES = 4  # terms that are named in a difference
_NUMBER = re.compile(r"\b(?:M|Model )\d+\b")


class ModelLabels:
    """M1, M2 and so on, in order. One formula under several families has one number: "gamma M1".

    They are for readers only. DataFrames, JSON, CSV and Excel keep the names.
    """

    def __init__(self, fits: Sequence[Fit], longest: int | None = None) -> None:
        """By default names are long where the leaders' are. With `longest`, where any is longer."""
        self._labels: dict[str, str] = {}
        self._key: dict[str, str] = {}  # by number
        lengths, longest = [len(fit.name) for fit in fits[:_SHOWN]], longest or _LONGEST_LEADER
        leaders = lengths if longest < _LONGEST_LEADER else lengths[:_LEADERS]
        if max(leaders, default=0) <= longest and max(lengths, default=0) <= _LONGEST_SHOWN:
            return
        several = len({fit.family for fit in fits}) > 1
        letter = (
            "M"
            if not any(re.search(r"\bM\d+\b", " ".join((fit.name, *fit.terms))) for fit in fits)
            else "Model "
        )
        numbers: dict[str, str] = {}
        for fit in fits:
            prefix = f"{fit.family} ("
            by_family = several and fit.name.startswith(prefix) and fit.name.endswith(")")
            text = fit.name[len(prefix) : -1] if by_family else fit.name
            if text != fit.family and (by_family or not several or len(text) > longest):
                number = numbers.setdefault(text, f"{letter}{len(numbers) + 1}")
                self._key[number] = text
                self._labels[fit.name] = f"{fit.family} {number}" if by_family else number

    def __bool__(self) -> bool:
        return bool(self._labels)

    def __getitem__(self, name: str) -> str:
        return self._labels.get(name, name)

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        """A name where it is whole, and not the start of a longer formula."""
        names = "|".join(map(re.escape, sorted(self._labels, key=len, reverse=True)))
        return re.compile(rf"(?<!\w)(?:{names})(?!\w|:\w| [-+*] )")

    def shortened(self, text: str) -> str:
        return self._pattern.sub(lambda name: self._labels[name[0]], text) if self else text

    def in_section(self, section: Section) -> Section:
        if not self:
            return section
        return replace(
            section,
            title=self.shortened(section.title),
            sentences=list(map(self.shortened, section.sentences)),
            table=None if section.table is None else self._in_table(section.table),
        )

    def _in_table(self, table: Table) -> Table:
        columns = dict(table.columns)
        for name in table.columns:
            if isinstance(table.cells(name, 1)[0] if len(table) else None, str):
                columns[name] = [self[own] if isinstance(own, str) else own for own in table.cells(name)]
        headings = {name: self[table.headings.get(name, name)] for name in columns}
        return replace(table, columns=columns, headings=headings)

    def key(self, texts: Iterable[str]) -> list[str]:
        """A line for each label that these texts use, in order."""
        used = set(_NUMBER.findall("\n".join(texts))) if self else set()
        return [f"{number}: {text}" for number, text in self._key.items() if number in used]

    def key_to(self, sections: Iterable[Section]) -> list[str]:
        return self.key(text for section in sections for text in _texts(section)) if self else []


def _texts(section: Section) -> Iterator[str]:
    yield from (section.title, *section.sentences)
    if section.table is not None:
        for column in section.table.display():
            yield from (column.heading, *column.texts)


def difference(fit: Fit, other: Fit) -> str:
    """How a model's terms differ from the other's, as in "drops age and adds region"; empty if they don't."""
    if fit.family is None or other.family is None:
        return ""
    changes = {
        "drops": [term for term in other.terms if term not in fit.terms],
        "adds": [term for term in fit.terms if term not in other.terms],
    }
    said = [f"{verb} {wording.listed(terms, _MOST_CHANGES)}" for verb, terms in changes.items() if terms]
    return (", and " if sum(map(len, changes.values())) > 2 else " and ").join(said)
