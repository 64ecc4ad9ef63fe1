"""The likelihood row by row: each row's value, and the products of the rows' scores."""

from collections.abc import Iterator

import numpy as np

from icselect.arrays import Floats, Ints
from icselect.data.observations import Observations
from icselect.families.jet import Jet, pairs
from icselect.families.kernel import Free
from icselect.fitting.layout import Layout
from icselect.fitting.terms import split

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
            for term in split(rows, kernel.logarithmic, None):
                jet = term.evaluate(kernel, layout.predictors(vectors, term), free)
                jet = Jet(
                    jet.value - (term.y if kernel.logarithmic and term.kind == "density" else 0.0), jet.d
                )
                if term.weights is not None:  # the samples in which the row is of this kind
                    jet = jet.map(lambda entry, chosen=term.weights: np.where(chosen != 0, entry, 0.0))  # type: ignore[misc]
                own, sign = slice(None) if term.rows is None else term.rows, -1.0 if term.window else 1.0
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


def score_products(
    layout: Layout, vector: Floats, observations: Observations, cluster: Ints | None
) -> Floats:
    """Σ ssᵀ over observations, or over clusters whose rows' scores are first added up."""
    free, slots = layout.family.free, layout.slots
    products = np.zeros((layout.size, layout.size))
    codes = None if cluster is None else np.unique(cluster, return_inverse=True)[1]
    totals = np.zeros((layout.size, 0 if codes is None else codes.max() + 1))
    for place, rows, jet in _row_jets(layout, vector[None], observations, free):
        weights = np.ones(len(rows)) if rows.weights is None else rows.weights
        designs = {name: rows.designs[role] for name, role in layout.roles.items()}
        if codes is None:
            for a, b in pairs(free):
                a, b = (a, b) if a in designs else (b, a)
                entry = weights * jet.d[a] * jet.d[b]
                if b in designs:
                    products[slots[a], slots[b]] += designs[a].gram(entry, designs[b])[0]
                else:
                    products[slots[a], slots[b]] += (
                        designs[a].transposed_times(entry).T if a in designs else entry.sum()
                    )
                products[slots[b], slots[a]] = products[slots[a], slots[b]].T
            continue
        for name in free:
            for start in range(0, len(rows), 4096):  # a wide design is made dense a little at a time
                part = slice(start, start + 4096)
                scores = (weights * jet.d[name][0])[None, part]
                if name in designs:
                    scores = scores * designs[name].take(part).dense().T
                np.add.at(totals[slots[name]].T, codes[place][part], scores.T)
    return products if codes is None else totals @ totals.T
