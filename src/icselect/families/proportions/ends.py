"""Two ways to give a beta distribution exact 0s and 1s. Each has a parameter for each end that occurs."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from icselect.families.counts.base import unfixed
from icselect.families.kernels.kernel import LOCATION, Free, Predictors, Sketch
from icselect.families.kernels.point_masses import NO_MASS, Parts, PointMasses, between_ends
from icselect.families.numerics.jet import Jet, variable
from icselect.families.proportions.kernels import Beta

AT_ZERO, AT_ONE = "at_zero", "at_one"


@dataclass(frozen=True)
class _BetaWithEnds(PointMasses):
    atoms: tuple[float, ...]

    bounds = (0.0, 1.0)
    between = Beta()

    @property
    def predictors(self) -> tuple[str, ...]:  # type: ignore[override]
        return (*self.between.predictors, *(AT_ONE if end else AT_ZERO for end in self.atoms))


@dataclass(frozen=True)
class InflatedBeta(_BetaWithEnds):
    """Constant masses (Ospina and Ferrari 2010), as the logits of a 0, and of a 1 where it is not 0."""

    def parts(self, eta: Predictors, free: Free = ()) -> Parts:
        masses, rest = {}, Jet(0.0)
        for name in (AT_ZERO, AT_ONE):
            if name in eta:
                log_odds = variable(name, eta, free)
                masses[name], rest = rest - (-log_odds).softplus(), rest - log_odds.softplus()
        return Parts(masses.get(AT_ZERO, NO_MASS), rest, masses.get(AT_ONE, NO_MASS))

    def start(self, sketch: Sketch, fixed: Mapping[str, float]) -> dict[str, float]:
        inside, zeros, ones = between_ends(sketch, self.bounds)
        guess = {AT_ZERO: logit(zeros), AT_ONE: logit(min(ones / (1 - zeros), 0.999))}
        guess |= self.between.start(inside, {})
        return unfixed({name: float(guess[name]) for name in self.predictors}, fixed)


@dataclass(frozen=True)
class OrderedBeta(_BetaWithEnds):
    """The location also sets the chances of the ends, by an ordered logit (Kubinec 2023).

    Each end's predictor is its cut. Where both occur, that of 1 is the log of the distance between the cuts.
    """

    def parts(self, eta: Predictors, free: Free = ()) -> Parts:
        location, own = variable(LOCATION, eta, free), {name: variable(name, eta, free) for name in eta}
        low, between, high = NO_MASS, Jet(0.0), NO_MASS
        if AT_ZERO in eta:
            above = location - own[AT_ZERO]
            low, between = -above.softplus(), -(-above).softplus()
        if AT_ONE in eta:
            above = location - cut_at_one(own)
            high, between = -(-above).softplus(), between - above.softplus()
        if len(self.atoms) == 2:
            between = between + (-own[AT_ONE].exp()).log1mexp()
        return Parts(low, between, high)

    def start(self, sketch: Sketch, fixed: Mapping[str, float]) -> dict[str, float]:
        inside, zeros, ones = between_ends(sketch, self.bounds)
        guess, centre = self.between.start(inside, {}), logit(inside.mean)
        guess |= {AT_ZERO: centre + logit(zeros), AT_ONE: centre - logit(ones)}
        if len(self.atoms) == 2:
            guess[AT_ONE] = np.log(max(guess[AT_ONE] - guess[AT_ZERO], 1e-3))
        return unfixed({name: float(guess[name]) for name in self.predictors}, fixed)


def cut_at_one(eta: Mapping[str, Jet]) -> Jet:
    return eta[AT_ZERO] + eta[AT_ONE].exp() if AT_ZERO in eta else eta[AT_ONE]


def log_odds_of_one(eta: Mapping[str, Jet]) -> Jet:
    """Of the inflated beta's mass at 1, where it has one at 0 too."""
    log_mass = -eta[AT_ZERO].softplus() - (-eta[AT_ONE]).softplus()
    return log_mass - log_mass.log1mexp()
