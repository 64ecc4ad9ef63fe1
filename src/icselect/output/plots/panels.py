"""A plot before it is drawn: its numbers are worked out, and nothing of matplotlib is made yet."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from icselect.errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import FigureBase

WIDTH = 4.4  # inches; narrow enough to be read on a phone
POINTS = 72  # to an inch


@dataclass(frozen=True)
class Panel:
    title: str
    draw: Callable[[FigureBase], None]
    height: float = 3.2


@dataclass(frozen=True)
class Plot:
    title: str
    caption: str  # how to read it
    panels: Sequence[Panel]


class NothingToPlot(InputError):
    """The plot does not suit this result. A report leaves it out."""
