"""The losses' own distribution, and a generalized Pareto tail above each of a range of thresholds."""

from dataclasses import dataclass

from icselect.analyses.analysis import Analysis, PlotKind, Topic
from icselect.output.details import Details


@dataclass(frozen=True)
class TailDetails(Details):
    threshold: float  # the one that is suggested
    figure: str  # the price's column
    label: str
    seed: int

    @property
    def reproduction(self) -> str:
        return f"seed {self.seed}"


ANALYSIS = Analysis(
    Topic.CONSEQUENCES,
    {"tail": TailDetails},
    (
        PlotKind("tail", f"{__name__}.plot:stability", follows="tail"),
        PlotKind("hill", f"{__name__}.plot:hill", follows="tail", shows_rows=True),
    ),
    f"{__name__}.command:COMMAND",
)
