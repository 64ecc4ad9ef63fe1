"""Stepwise search: add or drop the term that improves the criterion most, until none does.

Each family is walked from the smallest model and from the full one, since either alone can stop short.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from icselect import limits
from icselect.arrays import Floats
from icselect.data.subsets import Subset
from icselect.progress import track
from icselect.ranking import grades
from icselect.search.penalty import Penalty
from icselect.search.score_table import ScoreTable
from icselect.search.scoring import Anchor
from icselect.search.space import Space, in_order

SCREENED_FROM = 5000  # rows; on fewer, every neighbour of every step is fitted
# A forecast of the change in −2ℓ is trusted to within this factor, and this much besides.
_TRUSTED_FACTOR, _TRUSTED_SLACK = 1.25, 0.01


@dataclass(frozen=True)
class Walk:
    family: int
    subsets: tuple[Subset, ...]  # from the start to the end


class Stepwise:
    """Every subset that a walk fits is fitted under all the families, and stays in the ranking."""

    def __init__(self, score_table: ScoreTable, space: Space, penalty: Penalty) -> None:
        self._score_table, self._space, self._penalty = score_table, space, penalty
        self._scorer = scorer = score_table.scorer
        known_penalty = penalty.criterion.of_estimate is None
        self._screening = len(scorer.subsets.full.observations) >= SCREENED_FROM and known_penalty
        self._values: dict[Subset, Floats] = {}  # by family; infinite where there is no score
        self._anchors: dict[Subset, Anchor | None] = {}
        self._latest: Anchor | None = None

    def run(self) -> list[Walk]:
        """Fill the score_table, and return the walks."""
        families, ends, walks = range(len(self._scorer.families)), self._space.ends, []
        with track("Searching", total=len(families) * len(ends)) as advance:
            for start in ends:
                self._latest = None
                self._fit([start], self._anchor(start))
                for family in families:
                    walks.append(self._walk(family, start))
                    advance(1)
            # One walk may have passed a subset that suits another family better than its own end does.
            fitted = 0
            while fitted < len(self._values):
                fitted = len(self._values)
                onward = [self._walk(family, self._leader(family, list(self._values))) for family in families]
                walks += [walk for walk in onward if len(walk.subsets) > 1]
        return walks

    def _leader(self, family: int, among: list[Subset]) -> Subset:
        """Of those that were fitted, the best; in a tie, the one with fewest terms."""
        values = {subset: self._values[subset][family] for subset in among if subset in self._values}
        least = min(values.values())
        return in_order(s for s, value in values.items() if value <= least + grades.TOLERANCE)[0]

    def _walk(self, family: int, start: Subset) -> Walk:
        path = [start]
        while (step := self._step(family, path[-1])) not in path:
            path.append(step)
        return Walk(family, tuple(path))

    def _step(self, family: int, here: Subset) -> Subset:
        near = self._space.neighbours(here)
        if self._values[here][family] == math.inf and here != self._space.smallest:
            return here  # a start that cannot be fitted shows no way to go
        if unknown := [subset for subset in near if subset not in self._values]:
            anchor = self._anchor(here)
            if self._screening:
                self._fit_promising(family, here, near, unknown, anchor)
            # A walk ends only once every neighbour has been fitted.
            if not self._screening or self._leader(family, [here, *near]) == here:
                self._fit(unknown, anchor)
        return self._leader(family, [here, *near])

    def _fit_promising(
        self, family: int, here: Subset, near: list[Subset], unknown: list[Subset], anchor: Anchor | None
    ) -> None:
        """Fit the most promising neighbour, and then any that might still beat the best so far."""
        gains, k = self._scorer.forecast([here, *unknown], self._scorer.families[family], anchor)
        held = self._scorer.subsets.held([here, *unknown])[:, :-1]
        charges = self._penalty.score(0.0, self._penalty.effective(k, held, family))
        hoped = 2 * gains * np.where(gains > 0, _TRUSTED_FACTOR, 1 / _TRUSTED_FACTOR) + _TRUSTED_SLACK
        with np.errstate(invalid="ignore"):
            changes = charges - charges[0] - self._penalty.deviance_weight * hoped
            bounds = np.nan_to_num(self._values[here][family] + changes, nan=-np.inf)[1:]
        for share in (bounds == bounds.min(), True):
            bar = self._values[self._leader(family, [here, *near])][family]
            self._fit([unknown[row] for row in np.flatnonzero(share & (bounds < bar))], anchor)

    def _anchor(self, subset: Subset) -> Anchor | None:
        if subset not in self._anchors:
            self._anchors[subset] = self._scorer.anchor(subset, self._latest, self._screening)
        self._latest = self._anchors[subset]
        return self._latest

    def _fit(self, subsets: list[Subset], anchor: Anchor | None) -> None:
        subsets = [subset for subset in subsets if subset not in self._values]
        if not subsets:
            return
        limits.MODELS.check((len(self._values) + len(subsets)) * len(self._scorer.families))
        self._score_table.add(subsets, anchor)
        values = self._score_table.values(self._penalty)  # earlier ones may have been mended
        self._values = dict(zip(self._score_table.rows, values, strict=True))
