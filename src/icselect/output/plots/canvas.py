"""Panels drawn as one Figure, or each as SVG for a page. pyplot is never imported."""

from __future__ import annotations

import io
import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from matplotlib import font_manager, style
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure, FigureBase

from icselect.output.plots.marks import FAINT, INK, MUTED, label
from icselect.output.plots.panels import POINTS, WIDTH, Panel, Plot

_DPI = 150
_COLUMNS = 2
_STYLE: dict[str, Any] = {
    "font.size": 8.5,
    "text.color": INK,
    "text.parse_math": False,
    "axes.edgecolor": MUTED,
    "axes.labelcolor": INK,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.titlesize": 8,
    "axes.titlelocation": "left",
    "axes.titlepad": 3,
    "axes.titley": 1.0,
    "figure.labelsize": 8.5,
    "grid.color": FAINT,
    "grid.linewidth": 0.6,
    "legend.frameon": False,
    "legend.fontsize": 8,
    "lines.linewidth": 1.4,
    "lines.markersize": 5,
    "svg.fonttype": "none",
    **{f"{axis}tick.color": MUTED for axis in "xy"},
    **{f"{axis}tick.labelsize": 8 for axis in "xy"},
    **{f"{axis}tick.major.size": 2.5 for axis in "xy"},
    **{f"{axis}tick.major.width": 0.6 for axis in "xy"},
}
# For the scripts that matplotlib's own font lacks.
_OTHER_FONTS = (
    "Noto Sans CJK JP",
    "Noto Sans Devanagari",
    "Noto Sans Thai",
    "WenQuanYi Zen Hei",
    "Arial Unicode MS",
    "Microsoft YaHei",
    "Malgun Gothic",
    "Nirmala UI",
)
# matplotlib's settings are global, so two threads that each borrowed them would leave ours behind.
_SETTINGS = threading.RLock()


class Picture(Figure):
    """A Figure that a notebook shows without pyplot. `caption` says how to read it."""

    caption = ""

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        return image(self, "png"), {"width": round(100 * self.get_figwidth())}


def figure(plot: Plot) -> Picture:
    columns = min(_COLUMNS, len(plot.panels))
    rows = [plot.panels[at : at + columns] for at in range(0, len(plot.panels), columns)]
    heights = [max(panel.height for panel in row) for row in rows]
    with _styled():
        picture = Picture((WIDTH * columns, sum(heights)), _DPI, layout="constrained")
        parts = picture.subfigures(len(rows), columns, squeeze=False, height_ratios=heights, wspace=0.04)
        for panel, part in zip(plot.panels, parts.flat, strict=False):
            _draw(panel, part)
        # Ticks are made on first use, from the settings of that moment, and later ones copy the first.
        for axes in picture.axes:
            axes.xaxis.get_major_ticks(1)
            axes.yaxis.get_major_ticks(1)
    picture.caption = plot.caption
    return picture


def image(picture: Figure, kind: str) -> bytes:
    """The content of a png, svg or pdf file."""
    content = io.BytesIO()
    with _styled({"svg.fonttype": "path"}):
        picture.savefig(content, format=kind)
    return content.getvalue()


def svg(panel: Panel, name: str) -> str:
    """What goes inside an <svg> element, in points. `name` keeps its ids apart from those of the others."""
    content = io.StringIO()
    with _styled({"svg.hashsalt": name}), warnings.catch_warnings():
        warnings.filterwarnings(
            "ignore", "Glyph .* missing|Matplotlib currently"
        )  # the browser sets the text
        picture = Figure((WIDTH, panel.height), POINTS, layout="constrained")
        canvas = FigureCanvasSVG(picture)
        _draw(panel, picture)
        # `savefig` would draw it twice.
        canvas.print_svg(content)  # type: ignore[no-untyped-call]
    drawing = content.getvalue()
    drawing = drawing[drawing.index('<g id="figure_1">') : drawing.rindex("</svg>")]
    # Text has its angle brackets escaped, so this meets tags alone.
    return re.sub(r"(<[^>]*>)(?:\n\s*)?", lambda found: _compact(found[1]), drawing)


def _compact(tag: str) -> str:
    """The page's style sheet names the font. Groups' ids would repeat from one drawing to the next."""
    if tag.startswith("<g id="):
        return "<g>"
    tag = re.sub(r"""'[^"]*'""", "sans-serif", tag)
    return re.sub(r"\s+", " ", re.sub(r"(\.\d\d)\d+", r"\1", tag))


def _draw(panel: Panel, part: FigureBase) -> None:
    part.suptitle(label(panel.title, 52), x=0.012, ha="left", fontsize=9.5, fontweight="bold")
    panel.draw(part)


@contextmanager
def _styled(changes: dict[str, Any] | None = None) -> Iterator[None]:
    with _SETTINGS, style.context(["default", {**_STYLE, "font.family": _fonts(), **(changes or {})}]):
        yield


@cache
def _fonts() -> list[str]:
    installed = set(font_manager.get_font_names())
    return ["DejaVu Sans", *(name for name in _OTHER_FONTS if name in installed)]
