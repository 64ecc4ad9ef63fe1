"""Refuse random effects whose variances no responses could determine, before any is fitted."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from icselect.arrays import Floats
from icselect.data.effects import Grouping, is_nested
from icselect.data.observations import Observations
from icselect.errors import InputError
from icselect.families.family import Family
from icselect.fitting.likelihood.layout import Layout
from icselect.fitting.marginal.likelihood import has_quadrature
from icselect.fitting.marginal.normal import is_normal

_DEPENDENT = 1e-13  # an eigenvalue of products with a unit diagonal, below which it is rounding
_PROBED_ROWS = 20_000


def require_estimable(rows: Observations, families: Sequence[Family]) -> None:
    assert rows.effects is not None
    codes = rows.effects.groupings[0].codes
    if rows.cluster is not None and not (has_quadrature(rows.effects) and is_nested(codes, rows.cluster)):
        raise InputError(
            "With random effects, `cluster` needs one grouping factor, each of whose groups lies within one "
            "cluster. Leave out `cluster`, or give the clusters an effect too, as in (1 | cluster)."
        )
    for grouping in rows.effects:
        if grouping.dimension > 1 and _has_idle_correlation(grouping):
            raise InputError(
                f"The effects of {grouping.name} ({', '.join(grouping.effects)}) vary too little within its "
                "groups for their variances and correlations to be told apart. Leave out the slope of any "
                "covariate that is constant within the groups."
            )
        absorbing = [family for family in families if _absorbs_noise(family, rows)]
        if (
            absorbing
            and rows.n <= len(grouping.levels) * grouping.dimension
            and _mimics_noise(grouping, rows)
        ):
            count = "a group for every row" if grouping.dimension == 1 else "as many effects as rows"
            raise InputError(
                f"{grouping.name} has {count}, so under the {absorbing[0].name} their variance cannot be "
                "told from that of the rows themselves. Leave out an effect, or use larger groups."
            )


def _absorbs_noise(family: Family, rows: Observations) -> bool:
    """Whether an effect for each row would only rescale the family's own noise."""
    if rows.support.of_trials:
        return True
    return (
        is_normal(Layout(family, rows.designs), rows) and family.spread in family.free and rows.size is None
    )


def _products(grouping: Grouping, weights: Floats, noise: bool) -> Floats:
    """The inner products of the rows' covariance matrices that each cell of Σ adds, and then the noise."""
    values, size = grouping.values, grouping.dimension
    grams = np.array([[np.bincount(grouping.codes, weights * a * b) for b in values] for a in values])
    cells = np.zeros((len(grouping.entries), size, size))
    for cell, (row, column) in zip(cells, grouping.entries, strict=True):
        cell[row, column] = cell[column, row] = 1.0
    pairs = np.einsum("abg,cdg->acbd", grams, grams, optimize=True).reshape(size**2, -1)
    flat = cells.reshape(len(cells), -1)
    products, traces = flat @ pairs @ flat.T, flat @ grams.sum(axis=2).ravel()
    return np.block([[products, traces[:, None]], [traces, weights.sum()]]) if noise else products


def _is_singular(products: Floats) -> bool:
    scale = np.sqrt(np.maximum(products.diagonal(), 1e-300))
    return bool(np.linalg.eigvalsh(products / np.outer(scale, scale))[0] < _DEPENDENT)


def _has_idle_correlation(grouping: Grouping) -> bool:
    """Some of the rows usually settle it. Independent effects on raw years are merely hard to tell apart."""
    parts = [grouping.take(slice(_PROBED_ROWS)), grouping] if max(map(len, grouping.blocks)) > 1 else []
    return bool(parts) and all(_is_singular(_products(own, np.ones(len(own.codes)), False)) for own in parts)


def _mimics_noise(grouping: Grouping, rows: Observations) -> bool:
    return _is_singular(_products(grouping, rows.row_weights, True))
