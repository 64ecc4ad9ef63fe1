"""Sections as a Word document. Its tables are real ones, ruled as journals rule them."""

from __future__ import annotations

import io
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from icselect import limits
from icselect.errors import InputError
from icselect.output.section import Section, Shown, Table, printable

CHARACTERS_ACROSS = 90
_MOST_COLUMNS = 63  # that Word allows
_ROWS_KEPT_TOGETHER = 40  # a longer table may run over the page, and repeats its headings there
_FONT = "Times New Roman"
# In points.
_MARGIN, _TEXT_WIDTH = 64, 467  # which suit both A4 and Letter
_TABLE_TEXT, _NOTE_TEXT, _BODY_TEXT, _SMALLEST_TEXT = 9, 9, 11, 6
_CHARACTER, _PADDING = 5.9, 16  # room for a wider font, where that one is missing
_HEAVY_RULE, _LIGHT_RULE = 8, 4  # in eighths of a point


def document(sections: Sequence[Section]) -> bytes:
    import docx

    file = docx.Document()
    _set_up(file)
    for section in sections:
        if section.title:
            file.add_heading(printable(section.title), level=2)
        if section.table is not None:
            _add_table(file, section.table.typeset())
        for paragraph in section.paragraphs:
            file.add_paragraph(paragraph, "Normal" if section.table is None else "Table Note")
    if file.tables and not sections[-1].paragraphs:
        file.add_paragraph()  # Word needs one after a table
    content = io.BytesIO()
    file.save(content)
    return content.getvalue()


def _set_up(file: Any) -> None:
    """Named styles, so that a journal's template can restyle every table at once."""
    from docx.enum.style import WD_STYLE_TYPE
    from docx.shared import Pt, RGBColor

    properties = file.core_properties
    properties.author = properties.comments = properties.last_modified_by = ""
    properties.created = properties.modified = datetime.now(UTC)
    page, styles = file.sections[0], file.styles
    page.left_margin = page.right_margin = Pt(_MARGIN)
    styles["Normal"].font.name, styles["Normal"].font.size = _FONT, Pt(_BODY_TEXT)
    heading = styles["Heading 2"]
    heading.element.rPr.remove(heading.element.rPr.rFonts)  # the theme's font, in place of the body's
    heading.font.color.rgb, heading.font.size = RGBColor(0, 0, 0), Pt(_BODY_TEXT + 1)
    heading.paragraph_format.space_before, heading.paragraph_format.space_after = Pt(16), Pt(6)
    for name, size, space in (("Table Text", _TABLE_TEXT, 1.5), ("Table Note", _NOTE_TEXT, 3)):
        style = styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH)
        style.base_style, style.font.size = styles["Normal"], Pt(size)
        style.paragraph_format.space_before = style.paragraph_format.space_after = Pt(space)
        style.paragraph_format.line_spacing = 1


def _add_table(file: Any, table: Table) -> None:
    from docx.enum.text import WD_ALIGN_PARAGRAPH
    from docx.oxml import OxmlElement
    from docx.shared import Pt

    limits.WORD_CELLS.check(min(table.shown or len(table), len(table)) * len(table.columns))
    columns = table.display(CHARACTERS_ACROSS)
    if len(columns) > _MOST_COLUMNS:
        raise InputError(
            f"A table has {len(columns):,} columns, and Word holds {_MOST_COLUMNS}. Save it as Excel or CSV."
        )
    texts = [tuple(column.heading for column in columns), *table.outer_labels_once(columns)]
    grid = file.add_table(0, len(columns))
    grid.autofit = False
    widths, scale = _widths(columns)
    for own, width in zip(grid.columns, widths, strict=True):
        own.width = Pt(width)
    style = file.styles["Table Text"].style_id
    rules = {0: _HEAVY_RULE, 1: _LIGHT_RULE} | {row + 1: _LIGHT_RULE for row in table.rules}
    for place, line in enumerate(texts):
        row, last = grid.add_row(), place == len(texts) - 1
        for cell, text, column in zip(row.cells, line, columns, strict=True):
            paragraph = cell.paragraphs[0]
            paragraph._p.style = style  # `paragraph.style` would search the styles again for each cell
            run = paragraph.add_run(text.replace("-", "−") if column.numeric and place else text)
            if scale < 1:
                run.font.size = Pt(max(round(2 * _TABLE_TEXT * scale) / 2, _SMALLEST_TEXT))
            if column.numeric:
                paragraph.alignment = (
                    WD_ALIGN_PARAGRAPH.CENTER if column.centred else WD_ALIGN_PARAGRAPH.RIGHT
                )
            if len(texts) <= _ROWS_KEPT_TOGETHER and not last:
                paragraph.paragraph_format.keep_with_next = True
            _rule(cell, top=rules.get(place), bottom=_HEAVY_RULE if last else None)
    grid.rows[0]._tr.get_or_add_trPr().append(OxmlElement("w:tblHeader"))


def _widths(columns: Sequence[Shown]) -> tuple[list[float], float]:
    """Numbers keep their room. Names and headings share what is left, and wrap. If nothing is left, the
    type is scaled down by the factor that is given."""
    wanted = [_CHARACTER * column.width + _PADDING for column in columns]
    if sum(wanted) <= _TEXT_WIDTH:
        return wanted, 1.0
    words = [[*own.heading.split(), *(own.texts if own.numeric else ())] for own in columns]
    least = [_CHARACTER * min(max(map(len, own), default=1), 20) + _PADDING for own in words]
    if sum(least) >= _TEXT_WIDTH:
        scale = _TEXT_WIDTH / sum(least)
        return [scale * width for width in least], scale**1.5  # the cells' margins do not shrink
    share = (_TEXT_WIDTH - sum(least)) / (sum(wanted) - sum(least))
    return [low + share * (high - low) for low, high in zip(least, wanted, strict=True)], 1.0


def _rule(cell: Any, **sides: int | None) -> None:
    """python-docx has no call for borders, so they are written as the standard has them (ECMA-376, 17.4)."""
    from docx.oxml import OxmlElement
    from docx.oxml.ns import qn

    if any(sides.values()):
        borders = OxmlElement("w:tcBorders")
        for side, weight in sides.items():
            if weight:
                borders.append(OxmlElement(f"w:{side}", {qn("w:val"): "single", qn("w:sz"): str(weight)}))
        cell._tc.get_or_add_tcPr().append(borders)
