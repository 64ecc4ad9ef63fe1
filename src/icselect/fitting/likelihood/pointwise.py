"""The likelihood row by row: each row's value, and the products of the rows' scores."""

from collections.abc import Iterator

import numpy as np

from icselect.arrays import Floats
from icselect.data.effects import no_effects_for
from icselect.data.observations import Observations
from icselect.families.kernels.kernel import Free
from icselect.families.numerics.jet import Jet, pairs
from icselect.fitting.likelihood.contributions import split
from icselect.fitting.likelihood.layout import Layout
from icselect.fitting.likelihood.sums import Sums, Weighted, add_derivatives
from icselect.pieces import for_pieces

_CELLS = 1 << 16
_FULL_LEVERAGE = 0.99


def row_jets(
    layout: Layout, vectors: Floats, observations: Observations, free: Free, curvature: bool = False
) -> Iterator[tuple[slice, Observations, Jet]]:
    """For each block of rows, their log-likelihoods and first derivatives as (vectors, rows).

    With `curvature`, the second derivatives too.
    """
    if observations.effects is not None:
        raise no_effects_for("This analysis")
    length, kernel = max(_CELLS // len(vectors), 64), layout.kernel
    for start in range(0, len(observations), length):
        place = slice(start, start + length)
        rows = observations.take(place)
        shape = len(vectors), len(rows)
        second = list(pairs(free)) if curvature else []
        total = Jet(
            np.zeros(shape),
            {name: np.zeros(shape) for name in free},
            {key: np.zeros(shape) for key in second},
        )
        if rows.log_jacobian is not None:
            total.value += rows.log_jacobian
        with np.errstate(all="ignore"):
            for part in split(rows, kernel.logarithmic, None):
                jet = part.evaluate(kernel, layout.predictors(vectors, part), free)
                jet = Jet(
                    jet.value - (part.y if kernel.logarithmic and part.kind == "density" else 0.0),
                    jet.d,
                    {key: jet.dd[key] for key in second if key in jet.dd},
                )
                if part.weights is not None:  # the samples in which the row is of this kind
                    jet = jet.map(lambda entry, chosen=part.weights: np.where(chosen != 0, entry, 0.0))  # type: ignore[misc]
                own, sign = slice(None) if part.rows is None else part.rows, -1.0 if part.window else 1.0
                total.value[:, own] += sign * jet.value
                for name, entry in jet.d.items():
                    total.d[name][:, own] += sign * entry
                for key, entry in jet.dd.items():
                    total.dd[key][:, own] += sign * entry
        yield place, rows, total


def pointwise(layout: Layout, vectors: Floats, observations: Observations) -> Floats:
    """(vectors, rows). A row whose whole truncation window is impossible is impossible itself."""
    values = np.empty((len(vectors), len(observations)))
    for place, _, jet in row_jets(layout, vectors, observations, ()):
        values[:, place] = np.where(np.isnan(jet.value), -np.inf, jet.value)
    return values


def scores(layout: Layout, vector: Floats, observations: Observations) -> Floats:
    """(rows, coefficients), which is dense: callers with many rows take a block at a time."""
    matrix = np.zeros((len(observations), layout.size))
    for place, rows, jet in row_jets(layout, vector[None], observations, layout.family.free):
        for name, slope in jet.d.items():
            columns = rows.designs[layout.roles[name]].dense() if name in layout.roles else 1.0
            matrix[place, layout.slots[name]] = slope.T * columns
    return matrix


def score_products(
    layout: Layout, vector: Floats, observations: Observations, covariance: Floats | None = None
) -> Floats:
    """Σ w ssᵀ over the rows. Given the model's `covariance`, each score is the one that its row would have
    had if left out of the fit: HC3 (MacKinnon and White 1985)."""
    free = layout.family.free
    own = {}
    if covariance is not None:
        own = {name: given_the_rest(covariance, layout.slots[name])[0] for name in layout.roles}

    def products(piece: slice) -> Floats:
        sums = Sums(1, layout.size)
        for _, rows, jet in row_jets(
            layout, vector[None], observations.take(piece), free, covariance is not None
        ):
            if covariance is not None:
                factor = np.ones(jet.value.shape)
                for name, role in layout.roles.items():
                    x = rows.designs[role].dense()
                    leverage = -jet.dd[name, name] * np.vecdot(x @ own[name], x)
                    factor = np.maximum(factor, jackknife_factor(leverage))
                # The whole score is scaled, since the parts of correlated parameters offset each other.
                jet.d.update({name: jet.d[name] * factor for name in free})
            squares = Jet(jet.value, None, {(a, b): jet.d[a] * jet.d[b] for a, b in pairs(free)})
            add_derivatives(sums, slice(None), squares, layout, rows, Weighted(rows.weights, jet.value.shape))
        return sums.hessian[0]

    return np.sum(for_pieces(products, len(observations)), axis=0)


def given_the_rest(covariance: Floats, slot: slice) -> tuple[Floats, Floats]:
    """One predictor's covariance with the other parameters held, and its regression on them.

    Leverages come from this. The marginal covariance gives far larger ones where the intercept trades off
    against a shape or a cut.
    """
    scale = np.sqrt(covariance.diagonal())
    rest = scale > 0
    rest[slot] = False
    slopes = np.zeros_like(covariance[slot])
    if rest.any() and np.isfinite(covariance).all():
        correlation = covariance[np.ix_(rest, rest)] / np.outer(scale[rest], scale[rest])
        inverse = np.linalg.pinv(correlation, hermitian=True)
        slopes[:, rest] = (covariance[slot][:, rest] / scale[rest]) @ inverse / scale[rest]
    return covariance[slot, slot] - slopes @ covariance[:, slot], slopes


def jackknife_factor(leverage: Floats) -> Floats:
    """1 / (1 − h). A unit that settles a coefficient alone has no residual to scale."""
    return 1 / (1 - np.where((leverage > 0) & (leverage < _FULL_LEVERAGE), leverage, 0.0))
