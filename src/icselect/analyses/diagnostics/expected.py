"""What a fit expects of each row."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from icselect.arrays import Floats, Ints
from icselect.families.categorical.base import Categories
from icselect.fitting import Estimate
from icselect.simulation.scheme import ObservationScheme

_CALIBRATION_GROUPS = 10


@dataclass(frozen=True, eq=False)
class Expected:
    """What a fit expects of some rows. `real` holds the rows that set the groups."""

    estimate: Estimate
    scheme: ObservationScheme
    real: ObservationScheme
    category: int | None = None  # the code of the one whose occurrence stands for the response

    @cached_property
    def parts(self) -> list[Expected]:
        """Itself, or for a categorical response one for each category."""
        kernel = self.estimate.model.kernel
        return (
            [replace(self, category=code) for code in kernel.codes]
            if isinstance(kernel, Categories)
            else [self]
        )

    def of(self, y: Floats) -> Floats:
        """The quantity that is expected, from the responses."""
        return y if self.category is None else (y == self.category).astype(float)

    @property
    def words(self) -> str:
        support = self.scheme.rows.support
        if self.category is not None:
            return f"share of {support.categories[self.category]!r}"
        return "share of successes" if support.of_trials else "mean"

    @cached_property
    def centre_and_spread(self) -> tuple[Floats, Floats]:
        """With random effects, where they are zero: any centre will do that all the samples share."""
        distribution = self.estimate.without_effects(self.scheme.rows)
        low, centre, high = (np.asarray(distribution.ppf(level)) for level in (0.25, 0.5, 0.75))
        return centre, high - low

    @cached_property
    def mean_and_variance(self) -> tuple[Floats, Floats]:
        rows = self.scheme.rows
        distribution = self.estimate.distribution(rows)
        if self.category is not None:
            chance = np.broadcast_to(distribution.pmf(self.category), len(rows))
            return chance, chance * (1 - chance)
        return np.broadcast_to(distribution.mean(), len(rows)), np.broadcast_to(distribution.var(), len(rows))

    @cached_property
    def chances(self) -> Floats:
        size = self.scheme.rows.size
        return self.mean_and_variance[0] / (1.0 if size is None else size)

    @cached_property
    def tenths(self) -> Ints:
        levels = np.arange(1, _CALIBRATION_GROUPS) / _CALIBRATION_GROUPS
        chances = replace(self, scheme=self.real).chances
        cuts = np.quantile(chances, levels, weights=self.real.rows.weights, method="inverted_cdf")
        return np.searchsorted(cuts * (1 + 1e-9), self.chances)
