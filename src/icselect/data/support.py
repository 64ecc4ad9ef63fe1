"""The values that a response can take. Code asks this, and never the outcome's name."""

import math
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Support:
    lower: float = -math.inf
    discrete: bool = False
    # The value counts successes out of known trials, and each trial is an observation.
    of_trials: bool = False
    upper: float = math.inf
    atoms: tuple[float, ...] = ()  # the ends of a continuous range that can have a point mass
    # The value is a place among `categories`, which are known once the column has been read.
    of_categories: bool = False
    categories: tuple[Any, ...] = ()
    ordered: bool = False

    @property
    def signed(self) -> bool:
        return self.lower < 0

    @property
    def of_amounts(self) -> bool:
        """Whether it is a positive quantity, for which a truncation point of 0 is no truncation."""
        return self.lower == 0 and not (self.discrete or self.atoms)

    @property
    def of_totals(self) -> bool:
        """Whether it is an amount that can be exactly zero, and that grows with its exposure."""
        return bool(self.atoms) and self.upper == math.inf

    @property
    def of_shares(self) -> bool:
        return self.upper == 1

    @property
    def of_counts(self) -> bool:
        """Whether it counts events, with no bound that belongs to the response itself."""
        return self.discrete and not (self.of_trials or self.of_categories)

    @property
    def takes_exposure(self) -> bool:
        return self.of_counts or self.of_totals


REAL = Support()
POSITIVE = Support(lower=0.0)
COUNTS = Support(lower=0.0, discrete=True)
SUCCESSES = Support(lower=0.0, discrete=True, of_trials=True)
TOTALS = Support(lower=0.0, atoms=(0.0,))
SHARES = Support(lower=0.0, upper=1.0, atoms=(0.0, 1.0))
CATEGORIES = Support(lower=0.0, discrete=True, of_categories=True)
