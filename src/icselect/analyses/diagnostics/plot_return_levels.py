"""The return level plot of block maxima (Coles 2001, section 3.3.5)."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from icselect.analyses.diagnostics.frequencies import recorded_cdf
from icselect.analyses.diagnostics.plot_frequencies import overlay_height
from icselect.analyses.plotting import PlotRequest
from icselect.output.plots import marks
from icselect.output.plots.panels import NothingToPlot, Panel, Plot

if TYPE_CHECKING:
    from matplotlib.figure import FigureBase

_POINTS = 400
_REACH = 10  # the longest period that is drawn, in lengths of the record


def return_levels(request: PlotRequest) -> Plot:
    fits = request.plotted()
    first = fits[0]
    if not (first.support.signed or first.support.of_amounts) or first.scheme.rows.upper is not None:
        raise NothingToPlot(
            "Return levels are for exact measurements or amounts, each the largest of its block."
        )
    order, count = np.argsort(first.observed.values), first.scheme.count
    values, ranks = first.observed.values[order], np.cumsum(first.scheme.rows.row_weights[order])
    shown, longest = marks.thinned(len(values)), _REACH * count
    periods = (count + 1) / (count + 1 - ranks[shown])  # Weibull's plotting positions
    grid = values[0] + np.ptp(values) * 3 * np.linspace(0, 1, _POINTS) ** 2
    with np.errstate(divide="ignore"):
        curves = [1 / (1 - recorded_cdf(fit.estimate, fit.scheme, grid)) for fit in fits]

    def draw(part: FigureBase) -> None:
        axes, top = part.subplots(), values[-1]
        axes.plot(
            periods, values[shown], "o", color=marks.INK, markersize=3, mew=0, zorder=5, label="Observed"
        )
        for fit, curve in zip(fits, curves, strict=True):
            axes.plot(
                np.minimum(curve, 1e6 * longest), grid, label=marks.named(fit.name), **marks.line(fit.place)
            )
            top = grid[curve <= longest].max(initial=top)
        spare = 0.04 * (top - values[0]) or 1.0
        axes.set(xscale="log", xlim=(1, longest), ylim=(values[0] - spare, top + spare))
        marks.finish(axes, "Return period, in observations (log scale)", first.response)
        marks.legend(part, axes)

    caption = (
        "The level that is exceeded once in so many observations, on average: years, if each is a year's "
        "largest. The curves pool the fitted rows. Past the last dot they rest on each family's shape alone."
    )
    return Plot("Return levels", caption, [Panel("Return levels", draw, overlay_height(fits))])
