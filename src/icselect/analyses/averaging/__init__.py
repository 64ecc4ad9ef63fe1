"""Predictions and coefficients, averaged over the plausible models."""

from collections.abc import Mapping
from dataclasses import dataclass

from icselect.analyses.analysis import Analysis, Topic
from icselect.output.details import Details


@dataclass(frozen=True)
class AverageDetails(Details):
    weights: Mapping[str, float]


ANALYSIS = Analysis(
    Topic.CONSEQUENCES,
    {"coefficients": AverageDetails, "predictions": AverageDetails},
    command=f"{__name__}.command:COMMAND",
)
