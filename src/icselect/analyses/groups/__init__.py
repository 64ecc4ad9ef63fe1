"""Each group's random effects, as a table and as a picture."""

from icselect.analyses.analysis import Analysis, PlotKind, Topic
from icselect.output.details import Details

ANALYSIS = Analysis(
    Topic.CONSEQUENCES,
    {"random": Details, "group_effects": Details},
    (PlotKind("groups", f"{__name__}.plot:groups", "group_effects", takes_models=True, takes_name=True),),
    f"{__name__}.command:COMMAND",
)
