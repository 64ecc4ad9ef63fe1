"""The same section of many segments, as one section with a column for the segment."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import replace

from icselect.output.section import Cell, Section, Table


def stack(sections: Mapping[str, Section], shown: int, each: int | None = None) -> Section:
    """`sections` by the segment's name. The table takes `each` rows from every one, and shows `shown`."""
    first = next(iter(sections.values()))
    tables = {name: section.table for name, section in sections.items() if section.table is not None}
    said = {name: [*section.sentences, section.verdict] for name, section in sections.items()}
    shared = set(said[next(iter(said))]).intersection(*said.values())
    own = {
        name: " ".join(text for text in texts if text and text not in shared) for name, texts in said.items()
    }
    sentences = [f"{name}: {text}" for name, text in own.items() if text]
    if len(sentences) > shown:
        sentences[shown:] = [f"Each of the other {len(sentences) - shown:,} has its own in the JSON record."]
    sentences += [text for text in first.sentences if text in shared]
    verdict = first.verdict if first.verdict in shared else ""
    return Section(
        first.key, first.title, sentences, _table(tables, shown, each) if tables else None, verdict
    )


def _table(tables: Mapping[str, Table], shown: int, each: int | None) -> Table:
    parts = list(tables.values())
    columns: dict[str, list[Cell]] = {"segment": []} | {name: [] for part in parts for name in part.columns}
    for segment, table in tables.items():
        rows = len(table) if each is None else min(len(table), each)
        for name, cells in columns.items():
            cells += (
                table.cells(name, rows)
                if name in table.columns
                else [segment if name == "segment" else None] * rows
            )
    return replace(
        parts[0],
        columns=columns,
        labels=parts[0].labels + 1,
        formats={name: spec for part in parts for name, spec in part.formats.items()},
        headings={name: heading for part in parts for name, heading in part.headings.items()},
        hidden=tuple(
            name
            for name in columns
            if all(name in p.hidden or name not in p.columns for p in parts) and name != "segment"
        ),
        shown=shown,
        figures=tuple(dict.fromkeys(name for part in parts for name in part.figures)),
        rules=(),
    )


def segment_name(label: Hashable) -> str:
    return " / ".join(map(str, label)) if isinstance(label, tuple) else str(label)
