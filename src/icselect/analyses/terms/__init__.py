"""What the models say of each term: its importance, its coefficient across them, and a search's steps."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from icselect.analyses.analysis import Analysis, PlotKind, Topic
from icselect.output.details import Details


@dataclass(frozen=True)
class SearchDetails(Details):
    method: str
    terms: Sequence[str]
    keep: Sequence[str]
    max_terms: int | None
    subsets: int
    steps: Sequence[Mapping[str, Any]] = ()  # the rows of `Comparison.steps`
    exclusive: Sequence[Sequence[str]] = ()
    # Of branch and bound only.
    window: float | None = None
    fits: int | None = None
    budget: int | None = None
    proven: bool | None = None
    gap: float | None = None  # the most by which a model that was not fitted could lead; None if unbounded


@dataclass(frozen=True)
class ImportanceDetails(Details):
    differences: bool = False  # in the criterion, in place of summed weights
    exact: bool = True


ANALYSIS = Analysis(
    Topic.RANKING,
    {"search": SearchDetails, "importance": ImportanceDetails, "search_intervals": Details},
    (
        PlotKind("importance", f"{__name__}.plot:importance", follows="importance"),
        PlotKind("coefficient", f"{__name__}.plot:coefficient", takes_name=True),
    ),
)
