"""Figures that are recommended in place of an average that the fitted rows' experience lets stand."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from icselect.analyses.averaging.predictions import mean_weights
from icselect.analyses.averaging.weights import renormalised
from icselect.analyses.pricing.experience_rating import PriceSource
from icselect.analyses.pricing.figures import Figure
from icselect.analyses.relativities.premium import premium_of
from icselect.output.wording import listed
from icselect.ranking.fits.predictions import predicted, standard_errors

if TYPE_CHECKING:
    from icselect.ranking.candidates import Candidates


@dataclass(frozen=True)
class StandIn:
    value: float
    source: PriceSource
    reason: str
    se: float | None = None  # where the average's interval is not its own


def with_a_mean(weights: Mapping[str, float], endless: Collection[str]) -> dict[str, float]:
    """The other models, if they hold most of the weight. Any weight at all makes an average infinite, and
    with few losses a family that has no mean nearly always gets some."""
    kept = {name: weight for name, weight in weights.items() if name not in endless}
    return renormalised(kept) if sum(kept.values()) > sum(weights.values()) / 2 else {}


def finite_weights(
    candidates: Candidates, weights: Mapping[str, float], endless: Collection[str]
) -> tuple[dict[str, float], str]:
    """The models to price by where the `endless` make the average infinite, and why those are left out."""
    if all(candidates[name].response_model[1] is not None for name in endless):
        kept = mean_weights(candidates, "quantities")[0]
        return kept, f"the mean of {listed(list(endless))} is lost only in undoing the transformation"
    share = sum(weights[name] for name in endless)
    said = f"those with none, {listed(list(endless), most=6)}, hold only {share:.1%} of the weight"
    return with_a_mean(weights, endless), said


def premium_for(candidates: Candidates, figures: Sequence[Figure], data: Any) -> dict[int, StandIn]:
    """By place among the figures: the mean total of these rows, as `predict` gives it."""
    premium = premium_of(candidates)
    if premium.fit is None:
        return {}
    # The mean of the rows' errors bounds the error of their mean, and for one row is exact.
    mean, se = (float(np.mean(own(premium.fit, data))) for own in (predicted, standard_errors))
    found = StandIn(mean, PriceSource.RATING_TABLE, " ".join(premium.sentences), se)
    return {at: found for at, figure in enumerate(figures) if figure.kind == "mean"}
