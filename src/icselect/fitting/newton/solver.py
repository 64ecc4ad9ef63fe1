"""One safeguarded Newton solver, which advances a batch of runs in step.

Each step is Newton's, taken along the eigenvectors of the Hessian and clipped in each to a trust radius.
Stiff directions are thus corrected in full while a flat ridge is followed with care. A step that loses
ground gets a brief second chance, since on a curved ridge the next one usually wins it back.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from icselect.arrays import Flags, Floats, Ints
from icselect.fitting.newton.step import Quadratic

# From points (runs, P) and the runs' numbers to values, gradients and Hessians.
Objective = Callable[[Floats, Ints], tuple[Floats, Floats, Floats]]


class End:
    """How a run ended. The first three have reached a supremum. (NumPy is slow with an enum.)"""

    MAXIMUM = 0  # no gradient, negative curvature
    EDGE = 1  # the value has converged, while the point keeps moving
    FLAT = 2  # the value has converged, and some direction makes no difference
    BEHIND = 3  # stopped, as it cannot pass its floor
    STALLED = 4
    UNBOUNDED = 5
    INVALID = 6  # the likelihood is not finite at the start


@dataclass
class Starts:
    """Where runs begin, and how they may move. Arrays lead with the runs."""

    points: Floats
    free: Flags  # the coordinates that move
    unit: Floats  # a distance, in each coordinate, that changes the model appreciably
    reach: Floats  # the longest step in units, so that a shape cannot leap onto a plateau
    floor: Floats  # a value known from elsewhere: a run that cannot pass it need not finish
    density: bool  # a probability cannot be unbounded
    contest: Ints  # runs with the same number seek the same maximum, so each is a floor for the others
    nested: list[tuple[int, int]]  # pairs of contests, of which the second is a floor for the first


@dataclass(frozen=True)
class Stopping:
    """When a run has converged, in terms of its Newton decrement."""

    n: float  # the number of observations, which sizes the rounding
    tolerance: float
    last_step: float  # at a clear maximum, a step below this is taken without another look
    # The curvature before that step gives the standard errors, so see to it that the step will not change it.
    steady: bool


@dataclass
class Runs:
    points: Floats
    values: Floats
    hessians: Floats
    ends: Ints
    headings: Floats  # in units: where an edge lies, or which direction is flat

    def take(self, runs: Ints | slice) -> Runs:
        return Runs(
            self.points[runs], self.values[runs], self.hessians[runs], self.ends[runs], self.headings[runs]
        )

    def best(self, problems: Ints, count: int, earlier: Runs | None = None) -> Runs:
        """The best run for each of `count` problems, among these and one `earlier` run for each."""
        runs = self
        if earlier is not None:
            pairs = zip(vars(earlier).values(), vars(self).values(), strict=True)
            runs, problems = Runs(*map(np.concatenate, pairs)), np.concatenate([np.arange(count), problems])
        if len(problems) == count:
            return runs
        # Of runs that reach the same height, the one that verified it is preferred.
        merit = runs.values + _PREFERENCE[runs.ends]
        if count == 1:
            first = int(merit.argmax())
            return runs.take(slice(first, first + 1))
        order = np.lexsort((-merit, problems))
        return runs.take(order[problems[order].searchsorted(np.arange(count))])


_PREFERENCE = np.array([3e-6, 2e-6, 1e-6, 0, 0, 0, 0])
_FIRST_RADIUS = 2.0
_SETTLED = 1e-2  # a step this short, in units, is no drift
_NARROW = 1e8  # the curvature, per observation, of a density whose width is 1e-4 units
_SECOND_CHANCES = 2
_REVIEW_EVERY = 16
_MOST_ITERATIONS = 40 * _REVIEW_EVERY


def maximize(objective: Objective, starts: Starts, stopping: Stopping) -> Runs:
    """Climb from each start until its run ends, in one of the ways that `End` lists."""
    count, size = starts.points.shape
    runs = Runs(
        starts.points.copy(),
        np.full(count, -np.inf),
        np.zeros((count, size, size)),
        np.full(count, End.INVALID),
        np.zeros((count, size)),
    )
    climb = _Climb(starts, stopping)
    for iteration in range(1, _MOST_ITERATIONS + 1):
        model = climb.take_in(*objective(climb.trial, climb.number))
        ends = climb.judge(model, iteration)
        if ends is not None:
            climb.record(runs, model, ends)
            if (ends >= 0).all():
                break
        climb.advance(model)
        del model  # with a wide factor its matrices are as large as the data
        if ends is not None:
            climb.keep(ends < 0)
    return runs


class _Climb:
    """The state of the runs that are still going. Every array attribute leads with those runs."""

    def __init__(self, starts: Starts, stopping: Stopping) -> None:
        count, size = starts.points.shape
        self.n, self.stopping, self.density = stopping.n, stopping, starts.density
        self.number = np.arange(count)
        self.origin = self.trial = self.point = self.lately = starts.points
        self.free, self.unit, self.reach, self.floor = starts.free, starts.unit, starts.reach, starts.floor
        self.value = self.reviewed = self.while_wide = np.full(count, -np.inf)
        self.gradient, self.hessian = np.zeros((count, size)), np.zeros((count, size, size))
        self.radius, self.share = np.full(count, _FIRST_RADIUS), np.ones(count)  # of the step that is taken
        self.stride = self.expected = self.softest = self.last = np.zeros(count)
        self.chances = self.quiet = np.zeros(count, dtype=np.intp)
        self.trailing = self.improved = self.poor = np.zeros(count, dtype=bool)
        self.bending = self.corrected = self.rejected = np.zeros(count, dtype=bool)
        self.base, self.contest = starts.points, starts.contest
        self.rivalry = len(set(self.contest.tolist())) < count or bool(starts.nested)
        self.nested = starts.nested
        self.in_own_units = bool((self.unit[:, 0] != 1).any())
        self.rounding: Floats | float = 0.0
        self.leading = [np.full(self.contest.max() + 1, -np.inf)]  # by contest, not by run

    def keep(self, going: Flags) -> None:
        places = np.flatnonzero(going)
        for name, value in vars(self).items():
            if type(value) is np.ndarray:
                setattr(self, name, value.take(places, axis=0))

    def take_in(self, value: Floats, gradient: Floats, hessian: Floats) -> Quadratic:
        """The local model of where the next step starts."""
        earlier = self.hessian
        model = Quadratic(*self._receive(value, gradient, hessian), self.free)
        if self.stopping.steady:
            # Newton's method squares each relative change, so after one of 1% the next is negligible.
            before = -np.vecdot(model.newton, (earlier @ model.newton[:, :, None])[:, :, 0])
            changed = np.abs(before - model.decrement) > 0.01 * model.decrement
            self.bending = changed & (before != 0) & (model.decrement > 1e-15)
        return model

    def _receive(self, value: Floats, gradient: Floats, hessian: Floats) -> tuple[Floats, Floats]:
        """Accept, indulge or reject each trial, and return the derivatives where the next step starts."""
        if not self.free.all():
            np.copyto(gradient, 0.0, where=~self.free)
            np.copyto(hessian, 0.0, where=~(self.free[:, :, None] & self.free[:, None, :]))
        valid = np.isfinite(value + gradient.sum(axis=1) + hessian.sum(axis=(1, 2)))
        gain = value - self.value
        # The sum is rounded, and so is a location that is huge beside the spread, as with timestamps.
        if self.in_own_units:
            self.rounding = 4e-16 * np.abs(self.point).sum(axis=1) * np.sqrt(np.abs(self.hessian[:, 0, 0]))
        self.improved = better = valid & (gain >= -1e-13 * (np.abs(value) + self.n) - self.rounding)
        self.poor = gain < 0.5 * self.expected
        grown = np.where(self.poor, self.radius, np.maximum(self.radius, 2.5 * self.stride))
        if better.all():
            self.point = self.base = self.trial
            self.value, self.gradient, self.hessian, self.radius = value, gradient, hessian, grown
            self.chances, self.share = 0 * self.chances, np.minimum(4 * self.share, 1.0)
            self.rejected = ~better
            return gradient, hessian

        recovering = np.where(self.chances == 0, gain > -0.05 * self.n - self.expected, gain > self.last / 8)
        indulged = valid & ~better & recovering & (self.chances < _SECOND_CHANCES)
        onward = better | indulged
        self.last, self.chances = gain, np.where(indulged, self.chances + 1, 0)
        # A first failure is blamed on the soft directions. A second, or a wall, shortens the whole step.
        narrowed = ~onward & valid & ~self.rejected
        self.radius = np.where(better, grown, np.where(narrowed, self.stride / 4, self.radius))
        self.share = np.minimum(self.share * np.where(better, 4, np.where(indulged | narrowed, 1, 0.25)), 1.0)
        self.rejected = np.where(indulged, self.rejected, ~better)
        self.base = np.where(onward[:, None], self.trial, self.point)
        gradient = np.where(onward[:, None], gradient, self.gradient)
        hessian = np.where(onward[:, None, None], hessian, self.hessian)
        self.point = np.where(better[:, None], self.trial, self.point)
        self.value = np.where(better, value, self.value)
        self.gradient = np.where(better[:, None], gradient, self.gradient)
        self.hessian = np.where(better[:, None, None], hessian, self.hessian)
        return gradient, hessian

    def judge(self, model: Quadratic, iteration: int) -> Ints | None:
        """The end of each run, or −1 where it goes on; None where all go on."""
        decrement, softest, at_best = model.decrement, model.softest, self.chances == 0
        gap = self.floor - self.value
        if self.rivalry:
            np.maximum.at(self.leading[0], self.contest, self.value)
            for outer, inner in self.nested:
                self.leading[0][outer] = max(self.leading[0][outer], self.leading[0][inner])
            # Runs that tie with the leader go on, as one of them may be the one to verify it.
            gap = np.maximum(gap, self.leading[0][self.contest] - self.value - 1e-6)
        # Closing on a limit, the decrement equals the gap that is left. Were there a maximum above the limit,
        # higher by h, the decrement would exceed the gap by about √(h × gap) / 2; this allows h = 1e-5.
        # A much smaller decrement means a curved ridge, where it understates what is left and proves nothing.
        allowed = 0.02 * gap
        if decrement.min() < 0.05 and gap.max() > 0:
            closing = (decrement < 0.05) & ((decrement > 0.72 * gap) | (decrement < 1e-5))
            closing &= np.abs(model.newton / self.unit).max(axis=1) > 0.1
            allowed = np.where(closing, gap + np.sqrt(2.5e-6 * gap), allowed)
        trailing = (softest > 0) & (decrement < allowed) & (gap > 1e-7) & at_best
        behind = trailing & ((self.trailing & self.improved) | (decrement < 1e-3))
        self.trailing = trailing
        tolerance = self.stopping.tolerance + self.rounding**2
        small = (decrement < np.maximum(tolerance, 1e-8)) & at_best
        review = iteration % _REVIEW_EVERY == 0
        was_quiet, was_softest = self.quiet > 0, self.softest
        self.quiet = np.where(at_best, (self.quiet + 1) * (small & (softest > -1e-6)), self.quiet)
        self.softest = softest
        wide = np.abs(self.hessian[:, 0, 0]) * self.unit[:, 0] ** 2 < _NARROW * self.n  # the location leads
        self.while_wide = self.value if iteration == 1 else np.where(wide, self.value, self.while_wide)
        near = (decrement < np.maximum(tolerance, self.stopping.last_step)) & at_best
        if not (review or (small | near | behind).any()):
            return None

        travelled = np.abs(self.point - self.origin) / self.unit
        settled = np.all(np.abs(model.newton) < _SETTLED * self.unit * (1 + 0.1 * travelled), axis=1)
        # Beside a flat ridge the curvature along it is small but not nil, and halves or worse at each step.
        holding = self.improved & was_quiet & (np.abs(softest - was_softest) < 0.2 * softest)
        curved = (softest > 1e-4) | (holding & (softest > 1e-12))
        ends = np.full(len(gap), -1)
        ends[behind | (small & (gap > 1e-7) & (softest > -1e-6))] = End.BEHIND
        if self.quiet.max() >= 4:
            still = settled & ~self.bending
            ends = np.where((self.quiet >= 4) & at_best, np.where(still, End.FLAT, End.EDGE), ends)
        # A rare level that separates takes short steps too, but its curvature never stops fading.
        unsteady = np.where(self.quiet >= 6, End.EDGE, -1)
        ends = np.where(near & settled & curved, np.where(self.bending, unsteady, End.MAXIMUM), ends)
        if review:
            ends = np.where(ends < 0, self._review(travelled, gap, iteration), ends)
        if review or (ends >= 0).any():
            ends = np.where(self.value == -np.inf, End.INVALID, self._with_spikes(ends))
        return ends if (ends >= 0).any() else None

    def _with_spikes(self, ends: Ints) -> Ints:
        """Rounding stops a density that collapses to a spike. On the way to a kink the value levels off."""
        curvature = np.abs(self.hessian.diagonal(axis1=1, axis2=2))
        if (curvature[:, 0] * self.unit[:, 0] ** 2).max() < _NARROW * self.n:
            return ends
        at_maximum, risen = ends == End.MAXIMUM, self.value > np.maximum(self.while_wide, self.floor) + 3
        # A standard error below the spacing of floating-point numbers cannot be real.
        unreal = (curvature * (1e-14 * np.abs(self.point) + 1e-10 * self.unit) ** 2 > 1).any(axis=1)
        collapsed = np.where(at_maximum, unreal, risen & (unreal | (ends >= 0)))
        return np.where(collapsed & self.density, End.UNBOUNDED, ends)

    def _review(self, travelled: Floats, gap: Floats, iteration: int) -> Ints:
        """End the runs whose progress since the last review is too little to matter, or has no end."""
        progress, self.reviewed = self.value - self.reviewed, self.value
        spent = progress < max(2e-5, self.stopping.tolerance)
        # A long, curved ridge that has levelled out is an edge, though rounding hides its curvature.
        ends = np.where(spent, np.where(travelled.max(axis=1) > 5, End.EDGE, End.STALLED), -1)
        ends = np.where(20 * progress < gap, End.BEHIND, ends)
        escaped = np.any((travelled > 100) & np.isfinite(self.reach), axis=1) & (progress > 1)
        ends = np.where(escaped & self.density, End.UNBOUNDED, ends)
        return np.where((ends < 0) & (iteration == _MOST_ITERATIONS), End.STALLED, ends)

    def record(self, runs: Runs, model: Quadratic, ends: Ints) -> None:
        done = ends >= 0
        number, at_maximum = self.number[done], ends == End.MAXIMUM
        # At a verified maximum the last step is too short to need another pass over the rows.
        runs.points[number] = np.where(at_maximum[:, None], self.point + model.newton, self.point)[done]
        runs.values[number] = np.where(at_maximum, self.value + model.decrement / 2, self.value)[done]
        runs.hessians[number], runs.ends[number] = self.hessian[done], ends[done]
        for run in np.flatnonzero((ends == End.EDGE) | (ends == End.FLAT)).tolist():
            if ends[run] == End.FLAT:
                heading = model.flattest(run)
            else:
                heading = model.newton[run] if self.quiet[run] else self.point[run] - self.lately[run]
            runs.headings[self.number[run]] = heading / self.unit[run]

    def advance(self, model: Quadratic) -> None:
        fresh = self.chances == 0
        radius = self.radius if fresh.all() else np.where(fresh, self.radius, self.stride / 2)
        astray = (self.poor | (model.softest < 0)) & ~self.corrected
        step, gain, self.corrected = model.step(np.minimum(radius[:, None], self.reach) * self.unit, astray)
        self.trial = self.base + step * self.share[:, None]
        self.lately = self.lately + 0.1 * (self.point - self.lately)  # about where it was ten steps ago
        self.stride = np.where(fresh, np.abs(step / self.unit).max(axis=1), self.stride)
        self.expected = np.where(fresh, gain * self.share, self.expected)
