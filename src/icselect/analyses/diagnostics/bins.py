"""The bars of a histogram: which values each holds, and where it stands on the axis."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np

from icselect.analyses.diagnostics.plotted_fit import PlottedFit
from icselect.arrays import Floats
from icselect.output.plots import marks
from icselect.pieces import spread_sample

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SKEWED = 12  # the largest value over the median, past which a linear axis would crowd the data into a corner
_FENCE = 6  # interquartile ranges
_STEEP = 2000
_MANY_ZEROS = 8  # times the tallest other bar
_ROUNDING = 1e-10
_AMONG_EXACT = 30  # bins for the exact amounts that lie between bands
_PROBED = 4096  # values


@dataclass(frozen=True, eq=False)
class Bins:
    """Class j is (edges[j], edges[j + 1]], and the outer two take in everything beyond them.

    Bands and ranges of counts are uneven, so they stand side by side at equal widths.
    """

    edges: Floats
    scale: Literal["linear", "log", "integers", "ranges", "bands"]
    zeros: bool = False  # whether the first class holds the zeros, which a log axis has no place for
    rounded: bool = False  # whether the edges were moved to lie between rounded values

    def __len__(self) -> int:
        return len(self.edges) - 1

    @property
    def continuous(self) -> bool:
        return self.scale in ("linear", "log")

    @property
    def sides(self) -> Floats:
        """Where the bars meet."""
        if self.scale in ("ranges", "bands"):
            return np.arange(len(self.edges), dtype=float)
        if self.zeros:
            return self.edges[2] * (self.edges[3] / self.edges[2]) ** np.arange(-2, len(self) - 1)
        return self.edges + 0.5 * (self.scale == "integers")

    @property
    def centres(self) -> Floats:
        sides = self.sides
        return (
            np.sqrt(sides[:-1]) * np.sqrt(sides[1:]) if self.scale == "log" else (sides[:-1] + sides[1:]) / 2
        )

    def count(self, values: Floats, weights: Floats | None) -> Floats:
        # An open band stands at its lower end, and belongs above it.
        inner = self.edges[1:-1] * (1 - _ROUNDING * (self.scale == "bands"))
        return np.bincount(np.searchsorted(inner, values), weights, len(self)).astype(float)

    def set_axis(self, axes: Axes, most: int = 6) -> None:
        sides = self.sides
        if self.scale == "log":
            axes.set_xscale("log")
        axes.set_xlim(sides[0], sides[-1])
        if self.scale in ("ranges", "bands"):
            starts = self.edges[:-1] + (self.scale == "ranges")
            places = np.arange(int(starts[0] == -np.inf), len(self), math.ceil(len(self) / (most + 1)))
            texts = marks.Numbers().format_ticks([float(f"{start:.4g}") for start in starts[places]])
            axes.set_xticks(places, texts)
        else:
            marks.plain_ticks(axes.xaxis, most, whole=self.scale == "integers")
        if self.zeros:
            ticks = [
                float(tick) for tick in axes.get_xticks() if sides[len(self) // most] < tick <= sides[-1]
            ]
            axes.set_xticks([self.centres[0], *ticks], marks.Numbers().format_ticks([0.0, *ticks]))

    def mark_tail(self, axes: Axes) -> None:
        """Label the last count as in 16+, where its bar is set against the whole of a model's tail."""
        if self.scale == "integers" and self.edges[-1] - self.edges[-2] == 1:
            first, last = float(self.edges[1]), float(self.edges[-1])
            ticks = [float(tick) for tick in axes.get_xticks() if first <= tick < last - len(self) / 12]
            *texts, end = marks.Numbers().format_ticks([*ticks, last])
            axes.set_xticks([*ticks, last], [*texts, f"{end}+"])

    def is_steep(self, heights: Floats) -> bool:
        """Whether counts fall away so fast, or zeros are so many, that the rest needs a log scale."""
        if self.zeros:
            return bool(heights[0] > _MANY_ZEROS * heights[1:].max())
        return not self.continuous and bool(heights.max() > _STEEP * heights[heights > 0].min())

    def title(self, response: str) -> str:
        suffix = {"log": " (log scale)", "bands": " (bands)", "ranges": " (doubling ranges)"}
        return response + suffix.get(self.scale, "")


def _is_logarithmic(fit: PlottedFit) -> bool:
    values = fit.observed.values
    if fit.support.of_totals:
        return bool(np.ptp(values[values > 0]) > 0)
    if fit.support.of_amounts:
        positive = values[values > 0]
        return bool(positive.size and positive.max() > _SKEWED * positive.min())
    return fit.support.signed and bool(0 < values.min() < values.max() / _SKEWED**2)


