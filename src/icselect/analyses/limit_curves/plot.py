"""The curves of limited means. They are drawn from the sections alone, so a loaded result has them too."""

from __future__ import annotations

from typing import TYPE_CHECKING

from icselect.analyses.limit_curves.result import exposure_section, increased_limits_section
from icselect.analyses.pricing import OBSERVED
from icselect.output.plots import marks
from icselect.output.plots.panels import Panel, Plot
from icselect.output.section import Section

if TYPE_CHECKING:
    from matplotlib.figure import FigureBase

    from icselect.analyses.plotting import PlotRequest


def increased_limits(request: PlotRequest) -> Plot:
    findings = request.findings
    section = findings.get("increased_limits") or findings.add(increased_limits_section(request.candidates))
    return _plot(section, "limit", "Limit (log scale)", "Factor", "log")


def exposure_curve(request: PlotRequest) -> Plot:
    findings = request.findings
    section = findings.get("exposure_curve") or findings.add(exposure_section(request.candidates))
    return _plot(section, "share", "Share of the maximum loss", "Share of the expected loss", "linear")


def _plot(section: Section, column: str, across: str, up: str, scale: str) -> Plot:
    table = section.grid
    names = [name for name in table.columns if name not in (column, "amount", OBSERVED, *table.hidden)]

    def draw(part: FigureBase) -> None:
        axes, x = part.subplots(), marks.numbers(table, column)
        for place, name in enumerate(names):
            axes.plot(x, marks.numbers(table, name), label=marks.named(name), **marks.line(place))
        axes.plot(
            x, marks.numbers(table, OBSERVED), "o", color=marks.INK, markersize=3.5, zorder=5, label=OBSERVED
        )
        axes.set_xscale(scale)
        marks.finish(axes, across, up)
        marks.legend(part, axes)

    caption = "The recommended curve, beside the losses' own and those of the leading models."
    return Plot(section.title, caption, [Panel(section.title, draw, 3.2 + marks.legend_height(names))])
