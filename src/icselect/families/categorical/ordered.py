"""Cumulative link models: P(Y ≤ j) = F(cut j − location) (McCullagh 1980)."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from icselect.arrays import Floats, Ints
from icselect.families.categorical.base import Categories
from icselect.families.counts.base import unfixed
from icselect.families.kernels.kernel import LOCATION, Free, Predictors, Sketch
from icselect.families.numerics.jet import Jet, Value, log1mexp, pair
from icselect.families.standard.base import LEFT, RIGHT, Standard, Z

FIRST_CUT = "first_cut"  # held at 0 where the location has an intercept, which then stands for it
_UNIT_SHAPES = {LEFT: 0.0, RIGHT: 0.0}
_FAR_BELOW = -25.0  # from here down, a chance is taken from the lower tail


@dataclass(frozen=True)
class Cumulative(Categories):
    """The cuts are the first, and the logs of the gaps between them, so that they stay in order."""

    standard: Standard

    @cached_property
    def gaps(self) -> tuple[str, ...]:
        return tuple(f"gap_{place}" for place in range(1, len(self.codes) - 1))

    @property
    def predictors(self) -> tuple[str, ...]:  # type: ignore[override]
        return (LOCATION, FIRST_CUT, *self.gaps)

    def log_chance(self, rank: Ints, eta: Predictors, free: Free = ()) -> Jet:
        gaps = [np.exp(eta[name]) for name in self.gaps]
        # The first category has no lower cut and the last no upper one. The cut that it has stands in.
        has_low, has_high = rank > 0, rank < len(self.codes) - 1
        cuts = np.cumsum(np.broadcast_arrays(eta[FIRST_CUT], *gaps), axis=0)
        low, high = (_cut_of(cuts, place) - eta[LOCATION] for place in (rank - 1, rank))
        jet = Jet(self._log_between(low, high, has_low, has_high))
        if not free:
            return jet
        (fall, fall_bend), (rise, rise_bend) = (
            self._density_over(end, jet.value, has) for end, has in ((low, has_low), (high, has_high))
        )
        # Moving a gap moves both cuts of the categories above it, and the upper cut of its own.
        slope = rise - fall
        bend, mixed, own = (
            rise_bend - fall_bend - slope * slope,
            rise_bend - rise * slope,
            rise_bend - rise * rise,
        )
        shifts = {name: sign for name, sign in ((LOCATION, -1.0), (FIRST_CUT, 1.0)) if name in free}
        jet.d = {name: sign * slope for name, sign in shifts.items()}
        jet.dd = {pair(a, b): bend if a == b else -bend for a in shifts for b in shifts}
        for place, (name, gap) in enumerate(zip(self.gaps, gaps, strict=True), start=1):
            if name in free:
                above, at = gap * (rank > place), gap * (rank == place)
                jet.d[name], both = slope * above + rise * at, bend * above
                cross = both + mixed * at
                jet.dd |= {pair(name, earlier): cross * size for earlier, size in shifts.items()}
                jet.dd[name, name] = gap * (both + own * at) + jet.d[name]
                shifts[name] = gap
        return jet

    def _log_between(self, low: Floats, high: Floats, has_low: Value, has_high: Value) -> Floats:
        def difference(
            outer: Floats, inner: Floats, has_outer: Value, has_inner: Value, upper: bool
        ) -> Floats:
            larger = np.where(has_outer, self.standard.log_tail_value(outer, _UNIT_SHAPES, upper), 0.0)
            smaller = np.where(has_inner, self.standard.log_tail_value(inner, _UNIT_SHAPES, upper), -np.inf)
            return np.where(larger > -np.inf, larger + log1mexp(smaller - larger), -np.inf)

        value = difference(low, high, has_low, has_high, upper=True)
        if np.min(high, initial=0.0) > _FAR_BELOW:
            return value
        return np.where(high < _FAR_BELOW, difference(high, low, has_high, has_low, upper=False), value)

    def _density_over(self, end: Floats, log_chance: Floats, present: Value) -> tuple[Floats, Floats]:
        """The density at a cut and its slope, both over the chance; 0 where there is no such cut."""
        density = self.standard.log_density(np.minimum(end, 600.0), _UNIT_SHAPES, (Z,))
        ratio = np.where(present, np.exp(density.value - log_chance), 0.0)
        return ratio, ratio * density.d[Z]

    def start(self, sketch: Sketch, fixed: Mapping[str, float]) -> dict[str, float]:
        cuts = self.standard.inverse_tail(
            np.log(np.cumsum(self.shares(sketch))[:-1]), _UNIT_SHAPES, upper=False
        )
        first = float(cuts[0] + np.log(sketch.mean_exposure))
        location = fixed[FIRST_CUT] - first if FIRST_CUT in fixed else 0.0
        gaps = dict(zip(self.gaps, np.log(np.diff(cuts)).tolist(), strict=True))
        return unfixed({LOCATION: location, FIRST_CUT: first, **gaps}, fixed)


def _cut_of(cuts: Floats, place: Ints) -> Floats:
    """Each row's, from `cuts`, which has them along its first axis. Beyond either end it is the nearest."""
    if cuts.size == len(cuts):
        return cuts.reshape(-1).take(place, mode="clip")
    chosen = cuts[0]
    for rank in range(1, len(cuts)):
        chosen = np.where(place >= rank, cuts[rank], chosen)
    return chosen
