"""Standard errors of what follows from each row's distribution, by the delta method."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from icselect.arrays import Floats
from icselect.families.kernels.kernel import LOCATION
from icselect.families.numerics.jet import Value
from icselect.pieces import pieces

if TYPE_CHECKING:
    from icselect.data.designs.design import Design
    from icselect.data.observations import Observations
    from icselect.families.distributions.distribution import Distribution
    from icselect.fitting import Estimate

_CELLS = 1 << 18  # rows × coefficients held at once
_STEP = 1e-5


@np.errstate(all="ignore")
def standard_errors(
    estimate: Estimate, rows: Observations, measure: Callable[[Distribution], Value]
) -> Floats:
    """Of a measure of each row's distribution, such as its mean, by the delta method."""
    assert estimate.point is not None
    layout, covariance = estimate.point.layout, estimate.covariance
    errors, size = np.empty(len(rows)), max(1, _CELLS // max(layout.size, 16))
    for piece in pieces(len(rows), size):
        block = rows.take(piece)
        slopes = np.zeros((len(block), layout.size))
        for slot, design, slope in row_slopes(estimate, block, measure):
            slopes[:, slot] = np.reshape(slope, (-1, 1)) * (1.0 if design is None else design.dense())
        errors[piece] = np.sqrt(np.maximum(np.sum(slopes @ covariance * slopes, axis=1), 0.0))
    return errors


def row_slopes(
    estimate: Estimate, rows: Observations, measure: Callable[[Distribution], Value]
) -> Iterator[tuple[slice, Design | None, Value]]:
    """For each estimated predictor: its coefficients' places, its design, and each row's slope in it."""
    assert estimate.point is not None
    layout, distribution = estimate.point.layout, estimate.distribution(rows)
    for name, slot in layout.slots.items():
        variance = estimate.covariance.diagonal()[slot].max(initial=0.0)
        if variance == 0:
            continue
        # Only the location of a continuous outcome has a unit.
        has_unit = name == LOCATION and not (layout.kernel.logarithmic or layout.kernel.discrete)
        step = 1e-3 * np.sqrt(variance) if has_unit else _STEP
        up, down = (
            measure(replace(distribution, eta={**distribution.eta, name: distribution.eta[name] + move}))
            for move in (step, -step)
        )
        yield (
            slot,
            rows.designs[layout.roles[name]] if name in layout.roles else None,
            (up - down) / (2 * step),
        )
