"""A report as chapters of plain text, tables and plots, and its HTML. The template escapes all text."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from jinja2 import Environment, PackageLoader, StrictUndefined

from icselect.output.plots import canvas
from icselect.output.plots.panels import POINTS, WIDTH, Panel, Plot
from icselect.output.section import Section, Table, printable, total_width
from icselect.progress import track

# These keep the page small. JSON and Excel hold every row.
_MOST_CELLS = 3000
_MOST_CHARACTERS = 30_000  # in one table, or in one section's paragraphs
_HALF_PAGE = 50  # characters
_OPTION_NAMES = re.compile(r"`([a-z_]+)`")  # as sentences quote them


@dataclass(frozen=True)
class Facts:
    """Terms and what each stands for."""

    pairs: Sequence[tuple[str, str]]
    code: bool = False


@dataclass(frozen=True)
class Points:
    items: Sequence[str]


@dataclass(frozen=True)
class Figures:
    """Plots that belong together. Those of one panel stand side by side, or `beside` a narrow table."""

    plots: Sequence[Plot]
    beside: Section | None = None


Block = Section | Facts | Points | Figures


@dataclass(frozen=True)
class Chapter:
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Report:
    title: str
    subtitle: str
    headline: Sequence[tuple[str, str, str]]  # a name, its value, and a remark
    verdict: Sequence[str]
    chapters: Sequence[Chapter]

    def panels(self) -> Iterator[Panel]:
        for chapter in self.chapters:
            for block in chapter.blocks:
                for plot in block.plots if isinstance(block, Figures) else ():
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


def _body(table: Table) -> Iterator[tuple[bool, list[tuple[str, bool]]]]:
    """Each row: whether it starts a group, and its cells with whether they are numbers.

    Where several columns name a row, the outer names are written once for their group.
    """
    columns = table.display()
    grouped = any(name not in table.hidden for name in list(table.columns)[: table.labels - 1])
    for place, row in enumerate(table.outer_labels_once(columns)):
        cells = [(text, column.numeric) for text, column in zip(row, columns, strict=True)]
        yield (grouped and bool(row[0])) or place in table.rules, cells
