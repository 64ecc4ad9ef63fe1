"""The figure to use.

It is the average of the models, unless the losses contradict that. Then it is the observed losses with a
generalized Pareto tail. Either way its interval allows for a shape that no candidate has.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.special import stdtrit

from icselect.analyses.averaging.weights import AVERAGED, renormalised
from icselect.analyses.pricing.experience_rating import ExperienceRating, PriceSource, Verdicts, hull
from icselect.analyses.pricing.figures import Figure
from icselect.analyses.pricing.mixtures import OverModels, Portfolio
from icselect.analyses.pricing.payments import Policies
from icselect.analyses.pricing.portfolios import portfolios_of
from icselect.analyses.pricing.stand_ins import StandIn
from icselect.analyses.tails.curve import LossCurve
from icselect.arrays import Floats


@dataclass(frozen=True, eq=False)
class OtherRisks:
    """Rows to price that are not the fitted ones, so that the experience is not theirs."""

    rating: ExperienceRating
    portfolios: Mapping[str, Portfolio]
    weights: Mapping[str, float]
    policies: Policies | None

    def size(self) -> float:
        """Their mean, or else their median, over the fitted rows'. Losses count from `above`."""
        basis = self.rating.basis
        fitted, _ = portfolios_of(self.rating.fits, basis, None)
        weights = renormalised({name: self.weights[name] for name in fitted})
        origin = (basis.above or 0.0) if basis.support.of_amounts else 0.0
        mixtures = [
            OverModels([own[name].fitted for name in weights], list(weights.values()))
            for own in (self.portfolios, fitted)
        ]
        for figure in (Figure("mean"), Figure("var", (0.5,))):
            given, usual = (figure.of(mixture).item() - origin for mixture in mixtures)
            if np.isfinite(given + usual):
                break
        return given / usual

    def curve(self) -> LossCurve:
        """The fitted rows' losses as if they had been these risks', since covariates multiply the scale."""
        above = self.rating.basis.above
        return self.rating.curve.given(above, None).stretched(above or 0.0, self.size())

    def values(self, figures: Sequence[Figure], fitted: Floats) -> Floats:
        """From the figures that the experience supports for the fitted rows."""
        support = self.rating.basis.support
        if support.of_amounts:
            values = self.rating.evaluate(figures, self.curve(), policies=self.policies)[0]
            return np.where(values > 0, values, np.nan)
        scales = [figure.kind == "mean" and not support.signed for figure in figures]
        return np.where(scales, fitted * self.size(), np.nan)


@dataclass(frozen=True, eq=False)
class Recommendation:
    rating: ExperienceRating
    figures: Sequence[Figure]
    verdicts: Verdicts
    observed: Floats
    values: Floats
    sources: Sequence[PriceSource]
    # For other risks, each figure over what the experience supports for the fitted rows.
    factors: Floats | None = None
    other: OtherRisks | None = None
    stand_ins: Mapping[int, StandIn] = field(default_factory=dict)  # by place among the figures

    @property
    def replaced(self) -> list[bool]:
        """Where the experience contradicts the average, and takes its place."""
        return [own and at not in self.stand_ins for at, own in enumerate(self.verdicts.average)]

    def coherent(self) -> Floats:
        """Every figure from the one distribution that replaces the average."""
        return self.rating.evaluate(
            self.figures, self.rating.curve if self.other is None else self.other.curve()
        )[0]

    @np.errstate(all="ignore")
    def intervals(self, average: Floats, level: float, seed: int) -> tuple[Floats, Floats]:
        """Those of the observed and of the recommended figures, given those of the average."""
        rating, figures = self.rating, self.figures
        observed = rating.observed_intervals(figures, level) + 0 * self.observed
        average = average.copy()
        for at, own in self.stand_ins.items():
            if own.se is not None:
                reach = stdtrit(rating.leader.error_df, (1 + level) / 2) * own.se * np.array([-1, 1])
                signed = rating.basis.support.signed
                average[:, at] = own.value + reach if signed else own.value * np.exp(reach / own.value)
        if self.factors is not None and not any(self.replaced):
            return observed, average
        supported = rating.intervals(figures, level, seed)
        if self.factors is None:
            ends = np.where(self.replaced, supported, hull([average, supported]))
        else:
            ends = np.where(self.replaced, supported * self.factors, average)
        least = -np.inf if rating.basis.support.signed else 0.0
        return observed, np.clip(ends, least, [figure.greatest for figure in figures])


@np.errstate(all="ignore")
def recommend(
    rating: ExperienceRating,
    figures: Sequence[Figure],
    values: Mapping[str, Floats],
    other: OtherRisks | None,
    stand_ins: Mapping[int, StandIn],
) -> Recommendation:
    """`values` are each model's figures, and the average's, for the fitted rows or else for the `other`."""
    verdicts = rating.verdicts(figures, values if other is None else {})
    observed = rating.observed(figures) if other is None else np.full(len(figures), np.nan)
    recommended, sources = values[AVERAGED].copy(), [PriceSource.AVERAGE] * len(figures)
    factors = None if other is None else np.ones(len(figures))
    if any(verdicts.average):
        supported, found = rating.replacements(figures)
        if other is not None:
            fitted, supported = supported, other.values(figures, supported)
            factors = supported / fitted
        recommended = np.where(verdicts.average, supported, recommended)
        for at in np.flatnonzero(verdicts.average).tolist():
            sources[at] = PriceSource.NONE if np.isnan(supported[at]) else found[at]
    # The rating table and least squares already agree with the experience, and at every level.
    taken = {at: own for at, own in stand_ins.items() if not (own.yields and verdicts.average[at])}
    for at, own in taken.items():
        recommended[at], sources[at] = own.value, own.source
    return Recommendation(rating, figures, verdicts, observed, recommended, sources, factors, other, taken)
