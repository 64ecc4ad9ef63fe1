"""Standard errors of what follows from each row's distribution, by the delta method."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from icselect.arrays import Floats
from icselect.families.distributions.mixed import MixedDistribution
from icselect.families.kernels.kernel import LOCATION, Kernel
from icselect.families.numerics.jet import Value
from icselect.fitting import MixedEstimate
from icselect.pieces import pieces

if TYPE_CHECKING:
    from icselect.data.designs.design import Design
    from icselect.data.observations import Observations
    from icselect.families.distributions.distribution import Distribution
    from icselect.fitting import Estimate

_CELLS = 1 << 18  # rows × coefficients held at once
_STEP = 1e-5
_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(9)
_WEIGHTS /= _WEIGHTS.sum()


@np.errstate(all="ignore")
def standard_errors(
    estimate: Estimate, rows: Observations, measure: Callable[[Distribution], Value]
) -> Floats:
    """Of a measure of each row's distribution, such as its mean, by the delta method."""
    if isinstance(estimate, MixedEstimate):
        return _with_effects(estimate, rows, measure)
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


def _with_effects(estimate: MixedEstimate, rows: Observations, measure: Callable[..., Value]) -> Floats:
    """The variance from the coefficients, plus that from what is not known of a fitted group's effects."""
    variance = estimate.variance_of(lambda own: measure(own.distribution(rows))) + np.zeros(len(rows))
    shifts = estimate.shifts(rows)
    if shifts.known.any():
        centred = estimate.without_effects(rows).shifted(shifts.centres)
        given = np.array(
            [
                measure(MixedDistribution(centred.shifted(x * np.sqrt(shifts.known)), np.sqrt(shifts.new)))
                for x in _NODES
            ]
        )
        variance += _WEIGHTS @ (given - _WEIGHTS @ given) ** 2
    return np.sqrt(variance)


def row_slopes(
    estimate: Estimate, rows: Observations, measure: Callable[[Distribution], Value]
) -> Iterator[tuple[slice, Design | None, Value]]:
    """For each estimated predictor: its coefficients' places, its design, and each row's slope in it."""
    assert estimate.point is not None
    layout = estimate.point.layout
    for name, slope in predictor_slopes(estimate.distribution(rows), steps_of(estimate), measure):
        yield layout.slots[name], rows.designs[layout.roles[name]] if name in layout.roles else None, slope


def steps_of(estimate: Estimate) -> dict[str, float]:
    """For each estimated predictor, the step of its central difference."""
    assert estimate.point is not None
    layout, steps = estimate.point.layout, {}
    for name, slot in layout.slots.items():
        variance = estimate.covariance.diagonal()[slot].max(initial=0.0)
        if variance != 0:
            steps[name] = 1e-3 * np.sqrt(variance) if has_unit(layout.kernel, name) else _STEP
    return steps


def has_unit(kernel: Kernel, predictor: str) -> bool:
    """Only the location of a continuous outcome has one."""
    return predictor == LOCATION and kernel.has_unit


def predictor_slopes(
    distribution: Distribution, steps: Mapping[str, float], measure: Callable[[Distribution], Value]
) -> Iterator[tuple[str, Value]]:
    for name, step in steps.items():
        up, down = (
            measure(replace(distribution, eta={**distribution.eta, name: distribution.eta[name] + move}))
            for move in (step, -step)
        )
        yield name, (up - down) / (2 * step)
