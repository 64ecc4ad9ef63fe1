"""A block's share of a marginal log-likelihood, and the chain rule from its rows to the coefficients."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from icselect.arrays import Floats
from icselect.data.designs.design import Design
from icselect.data.observations import Observations
from icselect.families.numerics.jet import Jet
from icselect.fitting.likelihood.sums import Sums, Weighted, add_derivatives
from icselect.fitting.marginal.layout import MixedLayout


def impossible(layout: MixedLayout, order: int) -> Sums:
    sums = Sums(1, layout.size, order)
    sums.value[:] = np.nan
    return sums


def design_of(layout: MixedLayout, rows: Observations, predictor: str) -> Design | None:
    """None for a predictor that has an intercept only."""
    return rows.designs[layout.roles[predictor]] if predictor in layout.roles else None


def add_rows(sums: Sums, layout: MixedLayout, rows: Observations, jet: Jet) -> None:
    """Add derivatives in the predictors, one for each row and already weighted."""
    add_derivatives(sums, slice(None), jet.map(np.atleast_2d), layout, rows, Weighted(None, (1, len(rows))))


def add_cross_terms(sums: Sums, layout: MixedLayout, rows: Observations, mixed: Mapping[str, Floats]) -> None:
    """Add second derivatives in a predictor and a cell of L: (cells, rows) for each predictor."""
    for name, entries in mixed.items():
        design = design_of(layout, rows, name)
        part = entries.sum(axis=1, keepdims=True) if design is None else design.transposed_times(entries)
        sums.hessian[0, layout.effects, layout.slots[name]] += part
        sums.hessian[0, layout.slots[name], layout.effects] += part.T
