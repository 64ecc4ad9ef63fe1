"""Set a model against the losses that reach a figure, or the highest that do.

A figure is an area under the survival function, so the rows give its cost in the same range. Real and
expected losses are counted above the same points, under each row's own truncation and censoring, and the
gap is measured by the deviance of the model's exponential tilt (Chernoff's bound). That allows for skewness,
and needs no variance.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from icselect.analyses.diagnostics.frequencies import representative_rows
from icselect.analyses.tails.experience import Experience
from icselect.arrays import Floats
from icselect.families.distributions.grid import interpolated
from icselect.ranking.fits.transformed import on_response_scale
from icselect.simulation.censoring import CensoringLaw
from icselect.simulation.scheme import ObservationScheme, open_ended

if TYPE_CHECKING:
    from icselect.ranking.fits.fit import Fit

CRITICAL = 2.5  # the root of a deviance; docs/validation.md has how often a true model passes it
MATERIAL = 0.01  # a relative gap
_HIGHEST = np.array([10.0, 50.0])  # how many of the highest losses a figure in the tail also answers to
_POINTS = 48
_BEYOND = 2.0 ** np.arange(-4, 12)  # how far the points go past the largest value, in units of the range
_TILTS = 2.0 ** np.arange(-8, 26, 0.25)
_MOST_ROWS = 1024


@dataclass(frozen=True)
class Reach:
    """The observations above a point, and their cost up to the figure's top, beside a model's."""

    point: float
    actual: float
    expected: float
    cost_ratio: float  # actual over expected
    z: float  # the signed root of the deviance

    @property
    def count_differs(self) -> bool:
        """Whether the numbers alone show the gap."""
        return (self.actual - self.expected) * np.sign(self.z) > 2 * np.sqrt(self.expected)

    @property
    def contradicts(self) -> bool:
        return abs(self.z) > CRITICAL and not abs(self.cost_ratio - 1) <= MATERIAL


@dataclass(frozen=True, eq=False)
class Exceedances:
    """How many observations are recorded above each of some points."""

    points: Floats
    actual: Floats
    total: float
    highest: Floats  # the points that `_HIGHEST` observations exceed

    @classmethod
    def of(cls, experience: Experience, scheme: ObservationScheme, wanted: Iterable[float]) -> Exceedances:
        rows = experience.recorded
        total, least, most = float(rows.row_weights.sum()), experience.lowest, float(rows.y.max())
        span = most - least or abs(most) or 1.0
        highest = experience.highest(_HIGHEST[total / 2 >= _HIGHEST])
        parts: list[ArrayLike] = [
            experience.highest(np.geomspace(1, total, _POINTS // 2)),
            least + span * np.geomspace(1e-5, 1 - 1e-9, _POINTS),
            most + span * _BEYOND,
            [least, *wanted, *highest],
        ]
        points = np.concatenate(parts)
        points = np.unique(np.floor(points) if rows.support.discrete else points)
        points = points[np.isfinite(points) & (points >= least)]
        if scheme.bands is not None or scheme.unavailable:
            points = _between_bands(experience, scheme, points)
        # A band, or a censored loss, that starts on a point lies above it.
        ends = rows.y
        if rows.upper is not None and not rows.support.discrete:
            starts_above = (rows.upper > rows.y) & ((rows.y > 0) | (rows.reported_above is None))
            ends = np.where(starts_above, np.nextafter(rows.y, np.inf), rows.y)
        passed = np.bincount(np.searchsorted(points, ends), rows.weights, len(points) + 1)
        return cls(points, np.cumsum(passed[::-1])[-2::-1].astype(float), total, highest)

    @np.errstate(all="ignore")
    def expected(self, fit: Fit, scheme: ObservationScheme) -> Floats:
        """The same numbers under a fit, whose rows were observed by `scheme`."""
        rows = representative_rows(fit.estimate, scheme, _MOST_ROWS).rows
        points, floor, ceiling = self.points[:, None], rows.truncated_below, rows.truncated_above
        fitted, restore = fit.estimate.distribution(rows), partial(on_response_scale, fit.model.transform)
        whole = restore(fitted)
        if ceiling is not None:
            shares = fitted.window(floor, ceiling).sf(points)
        else:
            log_shares = interpolated(fitted, lambda own, x: restore(own).logsf(x), self.points)
            if rows.reported_above is not None:
                log_shares = np.minimum(log_shares, whole.logsf(rows.reported_above))
            shares = np.exp(log_shares if floor is None else np.minimum(log_shares - whole.logsf(floor), 0))
        if scheme.censoring is not None:
            law = _censoring_law(scheme)
            entered = 0.0 if floor is None else law.passed(floor)
            shares = shares * np.exp(np.minimum(entered - law.passed(np.nextafter(points, -np.inf)), 0.0))
        elif rows.limit is not None:
            shares = shares * (rows.limit > points if rows.support.discrete else rows.limit >= points)
        shares = np.broadcast_to(shares, (len(points), len(rows)))
        return self.total * np.average(shares, axis=1, weights=rows.weights)

    def over(self, expected: Floats, low: float, high: float) -> list[Reach]:
        """The range from `low` to `high`, and then its part among the highest losses, or else theirs."""
        inside = self._count(low) > _HIGHEST[: len(self.highest)]
        starts = [low, *(point for point in self.highest[inside] if point < high)]
        if len(self.highest) and not inside.all():
            starts += [*self.highest[~inside]]
        return [self._reach(expected, start, high) for start in starts]

    def at(self, expected: Floats, point: float) -> list[Reach]:
        """The number above one point, and the highest losses if few reach it."""
        found = [self._reach(expected, point, point)]
        if self._count(point) < _HIGHEST[0] and len(self.highest):
            found.append(self._reach(expected, self.highest[0], np.inf))
        return found

    def _place(self, point: float) -> int:
        return max(int(np.searchsorted(self.points, point, side="right")) - 1, 0)

    def _count(self, point: float) -> float:
        return float(self.actual[self._place(point)])

    @np.errstate(all="ignore")
    def _reach(self, expected: Floats, low: float, high: float) -> Reach:
        first = self._place(low)
        past = max(int(np.searchsorted(self.points, high)), first + 1)
        widths = np.diff(self.points, append=2 * self.points[-1] - self.points[-2:][0] or 1.0)[first:past]
        widths = widths if past > first + 1 else np.ones(1)
        actual, own = self.actual[first:past], expected[first:past]
        # Too much cost is judged up to the largest loss: a heavy tail has no tilt upwards. Too little is
        # judged on the whole range.
        seen = max(int(np.count_nonzero(actual)), 1)
        ratio = float(widths[:seen] @ actual[:seen] / (widths[:seen] @ own[:seen]))
        z = self._signed_root(widths[:seen], actual[:seen], own[:seen]) if ratio > 1 else 0.0
        if z <= CRITICAL and widths @ actual < widths @ own:
            ratio, z = float(widths @ actual / (widths @ own)), self._signed_root(widths, actual, own)
        if len(widths) == 1 and own[0] > self.total / 2:  # a low quantile is judged by the few below it
            ratio = float((self.total - actual[0]) / (self.total - own[0]))
        return Reach(float(self.points[first]), float(actual[0]), float(own[0]), ratio, z)

    def _signed_root(self, widths: Floats, actual: Floats, expected: Floats) -> float:
        costs = np.append(0.0, np.cumsum(widths))
        chances = np.maximum(-np.diff(expected / self.total, prepend=1.0, append=0.0), 0.0)
        observed = widths @ actual / self.total
        sign = np.sign(observed - chances @ costs)
        tilts = sign * _TILTS[:, None] / costs[-1]
        exponents = np.log(chances) + tilts * (costs - observed)
        top = exponents.max(axis=1)
        rate = -np.min(top + np.log(np.exp(exponents - top[:, None]).sum(axis=1)))
        return float(sign * np.sqrt(2 * self.total * max(rate, 0.0)))


def _between_bands(experience: Experience, scheme: ObservationScheme, points: Floats) -> Floats:
    """The points, and the bands' edges, that no band holds inside it."""
    rows = experience.recorded
    assert rows.upper is not None
    limit = np.inf if scheme.rows.limit is None else scheme.rows.limit
    banded = (rows.upper > rows.y) & (rows.y < limit)
    low, high = np.sort(rows.y[banded]), np.sort(rows.upper[banded])
    edges = np.unique(np.concatenate([low, high[high < np.inf]]))
    points = np.union1d(points, edges[:: len(edges) // (4 * _POINTS) + 1])
    return points[np.searchsorted(low, points) == np.searchsorted(high, points, side="right")]


def _censoring_law(scheme: ObservationScheme) -> CensoringLaw:
    """Of every censoring point, stated or not, as a ground-up loss."""
    rows = scheme.rows
    censored = open_ended(rows)
    return CensoringLaw.estimate(
        rows.truncated_below, rows.y, censored, np.zeros_like(censored), rows.weights
    )
