"""A search as the user asked for it: enough to make it, and to make it again on other rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from icselect.search.penalty import Penalty
from icselect.search.scoring import Scorer
from icselect.search.space import Space

Method = Literal["all", "best", "stepwise"]


@dataclass(frozen=True, eq=False)
class Procedure:
    method: Method
    scorer: Scorer
    space: Space
    penalties: Sequence[Penalty]  # of the criterion that ranks, and then of the others that tables show
    window: float
    budget: int | None  # fits; None for the default
