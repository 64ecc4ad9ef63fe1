"""Each model's log-likelihood on observations that it was not fitted to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from icselect.analyses.analysis import Analysis, PlotKind, Topic
from icselect.output.details import Details
from icselect.output.wording import counted


@dataclass(frozen=True)
class CrossValidationDetails(Details):
    folds: int
    unit: str  # what is held out whole
    seed: int
    unseen: int  # observations with a level that their training rows lack
    impossible: Mapping[str, Sequence[Any]]  # by model, the rows to which it gives no probability

    @property
    def reproduction(self) -> str:
        return f"{counted(self.folds, 'fold')}, seed {self.seed}"


ANALYSIS = Analysis(
    Topic.CERTAINTY,
    {"cross_validation": CrossValidationDetails, "procedures": Details, "fold_inclusion": Details},
    (PlotKind("cross_validation", f"{__name__}.plot:cross_validation", follows="cross_validation"),),
    f"{__name__}.command:COMMAND",
)
