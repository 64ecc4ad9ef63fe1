"""Actual against expected by level. It is drawn from the section alone, so a loaded result has it too."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from icselect.analyses.relativities.factors import PER_UNIT
from icselect.analyses.relativities.result import relativities_section
from icselect.arrays import Floats
from icselect.output.plots import marks
from icselect.output.plots.panels import NothingToPlot, Panel, Plot
from icselect.output.section import Section

if TYPE_CHECKING:
    from matplotlib.figure import FigureBase

    from icselect.analyses.plotting import PlotRequest

_MOST_FACTORS = 12
_MOST_TICKS = 8
_ACROSS = 44  # characters of labels that fit side by side


def relativities(request: PlotRequest) -> Plot:
    if "relativities" not in request.findings:
        request.findings.add(relativities_section(request.candidates))
    return actual_against_expected(request.findings["relativities"])


def actual_against_expected(section: Section) -> Plot:
    table = section.grid
    if "expected" not in table.columns:
        raise NothingToPlot("This rating table was saved without its actual and expected totals.")
    terms, levels = (np.array(table.cells(name), dtype=object) for name in ("term", "level"))
    volume = marks.numbers(table, "exposure" if "exposure" in table.columns else "claims")
    actual, expected = (marks.numbers(table, name) for name in ("actual", "expected"))
    drawn = (
        (levels != "")
        & ~np.char.startswith(levels.astype(str), PER_UNIT)
        & (volume > 0)
        & np.isfinite(expected)
    )
    names, panels = list(dict.fromkeys(terms[drawn])), []
    unit = "Rate" if "exposure" in table.columns else "Mean"
    for name in names[:_MOST_FACTORS]:
        own = drawn & (terms == name)
        rates = actual[own] / volume[own], expected[own] / volume[own]
        panels.append(Panel(str(name), partial(_draw, levels[own].tolist(), volume[own], *rates, unit), 2.8))
    if not panels:
        raise NothingToPlot("The rating table has no levels to set against the experience.")
    caption = (
        "Each level's actual and expected total, over its volume. The bars show that volume: where one is "
        "short, the actual figure is mostly chance."
    )
    return Plot(
        "Actual against expected", caption + marks.leading(len(panels), len(names), "factors"), panels
    )


def _draw(
    levels: list[str], volume: Floats, actual: Floats, expected: Floats, unit: str, part: FigureBase
) -> None:
    axes, places = part.subplots(), np.arange(len(levels))
    # A level of a few rows may be wild, and would flatten the rest.
    solid = volume >= 0.02 * volume.max()
    top = 1.12 * max(actual[solid].max(), expected[solid].max(), min(actual.max(), 2 * expected[solid].max()))
    axes.bar(places, 0.3 * top * volume / volume.max(), color=marks.PALE, linewidth=0, label="Volume")
    size = 4 if len(levels) < 30 else 2.2
    axes.plot(places, expected, label="Expected", **marks.line(0, marker="_", markersize=2 * size))
    axes.plot(
        places, np.minimum(actual, top), "o", color=marks.INK, markersize=size, zorder=5, label="Actual"
    )
    axes.set_ylim(0, top)
    marks.finish(axes, "", unit)
    ticks = places[:: -(-len(levels) // _MOST_TICKS)]
    texts = [marks.label(levels[at], 22, lines=1) for at in ticks]
    slanted: dict[str, Any] = (
        {"rotation": 30, "ha": "right"} if sum(len(text) + 2 for text in texts) > _ACROSS else {}
    )
    axes.set_xticks(ticks, texts, **slanted)
    marks.legend(part, axes)
