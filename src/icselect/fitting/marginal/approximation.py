"""How far Laplace's approximation lies from the true marginal likelihood."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from icselect.arrays import Floats
from icselect.data.effects import RandomEffects
from icselect.fitting.marginal import laplace
from icselect.fitting.marginal.blocks import RowBlock
from icselect.fitting.marginal.layout import MixedLayout
from icselect.fitting.marginal.likelihood import MarginalLikelihood
from icselect.fitting.marginal.modes import find_modes


@np.errstate(all="ignore")
def laplace_error(likelihood: MarginalLikelihood, layout: MixedLayout, vector: Floats) -> float:
    """An estimate of the true log-likelihood less the approximation.

    Each effect in turn is integrated by quadrature, with the others held at their modes, and set against
    Laplace's value for the same integral. That leaves out what only effects together do to the shape.
    """
    return sum(_of_block(block, layout, vector) for block in likelihood.blocks)


def _of_block(block: RowBlock, layout: MixedLayout, vector: Floats) -> float:
    modes = find_modes(block, layout, vector, laplace.MODE_TOLERANCE)
    if modes is None:
        return np.nan
    structure, loadings = block.structure, modes.precision.loadings
    parts = loadings * modes.u.take(structure.columns)
    offset = parts.sum(axis=0) + (0.0 if block.rows.offset is None else block.rows.offset)
    error = 0.0
    for grouping, span in zip(structure.effects, structure.spans, strict=True):
        for effect in range(span.start, span.stop):
            if not (size := np.abs(loadings[effect]).max()):
                continue
            values = loadings[effect, None] / size
            alone = replace(grouping, effects=grouping.effects[:1], blocks=(range(1),), values=values)
            rows = replace(block.rows, offset=offset - parts[effect], effects=RandomEffects((alone,)))
            conditional, (single, point) = MarginalLikelihood(rows), layout.with_one_effect(vector, size)
            error += (
                conditional.at(single, point, 0).value[0] - conditional.by_laplace(single, point, 0).value[0]
            )
    return float(error)
