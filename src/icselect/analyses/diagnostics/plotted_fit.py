"""A fitted model with its rows, as the plots of fit take it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from icselect.arrays import Floats
from icselect.data.support import POSITIVE, Support
from icselect.fitting import Estimate
from icselect.output.plots.panels import NothingToPlot
from icselect.simulation.residuals import residual_sample
from icselect.simulation.scheme import ObservationScheme, Sample

_MOST_RESIDUALS = 1_000_000
_COST_OF_SUM = 5  # of a tail that is a sum over counts or over random effects, against a closed one


@dataclass(frozen=True, eq=False)
class PlottedFit:
    name: str
    place: int  # among the models drawn, which gives its colour
    column: str  # of the response
    response: str  # as an axis names it, with any unit
    outcome: str  # its name, for messages
    estimate: Estimate
    scheme: ObservationScheme
    seed: int

    @property
    def support(self) -> Support:
        return self.scheme.rows.support

    @cached_property
    def observed(self) -> Sample:
        return self.scheme.observed()

    @cached_property
    def residuals(self) -> tuple[Floats, NDArray[np.int32]]:
        """Quantile residuals, and the row of each."""
        rows = self.scheme.rows
        summed = (rows.support.of_counts and len(rows) == self.scheme.count) + (rows.effects is not None)
        return residual_sample(self.estimate, self.scheme, self.seed, _MOST_RESIDUALS // _COST_OF_SUM**summed)


def suited(kind: str, wanted: Support, called: str, fits: list[PlottedFit]) -> list[PlottedFit]:
    """The fits whose response has the `wanted` support, for a plot that takes no others."""
    if kept := [fit for fit in fits if fit.support == wanted]:
        return kept
    raise NothingToPlot(f"The {kind} plot is for {called} models, and these are {fits[0].outcome} models.")


def losses(kind: str, fits: list[PlottedFit]) -> list[PlottedFit]:
    """Those on the first one's ground-up scale. Fits from separate calls may differ in trend."""
    first, *rest = suited(kind, POSITIVE, "severity", fits)
    total = first.scheme.rows.y.sum()
    return [first, *(other for other in rest if np.isclose(other.scheme.rows.y.sum(), total, rtol=1e-9))]
