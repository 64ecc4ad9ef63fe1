"""Numbers and lists as they are written in a sentence."""

from collections.abc import Sequence
from html import escape

# Notebooks take a pair of dollar signs for mathematics, except within these classes.
NO_MATHEMATICS = "tex2jax_ignore mathjax_ignore"


class Paragraph:
    """Whatever prints as a paragraph. A notebook would otherwise break its lines in the middle of words."""

    def _repr_html_(self) -> str:
        return f'<p class="{NO_MATHEMATICS}" style="max-width:48em">{escape(repr(self))}</p>'


def threshold(value: float) -> str:
    """One that was trended has many digits, which say nothing."""
    return f"{round(value, 2) if abs(value) >= 100 else float(f'{value:.5g}'):,.12g}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Sequence[str], most: int = 4) -> str:
    """ "a, b and c", or "a, b, c and 12 others"."""
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1:,} others"]
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]}"


def capitalised(text: str) -> str:
    """Unlike str.capitalize, it leaves the other letters as they are."""
    return text[:1].upper() + text[1:]


def sentence(text: str) -> str:
    return text if text.endswith((".", "?", "!")) else f"{text}."
