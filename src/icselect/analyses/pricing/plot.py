"""Each price under each model. It is drawn from the section alone, so a loaded result has it too."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from icselect.analyses.plotting import PlotRequest
from icselect.analyses.pricing import PriceDetails, result
from icselect.analyses.pricing.compute import SUMMARY_ROWS
from icselect.arrays import Flags, Floats
from icselect.output.plots import marks
from icselect.output.plots.panels import Panel, Plot
from icselect.output.section import Section

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import FigureBase

_MOST_FIGURES = 8


def quantities(request: PlotRequest) -> Plot:
    if "quantities" not in request.findings:
        result.quantities(request.candidates, request.findings, seed=request.seed)
    return prices(request.findings["quantities"])


def prices(section: Section) -> Plot:
    table, details = section.grid, section.details_as(PriceDetails)
    models, weights = table.cells("model"), marks.numbers(table, "weight")
    count = table.shown or len(table)
    summaries = [models.index(name) for name in SUMMARY_ROWS if name in models[:count]]
    others = [place for place in range(count) if place not in summaries]
    places = np.array([*others[: marks.MOST_ROWS - len(summaries)], *summaries])
    names = marks.names(table, "model", places)
    panels = []
    for figure in details.figures[-_MOST_FIGURES:]:
        columns = [figure, *(f"{figure}_{end}" for end in ("low", "high") if details.level)]
        values = np.array([marks.numbers(table, column)[places] for column in columns])
        title = details.labels[figure].removeprefix("the ")
        failed = np.array([figure in (details.contradicted or {}).get(name, ()) for name in names])
        draw = partial(_draw_prices, names, values, weights[places] > 0, failed, details.basis_of(figure))
        panels.append(Panel(title[:1].upper() + title[1:], draw, marks.rows_height(names)))
    caption = "What the choice of model does to each figure. The dotted line marks the last row."
    if details.level:
        caption += f" Lines are {100 * details.level:g}% intervals; an arrow runs off the scale."
    caption += marks.leading(len(places) - len(summaries), len(others))
    return Plot("Quantities", caption + marks.leading(len(panels), len(details.figures), "figures"), panels)


def _draw_prices(
    names: Sequence[str], values: Floats, averaged: Flags, failed: Flags, basis: str, part: FigureBase
) -> None:
    axes, rows = marks.row_axes(part, names)
    prices, summary = values[0], np.isin(names, SUMMARY_ROWS)
    known = np.isfinite(prices)
    low, high = _price_axis(axes, values)
    looks: list[dict[str, Any]] = [
        {"color": marks.BLUE, "marker": "o", "label": "In the average"},
        {"color": marks.GREY, "marker": "o", "markerfacecolor": "white", "label": "Left out"},
        {"color": marks.RED, "marker": "X", "label": "Contradicted"},
        {"color": marks.INK, "marker": "D"},
    ]
    groups = averaged & ~summary & ~failed, ~averaged & ~summary, failed, summary & ~failed
    for own, look in zip(groups, looks, strict=True):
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
        marks.label(
            basis[:1].upper() + basis[1:] + (" (log scale)" if axes.get_xscale() == "log" else ""), 44
        )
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
