"""Further starts for counts with `zero` or `dispersion` terms, whose maxima can rest on a few rows.

Where such terms explain little, their best use is often to single out the rows beyond some hyperplane: to
make them certain zeros, or to give them alone a long tail. No run from constant predictors gets there.
"""

from collections.abc import Mapping
from functools import cache

import numpy as np

from icselect.arrays import Flags, Floats, Ints
from icselect.data.observations import Observations
from icselect.families.kernels.kernel import LOCATION, ZERO
from icselect.fitting.likelihood.in_memory import InMemoryLikelihood
from icselect.fitting.likelihood.layout import Layout
from icselect.fitting.likelihood.protocol import Likelihood
from icselect.fitting.multistart.graph import Node
from icselect.fitting.multistart.optima import INSIDE, Optima
from icselect.fitting.multistart.starts import Points, embed, guesses

# A few rows cannot rival a gain over the smaller model of this much, plus 1 for each coefficient.
_WEAK_GAIN = 15.0
_FEW_ROWS = 1024  # beyond these, only single columns are tried, and no random starts
_MOST_COLUMNS = 24
_OBLIQUE = 64  # directions that mix the columns
_BEST_OF_EACH = 4  # starts that are run, of each shape
_ALIKE = 0.9  # the correlation of two directions, of which only the better is run
_CONTENDING = 5.0  # how far a start for the spread may trail, on many rows
_CERTAIN = 20.0  # a logit, or a log spread
_MODERATE = 3.0  # a shape's predictor beyond this is too near a limit to leave it
# Ramps: the share of the rows on which the predictor is positive, and its slope for one standard deviation.
_ZERO_RAMPS = ((0.002, 4.0), (0.05, 4.0), (0.5, 1.5))
_SPREAD_RAMPS = ((0.002, 4.0), (0.002, 16.0), (0.1, 4.0), (0.5, 4.0), (0.95, 4.0))
_RANDOM_SCALES = np.repeat([1.5, 3.0, 6.0], 12)  # one for each random start
_LOCATION_SHARE = 0.2  # of that scale


def _uninflated(node: Node, found: Optima) -> tuple[Node, Floats] | None:
    """If `node` is zero-inflated with terms: the family without extra zeros, and its fits as starts."""
    slot = node.layout.slots.get(ZERO, slice(0, 0))
    for inner, submodel in node.inner:
        if (
            slot.stop - slot.start > 1
            and submodel.limit
            and ZERO not in inner.layout.slots
            and inner in found
        ):
            return inner, embed(node, inner, submodel.start, found[inner].own.points)
    return None


def _has_spread_terms(layout: Layout) -> bool:
    return layout.kernel.discrete and layout.family.spread in layout.roles


def _is_weak(gain: Floats, slot: slice) -> Flags:
    return gain < _WEAK_GAIN + slot.stop - slot.start


def zero_steps(
    likelihood: Likelihood, node: Node, found: Optima, best: Floats, columns: Mapping[str, Flags] | None
) -> Points:
    """The chance of an extra zero rises along some direction, from the fit without extra zeros."""
    if (uninflated := _uninflated(node, found)) is None:
        return []
    plain, vectors = uninflated
    # Where that family is at a limit, the limit's zero-inflated form has made much the same runs, and has
    # passed on the best of them. Only on few rows could another of them gain enough inside to overtake it.
    inherits = any(sub.start is not None for inner, sub in node.inner if inner is not plain)
    repeats = (found[plain].limit != INSIDE) & (inherits and len(likelihood.sample(0)) > _FEW_ROWS)
    weak = _is_weak(best - found[plain].value, node.layout.slots[ZERO]) & ~repeats
    free = np.broadcast_to(node.layout.free_under(columns), vectors.shape)
    return [
        _steps(likelihood, node.layout, ZERO, vectors[problem], free[problem], problem, -np.inf)
        for problem in np.flatnonzero(weak).tolist()
    ]


def spread_steps(
    likelihood: Likelihood,
    node: Node,
    points: Floats,
    floor: Floats,
    best: Floats,
    columns: Mapping[str, Flags] | None,
) -> Points:
    """The spread rises along some direction, from the best `points` so far."""
    layout, spread = node.layout, str(node.family.spread)
    if not _has_spread_terms(layout):
        return []
    vectors = points.copy()
    for name in set(node.family.free) - {LOCATION, *layout.roles}:
        vectors[:, layout.slots[name]] = vectors[:, layout.slots[name]].clip(-_MODERATE, _MODERATE)
    free = np.broadcast_to(layout.free_under(columns), vectors.shape)
    least = best - (np.inf if len(likelihood.sample(0)) <= _FEW_ROWS else _CONTENDING)
    return [
        _steps(likelihood, layout, spread, vectors[problem], free[problem], problem, least[problem])
        for problem in np.flatnonzero(_is_weak(best - floor, layout.slots[spread])).tolist()
    ]


