"""What can be asked of ranked candidates. Each folder is one analysis, declared in its `ANALYSIS`."""

from importlib import import_module

from icselect.analyses.analysis import Analysis, PlotKind

# In the order in which the command line runs them, and the report shows them.
_FOLDERS = (
    "choice",
    "terms",
    "check",
    "goodness",
    "diagnostics",
    "versus",
    "stability",
    "cross_validation",
    "validation",
    "recovery",
    "side_by_side",
    "effects",
    "groups",
    "pricing",
    "tails",
    "limit_curves",
    "averaging",
    "relativities",
)


def declared() -> list[Analysis]:
    return [import_module(f"{__name__}.{folder}").ANALYSIS for folder in _FOLDERS]


def plot_kinds() -> dict[str, PlotKind]:
    return {kind.name: kind for analysis in declared() for kind in analysis.plots}
