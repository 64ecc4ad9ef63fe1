"""Figures that are recommended in place of the models' average, and that need no fitted tail.

They are the figures of the models with a mean, the premium that `predict` gives, and the observed mean where
the experience contradicts the leader's.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from icselect.analyses.averaging.predictions import least_squares_instead, mean_weights
from icselect.analyses.pricing.experience_rating import PriceSource
from icselect.analyses.pricing.figures import Figure
from icselect.analyses.relativities.premium import premium_of
from icselect.analyses.relativities.total import miss_of
from icselect.output.wording import listed
from icselect.ranking.fits.predictions import predicted, standard_errors

if TYPE_CHECKING:
    from icselect.ranking.candidates import Candidates
    from icselect.ranking.fits.fit import Fit


@dataclass(frozen=True)
class StandIn:
    value: float
    source: PriceSource
    reason: str
    se: float | None = None  # where the average's interval is not its own
    yields: bool = False  # to the experience's figure, where that contradicts the average


def finite_weights(candidates: Candidates, endless: Collection[str]) -> tuple[dict[str, float], str]:
    """The weights of the predictions, where the `endless` models lose their mean only to a transformation.

    A heavy tail of the response itself is a finding, and its infinite mean stands.
    """
    if any(candidates[name].response_model.transform is None for name in endless):
        return {}, ""
    kept = mean_weights(candidates, "quantities")[0]
    return kept, f"the mean of {listed(list(endless))} is lost only in undoing the transformation"


def observed_mean(leader: Fit, figures: Sequence[Figure]) -> dict[int, StandIn]:
    """Averages of claims and sums of trials show no distribution, but they can contradict a mean."""
    if (miss := miss_of(leader)) is None:
        return {}
    said = f"That is the observed mean, which contradicts {leader.name}: {miss}."
    found = StandIn(miss.rate, PriceSource.OBSERVED, said, miss.se)
    return {at: found for at, figure in enumerate(figures) if figure.kind == "mean"}


def pooled_mean(leader: Fit, figures: Sequence[Figure]) -> dict[int, StandIn]:
    """The fitted rows' own mean, where the leader's is spoilt by erratic means for a few of them.

    The test of the tail lets that pass, as the leader gives those rows a variance to match.
    """
    if not leader.terms or (miss := miss_of(leader)) is None or not miss.erratic:
        return {}
    said = f"That is the observed mean, which contradicts {leader.name}: {miss}."
    found = StandIn(miss.actual, PriceSource.OBSERVED, said, miss.se * miss.actual / miss.rate, yields=True)
    return {at: found for at, figure in enumerate(figures) if figure.kind == "mean"}


def premium_for(candidates: Candidates, figures: Sequence[Figure], data: Any) -> dict[int, StandIn]:
    """By place among the figures: the mean total of these rows, as `predict` gives it."""
    rows = candidates.best.dataset.observations
    # Single losses have a fitted tail to turn to. It is scaled by the models' means, so those must be sound.
    if rows.support.of_amounts and rows.size is None and not pooled_mean(candidates.best, figures):
        return {}
    premium = premium_of(candidates)
    fit, said = premium.fit, premium.sentences
    source = PriceSource.FRACTIONAL_LOGIT if rows.support.of_shares else PriceSource.RATING_TABLE
    if fit is not None and fit.predictand.cap is not None:
        source = PriceSource.FINITE
    if (normal := least_squares_instead(candidates)) is not None:
        (name,), said = normal
        fit, source = candidates[name], PriceSource.LEAST_SQUARES
    if fit is None:
        return {}
    # The mean of the rows' errors bounds the error of their mean, and for one row is exact.
    mean, se = (float(np.mean(own(fit, data))) for own in (predicted, standard_errors))
    found = StandIn(mean, source, " ".join(said), se)
    return {at: found for at, figure in enumerate(figures) if figure.kind == "mean"}
