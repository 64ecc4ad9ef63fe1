"""Sections as LaTeX with booktabs. The file compiles alone, and can be `\\input` into a paper."""

import unicodedata
from collections.abc import Iterator, Sequence

from icselect.output.section import Section, Table, printable

CHARACTERS_ACROSS = 105
ROWS_PER_PAGE = 45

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
    text = _escape(text).replace("inf", r"$\infty$")
    mantissa, power, exponent = text.partition("e")
    return mantissa.replace("-", "$-$") + (rf"${{}}\times10^{{{int(exponent)}}}$" if power else "")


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
    alignment = "".join("r" if column.numeric else "l" for column in columns)
    headings = " & ".join(_escape(column.heading) for column in columns)
    cells = [list(map(_number if column.numeric else _escape, column.texts)) for column in columns]
    rows = [" & ".join(row) + r" \\" for row in zip(*cells, strict=True)]
    for start in range(0, len(rows), ROWS_PER_PAGE):
        yield "\n".join(
            [
                rf"\begin{{center}}\footnotesize\begin{{tabular}}{{{alignment}}}",
                rf"\toprule {headings} \\ \midrule",
                *rows[start : start + ROWS_PER_PAGE],
                r"\bottomrule\end{tabular}\end{center}",
            ]
        )
