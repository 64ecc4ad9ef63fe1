"""Tests of one model against another, chosen by how the two are nested."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from icselect.analyses.analysis import Analysis, Topic
from icselect.output.details import Details


@dataclass(frozen=True)
class VersusDetails(Details):
    figures: Sequence[Mapping[str, float]]  # behind each pair's p-value


ANALYSIS = Analysis(Topic.CERTAINTY, {"versus": VersusDetails}, command=f"{__name__}.command:COMMAND")
