"""What a fit expects of each row."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from icselect.arrays import Floats, Ints
from icselect.fitting import Estimate
from icselect.simulation.scheme import ObservationScheme

_CALIBRATION_GROUPS = 10


@dataclass(frozen=True, eq=False)
class Expected:
    """What a fit expects of some rows. `real` holds the rows that set the groups."""

    estimate: Estimate
    scheme: ObservationScheme
    real: ObservationScheme

    @cached_property
    def centre_and_spread(self) -> tuple[Floats, Floats]:
        distribution = self.estimate.distribution(self.scheme.rows)
        low, centre, high = (np.asarray(distribution.ppf(level)) for level in (0.25, 0.5, 0.75))
        return centre, high - low

    @cached_property
    def mean_and_variance(self) -> tuple[Floats, Floats]:
        rows = self.scheme.rows
        distribution = self.estimate.distribution(rows)
        return np.broadcast_to(distribution.mean(), len(rows)), np.broadcast_to(distribution.var(), len(rows))

    @cached_property
    def chances(self) -> Floats:
        size = self.scheme.rows.size
        return self.mean_and_variance[0] / (1.0 if size is None else size)

    @cached_property
    def tenths(self) -> Ints:
        levels = np.arange(1, _CALIBRATION_GROUPS) / _CALIBRATION_GROUPS
        chances = Expected(self.estimate, self.real, self.real).chances
        cuts = np.quantile(chances, levels, weights=self.real.rows.weights, method="inverted_cdf")
        return np.searchsorted(cuts * (1 + 1e-9), self.chances)
