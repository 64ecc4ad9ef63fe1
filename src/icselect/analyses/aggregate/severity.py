"""What one loss puts into the total, as a table from which any grid can be cut.

Its limited expected value is known at nodes that follow the quantiles, and is cubic between them.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from icselect.analyses.pricing.mixtures import OverRows
from icselect.arrays import Floats

_LEVELS = special.expit(-np.arange(-14.0, 36.0))  # of the survival function, at the anchors
_BETWEEN = 8  # intervals from one anchor to the next
_FARTHEST = 1e150
_NEGLIGIBLE = 1e-10  # a tail with no mean has far more than this of it at its last node
_JUST_BELOW = 1 - 1e-12


@dataclass(frozen=True, eq=False)
class LossTable:
    """Y = min(max(X − attachment, 0), width)."""

    y: Floats  # the nodes, from 0
    survival: Floats  # P(Y > y), and at the width the chance of reaching it
    areas: Floats  # E min(Y, y)
    beyond: float  # the mean's part past the last node
    width: float

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, losses: OverRows, width: float, attachment: float, jumps: ArrayLike = ()) -> LossTable:
        """`jumps` are the values of X that have a mass."""
        quantiles = np.reshape(losses.part.isf(_LEVELS[:, None]), (len(_LEVELS), -1))
        start = np.nanmin(losses.part.ppf(0.0))
        ends = np.fmin.reduce(quantiles, axis=1), np.fmax.reduce(quantiles, axis=1)
        anchors = np.unique(np.concatenate(ends) - start)
        anchors = np.log(anchors[(anchors > 0) & (anchors < _FARTHEST)])
        places = np.arange((len(anchors) - 1) * _BETWEEN + 1) / _BETWEEN
        smooth = start + np.exp(np.interp(places, np.arange(len(anchors)), anchors)) if len(anchors) else []
        breaks = np.append(jumps, [start, attachment + width])
        y = np.concatenate([smooth, breaks, breaks * _JUST_BELOW]) - attachment
        y = np.unique(np.append(y[(y > 0) & (y <= width) & np.isfinite(y)], 0.0))
        y = y if len(y) > 1 else np.array([0.0, max(attachment, 1.0)])
        points = np.concatenate([y, (y[:-1] + y[1:]) / 2]) + attachment
        found = np.broadcast_to(losses.part.sf(points[:, None]), (len(points), losses.shares.shape[1]))
        found = np.nan_to_num(found) @ losses.shares[0]
        survival, middles = found[: len(y)], found[len(y) :]
        steps = np.diff(y) * (survival[:-1] + 4 * middles + survival[1:]) / 6  # Simpson's rule
        beyond = 0.0
        if width == np.inf and y[-1] * survival[-1] > _NEGLIGIBLE * steps.sum():
            beyond = losses.expect(lambda part: part.layer(np.inf, y[-1] + attachment)).item()
        return cls(
            y, survival, np.append(0.0, np.cumsum(steps)), float(np.nan_to_num(beyond, posinf=np.inf)), width
        )

    @property
    def mean(self) -> float:
        return float(self.areas[-1] + self.beyond)

    @property
    def chance(self) -> float:
        """That of adding anything."""
        return float(self.survival[0])

    def limited_mean(self, limit: Floats) -> Floats:
        limit = np.minimum(limit, self.y[-1])
        at = np.minimum(np.searchsorted(self.y, limit, side="right"), len(self.y) - 1) - 1
        past = limit - self.y[at]
        square, cube = self._cubic
        return self.areas[at] + past * (self.survival[at] + past * (square[at] + past * cube[at]))

    def isf(self, chance: float) -> float:
        """Roughly."""
        return float(self.y[min(int(np.searchsorted(-self.survival, -chance)), len(self.y) - 1)])

    def second_moment(self, limit: float) -> float:
        """E min(Y, limit)², roughly."""
        return float(2 * np.diff(self.areas) @ np.where(self.y[:-1] < limit, self.y[1:], 0.0))

    def laplace_shortfall(self, s: Floats) -> Floats:
        """No more than 1 − E exp(−sY)."""
        return s * (np.exp(-np.outer(s, self.y[1:])) @ np.diff(self.areas))

    @cached_property
    @np.errstate(all="ignore")
    def _cubic(self) -> tuple[Floats, Floats]:
        """Hermite's coefficients on each interval. The slope of the limited mean is the survival function."""
        widths, before, after = np.diff(self.y), self.survival[:-1], self.survival[1:]
        slope = np.clip(np.diff(self.areas) / widths, np.minimum(before, after), np.maximum(before, after))
        return (3 * slope - 2 * before - after) / widths, (before + after - 2 * slope) / widths / widths
