"""A normal model's deviance is n log RSS plus a constant, so the cross-products give every subset's."""

from __future__ import annotations

import numpy as np

from icselect.arrays import Flags, Floats
from icselect.search.best.bounds import Bounds, Evaluation
from icselect.search.best.wald import Quadratics, masked_inverse, matvec
from icselect.search.scoring import Scorer
from icselect.search.space import Space


class LeastSquaresBounds(Bounds):
    closed_form = True

    def __init__(self, scorer: Scorer, space: Space, place: int) -> None:
        super().__init__(scorer, space, place)
        rows = self.subsets.observations
        design, weights = rows.designs["location"], rows.row_weights
        self._n = float(weights.sum())
        if rows.size is not None:  # an average of so many values
            weights = weights * rows.size
        y = np.log(rows.y) if self.family.kernel.logarithmic else rows.y
        y = y if rows.offset is None else y - rows.offset
        self._gram, self._products = (
            design.gram(weights[None])[0],
            design.transposed_times((weights * y)[None]),
        )
        # Sums of squares are taken about the largest model's fit, which keeps their digits when it is close.
        self._centre = self._solved(self.subsets.independent_columns(self.ends[1:])["location"])[0]
        residuals = y - design.times(self._centre)
        self._squares = float(residuals[0] ** 2 @ weights)
        self._slopes = design.transposed_times(weights * residuals)
        self._largest = float(self.fitted(self.ends).deviance[1])

    @np.errstate(all="ignore")
    def evaluate(self, held: Flags, starts: Floats | None = None) -> Evaluation:
        self.fits += len(held)
        columns = self.subsets.independent_columns(held)["location"]
        coefficients, inverse = self._solved(columns)
        away = coefficients - self._centre
        squares = self._squares + np.vecdot(away @ self._gram - 2 * self._slopes, away)
        deviance = self._largest + self._n * np.log(squares / self._squares)
        covariance = inverse * (squares / self._n)[:, None, None]
        quadratics = Quadratics(coefficients, covariance, columns, np.zeros(len(held)))
        return Evaluation(deviance, self.least_k(held), quadratics)

    @property
    def cost(self) -> float:
        return 30 + 0.06 * len(self.owners) ** 2

    def slope(self, reach: Floats, bend: Floats) -> Floats:
        """The rise is n log(1 + q/n), which is concave, and so lies above its chord."""
        share = np.minimum(reach / self._n, 500.0)
        return np.where(np.isfinite(bend), share / np.expm1(share), 0.0)

    def _solved(self, columns: Flags) -> tuple[Floats, Floats]:
        inverse = masked_inverse(self._gram, columns)
        return matvec(inverse, self._products * columns), inverse
