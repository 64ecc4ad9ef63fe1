"""The fitted distribution over the recorded data: rootogram, density and distribution function."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from icselect.analyses.diagnostics.bins import Bins, bins_for
from icselect.analyses.diagnostics.frequencies import Frequencies, frequencies, recorded_cdf
from icselect.analyses.diagnostics.plotted_fit import PlottedFit
from icselect.analyses.plotting import PlotRequest
from icselect.arrays import Floats
from icselect.output.plots import marks
from icselect.output.plots.panels import NothingToPlot, Panel, Plot

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import FigureBase

_BARS = 36
_POINTS = 240
_TALL = 30  # the root of a frequency beside which a gap of 1 cannot be seen
_AS_RECORDED = "The models allow for each row's covariates, truncation and censoring."


def _bins(fit: PlottedFit) -> Bins:
    if fit.scheme.unavailable:
        raise NothingToPlot(f"These rows have no histogram: {fit.scheme.unavailable}.")
    if fit.support.of_categories:
        raise NothingToPlot(
            "Every model fits the categories' overall shares. See the calibration plot instead."
        )
    return bins_for(fit, _BARS)


def _bars(axes: Axes, bins: Bins, heights: Floats, bottom: Floats | float = 0, **look: Any) -> None:
    sides = bins.sides
    look = {"color": marks.PALE, "edgecolor": "white", "linewidth": 0.5, "align": "edge", **look}
    axes.bar(sides[:-1], heights, np.diff(sides), bottom, **look)


def rootogram(request: PlotRequest) -> Plot:
    """Kleiber and Zeileis (2016)."""
    fits = request.plotted()
    bins = _bins(fits[0])
    found = [frequencies(fit.estimate, fit.scheme, bins.edges) for fit in fits]
    tops = np.sqrt(np.maximum([each.expected for each in found], 0))
    gaps = tops - np.sqrt(found[0].observed)
    limits = min(1.1 * gaps.min(), -1.4), max(1.06 * tops.max(), 1.4)
    panels = [
        Panel(fit.name, partial(_draw_rootogram, fit, bins, each, limits), 3.2)
        for fit, each in zip(fits, found, strict=True)
    ]
    caption = (
        "The observed frequencies hang from the expected ones, on a square-root scale. A bar that ends below "
        "zero is more common than the model expects, and one that ends above it is rarer. About 95% should "
        "end between the dotted lines. The last bar takes in the whole tail."
    )
    return Plot("Hanging rootogram", caption, panels)


def _draw_rootogram(
    fit: PlottedFit,
    bins: Bins,
    found: Frequencies,
    limits: tuple[float, float],
    part: FigureBase,
) -> None:
    (lowest, top), colour = limits, marks.colour(fit.place)
    expected, observed = np.sqrt(np.maximum(found.expected, 0)), np.sqrt(found.observed)
    heights = [2, 1] if top > _TALL else [1]
    grid = part.subplots(len(heights), sharex=True, squeeze=False, height_ratios=heights)
    axes, below = grid[0, 0], grid[-1, 0]
    _bars(axes, bins, observed, expected - observed, color=marks.GREY, alpha=0.7, label="Observed")
    axes.plot(bins.centres, expected, "o-", color=colour, markersize=3, label="Expected")
    axes.set_ylim(lowest, top)
    marks.finish(axes, "", "√ frequency")
    if below is not axes:
        _bars(below, bins, expected - observed, color=marks.GREY)
        reach = max(1.1 * np.abs(expected - observed).max(), 1.4)
        below.set(ylim=(-reach, reach), ylabel="Ends of\nthe bars")
        marks.plain_ticks(below.yaxis, 3)
    for each in grid.flat:
        each.axhline(0, color=marks.INK, linewidth=0.8)
    for side in (-1, 1):  # the root of a frequency has a standard deviation near 1/2
        below.axhline(side, color=marks.MUTED, linewidth=0.7, linestyle=":")
    below.set_xlabel(marks.label(bins.title(fit.response), 60))
    bins.set_axis(below)
    if fit.support.of_counts:
        bins.mark_tail(below)
    marks.legend(part, axes)


def density(request: PlotRequest) -> Plot:
    fits = request.plotted()
    first = fits[0]
    bins, observed, count = _bins(first), first.observed, first.scheme.count
    shares = bins.count(observed.values, observed.weights) / count
    censored = np.zeros(len(bins))
    if observed.censored is not None and bins.continuous:
        weights = np.where(observed.censored, 1.0 if observed.weights is None else observed.weights, 0.0)
        censored = bins.count(observed.values, weights) / count
    # Limits and zeros hold masses, which have no density: there the curve joins the bars' expected heights.
    rows = first.scheme.rows
    unlimited = rows.limit is None or rows.limit.min() > rows.y.max()
    smooth = bins.continuous and not (bins.zeros or bins.rounded) and rows.upper is None and unlimited
    smooth = smooth and not first.estimate.model.kernel.atoms
    curves = [_curve(fit, bins, smooth) for fit in fits]

    def draw(part: FigureBase) -> None:
        axes = part.subplots()
        _bars(axes, bins, shares - censored, label="Observed")
        if censored.any():
            _bars(axes, bins, censored, shares - censored, color=marks.GREY, label="Censored")
        for fit, curve in zip(fits, curves, strict=True):
            look = marks.line(fit.place, markersize=3)
            shape = marks.SHAPES[fit.place % len(marks.SHAPES)]
            if bins.zeros:  # they are no part of the curve
                axes.plot(curve[0][0], curve[1][0], marker=shape, **look)
            x, heights = (side[bins.zeros :] for side in curve)
            marker = "" if smooth or len(bins) > 20 else shape
            axes.plot(x, heights, marker=marker, label=marks.named(fit.name), **look)
        highest = max(float(np.nanmax(heights, initial=0)) for _, heights in curves)
        axes.set_ylim(0, 1.06 * np.clip(highest, shares.max(), 2 * shares.max()))
        marks.finish(axes, bins.title(first.response), "Share of observations in a bar")
        if bins.is_steep(shares):
            axes.set_ylim(shares[shares > 0].min() / 4, 1.5)
            axes.set(yscale="log", ylabel="Share of observations (log scale)")
            marks.plain_ticks(axes.yaxis)
        else:
            marks.percent_ticks(axes.yaxis)
        bins.set_axis(axes)
        if first.support.of_counts:
            bins.mark_tail(axes)
        marks.legend(part, axes)

    title = "Fitted density" if bins.continuous else "Fitted probabilities"
    curve = "density, scaled to the bars" if smooth else "expected share in each bar"
    caption = f"The data as recorded, with each model's {curve}. The outer bars take in the tails. "
    caption += _AS_RECORDED
    return Plot(title, caption, [Panel(title, draw, overlay_height(fits))])


def _curve(fit: PlottedFit, bins: Bins, smooth: bool) -> tuple[Floats, Floats]:
    if not smooth:
        found = frequencies(fit.estimate, fit.scheme, bins.edges)
        return bins.centres, found.expected / fit.scheme.count
    fine = Bins(_grid(bins), bins.scale)
    shares = np.diff(recorded_cdf(fit.estimate, fit.scheme, fine.edges))
    return fine.centres, shares * len(fine) / len(bins)


def _grid(bins: Bins) -> Floats:
    sides = bins.sides
    return (np.geomspace if bins.scale == "log" else np.linspace)(sides[0], sides[-1], _POINTS)


def cdf(request: PlotRequest) -> Plot:
    fits = request.plotted()
    first = fits[0]
    bins, observed, count = _bins(first), first.observed, first.scheme.count
    if bins.continuous:
        x = _grid(bins)[:-1]
        if bins.zeros:
            x = x[x >= bins.sides[1]]
        jumps = np.unique(observed.values[:: 1 + len(observed.values) // _POINTS])
        steps = np.union1d(x, jumps[jumps >= x[0]])
        places = np.searchsorted(steps, observed.values)
        counts = np.bincount(places, observed.weights, len(steps) + 1)[:-1].astype(float)
        curves = [recorded_cdf(fit.estimate, fit.scheme, x) for fit in fits]
    else:  # the last class is open, and would bring every curve to 1
        tops = bins.edges if bins.scale == "integers" else bins.sides
        x = steps = tops[1 : max(len(bins), 2)]
        found = [frequencies(fit.estimate, fit.scheme, bins.edges) for fit in fits]
        counts, curves = found[0].observed[: len(x)], [np.cumsum(f.expected)[: len(x)] / count for f in found]

    def draw(part: FigureBase) -> None:
        axes, shares = part.subplots(), np.cumsum(counts) / count
        if bins.continuous:
            axes.step(steps, shares, where="post", color=marks.GREY, linewidth=2.6, label="Observed")
        else:
            axes.plot(steps, shares, "o", color=marks.INK, markersize=3.5, label="Observed", zorder=5)
        for fit, curve in zip(fits, curves, strict=True):
            look = marks.line(fit.place, marker="_" if len(x) == 1 else "", markersize=14)
            axes.plot(x, curve, linewidth=1.2, label=marks.named(fit.name), **look)
        axes.set_ylim(0, 1.03)
        marks.finish(
            axes,
            bins.title(first.response),
            "Share below" if bins.scale == "ranges" else "Share at or below",
        )
        marks.percent_ticks(axes.yaxis)
        bins.set_axis(axes)
        marks.legend(part, axes)

    caption = f"The share of the recorded values at or below each value. {_AS_RECORDED}"
    return Plot(
        "Distribution function", caption, [Panel("Distribution function", draw, overlay_height(fits))]
    )


def overlay_height(fits: Sequence[PlottedFit]) -> float:
    return 3.3 + marks.legend_height([fit.name for fit in fits])
