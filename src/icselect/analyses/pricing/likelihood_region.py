"""The coefficients that the likelihood ratio does not reject, around an interior maximum.

The region's edge is found along straight lines from a point inside. Above a deductible it is often a long,
bent sliver whose end no such line from the maximum reaches, so there are frames along its ridges too.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from icselect.arrays import Flags, Floats
from icselect.families.kernels.kernel import LOCATION
from icselect.fitting import InMemoryLikelihood, SumsRequest, TracePoint, critical_value, curved_traces

if TYPE_CHECKING:
    from icselect.fitting import Estimate

# These two are in a frame's units.
_FARTHEST = 30.0
_RADIUS_TOLERANCE = 1e-7
_FALL_TOLERANCE = 1e-6  # in the log-likelihood
_MOST_STEPS = 60


class Frame(NamedTuple):
    """Coordinates about a point on a ridge of the likelihood, in units of about a standard error there."""

    centre: Floats
    axes: Floats  # (coordinates, coefficients)
    fall: float  # of the log-likelihood, from its maximum to the centre
    across: Flags  # the axes that lead off the ridge
    at_limit: bool = False  # the last frame on a ridge that has no end


class Edges(NamedTuple):
    """How far each line runs inside the region, and the log-likelihood's gradient where it leaves."""

    radii: Floats
    gradients: Floats  # NaN where the line stays inside, or the likelihood ends abruptly


class InteriorRegion:
    def __init__(self, estimate: Estimate) -> None:
        assert estimate.point is not None
        self._estimate, self._point, free = estimate, estimate.point, estimate.point.free
        self._likelihood = InMemoryLikelihood(estimate.observations)
        factor = np.linalg.cholesky(estimate.information[np.ix_(free, free)])
        axes = np.zeros((len(factor), len(free)))
        axes[:, free] = np.linalg.inv(factor)
        self.maximum = Frame(estimate.vector, axes, 0.0, np.ones(len(axes), dtype=bool))
        self._covariance = factor.T @ estimate.covariance[np.ix_(free, free)] @ factor
        self._highest = self._loglik(estimate.vector[None])[0].item()
        self._ridges: dict[float, list[Frame]] = {}

    def drop(self, direction: Floats, level: float) -> float:
        """How far the log-likelihood may fall, for a figure that rises in this direction from the maximum.

        It takes in the sandwich and Student's t, where the errors do. For the mean of a normal regression
        that gives the exact interval.
        """
        estimate = self._estimate
        wald = float(direction @ self._covariance @ direction) * critical_value(estimate.error_df, level) ** 2
        exact = estimate.least_squares and estimate.error_df < math.inf
        return (estimate.n * math.log1p(wald / estimate.n) if exact else wald) / 2

    def ridge_frames(self, drop: float) -> list[Frame]:
        """In order along each ridge that bends."""
        key = math.floor(drop * 1e4) / 1e4  # figures whose drops differ by rounding share them
        if key not in self._ridges:
            self._ridges[key] = [
                self._frame(own, trace.held, trace.endless and own is trace.points[-1])
                for trace in curved_traces(self._likelihood, self._point, key)
                for own in trace.points
            ]
        return self._ridges[key]

    def _frame(self, point: TracePoint, held: int, at_limit: bool) -> Frame:
        others = self._point.free & (np.arange(len(point.vector)) != held)
        # A coefficient that is running to a limit has no information, and would have an endless axis.
        longest, location = np.ones(len(others)), self._point.layout.slots.get(LOCATION, slice(0))
        travelled = np.vstack([point.vector - self.maximum.centre, self.maximum.axes])
        longest[location] = np.linalg.norm(travelled[:, location])
        scaled = point.hessian * np.outer(longest, longest)
        curvatures, directions = np.linalg.eigh(scaled[np.ix_(others, others)])
        axes = np.zeros(self.maximum.axes.shape)
        axes[0] = point.tangent
        axes[1:, others] = (directions / np.sqrt(1 + np.abs(curvatures))).T * longest[others]
        return Frame(point.vector, axes, point.fall, np.arange(len(axes)) > 0, at_limit)

    def edges(self, frames: list[Frame], directions: Floats, drop: float) -> Edges:
        """By Newton's method on the root of the fall, which is nearly linear, and else by bisection."""
        centres, falls = np.array([own.centre for own in frames]), np.array([own.fall for own in frames])
        lines = np.array([way @ own.axes for own, way in zip(frames, directions, strict=True)])
        room = drop - falls
        inside, outside = np.zeros(len(frames)), np.full(len(frames), np.inf)
        radii, gradients = np.minimum(np.sqrt(2 * room), _FARTHEST), np.full(lines.shape, np.nan)
        going = np.arange(len(frames))
        for _ in range(_MOST_STEPS):
            radius, own_room = radii[going], room[going]
            value, gradient = self._loglik(centres[going] + radius[:, None] * lines[going])
            fall = self._highest - falls[going] - value
            found = np.abs(fall - own_room) < _FALL_TOLERANCE
            gradients[going[found]] = gradient[found]
            within = found | (fall < own_room)
            inside[going[within]], outside[going[~within]] = radius[within], radius[~within]
            low, high = inside[going], outside[going]
            newton = radius + 2 * (np.sqrt(fall * own_room) - fall) / -np.vecdot(gradient, lines[going])
            halved = np.minimum(np.where(high < np.inf, (low + high) / 2, 2 * low), _FARTHEST)
            radii[going] = np.where((low < newton) & (newton < np.minimum(high, _FARTHEST)), newton, halved)
            if not len(going := going[~found & (low < _FARTHEST) & (high - low >= _RADIUS_TOLERANCE)]):
                break
        return Edges(inside, gradients)

    def _loglik(self, vectors: Floats) -> tuple[Floats, Floats]:
        """With its gradients. It is NaN or -inf where some row is impossible."""
        layout, problems = self._point.layout, np.zeros(len(vectors), dtype=np.intp)
        (sums,) = self._likelihood.totals(
            [SumsRequest(layout, layout.family.free, vectors, problems, order=1)]
        )
        return sums.value, sums.gradient
