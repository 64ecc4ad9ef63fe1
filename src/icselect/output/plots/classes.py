"""The bars of a histogram: which values each holds, and where it stands on the axis."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np

from icselect.arrays import Floats
from icselect.output.plots import marks
from icselect.output.plots.subject import Subject

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SKEWED = 12  # the largest value over the median, past which a linear axis would crowd the data into a corner
_ROUNDING = 1e-10


@dataclass(frozen=True, eq=False)
class Classes:
    """Class j is (edges[j], edges[j + 1]], and the outer two take in everything beyond them.

    Bands and ranges of counts are uneven, so they stand side by side at equal widths.
    """

    edges: Floats
    scale: Literal["linear", "log", "counts", "ranges", "bands"]
    zeros: bool = False  # whether the first class holds the zeros, which a log axis has no place for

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
        return self.edges + 0.5 * (self.scale == "counts")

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
            places = np.arange(0, len(self), math.ceil(len(self) / (most + 1)))
            texts = marks.Numbers().format_ticks([float(f"{start:.6g}") for start in starts[places]])
            axes.set_xticks(places + 0.5 * (self.scale == "ranges"), texts)
        else:
            marks.plain_ticks(axes.xaxis, most, whole=self.scale == "counts")
        if self.zeros:
            ticks = [
                float(tick) for tick in axes.get_xticks() if sides[len(self) // most] < tick <= sides[-1]
            ]
            axes.set_xticks([self.centres[0], *ticks], marks.Numbers().format_ticks([0.0, *ticks]))

    def title(self, response: str) -> str:
        suffix = {"log": " (log scale)", "bands": " (bands)", "ranges": " (widening ranges)"}
        return response + suffix.get(self.scale, "")


def is_logarithmic(subject: Subject) -> bool:
    values = subject.observed.values
    if subject.outcome == "severity":
        positive = values[values > 0]
        return bool(positive.size and positive.max() > _SKEWED * positive.min())
    return subject.outcome == "continuous" and bool(0 < values.min() < values.max() / _SKEWED**2)


def classes_for(subject: Subject, most: int, others: Sequence[Floats] = ()) -> Classes:
    """Classes for the real data. They reach out to `others`, but not so far as to squeeze the data."""
    values, bands = subject.observed.values, subject.recording.bands
    if bands is not None and bands.complete:
        first = max(int(bands.place(values.min(keepdims=True))[0]), 0)
        edges = bands.edges[first:]
        return Classes(np.append(edges[: -1 : math.ceil(len(edges) / 60)], np.inf), "bands")
    if subject.outcome in ("counts", "binary"):
        return _whole(subject, most, others)
    count = int(np.clip(2 * subject.recording.count**0.4, 6, most))
    if not is_logarithmic(subject):
        low, high = _reach(values, others)
        return Classes(
            np.linspace(low, high, count + 1) if low < high else low + np.array([-0.5, 0.5]), "linear"
        )
    low, high = _reach(np.log(values[values > 0]), [np.log(other[other > 0]) for other in others])
    edges = np.exp(np.linspace(low, high, count + 1))
    if values.min() > 0:
        return Classes(edges, "log")
    return Classes(np.concatenate([[-1.0, 0.0], edges[1:]]), "log", zeros=True)


def _reach(values: Floats, others: Sequence[Floats]) -> tuple[float, float]:
    low, high = float(values.min()), float(values.max())
    spare = (high - low) / 3
    least = min([low, *(other.min() for other in others if other.size)])
    most = max([high, *(other.max() for other in others if other.size)])
    return max(least, low - spare), min(most, high + spare)


def _whole(subject: Subject, most: int, others: Sequence[Floats]) -> Classes:
    values, rows = subject.observed.values, subject.recording.rows
    low, high = _reach(values, others)
    low, high = math.floor(low) if low > most else int(rows.floor is not None), math.ceil(high)
    width = math.ceil((high - low + 1) / (1.5 * most))
    if width > 1 and high > _SKEWED * (np.median(values) + 1):
        tops = np.geomspace(low + 1, high + 1, most)
        digit = 10 ** np.maximum(np.floor(np.log10(tops)) - 1, 0)
        return Classes(np.unique([low - 1, *(np.ceil(tops / digit - 1e-9) * digit - 1)]), "ranges")
    return Classes(np.arange(low - 1, high + width, width, dtype=float), "counts")
