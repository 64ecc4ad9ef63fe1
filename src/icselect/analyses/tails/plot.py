"""The tail's shape and a price against the threshold, and the Hill plot."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from icselect.analyses.tails import TailDetails, result
from icselect.analyses.tails.thresholds import FEWEST_LOSSES
from icselect.arrays import Floats
from icselect.fitting import Z_95
from icselect.output.plots import marks
from icselect.output.plots.panels import NothingToPlot, Panel, Plot

if TYPE_CHECKING:
    from matplotlib.figure import FigureBase

    from icselect.analyses.plotting import PlotRequest

_POINTS = 120


def stability(request: PlotRequest) -> Plot:
    if "tail" not in request.findings:
        request.findings.add(result.tail_section(request.candidates, seed=request.seed))
    section = request.findings["tail"]
    details, x = section.details_as(TailDetails), marks.numbers(section.grid, "threshold")
    panels = []
    for column, title, axis in (
        ("xi", "The tail's shape", "ξ"),
        (details.figure, f"T{details.label[1:]}", "Per loss"),
    ):
        values = np.array([marks.numbers(section.grid, f"{column}{end}") for end in ("", "_low", "_high")])
        panels.append(Panel(title, partial(_draw, x, values, details.threshold, "Threshold", axis), 2.8))
    caption = (
        "A generalized Pareto tail above each threshold, with 95% intervals. Above a threshold that is high "
        "enough, both stay level within their intervals. The dotted line is the one suggested."
    )
    return Plot("The tail, by threshold", caption, panels)


def hill(request: PlotRequest) -> Plot:
    if not request.candidates.best.has_rows:
        raise NothingToPlot("The Hill plot needs the rows, which this result does not hold.")
    experience = result.experience_of(request.candidates, "a Hill plot")
    half = max(float(experience.rows.row_weights.sum()) / 2, FEWEST_LOSSES)
    xi, counts = result.hill(
        experience, np.unique(experience.highest(np.geomspace(FEWEST_LOSSES, half, _POINTS)))
    )
    if np.count_nonzero(known := np.isfinite(xi)) < 2:
        raise NothingToPlot("The Hill plot needs more exact amounts, with no truncation above.")
    values = xi[known] * np.exp(Z_95 * np.outer([0, -1, 1], counts[known] ** -0.5))
    caption = (
        "Hill's estimate of the tail's shape from the largest losses, with a 95% interval. It allows for "
        "deductibles and limits. A Pareto tail gives a level stretch, and a lighter one keeps falling to "
        "the left."
    )
    draw = partial(_draw, counts[known], values, None, "Number of largest losses", "ξ")
    return Plot("Hill plot", caption, [Panel("Hill plot", draw, 2.8)])


def _draw(x: Floats, values: Floats, marked: float | None, across: str, up: str, part: FigureBase) -> None:
    axes, finite = part.subplots(), values[:, np.isfinite(values[0])]
    if finite.size:  # the highest thresholds' intervals would leave no room for the rest
        usual = np.median(finite[2] - finite[1])
        reach = 2 * usual if np.isfinite(usual) else np.abs(finite[0]).max()
        low, high = (
            max(finite[1].min(), finite[0].min() - reach),
            min(finite[2].max(), finite[0].max() + reach),
        )
        spare = 0.05 * (high - low) or 1.0
        axes.fill_between(x, values[1], np.minimum(values[2], high + spare), color=marks.PALE, linewidth=0)
        axes.set_ylim(low - spare, high + spare)
    axes.plot(x, values[0], **marks.line(0, marker="o" if len(x) < 30 else "", markersize=3))
    if marked is not None:
        axes.axvline(marked, color=marks.INK, linewidth=0.9, linestyle=":")
    logarithmic = x.min() > 0 and x.max() > 8 * x.min()
    axes.set_xscale("log" if logarithmic else "linear")
    marks.finish(axes, f"{across} (log scale)" if logarithmic else across, up)
