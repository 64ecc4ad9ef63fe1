"""Further starts for counts with `zero` or `dispersion` terms, whose maxima can rest on a few rows.

Where such terms explain little, their best use is often to single out the rows beyond some hyperplane: to
make them certain zeros, or to give them alone a long tail. No run from constant predictors gets there.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from icselect.arrays import Flags, Floats, Ints
from icselect.data.observations import Observations
from icselect.families.family import Submodel
from icselect.families.kernels.kernel import LOCATION, ZERO
from icselect.fitting.likelihood.in_memory import InMemoryLikelihood
from icselect.fitting.likelihood.layout import Layout
from icselect.fitting.multistart.extra_zeros import ExtraZeros, has_plain_zeros
from icselect.fitting.multistart.graph import Node
from icselect.fitting.multistart.optima import INSIDE, SAME_VALUE
from icselect.fitting.multistart.starts import (
    Proposal,
    SearchState,
    embed,
    from_submodels,
    guesses,
    normal_draws,
)
from icselect.fitting.newton.runs import End, Runs

# A few rows cannot rival a gain over the smaller model of this much, plus 1 for each coefficient.
_WEAK_GAIN = 15.0
_FEW_ROWS = 1024  # beyond these, only single columns are tried, and no random starts
_MOST_COLUMNS = 24  # of a design, along which steps are tried
_OBLIQUE = 64  # directions that mix the columns
# With the count's coefficients held: the directions × rows that are run, and the shape of each ramp.
_OBLIQUE_CELLS, _LAST_ROWS, _OBLIQUE_SLOPE = 400_000, 10, 4.0
_BEST_OF_EACH = 4  # starts that are run, of each shape
_ALIKE = 0.9  # the correlation of two directions, of which only the better is run
_CONTENDING = 5.0  # how far a start for the spread may trail, on many rows
_CERTAIN = 20.0  # the predictor (a logit, or a log spread) at the rows on either side of a step
_STEEP = 10.0  # a slope of the spread, for one standard deviation, that makes it a step
_LEVEL, _APART = 1e-5, 1.0  # differences in log-likelihood and in the spread that show a ridge
_MODERATE = 3.0  # a shape's predictor beyond this is too near a limit to leave it
# Ramps: the share of the rows on which the predictor is positive, and its slope for one standard deviation.
_ZERO_RAMPS = ((0.002, 4.0), (0.05, 4.0), (0.5, 1.5))
_SPREAD_RAMPS = ((0.002, 4.0), (0.002, 16.0), (0.1, 4.0), (0.5, 4.0), (0.85, 40.0), (0.95, 4.0))
_RANDOM_SCALES = (1.5, 3.0, 6.0)
# Random starts at each scale. A second shape multiplies the maxima on very few rows, and so gets more.
_RANDOM_STARTS, _WITH_SECOND_SHAPE, _VERY_FEW_ROWS = 12, 48, 128
_LOCATION_SHARE = 0.2  # of a random start's scale, for the location's coefficients
# Starts that move one predictor: how many at each scale, the scales of fresh coefficients, the slopes of a
# tilted step, and how far it is tilted.
_MOVES, _FRESH_SCALES, _TILTED_SLOPES, _TILTS = 8, (1.5, 4.0, 10.0), (4.0, 12.0, 40.0), (0.15, 0.4)


def from_best_submodel(state: SearchState) -> Iterator[Proposal]:
    """The fit of the model inside that sets the lower bound of the only problem."""
    least = state.lower_bound[0] - SAME_VALUE
    best = {node: optimum for node, optimum in state.optima.items() if optimum.value[0] >= least}
    return from_submodels(replace(state, optima=best))


def zero_steps(state: SearchState) -> Iterator[Proposal]:
    """The chance of an extra zero rises along some direction, from the fit without extra zeros."""
    if (uninflated := _uninflated(state)) is None:
        return
    node, (plain, submodel) = state.node, uninflated
    optimum = state.optima[plain]
    weak = _is_weak(state.best - optimum.value, node.layout.slots[ZERO])
    # Where that family is at a limit, the limit's zero-inflated form has made much the same runs, and has
    # passed on the best of them. Only on few rows could another of them gain enough inside to overtake it.
    inherits = any(sub.start is not None for inner, sub in node.inner if inner is not plain)
    if inherits and not _has_few_rows(state):
        weak &= optimum.limit == INSIDE
    vectors = embed(node, plain, submodel.start, optimum.own.points)
    for problem in np.flatnonzero(weak).tolist():
        rows, slot = state.likelihood.sample(problem), node.layout.slots[ZERO]
        if _has_few_rows(state) or state.likelihood.partitioned_rows is not None or not has_plain_zeros(rows):
            steps = _steps(state, ZERO, problem, partial(_values, state, ZERO, vectors[problem], problem))
        else:
            extra = ExtraZeros(rows, plain.layout, optimum.own.points[problem])
            steps = _steps(state, ZERO, problem, extra.gains)
            steps = np.vstack([steps, _oblique_ramps(state, problem)])
            steps = extra.maxima(steps, state.free(problem)[slot], _BEST_OF_EACH)
        yield Proposal(node, _with(vectors[problem], slot, steps), np.full(len(steps), problem))


def spread_steps(state: SearchState) -> Iterator[Proposal]:
    """The spread rises along some direction, from the best run so far."""
    layout, spread = state.node.layout, str(state.node.family.spread)
    if not _has_spread_terms(layout) or _has_slow_tails(state):
        return
    vectors = _with_moderate_shapes(layout, state.runs[state.node].points)
    least = state.best - (np.inf if _has_few_rows(state) else _CONTENDING)
    for problem in np.flatnonzero(_is_weak(state.best - state.lower_bound, layout.slots[spread])).tolist():
        value_of = partial(_values, state, spread, vectors[problem], problem)
        steps = _steps(state, spread, problem, value_of, least[problem])
        yield Proposal(
            state.node, _with(vectors[problem], layout.slots[spread], steps), np.full(len(steps), problem)
        )


def random_starts(state: SearchState) -> Iterator[Proposal]:
    """Seeded random starts, for the maxima at which several predictors are extreme together."""
    node, layout = state.node, state.node.layout
    if not (_has_spread_terms(layout) or _uninflated(state)) or not _has_few_rows(state):
        return
    if _has_slow_tails(state):
        return
    many = _has_spread_terms(layout) and _has_second_shape(layout) and state.likelihood.n < _VERY_FEW_ROWS
    scales = np.repeat(_RANDOM_SCALES, _WITH_SECOND_SHAPE if many else _RANDOM_STARTS)
    for problem in np.flatnonzero(_is_weak(state.best - state.lower_bound, slice(0, layout.size))).tolist():
        noise, free = np.zeros((len(scales), layout.size)), state.free(problem)
        noise[:, free] = normal_draws(len(noise), int(free.sum())) * scales[:, None]
        noise[:, layout.slots[LOCATION]] *= _LOCATION_SHARE
        centre = guesses(InMemoryLikelihood(state.likelihood.sample(problem)), node)[0]
        yield Proposal(node, centre + noise, np.full(len(noise), problem))


def with_one_predictor_moved(state: SearchState) -> Iterator[Proposal]:
    """The best run, with the coefficients of its spread or of its extra zeros drawn afresh, or tilted.

    Where both predictors single out a few rows, a start seldom happens on the best rows for both at once.
    """
    node, layout = state.node, state.node.layout
    names = [str(layout.family.spread)] if _has_spread_terms(layout) else []
    names += [ZERO] if _uninflated(state) else []
    if not names or not _has_few_rows(state) or _has_slow_tails(state):
        return
    weak = _is_weak(state.best - state.lower_bound, slice(0, layout.size))
    if len(names) == 1:  # then the steps and random starts suffice, unless one that runs off has won
        weak &= np.isin(state.runs[node].ends, (End.EDGE, End.FLAT, End.STALLED))
    points, scales = state.runs[node].points, np.repeat(_FRESH_SCALES, _MOVES)[:, None]
    for problem in state.problems[weak[state.problems]].tolist():
        for name in names:
            slot, moderate = layout.slots[name], _with_moderate_shapes(layout, points[problem])
            free = state.free(problem)[slot]
            fresh, noise = np.zeros((2, len(scales), len(free)))
            fresh[:, free], noise[:, free] = np.split(normal_draws(2 * len(scales), int(free.sum())), 2)
            tilted = _tilted(state.likelihood.sample(problem), layout.roles[name], moderate[slot], noise)
            vectors = np.vstack([_with(moderate, slot, fresh * scales), _with(points[problem], slot, tilted)])
            yield Proposal(node, vectors, np.full(len(vectors), problem))


def with_stalls_as_edges(layout: Layout, runs: Runs, problems: Ints) -> Runs:
    """A run with `dispersion` terms can stall at an edge without having travelled far enough to show it.

    It is at one if its spread is a step, or if another run is as high with quite another spread.
    """
    if not _has_spread_terms(layout):
        return runs
    slot, ends, directions = layout.slots[str(layout.family.spread)], runs.ends.copy(), runs.directions.copy()
    spreads = runs.points[:, slot]
    for run in np.flatnonzero(ends == End.STALLED).tolist():
        level = (problems == problems[run]) & (np.abs(runs.values - runs.values[run]) < _LEVEL)
        steep = np.abs(spreads[run, 1:]).max(initial=0.0) > _STEEP
        if steep or np.abs(spreads[level] - spreads[run]).max(initial=0.0) > _APART:
            ends[run], directions[run, slot] = End.EDGE, spreads[run]
    return replace(runs, ends=ends, directions=directions)


def _uninflated(state: SearchState) -> tuple[Node, Submodel] | None:
    """The limit without extra zeros, if the model is zero-inflated with terms."""
    slot = state.node.layout.slots.get(ZERO, slice(0, 0))
    if slot.stop - slot.start < 2:
        return None
    return next(
        ((own, sub) for own, sub in state.submodels if sub.limit and ZERO not in own.layout.slots), None
    )


def _has_spread_terms(layout: Layout) -> bool:
    return layout.kernel.discrete and layout.family.spread in layout.roles


def _has_second_shape(layout: Layout) -> bool:
    return bool(set(layout.family.free) - {LOCATION, ZERO, layout.family.spread})


def _has_slow_tails(state: SearchState) -> bool:
    """With a second shape each mass is a sum, so a censored row's tail is a sum of sums, which at extreme
    spreads takes seconds. Such a model starts from the maxima of the simpler ones inside it instead."""
    return state.likelihood.setting.censored and _has_second_shape(state.node.layout)


def _has_few_rows(state: SearchState) -> bool:
    return len(state.likelihood.sample(0)) <= _FEW_ROWS


def _is_weak(gain: Floats, slot: slice) -> Flags:
    """Whether the coefficients in `slot` gain so little that a maximum on a few rows could do better."""
    return gain < _WEAK_GAIN + slot.stop - slot.start


def _with(vector: Floats, slot: slice, coefficients: Floats) -> Floats:
    """A copy of `vector` for each row of `coefficients`, which takes the `slot`."""
    vectors = np.tile(vector, (len(coefficients), 1))
    vectors[:, slot] = coefficients
    return vectors


def _with_moderate_shapes(layout: Layout, vectors: Floats) -> Floats:
    vectors = vectors.copy()
    for name in set(layout.family.free) - {LOCATION, *layout.roles}:
        vectors[..., layout.slots[name]] = vectors[..., layout.slots[name]].clip(-_MODERATE, _MODERATE)
    return vectors


def _tilted(rows: Observations, role: str, step: Floats, noise: Floats) -> Floats:
    """Ramps that rise on about as many rows as the `step` does, along directions near its own."""
    design, slope = rows.designs[role].take(rows.row_weights > 0), np.linalg.norm(step[1:])
    if not slope > _MODERATE:
        return noise[:0]
    share = np.clip(np.mean(design.times(step[None]) > 0), 1 / len(design), 1 - 1 / len(design))
    ramps = step / slope + noise * np.resize(_TILTS, len(noise))[:, None]
    ramps *= np.repeat(_TILTED_SLOPES, _MOVES)[:, None]
    ramps[:, 0] = 0.0
    ramps[:, 0] = noise[:, 0] - np.quantile(design.times(ramps), 1 - share, axis=1)
    return ramps


def _values(state: SearchState, name: str, vector: Floats, problem: int, coefficients: Floats) -> Floats:
    layout = state.node.layout
    vectors = _with(vector, layout.slots[name], coefficients)
    return state.likelihood.values(layout, vectors, np.full(len(vectors), problem))


def _steps(
    state: SearchState, name: str, problem: int, value_of: Callable[[Floats], Floats], least: float = -np.inf
) -> Floats:
    """Coefficients that make predictor `name` a step or a ramp: the likeliest few above `least`."""
    likelihood, layout, free = state.likelihood, state.node.layout, state.free(problem)
    rows, slot = likelihood.sample(problem), layout.slots[name]
    design, columns = rows.designs[layout.roles[name]], np.flatnonzero(free[slot])[1 : _MOST_COLUMNS + 1]
    if not len(columns):
        return np.empty((0, design.width))
    mixes = _directions(len(columns), oblique=len(rows) <= _FEW_ROWS)
    directions = np.zeros((len(mixes), design.width))
    directions[:, columns] = mixes
    along = design.times(directions)
    crossings, slopes = _shapes(rows, along, _ZERO_RAMPS if name == ZERO else _SPREAD_RAMPS)
    steps = slopes[:, :, None] * directions
    steps[:, :, 0] = -crossings * slopes
    valid, values = np.isfinite(steps).all(axis=2), np.full(steps.shape[:2], np.nan)
    if valid.any():
        values[valid] = value_of(steps[valid])
    # For each shape, keep the likeliest directions that are not alike.
    alike, chosen = np.atleast_2d(np.corrcoef(along)) > _ALIKE, np.zeros_like(valid)
    for own, kept in zip(values, chosen, strict=True):
        for place in np.argsort(-own).tolist():
            kept[place] = own[place] > least and not (alike[place] & kept).any()
            if kept.sum() == _BEST_OF_EACH:
                break
    return steps[chosen]


def _oblique_ramps(state: SearchState, problem: int) -> Floats:
    """Coefficients of the `zero` terms that rise on the last few rows along mixtures of the columns."""
    rows, slot = state.likelihood.sample(problem), state.node.layout.slots[ZERO]
    design, columns = rows.designs["zero"], np.flatnonzero(state.free(problem)[slot])[1:]
    count = min(_OBLIQUE // 2, _OBLIQUE_CELLS // len(rows)) if len(columns) > 1 else 0
    directions = np.zeros((count, design.width))
    if count:
        directions[:, columns] = normal_draws(count, len(columns))
        along = design.times(directions)
        crossings, slopes = (
            np.quantile(along, 1 - _LAST_ROWS / len(rows), axis=1),
            _OBLIQUE_SLOPE / along.std(axis=1),
        )
        directions *= slopes[:, None]
        directions[:, 0] = -crossings * slopes
    return directions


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
        signs, sizes = np.split(normal_draws(_OBLIQUE, columns), 2)
        directions = np.vstack([directions, signs * np.exp(0.7 * sizes)])
    return np.vstack([directions, -directions])
