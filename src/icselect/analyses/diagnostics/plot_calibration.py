"""Observed against fitted means, in tenths of the rows by their fitted mean."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from icselect.analyses.diagnostics.expected import Expected
from icselect.analyses.diagnostics.plot_residuals import dots
from icselect.analyses.diagnostics.plotted_fit import PlottedFit
from icselect.analyses.plotting import PlotRequest
from icselect.arrays import Floats
from icselect.fitting import Z_95
from icselect.output.plots import marks
from icselect.output.plots.panels import NothingToPlot, Panel, Plot

if TYPE_CHECKING:
    from matplotlib.figure import FigureBase


def calibration(request: PlotRequest) -> Plot:
    fits = request.plotted()
    support = fits[0].support
    if not (support.of_trials or support.of_categories or support.atoms):
        raise NothingToPlot(
            "The calibration plot is for binary, categorical, proportions and semicontinuous models, and "
            f"these are {fits[0].outcome} models."
        )
    panels = []
    for fit in fits:
        parts = Expected(fit.estimate, fit.scheme, fit.scheme).parts
        tenths = {part.category: _by_tenth(part) for part in parts}
        panels.append(Panel(fit.name, partial(_draw, fit, tenths), 3.0 + 0.4 * support.of_categories))
    if support.atoms:
        shown = "The mean in each tenth of the rows, by fitted mean."
    else:
        share = "each category" if support.of_categories else "successes"
        shown = f"The share of {share} in each tenth of the rows, by fitted probability."
    reading = "If the model is right, the dots follow the diagonal, and about 95% lie within their grey bars."
    return Plot("Calibration", f"{shown} {reading}", panels)


def _by_tenth(part: Expected) -> Floats:
    """The fitted and the observed mean, per trial or unit of exposure, and a 95% margin about the first."""
    rows = part.scheme.rows
    terms = (1.0 if rows.size is None else rows.size, part.of(rows.y), *part.mean_and_variance)
    size, seen, mean, variance = (np.bincount(part.tenths, rows.row_weights * term) for term in terms)
    return np.array([mean, seen, Z_95 * np.sqrt(variance)])[:, size > 0] / size[size > 0]


def _draw(fit: PlottedFit, tenths: dict[int | None, Floats], part: FigureBase) -> None:
    axes, support = part.subplots(), fit.support
    for place, (category, (expected, seen, margin)) in enumerate(tenths.items()):
        ends = np.clip([expected - margin, expected + margin], 0, np.inf if support.of_totals else 1)
        axes.vlines(expected, *ends, color=marks.PALE, linewidth=5)
        if category is None:
            dots(axes, expected, seen, marks.colour(fit.place))
        else:
            name = marks.label(str(support.categories[category]), 20, lines=1)
            shape = marks.SHAPES[place % len(marks.SHAPES)]
            axes.plot(expected, seen, shape, color=marks.colour(place), markersize=3.5, label=name, zorder=4)
    axes.axline((expected[0], expected[0]), slope=1, color=marks.MUTED, linewidth=0.8)
    if support.of_totals:
        unit = "" if fit.scheme.rows.size is None else " per unit of exposure"
        marks.finish(axes, f"Fitted mean of {fit.response}{unit}", "Observed mean")
        return
    figure = "mean" if support.atoms else "probability"
    marks.finish(axes, f"Fitted {figure} of {fit.response}", "Observed share")
    marks.percent_ticks(axes.xaxis)
    marks.percent_ticks(axes.yaxis)
    if support.of_categories:
        marks.legend(part, axes)
