"""Expectations as areas under a tail, for any continuous distribution and any number of rows at once.

A tail is monotone, so unlike a density it has no narrow peak that could hide between the nodes. Distances
are taken in logs, which removes the unit and turns a power tail into an exponential one.
"""

from collections.abc import Callable, Mapping

import numpy as np

from icselect.arrays import Floats
from icselect.families.numerics.jet import Value
from icselect.pieces import pieces

Function = Callable[[Floats], Floats]

# The first panels, in the log of the distance over the distance at which the tail has halved.
_EDGES = np.array([-36.0, -16, -8, -4, -2, -1, 0, 1, 2, 4, 8, 16, 32, 64, 128, 256, 512])
_FAR = 64.0  # from here on, a tail that has not vanished may be continued as a power law
_LARGEST = 700.0  # the log of a distance that is still safe from overflow
_TOLERANCE = 1e-9  # of the coarser rule; the finer one, which is used, is far better
_MOST_SPLITS = 200


def _clenshaw_curtis(intervals: int) -> tuple[Floats, Floats]:
    """Nodes and weights on [0, 1], ends included (Clenshaw and Curtis 1960)."""
    angles, degrees = np.linspace(0, np.pi, intervals + 1), np.arange(intervals + 1)
    integrals = np.zeros(intervals + 1)
    integrals[::2] = 1 / (1 - degrees[::2] ** 2)
    return (1 - np.cos(angles)) / 2, np.linalg.solve(np.cos(np.outer(degrees, angles)), integrals)


_NODES, _WEIGHTS = _clenshaw_curtis(24)
_ERROR_WEIGHTS = _WEIGHTS.copy()
_ERROR_WEIGHTS[::2] -= _clenshaw_curtis(12)[1]


@np.errstate(all="ignore")
def tail_area(log_tail: Function, extent: Value, order: float = 1) -> Floats:
    """E min(T, extent)^order, where `log_tail(t)` is log P(T > t) for t ≥ 0; infinite where it diverges.

    `log_tail` must broadcast over leading axes.
    """
    first, extent = np.broadcast_arrays(np.atleast_1d(log_tail(np.zeros(()))), extent)
    end = np.log(extent)
    centre = np.minimum(_log_half_life(log_tail, first), np.maximum(end, -_LARGEST))

    def log_integrand(u: Floats) -> Floats:
        value = order * (u - centre) + log_tail(np.exp(u)) - first
        return np.where(np.isnan(value), -np.inf, value)  # formulas overflow where the tail has vanished

    steps = _EDGES.reshape(-1, *(1,) * first.ndim)
    edges = np.minimum(centre + np.where(steps < 0, steps / min(order, 1), steps), np.minimum(end, _LARGEST))
    heights = log_integrand(edges)
    last = np.where(np.isfinite(heights) | (steps <= _FAR) | np.isfinite(end), edges, -np.inf).max(axis=0)
    height = log_integrand(last)
    decay = (log_integrand(last - 8) - height) / 8
    rest = np.where(decay > 1e-11, np.exp(height) / decay, np.inf)
    rest = np.where(np.isfinite(end) | (height == -np.inf), 0.0, rest)
    top = np.maximum(heights.max(axis=0), 0.0)
    body = _adapt(lambda u: np.exp(log_integrand(u) - top), np.minimum(edges, last), np.isinf(rest))
    area = order * np.exp(first + order * centre + np.logaddexp(np.log(body) + top, np.log(rest)))
    return np.where((first == -np.inf) | (extent <= 0), 0.0, area)


def from_median(median: Floats, one_side: Callable[[int, int], Floats], order: int) -> Floats:
    """The mean for order 1, the variance for 2. `one_side(sign, k)` is E max(sign × (X − median), 0)^k."""
    above, below = one_side(1, 1), one_side(-1, 1)
    shift = np.where(np.isinf(above), np.inf, above - below)
    if order == 1:
        return median + shift
    square = one_side(1, 2) + one_side(-1, 2)
    return np.where(np.isinf(square), np.inf, square - shift**2)


def by_rows(
    function: Callable[[Mapping[str, Value]], Floats], eta: Mapping[str, Value], rows_at_once: int
) -> Value:
    """`function` of flat predictors, a few rows at a time, in the shape of the predictors."""
    shape = np.broadcast_shapes(*map(np.shape, eta.values()))
    flat = {name: np.ravel(v if np.size(v) == 1 else np.broadcast_to(v, shape)) for name, v in eta.items()}
    result = np.empty(np.prod(shape, dtype=int))
    for rows in pieces(len(result), rows_at_once):
        result[rows] = function({name: v if len(v) == 1 else v[rows] for name, v in flat.items()})
    return result.reshape(shape)


def _log_half_life(log_tail: Function, first: Floats) -> Floats:
    """Roughly the log of the distance at which the tail has halved."""
    place = np.zeros(first.shape)
    for step in _LARGEST / 2.0 ** np.arange(1, 13):
        place = place + np.where(log_tail(np.exp(place)) > first - np.log(2), step, -step)
    return place


def _adapt(function: Function, edges: Floats, settled: Value) -> Floats:
    """The integral over the panels between `edges`. Each problem halves its own worst panel in each round."""
    panels = _panels(function, edges[:-1], edges[1:])
    for _ in range(_MOST_SPLITS):
        _, _, areas, errors = panels
        if not np.any((errors.sum(axis=0) > _TOLERANCE * areas.sum(axis=0)) & ~settled):
            break
        worst = errors.argmax(axis=0)[None, None]
        low, high = np.take_along_axis(panels[:2], worst, axis=1)[:, 0]
        middle = (low + high) / 2
        halves = _panels(function, np.stack([low, middle]), np.stack([middle, high]))
        np.put_along_axis(panels, worst, halves[:, :1], axis=1)
        panels = np.concatenate([panels, halves[:, 1:]], axis=1)
    return panels[2].sum(axis=0)


def _panels(function: Function, low: Floats, high: Floats) -> Floats:
    """The two ends, the area and its error, stacked."""
    width = high - low
    values = function(low + np.multiply.outer(_NODES, width))
    area, error = (width * np.tensordot(weights, values, axes=1) for weights in (_WEIGHTS, _ERROR_WEIGHTS))
    return np.stack([low, high, area, np.abs(error)])
