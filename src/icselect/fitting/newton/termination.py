"""When a run ends, and how: converged, outdone by another, stalled or unbounded."""

from collections import deque

import numpy as np

from icselect.arrays import Flags, Floats, Ints
from icselect.fitting.newton.runs import End, RunState, Starts
from icselect.fitting.newton.step import Quadratic
from icselect.fitting.newton.tolerances import Tolerances
from icselect.fitting.newton.trust_region import TrustRegion

GOING = -1  # in place of an `End`


class Race:
    """The highest value that each group of runs has reached, counting the runs that have ended."""

    def __init__(self, starts: Starts, tolerances: Tolerances) -> None:
        self._group, self._nested, self._tie = starts.group, starts.nested, tolerances.tie
        self.is_contested = len(set(starts.group.tolist())) < len(starts.group) or bool(starts.nested)
        self._highest = np.full(starts.group.max() + 1, -np.inf)
        # For each group, the run that has come to the highest peak, and that peak's height and place.
        self._tolerances, self._free = tolerances, starts.free
        self._first = np.zeros(len(self._highest), dtype=np.intp)
        self._height, self._peak = (
            self._highest.copy(),
            np.zeros((len(self._highest), starts.points.shape[1])),
        )
        # The heights, places and runs of the latest iterations, kept where a run costs enough to matter.
        self._trail: deque[tuple[Floats, Floats, Ints]] = deque(maxlen=tolerances.trail_length)
        self._leaves_trails = not starts.may_be_unbounded and tolerances.scale >= tolerances.trail_scale

    def gap(self, number: Ints, value: Floats) -> Floats:
        """Enter the values of these runs, and give how far each is from tying with its leader."""
        group = self._group[number]
        np.maximum.at(self._highest, group, value)
        for outer, inner in self._nested:
            self._highest[outer] = max(self._highest[outer], self._highest[inner])
        return self._highest[group] - value - self._tie

    def meeting(self, region: TrustRegion, model: Quadratic, at_best: Flags) -> Flags:
        """The runs whose next step leads to a peak that another of their group has all but reached."""
        tol, group = self._tolerances, self._group[region.number]
        concave = at_best & (model.least_curvature > tol.convex)
        target, height = region.point + model.newton, region.value + model.decrement / 2
        higher = (
            concave & (model.decrement < tol.peak_decrement) & (region.value > self._height[group] + tol.tie)
        )
        if higher.any():
            runs = np.flatnonzero(higher & (np.abs(model.newton / region.unit).max(axis=1) < tol.peak_step))
            runs = runs[height[runs].argsort()]  # of several in a group, the last stands
            own = group[runs]
            self._first[own], self._height[own], self._peak[own] = (
                region.number[runs],
                height[runs],
                target[runs],
            )
        allowed, first = tol.meeting_share * model.decrement / 2 + tol.tie, self._first[group]
        meeting = concave & (np.abs(height - self._height[group]) < allowed) & (first != region.number)
        if meeting.any():
            miss = target - self._peak[group]
            meeting &= np.all(np.abs(miss) <= tol.meeting_distance * region.unit * region.free, axis=1)
            meeting &= np.all(region.free == self._free[first], axis=1)
            meeting &= -region.storage.quadratic_form(region.hessian, miss) < 2 * allowed
        return meeting

    def following(self, region: TrustRegion, model: Quadratic, trailing: Flags) -> Flags:
        """The `trailing` runs whose next step leads to where a higher run of their group has already been.

        From there they would repeat its steps, as all do that go along one ridge towards a limit.
        """
        tol, following = self._tolerances, np.zeros(len(trailing), dtype=bool)
        runs = np.flatnonzero(trailing & (model.least_curvature > tol.convex))
        if not (self._leaves_trails and len(runs)):
            return following
        numbers, values, points = region.number[runs], region.value[runs], region.point[runs]
        group, targets = self._group[numbers], points + model.newton[runs]
        # Each group has one trail: that of its highest run at each iteration.
        heights, places = np.full_like(self._highest, -np.inf), np.zeros_like(self._peak)
        authors, order = np.zeros_like(self._first), values.argsort()
        heights[group[order]], places[group[order]] = values[order], points[order]
        authors[group[order]] = numbers[order]
        self._trail.append((heights, places, authors))
        heights, places, authors = (np.array(part)[:, group] for part in zip(*self._trail, strict=True))
        miss = targets - places  # (iterations, runs, size)
        near = (heights > values) & (authors != numbers)
        near &= np.all(np.abs(miss) <= tol.trail_distance * region.unit[runs], axis=2)
        if near.any():
            when, which = np.nonzero(near)
            own = runs[which]
            cost = -region.storage.quadratic_form(region.hessian[own], miss[when, which])
            alike = np.all(region.free[own] == self._free[authors[when, which]], axis=1)
            following[own[alike & (cost < tol.meeting_share * model.decrement[own])]] = True
        return following

    def lag(self, number: Ints, value: Floats) -> Floats:
        """How far each of these runs is below the best of them in its group."""
        group, highest = self._group[number], np.full(len(self._highest), -np.inf)
        np.maximum.at(highest, group, value)
        return highest[group] - value


