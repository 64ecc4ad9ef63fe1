"""The choice itself: the ranking, what the criteria charge, and the winners of segments."""

from __future__ import annotations

import math
from collections import Counter
from typing import TYPE_CHECKING

import numpy as np

from icselect.analyses.criterion_marks import criterion_mark
from icselect.analyses.plotting import PlotRequest, distinct_leaders
from icselect.arrays import Floats
from icselect.errors import InputError
from icselect.output import wording
from icselect.output.plots import marks
from icselect.output.plots.panels import NothingToPlot, Panel, Plot
from icselect.output.section import Table
from icselect.ranking import grades
from icselect.ranking.criteria import BIC, Criterion
from icselect.ranking.fits.fit import Fit
from icselect.ranking.order import SAME_LOGLIK
from icselect.ranking.tables import ranking_table

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import FigureBase

_GRADE_EDGES = (0.0, 2.0, 6.0, 10.0)
_GRADE_SHADES = ("#dde9f3", "#e9f0f7", "#f4f7fb", "white")
_MOST_SEGMENTS = 25
_RANKED, _LEADERS = 20, 10  # a longer ranking is drawn by its leaders


def ranking(request: PlotRequest) -> Plot:
    candidates, asked = request.candidates, request.plotter.asked
    table = ranking_table(candidates)
    if asked is not None:
        places = [place for place, name in enumerate(candidates) if name in asked]
    else:
        leaders = len(table) if len(table) <= _RANKED else _LEADERS
        picks = {fit.name for fit in candidates.picks()}
        places = [place for place, name in enumerate(candidates) if place < leaders or name in picks]
    names = [str(table.columns["name"][place]) for place in places]
    deltas = {own: marks.numbers(table, f"delta_{own.name}")[places] for own in candidates.aim.compared}
    failed = [table.columns["status"][place] == "failed" for place in places]

    def draw(part: FigureBase) -> None:
        axes, rows = marks.row_axes(part, names)
        _grade_axis(axes, np.concatenate(list(deltas.values())))
        for at, (criterion, behind) in enumerate(deltas.items()):
            mark = criterion_mark(criterion, label=f"Δ{criterion.label}")
            axes.plot(behind, marks.dodged(rows, at, len(deltas)), linestyle="", **mark)
        for row in rows[failed]:
            marks.row_note(axes, row, "failed")
        axes.set_xlabel("Distance behind the best (log scale past 10)")
        marks.legend(part, axes)

    caption = (
        "How far each model lies behind the best under each criterion. The bands grade the evidence against "
        f"it; within 2, the choice is close.{marks.leading(len(names), len(table))}"
    )
    return Plot(
        "Ranking", caption, [Panel("Evidence against each model", draw, marks.rows_height(names, 1.3))]
    )


def _grade_axis(axes: Axes, differences: Floats) -> None:
    """Linear through the grades, which always take the same share of the width, and logarithmic beyond."""
    largest = float(np.max(differences[np.isfinite(differences)], initial=20))
    decades = 1.12 * math.log10(largest / 10)
    end = 10 ** (1 + decades)
    axes.set_xscale("symlog", linthresh=10, linscale=1.7 * decades)
    axes.set_xlim(-0.4, end)
    stride = math.ceil(decades / 2.5)
    beyond = [10.0**power for power in range(1 + stride, math.floor(1 + decades) + 1, stride)]
    ticks = [*_GRADE_EDGES, *(beyond or [tick for tick in (20.0, 50.0) if tick < end])]
    axes.set_xticks(ticks, marks.Numbers().format_ticks(ticks))
    axes.set_xticks([], minor=True)
    for low, high, shade in zip(_GRADE_EDGES, (*_GRADE_EDGES[1:], end), _GRADE_SHADES, strict=True):
        middle = (low + high) / 2 if high <= 10 else math.sqrt(low * high)
        axes.axvspan(low, high, color=shade, linewidth=0, zorder=0)
        marks.top_note(axes, middle, grades.grade(middle))


def _pair(request: PlotRequest) -> list[Fit]:
    """By default the two that AIC and BIC disagree on, or the leader and its best rival in size."""
    candidates, plotter = request.candidates, request.plotter
    if plotter.asked is not None:
        if len(plotter.fits) != 2 or plotter.fits[0].k == plotter.fits[1].k:
            raise InputError("The penalty plot takes two `models` with different numbers of parameters.")
        return plotter.fits
    if candidates.verdict.conflict and len({fit.k for fit in candidates.picks()}) > 1:
        return candidates.picks()
    others = [*distinct_leaders(candidates), *(fit for fit in candidates.leaders() if fit.status != "failed")]
    best = candidates.best
    # First come those that pose a real trade: the larger of the two fits better.
    trades = [fit for fit in others if (fit.k - best.k) * (fit.loglik - best.loglik) > SAME_LOGLIK]
    return [best, *(trades or [fit for fit in others if fit.k != best.k])[:1]]


