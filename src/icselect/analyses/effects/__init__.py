"""What a model says: its mean prediction over a covariate, and its coefficients in a picture."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from icselect.analyses.analysis import Analysis, PlotKind, Topic
from icselect.output.details import Details

if TYPE_CHECKING:
    from icselect.ranking.fits.predictands import Predictand


@dataclass(frozen=True)
class EffectDetails(Details):
    model: str | None  # None for the average
    curves: Sequence[str]  # the covariates whose values may be joined by a line
    source: str | None = None  # what gave them, in words, where that is not the chosen model alone
    median: bool = False
    cap: float | None = None

    @property
    def predictand(self) -> "Predictand":
        from icselect.ranking.fits.predictands import Predictand  # it loads NumPy, which --help must not

        return Predictand(self.median, self.cap)


ANALYSIS = Analysis(
    Topic.CONSEQUENCES,
    {"effects": EffectDetails},
    (
        PlotKind("effects", f"{__name__}.plot:effects", "effects", takes_models=True, takes_name=True),
        PlotKind("forest", f"{__name__}.forest:forest", takes_models=True),
    ),
    command=f"{__name__}.command:COMMAND",
)
