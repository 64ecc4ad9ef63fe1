"""Further starts for a Tweedie, which near a power of 1 has a maximum for each size of claim.

The amounts then gather at the multiples of that size. Their variance fixes it only roughly, so on few rows
several sizes suit it, and each suits the amounts by more or less.
"""

from collections.abc import Iterator

import numpy as np
from scipy.special import expit

from icselect.arrays import Floats
from icselect.data.observations import Observations
from icselect.families.counts.base import SPREAD
from icselect.families.kernels.kernel import LOCATION, SIZE
from icselect.families.semicontinuous.tweedie import POWER, Tweedie, is_lattice, likeliest_claims
from icselect.fitting.likelihood.layout import Layout
from icselect.fitting.multistart.starts import Proposal, SearchState

_MOST_ROWS, _MOST_AMOUNTS = 8192, 1024  # with more, the kernel's own guess sees the size
_SHAPES = (12.0, 30.0, 80.0, 200.0)  # of each claim's gamma distribution
_VISIBLE = 3.0  # the least shape for each claim in an amount, at which the multiples show
_REACH, _WIDEST = 5.0, 1.5  # of the scan in log φ: in standard errors, and at most
_PER_PEAK = 6  # places that are tried from one maximum to the next
_BEST_PEAKS, _CONTENDING = 6, 8.0  # how many are run, and how far they may trail


def other_claim_sizes(state: SearchState) -> Iterator[Proposal]:
    """The peaks of a scan over φ at several powers near 1, with the best run's means."""
    likelihood, layout = state.likelihood, state.node.layout
    if not isinstance(layout.kernel, Tweedie) or SPREAD not in layout.family.free:
        return
    if SPREAD in layout.roles and not likelihood.designs[layout.roles[SPREAD]].has_intercept:
        return
    for problem in state.problems[np.isfinite(state.runs[state.node].values[state.problems])].tolist():
        rows, sketches = likelihood.sample(problem), likelihood.sketches(layout.kernel)
        few = len(rows) <= _MOST_ROWS and 0 < rows.row_weights @ (rows.y > 0) <= _MOST_AMOUNTS
        if not few or likelihood.partitioned_rows is not None:
            continue
        scans = _scans(layout, rows, state.runs[state.node].points[problem])
        if not scans.size:
            continue
        vectors = scans.reshape(-1, layout.size)
        values = likelihood.values(layout, vectors, np.full(len(vectors), problem)).reshape(scans.shape[:2])
        middle = values[:, 1:-1]
        peaks = (middle > values[:, :-2]) & (middle >= values[:, 2:])
        peaks &= middle > state.best[problem] - _CONTENDING
        if peaks.any() and not is_lattice(sketches[problem % len(sketches)]):
            starts = scans[:, 1:-1][peaks][np.argsort(-middle[peaks])[:_BEST_PEAKS]]
            yield Proposal(state.node, starts, np.full(len(starts), problem))


def _scans(layout: Layout, rows: Observations, vector: Floats) -> Floats:
    """(powers, places, coefficients): for each power, φ around where it keeps the variance of `vector`."""
    eta, weights = layout.predictors(vector[None], rows), rows.row_weights * (rows.y > 0)
    spread, power = layout.slots[SPREAD].start, layout.slots[POWER].start
    # As the power falls to 1 with the variance held, the number of claims falls in proportion to 2 − p.
    claims = np.average(likeliest_claims(rows.y, eta)[0], weights=weights) * expit(-vector[power])
    powers = -np.log(_SHAPES) if POWER in layout.family.free else vector[[power]]
    powers = powers[np.exp(-powers) > _VISIBLE * max(claims, 1.0)]
    if not (len(powers) and np.isfinite(claims)):
        return np.empty(0)
    reach = min(_REACH * np.sqrt(2 / weights.sum()), _WIDEST)
    shifts = np.linspace(-reach, reach, 2 * int(reach * _PER_PEAK * (claims + 1)) + 5)
    log_means = np.broadcast_to(eta[LOCATION] - np.log(eta.get(SIZE, 1.0)), (1, len(rows)))[0]
    centres = (expit(vector[power]) - expit(powers)) * np.average(log_means, weights=weights)
    scans = np.tile(vector, (len(powers), len(shifts), 1))
    scans[:, :, power] = powers[:, None]
    scans[:, :, spread] += centres[:, None] + shifts
    return scans
