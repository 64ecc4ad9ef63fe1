"""Which models enter an average, and standard errors that allow for the choice among them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from icselect.arrays import Floats
from icselect.families.kernels.kernel import LOCATION
from icselect.families.numerics.jet import Value
from icselect.pieces import pieces
from icselect.selection import criteria

if TYPE_CHECKING:
    from icselect.data.designs.design import Design
    from icselect.data.observations import Observations
    from icselect.families.distributions.distribution import Distribution
    from icselect.fitting.estimate import Estimate
    from icselect.selection.ranking import Ranking

# Models further behind are left out, so that a hopeless one with no mean cannot make an average infinite.
WITHIN = 10
_CELLS = 1 << 18  # rows × coefficients held at once
_STEP = 1e-5


def members(ranking: Ranking, criterion: str, distinct: bool = True) -> dict[int, float]:
    """The weight of each model in an average, by position and best first. Twins enter once if `distinct`."""
    positions = ranking.ranked(criterion, within=WITHIN)
    if not positions:
        return {}
    if distinct:
        positions = ranking.distinct(positions)
    return dict(zip(positions, criteria.weights(ranking.scores(criterion)[positions]).tolist(), strict=True))


@np.errstate(all="ignore")
def average(estimates: Iterable[tuple[float, Value, Value]]) -> tuple[Value, Value]:
    """The average of (weight, estimate, standard error) triples, and its standard error.

    The variance is that within the models plus that between them (Burnham and Anderson 2004, equation 4).
    """
    total, first, second, origin = 0.0, 0.0, 0.0, np.zeros(())
    for weight, value, se in estimates:
        if not total:  # deviations from one estimate keep the digits that squares would lose
            origin = np.where(np.isfinite(value), value, 0.0)
        total += weight
        first = first + weight * (value - origin)
        second = second + weight * ((value - origin) ** 2 + se * se)
    shift = first / total
    return origin + shift, np.sqrt(np.maximum(second / total - shift * shift, 0.0))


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
