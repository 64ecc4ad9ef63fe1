"""The real data beside each model's simulations: whole histograms, and single statistics."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import partial
from itertools import starmap
from typing import TYPE_CHECKING

import numpy as np

from icselect.analyses.check.compute import ModelCheck, Tested
from icselect.analyses.check.covariates import PREFIX
from icselect.analyses.check.result import Check
from icselect.analyses.check.run import check_for_display
from icselect.analyses.diagnostics.bins import Bins, bins_for
from icselect.analyses.diagnostics.plotted_fit import PlottedFit
from icselect.analyses.plotting import USUAL_MODELS, PlotRequest
from icselect.arrays import Floats
from icselect.errors import InputError
from icselect.output.plots import marks
from icselect.output.plots.panels import NothingToPlot, Panel, Plot
from icselect.output.wording import listed
from icselect.simulation.samplers import examples

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import FigureBase

_EXAMPLES = 5
_BARS = 24
_ACROSS = 3
_HUGE = 1e150  # an axis that went further would overflow


def histograms(request: PlotRequest) -> Plot:
    fits = request.plotted()
    first = fits[0]
    if first.scheme.unavailable:
        raise NothingToPlot(f"These rows cannot be simulated: {first.scheme.unavailable}.")
    if first.support.of_categories:
        raise NothingToPlot(
            "Every model fits the categories' overall shares. See the calibration plot instead."
        )
    simulate = partial(examples, count=_EXAMPLES, seed=first.seed)
    bins = bins_for(first, _BARS, (values for values, _ in simulate(first.estimate, first.scheme)))
    observed = bins.count(first.observed.values, first.observed.weights)
    counts = [np.array([observed, *starmap(bins.count, simulate(fit.estimate, fit.scheme))]) for fit in fits]
    top = 1.05 * float(np.max(counts))
    panels = [
        Panel(fit.name, partial(_draw_histograms, fit, bins, own, top), 2.9)
        for fit, own in zip(fits, counts, strict=True)
    ]
    caption = (
        "The real data, then five data sets simulated from each model and recorded in the same way, all on "
        "the same axes. If a model fits, the real data do not stand out. The outer bars take in any value "
        "beyond them."
    )
    return Plot("Real and simulated data", caption, panels)


def _draw_histograms(fit: PlottedFit, bins: Bins, counts: Floats, top: float, part: FigureBase) -> None:
    grid = part.subplots(2, _ACROSS, sharex=True, sharey=True)
    for place, (axes, heights) in enumerate(zip(grid.flat, counts, strict=True)):
        look = {"color": marks.colour(fit.place), "alpha": 0.75} if place else {"color": marks.INK}
        axes.stairs(heights, bins.sides, fill=True, linewidth=0, **look)
        axes.set_title(
            f"Simulation {place}" if place else "Observed", color=marks.MUTED if place else marks.INK
        )
    steep = bins.is_steep(counts[0])
    axes.set(yscale="log" if steep else "linear", ylim=(0.5, 2 * top) if steep else (0, top))
    bins.set_axis(axes, 3)
    marks.plain_ticks(axes.yaxis, 3, whole=True)
    part.supxlabel(marks.label(bins.title(fit.response), 60))
    part.supylabel("Observations" + (" (log scale)" if steep else ""))


def _places(request: PlotRequest, checked: Check) -> dict[str, int]:
    """The models to show, each with the place that gives its colour."""
    plotter, fits = request.plotter, request.fits()
    places = {fit.name: plotter.fits.index(fit) for fit in fits if fit.name in checked.models}
    if plotter.asked is not None and (missing := [fit.name for fit in fits if fit.name not in places]):
        raise InputError(f"The check left out {listed(missing)}. Run check(models=...) first.")
    return places or dict(zip(checked.models, range(USUAL_MODELS), strict=False))


def statistics(request: PlotRequest) -> Plot:
    request.fits()  # a model that cannot be drawn is refused before any check runs
    findings = request.findings
    checked = findings.latest(Check) or check_for_display(
        request.candidates, findings, request.seed, request.plotter.asked
    )
    checks, places, nsim = checked.models, _places(request, checked), checked.nsim
    panels = []
    for name, place in places.items():
        check = checks[name]
        check = replace(check, statistics=_worth_drawing(check))
        if check.statistics:
            outcome = "passes" if check.adequate else "fails" if check.failures else "undecided"
            height = 0.4 + 1.15 * math.ceil(len(check.statistics) / _columns(check))
            panels.append(Panel(f"{name}: {outcome}", partial(_draw_statistics, check, place), height))
    if not panels:
        raise NothingToPlot(f"The check is unavailable: {checks[next(iter(places))].unavailable}.")
    caption = (
        f"Each statistic in {nsim:,} simulations of the model, with the central 95% in the darker shade. "
        "The black line is its value in the real data. An axis with a wide range is logarithmic."
    )
    return Plot("Statistics of the simulations", caption, panels)


def _worth_drawing(check: ModelCheck) -> dict[str, Tested]:
    """The simulated statistics, and the covariates that fail most clearly."""
    covariates = [PREFIX + name for name in check.covariates]
    failing = sorted(
        (own for own in covariates if own in check.failures), key=lambda own: check.statistics[own].p_value
    )
    left_out = set(covariates) - set(failing[:_ACROSS])
    return {name: tested for name, tested in check.statistics.items() if name not in left_out}


def _columns(check: ModelCheck) -> int:
    return 2 if len(check.statistics) <= 4 else _ACROSS


def _draw_statistics(check: ModelCheck, place: int, part: FigureBase) -> None:
    columns = _columns(check)
    grid = part.add_gridspec(math.ceil(len(check.statistics) / columns), columns, wspace=0.08)
    for at, tested in enumerate(check.statistics.values()):
        axes = part.add_subplot(grid[at])
        _draw_statistic(axes, tested, marks.colour(place))
        p = "p < 0.001" if tested.p_value < 0.001 else f"p = {tested.p_value:.{2 + (tested.p_value < 0.1)}f}"
        title = f"{marks.label(tested.words, 66 // columns, lines=1)}\n{p}{', fails' if tested.fails else ''}"
        axes.set_title(title, fontsize=7.5, fontweight="bold" if tested.fails else "normal")


def _draw_statistic(axes: Axes, tested: Tested, colour: str) -> None:
    finite = tested.simulated[np.abs(tested.simulated) < _HUGE]
    axes.set_yticks([])
    axes.spines["left"].set_visible(False)
    if not (finite.size and abs(tested.observed) < _HUGE):
        axes.set_xticks([])
        axes.text(0.5, 0.5, "off the scale", transform=axes.transAxes, ha="center", color=marks.MUTED)
        return
    # A heavy tail's few wildest simulations would leave no room for the rest.
    low, high = np.quantile(finite, [0.002, 0.99], method="inverted_cdf")
    least, most = min(low, tested.observed), max(high, tested.observed)
    logarithmic = least > 0 and most > 15 * least
    scaled, unscaled = (np.log, np.exp) if logarithmic else (np.asarray, np.asarray)
    start, stop = float(scaled(least)), float(scaled(most))
    span = stop - start if stop - start > 1e-12 * abs(stop) else abs(stop) / 5 or 1.0
    distinct = np.unique(scaled(finite[(finite >= low) & (finite <= high)]))
    edges = _edges(distinct, span)
    sides = unscaled(edges)
    central = (finite >= tested.low) & (finite <= tested.high)
    for values, alpha in ((finite, 0.3), (finite[central], 0.65)):
        axes.stairs(np.histogram(values, sides)[0], sides, fill=True, color=colour, alpha=alpha, linewidth=0)
    axes.axvline(tested.observed, color=marks.INK, linewidth=1.6)
    if logarithmic:
        axes.set_xscale("log")
    axes.set_xlim(*unscaled([min(start, edges[0]) - 0.08 * span, max(stop, edges[-1]) + 0.08 * span]))
    if (beyond := 1 - finite.size / tested.simulated.size) > 0.01:
        axes.text(1, 0.85, f"{beyond:.0%} beyond", transform=axes.transAxes, ha="right", fontsize=7)
    axes.tick_params(labelsize=7)
    if len(distinct) <= 2 and not logarithmic:
        ticks = sorted({float(f"{value:.4g}") for value in (least, most)})
        axes.set_xticks(ticks, marks.Numbers().format_ticks(ticks))
    else:
        marks.plain_ticks(axes.xaxis, 3)


def _edges(distinct: Floats, span: float) -> Floats:
    """Bars of whole steps, or a statistic that moves in steps, such as a share, would look like a comb."""
    width = max((distinct[-1] - distinct[0]) / _BARS, span / 60)
    step = float(np.diff(distinct).min()) if len(distinct) > 1 else 0.0
    if step > span / 8:  # a few values, far apart, each get a narrow bar
        return (distinct[:, None] + np.array([-span, span]) / 20).ravel()
    step = step if step > width / 20 else width
    width = step * math.ceil(width / step - 1e-9)
    return distinct[0] - step / 2 + width * np.arange(math.floor((np.ptp(distinct) + step / 2) / width) + 2)
