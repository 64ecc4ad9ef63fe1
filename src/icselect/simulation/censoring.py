"""The product-limit estimate, and its reverse: where rows that were not censored would have been."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import numpy as np

from icselect.arrays import Flags, Floats

# A cumulative hazard that no draw passes. It stands for infinity, so that rows entering later can go on.
_CERTAIN = 50.0


def risk_table(
    entry: Floats | None,
    exit: Floats,
    event: Flags,
    weights: Floats | None,
    *,
    leaves_first: Flags | None,
    enters_last: bool = False,
) -> tuple[Floats, Floats, Floats]:
    """The distinct points of the events, the events at each, and the observations at risk there.

    A row is at risk from its `entry` to its `exit`, both included, unless it `leaves_first`. A lifetime
    `enters_last`, after any events at that time, as in R's Surv(start, stop]; but it is at risk for its own.
    """
    points = np.unique(exit[event])
    stays = np.True_ if leaves_first is None else ~leaves_first

    def reached(values: Floats, among: Flags | np.bool_, side: Literal["left", "right"]) -> Floats:
        """The observations, among some rows, whose value lies below each point ("right": or on it)."""
        among = np.broadcast_to(among, len(values))
        values = values[among]
        if weights is None:
            values.sort()
            return np.searchsorted(values, points, side).astype(float)
        order = np.argsort(values)
        return np.append(0.0, np.cumsum(weights[among][order]))[np.searchsorted(values[order], points, side)]

    # A row cannot enter after its exit, and without an entry it is there from the start.
    start = np.minimum(-np.inf if entry is None else entry, exit)
    if enters_last:
        start = np.where(event & (start == exit), start, np.nextafter(start, np.inf))
    at_risk = reached(start, np.True_, "right")
    at_risk -= reached(exit, stays, "left")
    at_risk -= reached(exit, ~stays, "right")
    return points, np.diff(reached(exit, event, "right"), prepend=0.0), at_risk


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
