"""Profile-likelihood intervals around an interior maximum (Coles 2001, section 2.6.6).

A figure's interval is its range over the coefficients that the likelihood ratio does not reject. The error of
a far quantile grows with the quantile, so the interval must reach much farther up than down. Percentiles of
refitted samples do not: a fit whose tail came out too light draws samples that vary too little.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from operator import attrgetter
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from icselect.analyses.pricing.figures import Figure
from icselect.analyses.pricing.likelihood_region import Frame, InteriorRegion
from icselect.arrays import Floats

if TYPE_CHECKING:
    from icselect.analyses.pricing.mixtures import Portfolio
    from icselect.fitting import Estimate

_OfVectors = Callable[[Floats], Floats]  # of (vectors, coefficients)
_Ray = tuple[Frame, Floats]  # with a direction in it

_FAR_QUANTILE = Figure("var", (1 - 1e-6,))
_MOST_COEFFICIENTS = 40  # a figure's slope in each is found by differences
# These two are in standard errors.
_STEP = 1e-5
_SLOPE_TOLERANCE = 1e-3
_MOST_STEPS = 60
_MOST_SEARCHES = 3
_CELLS = 1 << 18  # vectors × priced rows at once
_ENDLESS = 100.0  # the height of an infinite figure, on a scale that is logarithmic far from the fit
_DIVERGING = 0.3  # the rise of a figure's log in one step of a trace


class _Reached(NamedTuple):
    """A point on the region's edge."""

    height: float
    frame: Frame
    point: Floats
    peak: bool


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
    region = InteriorRegion(portfolio.estimate)
    # A shifted response can be negative under a family of amounts.
    signed = portfolio.estimate.observations.support.signed or np.any(portfolio.fitted.part.ppf(0.0) < 0)

    def values(figure: Figure, in_logs: bool, vectors: Floats) -> Floats:
        # A vector alone would be priced on a grid, whose error differs from its neighbours'.
        parts = np.array_split(
            vectors, min(len(vectors) * len(portfolio.rows) // _CELLS + 1, len(vectors) // 2)
        )
        found = np.concatenate([figure.of(portfolio.at(part))[:, 0] for part in parts])
        return np.log(found) if in_logs else found

    def range_of(figure: Figure) -> Floats:
        # In logs a figure keeps its slope, however near it comes to zero.
        in_logs = figure.is_layer or not signed
        own, guide = partial(values, figure, in_logs), partial(values, _FAR_QUANTILE, False)
        ends = _range(region, own, guide, level, in_logs, figure.greatest == np.inf)
        return np.exp(ends) if in_logs else ends

    return np.transpose([range_of(figure) for figure in figures])


def _range(
    region: InteriorRegion,
    figure: _OfVectors,
    guide: _OfVectors,
    level: float,
    in_logs: bool,
    unlimited: bool,
) -> Floats:
    """The least and the greatest value of a figure.

    An infinite mean, or a layer past the fitted end point, has no slope to follow. Its search starts where
    the `guide` is least and greatest.
    """
    for leading in (figure, guide):
        fitted = leading(_around(region.maximum))
        if 0 < (error := float(np.linalg.norm(_slopes(fitted)))) < np.inf:
            break
    else:
        return np.full(2, np.nan)
    drop = region.drop(direction := _slopes(fitted) / error, level)
    frames, directions = [region.maximum, *region.ridge_frames(drop)], [direction]
    if len(frames) > 1:
        values = leading(np.vstack([_around(own) for own in frames[1:]])).reshape(len(frames) - 1, -1)
        directions += list(np.nan_to_num(_slopes(values), posinf=0.0, neginf=0.0))

    # The log of a cost that is all but zero has a huge standard error, and would be searched too coarsely.
    ends, largest_unit = np.empty(2), 1.0 if in_logs else np.inf
    unit = min(error, largest_unit) if leading is figure else error
    for side, sign in enumerate((-1, 1)):
        starts = [(frame, sign * own) for frame, own in zip(frames, directions, strict=True)]
        if len(starts) > 1:
            beside = sign * leading(_edges_across(region, starts, drop))
            if in_logs and unlimited and sign > 0 and leading is figure and _diverges(beside, frames):
                return np.array([ends[0], np.inf])
            starts = [starts[at] for at in np.argsort(-beside)]
        best = _highest(region, partial(_heights, leading, fitted[0], sign * unit), starts, drop)
        there = figure(_around(best.frame, best.point))
        if leading is guide and 0 < (slope := float(np.linalg.norm(_slopes(there)))) < np.inf:
            heights = partial(_heights, figure, there[0], sign * min(slope, largest_unit))
            best = _highest(region, heights, [(best.frame, best.point), *starts], drop)
            there = figure(_around(best.frame, best.point))
        ends[side] = sign * np.inf if np.any(there == sign * np.inf) else there[0]
    return ends


def _diverges(logs: Floats, frames: Sequence[Frame]) -> bool:
    """Whether a figure, given beside each frame, is highest and still multiplying at a ridge's level end.

    Only the trace's stopping then keeps it finite, as for the mean of a Weibull whose limit has none.
    """
    top = int(np.argmax(np.nan_to_num(logs, nan=-np.inf)))
    return frames[top].at_limit and bool(np.all(np.diff(logs[top - 2 : top + 1]) > _DIVERGING))


def _edges_across(region: InteriorRegion, starts: Sequence[_Ray], drop: float) -> Floats:
    """The vector at which each start would reach the edge, if it made no move along its ridge."""
    frames = [frame for frame, _ in starts]
    directions = np.array([_unit(direction * frame.across) for frame, direction in starts])
    points = region.edges(frames, directions, drop).radii[:, None] * directions
    return np.array([frame.centre + point @ frame.axes for frame, point in zip(frames, points, strict=True)])


def _highest(region: InteriorRegion, heights: _OfVectors, starts: Sequence[_Ray], drop: float) -> _Reached:
    """A search that finds no peak is made again, from the next start."""
    found = []
    for frame, direction in starts[:_MOST_SEARCHES]:
        found.append(_search(region, heights, frame, direction, drop))
        if (best := max(found, key=attrgetter("height"))).peak:
            break
    return best


def _search(
    region: InteriorRegion, heights: _OfVectors, frame: Frame, start: Floats, drop: float
) -> _Reached:
    """The highest point of the edge that is in sight of the frame's centre.

    It moves over directions, so it never asks for a figure under coefficients that the data rule out.
    """
    from scipy.optimize import minimize

    reached: list[_Reached] = []

    def depth(direction: Floats) -> tuple[float, Floats]:
        (radius,), (gradient,) = region.edges([frame], _unit(direction)[None], drop)
        ray = radius * _unit(direction)
        found = heights(_around(frame, ray))
        if not np.isfinite(found).all():
            endless = bool((found == np.inf).any())
            reached.append(_Reached(_ENDLESS if endless else -_ENDLESS, frame, ray, endless))
            return -reached[-1].height, np.zeros(len(start))
        slopes, normal = _slopes(found), direction if np.isnan(gradient).any() else frame.axes @ gradient
        reached.append(_Reached(found[0], frame, ray, bool(slopes @ ray >= 0)))
        along_edge = slopes - normal * (slopes @ ray) / (normal @ ray)
        return -found[0], -along_edge * radius / np.linalg.norm(direction)

    options = {"gtol": _SLOPE_TOLERANCE, "maxiter": _MOST_STEPS}
    settled = minimize(depth, _unit(start), jac=True, method="BFGS", options=options).success
    best = max(reached, key=attrgetter("height"))
    return best._replace(peak=best.peak and settled)


def _heights(figure: _OfVectors, origin: float, unit: float, vectors: Floats) -> Floats:
    """How many `unit`s the figure lies beyond `origin`, on a scale that is logarithmic far from it."""
    return np.arcsinh((figure(vectors) - origin) / unit)


def _around(frame: Frame, point: Floats | float = 0.0) -> Floats:
    """The vector at a point, and those a small step from it along each axis."""
    count = len(frame.axes)
    return frame.centre + (point + _STEP * np.eye(count + 1, count, -1)) @ frame.axes


def _slopes(around: Floats) -> Floats:
    """From the values `_around` a point. At the maximum their length is the figure's standard error."""
    return (around[..., 1:] - around[..., :1]) / _STEP


def _unit(direction: Floats) -> Floats:
    """Any direction will do in place of none."""
    direction = direction if direction.any() else np.ones(len(direction))
    return direction / np.linalg.norm(direction)
