"""A report as chapters of plain text, tables and plots, and its HTML. The template escapes all text."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from jinja2 import Environment, PackageLoader, StrictUndefined

from icselect.output.cover import Cover
from icselect.output.plots import canvas, marks
from icselect.output.plots.panels import POINTS, WIDTH, Panel, Plot
from icselect.output.section import Section, Shown, Table, printable, total_width
from icselect.progress import track

# These keep the page small. JSON and Excel hold every row.
_MOST_CELLS = 3000
_MOST_CHARACTERS = 30_000  # in one table, or in one section's paragraphs
_LONG_TABLE, _FOLDED_ROWS = 20, 12  # a table with more rows than the first shows the second, until opened
_HALF_PAGE = 50  # characters
_OPTION_NAMES = re.compile(r"`([a-z_]+)`")  # as sentences quote them


@dataclass(frozen=True)
class Facts:
    """Terms and what each stands for."""

    pairs: Sequence[tuple[str, str]]
    code: bool = False
    shown: int | None = None  # of a key, whose terms are short: the rest fold away


@dataclass(frozen=True)
class Quotation:
    """Text to be copied out whole."""

    text: str


@dataclass(frozen=True)
class Points:
    items: Sequence[str]


@dataclass(frozen=True)
class Figures:
    """Plots that belong together. Those of one panel stand side by side, or `beside` a narrow table."""

    plots: Sequence[Plot]
    beside: Section | None = None


Block = Section | Quotation | Facts | Points | Figures


@dataclass(frozen=True)
class Chapter:
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Answer:
    """One part of the first page."""

    topic: str
    short: str
    paragraphs: Sequence[str]
    figures: Sequence[tuple[str, str, str]] = ()  # a name, its value, and a remark
    points: Sequence[str] = ()


@dataclass(frozen=True)
class Report:
    title: str
    subtitle: str
    cover: Cover
    answers: Sequence[Answer]
    chapters: Sequence[Chapter]
    key: Sequence[str] = ()  # to the labels on the first page

    def panels(self) -> Iterator[Panel]:
        for chapter in self.chapters:
            for block in chapter.blocks:
                if isinstance(block, Figures):
                    for plot in block.plots:
                        yield from plot.panels


def illustrated(section: Section, plots: Sequence[Plot]) -> list[Block]:
    narrow = section.table is not None and total_width(section.table.display()) <= _HALF_PAGE
    if narrow and sum(len(plot.panels) for plot in plots) == 1:
        return [Figures(plots, beside=section)]
    return [section, Figures(plots)]


def html(report: Report) -> str:
    panels, drawings = list(report.panels()), {}
    with track("Drawing", total=len(panels)) as advance:
        for place, panel in enumerate(panels):
            drawings[panel] = canvas.svg(panel, f"panel {place}")
            advance(1)
    environment = Environment(
        loader=PackageLoader("icselect.output.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("page.html").render(
        report=report,
        drawings=drawings,
        view_box=lambda panel: f"0 0 {POINTS * WIDTH:g} {POINTS * panel.height:g}",
        kind=lambda block: type(block).__name__,
        bounded=_bounded,
        body=_body,
        label=marks.label,
        folded_from=_folded_from,
        option_names=_OPTION_NAMES,
        figure_number=itertools.count(1).__next__,
    )


def _bounded(section: Section) -> Section:
    """As much of it as the page has room for."""
    sentences = list(section.sentences[: _fitting(map(len, section.sentences))])
    if left_out := len(section.sentences) - len(sentences):
        sentences.append(f"The JSON record has {left_out:,} more of these notes.")
    table = section.table
    if table is not None:
        rows = min(table.shown or len(table), _MOST_CELLS // len(table.columns.keys() - table.hidden) + 1)
        texts = zip(*(column.texts for column in replace(table, shown=rows).display()), strict=True)
        table = replace(table.typeset(), shown=_fitting(sum(map(len, row)) for row in texts))
    return replace(section, sentences=sentences, table=table)


def _fitting(lengths: Iterator[int]) -> int:
    return max(1, sum(total <= _MOST_CHARACTERS for total in itertools.accumulate(lengths)))


def _folded_from(table: Table) -> int | None:
    """The first row that is folded away: one that starts a group, where there is one in reach.

    A table with a foot, under a rule, is read as a whole.
    """
    starts = [starts for starts, _ in _body(table)]
    if len(starts) <= _LONG_TABLE or table.rules:
        return None
    return next((place for place in range(_FOLDED_ROWS, _LONG_TABLE) if starts[place]), _FOLDED_ROWS)


def _body(table: Table) -> Iterator[tuple[bool, list[tuple[str, Shown]]]]:
    """Each row: whether it starts a group, and its cells with their columns.

    Where several columns name a row, the outer names are written once for their group.
    """
    columns = table.display()
    grouped = any(name not in table.hidden for name in list(table.columns)[: table.labels - 1])
    for place, row in enumerate(table.outer_labels_once(columns)):
        cells = list(zip(row, columns, strict=True))
        yield (grouped and bool(row[0])) or place in table.rules, cells