def scattered(
    likelihood: Likelihood,
    node: Node,
    found: Optima,
    floor: Floats,
    best: Floats,
    columns: Mapping[str, Flags] | None,
) -> Points:
    """Seeded random starts, for the maxima at which several predictors are extreme together."""
    layout = node.layout
    if len(likelihood.sample(0)) > _FEW_ROWS or not (_has_spread_terms(layout) or _uninflated(node, found)):
        return []
    free, points = np.broadcast_to(layout.free_under(columns), (len(best), layout.size)), []
    for problem in np.flatnonzero(_is_weak(best - floor, slice(0, layout.size))).tolist():
        noise = np.zeros((len(_RANDOM_SCALES), layout.size))
        noise[:, free[problem]] = (
            _normal_draws(len(noise), int(free[problem].sum())) * _RANDOM_SCALES[:, None]
        )
        noise[:, layout.slots[LOCATION]] *= _LOCATION_SHARE
        centre = guesses(InMemoryLikelihood(likelihood.sample(problem)), node)[0]
        points.append((centre + noise, np.full(len(noise), problem)))
    return points


def _steps(
    likelihood: Likelihood, layout: Layout, name: str, vector: Floats, free: Flags, problem: int, least: float
) -> tuple[Floats, Ints]:
    """Copies of `vector` in which predictor `name` is a step or a ramp: the likeliest few of each shape."""
    rows, slot = likelihood.sample(problem), layout.slots[name]
    design, columns = rows.designs[layout.roles[name]], np.flatnonzero(free[slot])[1 : _MOST_COLUMNS + 1]
    if not len(columns):
        return np.empty((0, layout.size)), columns
    mixes = _directions(len(columns), oblique=len(rows) <= _FEW_ROWS)
    directions = np.zeros((len(mixes), design.width))
    directions[:, columns] = mixes
    along = design.times(directions)
    shapes = _shapes(rows, along, _ZERO_RAMPS if name == ZERO else _SPREAD_RAMPS)
    vectors = np.tile(vector, (*shapes[0].shape, 1))
    vectors[:, :, slot] = shapes[1][:, :, None] * directions
    vectors[:, :, slot.start] = -shapes[0] * shapes[1]
    valid, values = np.isfinite(vectors).all(axis=2), np.full(vectors.shape[:2], np.nan)
    if valid.any():
        values[valid] = likelihood.values(layout, vectors[valid], np.full(valid.sum(), problem))
    alike, chosen = np.atleast_2d(np.corrcoef(along)) > _ALIKE, np.zeros_like(valid)
    for own, kept in zip(values, chosen, strict=True):
        for place in np.argsort(-own).tolist():
            kept[place] = own[place] > least and not (alike[place] & kept).any()
            if kept.sum() == _BEST_OF_EACH:
                break
    return vectors[chosen], np.full(chosen.sum(), problem)


def _shapes(
    rows: Observations, along: Floats, ramps: tuple[tuple[float, float], ...]
) -> tuple[Floats, Floats]:
    """Where the predictor crosses zero and its slope, as (shapes, directions), given the rows `along` those.

    The first shape is a step just beyond the last positive count, and NaN where no row lies there.
    """
    along = along[:, rows.row_weights > 0]
    positive = rows.y[rows.row_weights > 0] > 0
    last = np.where(positive, along, along.min(axis=1, keepdims=True)).max(axis=1)
    gap = np.where(along > last[:, None], along, np.inf).min(axis=1) - last
    shares, slopes = np.transpose(ramps)
    return (
        np.vstack([last + gap / 2, np.quantile(along, 1 - shares, axis=1)]),
        np.vstack([2 * _CERTAIN / gap, slopes[:, None] / along.std(axis=1)]),
    )


def _directions(columns: int, oblique: bool) -> Floats:
    """Each way along each column and, if `oblique`, along mixtures in which some columns dominate."""
    directions = np.eye(columns)
    if oblique and columns > 1:
        signs, sizes = np.split(_normal_draws(_OBLIQUE, columns), 2)
        directions = np.vstack([directions, signs * np.exp(0.7 * sizes)])
    return np.vstack([directions, -directions])


@cache
def _normal_draws(count: int, size: int) -> Floats:
    return np.random.default_rng(0).standard_normal((count, size))
