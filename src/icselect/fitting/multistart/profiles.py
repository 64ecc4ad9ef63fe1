"""Parameters that Newton's method cannot move: the place of a kink, and a whole number.

Each is held at candidate values while the solver fits the rest.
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

_GRID = 24
_FAR_BEHIND = 60.0


def round_integer(likelihood: Likelihood, attempt: StartSet, runs: Runs, retry: bool = True) -> Runs:
    """Each run again, at the whole numbers on either side of its end and at the least possible one.

    A number of trials can have a second maximum there, at the largest count.
    """
    layout, parameter = attempt.layout, attempt.layout.integer
    if parameter is None:
        return runs
    place, count = layout.slots[str(parameter.predictor)].start, len(runs.points)
    least = np.array([likelihood.sample(own).y.max(initial=1.0) for own in range(likelihood.problems)])
    least, below = least[attempt.problems], np.floor(parameter.link.to_parameter(runs.points[:, place]))
    points = np.concatenate([runs.points, runs.points, runs.points, attempt.points])
    points[:, place] = parameter.link.to_predictor(np.concatenate([below, below + 1, least, least]))
    origins = np.tile(np.arange(count), 4)
    held = np.broadcast_to(attempt.free, runs.points.shape)[origins]
    held[:, place] = False
    again = StartSet(layout, points, attempt.problems[origins], held, np.full(len(points), -np.inf))
    best = maximize_sets(likelihood, [again])[0].best(origins, count)
    if retry and np.any((best.values > runs.values + 1e-3) & (runs.ends > End.FLAT)):
        # That run had stuck short of its maximum, so the number is set free once more.
        freed = replace(attempt, points=best.points)
        further = round_integer(likelihood, freed, maximize_sets(likelihood, [freed])[0], retry=False)
        return further.best(np.arange(count), count, best)
    return best


def fit_kink(
    likelihood: Likelihood, attempt: StartSet, bar: Floats, find_slopes: bool = True
) -> tuple[Runs, Ints]:
    """Maxima of a kinked family, at least one for each problem of `attempt`, and the problem of each.

    The search is cut short where it is plain that the family is far below `bar`, which is given by problem.
    """
    slot = attempt.layout.slots[LOCATION]
    attempt = replace(attempt, free=np.broadcast_to(attempt.free, attempt.points.shape))
    if not attempt.free[:, slot.start].any():
        return maximize_sets(likelihood, [attempt])[0], attempt.problems
    hopeless = bar - (_FAR_BEHIND + likelihood.n / 10)  # a rounded kink or a coarse grid can cost that share
    if find_slopes and slot.stop - slot.start > 1:
        attempt = _find_slopes(likelihood, attempt, hopeless)
    best = _scan(likelihood, attempt, hopeless)
    if likelihood.setting.censored and np.any(best.values > hopeless[attempt.problems]):
        best = _release(likelihood, attempt, best)
    return best, attempt.problems


def _find_slopes(likelihood: Likelihood, attempt: StartSet, hopeless: Floats) -> StartSet:
    """Follow the maximum of a rounded kink as it sharpens: an interior-point method."""
    layout, points = attempt.layout, attempt.points.copy()
    intercept, blur = layout.slots[LOCATION].start, layout.slots[BLUR].start
    if layout.kernel.kink != "anywhere":  # begin well inside the wall
        side = -1 if layout.kernel.kink == "lowest" else 1
        places = likelihood.kink_places(layout, points, attempt.problems)
        walls = np.array([own[0 if side < 0 else -1] for own in places])
        points[:, intercept] = walls + 0.2 * side * likelihood.sketches(layout.kernel)[0].sd
    shapes = [layout.slots[name].start for restart in layout.family.restarts for name in restart]
    for stage, width in enumerate(0.3 * 0.05 ** np.arange(np.log(1e-5 / likelihood.n) / np.log(0.05))):
        points[:, blur], free = width, attempt.free.copy()
        # Starts that differ in a shape would merge while the kink is round, so at first that shape is held.
        free[:, shapes] &= stage > 1
        floor = hopeless[attempt.problems] - 2 * width * likelihood.n  # less what the rounding can cost
        rounded = StartSet(layout, points, attempt.problems, free, floor, rivals=False)
        runs = maximize_sets(likelihood, [rounded], tolerance=1e-6)[0]
        points = runs.points
        if stage > 0 and np.all(runs.values < hopeless[attempt.problems]):
            break
        if stage > 1:  # from here on, sharpening costs all the runs of a problem about the same
            leading = np.full(likelihood.problems, -np.inf)
            np.maximum.at(leading, attempt.problems, runs.values)
            kept = np.flatnonzero(runs.values >= leading[attempt.problems] - width * likelihood.n - 1e-3)
            alike = np.column_stack([attempt.problems[kept], np.round(runs.values[kept], 5)])
            kept = kept[np.sort(np.unique(alike, axis=0, return_index=True)[1])]
            points = points[kept]
            attempt = StartSet(
                layout, points, attempt.problems[kept], attempt.free[kept], attempt.floor[kept]
            )
    points[:, blur] = 0.0
    return replace(attempt, points=points)


def _scan(likelihood: Likelihood, attempt: StartSet, hopeless: Floats, zooms: int = 6) -> Runs:
    """Try the kink at a grid of the observed values, then ever more finely about the best."""
    layout, count = attempt.layout, len(attempt.points)
    slot = layout.slots[LOCATION]
    candidates = likelihood.kink_places(layout, attempt.points, attempt.problems)
    held = attempt.free.copy()
    held[:, slot] = False
    tried: list[dict[int, float]] = [{} for _ in candidates]
    points, floor, best = attempt.points, attempt.floor, None
    while True:
        picks = [_next_ranks(len(places), seen) for places, seen in zip(candidates, tried, strict=True)]
        starts = np.repeat(np.arange(count), [len(ranks) for ranks in picks])
        if not len(starts) and best is not None:
            if (
                likelihood.partitioned_rows is None
                or not zooms
                or not _far(candidates, attempt.points, best, slot.start)
            ):
                return best
            # A partitioned table gives every place only near the start, so look again from the best.
            closer = _scan(likelihood, replace(attempt, points=best.points), hopeless, zooms - 1)
            return closer.best(np.arange(count), count, best)
        trials = points[starts]
        trials[:, slot.start] = np.concatenate(
            [own[ranks] for own, ranks in zip(candidates, picks, strict=True)]
        )
        batch = StartSet(layout, trials, attempt.problems[starts], held[starts], floor[starts])
        runs = maximize_sets(likelihood, [batch])[0]
        for start, rank, value in zip(starts, np.concatenate(picks), runs.values, strict=True):
            tried[start][rank] = value
        best = runs.best(starts, count, best)
        if np.all(np.isfinite(best.values) & (best.values < hopeless[attempt.problems])):
            return best
        # A run that drifted off to an edge is no place for the next to start.
        points = np.where(best.ends[:, None] == End.MAXIMUM, best.points, attempt.points)
        floor = np.maximum(floor, best.values)


def _far(candidates: list[Floats], starts: Floats, best: Runs, intercept: int) -> bool:
    ends = np.column_stack([starts[:, intercept], best.points[:, intercept]])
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
        fresh.update(range(low, high, max(1, (high - low) // 8)))
    return np.array(sorted(fresh - set(tried)), dtype=np.intp)


def _release(likelihood: Likelihood, attempt: StartSet, best: Runs) -> Runs:
    """With bands or censoring the maximum can lie between observed values, where the solver works."""
    layout, count = attempt.layout, len(best.points)
    intercept = layout.slots[LOCATION].start
    starts, sides = np.arange(count).repeat(4), np.tile([-1.0, 1.0], 2 * count)
    points = best.points[starts]
    # Beyond the truncation every place is as good, so the best may be far from the first that matters.
    for start, places in enumerate(likelihood.kink_places(layout, best.points, attempt.problems)):
        rank = places.searchsorted(best.points[start, intercept] - 1e-9) + np.array([-1, 1])
        points[4 * start + 2 : 4 * start + 4, intercept] = places.take(rank, mode="clip")
    points[:, intercept] += 1e-7 * sides
    beside = likelihood.totals([SumsRequest(layout, (LOCATION,), points, attempt.problems[starts], order=1)])[
        0
    ]
    as_good = (np.arange(4 * count) % 4 < 2) | (beside.value > best.values[starts] - 1e-3)
    rising = as_good & np.isfinite(beside.value) & (beside.gradient[:, intercept] * sides > 1e-7)
    if not rising.any():
        return best
    starts, free = starts[rising], attempt.free[starts[rising]]
    free[:, intercept + 1 : layout.slots[LOCATION].stop] = False
    batch = StartSet(layout, points[rising], attempt.problems[starts], free, best.values[starts])
    runs = maximize_sets(likelihood, [batch])[0]
    # One that ran into the next kink has still found a point of this family, as good as it could be made.
    runs.ends[runs.ends == End.STALLED] = End.MAXIMUM
    return runs.best(starts, count, best)
