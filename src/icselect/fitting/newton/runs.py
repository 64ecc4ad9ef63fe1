"""What the solver is given and what it returns. A *run* is the path from one start."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from icselect.arrays import Flags, Floats, Ints
from icselect.arrowhead import SQUARE, Square


class End:
    """How a run ended, best first, so that `ends <= End.FLAT` marks those that reached a supremum.

    These are plain integers because NumPy is slow with an enum.
    """

    MAXIMUM = 0  # no gradient, negative curvature
    EDGE = 1  # the value has converged, while the point keeps moving
    FLAT = 2  # the value has converged, and some direction makes no difference
    BEHIND = 3  # stopped, as it cannot pass its lower bound or the leader of its group
    STALLED = 4  # no more progress, or no more iterations, and nothing verified
    UNBOUNDED = 5  # the value rises without limit, far away or on a spike
    INVALID = 6  # the objective is not finite at the start


# By end: a bonus below the accuracy of any value, so that of runs at one height the best verified wins.
_PREFERENCE = np.array([3e-6, 2e-6, 1e-6, 0, 0, 0, 0])


class RunState:
    """A part of the solver's state, in which every array leads with the runs that are still going."""

    def keep(self, going: Ints) -> None:
        for name, value in vars(self).items():
            if type(value) is np.ndarray:
                setattr(self, name, value.take(going, axis=0))


@dataclass
class Ridges(RunState):
    """How the objective's long ridges bend: along one, the `bending` coordinates are linear in exp(rates′x).

    A straight step soon leaves such a ridge, and a step along the like curve does not. This is Newton's
    method under a retraction, with the Hessian of the objective along those curves.
    """

    bending: Flags
    rates: Floats

    def hessian(self, gradient: Floats, hessian: Floats) -> Floats:
        """The second derivatives along the curves."""
        extra = (0.5 * gradient * self.bending)[:, :, None] * self.rates[:, None, :]
        return hessian + extra + extra.swapaxes(1, 2)

    def follow(self, step: Floats) -> Floats:
        """The move along the curve that sets out as `step` does."""
        return np.where(self.bending, step * special.exprel(np.vecdot(step, self.rates))[:, None], step)


@dataclass
class Starts:
    """Where runs begin, and how they may move. Arrays lead with the runs.

    Put first any coordinate that may lie far from zero in its units, or along which the objective may
    narrow to a spike (a likelihood's intercept): only the first is watched for either.
    """

    points: Floats
    free: Flags  # the coordinates that move
    unit: Floats  # a distance, in each coordinate, that changes the objective appreciably
    longest_step: Floats  # in units, so that a coordinate cannot leap onto a plateau
    lower_bound: Floats  # a value attained elsewhere: a run that cannot pass it need not finish
    group: Ints  # runs with the same number seek the same maximum, so each is a lower bound for the others
    nested: Sequence[tuple[int, int]] = ()  # (outer, inner) groups: inner is a lower bound for outer
    may_be_unbounded: bool = True
    storage: Square = SQUARE  # of the objective's Hessians. Those of the `Runs` are always full
    ridges: Ridges | None = None  # followed only where Hessians are stored in full


@dataclass
class Runs:
    """Where runs ended. Arrays lead with the runs."""

    points: Floats
    values: Floats
    hessians: Floats
    ends: Ints
    directions: Floats  # in units: the direction of recession at an EDGE, the flat one at a FLAT end

    def take(self, runs: Ints | slice, coordinates: slice = slice(None)) -> Runs:
        return Runs(
            self.points[runs, coordinates],
            self.values[runs],
            self.hessians[runs, coordinates, coordinates],
            self.ends[runs],
            self.directions[runs, coordinates],
        )

    def best(self, problems: Ints, count: int, earlier: Runs | None = None) -> Runs:
        """The best run for each of `count` problems, among these and one `earlier` run for each."""
        runs = self
        if earlier is not None:
            pairs = zip(vars(earlier).values(), vars(self).values(), strict=True)
            runs, problems = Runs(*map(np.concatenate, pairs)), np.concatenate([np.arange(count), problems])
        if len(problems) == count:
            return runs
        merit = runs.values + _PREFERENCE[runs.ends]
        if count == 1:
            first = int(merit.argmax())
            return runs.take(slice(first, first + 1))
        order = np.lexsort((-merit, problems))
        return runs.take(order[problems[order].searchsorted(np.arange(count))])
