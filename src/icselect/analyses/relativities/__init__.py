"""A multiplicative model as a rating table that balances to the experience."""

from icselect.analyses.analysis import Analysis, PlotKind, Topic
from icselect.output.details import Details

ANALYSIS = Analysis(
    Topic.RATING,
    {"relativities": Details},
    (PlotKind("relativities", f"{__name__}.plot:relativities", follows="relativities"),),
    f"{__name__}.command:COMMAND",
)
