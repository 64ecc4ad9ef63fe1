"""Means, VaR, TVaR, limited means and layer costs under each model, with their intervals."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from icselect.analyses.analysis import Analysis, PlotKind, Topic
from icselect.output.details import Details
from icselect.output.wording import counted


@dataclass(frozen=True)
class PriceDetails(Details):
    figures: Sequence[str]  # the table's columns
    labels: Mapping[str, str]  # each of those in words
    basis: str
    above: float | None
    below: float | None
    extrapolation: bool
    weights: Mapping[str, float]
    level: float | None  # of the intervals


@dataclass(frozen=True)
class IntervalDetails(Details):
    nboot: int
    seed: int | None
    resampled: Sequence[str]
    profiled: Sequence[str]
    lost: Mapping[str, int]

    @property
    def reproduction(self) -> str:
        return f"{counted(self.nboot, 'resample')}, seed {self.seed}" if self.nboot else f"seed {self.seed}"


ANALYSIS = Analysis(
    Topic.CONSEQUENCES,
    {"quantities": PriceDetails, "quantity_intervals": IntervalDetails},
    (PlotKind("quantities", f"{__name__}.plot:quantities", follows="quantities"),),
    f"{__name__}.command:COMMAND",
)
