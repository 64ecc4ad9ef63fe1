"""Each model on rows that it was not fitted to: its log score, actual against expected, lift and Gini."""

from icselect.analyses.analysis import Analysis, PlotKind, Topic
from icselect.output.details import Details

ANALYSIS = Analysis(
    Topic.CERTAINTY,
    {"validation": Details, "validation_by": Details, "validation_premium": Details, "lift": Details},
    (PlotKind("lift", f"{__name__}.plot:lift", follows="lift"),),
    f"{__name__}.command:COMMAND",
)
