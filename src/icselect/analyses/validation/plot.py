"""The lift chart. It is drawn from the section alone, so a loaded result has it too."""

from __future__ import annotations

from typing import TYPE_CHECKING

from icselect.output.plots import marks
from icselect.output.plots.panels import NothingToPlot, Panel, Plot
from icselect.output.section import Section

if TYPE_CHECKING:
    from matplotlib.figure import FigureBase

    from icselect.analyses.plotting import PlotRequest


def lift(request: PlotRequest) -> Plot:
    if "lift" not in request.findings:
        raise NothingToPlot(
            "The lift plot needs `validate` to have run, on a model whose rates differ by row."
        )
    return lift_chart(request.findings["lift"])


def lift_chart(section: Section) -> Plot:
    groups, actual, expected = (marks.numbers(section.grid, name) for name in ("group", "actual", "expected"))

    def draw(part: FigureBase) -> None:
        axes = part.subplots()
        axes.plot(groups, expected, label="Expected", **marks.line(0))
        axes.plot(groups, actual, "o", color=marks.INK, markersize=4, zorder=5, label="Actual")
        marks.finish(axes, "Group, from the lowest predicted rate", "Rate")
        axes.set_xticks(groups)
        marks.legend(part, axes)

    caption = "On the new rows. The points should follow the line, and a steeper one sorts the risks better."
    return Plot("Lift", caption, [Panel(section.title, draw)])
