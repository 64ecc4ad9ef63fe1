"""Each group's effect with its interval, in order of size: a caterpillar plot."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from icselect.analyses.groups.result import leading_mixed_fit
from icselect.arrays import Floats
from icselect.fitting import Z_95
from icselect.output.plots import marks
from icselect.output.plots.panels import NothingToPlot, Panel, Plot
from icselect.ranking.fits.random_effects import grouping_place

if TYPE_CHECKING:
    from matplotlib.figure import FigureBase

    from icselect.analyses.plotting import PlotRequest

_MOST_NAMED = 30
_MOST_DRAWN = 400


def groups(request: PlotRequest) -> Plot:
    candidates, asked = request.candidates, request.plotter.asked
    fit = leading_mixed_fit(candidates.leaders() if asked is None else [candidates[name] for name in asked])
    if not fit.has_rows:
        raise NothingToPlot(f"The groups plot needs the rows, and {fit.name} has none.")
    estimate, panels, thinned = fit.with_effects("the groups plot"), [], False
    places = (
        range(len(estimate.effects)) if request.name is None else [grouping_place(estimate, request.name)]
    )
    for place in places:
        grouping = estimate.effects.groupings[place]
        thinned |= len(grouping.levels) > _MOST_DRAWN
        for effect, modes, errors in zip(grouping.effects, *estimate.posterior.modes(place), strict=True):
            title, order = f"{grouping.name}: {effect}", np.argsort(-modes, kind="stable")
            if len(order) <= _MOST_NAMED:
                names = [str(grouping.levels[at]) for at in order]
                draw = partial(_draw_named, names, modes[order], errors[order])
                panels.append(Panel(title, draw, marks.rows_height(names, 0.9)))
            else:
                panels.append(Panel(title, partial(_draw_ranked, modes[order[::-1]], errors[order[::-1]])))
    caption = (
        f"Each group's effect under {fit.name}, with its 95% interval, on the scale of the coefficients. A "
        "group with little data is drawn towards zero."
    )
    if thinned:
        caption += f" Of more than {_MOST_DRAWN} groups, that many are shown, evenly spaced in rank."
    return Plot("Groups", caption, panels)


def _draw_named(names: Sequence[str], modes: Floats, errors: Floats, part: FigureBase) -> None:
    axes, rows = marks.row_axes(part, names)
    axes.axvline(0, color=marks.MUTED, linewidth=0.8)
    axes.hlines(rows, modes - Z_95 * errors, modes + Z_95 * errors, color=marks.colour(0))
    axes.plot(modes, rows, "o", color=marks.colour(0))
    axes.set_xlabel("Effect")
    marks.plain_ticks(axes.xaxis)


def _draw_ranked(modes: Floats, errors: Floats, part: FigureBase) -> None:
    shown = np.unique(np.linspace(0, len(modes) - 1, _MOST_DRAWN).round().astype(np.intp))
    axes, modes, reach = part.subplots(), modes[shown], Z_95 * errors[shown]
    axes.axhline(0, color=marks.MUTED, linewidth=0.8)
    width = min(1.2, 200 / len(shown))
    axes.vlines(shown + 1, modes - reach, modes + reach, color=marks.colour(0), alpha=0.4, linewidth=width)
    axes.plot(shown + 1, modes, "o", color=marks.colour(0), markersize=1 + width)
    marks.finish(axes, "Group, in order of its effect", "Effect")
