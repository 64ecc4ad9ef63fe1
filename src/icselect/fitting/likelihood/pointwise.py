"""The likelihood row by row: each row's value, and the products of the rows' scores."""

from collections.abc import Iterator

import numpy as np

from icselect.arrays import Floats, Ints
from icselect.data.observations import Observations
from icselect.families.kernels.kernel import Free
from icselect.families.numerics.jet import Jet, pairs
from icselect.fitting.likelihood.contributions import split
from icselect.fitting.likelihood.layout import Layout
from icselect.fitting.likelihood.sums import Sums, Weighted, add_derivatives

_CELLS = 1 << 16


def _row_jets(
    layout: Layout, vectors: Floats, observations: Observations, free: Free
) -> Iterator[tuple[slice, Observations, Jet]]:
    """For each block of rows, their log-likelihoods and first derivatives as (vectors, rows)."""
    length, kernel = max(_CELLS // len(vectors), 64), layout.kernel
    for start in range(0, len(observations), length):
        place = slice(start, start + length)
        rows = observations.take(place)
        shape = len(vectors), len(rows)
        total = Jet(np.zeros(shape), {name: np.zeros(shape) for name in free})
        if rows.log_jacobian is not None:
            total.value += rows.log_jacobian
        with np.errstate(all="ignore"):
            for part in split(rows, kernel.logarithmic, None):
                jet = part.evaluate(kernel, layout.predictors(vectors, part), free)
                jet = Jet(
                    jet.value - (part.y if kernel.logarithmic and part.kind == "density" else 0.0), jet.d
                )
                if part.weights is not None:  # the samples in which the row is of this kind
                    jet = jet.map(lambda entry, chosen=part.weights: np.where(chosen != 0, entry, 0.0))  # type: ignore[misc]
                own, sign = slice(None) if part.rows is None else part.rows, -1.0 if part.window else 1.0
                total.value[:, own] += sign * jet.value
                for name, entry in jet.d.items():
                    total.d[name][:, own] += sign * entry
        yield place, rows, total


def pointwise(layout: Layout, vectors: Floats, observations: Observations) -> Floats:
    """(vectors, rows). A row whose whole truncation window is impossible is impossible itself."""
    values = np.empty((len(vectors), len(observations)))
    for place, _, jet in _row_jets(layout, vectors, observations, ()):
        values[:, place] = np.where(np.isnan(jet.value), -np.inf, jet.value)
    return values


def scores(layout: Layout, vector: Floats, observations: Observations) -> Floats:
    """(rows, coefficients), which is dense: callers with many rows take a block at a time."""
    matrix = np.zeros((len(observations), layout.size))
    for place, rows, jet in _row_jets(layout, vector[None], observations, layout.family.free):
        for name, slope in jet.d.items():
            columns = rows.designs[layout.roles[name]].dense() if name in layout.roles else 1.0
            matrix[place, layout.slots[name]] = slope.T * columns
    return matrix


def score_products(
    layout: Layout, vector: Floats, observations: Observations, cluster: Ints | None
) -> Floats:
    """Σ ssᵀ over observations, or over clusters whose rows' scores are first added up."""
    if cluster is not None:
        totals = _cluster_scores(layout, vector, observations, np.unique(cluster, return_inverse=True)[1])
        return totals.T @ totals
    sums, free = Sums(1, layout.size), layout.family.free
    for _, rows, jet in _row_jets(layout, vector[None], observations, free):
        products = {(a, b): jet.d[a] * jet.d[b] for a, b in pairs(free)}
        add_derivatives(
            sums,
            slice(None),
            Jet(jet.value, None, products),
            layout,
            rows,
            Weighted(rows.weights, jet.value.shape),
        )
    return sums.hessian[0]


def _cluster_scores(layout: Layout, vector: Floats, observations: Observations, codes: Ints) -> Floats:
    totals = np.zeros((codes.max() + 1, layout.size))
    length = max(16 * _CELLS // layout.size, 256)
    for start in range(0, len(observations), length):
        rows = observations.take(slice(start, start + length))
        weighted = scores(layout, vector, rows) * (1.0 if rows.weights is None else rows.weights[:, None])
        cells = codes[start : start + length, None] * layout.size + np.arange(layout.size)
        np.add.at(totals.ravel(), cells.ravel(), weighted.ravel())
    return totals
