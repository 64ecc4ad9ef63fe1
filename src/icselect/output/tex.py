"""Sections as LaTeX with booktabs. The file compiles alone, and can be `\\input` into a paper."""

import math
import re
import unicodedata
from collections.abc import Iterator, Sequence

from icselect.output.section import Section, Shown, Table, printable, total_width

CHARACTERS_ACROSS = 105
LINES_PER_PAGE = 46
_EM_PER_CHARACTER = 0.52
_LEAST_WRAPPED = 16  # characters

# Only a document class defines \section, so the preamble is skipped inside another document.
_OPENING = r"""% Compile this file, or \input it into a document that loads booktabs.
\ifdefined\section
  \def\icselectend{}
\else
  \documentclass{article}
  \usepackage{booktabs}
  \addtolength{\textwidth}{4cm}\addtolength{\oddsidemargin}{-2cm}
  \def\icselectend{\end{document}}
  \begin{document}
\fi"""

_SYMBOLS = {
    **{character: "\\" + character for character in "&%$#_{}"},
    **{character: "{" + character + "}" for character in "[]*`"},  # these may continue the command before
    "\\": r"\textbackslash{}",
    "~": r"$\sim$",  # as a formula is printed
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "ℓ": r"$\ell$",
    "−": "$-$",
    "≤": r"$\le$",
    "≥": r"$\ge$",
    "∞": r"$\infty$",
    "→": r"$\to$",
    "₀": "$_0$",
    "₁": "$_1$",
    **{character: character for character in "ßøØæÆœŒłŁıªº¡¿£€¥°±×²³½–—‘’“”…"},  # LaTeX's own UTF-8 has these
    **{c: f"$\\{unicodedata.name(c).split()[-1].lower()}$" for c in "αβγδεζηθικμνξπρστυφχψω"},
    **{c: f"$\\{unicodedata.name(c).split()[-1].title()}$" for c in "ΓΔΘΞΠΣΦΨΩ"},
    "λ": r"$\lambda$",  # Unicode spells it "lamda"
    "Λ": r"$\Lambda$",
}
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327",
        "`'^~=u.\"rHvc",
        strict=True,
    )
)


def tex(sections: Sequence[Section]) -> str:
    blocks = [_OPENING]
    for section in sections:
        if section.title:
            blocks.append(rf"\subsection*{{{_escape(printable(section.title))}}}")
        if section.table is not None:
            blocks += _tabulars(section.table)
        blocks += (rf"\noindent {_escape(paragraph)}" for paragraph in section.paragraphs)
    return "\n\n".join([*blocks, "\\icselectend\n"])


def _escape(text: str) -> str:
    return "".join(map(_character, unicodedata.normalize("NFC", text)))


def _number(text: str) -> str:
    """Stars hang to the right of the number."""
    number = text.rstrip("*")
    stars = rf"\rlap{{$^{{{text[len(number) :]}}}$}}" if number != text else ""
    number = re.sub(r"e([-+]\d+)", lambda power: rf"${{}}\times10^{{{int(power[1])}}}$", _escape(number))
    return re.sub(r"(?<!\{)-", "$-$", number).replace("inf", r"$\infty$") + stars


def _character(character: str) -> str:
    if character in _SYMBOLS or character.isascii():
        return _SYMBOLS.get(character, character)
    parts = unicodedata.normalize("NFD", character)
    letter, accent = parts[0], parts[1:]
    if letter.isascii() and letter.isalpha() and accent in _ACCENTS:
        return f"\\{_ACCENTS[accent]}{{{letter}}}"
    return f"(U+{ord(character):04X})"  # pdfLaTeX stops at a character that it has no font for


def _tabulars(table: Table) -> Iterator[str]:
    """The table, cut into pieces that fit on a page."""
    columns = table.typeset().display(CHARACTERS_ACROSS)
    widths = _widths(columns)
    alignment = "".join(map(_alignment, columns, widths))
    headings = " & ".join(_heading(column, width) for column, width in zip(columns, widths, strict=True))
    rows: list[str] = []
    lines = 0
    for place, row in enumerate(table.outer_labels_once(columns)):
        height = max(math.ceil(len(text) / width) for text, width in zip(row, widths, strict=True))
        if rows and lines + height > LINES_PER_PAGE and row[table.labels - 1]:
            yield _tabular(alignment, headings, rows)
            rows, lines, row = [], 0, tuple(column.texts[place] for column in columns)
        cells = map(_cell, row, columns, widths)
        rule = r"\midrule " if place in table.rules else ""
        rows.append(rule + " & ".join(cells) + r" \tabularnewline")
        lines += max(height, 1)
    yield _tabular(alignment, headings, rows)


def _tabular(alignment: str, headings: str, rows: Sequence[str]) -> str:
    return "\n".join(
        [
            rf"\begin{{center}}\footnotesize\begin{{tabular}}{{{alignment}}}",
            rf"\toprule {headings} \tabularnewline \midrule",
            *rows,
            r"\bottomrule\end{tabular}\end{center}",
        ]
    )


def _widths(columns: Sequence[Shown]) -> list[int]:
    """In characters. Where the table is too wide, the longest names and headings wrap."""
    widths = [max(column.width, 1) for column in columns]
    least = [max(_LEAST_WRAPPED, *map(len, own.texts if own.numeric else ()), 1) for own in columns]
    for _ in range(total_width(columns) - CHARACTERS_ACROSS):
        if wide := [place for place, width in enumerate(widths) if width > least[place]]:
            widths[max(wide, key=widths.__getitem__)] -= 1
    return widths


def _alignment(column: Shown, width: int) -> str:
    if column.numeric:
        return r"c@{\hspace{2.2em}}" if column.centred else "r"  # with room for the stars
    return "l" if width >= column.width else f"p{{{width * _EM_PER_CHARACTER:.1f}em}}"


def _cell(text: str, column: Shown, width: int) -> str:
    if column.numeric:
        return _number(text)
    return _escape(text) if width >= column.width else rf"\raggedright {_escape(text)}"


def _heading(column: Shown, width: int) -> str:
    text = _escape(column.heading)
    if column.numeric and len(column.heading) > width:
        return rf"\parbox[t]{{{width * _EM_PER_CHARACTER:.1f}em}}{{\centering {text}\strut}}"
    return text
