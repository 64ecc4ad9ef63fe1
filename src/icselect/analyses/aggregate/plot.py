"""The total against its return period. It is drawn from the section alone, so a loaded result has it too."""

from __future__ import annotations

from typing import TYPE_CHECKING

from icselect.output.plots import marks
from icselect.output.plots.panels import Panel, Plot
from icselect.output.section import Section

if TYPE_CHECKING:
    from matplotlib.figure import FigureBase


def return_periods(section: Section) -> Plot:
    table = section.grid

    def draw(part: FigureBase) -> None:
        axes = part.subplots()
        for place, name in enumerate(list(table.columns)[1:]):
            look = marks.line(place, marker=marks.SHAPES[place], markersize=3, label=name)
            axes.plot(marks.numbers(table, "years"), marks.numbers(table, name), **look)
        axes.set_xscale("log")
        marks.finish(axes, "Return period in years (log scale)", "A year's total")
        marks.legend(part, axes)

    caption = "The total that is exceeded once in so many years. The 99.5% VaR is at 200."
    return Plot("Return periods", caption, [Panel("A year's total, by its return period", draw)])
