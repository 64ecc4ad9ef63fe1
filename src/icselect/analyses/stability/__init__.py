"""How often each model wins when the data are resampled."""

from dataclasses import dataclass

from icselect.analyses.analysis import Analysis, PlotKind, Topic
from icselect.output.details import Details
from icselect.output.wording import counted


@dataclass(frozen=True)
class StabilityDetails(Details):
    nboot: int
    seed: int

    @property
    def reproduction(self) -> str:
        return f"{counted(self.nboot, 'resample')}, seed {self.seed}"


ANALYSIS = Analysis(
    Topic.CERTAINTY,
    {"stability": StabilityDetails, "inclusion": Details},
    (
        PlotKind("stability", f"{__name__}.plot:stability", follows="stability"),
        PlotKind("inclusion", f"{__name__}.plot:inclusion", follows="inclusion"),
    ),
    f"{__name__}.command:COMMAND",
)
