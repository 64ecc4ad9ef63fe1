"""Maximise smooth functions by Newton's method in a trust region, with non-monotone steps.

Each step is taken along the eigenvectors of the Hessian, with the absolute eigenvalues (Nocedal and Wright,
2006, Numerical Optimization, section 3.4), and is clipped along each to a trust radius (their chapter 4).
Stiff directions are thus corrected in full while a flat ridge is followed with care. A step that loses
ground is followed for a little longer, since on a curved ridge the next one usually wins it back: the
watchdog technique of Chamberlain, Powell, Lemaréchal and Pedersen (1982). Convergence is judged by the Newton
decrement (Boyd and Vandenberghe, 2004, Convex Optimization, section 9.5).
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from icselect.arrays import Floats, Ints
from icselect.arrowhead import SQUARE
from icselect.fitting.newton.runs import End, Runs, Starts
from icselect.fitting.newton.step import Quadratic
from icselect.fitting.newton.termination import GOING, Race, Termination
from icselect.fitting.newton.tolerances import Tolerances
from icselect.fitting.newton.trust_region import TrustRegion

# From points (runs, size) and the runs' numbers to values, gradients and Hessians.
Objective = Callable[[Floats, Ints], tuple[Floats, Floats, Floats]]


@np.errstate(all="ignore")
def maximize(objective: Objective, starts: Starts, tolerances: Tolerances) -> Runs:
    """Iterate from each start until its run ends, in one of the ways that `End` lists."""
    count, size = starts.points.shape
    runs = Runs(
        starts.points.copy(),
        np.full(count, -np.inf),
        np.zeros((count, *starts.storage.shape(size))),
        np.full(count, End.INVALID),
        np.zeros((count, size)),
    )
    region, race = TrustRegion(starts, tolerances), Race(starts, tolerances)
    termination = Termination(starts, tolerances)
    for iteration in range(1, tolerances.most_iterations + 1):
        if (
            iteration == tolerances.straight_steps + 1
            and starts.ridges is not None
            and starts.storage is SQUARE
        ):
            region.ridges = replace(starts.ridges)
            region.ridges.keep(region.number)
        model = region.update(*objective(region.trial, region.number))
        ends = termination.ends(region, model, race, iteration)
        if ends is not None:
            _record(runs, region, model, termination, ends)
            if (ends != GOING).all():
                break
        region.propose(model)
        del model  # its matrices can be very large, and need not outlast the next evaluation
        if ends is not None:
            going = np.flatnonzero(ends == GOING)
            region.keep(going)
            termination.keep(going)
    return replace(runs, hessians=starts.storage.full(runs.hessians))


def _record(runs: Runs, region: TrustRegion, model: Quadratic, termination: Termination, ends: Ints) -> None:
    """Enter the runs that have just ended."""
    done = ends != GOING
    number, at_maximum = region.number[done], ends == End.MAXIMUM
    # At a verified maximum the last step is too short to need another evaluation.
    runs.points[number] = np.where(at_maximum[:, None], region.point + model.newton, region.point)[done]
    runs.values[number] = np.where(at_maximum, region.value + model.decrement / 2, region.value)[done]
    runs.hessians[number], runs.ends[number] = region.hessian[done], ends[done]
    # An edge lies along Newton's step or, where only a review found it, along the run's recent drift.
    for run in np.flatnonzero((ends == End.EDGE) | (ends == End.FLAT)).tolist():
        if ends[run] == End.FLAT:
            direction = model.flattest(run)
        elif termination.quiet[run]:
            direction = model.newton[run]
        else:
            direction = region.point[run] - region.recent[run]
        runs.directions[region.number[run]] = direction / region.unit[run]
