"""Sections as HTML: a fragment for a notebook or a report, or a plain page."""

from collections.abc import Sequence
from html import escape

from icselect.output.section import Section, Shown, Table, printable
from icselect.output.wording import NO_MATHEMATICS


def fragment(sections: Sequence[Section]) -> str:
    return f'<div class="icselect {NO_MATHEMATICS}">\n' + "\n".join(map(section_html, sections)) + "\n</div>"


def page(title: str, sections: Sequence[Section]) -> str:
    return (
        '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n<link rel="icon" href="data:,">\n'
        f'<meta name="viewport" content="width=device-width">\n<title>{escape(title)}</title>\n'
        "<style>body{font-family:sans-serif;max-width:60em;margin:auto;padding:1em}td,th{padding:.2em .6em}"
        f"</style>\n{fragment(sections)}\n</html>\n"
    )


def section_html(section: Section) -> str:
    parts = [f"<h4>{escape(printable(section.title))}</h4>"] if section.title else []
    if section.table is not None:
        parts.append(table_html(section.table))
    parts += [f'<p style="max-width:48em">{escape(paragraph)}</p>' for paragraph in section.paragraphs]
    return "\n".join(parts)


def table_html(table: Table) -> str:
    columns = table.typeset().display()
    headings = "".join(_cell("th", column.heading, column) for column in columns)
    cells = [[_cell("td", text, column) for text in column.texts] for column in columns]
    rows = "\n".join(f"<tr>{''.join(row)}</tr>" for row in zip(*cells, strict=True))
    return (
        f'<div style="overflow-x:auto"><table>\n<thead><tr>{headings}</tr></thead>\n'
        f"<tbody>\n{rows}\n</tbody></table></div>"
    )


def _cell(tag: str, text: str, column: Shown) -> str:
    side = "center" if column.centred else "right" if column.numeric else "left"
    return f'<{tag} style="text-align:{side}">{escape(text)}</{tag}>'
