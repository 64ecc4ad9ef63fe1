"""Increased-limit factors and exposure curves: ratios of limited expected values."""

from icselect.analyses.analysis import Analysis, PlotKind, Topic
from icselect.output.details import Details

ANALYSIS = Analysis(
    Topic.CONSEQUENCES,
    {"increased_limits": Details, "exposure_curve": Details},
    (
        PlotKind("increased_limits", f"{__name__}.plot:increased_limits", follows="increased_limits"),
        PlotKind("exposure_curve", f"{__name__}.plot:exposure_curve", follows="exposure_curve"),
    ),
    f"{__name__}.command:COMMAND",
)
