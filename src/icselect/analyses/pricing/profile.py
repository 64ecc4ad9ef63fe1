"""Profile-likelihood intervals around an interior maximum (Coles 2001, section 2.6.6).

A figure's interval is its range over the coefficients that the likelihood ratio does not reject. The error of
a far quantile grows with the quantile, so the interval must reach much farther up than down. Percentiles of
refitted samples do not: a fit whose tail came out too light draws samples that vary too little.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from operator import itemgetter
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from icselect.analyses.pricing.figures import Figure
from icselect.arrays import Floats
from icselect.fitting import InMemoryLikelihood, SumsRequest, critical_value

if TYPE_CHECKING:
    from icselect.analyses.pricing.mixtures import Portfolio
    from icselect.fitting import Estimate

_OfPoints = Callable[[Floats], Floats]  # of (points, coordinates)

_FAR_QUANTILE = Figure("var", (1 - 1e-6,))
_MOST_COEFFICIENTS = 40  # a figure's slope in each is found by differences
# These five are in standard errors.
_STEP = 1e-5
_FARTHEST = 30.0  # where the likelihood levels off, as towards a limit of the family
_RADIUS_TOLERANCE = 1e-7
_SLOPE_TOLERANCE = 1e-3
_LEAST_GAIN = 1e-4
_FALL_TOLERANCE = 1e-6  # in the log-likelihood
_MOST_STEPS = 60
_ROUNDS = 6
_ADVANCES = (0.85, 0.7, 0.5, 0.3, 0.15, 0.0)  # shares of the way to the best point so far
_ENDLESS = 100.0  # the height of an infinite figure, on a scale that is logarithmic far from the fit


def has_profile(estimate: Estimate) -> bool:
    """Whether the maximum is a smooth one inside the family, in few enough coefficients."""
    point = estimate.point
    if point is None or estimate.status != "ok" or point.layout.kernel.kink:
        return False
    information = estimate.information[np.ix_(point.free, point.free)]
    return 0 < len(information) <= _MOST_COEFFICIENTS and bool(np.linalg.eigvalsh(information)[0] > 0)


@np.errstate(all="ignore")
def interior_intervals(portfolio: Portfolio, figures: Sequence[Figure], level: float) -> Floats:
    """(2, figures), for an estimate that `has_profile`."""
    surface = _Surface(portfolio.estimate)

    def values(figure: Figure, points: Floats) -> Floats:
        return figure.of(portfolio.at(surface.vectors(points)))[:, 0]

    guide = partial(values, _FAR_QUANTILE)
    return np.transpose([surface.range_of(partial(values, figure), guide, level) for figure in figures])


class _Edge(NamedTuple):
    """The way to a point on the edge of the region, and a vector at right angles to the edge there."""

    ray: Floats
    normal: Floats


class _Surface:
    """The log-likelihood, in coordinates that are zero at the maximum and have unit information there.

    The search moves over directions from the maximum, and follows each to the region's edge. So it never asks
    for a figure under coefficients that the data rule out.
    """

    def __init__(self, estimate: Estimate) -> None:
        assert estimate.point is not None
        self._estimate, self._layout, free = estimate, estimate.point.layout, estimate.point.free
        self._likelihood = InMemoryLikelihood(estimate.observations)
        factor = np.linalg.cholesky(estimate.information[np.ix_(free, free)])
        self._axes = np.zeros((len(factor), len(free)))
        self._axes[:, free] = np.linalg.inv(factor)
        self._covariance = factor.T @ estimate.covariance[np.ix_(free, free)] @ factor
        self._steps = np.vstack([np.zeros(len(factor)), _STEP * np.eye(len(factor))])
        self._highest = self._loglik(np.zeros(len(factor)))[0]

    def vectors(self, points: Floats) -> Floats:
        return self._estimate.vector + points @ self._axes

    def range_of(self, figure: _OfPoints, guide: _OfPoints, level: float) -> Floats:
        """The least and the greatest value of a figure.

        An infinite mean, or a layer past the fitted end point, has no slope to follow. Its search starts
        where the `guide` is least and greatest.
        """
        fitted, error, direction = self._slope(figure)
        if flat := not 0 < error < np.inf:
            fitted, error, direction = self._slope(guide)
        if not 0 < error < np.inf:
            return np.full(2, np.nan)
        drop, ends = self._drop(float(direction @ self._covariance @ direction), level), np.empty(2)
        for side, sign in enumerate((-1, 1)):
            point = self._extreme(guide if flat else figure, fitted, sign * error, sign * direction, drop)
            if flat and 0 < abs(start := figure(point[None])[0]) < np.inf:
                point = self._extreme(figure, start, sign * abs(start), point, drop)
            ends[side] = sign * np.max(sign * figure(point + self._steps))
        return ends

    def _slope(self, figure: _OfPoints, point: Floats | float = 0.0) -> tuple[float, float, Floats]:
        """The figure, its slope (at the maximum, its standard error), and the direction of that."""
        values = figure(point + self._steps)
        slopes = (values[1:] - values[0]) / _STEP
        error = float(np.linalg.norm(slopes))
        return values[0], error, slopes / error

    def _drop(self, design_effect: float, level: float) -> float:
        """How far the log-likelihood may fall. It takes in the sandwich and Student's t, where the errors do.

        For the mean of a normal regression that gives the exact interval.
        """
        estimate = self._estimate
        wald = design_effect * critical_value(estimate.error_df, level) ** 2
        exact = estimate.least_squares and estimate.error_df < math.inf
        return (estimate.n * math.log1p(wald / estimate.n) if exact else wald) / 2

    def _extreme(self, figure: _OfPoints, origin: float, unit: float, start: Floats, drop: float) -> Floats:
        """The point on the edge at which the figure lies the most `unit`s beyond `origin`.

        The end of a curved ridge is out of sight of the maximum, and a figure can turn back along a straight
        line. So a search that finds no peak is made again, from the highest point on its way.
        """

        def heights(points: Floats) -> Floats:
            return np.arcsinh((figure(points) - origin) / unit)

        centre, best, highest = np.zeros(len(start)), start, -np.inf
        for _ in range(_ROUNDS):
            height, point, settled = self._search(heights, centre, start, drop)
            gain = height - highest
            if gain > 0:
                best, highest = point, height
            if settled or gain < _LEAST_GAIN:
                break
            on_the_way = centre + np.outer(_ADVANCES, best - centre)
            inside = np.array([own for own in on_the_way if self._highest - self._loglik(own)[0] < drop])
            centre = inside[np.argmax(np.nan_to_num(heights(inside), nan=-np.inf))]
            _, slope, start = self._slope(heights, centre)
            if not 0 < slope < np.inf:
                break
        return best

    def _search(
        self, heights: _OfPoints, centre: Floats, start: Floats, drop: float
    ) -> tuple[float, Floats, bool]:
        """The highest point of the edge that is in sight of `centre`: its height, it, and if it is a peak."""
        from scipy.optimize import minimize

        reached: list[tuple[float, Floats, bool]] = []  # and whether the heights rise outwards

        def depth(direction: Floats) -> tuple[float, Floats]:
            length = np.linalg.norm(direction)
            ray, normal = self._edge(centre, direction / length, drop)
            found = heights(centre + ray + self._steps)
            if not np.isfinite(found).all():
                endless = bool((found == np.inf).any())
                reached.append((_ENDLESS if endless else -_ENDLESS, centre + ray, endless))
                return -reached[-1][0], np.zeros(len(start))
            slopes = (found[1:] - found[0]) / _STEP
            reached.append((found[0], centre + ray, slopes @ ray >= 0))
            along_edge = slopes - normal * (slopes @ ray) / (normal @ ray)
            return -found[0], -along_edge * np.linalg.norm(ray) / length

        options = {"gtol": _SLOPE_TOLERANCE, "maxiter": _MOST_STEPS}
        result = minimize(depth, start / np.linalg.norm(start), jac=True, method="BFGS", options=options)
        height, point, rising = max(reached, key=itemgetter(0))
        return height, point, bool(rising and result.success)

    def _edge(self, centre: Floats, direction: Floats, drop: float) -> _Edge:
        """By Newton's method on the root of the fall, which is nearly linear, and else by bisection."""
        inside, outside, radius = 0.0, math.inf, min(math.sqrt(2 * drop), _FARTHEST)
        for _ in range(_MOST_STEPS):
            value, gradient = self._loglik(centre + radius * direction)
            fall = self._highest - value
            inside, outside = (radius, outside) if fall < drop else (inside, radius)
            if abs(fall - drop) < _FALL_TOLERANCE:
                return _Edge(radius * direction, gradient)
            if inside == _FARTHEST or outside - inside < _RADIUS_TOLERANCE:
                break
            radius += 2 * (np.sqrt(fall * drop) - fall) / -(gradient @ direction)
            if not inside < radius < min(outside, _FARTHEST):
                radius = min((inside + outside) / 2, 2 * inside or math.inf, _FARTHEST)
        return _Edge(inside * direction, direction)

    def _loglik(self, point: Floats) -> tuple[float, Floats]:
        """With its gradient. It is NaN or -inf where some row is impossible."""
        layout, problems = self._layout, np.zeros(1, dtype=np.intp)
        request = SumsRequest(layout, layout.family.free, self.vectors(point[None]), problems, order=1)
        (sums,) = self._likelihood.totals([request])
        return float(sums.value[0]), self._axes @ sums.gradient[0]
