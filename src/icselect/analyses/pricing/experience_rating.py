"""The fitted rows' own figures, what they say of the models', and what they support in their place."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import expit, logit

from icselect.analyses.averaging.weights import AVERAGED
from icselect.analyses.pricing.basis import PriceBasis
from icselect.analyses.pricing.contradiction import MATERIAL, Exceedances, Reach
from icselect.analyses.pricing.figures import Figure, evaluate
from icselect.analyses.pricing.mixtures import OverRows, distinct_places
from icselect.analyses.pricing.payments import Payments, Policies
from icselect.analyses.tails import thresholds
from icselect.analyses.tails.curve import LossCurve
from icselect.analyses.tails.experience import Experience, gamma_interval
from icselect.analyses.tails.thresholds import ThresholdFit
from icselect.analyses.validation.recorded import claims_in, exposure_of
from icselect.arrays import Floats, Ints
from icselect.data.observations import Observations
from icselect.data.sampling import design_effect
from icselect.fitting import critical_value

if TYPE_CHECKING:
    from icselect.ranking.fits.fit import Fit

_MOST_TESTED = 20  # models; after a search the rest are much like them
_MOST_DRAWN_POLICIES = 128
_CHECKED_LEVEL = 0.95  # a fitted tail must put a figure inside the observed one's interval at this level


class PriceSource(Enum):
    AVERAGE = "average"
    TAIL = "losses and tail"
    OBSERVED = "losses alone"
    NONE = "none"
    FINITE = "models with a mean"
    RATING_TABLE = "rating table"
    FRACTIONAL_LOGIT = "fractional logit"
    LEAST_SQUARES = "normal model"


@dataclass(frozen=True)
class Verdicts:
    """What the losses say of each figure."""

    # Under the average: the figure's own range and then any others. Empty where there is no test.
    reaches: Sequence[Sequence[Reach]]
    contradicted: Mapping[str, Sequence[bool]]  # by model
    average: Sequence[bool]


class ExperienceRating:
    """The fitted rows, set against the plausible models on one basis."""

    def __init__(self, fits: Sequence[Fit], weights: Mapping[str, float], basis: PriceBasis) -> None:
        self.leader, self.basis = fits[0], basis
        self.fits = fits[:_MOST_TESTED]
        self._weights = [weights[fit.name] for fit in self.fits]
        rows = self.leader.estimate.observations
        # An average of several claims, or a sum of trials, shows nothing but the mean of a single one.
        self.only_mean = rows.support.of_trials or (rows.size is not None and not rows.support.takes_exposure)
        if rows.support.signed and rows.upper is not None:  # bands on the whole line have no curve either
            self.only_mean |= bool(((rows.y < rows.upper) & (rows.upper < np.inf)).any())

    @cached_property
    def experience(self) -> Experience:
        return Experience.of(self.leader)

    @cached_property
    def tail(self) -> ThresholdFit | None:
        fits = self._threshold_fits
        return thresholds.chosen(fits) if fits else None

    @cached_property
    def curve(self) -> LossCurve:
        """The distribution that replaces a contradicted average, before it is conditioned."""
        return self.experience.curve if self.tail is None else self.tail.curve()

    def verdicts(self, figures: Sequence[Figure], values: Mapping[str, Floats]) -> Verdicts:
        """`values` are the models' figures for the fitted rows, and are empty if they are for others."""
        if self.only_mean:
            return Verdicts([], {}, [False] * len(figures))
        ranges = [self._range(figure) for figure in figures]
        counts = Exceedances.of(self.experience, self.leader.scheme, [*np.ravel(ranges), self._start])
        expected = {fit.name: counts.expected(fit, fit.scheme) for fit in self.fits}
        expected[AVERAGED] = np.average(list(expected.values()), axis=0, weights=self._weights)
        observed, found, reaches = self.observed(figures), {}, []
        # Student's t of log(y) has no mean for y, whatever the data: that is no finding about their tail.
        transformed = self.basis.support.signed and any(fit.response_model.transform for fit in self.fits)
        for name, own in expected.items():
            reaches = [self._reaches(counts, own, *ends) for ends in ranges]
            agrees = np.isclose(values.get(name, np.nan), observed, rtol=MATERIAL, atol=0)
            failed = [any(reach.contradicts for reach in each) for each in reaches]
            endless = transformed & np.isinf(values.get(name, 0.0)) & np.isfinite(observed)
            found[name] = ((failed & ~agrees) | endless).tolist()
        return Verdicts(reaches, found, found.pop(AVERAGED))

    def observed(self, figures: Sequence[Figure]) -> Floats:
        """The figures of the losses alone; NaN where they cannot give one."""
        values, rows = np.full(len(figures), np.nan), self.leader.estimate.observations
        if self.only_mean:
            hidden = rows.upper is not None or self.basis.above is not None or self.basis.below is not None
            if not hidden and not self.leader.dataset.sampled and self.leader.model.transform is None:
                size = np.ones(len(rows)) if rows.size is None else rows.size
                each = rows.y / size if rows.support.of_trials else rows.y
                values[0] = np.average(each, weights=size * rows.row_weights)
        elif self.experience.approximation is None:
            values = self._empirical(figures)
        return values

    @np.errstate(all="ignore")
    def replacements(self, figures: Sequence[Figure]) -> tuple[Floats, list[PriceSource]]:
        """What the experience and a fitted tail support."""
        empirical = self._empirical(figures)
        alone = np.where(empirical == 0, np.nan, empirical)  # no loss yet is no ground for free cover
        values, fitted = alone, np.zeros(len(figures), dtype=bool)
        if self.tail is not None:
            with_tail = self.evaluate(figures, self.curve)[0]
            low, high = self.observed_intervals(figures, _CHECKED_LEVEL)
            fitted = np.isnan(alone) | ~((with_tail < low) | (with_tail > high))
            values = np.where(fitted, with_tail, alone)
        sources = [PriceSource.TAIL if own else PriceSource.OBSERVED for own in fitted]
        return values, [PriceSource.NONE if np.isnan(v) else s for v, s in zip(values, sources, strict=True)]

    def intervals(self, figures: Sequence[Figure], level: float, seed: int) -> Floats:
        """(2, figures): those of the observed figures, widened to those under a fitted tail."""
        ends = [self.observed_intervals(figures, level)]
        for tail in self._drawn_tails():
            draws = self.evaluate(figures, tail.draws(self.basis.above, seed), _MOST_DRAWN_POLICIES)
            ends.append(np.quantile(draws, [(1 - level) / 2, (1 + level) / 2], axis=0, method="inverted_cdf"))
        return hull(ends)

    def observed_intervals(self, figures: Sequence[Figure], level: float) -> Floats:
        ends = np.full((2, len(figures)), np.nan)
        if self.only_mean:
            ends[:, 0] = self._interval_of_mean(float(self.observed(figures)[0]), level)
        elif not self.basis.extrapolates:
            ends = np.transpose([self._interval(figure, level) for figure in figures])
        return ends

    @np.errstate(all="ignore")
    def _interval_of_mean(self, mean: float, level: float) -> Floats:
        """Of averages or of sums of trials, by the spread of the rows about it. It is on the scale of the
        log odds for a chance, and of the log for an amount."""
        if np.isnan(mean):
            return np.full(2, np.nan)
        rows = self.leader.estimate.observations
        volumes = exposure_of(rows)
        gaps = claims_in(rows) * rows.y - mean * volumes
        copies = 1.0 if rows.frequencies is None else rows.frequencies
        error = np.sqrt(np.sum(gaps**2 / copies) * design_effect(rows, gaps)) / volumes.sum()
        reach = critical_value(self.leader.error_df, level) * error * np.array([-1, 1])
        if rows.support.of_trials:
            return expit(logit(mean) + reach / (mean * (1 - mean)))
        return mean + reach if rows.support.signed else mean * np.exp(reach / mean)

    def evaluate(
        self,
        figures: Sequence[Figure],
        curve: LossCurve,
        most: int | None = None,
        policies: Policies | None = None,
    ) -> Floats:
        """(draws, figures) under a curve of all the losses. See `payments` for the other arguments."""
        draws = np.size(curve.tail_factor)
        if self.only_mean or self.basis.extrapolates:
            return np.full((draws, len(figures)), np.nan)
        given = self.losses(curve)
        paid = self.payments(curve, most, policies) if any(figure.paid for figure in figures) else given
        return np.hstack([evaluate([figure], paid if figure.paid else given) for figure in figures])

    def losses(self, curve: LossCurve) -> OverRows:
        shares = np.ones((np.size(curve.tail_factor), 1))
        return OverRows(curve.given(self._above, self.basis.below), shares, discrete=False)

    @np.errstate(all="ignore")
    def payments(self, curve: LossCurve, most: int | None = None, given: Policies | None = None) -> OverRows:
        """The payments of the fitted rows' policies or those `given`, or of `most` that stand for them."""
        rows, every = self.experience.recorded, self._policies
        if given is not None:
            rows, every = Observations(rows.support, given.deductible), given
        places, weights = distinct_places(rows, every.columns)
        if most is not None and len(places) > most:
            places, weights = _systematic_sample(every, places, weights, most), np.ones(most)
        own, losses = every.take(places), curve.given(None, self.basis.below)
        policies = own.above(self.basis.above)
        shares = weights * np.nan_to_num(losses.sf(policies.recorded_above) / losses.sf(own.recorded_above))
        shares = np.broadcast_to(shares, (np.size(curve.tail_factor), len(places)))
        return OverRows(Payments(policies, losses), shares / shares.sum(axis=1, keepdims=True), False)

    @cached_property
    def _policies(self) -> Policies:
        return Policies.of(self.leader.dataset)

    @cached_property
    def _threshold_fits(self) -> list[ThresholdFit]:
        basis = self.basis
        if not basis.support.of_amounts or self.only_mean or basis.extrapolates or basis.below is not None:
            return []
        return thresholds.fits_above(self.experience, thresholds.usual_thresholds(self.experience))

    def _drawn_tails(self) -> list[ThresholdFit]:
        """The chosen threshold's, and a higher one's: the tests that chose it miss a slow change of shape."""
        if self.tail is None:
            return []
        few = max(self.tail.losses / 4, thresholds.ENOUGH_LOSSES)
        higher = [own for own in self._threshold_fits if few <= own.losses < self.tail.losses]
        return [self.tail, *higher[-1:]]

    @property
    def _above(self) -> float | None:
        """`above` where it leaves recorded values out. A loss equal to its deductible is a recorded one."""
        above, lowest = self.basis.above, self.basis.lowest
        if above is None or lowest is None:
            return above
        return (
            above
            if above > lowest * (1 + 1e-12) or self.experience.recorded.reported_above is not None
            else None
        )

    @property
    def _start(self) -> float:
        return self.experience.lowest if self._above is None else max(self._above, self.experience.lowest)

    @cached_property
    def _given(self) -> LossCurve:
        return self.experience.curve.given(self._above, self.basis.below)

    def _range(self, figure: Figure) -> tuple[float, float]:
        """The ground-up amounts that make the figure. A VaR has one."""
        low, high = self._start, np.inf if self.basis.below is None else self.basis.below
        if not figure.is_expectation:
            point = float(np.nan_to_num(self._given.ppf(figure.arguments[0]), nan=self._given.x[-1]))
            return point, point if figure.kind == "var" else high
        if figure.kind == "mean":
            return low, high
        width, attachment = (*figure.arguments, 0.0)[:2]
        ends = np.array([attachment if figure.kind != "limited" else low, attachment + width])
        if figure.paid:
            starts, tops = self._policies.loss(ends[0]), self._policies.loss(ends[1])
            ends = np.array([starts[tops > starts].min(initial=tops.max()), tops.max()])
        return float(np.clip(ends[0], low, high)), float(np.clip(ends[1], low, high))

    def _reaches(self, counts: Exceedances, expected: Floats, low: float, high: float) -> list[Reach]:
        found = counts.over(expected, low, high) if high > low else counts.at(expected, low)
        if self._above is not None:  # the figure is divided by the chance of exceeding it
            found += counts.at(expected, self._start)[:1]
        # The cause of a gap may be a few clusters, and not the model.
        effects = (
            self.experience.design_effect(own.point, high if high > low else own.point) for own in found
        )
        return [
            replace(own, z=own.z / max(effect, self._design_effect_of_large) ** 0.5)
            for own, effect in zip(found, effects, strict=True)
        ]

    @cached_property
    def _design_effect_of_large(self) -> float:
        """The few highest losses cannot show how they cluster, and the highest twentieth speak for them."""
        if (experience := self.experience).clustered is None:
            return 1.0
        point = float(experience.highest(experience.rows.row_weights.sum(keepdims=True) / 20)[0])
        return experience.design_effect(point, point)

    def _empirical(self, figures: Sequence[Figure]) -> Floats:
        values = self.evaluate(figures, self.experience.curve)[0]
        for at, figure in enumerate(figures):
            if not figure.is_expectation and not self.experience.resolves(figure.arguments[0], self._above):
                values[at] = np.nan
            elif figure.paid and (paid := self._paid(figure)) is not None:
                values[at] = np.average(paid[0], weights=paid[1])
        return values

    def _paid(self, figure: Figure) -> tuple[Floats, Floats] | None:
        """Each row's payment in the layer, and its weight; None unless every one is known."""
        rows, (width, attachment) = self.experience.recorded, figure.arguments
        ends = rows.y, rows.y if rows.upper is None else rows.upper
        least, most = (np.clip(self._policies.payment(end) - attachment, 0, width) for end in ends)
        kept = np.ones(len(rows), dtype=bool) if self._above is None else rows.y > self._above
        hidden = (least < most * (1 - 1e-9)) | (~kept & (ends[1] > self._start))
        if hidden.any() or not kept.any() or self.basis.below is not None or self.basis.extrapolates:
            return None
        return least[kept], rows.row_weights[kept]

    def _interval(self, figure: Figure, level: float) -> Floats:
        experience, above = self.experience, self._above
        if figure.paid:
            if (paid := self._paid(figure)) is None:
                return np.full(2, np.nan)
            mean, count = np.average(paid[0], weights=paid[1]), paid[1].sum()
            variance = np.average((paid[0] - mean) ** 2, weights=paid[1]) / count
            variance *= experience.design_effect(*self._range(figure))
            return gamma_interval(mean, variance, paid[0].max() / count, level)
        (value,), (low, high) = self._empirical([figure]), self._range(figure)
        if figure.kind == "var":
            return experience.quantile_interval(figure.arguments[0], above, level) + 0 * value
        # Each of the others is a constant, and a multiple of an area under the curve.
        multiple = 1 / (1 - figure.arguments[0]) if figure.kind == "tvar" else 1.0
        area, ends = experience.area(low, high, above, level)
        return value + multiple * (ends - area)


def hull(intervals: Sequence[Floats]) -> Floats:
    """(2, figures): the intervals that hold all of these. NaN is left out."""
    lows, highs = zip(*intervals, strict=True)
    return np.array([np.fmin.reduce(lows), np.fmax.reduce(highs)])


def _systematic_sample(policies: Policies, places: Ints, weights: Floats, count: int) -> Ints:
    order = np.lexsort((policies.deductible[places], policies.limit[places]))
    middles = (np.arange(count) + 0.5) / count * weights.sum()
    return places[order[np.searchsorted(np.cumsum(weights[order]), middles)]]
