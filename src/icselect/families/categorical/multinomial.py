"""The multinomial logit: each category but the first has its own log odds against the first."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from icselect.arrays import Floats, Ints
from icselect.families.categorical.base import Categories
from icselect.families.counts.base import unfixed
from icselect.families.kernels.kernel import Free, Predictors, Sketch
from icselect.families.numerics.jet import Jet, pair


@dataclass(frozen=True)
class Multinomial(Categories):
    labels: tuple[str, ...]  # of `codes`

    @cached_property
    def predictors(self) -> tuple[str, ...]:  # type: ignore[override]
        return tuple(f"log odds of {label}" for label in self.labels[1:])

    @property
    def locations(self) -> Mapping[str, str]:
        return {name: f"{label}:" for name, label in zip(self.predictors, self.labels[1:], strict=True)}

    def chances(self, eta: Predictors) -> Floats:
        odds = np.exp(self._log_odds(eta))
        return odds / odds.sum(axis=0)

    def log_chance(self, rank: Ints, eta: Predictors, free: Free = ()) -> Jet:
        log_odds = self._log_odds(eta)
        odds = np.exp(log_odds)
        total, chosen = odds.sum(axis=0), [rank == place for place in range(len(self.codes))]
        jet = Jet(
            sum(own * is_chosen for own, is_chosen in zip(log_odds, chosen, strict=True)) - np.log(total)
        )
        chances = {name: odds[place] / total for place, name in enumerate(self.predictors, 1) if name in free}
        jet.d = {
            name: chosen[place] - chances[name]
            for place, name in enumerate(self.predictors, 1)
            if name in free
        }
        for a, chance in chances.items():
            jet.dd[a, a] = chance * (chance - 1)
            jet.dd |= {pair(a, b): chance * other for b, other in chances.items() if a < b}
        return jet

    def _log_odds(self, eta: Predictors) -> Floats:
        """Of every category against the likeliest, along a new first axis."""
        log_odds = np.array(np.broadcast_arrays(0.0, *(eta[name] for name in self.predictors)))
        log_odds -= log_odds.max(axis=0)
        return log_odds

    def start(self, sketch: Sketch, fixed: Mapping[str, float]) -> dict[str, float]:
        log_shares = np.log(self.shares(sketch))
        return unfixed(
            dict(zip(self.predictors, (log_shares[1:] - log_shares[0]).tolist(), strict=True)), fixed
        )
