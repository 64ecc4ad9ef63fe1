"""Profile-likelihood intervals, for figures that rest on a coefficient with no finite estimate.

Samples drawn from a separated fit all repeat the separation, and its standard errors have no bound. The
likelihood still rules values out: the interval is the range of the figure over the coefficients whose
log-likelihood is within χ²/2 of the supremum.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from operator import methodcaller
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import chdtri

from icselect.arrays import Flags, Floats
from icselect.diagnostics.quantities.figures import Figure, evaluate, smoothed
from icselect.families.kernels.kernel import LOCATION
from icselect.fitting.likelihood import Likelihood
from icselect.fitting.solver import End
from icselect.fitting.sums import Request

if TYPE_CHECKING:
    from icselect.data.observations import Observations
    from icselect.diagnostics.quantities.blend import Portfolio
    from icselect.fitting.estimate import Estimate

_FLAT = 1e-3  # information below this, along a direction of the standardised coefficients, is none
_RIDGE = 0.01
_STEP = 1e-5
_SLACK = 1e-4  # in the log-likelihood
_VANISHING = 1e-9
_FARTHEST = 60.0  # the log of a figure so near its bound that there is no more to find


def separated_rows(estimate: Estimate, rows: Observations) -> Flags:
    """The rows whose location can move at no cost in likelihood, because the fit is at an edge."""
    point = estimate.point
    assert point is not None
    layout, kernel = point.layout, point.layout.kernel
    scaled = kernel.discrete or kernel.logarithmic
    if point.end != End.EDGE or kernel.kink or not scaled or LOCATION not in layout.family.free:
        return np.zeros(len(rows), dtype=bool)
    slot = layout.slots[LOCATION]
    sizes, directions = np.linalg.eigh(estimate.information[slot, slot])
    flat = directions.T[np.abs(sizes) < _FLAT]
    if LOCATION not in layout.roles or not len(flat):
        return np.full(len(rows), len(flat) > 0)
    return np.abs(rows.designs[layout.roles[LOCATION]].times(flat)).max(axis=0) > _FLAT


@np.errstate(all="ignore")
def profile_intervals(portfolio: Portfolio, figures: Sequence[Figure], level: float) -> Floats:
    """(2, figures)."""
    region, ends = _Region(portfolio.estimate, level), np.empty((2, len(figures)))
    for at, figure in enumerate(figures):
        for side, sign in enumerate((-1, 1)):
            vector = region.farthest(partial(_height, portfolio, figure, sign))
            ends[side, at] = evaluate([figure], portfolio.at(vector[None])).item()
    # An end that only the search's stopping has kept finite.
    return np.where(
        ends < _VANISHING * np.minimum(ends[1], 1), 0.0, np.where(np.log(ends) >= _FARTHEST, np.inf, ends)
    )


def _height(portfolio: Portfolio, figure: Figure, sign: int, vectors: Floats) -> Floats:
    """The figure in logs, or a chance in logits, where it keeps a slope however near it is to its bound."""
    blend = portfolio.at(vectors)
    height = np.log(smoothed([figure], blend))
    if portfolio.rows.outcome == "binary":
        height -= np.log(blend.expect(methodcaller("pdf", 0.0)))
    return sign * height[:, 0]


class _Region:
    """The coefficients that the likelihood ratio does not reject."""

    def __init__(self, estimate: Estimate, level: float) -> None:
        from scipy.optimize import minimize

        assert estimate.point is not None
        self._point, self._likelihood = estimate.point, Likelihood(estimate.observations)
        free = self._point.free
        self._least = self._loglik(estimate.vector[free])[0] - chdtri(1, 1 - level) / 2

        # The fit itself lies where every slope has vanished. A slight ridge gives a start that has some.
        ridge = np.zeros(len(free))
        ridge[self._point.layout.slots[LOCATION]] = _RIDGE
        ridge = ridge[free]
        self._start = minimize(
            lambda x: ridge @ x**2 / 2 - self._loglik(x)[0],
            estimate.vector[free],
            jac=lambda x: ridge * x - self._loglik(x)[1],
            hess=lambda x: np.diag(ridge) - self._loglik(x)[2],
            method="trust-exact",
        ).x
        sizes, directions = np.linalg.eigh(-self._loglik(self._start)[2])
        self._axes = directions / np.sqrt(np.maximum(sizes, 0) + _RIDGE)  # about a standard error long

    def _vectors(self, free: Floats) -> Floats:
        vectors = np.tile(self._point.vector, (len(free), 1))
        vectors[:, self._point.free] = free
        return vectors

    def _loglik(self, x: Floats) -> tuple[float, Floats, Floats]:
        """With its gradient and Hessian, in the free coefficients."""
        layout, free = self._point.layout, self._point.free
        request = Request(layout, layout.family.free, self._vectors(x[None]), np.zeros(1, dtype=np.intp))
        (sums,) = self._likelihood.totals([request])
        value = float(np.nan_to_num(sums.value[0], nan=-1e30, neginf=-1e30))
        return (
            value,
            np.nan_to_num(sums.gradient[0, free]),
            np.nan_to_num(sums.hessian[0][np.ix_(free, free)]),
        )

    def farthest(self, height: Callable[[Floats], Floats]) -> Floats:
        """The vector in the region that is highest, by a function of (vectors, coefficients)."""
        from scipy.optimize import minimize

        best, steps = self._point.vector, np.vstack([np.zeros(len(self._axes)), _STEP * self._axes.T])
        highest = np.nan_to_num(height(best[None])[0], nan=-np.inf)

        @lru_cache(maxsize=1)
        def room(*u: float) -> tuple[float, Floats]:
            value, gradient, _ = self._loglik(self._start + self._axes @ u)
            return value - self._least, gradient @ self._axes

        def depth(u: Floats) -> tuple[float, Floats]:
            nonlocal best, highest
            vectors = self._vectors(self._start + self._axes @ u + steps)
            heights = np.nan_to_num(height(vectors), nan=-1e3, neginf=-1e3).clip(max=_FARTHEST)
            if heights[0] > highest and room(*u)[0] > -_SLACK:
                best, highest = vectors[0], heights[0]
            return -heights[0], (heights[0] - heights[1:]) / _STEP

        inside = {"type": "ineq", "fun": lambda u: room(*u)[0], "jac": lambda u: room(*u)[1]}
        minimize(depth, np.zeros(len(self._axes)), jac=True, method="SLSQP", constraints=inside)
        return best
