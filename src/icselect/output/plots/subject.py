"""A fitted model with its rows, as the plots of fit take it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from icselect.arrays import Floats
from icselect.diagnostics.recording import Recording, Sample
from icselect.diagnostics.residuals import residual_sample
from icselect.fitting.estimate import Estimate

_MOST_RESIDUALS = 1_000_000


@dataclass(frozen=True, eq=False)
class Subject:
    name: str
    place: int  # among the models drawn, which gives its colour
    response: str
    estimate: Estimate
    recording: Recording
    seed: int

    @property
    def outcome(self) -> str:
        return self.recording.rows.outcome

    @cached_property
    def observed(self) -> Sample:
        return self.recording.observed()

    @cached_property
    def residuals(self) -> tuple[Floats, NDArray[np.int32]]:
        """Quantile residuals, and the row of each."""
        return residual_sample(self.estimate, self.recording, self.seed, _MOST_RESIDUALS)
