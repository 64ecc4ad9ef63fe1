"""Maxima of counts whose `dispersion` terms leave some rows with next to no spread.

Such a row's probability has a corner where its mean equals its count, and Newton's method crawls along the
ridge that this makes. So the spread is given a floor, which rounds the corner off and is lowered in steps.
"""

from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from functools import partial

import numpy as np

from icselect.families.counts.base import SPREAD, CountKernel
from icselect.families.kernels.kernel import LOCATION
from icselect.families.kernels.restricted import Restricted
from icselect.families.numerics.jet import Jet
from icselect.fitting.likelihood.layout import Layout
from icselect.fitting.likelihood.protocol import Likelihood
from icselect.fitting.multistart.start_sets import StartSet, maximize_sets
from icselect.fitting.newton.runs import End, Runs

# The most that a COM-Poisson's ν / (1 + μ) may be. The corner is then at most exp(−this / 2) wide.
_SHARPNESSES = (4.0, 8.0, 14.0, 22.0)
_BEND = 8.0  # the spread meets its floor within about 1 / this
_LEVEL = 2e-3  # the most that lifting a floor may change a log-likelihood that has converged


class _Floored(Restricted):
    discrete = True


def has_corners(layout: Layout) -> bool:
    kernel = layout.kernel
    return isinstance(kernel, CountKernel) and kernel.narrows_to_corners and SPREAD in layout.roles


def along_corners(likelihood: Likelihood, starts: StartSet) -> Runs:
    """A run for each start, which follows the maximum as the floor falls and then goes on without one."""
    layout, count = starts.layout, len(starts.points)
    origins, points = np.tile(np.arange(count), 2), starts.points
    free = np.broadcast_to(starts.free, points.shape)[origins]
    verified_value = np.full(count, np.nan)
    for sharpness in _SHARPNESSES:
        floored = copy(layout)
        floored.kernel = _Floored(layout.kernel, layout.kernel.predictors, partial(_with_floor, sharpness))
        # A high floor may have led away to another maximum, so the first point is tried again under each.
        both = StartSet(floored, np.vstack([points, starts.points]), starts.problems[origins], free)
        rounded = maximize_sets(likelihood, [both])[0].best(origins, count)
        points = rounded.points
        verified_value = np.where(rounded.ends <= End.FLAT, rounded.values, verified_value)
    (runs,) = maximize_sets(likelihood, [replace(starts, points=points, lower_bound=-np.inf)])
    # On the corner itself no run can verify a maximum, but one under a floor has.
    verified = (runs.ends == End.STALLED) & (np.abs(runs.values - verified_value) < _LEVEL)
    slot = layout.slots[SPREAD]
    runs.ends[verified], runs.directions[verified, slot] = End.EDGE, runs.points[verified, slot]
    return runs


def _with_floor(sharpness: float, eta: Mapping[str, Jet]) -> dict[str, Jet]:
    floor = -eta[LOCATION].softplus() - np.log(sharpness)
    return {**eta, SPREAD: floor + ((eta[SPREAD] - floor) * _BEND).softplus() / _BEND}
