"""The product-limit estimate, and its reverse: where rows that were not censored would have been."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from icselect.arrays import Flags, Floats

# A cumulative hazard that no draw passes. It stands for infinity, so that rows entering later can go on.
_CERTAIN = 50.0


def risk_table(
    entry: Floats | None, exit: Floats, event: Flags, weights: Floats | None, *, leaves_first: Flags | None
) -> tuple[Floats, Floats, Floats]:
    """The distinct points of the events, the events at each, and the observations at risk there.

    A row is at risk from its `entry` to its `exit`, both included, unless it `leaves_first`.
    """
    weights = np.ones(len(exit)) if weights is None else weights
    points, codes = np.unique(exit[event], return_inverse=True)
    last = np.searchsorted(points, exit, side="right")
    if leaves_first is not None:
        last[leaves_first] = np.searchsorted(points, exit[leaves_first])
    first = np.zeros_like(last) if entry is None else np.minimum(np.searchsorted(points, entry), last)
    change = np.bincount(first, weights, len(points) + 1) - np.bincount(last, weights, len(points) + 1)
    return points, np.bincount(codes, weights[event], len(points)).astype(float), np.cumsum(change)[:-1]


@dataclass(frozen=True, eq=False)
class CensoringLaw:
    """The reverse Kaplan–Meier estimate of the censoring points."""

    points: Floats  # ends with infinity, for a row that is never censored
    hazard: Floats  # cumulative, up to each point

    @classmethod
    def estimate(
        cls, entry: Floats | None, y: Floats, flagged: Flags, capped: Flags, weights: Floats | None
    ) -> CensoringLaw:
        """From the rows that are `flagged` as censored. One `capped` at its known limit tells no more."""
        points, events, at_risk = risk_table(entry, y, flagged, weights, leaves_first=capped)
        with np.errstate(divide="ignore"):
            steps = np.minimum(-np.log1p(-events / at_risk), _CERTAIN)
        return cls(np.append(points, np.inf), np.append(np.cumsum(steps), np.inf))

    def passed(self, y: Floats) -> Floats:
        """The cumulative hazard that a row observed at `y` has survived."""
        return np.append(0.0, self.hazard)[np.searchsorted(self.points, y, side="right")]

    def draw(self, passed: Floats, rng: np.random.Generator, shape: tuple[int, ...]) -> Floats:
        """Points beyond what each row has passed: the conditional bootstrap of Davison and Hinkley (1997)."""
        return self.points[np.searchsorted(self.hazard, passed + rng.standard_exponential(shape))]
