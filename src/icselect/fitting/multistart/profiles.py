"""Parameters that Newton's method cannot move: the place of a kink, and an integer.

A *kink* is an endpoint of the support, or a cusp of the density. Each is held at candidate values while the
solver fits the rest: a profile likelihood.
"""

from dataclasses import replace

import numpy as np

from icselect.arrays import Floats, Ints
from icselect.families.kernels.kernel import BLUR, LOCATION
from icselect.fitting.likelihood.kink_places import NEAR
from icselect.fitting.likelihood.protocol import Likelihood
from icselect.fitting.likelihood.sums import SumsRequest
from icselect.fitting.multistart.start_sets import StartSet, maximize_sets
from icselect.fitting.newton.runs import End, Runs

_GRID = 24  # places in the first scan
_FAR_BEHIND = 60.0  # a limit that trails by this much stays behind in any resample
_BEHIND = 15.0  # and one that trails by this much need not be polished
_GRID_LOSS = 0.1  # what a coarse grid can cost, for each observation
# How far a start may trail the others while its shape is held: in all, and for each observation.
_HELD_LOSS, _HELD_LOSS_EACH = 5.0, 0.005
# The blur is the width over which a kink is smoothed: at first, and as a share of the stage before.
_FIRST_BLUR, _BLUR_RATIO = 0.3, 0.05
_LAST_BLUR_LOSS = 1e-5  # the blur is sharpened until it costs about this much
_BLUR_DECREMENT = 0.03  # ends a stage, as a share of its blur
# A cusp whose blur spans so many rows for each coefficient is smooth, and this decrement ends the stage.
_ROWS_IN_BLUR, _SMOOTH_DECREMENT = 5, 0.1
_SHIFT_SHARE = 0.02  # or this share of n × blur², the order of what the next stage has to climb anyway
_INSIDE_SUPPORT = 0.2  # standard deviations between a smoothed endpoint's start and the nearest value
# Further starts for an endpoint: the fewest that are worth making, the most, and their number times the rows.
_LEAST_TILTS, _MOST_TILTS, _TILTED_ROWS = 8, 24, 16_000
_TILT_GAIN = 5.0  # the most that they are expected to gain
_NUDGE = 1e-7  # moves the location off a kink, to where it has a derivative


def round_integer(likelihood: Likelihood, starts: StartSet, runs: Runs, retry: bool = True) -> Runs:
    """Each run again, at the integers on either side of its end and at the least possible one.

    A number of trials can have a second maximum there, at the largest count.
    """
    layout, parameter = starts.layout, starts.layout.integer
    if parameter is None:
        return runs
    place, count = layout.slots[str(parameter.predictor)].start, len(runs.points)
    least = np.array([likelihood.sample(own).y.max(initial=1.0) for own in range(likelihood.problems)])
    least, below = least[starts.problems], np.floor(parameter.link.to_parameter(runs.points[:, place]))
    # Four starts for each run: its end rounded down, up and to the least integer, and its start at the least.
    points = np.concatenate([runs.points, runs.points, runs.points, starts.points])
    points[:, place] = parameter.link.to_predictor(np.concatenate([below, below + 1, least, least]))
    origins = np.tile(np.arange(count), 4)
    free = np.broadcast_to(starts.free, runs.points.shape)[origins]
    free[:, place] = False
    again = StartSet(layout, points, starts.problems[origins], free)
    best = maximize_sets(likelihood, [again])[0].best(origins, count)
    if retry and np.any((best.values > runs.values + 1e-3) & (runs.ends > End.FLAT)):
        # That run had stuck short of its maximum, so the number is set free once more.
        freed = replace(starts, points=best.points)
        further = round_integer(likelihood, freed, maximize_sets(likelihood, [freed])[0], retry=False)
        return further.best(np.arange(count), count, best)
    return best