class Termination(RunState):
    """The tests that end a run, and what they remember of its earlier iterations."""

    def __init__(self, starts: Starts, tolerances: Tolerances) -> None:
        count = len(starts.points)
        self.tolerances, self._may_be_unbounded = tolerances, starts.may_be_unbounded
        self._origin, self._lower_bound = starts.points, starts.lower_bound
        self.quiet = np.zeros(count, dtype=np.intp)  # the quiet iterations in a row
        self._least_curvature, self._lagging = np.zeros(count), np.zeros(count, dtype=bool)
        # The value at the last review, and when the peak was last too wide to be a spike.
        self._value_at_review = self._value_when_wide = np.full(count, -np.inf)

    def ends(self, region: TrustRegion, model: Quadratic, race: Race, iteration: int) -> Ints | None:
        """The end of each run, or GOING; None where all go on.

        Each test overrides those before it: BEHIND, then FLAT or EDGE, then MAXIMUM. The periodic review
        judges the runs that are left, and a spike or an invalid start overrides everything.
        """
        tol, curvature, at_best = self.tolerances, model.least_curvature, region.relaxed == 0
        gap = self._lower_bound - region.value
        if race.is_contested:
            gap = np.maximum(gap, race.gap(region.number, region.value))
        behind = self._is_behind(region, model, gap, at_best)
        if race.is_contested:
            behind = behind | race.meeting(region, model, at_best)
            behind |= race.following(region, model, at_best & (region.value < self._lower_bound - tol.tie))
        tolerance = tol.decrement + region.rounding**2
        small = (model.decrement < np.maximum(tolerance, tol.quiet_decrement)) & at_best
        converged = (model.decrement < np.maximum(tolerance, tol.last_step)) & at_best
        quiet = small & (curvature > -tol.convex)
        was_quiet, last_curvature = self.quiet > 0, self._least_curvature
        self.quiet, self._least_curvature = np.where(at_best, (self.quiet + 1) * quiet, self.quiet), curvature
        wide = self._peak_curvature(region) < tol.spike_curvature * tol.scale
        self._value_when_wide = np.where(wide | (iteration == 1), region.value, self._value_when_wide)
        review = iteration % tol.review_every == 0
        if not (review or (small | converged | behind).any()):
            return None

        travelled = np.abs(region.point - self._origin) / region.unit
        allowed = tol.settled_step * region.unit * (1 + tol.settled_growth * travelled)
        settled = np.all(np.abs(model.newton) < allowed, axis=1)
        # Beside a flat ridge the curvature along it is small but not nil, and halves or worse at each step.
        holding = region.improved & was_quiet
        holding &= np.abs(curvature - last_curvature) < tol.holding_change * curvature
        curved = (curvature > tol.clear_curvature) | (holding & (curvature > tol.faint_curvature))

        ends = np.where(behind | (quiet & (gap > tol.least_gap)), End.BEHIND, GOING)
        if self.quiet.max() >= tol.quiet_iterations:
            levelled = np.where(settled & ~region.hessian_changing, End.FLAT, End.EDGE)
            ends = np.where((self.quiet >= tol.quiet_iterations) & at_best, levelled, ends)
        # The way to an asymptote can take short steps too, but its curvature never stops fading.
        fading = np.where(self.quiet >= tol.unsteady_iterations, End.EDGE, GOING)
        at_peak = np.where(region.hessian_changing, fading, End.MAXIMUM)
        ends = np.where(converged & settled & curved, at_peak, ends)
        if review:
            ends = np.where(ends == GOING, self._review(region, race, travelled, gap, iteration), ends)
        if (review or (ends != GOING).any()) and self._may_be_unbounded and not wide.all():
            ends = np.where(self._has_collapsed(region, ends), End.UNBOUNDED, ends)
        ends = np.where(region.value == -np.inf, End.INVALID, ends)
        return ends if (ends != GOING).any() else None

    def _is_behind(self, region: TrustRegion, model: Quadratic, gap: Floats, at_best: Flags) -> Flags:
        """The runs whose decrement shows that they cannot close their `gap`."""
        tol, decrement = self.tolerances, model.decrement
        allowed = tol.hopeless_share * gap
        if decrement.min() < tol.closing_decrement and gap.max() > 0:
            # Closing on an asymptote, the decrement equals the gap that is left. Were there a maximum higher
            # by h, the decrement would exceed the gap by about √(h × gap) / 2. A much smaller decrement means
            # a curved ridge, where it understates what is left and proves nothing.
            closing = (decrement > tol.closing_share * gap) | (decrement < tol.closed_decrement)
            closing &= decrement < tol.closing_decrement
            closing &= np.abs(model.newton / region.unit).max(axis=1) > tol.closing_step
            allowed = np.where(closing, gap + np.sqrt(tol.missed_height / 4 * gap), allowed)
        lagging = (model.least_curvature > 0) & (decrement < allowed) & (gap > tol.least_gap) & at_best
        behind = lagging & ((self._lagging & region.improved) | (decrement < tol.hopeless_decrement))
        self._lagging = lagging
        return behind

    def _review(
        self, region: TrustRegion, race: Race, travelled: Floats, gap: Floats, iteration: int
    ) -> Ints:
        """The ends of runs whose progress since the last review is too little to matter, or has no limit."""
        tol = self.tolerances
        progress, self._value_at_review = region.value - self._value_at_review, region.value
        # A long, curved ridge that has levelled out is an edge, though rounding hides its curvature.
        levelled = np.where(travelled.max(axis=1) > tol.edge_distance, End.EDGE, End.STALLED)
        ends = np.where(progress < max(tol.least_progress, tol.decrement), levelled, GOING)
        ends = np.where(tol.reviews_to_catch_up * progress < gap, End.BEHIND, ends)
        if iteration >= tol.crawl_iterations and tol.scale >= tol.crawl_scale:
            lag = race.lag(region.number, region.value)
            # Above the lower bound a follower goes on, as it may converge where its leader stalls.
            following = (lag > 0) & (lag < tol.following_gap) & (region.value < self._lower_bound)
            ends = np.where((ends == GOING) & following, End.BEHIND, ends)
        if self._may_be_unbounded:
            far = np.any((travelled > tol.escape_distance) & np.isfinite(region.longest_step), axis=1)
            ends = np.where(far & (progress > tol.escape_progress), End.UNBOUNDED, ends)
        return np.where((ends == GOING) & (iteration == tol.most_iterations), End.STALLED, ends)

    @staticmethod
    def _peak_curvature(region: TrustRegion) -> Floats:
        """The curvature in the first coordinate, in its units: 1 / width² of the peak."""
        return np.abs(region.diagonal[:, 0]) * region.unit[:, 0] ** 2

    def _has_collapsed(self, region: TrustRegion, ends: Ints) -> Flags:
        """The runs that rise to a spike until rounding stops them. Towards a cusp the value levels off."""
        tol, curvature = self.tolerances, np.abs(region.diagonal)
        risen = region.value > np.maximum(self._value_when_wide, self._lower_bound) + tol.spike_rise
        narrowest = tol.resolution * np.abs(region.point) + tol.least_width * region.unit
        too_narrow = (curvature * narrowest**2 > 1).any(axis=1)
        return np.where(ends == End.MAXIMUM, too_narrow, risen & (too_narrow | (ends != GOING)))
