"""What an analysis declares, so that saving, plots, the report and the command line can find it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum

from icselect.output.details import Details


class Topic(Enum):
    """The report's chapters that hold analyses."""

    RANKING = "Ranking"
    FIT = "Checks and plots"
    CERTAINTY = "How sure the choice is"
    CONSEQUENCES = "What the choice changes"
    RATING = "Rating table"


@dataclass(frozen=True)
class PlotKind:
    name: str
    draw: str  # "module:function", from a PlotRequest to a Plot; imported when it is first drawn
    follows: str | None = None  # the section that it illustrates in the report
    takes_models: bool = False
    takes_name: bool = False
    shows_rows: bool = False  # of a partitioned table, these are a sample


@dataclass(frozen=True)
class Analysis:
    """It loads nothing heavy, so that the command line's help stays quick."""

    topic: Topic
    sections: Mapping[str, type[Details]] = field(default_factory=dict)  # by key, in the report's order
    plots: tuple[PlotKind, ...] = ()
    command: str | None = None  # "module:name" of its AnalysisCommand


def plot_of_fit(name: str, draw: str, takes_name: bool = False) -> PlotKind:
    """A plot that sets some models beside the data."""
    return PlotKind(name, draw, takes_models=True, takes_name=takes_name, shows_rows=True)
