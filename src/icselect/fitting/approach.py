"""From a large subsample's maximum towards that of all the rows, by their gradients alone.

With many columns most of a pass goes on the Hessian. The subsample's is good enough to steer by, so the
solver is usually left with one full pass, in which it verifies the maximum.
"""

import numpy as np

from icselect.arrays import Floats
from icselect.fitting.layout import Layout
from icselect.fitting.likelihood import Likelihood
from icselect.fitting.newton_step import Quadratic
from icselect.fitting.sums import Request
from icselect.threads import single_threaded_blas

_LEAST_COLUMNS = 12
_MOST_PASSES = 4
# The share of the decrement that a step leaves: as a rule, and where the Hessian misleads.
_USUAL, _SLOW = 0.003, 0.05


@single_threaded_blas()
@np.errstate(all="ignore")
def approach(likelihood: Likelihood, layout: Layout, point: Floats, hessian: Floats, share: float) -> Floats:
    """A better start than `point`, (1, size), where `hessian` is that of this `share` of the observations."""
    designs = likelihood.observations.designs
    if sum(len(designs[role].dense_columns) for role in layout.roles.values()) < _LEAST_COLUMNS:
        return point
    free, only = layout.free[None], np.zeros(1, dtype=np.intp)
    hessian = hessian * np.outer(free, free) / share
    # Sampling alone leaves a decrement of about one for each coefficient, on the subsample's scale.
    before, last, height = point, 10 * layout.size / share / _SLOW, -np.inf
    for passes in range(_MOST_PASSES):
        (sums,) = likelihood.totals([Request(layout, layout.family.free, point, only, order=1)])
        if not sums.value[0] > height:
            return before
        model = Quadratic(sums.gradient * free, hessian, free)
        decrement = model.decrement[0]
        if not decrement < _SLOW * last:
            break
        before, point = point, point + model.newton
        # Slow progress means rows of high leverage, whose curvature the solver's last step would change.
        rate = decrement / last
        if passes and rate * decrement * max(rate / _USUAL, 1) ** 1.5 < likelihood.stopping.last_step:
            break
        last, height = decrement, sums.value[0]
    return point
