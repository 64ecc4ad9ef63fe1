"""The values that a response can take. Code asks this, and never the outcome's name."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Support:
    lower: float = -math.inf
    discrete: bool = False
    # The value counts successes out of known trials, and each trial is an observation.
    of_trials: bool = False

    @property
    def signed(self) -> bool:
        return self.lower < 0

    @property
    def of_amounts(self) -> bool:
        """Whether it is a positive quantity, for which a truncation point of 0 is no truncation."""
        return self.lower == 0 and not self.discrete

    @property
    def of_counts(self) -> bool:
        """Whether it counts events, with no bound that belongs to the response itself."""
        return self.discrete and not self.of_trials


REAL = Support()
POSITIVE = Support(lower=0.0)
COUNTS = Support(lower=0.0, discrete=True)
SUCCESSES = Support(lower=0.0, discrete=True, of_trials=True)
