"""A forest plot: each coefficient with its interval, as a ratio where the link gives one."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from icselect.analyses.plotting import PlotRequest
from icselect.errors import InputError
from icselect.output.plots import marks
from icselect.output.plots.panels import NothingToPlot, Panel, Plot
from icselect.ranking.fits.coefficients import ratio_name
from icselect.ranking.fits.labels import PART_TITLES, in_level_order, is_intercept, readable_names

if TYPE_CHECKING:
    from matplotlib.figure import FigureBase

    from icselect.fitting import Coefficient

_MOST_ROWS = 40
_FARTHEST = 30.0  # the log of a ratio beyond which an interval is cut off


def forest(request: PlotRequest) -> Plot:
    candidates = request.candidates
    fits = [candidates[name] for name in request.plotter.asked or [candidates.best.name]]
    if len(fits) > len(marks.SHAPES):
        raise InputError(f"The forest plot takes up to {len(marks.SHAPES)} `models`.")
    panels, shown, count = [], 0, 0
    written = readable_names(row.name for fit in fits for row in fit.estimates)
    for role, title in PART_TITLES.items():
        held = {
            fit.name: {
                row.name: row for row in fit.estimates if row.role == role and not is_intercept(row.name)
            }
            for fit in fits
        }
        if names := in_level_order(dict.fromkeys(name for rows in held.values() for name in rows)):
            ratios = {ratio_name(fit, role) for fit in fits if held[fit.name]}
            ratio = ratios.pop() if len(ratios) == 1 else None
            count, names = count + len(names), names[:_MOST_ROWS]
            shown += len(names)
            height = marks.rows_height([written[name] for name in names], 0.9) + 0.1 * len(names) * (
                len(fits) - 1
            )
            height += (0.3 + marks.legend_height(list(held))) * (len(fits) > 1)
            panels.append(
                Panel(title, partial(_draw, held, {name: written[name] for name in names}, ratio), height)
            )
    if not panels:
        raise NothingToPlot(f"{fits[0].name} has no coefficient to plot. Give a formula with terms.")
    caption = (
        f"The estimates of {fits[0].name if len(fits) == 1 else 'each model'}, with 95% intervals that take "
        "the model as given. A number's is for one unit more, and a level's is against the base level."
    )
    return Plot("Coefficients", caption + marks.leading(shown, count, "coefficients"), panels)


def _draw(
    held: Mapping[str, Mapping[str, Coefficient]],
    names: Mapping[str, str],
    ratio: str | None,
    part: FigureBase,
) -> None:
    axes, rows = marks.row_axes(part, list(names.values()))
    for place, (model, own) in enumerate(held.items()):
        figures = np.full((3, len(names)), np.nan)
        for row, name in enumerate(names):
            if name in own and np.isfinite(own[name].value):
                figures[:, row] = own[name].value, own[name].low, own[name].high
            elif name in own:
                marks.row_note(axes, row, "no finite estimate")
        value, low, high = figures if ratio is None else np.exp(np.clip(figures, -_FARTHEST, _FARTHEST))
        heights = marks.dodged(rows, place, len(held))
        axes.hlines(heights, low, high, color=marks.colour(place))
        axes.plot(value, heights, marks.SHAPES[place], color=marks.colour(place), label=marks.named(model))
    axes.axvline(0 if ratio is None else 1, color=marks.MUTED, linewidth=0.8)
    if ratio is not None:
        axes.set_xscale("log")
    axes.set_xlabel("Coefficient" if ratio is None else f"{ratio.capitalize()} (log scale)")
    marks.plain_ticks(axes.xaxis)
    if len(held) > 1:
        marks.legend(part, axes)
