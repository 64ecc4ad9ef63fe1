"""The terms' importance, and one coefficient in every model that holds it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from icselect.analyses.averaging.weights import WITHIN
from icselect.analyses.criterion_marks import criteria_in, criterion_mark, shares_panel
from icselect.analyses.plotting import PlotRequest
from icselect.analyses.terms import ImportanceDetails, result
from icselect.analyses.terms.importance import importance as importance_of
from icselect.output import wording
from icselect.output.plots import marks
from icselect.output.plots.panels import NothingToPlot, Panel, Plot
from icselect.ranking.candidates import DETAILED

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import FigureBase

    from icselect.arrays import Ints
    from icselect.output.section import Table

_NAMED = 16  # with more models than this, they are known by their rank
_MOST = 256
_IMPORTANCE = "Importance of the terms"


def importance(request: PlotRequest) -> Plot:
    section = importance_of(request.candidates, request.findings)
    table = section.grid
    places = np.arange(min(len(table), 30))
    if section.details_as(ImportanceDetails).differences:
        panel = _differences_panel(table, places)
        caption = "How much worse the best model without each term scores than the best with it."
    else:
        panel = shares_panel(table, "term", places, _IMPORTANCE, "Weight of the models that hold it")
        caption = "The summed weight of the models that hold each term."
    caption += " It measures support for including the term, not the size of its effect."
    return Plot("Importance", caption + marks.leading(len(places), len(table), "terms"), [panel])


def _differences_panel(table: Table, places: Ints) -> Panel:
    names, shown = marks.names(table, "term", places), criteria_in(table)
    figures = np.array([marks.numbers(table, criterion.name)[places] for criterion in shown])

    def draw(part: FigureBase) -> None:
        axes, rows = marks.row_axes(part, names)
        axes.axvline(0, color=marks.MUTED, linewidth=0.8)
        for at, (criterion, values) in enumerate(zip(shown, figures, strict=True)):
            mark, known = criterion_mark(criterion), np.isfinite(values)
            own = marks.dodged(rows, at, len(shown))[known]
            axes.hlines(own, 0, values[known], color=mark["color"], linewidth=1.4)
            axes.plot(values[known], own, linestyle="", **mark)
        for row, value in zip(rows, figures[0], strict=True):
            if np.isinf(value):
                marks.row_note(axes, row, "in every model" if value > 0 else "in no model")
        axes.set_xlabel("Best without it, less best with it")
        marks.plain_ticks(axes.xaxis)
        if figures[np.isfinite(figures)].max(initial=0) > 50:
            marks.compress(axes)
        marks.legend(part, axes)

    return Panel(_IMPORTANCE, draw, marks.rows_height(names))


class PlottedCoefficients(dict[str, "pd.DataFrame"]):
    """The coefficients drawn so far, each across the models. One may cost a whole search."""


def coefficient(request: PlotRequest) -> Plot:
    candidates, findings = request.candidates, request.findings
    name = _leading_coefficient(request) if request.name is None else request.name
    plotted = findings.latest(PlottedCoefficients) or findings.keep(PlottedCoefficients())
    if name not in plotted:
        plotted[name] = result.across_models(candidates, name)
    remark = ""
    if not candidates.has_rows and len(candidates) > DETAILED:
        remark = f" A saved result keeps the coefficients of its {DETAILED} best models."
    return _across(name, plotted[name], candidates.aim.label, remark)


def _leading_coefficient(request: PlotRequest) -> str:
    """The first coefficient of the most important term."""
    candidates, ranked = request.candidates, request.findings.get("importance")
    terms = [] if ranked is None else ranked.grid.cells("term")
    holders = (fit for fit in candidates.leaders() if fit.terms and (not terms or terms[0] in fit.terms))
    names = [name for name in next(holders, candidates.best).coef if name != "Intercept"]
    if not names:
        raise NothingToPlot("No leading model has a coefficient to plot. Give a formula with terms.")
    return next((name for name in names if terms and name.partition("[")[0] == terms[0]), names[0])


def _across(name: str, across: pd.DataFrame, criterion: str, remark: str) -> Plot:
    """`across` is what `across_models` gives."""
    count = len(across)
    places = np.unique(np.linspace(0, count - 1, min(count, _MOST)).astype(int))
    columns = ("estimate", "low", "high", "delta")
    estimate, low, high, delta = (across[column].to_numpy(float)[places] for column in columns)
    names: Sequence[str] = list(map(str, across.index[places]))
    known, near = np.isfinite(estimate), delta <= WITHIN
    groups = [
        (known & near, marks.BLUE, f"Within {WITHIN} of the best by {criterion}"),
        (known & ~near, marks.GREY, "Further behind"),
    ]
    axis = marks.label(f"Coefficient of {name}", 40)

    def draw_named(part: FigureBase) -> None:
        axes, rows = marks.row_axes(part, names)
        axes.axvline(0, color=marks.MUTED, linewidth=0.8)
        for own, colour, meaning in groups:
            if own.any():
                axes.hlines(rows[own], low[own], high[own], color=colour)
                axes.plot(estimate[own], rows[own], "o", color=colour, label=meaning)
        for row in rows[~known]:
            marks.row_note(axes, row, "infinite")
        axes.set_xlabel(axis)
        marks.plain_ticks(axes.xaxis)
        marks.legend(part, axes)

    def draw_ranked(part: FigureBase) -> None:
        axes, ranks = part.subplots(), places + 1
        axes.axhline(0, color=marks.INK, linewidth=0.8)
        for own, colour, meaning in groups:
            if own.any():
                width = min(200 / len(places), 2)
                axes.vlines(ranks[own], low[own], high[own], color=colour, alpha=0.4, linewidth=width)
                axes.plot(ranks[own], estimate[own], "o", color=colour, markersize=1.3 + width, label=meaning)
        marks.finish(axes, f"Models that hold it, best first by {criterion}", axis)
        marks.legend(part, axes)

    sides = {"above zero": across["low"] > 0, "below zero": across["high"] < 0}
    sides["on both sides of zero"] = (across["low"] <= 0) & (across["high"] >= 0)
    found = [f"{side} in {own.sum():,}" for side, own in sides.items() if own.any()]
    caption = f"The estimate and its 95% interval in the {wording.counted(count, 'model')} with {name}."
    if found:
        caption += f" The interval lies {wording.listed(found)}."
    if infinite := int(np.isinf(across["estimate"]).sum()):
        caption += f" The estimate is infinite in {infinite:,}."
    if across["family"].nunique() > 1:
        caption += " Its meaning can differ from one family to another."
    caption += marks.leading(len(places), count, "models, evenly spaced") + remark
    title = f"{name} across the models"
    panel = (
        Panel(title, draw_named, marks.rows_height(names)) if count <= _NAMED else Panel(title, draw_ranked)
    )
    return Plot("One coefficient across the models", caption, [panel])
