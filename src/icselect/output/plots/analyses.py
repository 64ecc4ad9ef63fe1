"""Plots of what analyses found. They read the sections alone, so a loaded result has them too."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from icselect.arrays import Flags, Floats, Ints
from icselect.output.plots import marks
from icselect.output.plots.panels import Panel, Plot
from icselect.output.section import Section, Table
from icselect.selection.criteria import LABELS

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import FigureBase

_MOST_ROWS = 18
_MOST_FIGURES = 8


def table_of(section: Section) -> Table:
    assert section.table is not None
    return section.table


def _names(table: Table, column: str, places: Ints) -> list[str]:
    return [str(table.columns[column][place]) for place in places]


def _shares(table: Table, column: str, places: Ints, title: str, axis: str) -> Panel:
    names, shown = _names(table, column, places), marks.criteria_in(table)

    def draw(part: FigureBase) -> None:
        axes, rows = marks.row_axes(part, names)
        for at, criterion in enumerate(shown):
            shares, own = marks.numbers(table, criterion)[places], marks.dodged(rows, at, len(shown))
            mark = marks.criterion_mark(criterion)
            axes.hlines(own, 0, shares, color=mark["color"], linewidth=1.4)
            axes.plot(shares, own, linestyle="", clip_on=False, **mark)
        axes.set(xlim=(-0.015, 1.015), xlabel=axis)
        marks.percent_ticks(axes.xaxis)
        marks.legend(part, axes)

    return Panel(title, draw, marks.rows_height(names))


def stability(section: Section) -> Plot:
    table = table_of(section)
    most = np.max([marks.numbers(table, criterion) for criterion in marks.criteria_in(table)], axis=0)
    count = len(most) if len(most) <= _MOST_ROWS else np.clip(np.count_nonzero(most), 3, _MOST_ROWS)
    places = np.sort(np.argsort(-most, kind="stable")[:count])
    axis = f"Share of {section.details['nboot']:,} resamples"
    caption = (
        "How often each model comes first when the data are resampled. Wins that are spread out mean that "
        f"another sample could well choose otherwise.{marks.leading(len(places), len(table))}"
    )
    return Plot("Stability", caption, [_shares(table, "model", places, "Resamples won", axis)])


def importance(section: Section) -> Plot:
    table = table_of(section)
    places = np.arange(min(len(table), 30))
    caption = (
        "The summed weight of the models that hold each term. It measures support for including the term, "
        f"not the size of its effect.{marks.leading(len(places), len(table), 'terms')}"
    )
    panel = _shares(table, "term", places, "Importance of the terms", "Weight of the models that hold it")
    return Plot("Importance", caption, [panel])


def cross_validation(section: Section) -> Plot:
    table = table_of(section)
    places = np.arange(min(len(table), _MOST_ROWS))
    names = _names(table, "model", places)
    delta, se = (marks.numbers(table, column)[places] for column in ("delta", "se"))

    def draw(part: FigureBase) -> None:
        axes, rows = marks.row_axes(part, names)
        known = np.isfinite(delta)
        axes.axvline(0, color=marks.MUTED, linewidth=0.8)
        axes.hlines(rows[known], delta[known] - 2 * se[known], delta[known] + 2 * se[known], color=marks.BLUE)
        axes.plot(delta[known], rows[known], "o", color=marks.BLUE)
        for row, value in zip(rows[~known], delta[~known], strict=True):
            marks.row_note(axes, row, "failed" if np.isnan(value) else "infinite")
        axes.set_xlabel("Held-out log score behind the best")
        marks.plain_ticks(axes.xaxis)
        if delta[known].max(initial=0) > 50:
            _compress(axes)

    caption = (
        "How far each model falls behind the best in predicting rows that it was not fitted to, with two "
        "standard errors on either side. Where a line crosses zero, the two cannot be told apart."
        + marks.leading(len(places), len(table))
    )
    return Plot("Cross-validation", caption, [Panel("Cross-validation", draw, marks.rows_height(names, 0.9))])


def _compress(axes: Axes) -> None:
    """So that one hopeless model does not crowd the others against zero."""
    axes.set_xscale("symlog", linthresh=10)
    axes.autoscale(axis="x")
    low, high = axes.get_xlim()
    powers = 10.0 ** np.arange(1, 300, 1 + int(np.log10(high)) // 4)
    ticks = [float(tick) for tick in (*-powers[::-1], 0, *powers) if low <= tick <= high]
    axes.set_xticks(ticks, marks.Numbers().format_ticks(ticks))
    axes.set_xticks([], minor=True)
    axes.set_xlabel(f"{axes.get_xlabel()} (log scale past 10)")


def quantities(section: Section) -> Plot:
    table, details = table_of(section), section.details
    places = np.append(np.arange(min(len(table), _MOST_ROWS) - 1), len(table) - 1)  # the average is last
    names, weights = _names(table, "model", places), marks.numbers(table, "weight")[places]
    panels = []
    for figure in details["figures"][-_MOST_FIGURES:]:
        columns = [figure, *(f"{figure}_{end}" for end in ("low", "high") if details["level"])]
        values = np.array([marks.numbers(table, column)[places] for column in columns])
        title = details["labels"][figure].removeprefix("the ")
        draw = partial(_draw_prices, names, values, weights > 0, details["basis"])
        panels.append(Panel(title[:1].upper() + title[1:], draw, marks.rows_height(names)))
    caption = (
        "What the choice of model does to each figure. The last row is the mixture of the plausible models."
    )
    if details["level"]:
        caption += f" Lines are {100 * details['level']:g}% intervals; an arrow runs off the scale."
    caption += marks.leading(len(places) - 1, len(table) - 1)
    return Plot(
        "Quantities", caption + marks.leading(len(panels), len(details["figures"]), "figures"), panels
    )


def _draw_prices(names: Sequence[str], values: Floats, averaged: Flags, basis: str, part: FigureBase) -> None:
    axes, rows = marks.row_axes(part, names)
    prices, last = values[0], rows == rows[-1]
    known = np.isfinite(prices)
    low, high = _price_axis(axes, values)
    looks: list[dict[str, Any]] = [
        {"color": marks.BLUE, "marker": "o", "label": "In the average"},
        {"color": marks.GREY, "marker": "o", "markerfacecolor": "white", "label": "Left out"},
        {"color": marks.INK, "marker": "D"},
    ]
    for own, look in zip((averaged & ~last, ~averaged & ~last, last), looks, strict=True):
        if (own := own & known).any():
            axes.plot(prices[own], rows[own], linestyle="", zorder=3, **look)
            for end, edge, arrow in zip(values[1:], (low, high), "<>", strict=False):
                axes.hlines(rows[own], prices[own], np.clip(end[own], low, high), color=look["color"])
                if (beyond := own & ((end < low) | (end > high))).any():
                    at = np.full(beyond.sum(), edge)
                    axes.plot(at, rows[beyond], arrow, color=look["color"], markersize=4, clip_on=False)
    if known[-1]:
        axes.axvline(prices[-1], color=marks.MUTED, linewidth=0.7, linestyle=":")
    for row, price in zip(rows[~known], prices[~known], strict=True):
        marks.row_note(axes, row, "unavailable" if np.isnan(price) else "infinite")
    axes.set_xlabel(
        marks.label(basis[:1].upper() + basis[1:] + " (log scale)" * (axes.get_xscale() == "log"), 44)
    )
    marks.legend(part, axes)


def _price_axis(axes: Axes, values: Floats) -> tuple[float, float]:
    """It holds every price, and the intervals as far as they leave the prices room."""
    prices, every = values[0][np.isfinite(values[0])], values[np.isfinite(values)]
    if not len(prices):
        axes.set_xticks([])
        return 0.0, 1.0
    if prices.max() / 1e4 < prices.min() < prices.max() / 20:
        axes.set_xscale("log")
        low, high = max(every.min(), prices.min() / 10) / 1.3, min(every.max(), prices.max() * 10) * 1.3
    else:
        ends = np.abs(values[1:, np.isfinite(values[0])] - prices)
        reach = 3 * max(np.ptp(prices), np.median(ends[np.isfinite(ends)]) if np.isfinite(ends).any() else 0)
        low, high = max(every.min(), prices.min() - reach), min(every.max(), prices.max() + reach)
        spare = 0.06 * max(high - low, 0.02 * abs(high)) or 1.0
        low, high = low - spare, high + spare
    axes.set_xlim(low, high)
    marks.plain_ticks(axes.xaxis, 4)
    return low, high


def recovery(picks: Section, losses: Section) -> Plot:
    table, truth = table_of(picks), picks.details["truth"]
    models, sizes = np.array(table.cells("model")), marks.numbers(table_of(losses), "n")
    shares = {criterion: marks.numbers(table, criterion) for criterion in marks.criteria_in(table)}
    totals = dict.fromkeys(models.tolist(), 0.0)
    for model, share in zip(models.tolist(), np.sum(list(shares.values()), axis=0), strict=True):
        totals[model] += share
    rivals = sorted((model for model in totals if model != truth and totals[model]), key=lambda m: -totals[m])
    shown = [truth, *rivals[: len(marks.COLOURS) - 1]]

    def by_size(axes: Axes, name: str) -> None:
        axes.set_xscale("log")
        marks.finish(axes, "Sample size (log scale)", name)
        if len(sizes) <= 7:
            axes.set_xticks(sizes, marks.Numbers().format_ticks(sizes.tolist()))

    def draw_picks(criterion: str, part: FigureBase) -> None:
        axes = part.subplots()
        for place, model in enumerate(shown):
            look = marks.line(place, marker=marks.SHAPES[place], markersize=4)
            name = marks.named(model + " (true)" * (model == truth))
            axes.plot(sizes, shares[criterion][models == model], label=name, **look)
        axes.set_ylim(-0.03, 1.03)
        by_size(axes, "Share of samples")
        marks.percent_ticks(axes.yaxis)
        marks.legend(part, axes)

    def draw_losses(part: FigureBase) -> None:
        axes = part.subplots()
        for criterion in shares:
            for suffix, name, dashes, fill in (("", "mean", "-", "full"), ("_median", "median", ":", "none")):
                mark = marks.criterion_mark(criterion, label=f"{LABELS[criterion]}, {name}", fillstyle=fill)
                axes.plot(sizes, marks.numbers(table_of(losses), criterion + suffix), ls=dashes, **mark)
        if axes.dataLim.ymin > 0:
            axes.set_yscale("log")
        by_size(axes, "Loss per observation")
        marks.legend(part, axes)

    height = 3.2 + marks.legend_height(shown)
    panels = [Panel(f"What {LABELS[name]} picks", partial(draw_picks, name), height) for name in shares]
    caption = (
        f"With samples simulated from {truth}: how often each criterion picks each model, and how far its "
        "picks fall short of the truth on new observations (the Kullback–Leibler loss; smaller is better)."
        + marks.leading(len(shown), len(rivals) + 1, "models that were picked")
    )
    return Plot("Recovery", caption, [*panels, Panel("What the picks lose", draw_losses, height)])
