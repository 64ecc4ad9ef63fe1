"""Means, VaR, TVaR, limited means and layer costs under each model, with their intervals."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from icselect.analyses.analysis import Analysis, PlotKind, Topic
from icselect.output.details import Details
from icselect.output.wording import counted

OBSERVED, RECOMMENDED = "observed", "recommended"
USUAL_LEVEL = 0.95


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
    # Results of release 0.2.0 have none of these.
    paid: Sequence[str] = ()  # the figures that are of payments
    paid_basis: str = ""
    contradicted: Mapping[str, Sequence[str]] | None = (
        None  # by model, the figures that the losses contradict
    )
    sources: Mapping[str, str] | None = None  # by figure, what the recommended one rests on
    # By figure, the 95% interval of a recommended one that is not the average, where no other is given.
    ranges: Mapping[str, Sequence[float | str | None]] | None = None

    def basis_of(self, figure: str) -> str:
        return self.paid_basis if figure in self.paid else self.basis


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
    {"quantities": PriceDetails, "experience": Details, "quantity_intervals": IntervalDetails},
    (PlotKind("quantities", f"{__name__}.plot:quantities", follows="quantities"),),
    f"{__name__}.command:COMMAND",
)
