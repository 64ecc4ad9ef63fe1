"""Profile-likelihood intervals, for figures that rest on a coefficient with no finite estimate.

Samples drawn from a separated fit all repeat the separation, and its standard errors have no bound. The
likelihood still rules values out: the interval is the range of the figure over the coefficients whose
log-likelihood is within χ²/2 of the supremum.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from operator import methodcaller
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import chdtri

from icselect.analyses.pricing.figures import Figure, evaluate, smoothed
from icselect.arrays import Floats
from icselect.families.kernels.kernel import LOCATION, ZERO
from icselect.fitting import InMemoryLikelihood, SumsRequest
from icselect.ranking.adjustment.design_effects import mean_design_effect
from icselect.ranking.fits.predictions import FLAT

if TYPE_CHECKING:
    from icselect.analyses.pricing.mixtures import Portfolio
    from icselect.fitting import Estimate

_RIDGE = 0.01
_STEP = 1e-5
_SLACK = 1e-4  # in the log-likelihood
_HOPELESS = 30.0  # this far outside the region, a figure is not worked out
_VANISHING = 1e-9
_FARTHEST = 60.0  # the log of a figure so near its bound that there is no more to find
_ENDLESS_COUNT = 1e4  # times the largest count: such a mean has no bound, and its tails take too long
_ROUNDS = 8
_REACH = 3.0  # of one round's search, along each axis


@np.errstate(all="ignore")
def profile_intervals(portfolio: Portfolio, figures: Sequence[Figure], level: float) -> Floats:
    """(2, figures)."""
    region, ends = _Region(portfolio.estimate, level), np.empty((2, len(figures)))
    for at, figure in enumerate(figures):
        for side, sign in enumerate((-1, 1)):
            vector = region.farthest(partial(_height, portfolio, figure, sign))[None]
            endless = sign > 0 and _is_endless(portfolio, vector)
            ends[side, at] = figure.greatest if endless else evaluate([figure], portfolio.at(vector)).item()
    # An end that only the search's stopping has kept finite.
    return np.where(
        ends < _VANISHING * np.minimum(ends[1], 1), 0.0, np.where(np.log(ends) >= _FARTHEST, np.inf, ends)
    )


def _is_endless(portfolio: Portfolio, vectors: Floats) -> bool:
    """Whether the mean of a count has run off, as where a hurdle's level has only zeros."""
    estimate, rows = portfolio.estimate, portfolio.rows
    if not rows.support.of_counts or rows.size is not None:
        return False
    fitted, moved = (
        np.max(estimate.distribution(rows, own).eta[LOCATION]) for own in (estimate.vector[None], vectors)
    )
    return bool(moved > max(fitted, np.log1p(estimate.observations.y.max())) + np.log(_ENDLESS_COUNT))


def _height(portfolio: Portfolio, figure: Figure, sign: int, vectors: Floats) -> Floats:
    """The figure in logs, or a chance in logits, where it keeps a slope however near it is to its bound."""
    if _is_endless(portfolio, vectors):
        return np.full(len(vectors), sign * np.inf)
    mixture = portfolio.at(vectors)
    height = np.log(smoothed([figure], mixture))
    if portfolio.rows.support.of_trials:
        height -= np.log(mixture.expect(methodcaller("pdf", 0.0)))
    return sign * height[:, 0]


