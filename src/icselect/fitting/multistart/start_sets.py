"""From likelihoods to the solver: the starts of several families, as one batch that shares each pass."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from icselect.arrays import Flags, Floats, Ints
from icselect.arrowhead import SQUARE, Square
from icselect.families.kernels.kernel import LOCATION
from icselect.fitting.likelihood.layout import Layout
from icselect.fitting.likelihood.protocol import Likelihood
from icselect.fitting.likelihood.sums import SumsRequest
from icselect.fitting.newton.runs import Ridges, Runs, Starts
from icselect.fitting.newton.solver import maximize
from icselect.fitting.newton.tolerances import Tolerances

_LONGEST_SHAPE_STEP = 3.0  # in a predictor other than the location: a factor of 20 on a log link
# The most that truncation may subtract from a log-likelihood: in all, and for each observation.
_MOST_SUBTRACTED, _MOST_SUBTRACTED_EACH = 1e8, 1e3
_FAR_BELOW = 10.0  # a count model is far below its lower bound at this many times that log-likelihood


@dataclass
class StartSet:
    """Runs to make for one family. Arrays lead with the runs."""

    layout: Layout
    points: Floats
    problems: Ints
    free: Flags  # (runs, size), or (size,) for all
    lower_bound: Floats | float = -np.inf
    racing: bool = True  # only the best run of each problem matters, so those that lag may be stopped
    fineness: float = 1.0  # the share of its usual unit by which the location is expected to move


def maximize_sets(
    likelihood: Likelihood,
    start_sets: Sequence[StartSet],
    decrement: float = 0.0,
    nested: Sequence[tuple[int, int]] = (),
    rough: float = 0.0,
    most_iterations: int = Tolerances.most_iterations,
) -> list[Runs]:
    """The end of every run, set by set.

    `decrement` may loosen the tolerance. In each pair of `nested`, the first set's model holds the second's.
    Runs end unverified at a decrement of `rough`, if one is given, or else after `most_iterations`.
    """
    shared = _sharing_requests(likelihood, start_sets)
    order = [index for indices in shared for index in indices]
    edges = np.cumsum([0] + [len(start_sets[index].points) for index in order]).tolist()
    places = {index: slice(*ends) for index, ends in zip(order, pairwise(edges), strict=True)}

    count, shape = likelihood.problems, (edges[-1], max(1, *(own.layout.size for own in start_sets)))
    starts = Starts(
        points=np.zeros(shape),
        free=np.zeros(shape, dtype=bool),
        unit=np.ones(shape),
        longest_step=np.full(shape, _LONGEST_SHAPE_STEP),
        lower_bound=np.empty(shape[0]),
        group=len(start_sets) * count + np.arange(shape[0]),  # one to itself, unless it races
        nested=[(a * count + problem, b * count + problem) for a, b in nested for problem in range(count)],
        may_be_unbounded=not start_sets[0].layout.kernel.discrete,
        storage=_common_storage(likelihood, start_sets),
    )
    problems = np.empty(shape[0], dtype=np.intp)
    # A pilot's ridge penalty, as the precision of a normal prior on each slope.
    prior = np.zeros(shape) if likelihood.ridge else None
    for index, runs in places.items():
        own = start_sets[index]
        layout = own.layout
        starts.points[runs, : layout.size], starts.free[runs, : layout.size] = own.points, own.free
        starts.lower_bound[runs], problems[runs] = own.lower_bound, own.problems
        if own.racing:
            starts.group[runs] = index * count + own.problems
        if LOCATION in layout.slots:
            starts.longest_step[runs, layout.slots[LOCATION]] = np.inf
            starts.unit[runs, layout.slots[LOCATION]] = likelihood.unit(layout.kernel) * own.fineness
        for name in layout.roles:
            slot = layout.slots[name]
            # A count's zero or dispersion predictor may tend to a step function, with huge coefficients.
            if layout.kernel.discrete:
                starts.longest_step[runs, slot] = np.inf
            if prior is not None:
                slopes = runs, slice(slot.start + 1, slot.stop)
                prior[slopes] = likelihood.ridge / starts.unit[slopes] ** 2

    # A bent step is worse on a ridge of another shape, which is worth risking only where a step is costly.
    if likelihood.designs:
        starts.ridges = _ridges(start_sets, places, starts.free)

    # Sets that share a request are evaluated under the first one's layout, for the predictors that move.
    cuts = np.array([places[indices[0]].start for indices in shared] + [shape[0]])
    models = []
    for indices, (first, last) in zip(shared, pairwise(cuts), strict=True):
        layout, moving = start_sets[indices[0]].layout, list(np.any(starts.free[first:last], axis=0))
        models.append((layout, tuple(name for name, slot in layout.slots.items() if any(moving[slot]))))
    far = None
    if start_sets[0].layout.kernel.discrete and starts.storage is SQUARE:  # the log links every two levels
        far = _FAR_BELOW * (np.abs(starts.lower_bound) + likelihood.n)
    objective = _StartSetObjective(likelihood, problems, models, cuts, prior, far, starts.storage)
    tolerances = tolerances_for(likelihood, decrement)
    found = maximize(objective, starts, tolerances.roughly(rough, most_iterations) if rough else tolerances)
    return [found.take(places[index], slice(own.layout.size)) for index, own in enumerate(start_sets)]


def _ridges(start_sets: Sequence[StartSet], places: dict[int, slice], free: Flags) -> Ridges | None:
    """On the way to a limit, the location moves in proportion to a power of the scale."""
    bent = [index for index in places if start_sets[index].layout.kernel.ridge_rates]
    if not bent:
        return None
    ridges = Ridges(np.zeros(free.shape, dtype=bool), np.zeros(free.shape))
    for index in bent:
        layout, runs = start_sets[index].layout, places[index]
        ridges.bending[runs, layout.slots[LOCATION]] = True
        for name, rate in layout.kernel.ridge_rates.items():
            ridges.rates[runs, layout.slots[name].start] = rate
    return Ridges(ridges.bending & free, ridges.rates * free)


def tolerances_for(likelihood: Likelihood, decrement: float = 0.0) -> Tolerances:
    """Tolerances whose last step moves a typical coefficient by at most 3e-6, or on very many rows 3e-5."""
    n, noise = likelihood.n, likelihood.noise
    if likelihood.ridge:  # a subsample's maximum is itself further off than a decrement of 1
        return Tolerances(n, decrement=max(1e-3, decrement), last_step=1.0, noise=noise)
    return Tolerances(
        n,
        decrement=max(min(1e-11 * n, 1e-3), 1e-10, noise / 100, decrement),
        last_step=max(min(1e-15 * n**2, 1e-3), noise / 10),
        noise=noise,
        # The Hessian gives the standard errors, and a rare level's settles later than the value.
        steady_hessian=bool(likelihood.designs),
    )


def _common_storage(likelihood: Likelihood, start_sets: Sequence[StartSet]) -> Square:
    first, *rest = (likelihood.storage(own.layout) for own in start_sets)
    return first if all(own is first or np.array_equal(own.axes, first.axes) for own in rest) else SQUARE


def _sharing_requests(likelihood: Likelihood, start_sets: Sequence[StartSet]) -> list[list[int]]:
    """The sets that are evaluated together: where the cost is in the calls, those on one kernel."""
    if not likelihood.is_cheap(start_sets[0].layout.kernel):
        return [[index] for index in range(len(start_sets))]
    shared: dict[object, list[int]] = {}
    for index, own in enumerate(start_sets):
        kernel = own.layout.kernel
        # Count kernels take short cuts where a shape is fixed, which a mixed batch would lose.
        key = index if kernel.discrete else (id(kernel), *own.layout.roles.items())
        shared.setdefault(key, []).append(index)
    return list(shared.values())


@dataclass(frozen=True)
class _StartSetObjective:
    likelihood: Likelihood
    problems: Ints  # of each run
    models: Sequence[tuple[Layout, tuple[str, ...]]]  # for each request, with the predictors that move
    cuts: Ints  # the first run of each request, and the number of runs
    prior: Floats | None  # the precision of each run's normal prior on each coordinate
    far: Floats | None  # for each run, the size of log-likelihood beyond which it climbs on the log scale
    storage: Square

    def __call__(self, points: Floats, numbers: Ints) -> tuple[Floats, Floats, Floats]:
        problems, cuts = self.problems[numbers], numbers.searchsorted(self.cuts).tolist()
        places, requests = [], []
        for (layout, free), (start, stop) in zip(self.models, pairwise(cuts), strict=True):
            if stop > start:
                places.append(runs := slice(start, stop))
                requests.append(
                    SumsRequest(
                        layout, free, points[runs, : layout.size], problems[runs], storage=self.storage
                    )
                )

        totals, (count, size) = self.likelihood.totals(requests), points.shape
        value, subtracted = np.empty(count), np.empty(count)
        gradient, hessian = np.zeros((count, size)), np.zeros((count, *self.storage.shape(size)))
        for runs, sums in zip(places, totals, strict=True):
            height, own = sums.hessian.shape[1:]
            value[runs], subtracted[runs] = sums.value, sums.subtracted
            gradient[runs, :own], hessian[runs, :height, :own] = sums.gradient, sums.hessian
        if self.prior is not None:
            pull = self.prior[numbers] * points
            value -= 0.5 * (pull * points).sum(axis=1)
            gradient -= pull
            self.storage.add_to_diagonal(hessian, -self.prior[numbers])
        # Where the window's probability is astronomically small, subtracting its log leaves only rounding.
        value[np.abs(subtracted) > _MOST_SUBTRACTED + _MOST_SUBTRACTED_EACH * self.likelihood.n] = np.nan
        if self.far is not None and len(low := np.flatnonzero(value < -self.far[numbers])):
            value[low], gradient[low], hessian[low] = _on_log_scale(
                value[low], gradient[low], hessian[low], self.far[numbers[low]]
            )
        return value, gradient, hessian


def _on_log_scale(
    value: Floats, gradient: Floats, hessian: Floats, far: Floats
) -> tuple[Floats, Floats, Floats]:
    """−far × (1 + log(−value / far)), which continues a value below −far smoothly, with its derivatives.

    Down there a few rows' terms are exponentials, on which Newton's method gains only a factor of e a step.
    """
    relative = gradient / -value[:, None]
    bend = hessian / -value[:, None, None] + relative[:, :, None] * relative[:, None, :]
    return -far * (1 + np.log(-value / far)), far[:, None] * relative, far[:, None, None] * bend
