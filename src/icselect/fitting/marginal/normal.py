"""The exact marginal likelihood of normal responses under one grouping factor, from cross-products.

An orthogonal rotation splits a group's residuals in two. Those in the span of its effects' columns, t, are
normal with covariance V = σ²I + RΣR′, where R′R = Z′Z. The rest are independent with variance σ², and only
their sum of squares matters. After one pass over the rows, a value costs nothing that grows with them.
"""

from __future__ import annotations

import numpy as np

from icselect.arrays import Floats
from icselect.data.observations import Observations
from icselect.families.distributions.distribution import to_kernel_scale
from icselect.families.kernels.kernel import LOCATION
from icselect.families.numerics.gamma_functions import HALF_LOG_2PI
from icselect.families.standard.location_scale import SCALE, LocationScale
from icselect.families.standard.normal import Normal
from icselect.fitting.likelihood.layout import Layout
from icselect.fitting.likelihood.sums import Sums
from icselect.fitting.marginal import small_matrices as small
from icselect.fitting.marginal.blocks import GroupSums
from icselect.fitting.marginal.layout import MixedLayout

_RANK = 1e-11  # the share of a column's sum of squares in a group that rounding leaves, where others span it
_MOST_CELLS = 1 << 25


def is_normal(layout: Layout, rows: Observations) -> bool:
    """Whether the log-likelihood is quadratic in the effects."""
    kernel, below = layout.kernel, rows.truncated_below
    uncut = rows.upper is None and rows.truncated_above is None and (below is None or not below.any())
    return uncut and isinstance(kernel, LocationScale) and isinstance(kernel.standard, Normal)


def has_cross_products(layout: Layout, rows: Observations) -> bool:
    assert rows.effects is not None
    cells = sum(len(own.levels) * own.dimension for own in rows.effects) * layout.size
    plain = len(rows.effects) == 1 and SCALE not in layout.roles and rows.size is None
    return plain and cells <= _MOST_CELLS and is_normal(layout, rows)