def bins_for(fit: PlottedFit, most: int, others: Iterable[Floats] = ()) -> Bins:
    """Bins for the real data. They reach out to `others`, but not so far as to squeeze the data."""
    values, bands = fit.observed.values, fit.scheme.bands
    if bands is not None and (any(bands.open_margins) or not fit.support.signed):
        if fit.support.signed:
            spaced = np.linspace(values.min(), values.max(), _AMONG_EXACT + 1)[1:-1]
        else:
            spaced = np.geomspace(values[values > 0].min(), values.max(), _AMONG_EXACT + 1)[1:-1]
        edges = np.union1d(bands.edges, spaced[~bands.used[bands.place(spaced)]])  # they split no band
        edges = edges[max(np.searchsorted(edges, values.min()) - 1, 0) :]
        return Bins(np.append(edges[: -1 : math.ceil(len(edges) / 60)], np.inf), "bands")
    count = int(np.clip(2 * fit.scheme.count**0.4, 6, most))
    if fit.support.discrete:
        return _whole(fit, most, count, others)
    if not _is_logarithmic(fit):
        low, high = _reach(values, others)
        first, third = np.quantile(values, [0.25, 0.75])
        if fit.support.signed and first < third:  # outliers go to the outer bars
            low, high = (
                max(low, first - _FENCE * (third - first)),
                min(high, third + _FENCE * (third - first)),
            )
        low, high, step = max(low, fit.support.lower), min(high, fit.support.upper), 0.0
        if low == high:
            return Bins(low + np.array([-0.5, 0.5]), "linear")
        width = (high - low) / count
        if fit.support.upper == np.inf and (step := _rounding(fit, width)):
            width = step * math.ceil(width / step)
            low = step * (math.floor(low / step + 0.5) - 0.5)
            high = low + width * (count := math.ceil((high - low) / width))
        return Bins(np.linspace(low, high, count + 1), "linear", rounded=bool(step))
    low, high = _reach(np.log(values[values > 0]), (np.log(other[other > 0]) for other in others))
    edges = np.exp(np.linspace(low, high, count + 1))
    if values.min() <= 0:
        return Bins(np.concatenate([[-1.0, 0.0], edges[1:]]), "log", zeros=True)
    if not (step := _rounding(fit, edges[1] - edges[0])):
        return Bins(edges, "log")
    steps, growth = [max(round(edges[0] / step), 1) - 0.5], edges[1] / edges[0] - 1
    while steps[-1] * step < edges[-1]:
        steps.append(steps[-1] + max(round(steps[-1] * growth), 1))
    return Bins(step * np.array(steps), "log", rounded=True)


def _rounding(fit: PlottedFit, width: float) -> float:
    """The step to which the values are rounded, if bars of this width would show it as a comb; or else 0."""
    observed = fit.observed
    rows = spread_sample(len(observed.y), min(len(observed.y), _PROBED))
    values = observed.values[rows if observed.censored is None else rows[~observed.censored[rows]]]
    distinct = np.unique(values)
    if not 2 < len(distinct) < (len(values) if observed.weights is None else fit.scheme.count) / 2:
        return 0.0
    step = float(np.diff(distinct).min())
    on_grid = step > width / 10 and np.allclose(distinct / step, np.round(distinct / step), rtol=0, atol=1e-6)
    return step if on_grid else 0.0


def _reach(values: Floats, others: Iterable[Floats]) -> tuple[float, float]:
    low, high = float(values.min()), float(values.max())
    spare = (high - low) / 3
    least, most = low, high
    for other in others:
        least, most = other.min(initial=least), other.max(initial=most)
    return max(least, low - spare), min(most, high + spare)


def _whole(fit: PlottedFit, most: int, count: int, others: Iterable[Floats]) -> Bins:
    """A class for each count, or about `count` wider ones where they would be well over `most`."""
    values, rows = fit.observed.values, fit.scheme.rows
    low, high = _reach(values, others)
    low, high = math.floor(low) if low > most else int(rows.truncated_below is not None), math.ceil(high)
    width = 1 if high - low < 1.5 * most else math.ceil((high - low + 1) / count)
    if width > 1 and high > _SKEWED * (np.median(values) + 1):
        doubling = 2.0 ** np.arange(math.floor(math.log2(low + 1)), math.floor(math.log2(high)) + 2)
        return Bins(np.unique([low - 1, *(doubling - 1)]), "ranges")
    return Bins(np.arange(low - 1, high + width, width, dtype=float), "integers")
