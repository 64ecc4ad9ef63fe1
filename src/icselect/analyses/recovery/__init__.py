"""What AIC and BIC pick from samples that one of the models made."""

from dataclasses import dataclass

from icselect.analyses.analysis import Analysis, PlotKind, Topic
from icselect.output.details import Details
from icselect.output.wording import counted


@dataclass(frozen=True)
class RecoveryDetails(Details):
    truth: str
    nsim: int
    seed: int

    @property
    def reproduction(self) -> str:
        return f"{counted(self.nsim, 'simulation')}, seed {self.seed}"


ANALYSIS = Analysis(
    Topic.CERTAINTY,
    {"recovery": RecoveryDetails, "recovery_loss": RecoveryDetails},
    (PlotKind("recovery", f"{__name__}.plot:recovery", follows="recovery_loss"),),
    f"{__name__}.command:COMMAND",
)
