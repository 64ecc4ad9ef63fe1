"""Goodness-of-fit tests, with p-values from a parametric bootstrap."""

from collections.abc import Mapping
from dataclasses import dataclass

from icselect.analyses.analysis import Analysis, Topic
from icselect.output.details import Details
from icselect.output.wording import counted


@dataclass(frozen=True)
class GoodnessDetails(Details):
    nboot: int
    seed: int
    classes: Mapping[str, int]
    unavailable: Mapping[str, str]

    @property
    def reproduction(self) -> str:
        return f"{counted(self.nboot, 'resample')}, seed {self.seed}"


ANALYSIS = Analysis(
    Topic.FIT, {"goodness_of_fit": GoodnessDetails, "cells": Details}, command=f"{__name__}.command:COMMAND"
)
