"""Credibility-weighted factors for the groups of a random intercept.

A group's factor is its expected exp(effect) given its own rows, over that of a group with none. That is the
Bayes premium, which Bühlmann and Straub's formula approximates by a straight line.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from icselect.analyses.classes import Classes
from icselect.arrays import Floats
from icselect.data.designs.columns import INTERCEPT
from icselect.data.effects import NEW_GROUP, Grouping, RandomEffects, is_nested
from icselect.errors import InputError
from icselect.fitting import Z_95, MixedEstimate
from icselect.output.wording import listed

if TYPE_CHECKING:
    from icselect.data.observations import Observations
    from icselect.ranking.fits.fit import Fit


@dataclass(frozen=True, eq=False)
class GroupFactors:
    name: str
    classes: Classes  # of the fitted rows
    estimates: Floats  # (3, groups): the factor, and the ends of its 95% interval

    @property
    def by_label(self) -> dict[str, float]:
        return dict(zip(self.classes.labels, self.estimates[0].tolist(), strict=True))


def require_intercepts(fit: Fit) -> None:
    for grouping in fit.estimate.observations.effects or ():
        if grouping.effects != (INTERCEPT,):
            raise InputError(
                f"{fit.name} has no relativities: with a random slope, no one factor describes a group of "
                f"{grouping.name}. See its group_effects() and predict()."
            )


def credibility(estimate: MixedEstimate, rows: Observations) -> Floats:
    """Each row's factor for all its groups together."""
    own, new = estimate.shifts(rows), estimate.shifts(rows.in_new_groups())
    return np.exp(own.centres + (own.deviations**2 - new.deviations**2) / 2)


def group_factors(fit: Fit) -> list[GroupFactors]:
    """A nested group's factor is over that of the groups around it, so that they multiply to the premium."""
    if not isinstance(estimate := fit.estimate, MixedEstimate):
        return []
    found, groupings = [], estimate.effects.groupings
    for place, grouping in enumerate(groupings):
        rows = estimate.observations.take(np.unique(grouping.codes, return_index=True)[1])
        around = [
            at for at, own in enumerate(groupings) if at != place and is_nested(grouping.codes, own.codes)
        ]
        within, outside = (
            credibility(estimate, _knowing(rows, known)) for known in ([place, *around], around)
        )
        (error,) = estimate.posterior.modes(place)[1]
        estimates = (
            within / outside * np.exp([0 * error, *(-(error**2) / 2 + Z_95 * np.outer([-1, 1], error))])
        )
        found.append(
            GroupFactors(grouping.name, Classes(grouping.codes, tuple(map(str, grouping.levels))), estimates)
        )
    return found


def _knowing(rows: Observations, places: Collection[int]) -> Observations:
    """The rows, in new groups of every factor but those at these places."""

    def new(grouping: Grouping) -> Grouping:
        return replace(grouping, codes=np.full(len(rows), NEW_GROUP))

    groupings = (own if place in places else new(own) for place, own in enumerate(rows.effects or ()))
    return replace(rows, effects=RandomEffects(tuple(groupings)))


def reading_groups(names: Collection[str]) -> str:
    said = (
        f"The factors of {listed(list(names))} are weighted by credibility: a level with little experience "
        "stays near 1, which is the factor of a new one."
    )
    if len(names) > 1:
        said += " Where factors cross, their product is near the premium, and predict() gives it exactly."
    return said
