"""Whether the real data could pass for a simulation from each model."""

from collections.abc import Mapping
from dataclasses import dataclass

from icselect.analyses.analysis import Analysis, Topic, plot_of_fit
from icselect.output.details import Details
from icselect.output.wording import counted


@dataclass(frozen=True)
class CheckDetails(Details):
    nsim: int
    seed: int
    adequate: Mapping[str, bool]
    unavailable: Mapping[str, str]

    @property
    def reproduction(self) -> str:
        return f"{counted(self.nsim, 'simulation')}, seed {self.seed}"


ANALYSIS = Analysis(
    Topic.FIT,
    {"check": CheckDetails},
    (
        plot_of_fit("histograms", f"{__name__}.plot:histograms"),
        plot_of_fit("statistics", f"{__name__}.plot:statistics"),
    ),
    f"{__name__}.command:COMMAND",
)
