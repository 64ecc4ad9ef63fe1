"""Profile traces: the maxima that remain as one coefficient is held ever farther from its estimate.

They follow a curved ridge, which no straight line from the maximum does (Bates and Watts 1988, section 6.1).
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from icselect.arrays import Flags, Floats
from icselect.families.kernels.kernel import LOCATION
from icselect.fitting.estimates.inference import invert
from icselect.fitting.estimates.point import Point
from icselect.fitting.likelihood.protocol import Likelihood
from icselect.fitting.likelihood.sums import SumsRequest
from icselect.fitting.multistart.start_sets import StartSet, maximize_sets
from icselect.fitting.newton.runs import End

_QUADRATIC = 1.15  # a straight line will do where it falls within this factor of what the information says
_TURN = np.pi / 12  # the root of the fall grows as the sine of these steps, so they crowd towards the edge
_NEAR_EDGE, _LEVEL = 0.98, 3e-5  # as shares of that root at the edge
_LONGEST_SHAPE_STEP = 0.7
_MOST_STEPS = 30
_MOST_ITERATIONS = 24  # a shorter step costs less than a long climb back to the ridge
_DECREMENT = 1e-7


class TracePoint(NamedTuple):
    vector: Floats
    hessian: Floats
    tangent: Floats  # to the trace, as long as the step that led here
    fall: float  # of the log-likelihood from its maximum


@dataclass
class Trace:
    held: int  # the coefficient's place
    points: list[TracePoint] = field(default_factory=list)
    endless: bool = False  # the likelihood levels off, as towards a limit of the family


def curved_traces(likelihood: Likelihood, point: Point, drop: float) -> list[Trace]:
    """Those of each predictor's intercept, in both directions and to within `drop` of the maximum.

    A trace that the information at the maximum describes well has no points.
    """
    layout = point.layout
    held = np.repeat([slot.start for slot in layout.slots.values() if point.free[slot][:1].any()], 2)
    count, only = len(held), np.zeros(len(held), dtype=np.intp)
    free = point.free & (np.arange(layout.size) != held[:, None])
    vectors, roots = np.tile(point.vector, (count, 1)), np.zeros(count)
    tangents = np.array([_tangent(point.hessian, *own) for own in zip(free, held, strict=True)])
    reach = np.sqrt(2 * drop / -np.vecdot(tangents, tangents @ point.hessian)) * np.resize([-1, 1], count)
    highest = likelihood.values(layout, point.vector[None], only[:1])[0]
    fall = (highest - likelihood.values(layout, vectors + reach[:, None] * tangents, only)) / drop
    going = ~(np.abs(np.log(fall)) < np.log(_QUADRATIC))

    is_location = held == layout.slots.get(LOCATION, slice(-1, 0)).start
    longest = np.where(is_location, np.inf, _LONGEST_SHAPE_STEP)
    traces, steps, gains = [Trace(own) for own in held], reach * np.sin(_TURN), np.zeros(count)
    for _ in range(_MOST_STEPS):
        if not len(runs := np.flatnonzero(going)):
            break
        steps = np.clip(steps, -longest, longest)
        guesses = vectors[runs] + steps[runs, None] * tangents[runs]
        starts = StartSet(layout, guesses, only[runs], free[runs], racing=False)
        (found,) = maximize_sets(likelihood, [starts], rough=_DECREMENT, most_iterations=_MOST_ITERATIONS)
        # The solver's own Hessians leave out the held coefficient.
        (sums,) = likelihood.totals([SumsRequest(layout, layout.family.free, found.points, only[runs])])
        for at, run in enumerate(runs):
            root = np.sqrt(np.maximum(highest - found.values[at], 0) / drop)
            gain = abs(root - roots[run])
            reached = found.ends[at] <= End.FLAT and np.isfinite(sums.hessian[at]).all()
            if not (reached and root < 1 and gain < 2 * _next_gain(roots[run])):
                steps[run] /= 2
                continue
            vectors[run], tangents[run] = found.points[at], _tangent(sums.hessian[at], free[run], held[run])
            traces[run].points.append(
                TracePoint(found.points[at], sums.hessian[at], steps[run] * tangents[run], drop * root**2)
            )
            traces[run].endless = bool(gain < min(_LEVEL, gains[run]))
            going[run] = root < _NEAR_EDGE and not traces[run].endless
            steps[run] *= min(_next_gain(root) / gain, 2)
            roots[run], gains[run] = root, gain
    return traces


def _next_gain(root: float) -> float:
    return float(np.sin(min(np.arcsin(root) + _TURN, np.pi / 2 - _TURN / 2)) - root)


def _tangent(hessian: Floats, free: Flags, held: int) -> Floats:
    """How the free coefficients' maximum moves with the held one."""
    tangent = np.zeros(len(hessian))
    tangent[free], tangent[held] = invert(-hessian[np.ix_(free, free)]) @ hessian[free, held], 1.0
    return tangent
