"""The choice itself, in pictures."""

from icselect.analyses.analysis import Analysis, PlotKind, Topic

ANALYSIS = Analysis(
    Topic.RANKING,
    plots=(
        PlotKind("ranking", f"{__name__}.plot:ranking", takes_models=True),
        PlotKind("penalty", f"{__name__}.plot:penalty", takes_models=True),
    ),
)
