"""The log-likelihood near one model's maximum, as a quadratic in the coefficients of every term.

It gives other subsets their starting points, and says which of them are worth fitting: its gains are Rao's
score statistics and its losses Wald's. Nothing that is reported comes from it.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from icselect.arrays import Flags, Floats, Ints
from icselect.fitting import Layout, Likelihood, SumsRequest, invert


@dataclass(frozen=True, eq=False)
class Expansion:
    layout: Layout  # on the columns of every term
    point: Floats
    gradient: Floats
    information: Floats

    @classmethod
    def at(cls, likelihood: Likelihood, layout: Layout, point: Floats) -> Expansion:
        request = SumsRequest(layout, layout.family.free, point[None], np.zeros(1, dtype=np.intp))
        (sums,) = likelihood.totals([request])
        return cls(layout, point, sums.gradient[0], -sums.hessian[0])

    @np.errstate(all="ignore")
    def maxima(self, places: Mapping[str, Ints], masks: Mapping[str, Flags]) -> tuple[Floats, Floats]:
        """Under each mask, the quadratic's maximum in the columns at `places`, and its gain over `point`.

        The gain is NaN where there is no maximum, and the point is then the centre of the expansion.
        """
        own = coordinates(self.layout, places)
        count = len(masks["location"])
        free = np.broadcast_to(self.layout.free_under(masks), (count, len(self.point)))[:, own]

        # The same quadratic, written about the origin: height + slope′b − b′Ib/2.
        moved = self.point - self.layout.blank
        slope = self.gradient + self.information @ moved
        height = -(self.gradient + slope) @ moved / 2
        slopes = np.where(free, slope[own], 0.0)
        both = free[:, :, None] & free[:, None, :]
        curvature = np.where(both, self.information[np.ix_(own, own)], np.eye(len(own)))
        try:
            np.linalg.cholesky(curvature)
            points = np.linalg.solve(curvature, slopes[:, :, None])[:, :, 0]
        except np.linalg.LinAlgError:
            return np.tile(self.point[own], (count, 1)), np.full(count, np.nan)
        return points + self.layout.blank[own], height + np.vecdot(slopes, points) / 2

    def profile(self, role: str) -> tuple[Floats, Floats] | None:
        """The information in one design's coefficients, and their score at zero, the rest being maximised.

        Where several predictors take the design, these are the first one's.
        """
        name = next((name for name, own in self.layout.roles.items() if own == role), None)
        if name is None or not np.isfinite(self.information).all():
            return None
        own = np.arange(len(self.point))[self.layout.slots[name]]
        rest = np.setdiff1d(np.flatnonzero(self.layout.free), own)
        score = self.gradient + self.information @ (self.point - self.layout.blank)
        across = self.information[np.ix_(own, rest)]
        regression = across @ invert(self.information[np.ix_(rest, rest)])
        return self.information[np.ix_(own, own)] - regression @ across.T, score[own] - regression @ score[
            rest
        ]


def coordinates(layout: Layout, places: Mapping[str, Ints]) -> Ints:
    """Where the coefficients of a layout on fewer columns lie in this one."""
    return np.concatenate(
        [
            np.arange(slot.start, slot.stop)[places.get(layout.roles.get(name, ""), slice(None))]
            for name, slot in layout.slots.items()
        ]
    )
