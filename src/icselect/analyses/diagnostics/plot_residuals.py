"""Quantile residuals, which are standard normal under a model that is right."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from icselect.analyses.diagnostics.plotted_fit import PlottedFit
from icselect.analyses.plotting import PlotRequest
from icselect.arrays import Floats
from icselect.errors import InputError
from icselect.output.plots import marks
from icselect.output.plots.panels import Panel, Plot
from icselect.simulation.residuals import normal_scores

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import FigureBase

_MOST_DOTS = 600
_MOST_PLACED = 200_000  # residuals whose fitted values are worked out
_MOST_LEVELS = 12
_GROUPS, _LEAST_IN_GROUP = 10, 50
_LEVELS = (0.1, 0.5, 0.9)
_NORMAL = "Quantile residuals are standard normal if the model is right."


def envelope(ranks: NDArray[Any], count: NDArray[Any] | int) -> tuple[Floats, Floats]:
    """A 95% range for each order statistic (from 1) of `count` normal values, by the beta distribution."""
    low, high = (special.ndtri(special.betaincinv(ranks, count + 1 - ranks, p)) for p in (0.025, 0.975))
    return low, high


def qq(request: PlotRequest) -> Plot:
    return _qq(request.plotted(), detrended=False)


def _qq(fits: Sequence[PlottedFit], detrended: bool) -> Plot:
    """Detrended, it is the worm plot of van Buuren and Fredriks (2001)."""
    curves = []
    for fit in fits:
        ordered = np.sort(fit.residuals[0])
        places = marks.thinned(len(ordered))
        expected = normal_scores(places, len(ordered))
        heights = np.array([ordered[places], *envelope(places + 1, len(ordered)), expected])
        curves.append((expected, heights - expected * detrended))
    limits = _limits([heights.ravel() for _, heights in curves])
    panels = [
        Panel(fit.name, partial(_draw_qq, fit, *curve, limits, detrended), 2.8)
        for fit, curve in zip(fits, curves, strict=True)
    ]
    reading = "They should then follow the line."
    if detrended:
        reading = "This is the Q–Q plot less its line: a slope shows a wrong spread, a bend a wrong shape."
    caption = f"{_NORMAL} {reading} The band is a pointwise 95% envelope.{_sampled(fits[0], len(ordered))}"
    return Plot("Residuals" if detrended else "Q–Q plot of the residuals", caption, panels)


def _limits(heights: Sequence[Floats]) -> tuple[float, float]:
    """One scale for all the panels, unless a hopeless model would flatten the first."""
    own, every = (part[np.isfinite(part)] for part in (heights[0], np.concatenate(heights)))
    reach = 2 * np.ptp(own)
    low, high = max(every.min(), own.min() - reach), min(every.max(), own.max() + reach)
    return low - 0.05 * (high - low), high + 0.05 * (high - low)


def _set_limits(axes: Axes, limits: tuple[float, float]) -> None:
    low, high = axes.get_ylim()
    seen = axes.dataLim.intervaly
    axes.set_ylim(limits[0] if seen[0] >= limits[0] else low, limits[1] if seen[1] <= limits[1] else high)


def _sampled(fit: PlottedFit, used: int) -> str:
    count = fit.scheme.count
    return f" It rests on {used:,} of the {count:,} observations." if used < count else ""


def _draw_qq(
    fit: PlottedFit,
    x: Floats,
    heights: Floats,
    limits: tuple[float, float],
    detrended: bool,
    part: FigureBase,
) -> None:
    axes, (observed, low, high, expected) = part.subplots(), heights
    axes.fill_between(x, low, high, color=marks.PALE, linewidth=0)
    axes.plot(x, expected, color=marks.MUTED, linewidth=0.8)
    dots(axes, x, observed, marks.colour(fit.place))
    _set_limits(axes, limits)
    name = f"Quantile residual of {fit.column}"
    marks.finish(axes, "Normal quantile", f"{name}, less the normal quantile" if detrended else name)


def dots(axes: Axes, x: Floats, y: Floats, colour: str, alpha: float = 1) -> None:
    size = 4 if len(x) < 100 else 2.6
    axes.plot(x, y, "o", color=colour, markersize=size, markeredgewidth=0, alpha=alpha)


@dataclass(frozen=True, eq=False)
class _Scatter:
    """Some of the residuals, and the percentiles of all of them in groups along the axis."""

    x: Floats
    y: Floats
    centres: Floats
    percentiles: Floats  # (observed, low, high) × levels × groups
    name: str
    levels: Sequence[str]  # of a factor
    count: int


def named_column(request: PlotRequest) -> tuple[str, NDArray[Any]] | None:
    """The name that the plot was given, and that column on the fitted rows."""
    if request.name is None:
        return None
    datasets = {fit.dataset for fit in request.plotter.fits}
    if len(datasets) > 1:
        raise InputError("These models were fitted in separate calls. Name one with `models`.")
    return request.name, datasets.pop().covariate(request.name)


def residuals(request: PlotRequest) -> Plot:
    """Against a named column of the fitted rows, or else the fitted values, where those vary."""
    fits, against = request.plotted(), named_column(request)
    rows = [fit.scheme.rows for fit in fits]
    if against is None and not any(own.designs or own.offset is not None for own in rows):
        return _qq(fits, detrended=True)
    scatters = [_scatter(fit, against) for fit in fits]
    limits = _limits([np.append(scatter.y, [-2.2, 2.2]) for scatter in scatters])
    panels = [
        Panel(fit.name, partial(_draw_scatter, fit, scatter, limits), 2.8)
        for fit, scatter in zip(fits, scatters, strict=True)
    ]
    reading = "About 95% should lie in the grey band."
    if len(scatters[0].centres) > 1:
        reading = (
            "Black marks their 10th, 50th and 90th percentiles in groups, and grey the 95% envelope of each."
        )
    caption = f"{_NORMAL} They should show no trend and no change of spread. {reading}"
    caption += _sampled(fits[0], scatters[0].count)
    if len(scatters[0].x) < scatters[0].count:
        caption += " The dots are a sample."
    return Plot("Residuals", caption, panels)


def _scatter(fit: PlottedFit, against: tuple[str, NDArray[Any]] | None) -> _Scatter:
    y, rows = fit.residuals
    rng = np.random.default_rng([fit.seed, 1])  # apart from the draws that made the residuals
    order = rng.permutation(len(y))[:_MOST_PLACED]
    y, rows = y[order], rows[order]
    name, x = _fitted(fit, rows) if against is None else (against[0], against[1][rows])
    levels: list[str] = []
    if x.dtype == object:
        levels, x = _codes(x)
    y, x = y[np.isfinite(x)], x[np.isfinite(x)]
    cuts = np.unique(x)[1:]
    if len(cuts) > _MOST_LEVELS:
        count = int(np.clip(len(x) // _LEAST_IN_GROUP, 1, _GROUPS))
        cuts = np.quantile(x, np.arange(1, count) / count)
    groups = np.searchsorted(cuts, x, side="right")
    members = [groups == group for group in np.unique(groups)]
    sizes = np.array([own.sum() for own in members])
    ranks = np.ceil(np.outer(_LEVELS, sizes)).astype(np.intp)
    found = np.transpose([np.sort(y[own])[rank - 1] for own, rank in zip(members, ranks.T, strict=True)])
    shown = x[:_MOST_DOTS] + (rng.uniform(-0.25, 0.25, len(x[:_MOST_DOTS])) if levels else 0)
    centres = np.array([np.median(x[own]) for own in members])
    percentiles = np.array([found.reshape(ranks.shape), *envelope(ranks, sizes)])
    return _Scatter(shown, y[:_MOST_DOTS], centres, percentiles, name, levels, len(x))


def _codes(labels: NDArray[Any]) -> tuple[list[str], Floats]:
    """The commonest levels, and the rest as one."""
    levels, codes, counts = np.unique(labels.astype(str), return_inverse=True, return_counts=True)
    kept = np.sort(np.argsort(-counts, kind="stable")[:_MOST_LEVELS])
    places = np.full(len(levels), float(len(kept)))
    places[kept] = np.arange(len(kept))
    return [*levels[kept].tolist(), *(["(others)"] if len(kept) < len(levels) else [])], places[codes]


@np.errstate(all="ignore")
def _fitted(fit: PlottedFit, places: NDArray[Any]) -> tuple[str, Floats]:
    """The median stands for a loss, whose mean may not exist."""
    rows, transform = fit.scheme.rows.take(places), fit.scheme.transform
    distribution = fit.estimate.distribution(rows)
    if fit.support.of_trials:
        name, values = "probability", distribution.mean() / (1.0 if rows.size is None else rows.size)
    elif fit.support.discrete or fit.support.atoms:
        name, values = "mean place" if fit.support.of_categories else "mean", distribution.mean()
    else:
        median = np.asarray(fit.estimate.without_effects(rows).median())
        name, values = "median", median if transform is None else transform.inverse(median)
    return f"Fitted {name} of {fit.response}", np.broadcast_to(values, len(places))


def _draw_scatter(fit: PlottedFit, scatter: _Scatter, limits: tuple[float, float], part: FigureBase) -> None:
    axes, x, centres = part.subplots(), scatter.x, scatter.centres
    dots(axes, x, scatter.y, marks.colour(fit.place), alpha=0.9 if len(x) < 100 else 0.35)
    axes.axhline(0, color=marks.MUTED, linewidth=0.7)
    if len(centres) < 2:
        axes.axhspan(*special.ndtri([0.025, 0.975]), color=marks.FAINT, zorder=0)
    else:
        for level, observed, low, high in zip(_LEVELS, *scatter.percentiles, strict=True):
            axes.axhline(special.ndtri(level), color=marks.MUTED, linewidth=0.7, linestyle=":")
            if len(centres) == len(np.unique(x)) or scatter.levels:
                axes.vlines(centres, low, high, color=marks.GREY, linewidth=7, alpha=0.55, zorder=3)
                axes.plot(centres, observed, "_", color=marks.INK, markersize=11, mew=1.5, zorder=4)
            else:
                axes.fill_between(centres, low, high, color=marks.GREY, linewidth=0, alpha=0.4, zorder=3)
                axes.plot(centres, observed, ".-", color=marks.INK, linewidth=1, zorder=4)
    _set_limits(axes, limits)
    skewed = len(x) > 0 and not scatter.levels and np.median(x) - x.min() < np.ptp(x) / 4
    logarithmic = skewed and 1e-9 * x.max() < x.min() < x.max() / 5
    if logarithmic:
        axes.set_xscale("log")
    marks.finish(axes, scatter.name + (" (log scale)" if logarithmic else ""), "Quantile residual")
    axes.grid(False)
    if scatter.levels:
        names = [marks.label(level, 14, lines=1) for level in scatter.levels]
        tilt: dict[str, Any] = (
            {"rotation": 40, "ha": "right"} if len(names) * max(map(len, names)) > 44 else {}
        )
        axes.set_xticks(range(len(names)), names, **tilt)
