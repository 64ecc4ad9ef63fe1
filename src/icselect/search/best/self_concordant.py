"""Logistic and Poisson regression, whose deviance is sure to rise by a known share of Wald's statistic.

A row's curvature changes by at most the factor exp|u| when its predictor moves by u. So if ρ² is the largest
variance of a fitted predictor, a move whose Wald statistic is q raises the deviance by at least
2 ψ(ρ √q) / ρ², with ψ(x) = exp(−x) + x − 1 (Bach 2010, "Self-concordant analysis for logistic regression",
proposition 1). That ρ is a quadratic's `bend`.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

import numpy as np

from icselect.arrays import Flags, Floats
from icselect.pieces import pieces
from icselect.search.best.bounds import Bounds, Evaluation
from icselect.search.best.wald import Quadratics, masked_inverse, matvec
from icselect.search.scoring import Scorer
from icselect.search.space import Space

# The log partition function of the natural parameter, and its first two derivatives.
Cumulant = Callable[[Floats], tuple[Floats, Floats, Floats]]

_CONVERGED = 1e-8  # the Newton decrement, and the curvature of a row that separation has fitted perfectly
_STALE = 0.15  # once a predictor has moved this far, the information is formed again
_RIDGE = 1e-11  # keeps a separated coefficient finite
_MOST_PASSES = 60
_CELLS = 1 << 17  # models × rows at once
_PRODUCT_CELLS = 1 << 22  # rows × pairs of columns, where those products are kept


def poisson_cumulant(eta: Floats) -> tuple[Floats, Floats, Floats]:
    mean = np.exp(eta)
    return mean, mean, mean


def logistic_cumulant(eta: Floats) -> tuple[Floats, Floats, Floats]:
    odds = np.exp(np.minimum(eta, 700.0))
    total = 1 + odds
    chance = odds / total
    return np.maximum(np.log(total), eta), chance, chance / total


class SelfConcordantBounds(Bounds):
    """Newton's method from the parent's Wald update. Whatever it cannot settle goes to the solver."""

    takes_starts = closed_form = True

    def __init__(self, scorer: Scorer, space: Space, place: int, cumulant: Cumulant) -> None:
        super().__init__(scorer, space, place)
        rows = self.subsets.observations
        self._cumulant, self._design, self._offset = cumulant, rows.designs["location"], rows.offset
        self._totals = rows.y * rows.row_weights
        self._trials = rows.row_weights if rows.size is None else rows.row_weights * rows.size
        self._weighted = rows.weights is not None or rows.size is not None
        self._cold = np.zeros((1, self._design.width))
        self._constant = 0.0
        # Each later fit can start from the smallest model's, and the solver's deviance fixes the constant.
        deviance, self._cold = self._newton(self._columns(self.ends[:1]), self._first_start())[:2]
        self._constant = float(self.fitted(self.ends).deviance[0] - deviance[0])
        self._cold_loss = deviance[0] / 2

    def evaluate(self, held: Flags, starts: Floats | None = None) -> Evaluation:
        self.fits += len(held)
        columns = self._columns(held)
        starts = columns * (self._cold if starts is None else np.where(np.isnan(starts), self._cold, starts))
        size = max(_CELLS // len(self._design), 1)
        parts = [
            self._newton(columns[some], starts[some], self._cold_loss) for some in pieces(len(held), size)
        ]
        deviance, coefficients, covariance, bend = map(np.concatenate, zip(*parts, strict=True))
        if (unsettled := np.isnan(deviance)).any():
            deviance[unsettled] = self.fitted(held[unsettled]).deviance
        return Evaluation(deviance, self.least_k(held), Quadratics(coefficients, covariance, columns, bend))

    @property
    def cost(self) -> float:
        return 50 + 0.06 * len(self.owners) ** 2 + len(self._design) * (0.06 + 1e-4 * len(self.owners) ** 2)

    @np.errstate(all="ignore")
    def slope(self, reach: Floats, bend: Floats) -> Floats:
        """The rise is concave in q. The chord ends where x² / (2 + x), which is below ψ(x), meets `reach`."""
        target = np.maximum(reach * bend**2 / 2, 1e-8)
        x = target / 2 + np.sqrt(target**2 / 4 + 2 * target)
        return np.nan_to_num(2 * (np.expm1(-x) + x) / x**2)

    def _columns(self, held: Flags) -> Flags:
        return self.subsets.independent_columns(held)["location"]

    def _first_start(self) -> Floats:
        """An intercept that is right for the Poisson, and no worse than 0 for the logit."""
        exposure = self._trials if self._offset is None else self._trials * np.exp(self._offset)
        start = np.zeros((1, self._design.width))
        start[0, 0] = np.log(max(self._totals.sum(), _CONVERGED) / exposure.sum())
        return start

    def _at(self, coefficients: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """Half the deviance less a constant, and each row's predictor, residual and curvature."""
        eta = self._design.times(coefficients)
        if self._offset is not None:
            eta += self._offset
        partition, mean, curvature = self._cumulant(eta)
        if self._weighted:
            mean, curvature = mean * self._trials, curvature * self._trials
        return partition @ self._trials - eta @ self._totals, eta, self._totals - mean, curvature

    @np.errstate(all="ignore")
    def _newton(
        self, columns: Flags, starts: Floats, worst: float = np.inf
    ) -> tuple[Floats, Floats, Floats, Floats]:
        """The deviances (NaN if unsettled), coefficients, covariances and bends."""
        count, width = columns.shape
        point, step = starts.copy(), np.zeros((count, width))
        loss, drift, settled = np.full(count, np.inf), np.zeros(count), np.zeros(count, dtype=bool)
        covariance = np.tile(np.eye(width), (count, 1, 1))
        formed_at = np.full((count, len(self._design)), np.inf)  # the predictors behind each covariance
        perfect = np.zeros(formed_at.shape, dtype=bool)
        active = np.arange(count)
        for _ in range(_MOST_PASSES):
            value, eta, residual, curvature = self._at(point[active] + step[active])
            better = value <= np.minimum(loss[active], worst) + 1e-10 * (1 + np.abs(value))
            own = active[better]
            if not better.all():
                worse = active[~better]
                step[worse] /= 2
                astray = worse[np.isinf(loss[worse])]  # a start that is worse than the smallest model's
                point[astray] = self._cold * columns[astray]
                value, eta, residual, curvature = (part[better] for part in (value, eta, residual, curvature))
            point[own] += step[own]
            loss[own] = value
            moved = np.abs(eta - formed_at[own])
            perfect[own] = curvature < _CONVERGED
            if perfect.any():
                perfect[own] &= np.abs(residual) < _CONVERGED
                moved[perfect[own] & np.isfinite(moved)] = 0.0
            drift[own] = moved.max(axis=1, initial=0.0)
            if (stale := drift[own] > _STALE).any():
                fresh = own[stale]
                covariance[fresh] = masked_inverse(
                    self._information(curvature[stale]), columns[fresh], _RIDGE
                )
                formed_at[fresh], drift[fresh] = eta[stale], 0.0
            score = self._design.transposed_times(residual) * columns[own]
            step[own] = matvec(covariance[own], score)
            settled[own] = np.abs(np.vecdot(step[own], score)) < _CONVERGED
            if not len(active := active[~settled[active]]):
                break
        # The information at the maximum is at least exp(−drift) times the one that was formed.
        covariance *= np.exp(drift)[:, None, None]
        covariance[~settled], point[~settled] = np.eye(width), 0.0
        variances = self._row_variances(covariance * columns[:, :, None])
        variances[perfect] = 0.0  # such a row can only fit worse, so the bound can do without it
        bend = np.where(settled, np.sqrt(variances.max(axis=1, initial=0.0)), np.inf)
        return np.where(settled, 2 * loss + self._constant, np.nan), point, covariance, bend

    @cached_property
    def _pairs(self) -> Floats | None:
        """Each row's products of two columns, which make a batch's sums one matrix product."""
        left, right = np.triu_indices(self._design.width)
        if len(left) * len(self._design) > _PRODUCT_CELLS:
            return None
        dense = self._design.dense().T
        return dense[left] * dense[right]

    @cached_property
    def _triangle(self) -> tuple[np.ndarray, np.ndarray]:
        left, right = np.triu_indices(self._design.width)
        return left, right

    def _information(self, curvature: Floats) -> Floats:
        if self._pairs is None:
            return -self._design.gram(-curvature)
        information = np.empty((len(curvature), self._design.width, self._design.width))
        left, right = self._triangle
        information[:, left, right] = information[:, right, left] = curvature @ self._pairs.T
        return information

    def _row_variances(self, covariance: Floats) -> Floats:
        """(models, rows): x′Vx."""
        if self._pairs is not None:
            left, right = self._triangle
            return (covariance[:, left, right] * (2.0 - (left == right))) @ self._pairs
        variances = np.empty((len(covariance), len(self._design)))
        for rows in pieces(len(self._design), max(_CELLS // self._design.width, 1)):
            dense = self._design.take(rows).dense().T
            for own, matrix in zip(variances, covariance, strict=True):
                used = np.flatnonzero(matrix.diagonal())
                block = dense[used]
                own[rows] = np.einsum("cr,cr->r", matrix[np.ix_(used, used)] @ block, block)
        return variances
