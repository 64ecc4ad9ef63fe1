"""What a tariff and an aggregate share: each joins a frequency to a severity, and has a report of its own."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

from icselect.errors import InputError
from icselect.output.cover import Cover
from icselect.output.details import Details
from icselect.output.document import Document
from icselect.output.record import FORMAT, section_from, strict
from icselect.output.section import Section

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from icselect.output.plots.panels import Plot


@dataclass(frozen=True)
class Part:
    """An account of the frequency or of the severity."""

    role: str
    call: str
    sentences: Sequence[str]  # its rows, and its verdict


class Costing(Document):
    """Sections are kept by key, in the order in which they were first made."""

    kind: ClassVar[str]  # names it in the JSON record
    title: ClassVar[str]
    details: ClassVar[Mapping[str, type[Details]]]
    reservations: ClassVar[Sequence[str]]

    def __init__(
        self, parts: Sequence[Part], call: str, sections: Mapping[str, Section] | None = None
    ) -> None:
        self._parts, self._call, self._sections = parts, call, dict(sections or {})

    @abstractmethod
    def _complete(self, full: bool) -> None:
        """Make the sections that every output has, where the models are at hand."""

    @abstractmethod
    def _plots(self) -> Mapping[str, Plot]:
        """By the key of the section that each follows."""

    @abstractmethod
    def _headline(self) -> list[tuple[str, str, str]]: ...

    def sections(self, full: bool = False) -> list[Section]:
        self._complete(full)
        own = list(self._sections.values())
        verdict = Section("verdict", "Verdict", [part.verdict for part in own if part.verdict])
        parts = [Section(part.role, f"The {part.role}", [part.call, *part.sentences]) for part in self._parts]
        return [*own, verdict, *(parts if full else [])]

    def plot(self, kind: str | None = None) -> Figure:
        """Draw the plot that follows a table, by that table's name; by default the first."""
        from icselect.arguments import one_of
        from icselect.output.plots.canvas import figure

        self._complete(full=True)
        plots = self._plots()
        if not plots:
            raise InputError(f"This {self.kind} has nothing to plot.")
        return figure(plots[next(iter(plots)) if kind is None else one_of("kind", kind, plots)])

    def record(self) -> dict[str, Any]:
        """The JSON record, as a dict."""
        from icselect.output.record import section_record
        from icselect.version import __version__

        self._complete(full=True)
        sections = {key: section_record(section) for key, section in self._sections.items()}
        record = {"format": FORMAT, "kind": self.kind, "call": self._call, "sections": sections}
        return strict(record | {"parts": [asdict(part) for part in self._parts], "version": __version__})

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        sections = {
            key: section_from(key, own, cls.details.get(key, Details))
            for key, own in record["sections"].items()
        }
        parts = [Part(str(p["role"]), str(p["call"]), [*map(str, p["sentences"])]) for p in record["parts"]]
        return cls(parts, str(record["call"]), sections)

    def _needs_models(self, use: str) -> InputError:
        return InputError(f"A saved {self.kind} holds its tables but not its models, so it has no new {use}.")

    def _page(self, cover: Cover) -> str:
        from icselect.output.report.page import Answer, Chapter, Facts, Figures, Points, Report, html
        from icselect.version import __version__

        self._complete(full=True)
        plots = self._plots()

        def chapters() -> Iterator[Chapter]:
            for key, section in self._sections.items():
                untitled = Section(key, "", section.sentences, section.table)
                yield Chapter(section.title, [untitled, *([Figures([plots[key]])] if key in plots else [])])
            yield Chapter("What this does not establish", [Points(self.reservations)])
            calls = [(part.role.capitalize(), part.call) for part in self._parts]
            facts = [*calls, ("Call", self._call), ("Version", f"icselect {__version__}")]
            yield Chapter("Reproducing this", [Facts(facts, code=True)])

        verdict = [section.verdict for section in self._sections.values() if section.verdict]
        units = [f"Amounts are in {cover.units}."] if cover.units else []
        answers = [Answer("The question", cover.question, [])] if cover.question else []
        answers += [Answer("The figures", "", units, self._headline()), Answer("Verdict", "", verdict)]
        answers += [Answer(f"The {part.role}", "", part.sentences) for part in self._parts]
        return html(Report(cover.title or self.title, self._call, cover, answers, list(chapters())))