class CrossProducts:
    def __init__(self, rows: Observations, logarithmic: bool) -> None:
        assert rows.effects is not None
        (grouping,), design, weights = rows.effects, rows.designs.get("location"), rows.row_weights
        y = to_kernel_scale(rows.y, logarithmic) - (0.0 if rows.offset is None else rows.offset)
        self.n = float(weights.sum())
        # Residuals from least squares stand for y, whose own squares could swamp theirs.
        if design is None:
            gram, self.origin = np.array([[self.n]]), np.array([weights @ y / self.n])
            residuals = y - self.origin
        else:
            gram = design.gram(weights[None])[0]
            self.origin = np.linalg.lstsq(gram, design.transposed_times((weights * y)[None])[0])[0]
            residuals = y - design.times(self.origin[None])[0]
        sums = GroupSums(grouping.codes, len(grouping.levels))
        weighted = np.ascontiguousarray((grouping.values * weights).T)
        own = np.array([sums.of_column(column, weighted).T for column in grouping.values])
        self.roots, inverses = _roots(own)
        others = np.concatenate([sums.of_design(design, weighted), sums.of_column(residuals, weighted)[None]])
        self.between = small.times(inverses, others.T)  # (effects, groups, columns and then y)

        # The residuals' part within groups is formed row by row, as it may be tiny beside the rest.
        fitted = small.times(small.transposed(inverses), self.between[:, :, -1])
        residuals = residuals - np.einsum("qn,qn->n", grouping.values, fitted.take(grouping.codes, axis=1))
        scaled = (weights * residuals)[None]
        cross = np.zeros(1) if design is None else design.transposed_times(scaled)[0]
        flat = self.between[:, :, :-1].reshape(-1, len(gram))
        curvatures, directions = np.linalg.eigh(gram - flat.T @ flat)
        kept = directions[:, curvatures > _RANK * np.abs(gram).max(initial=0.0)]  # the rest is between groups
        gram, cross = (kept * curvatures[len(gram) - kept.shape[1] :]) @ kept.T, kept @ (cross @ kept)
        self.within = np.block([[gram, cross[:, None]], [cross, scaled @ residuals]])

    def sums(self, layout: MixedLayout, vector: Floats, order: int) -> Sums:
        slopes, scale = layout.slots[LOCATION], layout.slots[SCALE].start
        factor, variance = layout.cholesky(vector), np.exp(2 * vector[scale])
        combination = np.append(self.origin - vector[slopes], 1.0)
        spreads = np.einsum("ijg,jk->ikg", self.roots, factor)
        noise = variance * np.broadcast_to(small.identity(len(factor)), spreads.shape)
        whitening = small.inverse_cholesky(noise + small.product(spreads, small.transposed(spreads)))
        t = small.times(whitening, self.between @ combination)
        pull, rest = self.within @ combination / variance, self.n - t.size
        squares = combination @ pull
        sums = Sums(1, layout.size, order)
        sums.value -= (small.log_determinants(whitening).sum() + np.sum(t * t) + squares) / 2
        sums.value -= rest * vector[scale] + self.n * HALF_LOG_2PI
        if not order:
            return sums

        # From here on V is whitened to I. `changes` are its derivatives in log σ and in each cell of L.
        roots, spreads = layout.unit * small.product(whitening, self.roots), small.product(whitening, spreads)
        halves = np.einsum("img,jmg->mijg", roots[:, layout.cells.rows], spreads[:, layout.cells.columns])
        of_scale = 2 * variance * small.product(whitening, small.transposed(whitening))
        changes = np.concatenate([of_scale[None], halves + halves.swapaxes(1, 2)])
        excess = t[:, None] * t - small.identity(len(t))
        places = [scale, *range(layout.size)[layout.effects]]
        columns = small.times(whitening, self.between[:, :, :-1]).reshape(t.size, -1)
        flat, gradient = changes.reshape(len(places), -1), sums.gradient[0]
        gradient[slopes] = t.ravel() @ columns + pull[:-1]
        gradient[places] = of_changes = flat @ excess.ravel() / 2
        gradient[scale] += squares - rest
        if order == 1:
            return sums

        hessian, moved = sums.hessian[0], np.einsum("mijg,jg->mig", changes, t).reshape(len(places), -1)
        hessian[slopes, slopes] = -columns.T @ columns - self.within[:-1, :-1] / variance
        hessian[places, slopes] = -moved @ columns
        hessian[scale, slopes] -= 2 * pull[:-1]
        hessian[slopes, places] = hessian[places, slopes].T
        hessian[np.ix_(places, places)] = flat @ flat.T / 2 - moved @ moved.T
        hessian[scale, scale] += 2 * (of_changes[0] - squares)
        in_covariance = np.einsum("iag,ibg->ab", roots, small.product(excess, roots))
        same_column = np.equal.outer(layout.cells.columns, layout.cells.columns)
        hessian[layout.effects, layout.effects] += (
            in_covariance[np.ix_(*[layout.cells.rows] * 2)] * same_column
        )
        return sums


def _roots(grams: Floats) -> tuple[Floats, Floats]:
    """R with R′R = Z′Z, and the matrix that takes Z′v to the rotated v. A group's rank may be short."""
    size = len(grams)
    roots, inverses = np.zeros(grams.shape), np.zeros(grams.shape)
    for row in range(size):
        left = grams[row] - np.einsum("kg,kjg->jg", roots[:row, row], roots[:row])
        pivot = np.where(left[row] > _RANK * grams[row, row], left[row], np.inf) ** -0.5
        roots[row, row:] = left[row:] * pivot
        inverses[row] = (
            small.identity(size)[row] - np.einsum("kg,kjg->jg", roots[:row, row], inverses[:row])
        ) * pivot
    return roots, inverses
