"""How the criteria look in every plot that sets them side by side."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from icselect.arrays import Ints
from icselect.output.plots import marks
from icselect.output.plots.panels import Panel
from icselect.output.section import Table
from icselect.ranking.criteria import ADJUSTED, AIC, BIC, CRITERIA, Criterion

if TYPE_CHECKING:
    from matplotlib.figure import FigureBase


def criterion_mark(criterion: Criterion, **changes: Any) -> dict[str, Any]:
    place = {AIC: 0, BIC: 1}.get(criterion, 2)
    look = {"color": marks.colour(place), "marker": marks.SHAPES[place], "markersize": 4.2 if place else 5}
    return look | {"label": criterion.label} | changes


def criteria_in(table: Table) -> list[Criterion]:
    """Those that have a column."""
    adjusted = [own for own in ADJUSTED.values() if table.headings.get(own.name) == own.heading]
    return [*(CRITERIA[name] for name in table.columns if name in CRITERIA), *adjusted]


def shares_panel(table: Table, column: str, places: Ints, title: str, axis: str) -> Panel:
    names, shown = marks.names(table, column, places), criteria_in(table)

    def draw(part: FigureBase) -> None:
        axes, rows = marks.row_axes(part, names)
        for at, criterion in enumerate(shown):
            shares, own = marks.numbers(table, criterion.name)[places], marks.dodged(rows, at, len(shown))
            mark = criterion_mark(criterion)
            axes.hlines(own, 0, shares, color=mark["color"], linewidth=1.4)
            axes.plot(shares, own, linestyle="", clip_on=False, **mark)
        axes.set(xlim=(-0.015, 1.015), xlabel=axis)
        marks.percent_ticks(axes.xaxis)
        marks.legend(part, axes)

    return Panel(title, draw, marks.rows_height(names))
