"""The tail of the ground-up losses: survival on log axes, and the mean excess."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from icselect.analyses.diagnostics.excess import estimated_excess, fitted_excess
from icselect.analyses.diagnostics.plot_frequencies import overlay_height
from icselect.analyses.diagnostics.plot_lifetimes import survival_by_group
from icselect.analyses.diagnostics.plot_residuals import named_column
from icselect.analyses.diagnostics.plotted_fit import PlottedFit, losses
from icselect.analyses.diagnostics.survival import beyond, estimated_survival, fitted_survival, steady_start
from icselect.analyses.plotting import PlotRequest
from icselect.analyses.tails import thresholds
from icselect.analyses.tails.experience import Experience
from icselect.output.plots import marks
from icselect.output.plots.panels import NothingToPlot, Panel, Plot
from icselect.output.wording import threshold

if TYPE_CHECKING:
    from matplotlib.figure import FigureBase

    from icselect.data.observations import Observations

# The distinct losses above a threshold for their mean to be drawn, in small and in large data.
_FEWEST_BEYOND = 3, 25


def _axis_name(fit: PlottedFit) -> str:
    amounts = fit.scheme.amounts
    converted = amounts.base is not None or amounts.factor is not None
    return f"{fit.response}, as a ground-up loss" if converted else fit.response


def _is_banded(fit: PlottedFit) -> bool:
    return fit.scheme.bands is not None or fit.scheme.unavailable is not None


def _window(rows: Observations) -> str:
    ends = []
    if rows.truncated_below is not None and rows.truncated_below.min() > 0:
        ends.append(f"above {threshold(rows.truncated_below.min())}")
    if rows.truncated_above is not None and rows.truncated_above.max() < np.inf:
        ends.append(f"up to {threshold(rows.truncated_above.max())}")
    return f" All are for values {' and '.join(ends)}." if ends else ""


def survival(request: PlotRequest) -> Plot:
    fits = losses(request.kind, request.plotted())
    if (column := named_column(request)) is not None:
        return survival_by_group(fits, *column)
    first = fits[0]
    start = steady_start(first.scheme.rows)
    rows = beyond(first.scheme.rows, start)
    estimated = estimated_survival(rows)
    # Turnbull's iteration leaves a trace of probability where it converges to none.
    least = 0.0 if estimated.variance is not None else 0.01 / first.scheme.count
    alive = np.flatnonzero((estimated.sf > least) & (estimated.x > 0))
    if not len(alive):
        raise NothingToPlot("The data have too few distinct values for a survival curve.")
    shown, banded = alive[marks.thinned(len(alive), 600)], _is_banded(first)
    method = estimated.method  # the drawing must not hold on to a step for every loss
    end = max(float(first.scheme.rows.y.max()), float(estimated.x[-1]))
    x, sf, interval = estimated.x[shown], estimated.sf[shown], estimated.interval(shown)
    grid = np.geomspace(x[0] / (1.5 if banded else 1), 1.5 * end, 160)
    curves = [fitted_survival(fit.estimate, grid, beyond(fit.estimate.observations, start)) for fit in fits]

    def draw(part: FigureBase) -> None:
        axes, steps = part.subplots(), np.append(x, end)
        look: dict[str, Any] = {"color": marks.INK, "zorder": 5, "label": method}
        if banded:  # nothing is known inside a band
            axes.plot(x, sf, "o", markersize=4 if len(x) < 40 else 2, **look)
        else:
            axes.step(steps, np.append(sf, sf[-1]), where="post", linewidth=1.1, **look)
        if interval is not None:
            low, high = (np.append(side, side[-1]) for side in interval)
            axes.fill_between(steps, low, high, step="post", color=marks.PALE, lw=0, label="95% interval")
        bottom = sf[-1] / 4
        for fit, curve in zip(fits, curves, strict=True):
            heights = np.maximum(curve, bottom / 1e6)
            axes.plot(grid, heights, label=marks.named(fit.name), **marks.line(fit.place))
        axes.set(xscale="log", yscale="log", xlim=(grid[0], grid[-1]), ylim=(bottom, bottom**-0.03))
        marks.finish(axes, f"{_axis_name(first)} (log scale)", "Chance of more (log scale)")
        marks.legend(part, axes)

    caption = (
        f"The chance that a value exceeds each amount, under each model and by the {estimated.method} "
        "estimate, which allows for truncation and censoring. A Pareto tail is a straight line here."
        f"{_window(rows)}"
    )
    if start is not None:
        caption += " Below that, too few are at risk for an estimate. The models are fitted to all the rows."
    return Plot("Survival", caption, [Panel("Survival, on log axes", draw, overlay_height(fits))])


def _excess_past(request: PlotRequest, cap: float) -> float | None:
    """The mean excess over the end of the data, under a generalized Pareto tail of the losses alone."""
    experience = Experience.of(request.fits()[0])
    fits = thresholds.fits_above(experience, thresholds.usual_thresholds(experience))
    tail = thresholds.chosen(fits).curve().tail if fits else None
    return None if tail is None or tail.xi >= 1 else float(tail.above(cap).area(cap, np.inf))


def mean_excess(request: PlotRequest) -> Plot:
    fits = losses(request.kind, request.plotted())
    first = fits[0]
    if _is_banded(first):
        raise NothingToPlot("The mean excess needs exact amounts, and these are in bands.")
    rows = beyond(first.scheme.rows, steady_start(first.scheme.rows))
    estimated, cap = estimated_survival(rows), float(rows.y.max())
    past = 0.0 if estimated.sf[-1] < 1e-9 else _excess_past(request, cap)
    excess = estimated_excess(estimated, cap, past or 0.0)
    fewest = int(np.clip(len(excess) // 200, *_FEWEST_BEYOND))
    usable = np.flatnonzero(((excess > 0) & (estimated.x > 0))[:-fewest])
    if len(usable) < 2:
        raise NothingToPlot("The data have too few distinct values for a mean excess.")
    shown = usable[marks.thinned(len(usable))]
    x, excess = estimated.x[shown], excess[shown]
    curves = [fitted_excess(fit.estimate, x[0], cap, capped=past is None) for fit in fits]

    def draw(part: FigureBase) -> None:
        axes = part.subplots()
        size = 3.5 if len(x) < 60 else 2.2
        axes.plot(
            x, excess, "o", color=marks.INK, markersize=size, mew=0, alpha=0.7, zorder=5, label="Observed"
        )
        highest = float(excess.max())
        for fit, (grid, curve) in zip(fits, curves, strict=True):
            name = f"{fit.name}: no mean" if np.isinf(curve).any() else fit.name
            axes.plot(grid, curve, label=marks.named(name), **marks.line(fit.place))
            highest = np.max(curve[(grid <= x[-1]) & np.isfinite(curve)], initial=highest)
        spare = 0.03 * (x[-1] - x[0])
        axes.set(xlim=(max(x[0] - spare, 0), x[-1] + spare), ylim=(0, 1.08 * min(highest, 3 * excess.max())))
        marks.finish(axes, f"Threshold of {_axis_name(first)}", "Mean excess over the threshold")
        marks.legend(part, axes)

    caption = (
        "The average amount by which a value exceeds a threshold, given that it does. A rise marks a heavy "
        "tail, and a generalized Pareto is a straight line."
    )
    end = f" The data end, censored, at {threshold(cap)}"
    if past is None:
        caption += f"{end}, and no tail with a mean fits beyond, so all are capped there and bend down."
    elif past:
        caption += f"{end}. So that this does not bend them down, a fitted tail carries them beyond it."
    return Plot("Mean excess", caption, [Panel("Mean excess", draw, overlay_height(fits))])
