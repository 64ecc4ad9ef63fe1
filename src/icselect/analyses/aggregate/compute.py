"""A year's total for each plausible pair of a frequency and a severity, and for the experience."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from icselect import limits
from icselect.analyses.aggregate.compound import Compound
from icselect.analyses.aggregate.counts import ClaimCount, MixedPoisson, total_count
from icselect.analyses.aggregate.distribution import AnnualLoss
from icselect.analyses.aggregate.severity import LossTable
from icselect.analyses.aggregate.treaty import Treaty
from icselect.analyses.averaging.weights import AVERAGED, renormalised
from icselect.analyses.pricing import OBSERVED, RECOMMENDED
from icselect.analyses.pricing.basis import PriceBasis
from icselect.analyses.pricing.contradiction import Reach
from icselect.analyses.pricing.experience_rating import ExperienceRating
from icselect.analyses.pricing.mixtures import OverRows, Portfolio, distinct_rows
from icselect.analyses.pricing.payments import Payments, Policies
from icselect.analyses.pricing.portfolios import holds, paid_portfolios, portfolios_of, require_one_money
from icselect.analyses.pricing.recommendation import OtherRisks
from icselect.analyses.tails.curve import LossCurve
from icselect.arrays import Floats
from icselect.errors import InputError, UnknownName, did_you_mean
from icselect.families.kernels.kernel import LOCATION
from icselect.output.wording import listed

if TYPE_CHECKING:
    from icselect.ranking.fits.fit import Fit

WeightedFits = Sequence[tuple["Fit", float]]

_MOST_ROWS = 256  # of a severity's distinct rows, in the table that the transform takes
_MOST_JUMPS = 1000  # steps of the observed losses that keep their exact place, from the top


@dataclass(frozen=True, eq=False)
class Severity:
    table: LossTable
    mean: float  # exactly


class Totals:
    """`frequency` is a Poisson mean, or count models with their weights."""

    def __init__(
        self, frequency: float | WeightedFits, severity: WeightedFits, treaty: Treaty, data: Any, risks: int
    ) -> None:
        self.treaty, self.risks = treaty, risks
        fits = [fit for fit, _ in severity]
        require_one_money(fits)
        self.basis = PriceBasis.of(fits[0].dataset, None, None)
        if treaty.is_layer and not treaty.paid:
            self.basis.require_seen(treaty.attachment, treaty.figure.label)
        self._policies = Policies.of(fits[0].dataset) if treaty.paid else None
        if self._policies is not None and treaty.is_layer:
            hidden = self._policies.loss(treaty.attachment) < self._policies.recorded_above * (1 - 1e-12)
            self.basis.require_seen(0.0 if hidden.any() else np.inf, treaty.figure.label)
        self.counts, self.count_weights, expected = _counts(frequency, data, risks)
        self.pooled_rows = None if expected is None or treaty.paid else len(expected)
        self._portfolios = self._priced(fits, None if self.pooled_rows is None else data, expected)
        self.left_out = [fit.name for fit in fits if fit.name not in self._portfolios]
        if not self._portfolios:
            raise InputError(f"{listed(self.left_out)} cannot describe losses outside the recorded range.")
        self.weights = renormalised(
            {fit.name: share for fit, share in severity if fit.name in self._portfolios}
        )
        self.rating = ExperienceRating(
            [fit for fit in fits if fit.name in self.weights], self.weights, self.basis
        )
        self.for_other_risks = self.pooled_rows is not None and any(fit.terms for fit in fits)
        self.pairs = {f"{count} + {loss}": (count, loss) for count in self.counts for loss in self.weights}
        self._made: dict[str, AnnualLoss | None] = {}
        self._compounds: dict[tuple[str, str], Compound] = {}
        self._severities: dict[str, Severity | None] = {}

    @property
    def names(self) -> list[str]:
        return [*sorted(self.pairs, key=self.weight, reverse=True), AVERAGED, OBSERVED, RECOMMENDED]

    def weight(self, pair: str) -> float:
        count, loss = self.pairs[pair]
        return self.count_weights[count] * self.weights[loss]

    @property
    def expected_losses(self) -> float:
        return sum(self.count_weights[name] * count.mean for name, count in self.counts.items())

    @cached_property
    def contradiction(self) -> Sequence[Reach]:
        """The comparisons behind the severity's figure, where they contradict the average."""
        verdicts = self.rating.verdicts([self.treaty.figure], {})
        return verdicts.reaches[0] if verdicts.average[0] else ()

    def distribution(self, name: str) -> AnnualLoss | None:
        """None where the experience cannot give it."""
        if name not in self.names:
            hint = did_you_mean(str(name), self.names)
            raise UnknownName(f"There is no total {name!r}.{hint} They are {listed(self.names, 20)}.")
        if name == RECOMMENDED and not self.contradiction:
            name = AVERAGED
        if name == AVERAGED and len(self.pairs) == 1:
            (name,) = self.pairs
        if name not in self._made:
            self._made[name] = self._mixture(name)
        return self._made[name]

    @property
    def error(self) -> float:
        return max((own.error for own in self._made.values() if own is not None), default=0.0)

    def _mixture(self, name: str) -> AnnualLoss | None:
        if name in self.pairs:
            shares = {self.pairs[name]: 1.0}
        elif name == AVERAGED:
            shares = {pair: self.weight(own) for own, pair in self.pairs.items()}
        else:
            shares = {(count, name): share for count, share in self.count_weights.items()}
        mean = 0.0
        for (count, loss), share in shares.items():
            if (severity := self._severity(loss)) is None:
                return None
            self._compounds.setdefault((count, loss), Compound(self.counts[count], severity.table))
            mean += share * self.counts[count].mean * severity.mean if self.counts[count].mean else 0.0
        compounds = [self._compounds[pair] for pair in shares]
        return AnnualLoss(compounds, list(shares.values()), self.treaty.deductible, self.treaty.limit, mean)

    def _severity(self, name: str) -> Severity | None:
        if name not in self._severities:
            found = (
                self._of_model(name) if name in self._portfolios else self._of_experience(name == OBSERVED)
            )
            self._severities[name] = found
        return self._severities[name]

    def _of_model(self, name: str) -> Severity:
        portfolio = self._portfolios[name]
        return self._tabled(_thinned(portfolio), self.treaty.figure.of(portfolio.fitted).item(), np.empty(0))

    def _of_experience(self, alone: bool) -> Severity | None:
        rating, figure = self.rating, self.treaty.figure
        if rating.only_mean or (alone and (self.for_other_risks or rating.experience.approximation)):
            return None
        curve: LossCurve = rating.experience.curve if alone else rating.curve
        if self.for_other_risks:
            curve = OtherRisks(rating, self._portfolios, self.weights, None).curve()
        mean = float(rating.evaluate([figure], curve)[0, 0])
        if np.isnan(mean) or (mean == 0 and not alone):
            return None
        losses = rating.payments(curve, _MOST_ROWS) if figure.paid else rating.losses(curve)
        return self._tabled(losses, mean, curve.x[-_MOST_JUMPS:] if not figure.paid else np.empty(0))

    def _tabled(self, losses: OverRows, mean: float, jumps: Floats) -> Severity:
        if isinstance(losses.part, Payments):
            most = losses.part.policies.payment(np.array(np.inf))
            jumps = np.unique(most[most < np.inf])
        return Severity(LossTable.of(losses, self.treaty.width, self.treaty.attachment, jumps), mean)

    def _priced(self, fits: Sequence[Fit], data: Any, expected: Floats | None) -> dict[str, Portfolio]:
        """The losses of the fitted rows or, in proportion to their expected numbers, those of `data`."""
        portfolios, _ = portfolios_of(fits, self.basis, None)
        fits = [fit for fit in fits if holds(fit, portfolios[fit.name], self.basis)]
        if self._policies is not None:
            return paid_portfolios(fits, self._policies, self.basis, None)
        for fit in fits:
            if data is not None and fit.terms:
                rows, lowest = fit.model.encode(data), self.basis.lowest
                floor = None if lowest is None else np.full(len(rows), lowest)
                rows = distinct_rows(replace(rows, size=None, weights=expected, truncated_below=floor))
                portfolios[fit.name] = replace(portfolios[fit.name], rows=rows)
        return {fit.name: portfolios[fit.name] for fit in fits}


