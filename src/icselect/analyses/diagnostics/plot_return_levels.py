"""The return level plot of block maxima (Coles 2001, section 3.3.5)."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from icselect.analyses.diagnostics.frequencies import recorded_cdf
from icselect.analyses.diagnostics.plot_frequencies import overlay_height
from icselect.analyses.plotting import PlotRequest
from icselect.analyses.pricing.basis import PriceBasis
from icselect.analyses.pricing.figures import Figure
from icselect.analyses.pricing.intervals import PortfolioFigures, intervals_of
from icselect.analyses.pricing.portfolios import portfolios_of
from icselect.analyses.pricing.profile import has_profile
from icselect.arrays import Floats
from icselect.output.plots import marks
from icselect.output.plots.panels import NothingToPlot, Panel, Plot

if TYPE_CHECKING:
    from matplotlib.figure import FigureBase

    from icselect.ranking.fits.fit import Fit

_POINTS = 400
_BAND_POINTS = 24
_REACH = 10  # the longest period that is drawn, in lengths of the record
_SHORT_RECORD = 200  # blocks. A far level's error is then too skewed for the delta method


class _Band(NamedTuple):
    periods: Floats
    low: Floats
    high: Floats
    method: str


def return_levels(request: PlotRequest) -> Plot:
    fits = request.plotted()
    first = fits[0]
    if not (first.support.signed or first.support.of_amounts) or first.scheme.rows.upper is not None:
        raise NothingToPlot(
            "Return levels are for exact measurements or amounts, each the largest of its block."
        )
    order, count = np.argsort(first.observed.values), first.scheme.count
    values, ranks = first.observed.values[order], np.cumsum(first.scheme.rows.row_weights[order])
    shown, longest = marks.thinned(len(values)), _REACH * count
    periods = (count + 1) / (count + 1 - ranks[shown])  # Weibull's plotting positions
    grid = values[0] + np.ptp(values) * 3 * np.linspace(0, 1, _POINTS) ** 2
    with np.errstate(divide="ignore"):
        curves = [1 / (1 - recorded_cdf(fit.estimate, fit.scheme, grid)) for fit in fits]

    band = _band(request.candidates[first.name], longest, request.seed)

    def draw(part: FigureBase) -> None:
        axes, top = part.subplots(), values[-1]
        axes.plot(
            periods, values[shown], "o", color=marks.INK, markersize=3, mew=0, zorder=5, label="Observed"
        )
        for fit, curve in zip(fits, curves, strict=True):
            axes.plot(
                np.minimum(curve, 1e6 * longest), grid, label=marks.named(fit.name), **marks.line(fit.place)
            )
            top = grid[curve <= longest].max(initial=top)
        if band is not None:
            axes.fill_between(
                band.periods, band.low, band.high, color=marks.colour(first.place), alpha=0.16, linewidth=0
            )
        spare = 0.04 * (top - values[0]) or 1.0
        axes.set(xscale="log", xlim=(1, longest), ylim=(values[0] - spare, top + spare))
        marks.finish(axes, "Return period, in observations (log scale)", first.response)
        marks.legend(part, axes)

    caption = (
        "The level that is exceeded once in so many observations, on average: years, if each is a year's "
        "largest. The curves pool the fitted rows. Past the last dot they rest on each family's shape alone."
    )
    if band is not None:
        caption += f" The band is the 95% interval of {first.name}, by {band.method}."
    return Plot("Return levels", caption, [Panel("Return levels", draw, overlay_height(fits))])


def _band(fit: Fit, longest: float, seed: int) -> _Band | None:
    """The ends that `quantities` gives. None where its levels are not those drawn, as for payments, or at a
    boundary."""
    amounts = fit.dataset.amounts
    restated = amounts is not None and (amounts.base is not None or amounts.factor is not None)
    if restated or fit.has_effects or fit.status != "ok":
        return None
    periods = 1 + np.geomspace(0.02, longest, _BAND_POINTS)
    portfolio = portfolios_of([fit], PriceBasis.of(fit.dataset, None, None), None)[0][fit.name]
    view = PortfolioFigures(portfolio, [Figure("var", (1 - 1 / period,)) for period in periods])
    # Many rows take seconds to resample, as do covariates, whose levels are roots of a mixture.
    burdens = (fit.n > _SHORT_RECORD) + bool(fit.estimate.observations.designs)
    affordable = burdens <= (1 if has_profile(fit.estimate) else 0)
    found = intervals_of([fit], {fit.name: [view]}, [fit.name] if affordable else [], 0.95, None, seed)
    method = (
        "the profile likelihood"
        if found.profiled
        else "resampling"
        if found.resampled
        else "the delta method"
    )
    low, high = found.ends[fit.name]
    # A level cannot fall as its period grows.
    return _Band(periods, np.maximum.accumulate(low), high, method)
