"""A search as the user asked for it: enough to make it, and to make it again on other rows."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from icselect.ranking.adjustment.calibration import Calibration
from icselect.search.penalty import Penalty
from icselect.search.scoring import Scorer
from icselect.search.space import Space

Method = Literal["all", "best", "stepwise"]


@dataclass(frozen=True, eq=False)
class Procedure:
    method: Method
    scorer: Scorer
    space: Space
    calibration: Calibration
    window: float
    budget: int | None  # fits; None for the default

    @cached_property
    def penalties(self) -> list[Penalty]:
        """Of the criterion that ranks, and then of the others that the tables and the verdict use."""
        effects, rivals, n = self.calibration.effects, self.calibration.rivals, self.scorer.subsets.n
        aim = self.calibration.aim if effects is None else self.calibration.aim.adjusted()
        by_family = {own.family: rival.excess for own, rival in rivals.items()}
        excess = [by_family.get(family.name, 0.0) for family in self.scorer.families]
        between = max([1.0, *(rival.effect for rival in rivals.values())])
        return [
            Penalty(own, n) if own.plain is None else Penalty(own, n, effects, excess, between)
            for own in dict.fromkeys([aim.criterion, *aim.aic_and_bic, *aim.compared])
        ]
