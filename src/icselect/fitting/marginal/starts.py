"""Starting values for the effects' variances, by the method of moments."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from icselect.arrays import Floats
from icselect.families.kernels.kernel import LOCATION
from icselect.families.standard.location_scale import SCALE
from icselect.fitting.marginal import small_matrices as small
from icselect.fitting.marginal.blocks import ConditionalRows
from icselect.fitting.marginal.layout import MixedLayout
from icselect.fitting.marginal.likelihood import MarginalLikelihood
from icselect.fitting.marginal.normal import CrossProducts

# For a variance, over that of the error of a typical group's effect: Newton's method is slow to leave zero.
_LEAST_START = 0.3
_LEAST_WITHIN = 1e-12  # the share of the squares that lies within groups, below which it is rounding


def with_variances(likelihood: MarginalLikelihood, layout: MixedLayout, fixed: Floats) -> Floats:
    """A point without effects, with independent ones as large as the groups' scores there suggest."""
    rows = ConditionalRows(likelihood.without_effects.observations)
    eta = layout.fixed.predictors(fixed[None], rows.rows)
    jet = rows.conditional(layout.kernel, eta, np.zeros((1, len(rows.rows))), (LOCATION,))
    slopes, curvatures = jet.d[LOCATION][0], np.maximum(-jet.dd[LOCATION, LOCATION][0], 0.0)
    by_effect = (
        (np.bincount(grouping.codes, column * slopes), np.bincount(grouping.codes, column**2 * curvatures))
        for grouping in likelihood.effects
        for column in grouping.values
    )
    return _completed(layout, fixed, by_effect)


def from_cross_products(products: CrossProducts, layout: MixedLayout) -> Floats:
    """Least squares, with the spread that is left within the groups."""
    fixed, roots, between = layout.fixed.blank.copy(), products.roots, products.between[:, :, -1]
    fixed[layout.slots[LOCATION]] = products.origin
    if SCALE in layout.family.free:
        within, df = products.within[-1, -1], products.n - np.count_nonzero(roots.diagonal())
        total = within + np.sum(between**2)
        usable = df > 0 and within > _LEAST_WITHIN * total
        fixed[layout.slots[SCALE]] = np.log(within / df if usable else total / products.n or 1.0) / 2
    variance = np.exp(2 * fixed[layout.slots[SCALE]])
    scores, information = small.times(small.transposed(roots), between), (roots**2).sum(axis=0)
    return _completed(layout, fixed, zip(scores / variance, information / variance, strict=True))


def _completed(
    layout: MixedLayout, fixed: Floats, by_effect: Iterable[tuple[np.ndarray, np.ndarray]]
) -> Floats:
    """A group's score has variance w + σ²w², where w is its information."""
    variances = [
        max(
            np.sum(scores**2 - information) / np.sum(information**2),
            _LEAST_START / information[information > 0].mean(),
        )
        if information.any()
        else np.inf
        for scores, information in by_effect
    ]
    cells = np.zeros(len(layout.cells.rows))
    cells[layout.cells.diagonal] = np.fmin(np.sqrt(variances) / layout.unit, 1.0)
    return np.append(fixed, cells)
