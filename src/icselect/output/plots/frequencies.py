"""The fitted distribution over the data as they were recorded: rootogram, density and distribution function."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from icselect.arrays import Floats
from icselect.diagnostics.frequencies import Frequencies, frequencies, recorded_cdf
from icselect.output.plots import marks
from icselect.output.plots.classes import Classes, classes_for
from icselect.output.plots.panels import NothingToPlot, Panel, Plot
from icselect.output.plots.subject import Subject

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import FigureBase

_BARS = 36
_POINTS = 240
_AS_RECORDED = "The models allow for each row's covariates, truncation and censoring."


def _classes(subject: Subject) -> Classes:
    if subject.recording.unavailable:
        raise NothingToPlot(f"These rows have no histogram: {subject.recording.unavailable}.")
    return classes_for(subject, _BARS)


def _bars(axes: Axes, classes: Classes, heights: Floats, bottom: Floats | float = 0, **look: object) -> None:
    sides = classes.sides
    look = {"color": marks.PALE, "edgecolor": "white", "linewidth": 0.5, "align": "edge", **look}
    axes.bar(sides[:-1], heights, np.diff(sides), bottom, **look)  # type: ignore[arg-type]


def rootogram(subjects: Sequence[Subject]) -> Plot:
    """Kleiber and Zeileis (2016)."""
    classes = _classes(subjects[0])
    found = [frequencies(subject.estimate, subject.recording, classes.edges) for subject in subjects]
    tops = np.sqrt(np.maximum([each.expected for each in found], 0))
    limits = min(-1.2, 1.1 * float(np.min(tops - np.sqrt(found[0].observed)))), 1.06 * float(tops.max())
    panels = [
        Panel(subject.name, partial(_draw_rootogram, subject, classes, each, limits), 2.8)
        for subject, each in zip(subjects, found, strict=True)
    ]
    caption = (
        "The observed frequencies hang from the expected ones, on a square-root scale. A bar that ends below "
        "zero is more common than the model expects, and one that ends above it is rarer. About 95% should "
        "end between the dotted lines. The last bar takes in the whole tail."
    )
    return Plot("Hanging rootogram", caption, panels)


def _draw_rootogram(
    subject: Subject, classes: Classes, found: Frequencies, limits: tuple[float, float], part: FigureBase
) -> None:
    axes, expected, observed = (
        part.subplots(),
        np.sqrt(np.maximum(found.expected, 0)),
        np.sqrt(found.observed),
    )
    _bars(axes, classes, observed, expected - observed, color=marks.GREY, alpha=0.7, label="Observed")
    axes.plot(
        classes.centres, expected, "o-", color=marks.colour(subject.place), markersize=3, label="Expected"
    )
    axes.axhline(0, color=marks.INK, linewidth=0.8)
    for side in (-1, 1):  # the root of a frequency has a standard deviation near 1/2
        axes.axhline(side, color=marks.MUTED, linewidth=0.7, linestyle=":")
    axes.set_ylim(limits[0], max(limits[1], 1.2))
    marks.finish(axes, classes.title(subject.response), "√ frequency")
    classes.set_axis(axes)
    marks.legend(part, axes)


def density(subjects: Sequence[Subject]) -> Plot:
    first = subjects[0]
    classes, observed, count = _classes(first), first.observed, first.recording.count
    shares = classes.count(observed.values, observed.weights) / count
    censored = np.zeros(len(classes))
    if observed.censored is not None and classes.continuous:
        weights = observed.censored * (1.0 if observed.weights is None else observed.weights)
        censored = classes.count(observed.values, weights) / count
    # Limits and zeros hold masses, which have no density: there the curve joins the bars' expected heights.
    rows = first.recording.rows
    smooth = classes.continuous and not classes.zeros and rows.upper is None and rows.limit is None
    curves = [_curve(subject, classes, smooth) for subject in subjects]

    def draw(part: FigureBase) -> None:
        axes = part.subplots()
        _bars(axes, classes, shares - censored, label="Observed")
        if censored.any():
            _bars(axes, classes, censored, shares - censored, color=marks.GREY, label="Censored")
        for subject, curve in zip(subjects, curves, strict=True):
            shape = {} if smooth or len(classes) > 16 else {"marker": marks.SHAPES[subject.place % 6]}
            look = marks.line(subject.place) | shape
            axes.plot(*curve, markersize=3, label=marks.named(subject.name), **look)
        highest = max(float(np.nanmax(heights, initial=0)) for _, heights in curves)
        axes.set_ylim(0, 1.06 * np.clip(highest, shares.max(), 2 * shares.max()))
        marks.finish(axes, classes.title(first.response), "Share of observations in a bar")
        marks.percent_ticks(axes.yaxis)
        classes.set_axis(axes)
        marks.legend(part, axes)

    title = "Fitted density" if classes.continuous else "Fitted probabilities"
    curve = "density, scaled to the bars" if smooth else "expected share in each bar"
    caption = f"The data as recorded, with each model's {curve}. {_AS_RECORDED}"
    return Plot(title, caption, [Panel(title, draw, overlay_height(subjects))])


def _curve(subject: Subject, classes: Classes, smooth: bool) -> tuple[Floats, Floats]:
    if not smooth:
        found = frequencies(subject.estimate, subject.recording, classes.edges)
        return classes.centres, found.expected / subject.recording.count
    fine = Classes(_grid(classes), classes.scale)
    shares = np.diff(recorded_cdf(subject.estimate, subject.recording, fine.edges))
    return fine.centres, shares * len(fine) / len(classes)


def _grid(classes: Classes) -> Floats:
    sides = classes.sides
    return (np.geomspace if classes.scale == "log" else np.linspace)(sides[0], sides[-1], _POINTS)


def cdf(subjects: Sequence[Subject]) -> Plot:
    first = subjects[0]
    classes, observed, count = _classes(first), first.observed, first.recording.count
    if classes.continuous:
        x = _grid(classes)[:-1]
        if classes.zeros:
            x = x[x >= classes.sides[1]]
        jumps = np.unique(observed.values[:: 1 + len(observed.values) // _POINTS])
        steps = np.union1d(x, jumps[jumps >= x[0]])
        counts = np.bincount(np.searchsorted(steps, observed.values), observed.weights, len(steps) + 1)[:-1]
        curves = [recorded_cdf(subject.estimate, subject.recording, x) for subject in subjects]
    else:  # the last class is open, and would bring every curve to 1
        x = steps = (classes.sides[1:] if classes.scale == "bands" else classes.centres)[
            : max(len(classes) - 1, 1)
        ]
        found = [frequencies(subject.estimate, subject.recording, classes.edges) for subject in subjects]
        counts, curves = found[0].observed[: len(x)], [np.cumsum(f.expected)[: len(x)] / count for f in found]

    def draw(part: FigureBase) -> None:
        axes, shares = part.subplots(), np.cumsum(counts) / count
        if classes.continuous:
            axes.step(steps, shares, where="post", color=marks.GREY, linewidth=2.6, label="Observed")
        else:
            axes.plot(steps, shares, "o", color=marks.INK, markersize=3.5, label="Observed", zorder=5)
        for subject, curve in zip(subjects, curves, strict=True):
            look = marks.line(subject.place) | ({"marker": "_", "markersize": 14} if len(x) == 1 else {})
            axes.plot(x, curve, linewidth=1.2, label=marks.named(subject.name), **look)
        axes.set_ylim(0, 1.03)
        marks.finish(axes, classes.title(first.response), "Share at or below")
        marks.percent_ticks(axes.yaxis)
        classes.set_axis(axes)
        marks.legend(part, axes)

    caption = f"The share of the recorded values at or below each value. {_AS_RECORDED}"
    return Plot(
        "Distribution function", caption, [Panel("Distribution function", draw, overlay_height(subjects))]
    )


def overlay_height(subjects: Sequence[Subject]) -> float:
    return 3.3 + marks.legend_height([subject.name for subject in subjects])