def fit_kink(
    likelihood: Likelihood,
    starts: StartSet,
    pruning_bound: Floats | float = -np.inf,
    find_slopes: bool = True,
) -> tuple[Runs, Ints]:
    """Maxima of a kinked family, at least one for each problem of `starts`, and the problem of each.

    The search is cut short where the family is plainly far below its problem's `pruning_bound`.
    """
    slot = starts.layout.slots[LOCATION]
    free, bound = (
        np.broadcast_to(starts.free, starts.points.shape),
        np.full(len(starts.points), starts.lower_bound),
    )
    starts = replace(starts, free=free, lower_bound=bound)
    if not starts.free[:, slot.start].any():
        return maximize_sets(likelihood, [starts])[0], starts.problems
    least = np.full(likelihood.problems, -_FAR_BEHIND) + pruning_bound
    fallback = None
    if find_slopes and slot.stop - slot.start > 1:
        fallback = starts.points[0]
        starts, in_contention = _find_slopes(likelihood, starts, least)
        if not in_contention:  # any point of the family will do
            starts.free[:, slot] = False
            return maximize_sets(likelihood, [starts])[0], starts.problems
    hopeless = least - _GRID_LOSS * likelihood.n
    best = _scan(likelihood, starts, hopeless, fallback)
    if likelihood.setting.censored and np.any(best.values > hopeless[starts.problems]):
        best = _between_places(likelihood, starts, best)
    return best, starts.problems


def tilt_endpoint(likelihood: Likelihood, starts: StartSet, best: Runs, rivals: Floats) -> Runs:
    """The `best` run of one problem, or a better one whose endpoint rests on other rows.

    Under truncation the likelihood is convex in the slopes, so any corner of the rows' hull can be a maximum.
    They differ by what a few rows contribute, which matters only if the limit is near its `rivals`.
    """
    layout, setting = starts.layout, likelihood.setting
    slot, count = layout.slots[LOCATION], min(_MOST_TILTS, int(_TILTED_ROWS / likelihood.n))
    convex = layout.kernel.kink != "anywhere" and (setting.truncated_below or setting.truncated_above)
    few = (
        likelihood.problems == 1
        and count >= _LEAST_TILTS
        and slot.stop - slot.start > 1
        and starts.free.ndim == 1
    )
    if not (convex and few and best.values[0] > rivals[0] - _TILT_GAIN):
        return best
    points, slopes = best.points.repeat(count, axis=0), slice(slot.start + 1, slot.stop)
    directions = np.random.default_rng(0).standard_normal(points[:, slopes].shape)
    sizes = likelihood.sketches(layout.kernel)[0].sd * np.geomspace(0.1, 30.0, count)
    points[:, slopes] += directions * (sizes / np.linalg.norm(directions, axis=1))[:, None]
    only = np.zeros(count, dtype=np.intp)
    tilted = StartSet(layout, points, only, np.tile(starts.free, (count, 1)), np.full(count, -np.inf))
    # A wide blur would merge these starts.
    tilted, ahead = _find_slopes(likelihood, tilted, best.values + _BEHIND - _FAR_BEHIND, first_stage=2)
    if not ahead:
        return best
    runs, problems = fit_kink(likelihood, tilted, find_slopes=False)
    return runs.best(problems, 1, best)


