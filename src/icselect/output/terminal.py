"""Sections as plain text, within the width of a terminal."""

import shutil
import textwrap
from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import itemgetter

from icselect.output.section import GAP, Section, Shown, Table, printable, total_width

WIDEST_PARAGRAPH = 100


def text(sections: Sequence[Section], width: int | None = None) -> str:
    width = width or max(shutil.get_terminal_size().columns, 40)
    return "\n\n".join(_section(section, width) for section in sections)


def _section(section: Section, width: int) -> str:
    blocks = list(_table(section.table, width)) if section.table is not None else []
    lines = [_wrap(paragraph, width) for paragraph in section.paragraphs]
    body = "\n\n".join([*blocks, "\n".join(lines)] if lines else blocks)
    title = _wrap(printable(section.title), width)
    return f"{title}\n{'=' * max(map(len, title.splitlines()))}\n{body}" if title else body


def _wrap(paragraph: str, width: int) -> str:
    return textwrap.fill(paragraph, min(width, WIDEST_PARAGRAPH), break_on_hyphens=False)


def _table(table: Table, width: int) -> Iterator[str]:
    """The table, continued below itself where its columns do not fit side by side."""
    kept = table.essential if total_width(table.display(width)) > width else ()  # it is continued anyway
    columns = table.display(width, kept)
    labels = columns[: table.labels]
    # Long names go on lines of their own, rather than crowd the numbers out.
    apart = total_width(columns) > width and total_width(labels) > width // 2
    margin = labels
    if apart:
        inner = labels[1:] if total_width(labels[1:]) <= width // 3 else []
        labels = labels[: len(labels) - len(inner)]
        columns = table.display(width + total_width(labels), kept)
        margin = [Shown("", [""] * len(labels[0].texts), False), *inner]
    block: list[Shown] = []
    above = labels if apart else []
    for run in _runs(columns[table.labels :], width - total_width(margin) - GAP):
        if block and total_width([*margin, *block, *run]) > width:
            yield _block(above, [*margin, *block], table.rules)
            block = []
        block += run
    yield _block(above, [*margin, *block], table.rules)


def _runs(columns: list[Shown], room: int) -> list[list[Shown]]:
    """The ends of an interval stay together. So does a repeated heading, such as a second "2.5%", with the
    column before it, where there is room."""
    runs: list[list[Shown]] = []
    for place, column in enumerate(columns):
        repeated = any(column.heading == earlier.heading for earlier in columns[:place])
        if runs and (column.ends_interval or (repeated and total_width([*runs[-1], column]) <= room)):
            runs[-1].append(column)
        else:
            runs.append([column])
    return runs


def _block(above: list[Shown], columns: list[Shown], rules: Sequence[int]) -> str:
    """The labels in `above` stand on a line of their own, once for each run of rows that they name."""
    lines = _lines(columns)
    if not above:
        for row in sorted(rules, reverse=True):
            lines.insert(row + 1, "-" * total_width(columns))
        return "\n".join(lines)
    named = lines[:1]
    for name, run in groupby(zip(_lines(above)[1:], lines[1:], strict=True), key=itemgetter(0)):
        named += [name, *(row for _, row in run)]
    return "\n".join(named)


def _lines(columns: list[Shown]) -> list[str]:
    padded = []
    for column in columns:
        pad, width = str.rjust if column.numeric else str.ljust, column.width
        texts = (column.heading, *column.texts)
        padded.append([_centred(text, width) if column.centred else pad(text, width) for text in texts])
    return [(" " * GAP).join(row).rstrip() for row in zip(*padded, strict=True)]


def _centred(text: str, width: int) -> str:
    """Stars hang to the right, where there is room."""
    number = text.rstrip("*")
    return (" " * min((width - len(number) + 1) // 2, width - len(text)) + text).ljust(width)
