"""The generalized Pareto tail above a threshold (Davison and Smith 1990), for one fit or many draws."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from icselect.arrays import Floats
from icselect.data.observations import Observations
from icselect.families.numerics.jet import Value, log1mexp

_GRID = 49  # points along each parameter
_REACH = 7.0  # standard errors
_LEAST_SHAPE = -0.5  # below it the likelihood is irregular (Smith 1985)
_END_POINTS = 1 + np.geomspace(1e-4, 100, 400)  # as multiples of the largest excess
_BALANCED_SHAPES = np.linspace(0, 0.995, 200)


@dataclass(frozen=True, eq=False)
class ParetoTail:
    """A loss, given that it exceeds `threshold`. Parameters of several draws are (draws, 1)."""

    threshold: float
    xi: Value
    sigma: Value

    @np.errstate(all="ignore")
    def logsf(self, x: ArrayLike) -> Value:
        z = np.maximum(np.subtract(x, self.threshold), 0.0) / self.sigma
        return np.where(self.xi * z <= -1, -np.inf, -np.log1p(self._xi * z) / self._xi)

    def isf(self, q: ArrayLike) -> Value:
        return self.threshold + self.sigma * special.boxcox(1 / np.asarray(q), self.xi)

    @np.errstate(all="ignore")
    def area(self, low: ArrayLike, high: ArrayLike) -> Value:
        """The integral of the survival function between two points, where they are above the threshold."""
        start, end = self.logsf(low), self.logsf(high)
        scale = self.sigma * np.exp((1 - self.xi) * start)
        return np.where(start > end, scale * special.boxcox(np.exp(start - end), self.xi - 1), 0.0)

    def above(self, threshold: float) -> ParetoTail:
        """The same tail from a higher threshold."""
        sigma = self.sigma + self.xi * (threshold - self.threshold)
        return ParetoTail(threshold, self.xi, np.maximum(sigma, 1e-300))

    @np.errstate(all="ignore")
    def loglik(self, rows: Observations) -> Value:
        """Of rows that lie above the threshold, with their censoring and truncation."""
        reached = self.logsf(rows.y)
        each = (1 + self.xi) * reached - np.log(self.sigma)
        if rows.upper is not None:
            each = np.where(rows.upper == rows.y, each, reached + log1mexp(self.logsf(rows.upper) - reached))
        entered = 0.0 if rows.truncated_below is None else self.logsf(rows.truncated_below)
        if rows.truncated_above is not None:
            entered = entered + log1mexp(self.logsf(rows.truncated_above) - entered)
        total = (each - entered) @ rows.row_weights
        return np.where(np.isnan(total), -np.inf, total)

    @property
    def _xi(self) -> Value:
        return np.where(np.abs(self.xi) < 1e-12, 1e-12, self.xi)


def regular_loglik(fitted: ParetoTail, rows: Observations) -> float:
    """The most that a regular shape reaches, for a likelihood-ratio test.

    Below it the end point closes on the largest loss, and the gain is far larger than a chi-square allows.
    """
    if fitted.xi >= _LEAST_SHAPE:
        return float(fitted.loglik(rows))
    scales = -_LEAST_SHAPE * (rows.y.max() - fitted.threshold) * _END_POINTS[:, None]
    return float(np.max(ParetoTail(fitted.threshold, _LEAST_SHAPE, scales).loglik(rows)))


def balanced(fitted: ParetoTail, rows: Observations, mean_excess: float) -> tuple[ParetoTail, float]:
    """The likeliest tail whose mean is the observed one, and the deviance that this costs.

    Near ξ = 1 the mean of the plain fit swings by multiples, or to infinity, on a change in ξ that the data
    cannot see. The shape is kept from falling below 0, since an end point would give free cover beyond it.
    """
    shapes = _BALANCED_SHAPES[:, None]
    logliks = ParetoTail(fitted.threshold, shapes, mean_excess * (1 - shapes)).loglik(rows)
    xi = float(_BALANCED_SHAPES[np.argmax(logliks)])
    deviance = float(2 * (fitted.loglik(rows) - np.max(logliks))) if fitted.xi > 0 else 0.0
    return ParetoTail(fitted.threshold, xi, mean_excess * (1 - xi)), deviance


def drawn(fitted: ParetoTail, rows: Observations, count: int, rng: np.random.Generator) -> ParetoTail:
    """Parameters in proportion to their likelihood, which is skewed where a normal approximation is not.

    The grid is in ξ and log σ(1 + ξ), which are orthogonal (Cox and Reid 1987).
    """
    closed = np.ones(len(rows), dtype=bool) if rows.upper is None else rows.upper < np.inf
    root = np.sqrt(max(rows.row_weights[closed].sum(), 1.0))
    xi = max(float(fitted.xi), _LEAST_SHAPE)
    reach = _REACH * (1 + max(xi, 0)) / root
    shapes = np.linspace(max(xi - reach, _LEAST_SHAPE), xi + reach, _GRID)
    centre = np.log(fitted.sigma * max(1 + float(fitted.xi), 0.3))
    scales = centre + np.linspace(-1, 1, _GRID) * _REACH * np.sqrt(1 + 2 * max(xi, 0)) / root

    def at(shape: Floats, scale: Floats) -> ParetoTail:
        return ParetoTail(fitted.threshold, shape[:, None], (np.exp(scale) / (1 + shape))[:, None])

    logliks = np.concatenate([at(np.full(_GRID, shape), scales).loglik(rows) for shape in shapes])
    row, column = np.divmod(rng.choice(len(logliks), count, p=special.softmax(logliks)), _GRID)
    within = rng.uniform(-0.5, 0.5, (2, count))
    return at(
        shapes[row] + within[0] * (shapes[1] - shapes[0]),
        scales[column] + within[1] * (scales[1] - scales[0]),
    )
