"""How much the rows say of the effects' variances, beside the normal model that approximates them.

Satterthwaite's argument is for normal responses, whose coefficients do not move with the variances. In small
groups of binary rows a variance is far less well known than a normal model would have it, but a larger one
stretches each coefficient along with its standard error, and their ratio hardly changes.

What does disturb the ratio is the covariance of the variance's score with U² + U′, where U is the
coefficient's score. A normal density's slope in its variance is half its curvature in its mean, so between
like groups that is proportional to the information on the variance. The standard error's own change must
therefore be multiplied by that information, over the information in the working normal model of Breslow and
Clayton (1993).
"""

from __future__ import annotations

import numpy as np

from icselect.arrays import Floats, Ints
from icselect.families.kernels.kernel import LOCATION
from icselect.fitting.marginal.blocks import RowBlock
from icselect.fitting.marginal.layout import MixedLayout
from icselect.fitting.marginal.likelihood import MarginalLikelihood
from icselect.fitting.marginal.modes import find_modes
from icselect.fitting.marginal.precision import Precision

_STEP = 0.05  # in the multiple of a factor's covariance
_MODE_TOLERANCE = 1e-6
_FEW_GROUPS = 12  # set by simulation: with so few, the ratio as estimated costs a point or two of coverage
_NONE = 1e-6  # so little information that its second difference is rounding


def relative_information(
    likelihood: MarginalLikelihood, layout: MixedLayout, vector: Floats, information: Floats
) -> Floats:
    """For each cell of L: the information on a multiple of its factor's covariance, over the working model's.

    It is at most 1, and is drawn to 1 where the groups are too few to estimate it. `information` is that on
    `vector`, with the coefficients profiled out.
    """
    factors = np.repeat(np.arange(len(likelihood.effects)), [own.dimension for own in likelihood.effects])
    owners = factors[layout.cells.rows]
    # The change in the cells as each factor's covariance is multiplied.
    slopes = (owners == np.unique(factors)[:, None]) * vector[layout.effects] / 2
    actual = np.vecdot(slopes @ information[layout.effects, layout.effects], slopes)
    working = sum(likelihood.each_block(lambda block: _working_information(block, layout, vector, factors)))
    ratios = np.where((working > _NONE) & (actual > 0), np.minimum(actual / working, 1.0), 1.0)
    doubts = np.minimum(_FEW_GROUPS / np.array([len(own.levels) for own in likelihood.effects]), 1.0) ** 2
    return (ratios + doubts * (1 - ratios))[owners]


def _working_information(block: RowBlock, layout: MixedLayout, vector: Floats, factors: Ints) -> Floats:
    """By factor. In a normal model it is minus half the curvature of log det V, with the weights held."""
    structure, modes = block.structure, find_modes(block, layout, vector, _MODE_TOLERANCE)
    if modes is None:
        return np.full(factors.max() + 1, np.nan)
    loadings = modes.precision.loadings
    jet = block.conditional(layout.kernel, modes.eta, structure.shifts(loadings, modes.u)[None], (LOCATION,))
    weights = np.maximum(-jet.dd[LOCATION, LOCATION][0], 0.0)

    def log_determinant(changes: Floats | float) -> float:
        return Precision(structure, loadings * np.sqrt(1 + changes), weights).log_determinant

    steps = _STEP * (factors == np.unique(factors)[:, None])[:, :, None]
    beside = np.array([log_determinant(step) + log_determinant(-step) for step in steps])
    return (2 * log_determinant(0.0) - beside) / (2 * _STEP**2)
