"""What extra zeros gain over a count model whose own coefficients are held.

On many rows, a maximum with few extra zeros barely moves those coefficients. It can then be sought with no
call of the count's kernel, and on the rows alone whose chance of an extra zero is not negligible.
"""

from __future__ import annotations

import numpy as np

from icselect.arrays import Flags, Floats, Ints
from icselect.data.observations import Observations
from icselect.fitting.likelihood.layout import Layout
from icselect.fitting.likelihood.sums import Sums
from icselect.fitting.newton.runs import Starts
from icselect.fitting.newton.solver import maximize
from icselect.fitting.newton.tolerances import Tolerances
from icselect.pieces import pieces
from icselect.threads import in_parallel

_CELLS = 1 << 16  # runs × rows at once
_NEGLIGIBLE = -25.0  # the log of a row's gain or loss
_CERTAIN = 300.0  # a logit is capped here, so that the product of two exponentials is finite
_DISTINCT = 1e-3  # the difference in gain between two maxima


def has_plain_zeros(rows: Observations) -> bool:
    """Whether each row is an exact zero or is known to be positive, and is independent of the others."""
    truncated = rows.truncated_below is not None or rows.truncated_above is not None
    exact = rows.upper is None or not rows.upper[rows.y <= 0].any()
    return exact and not truncated and rows.effects is None


class ExtraZeros:
    """The gain as a function of the coefficients of the `zero` terms, over the model `layout` at `point`.

    With odds e of an extra zero, a row gains log((1 + e r) / (1 + e)), where r is 1/P(0) at a zero, else 0.
    """

    def __init__(self, rows: Observations, layout: Layout, point: Floats) -> None:
        log_zero = layout.kernel.log_density(np.zeros(1), layout.predictors(point[None], rows)).value[0]
        surprise = np.where(rows.y == 0, np.minimum(-log_zero, _CERTAIN), 0.0)
        self._design, self._weights, self._n = rows.designs["zero"], rows.row_weights, rows.n
        self._ratios, self._least = np.exp(surprise) * (rows.y == 0), _NEGLIGIBLE - surprise

    def gains(self, points: Floats) -> Floats:
        return self._sums(points, order=0).value

    def maxima(self, points: Floats, free: Flags, most: int) -> Floats:
        """The highest few of the distinct maxima that runs from `points` reach, if they gain anything."""

        def objective(points: Floats, _: Ints) -> tuple[Floats, Floats, Floats]:
            sums = self._sums(points, order=2)
            return sums.value, sums.gradient, sums.hessian

        ones, count = np.ones(points.shape), len(points)
        if not count:
            return points
        starts = Starts(
            points, free & (ones > 0), ones, np.inf * ones, np.zeros(count), np.arange(count), (), False
        )
        runs = maximize(objective, starts, Tolerances(self._n, decrement=1e-7))
        order = np.argsort(-runs.values)
        gains = runs.values[order]
        distinct = (gains > 0) & (np.diff(gains, prepend=np.inf) < -_DISTINCT)
        return runs.points[order[distinct][:most]]

    def _sums(self, points: Floats, order: int) -> Sums:
        sums = Sums(len(points), points.shape[1], order)

        @np.errstate(all="ignore")
        def add(runs: slice) -> None:
            for rows in pieces(len(self._design), _CELLS):
                self._add(sums, runs, points[runs], rows, order)

        shares = list(pieces(len(points), max(_CELLS // len(self._design), 1)))
        list((in_parallel if len(shares) > 1 else map)(add, shares))
        return sums

    def _add(self, sums: Sums, runs: slice, points: Floats, rows: slice, order: int) -> None:
        design, ratios, weights = self._design.take(rows), self._ratios[rows], self._weights[rows]
        logits = design.times(points)
        counted = np.flatnonzero((logits > self._least[rows]).any(axis=0))
        if not len(counted):
            return
        if 2 * len(counted) < len(design):
            design, ratios, weights = design.take(counted), ratios[counted], weights[counted]
            logits = logits[:, counted]
        odds = np.exp(logits.clip(-_CERTAIN, _CERTAIN))
        # The chance that a row is no extra zero, before and after its count is seen.
        before, after = 1 / (1 + odds), 1 / (1 + odds * ratios)
        sums.value[runs] += np.log(before / after) @ weights
        if logits.max() > _CERTAIN:
            sums.value[runs] -= np.maximum(logits - _CERTAIN, 0) @ (weights * (ratios == 0))
        if order:
            slopes = (before - after) * weights
            sums.gradient[runs] += design.transposed_times(slopes)
            sums.hessian[runs] += design.gram(slopes * (before + after - 1))