def _find_slopes(
    likelihood: Likelihood, starts: StartSet, least: Floats, first_stage: int = 0
) -> tuple[StartSet, bool]:
    """Follow the maximum of a rounded kink as it sharpens: an interior-point method.

    The second result is false if it stopped early, as no problem can reach its `least` value.
    """
    layout, points = starts.layout, starts.points.copy()
    intercept, blur = layout.slots[LOCATION].start, layout.slots[BLUR].start
    if layout.kernel.kink != "anywhere":  # begin well inside the support
        side = -1 if layout.kernel.kink == "lowest" else 1
        places = likelihood.kink_places(layout, points, starts.problems)
        endpoints = np.array([own[0 if side < 0 else -1] for own in places])
        points[:, intercept] = endpoints + _INSIDE_SUPPORT * side * likelihood.sketches(layout.kernel)[0].sd
    shapes = [layout.slots[name].start for restart in layout.family.restarts for name in restart]
    stages = np.log(_LAST_BLUR_LOSS / likelihood.n) / np.log(_BLUR_RATIO)
    for stage in range(first_stage, int(np.ceil(stages))):
        width = _FIRST_BLUR * _BLUR_RATIO**stage
        points[:, blur], free = width, starts.free.copy()
        # Starts that differ in a shape would merge while the kink is round, so at first that shape is held.
        free[:, shapes] &= stage > 1
        # Rounding costs each row about the log barrier's value at the width, or less.
        cost = width * (2 - np.log(width)) * (1 if layout.kernel.kink == "anywhere" else 2)
        lower_bound = least[starts.problems] - likelihood.n * cost
        if stage > 1:  # the value is now good enough to tell a resample whether the limit matters
            lower_bound += _FAR_BEHIND - _BEHIND
        rounded = StartSet(layout, points, starts.problems, free, lower_bound, racing=False)
        rounded.fineness = width if stage > first_stage else 1.0
        # Near a kink, the decrement is of the order of the blur however far off the maximum is.
        smooth = layout.kernel.kink == "anywhere" and width * likelihood.n > _ROWS_IN_BLUR * layout.size
        rough = max(_BLUR_DECREMENT * width, 1e-7)
        if smooth:
            rough = max(_SMOOTH_DECREMENT, _SHIFT_SHARE * likelihood.n * width**2)
        runs = maximize_sets(likelihood, [rounded], rough=rough)[0]
        points, in_contention = runs.points, not np.all(runs.values < lower_bound)
        if stage > 0:  # from here on, sharpening costs all the runs of a problem about the same
            margin = width * likelihood.n + 1e-3 if stage > 1 else _HELD_LOSS + _HELD_LOSS_EACH * likelihood.n
            if layout.kernel.kink != "anywhere":  # but the pull on an endpoint costs a steep tilt more
                margin += likelihood.n * cost
            kept = _leaders(runs.values, starts.problems, margin)
            if stage == 1 and in_contention and layout.kernel.kink == "anywhere":
                in_contention = _may_catch_up(likelihood, rounded, runs, kept, shapes, least - margin)
            points = points[kept]
            starts = StartSet(
                layout, points, starts.problems[kept], starts.free[kept], np.take(starts.lower_bound, kept)
            )
        if stage > 0 and not in_contention:
            break
    points[:, blur] = 0.0
    return replace(starts, points=points), in_contention


def _may_catch_up(
    likelihood: Likelihood, starts: StartSet, runs: Runs, kept: Ints, shapes: list[int], least: Floats
) -> bool:
    """Whether a sharp cusp can matter, judging by the `kept` ones of these runs with a rounded one.

    By duality, the sharp maximum exceeds the rounded one by at most twice what the rounding costs there.
    """
    points, problems = runs.points[kept], starts.problems[kept]
    grid = starts.points[:, shapes]
    if np.any((points[:, shapes] == grid.min(axis=0)) | (points[:, shapes] == grid.max(axis=0))):
        return True  # beyond the grid of the shapes that were held, there may be any gain
    points[:, starts.layout.slots[BLUR]] = 0.0
    highest = 2 * likelihood.values(starts.layout, points, problems) - runs.values[kept]
    return not np.all(highest < least[problems] + _FAR_BEHIND - _BEHIND)


def _leaders(values: Floats, problems: Ints, margin: float) -> Ints:
    """The runs within `margin` of their problem's best, and only one of those that reach one value."""
    highest = np.full(problems.max() + 1, -np.inf)
    np.maximum.at(highest, problems, values)
    kept = np.flatnonzero(values >= highest[problems] - margin)
    alike = np.column_stack([problems[kept], np.round(values[kept], 5)])
    return kept[np.sort(np.unique(alike, axis=0, return_index=True)[1])]