def _counts(
    frequency: float | WeightedFits, data: Any, risks: int
) -> tuple[dict[str, ClaimCount], Mapping[str, float], Floats | None]:
    """Each model's total count, its weight, and the losses that each row of `data` expects."""
    if isinstance(frequency, float):
        if data is not None:
            raise InputError(
                "`data` gives rows for a fitted frequency. A Poisson mean is already the year's."
            )
        limits.YEARLY_LOSSES.check(frequency * risks)
        return {"poisson": MixedPoisson(frequency * risks, frequency * risks)}, {"poisson": 1.0}, None
    counts = {}
    for fit, _ in frequency:
        fitted = fit.estimate.observations
        if fitted.zero_truncated:
            raise InputError(
                "The frequency is zero-truncated, so it does not say how often there is no loss."
            )
        varies = fitted.designs or fitted.offset is not None or fitted.size is not None
        if data is None and (varies or "exposure" in fit.dataset.request.options):
            raise InputError(
                "The frequency depends on exposure or covariates, so it needs the year's rows as `data`: one "
                "for each risk, or one with the whole exposure."
            )
        rows = replace(fitted.take(slice(1)), weights=None) if data is None else fit.model.encode(data)
        if not len(rows):
            raise InputError("`data` has no rows.")
        counts[fit.name] = total_count(fit, rows, risks)
        limits.YEARLY_LOSSES.check(counts[fit.name].mean)
    expected = None if data is None else frequency[0][0].predict(data)
    return counts, {fit.name: share for fit, share in frequency}, expected


def _thinned(portfolio: Portfolio) -> OverRows:
    """One row from each stratum of the location. The strata shrink towards the ends, which make the tails."""
    mixture, rows = portfolio.fitted, portfolio.rows
    if len(rows) <= _MOST_ROWS:
        return mixture
    part = mixture.part
    location = np.broadcast_to(portfolio.estimate.distribution(rows).eta[LOCATION], len(rows))
    order = np.lexsort((location, part.policies.limit) if isinstance(part, Payments) else (location,))
    cuts = np.sin(np.linspace(0, np.pi / 2, _MOST_ROWS + 1)) ** 2
    places = order[np.searchsorted(np.cumsum(mixture.shares[0, order])[:-1], (cuts[:-1] + cuts[1:]) / 2)]
    few = replace(portfolio, rows=replace(rows.take(places), weights=np.ones(_MOST_ROWS)))
    if isinstance(part, Payments):
        policies = part.policies.take(places)
        few = replace(few, above=policies.recorded_above, restore=lambda losses: Payments(policies, losses))
    return OverRows(few.fitted.part, np.diff(cuts)[None], discrete=False)