class _Region:
    """The coefficients that the likelihood ratio does not reject."""

    def __init__(self, estimate: Estimate, level: float) -> None:
        from scipy.optimize import minimize

        assert estimate.point is not None
        self._point, self._likelihood = estimate.point, InMemoryLikelihood(estimate.observations)
        free = self._point.free
        effect = max(mean_design_effect(estimate), 1.0) if estimate.robust else 1.0
        self._least = self._loglik(estimate.vector[free])[0] - effect * chdtri(1, 1 - level) / 2

        # The fit itself lies where every slope has vanished. A slight ridge gives a start that has some.
        ridge = np.zeros(len(free))
        for name in {LOCATION, ZERO}.intersection(self._point.layout.slots):
            ridge[self._point.layout.slots[name]] = _RIDGE
        ridge = ridge[free]
        self._start = minimize(
            lambda x: ridge @ x**2 / 2 - self._loglik(x)[0],
            estimate.vector[free],
            jac=lambda x: ridge * x - self._loglik(x)[1],
            hess=lambda x: np.diag(ridge) - self._loglik(x)[2],
            method="trust-exact",
        ).x
        # With many coefficients, as where the base level is separated, the ridge can pull it outside.
        while self._loglik(self._start)[0] < self._least - _SLACK:
            self._start += 0.05 * (estimate.vector[free] - self._start)

    def _vectors(self, free: Floats) -> Floats:
        vectors = np.tile(self._point.vector, (len(free), 1))
        vectors[:, self._point.free] = free
        return vectors

    def _loglik(self, x: Floats) -> tuple[float, Floats, Floats]:
        """With its gradient and Hessian, in the free coefficients."""
        layout, free = self._point.layout, self._point.free
        request = SumsRequest(layout, layout.family.free, self._vectors(x[None]), np.zeros(1, dtype=np.intp))
        (sums,) = self._likelihood.totals([request])
        value = float(np.nan_to_num(sums.value[0], nan=-1e30, neginf=-1e30))
        return (
            value,
            np.nan_to_num(sums.gradient[0, free]),
            np.nan_to_num(sums.hessian[0][np.ix_(free, free)]),
        )

    def _axes(self, x: Floats) -> Floats:
        """Columns about a standard error long, but none so long as to move a row's predictor by over 1."""
        layout, designs = self._point.layout, self._likelihood.observations.designs
        sizes, directions = np.linalg.eigh(-self._loglik(x)[2])
        whole = self._vectors(directions.T) - self._vectors(np.zeros((1, len(x))))
        moves = np.ones(len(x))
        for name, role in layout.roles.items():
            own = [np.abs(designs[role].times(axis[None, layout.slots[name]])).max() for axis in whole]
            moves = np.maximum(moves, own)
        return np.asarray(directions / np.maximum(np.sqrt(np.maximum(sizes, 0)), moves))

    def farthest(self, height: Callable[[Floats], Floats]) -> Floats:
        """The vector in the region that is highest, by a function of (vectors, coefficients).

        The likelihood is flat and then falls off a cliff, which a free search overshoots. So each round
        strides uphill to the region's edge, and then searches only nearby.
        """

        def heights(xs: Floats) -> Floats:
            return np.nan_to_num(height(self._vectors(xs)), nan=-1e3, neginf=-1e3).clip(max=_FARTHEST)

        x, reached = self._start, -np.inf
        for _ in range(_ROUNDS):
            x = self._stride(x, heights)
            x = self._search_near(x, heights)
            before, reached = reached, heights(x[None])[0]
            if reached < before + _SLACK or reached == _FARTHEST:
                break
        best = max([*self._beyond_the_fit(), x], key=lambda own: heights(own[None])[0])
        return np.asarray(self._vectors(best[None])[0])

    def _beyond_the_fit(self) -> list[Floats]:
        """The fit, and points much farther along the way that it was running off."""
        fitted = self._point.vector[self._point.free]
        sizes, directions = np.linalg.eigh(self._loglik(fitted)[2])
        flat = directions[:, np.abs(sizes) < FLAT]
        points = fitted + np.outer([0, 4, 16], flat @ (flat.T @ (fitted - self._start)))
        return [x for x in points if self._loglik(x)[0] > self._least]

    def _stride(self, x: Floats, heights: Callable[[Floats], Floats]) -> Floats:
        """Steps that double while they climb and stay in the region, and then halve."""
        axes = self._axes(x)
        highest, *beside = heights(np.vstack([x, x + _STEP * axes.T]))
        slopes = np.subtract(beside, highest)
        if not slopes.any():
            return x
        step, factor = axes @ slopes / np.linalg.norm(slopes), 2.0
        for _ in range(12):
            if self._loglik(x + step)[0] > self._least and (there := heights((x + step)[None])[0]) > highest:
                x, highest = x + step, there
            else:
                factor = 0.5
            step = factor * step
        return x

    def _search_near(self, x: Floats, heights: Callable[[Floats], Floats]) -> Floats:
        from scipy.optimize import minimize

        axes, best, highest = self._axes(x), x, heights(x[None])[0]
        steps = np.vstack([np.zeros(len(x)), _STEP * axes.T])

        @lru_cache(maxsize=1)
        def room(*u: float) -> tuple[float, Floats]:
            value, gradient, _ = self._loglik(x + axes @ u)
            return value - self._least, gradient @ axes

        def depth(u: Floats) -> tuple[float, Floats]:
            nonlocal best, highest
            if room(*u)[0] < -_HOPELESS:
                return 1e3, np.zeros(len(u))
            found = heights(x + axes @ u + steps)
            if found[0] > highest and room(*u)[0] > -_SLACK:
                best, highest = x + axes @ u, found[0]
            return -found[0], (found[0] - found[1:]) / _STEP

        inside = {"type": "ineq", "fun": lambda u: room(*u)[0], "jac": lambda u: room(*u)[1]}
        bounds = [(-_REACH, _REACH)] * len(x)
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # of steps that it clips
            minimize(depth, np.zeros(len(x)), jac=True, method="SLSQP", bounds=bounds, constraints=inside)
        return best