def _scan(
    likelihood: Likelihood, starts: StartSet, hopeless: Floats, fallback: Floats | None, zooms: int = 6
) -> Runs:
    """Try the kink at a grid of the observed values, then ever more finely about the best.

    Shapes that suit one place can be far off for another, which then takes those of the `fallback`.
    """
    layout, count = starts.layout, len(starts.points)
    slot = layout.slots[LOCATION]
    candidates = likelihood.kink_places(layout, starts.points, starts.problems)
    free = starts.free.copy()
    free[:, slot] = False
    tried: list[dict[int, float]] = [{} for _ in candidates]
    points, lower_bound, best = starts.points, np.asarray(starts.lower_bound), None
    while True:
        picks = [_next_ranks(len(places), seen) for places, seen in zip(candidates, tried, strict=True)]
        origins = np.repeat(np.arange(count), [len(ranks) for ranks in picks])
        if not len(origins) and best is not None:
            if (
                likelihood.partitioned_rows is None
                or not zooms
                or not _moved_far(candidates, starts.points, best, slot.start)
            ):
                return best
            # A partitioned table gives every place only near the start, so look again from the best.
            closer = _scan(likelihood, replace(starts, points=best.points), hopeless, fallback, zooms - 1)
            return closer.best(np.arange(count), count, best)
        trials = points[origins]
        trials[:, slot.start] = np.concatenate(
            [own[ranks] for own, ranks in zip(candidates, picks, strict=True)]
        )
        if fallback is not None and len(origins) > count:
            others = np.where(free[origins], fallback, trials)
            own, other = (
                likelihood.values(layout, each, starts.problems[origins]) for each in (trials, others)
            )
            trials = np.where((other > own)[:, None], others, trials)
        batch = StartSet(layout, trials, starts.problems[origins], free[origins], lower_bound[origins])
        runs = maximize_sets(likelihood, [batch])[0]
        for run, rank, value in zip(origins, np.concatenate(picks), runs.values, strict=True):
            tried[run][rank] = value
        best = runs.best(origins, count, best)
        if np.all(np.isfinite(best.values) & (best.values < hopeless[starts.problems])):
            return best
        # A run that drifted off to an edge is no place for the next to start.
        points = np.where(best.ends[:, None] == End.MAXIMUM, best.points, starts.points)
        lower_bound = np.maximum(lower_bound, best.values)


def _moved_far(candidates: list[Floats], origins: Floats, best: Runs, intercept: int) -> bool:
    """Whether any kink has passed over half of the `NEAR` places that were listed beside its start."""
    ends = np.column_stack([origins[:, intercept], best.points[:, intercept]])
    return any(np.ptp(own.searchsorted(pair)) > NEAR // 2 for own, pair in zip(candidates, ends, strict=True))


def _next_ranks(count: int, tried: dict[int, float]) -> Ints:
    """Untried candidates: at first a grid of all, then grids on either side of the three best."""
    if count == 1:
        return np.arange(1 - len(tried))
    if not tried:
        return np.unique(np.linspace(0, count - 1, min(count, _GRID)).round().astype(np.intp))
    ranks = sorted(tried)
    leaders = sorted(range(len(ranks)), key=lambda place: -tried[ranks[place]])[:3]
    fresh: set[int] = set()
    for place in leaders:
        low, high = ranks[max(place - 1, 0)], ranks[min(place + 1, len(ranks) - 1)]
        if tried[ranks[place]] < max(tried[low], tried[high]) - _BEHIND:
            continue  # on a steep slope, which its higher neighbour's grid covers
        fresh.update(range(low, high, max(1, (high - low) // 8)))
    return np.array(sorted(fresh - set(tried)), dtype=np.intp)


def _between_places(likelihood: Likelihood, starts: StartSet, best: Runs) -> Runs:
    """With bands or censoring the maximum can lie between observed values, where the solver works."""
    layout, count = starts.layout, len(best.points)
    intercept = layout.slots[LOCATION].start
    # Four trials for each run: just below and above its kink, then beyond the places on either side.
    origins, sides = np.arange(count).repeat(4), np.tile([-1.0, 1.0], 2 * count)
    points = best.points[origins]
    # Beyond the truncation every place is as good, so the best may be far from the first that matters.
    for run, places in enumerate(likelihood.kink_places(layout, best.points, starts.problems)):
        rank = places.searchsorted(best.points[run, intercept] - 1e-9) + np.array([-1, 1])
        points[4 * run + 2 : 4 * run + 4, intercept] = places.take(rank, mode="clip")
    points[:, intercept] += _NUDGE * sides
    request = SumsRequest(layout, (LOCATION,), points, starts.problems[origins], order=1)
    (beside,) = likelihood.totals([request])
    as_good = (np.arange(4 * count) % 4 < 2) | (beside.value > best.values[origins] - 1e-3)
    rising = as_good & np.isfinite(beside.value) & (beside.gradient[:, intercept] * sides > 1e-7)
    if not rising.any():
        return best
    origins, free = origins[rising], starts.free[origins[rising]]
    free[:, intercept + 1 : layout.slots[LOCATION].stop] = False
    batch = StartSet(layout, points[rising], starts.problems[origins], free, best.values[origins])
    runs = maximize_sets(likelihood, [batch])[0]
    # One that ran into the next kink has still found a point of this family, as good as it could be made.
    runs.ends[runs.ends == End.STALLED] = End.MAXIMUM
    return runs.best(origins, count, best)
