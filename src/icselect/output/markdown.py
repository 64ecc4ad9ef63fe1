"""Sections as GitHub-flavoured Markdown."""

import re
from collections.abc import Iterable, Sequence

from icselect.output.section import Section, Table, printable

# An underscore between letters or digits has no meaning in Markdown, so family names stay as they are.
_MARKUP = re.compile(r"[\\`*\[\]|$~#]|(?<![^\W_])_|_(?![^\W_])|^[-+=]|(?<=^\d)[.)](?= )")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})


def markdown(sections: Sequence[Section]) -> str:
    blocks = []
    for section in sections:
        if section.title:
            blocks.append(f"## {_escape(printable(section.title))}")
        if section.table is not None:
            blocks.append(_table(section.table))
        blocks += map(_escape, section.paragraphs)
    return "\n\n".join(blocks) + "\n"


def _escape(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", text).translate(_ENTITIES)


def _number(text: str) -> str:
    return text.replace("*", r"\*").translate(_ENTITIES)


def _table(table: Table) -> str:
    columns = table.typeset().display()
    cells = [map(_number if column.numeric else _escape, column.texts) for column in columns]
    return "\n".join(
        [
            _row(_escape(column.heading) for column in columns),
            _row(":---:" if own.centred else "---:" if own.numeric else ":---" for own in columns),
            *map(_row, zip(*cells, strict=True)),
        ]
    )


def _row(cells: Iterable[str]) -> str:
    return "| " + " | ".join(cells) + " |"