def penalty(request: PlotRequest) -> Plot:
    pair = sorted(_pair(request), key=lambda fit: fit.k)
    if pair[0].k == pair[-1].k:
        raise NothingToPlot("The penalty plot needs two models with different numbers of parameters.")
    trade = request.candidates.tradeoff(pair[1], pair[0])
    breakeven = trade.breakeven_n if 2 < trade.breakeven_n < 1e4 * trade.n else math.nan
    sizes = np.geomspace(min(2, trade.n), 10 * np.nanmax([trade.n, breakeven, 10]), 200)
    shown = [criterion for criterion in request.candidates.aim.compared if not criterion.needs_rows]
    both = [fit.k for fit in pair]
    charges = {own: np.array([np.diff(own.penalty(both, n))[0] for n in sizes]) for own in shown}
    highest = float(charges[BIC][-1])

    def draw(part: FigureBase) -> None:
        axes = part.subplots()
        for place, (own, charge) in enumerate(charges.items()):
            look = marks.line(place, linestyle=(":", "--", "-.")[place])
            axes.plot(sizes, charge, label=f"{own.label} charges", **look)
        axes.axhline(trade.gain, color=marks.INK, label=f"Gain in fit: {grades.amount(trade.gain)}")
        axes.axvline(trade.n, color=marks.GREY, linewidth=0.8)
        axes.plot(trade.n, trade.gain, "o", color=marks.INK, zorder=5)
        marks.top_note(axes, trade.n, f"these data: n = {trade.n:,}")
        if not math.isnan(breakeven):
            note = f"BIC breaks even: n = {breakeven:,.0f}"
            axes.plot(
                breakeven, trade.gain, "o", color=marks.RED, markerfacecolor="white", label=note, zorder=4
            )
        axes.set(xscale="log", xlim=(sizes[0], sizes[-1]))
        if trade.gain > 5 * highest:
            axes.set(yscale="log", ylim=(trade.extra / 2, 2 * trade.gain))
        else:
            axes.set_ylim(min(0, 1.1 * trade.gain - 0.03 * highest), 1.12 * max(highest, trade.gain))
        scale = " (log scale)" if axes.get_yscale() == "log" else ""
        marks.finish(axes, "Observations, with the gain held fixed", f"−2 log L{scale}")
        marks.legend(part, axes)

    caption = (
        f"What {trade.complex} gains in fit over {trade.simple}, against what each criterion charges for "
        f"{wording.counted(trade.extra, 'more parameter')}. A criterion favours the larger model where its "
        "charge lies below the gain. The gain is held fixed, so this is no forecast for more data."
    )
    title = f"{trade.complex} against {trade.simple}"
    return Plot("Gain and charge", caption, [Panel(title, draw)])


def segments(table: Table, criterion: Criterion) -> Plot:
    """From the table of the segments' winners."""
    fitted = np.flatnonzero([model is not None for model in table.cells("model")])
    places = np.sort(fitted[np.argsort(-marks.numbers(table, "n")[fitted], kind="stable")[:_MOST_SEGMENTS]])
    names = [str(table.columns["segment"][place]) for place in places]
    winners, margins = np.array(table.cells("model"), dtype=object), marks.numbers(table, "margin")[places]
    wins = Counter(winners[fitted]).most_common(_MOST_SEGMENTS)
    models = [str(model) for model, _ in wins]
    marked = [model for model in models[: len(marks.COLOURS)] if model in winners[places]]

    def draw_margins(part: FigureBase) -> None:
        axes, rows = marks.row_axes(part, names)
        _grade_axis(axes, margins)
        for model in marked:
            own, place = winners[places] == model, models.index(model)
            shape, colour = marks.SHAPES[place], marks.colour(place)
            axes.plot(margins[own], rows[own], shape, color=colour, label=marks.named(model))
        if (rest := ~np.isin(winners[places], marked)).any():
            axes.plot(margins[rest], rows[rest], "x", color=marks.MUTED, label="another model")
        for row in rows[np.isnan(margins)]:
            marks.row_note(axes, row, "no rival")
        axes.set_xlabel(f"Lead in {criterion.label} (log scale past 10)")
        marks.legend(part, axes)

    def draw_wins(part: FigureBase) -> None:
        axes, rows = marks.row_axes(part, models)
        colours = [*marks.COLOURS, *[marks.GREY] * len(models)][: len(models)]
        axes.barh(rows, [count for _, count in wins], 0.4, color=colours, zorder=2)
        axes.set_xlabel("Segments")
        marks.plain_ticks(axes.xaxis, whole=True)

    caption = (
        "Each segment's choice with its lead over the runner-up, and how many segments each model wins."
        + marks.leading(len(names), len(fitted), "segments' leads, those of the largest")
    )
    height = marks.rows_height(names, 1.45) + marks.legend_height(models[: len(marks.COLOURS)])
    panels = [
        Panel("The choice in each segment", draw_margins, height),
        Panel("Segments won", draw_wins, marks.rows_height(models, 0.9)),
    ]
    return Plot("Segments", caption, panels)
