"""What the rows show by themselves, with no family: their distribution, and how sure its figures are."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy import special

from icselect.analyses.diagnostics.survival import estimated_survival, risk_sets
from icselect.analyses.tails.curve import LossCurve
from icselect.arrays import Flags, Floats
from icselect.data.observations import Observations
from icselect.data.sampling import design_effect
from icselect.fitting import critical_value
from icselect.simulation.scheme import left_censored

if TYPE_CHECKING:
    from icselect.ranking.fits.fit import Fit

_STEPS_IN_BAND = 32
_FOR_THE_NEXT_RECORD = 10.0  # the losses behind Hill's estimate of ξ


@dataclass(frozen=True, eq=False)
class Experience:
    """The curve is conditional on the widest truncation window."""

    recorded: Observations  # on the scale of the prices, with no covariates
    rows: Observations  # those behind the curve
    curve: LossCurve
    at_risk: Floats  # the observations behind each step
    approximation: str | None = None  # why the curve is not the data's own figure, where it is not
    clustered: Observations | None = None  # the rows with their design, if they have one

    @classmethod
    def of(cls, fit: Fit) -> Experience:
        given = fit.estimate.observations if fit.model.transform is None else fit.dataset.given
        recorded = rows = replace(given, designs={}, offset=None, log_jacobian=None, cluster=None)
        if rows.weighted_sample:  # they count for Kish's (1965) effective sample size
            weights = rows.row_weights
            recorded = rows = replace(rows, weights=weights * weights.sum() / (weights @ weights))
        if rows.reported_above is not None:
            rows = rows.take(~left_censored(rows))
            rows = replace(rows, truncated_below=rows.reported_above, reported_above=None)
        upper = rows.y if rows.upper is None else rows.upper
        if rows.truncated_above is None and ((upper == rows.y) | (upper == np.inf)).all():
            curve, at_risk, gap = _product_limit(rows, upper == rows.y)
        else:
            curve, at_risk, gap = _from_intervals(rows, upper)
        sample = fit.estimate.observations
        clustered = None if sample.cluster is None else sample
        gap = "a sample of the rows" if fit.dataset.sampled else gap
        return cls(recorded, rows, curve, at_risk, gap, clustered)

    def design_effect(self, low: float, high: float) -> float:
        """That of the recorded amounts between two points, or of the number above one. Losses of one storm or
        one hospital are alike, and say less than as many independent ones."""
        if (rows := self.clustered) is None:
            return 1.0
        y = self.recorded.y
        values = np.clip(y, low, high) if high > low else (y > low).astype(float)
        return design_effect(rows, rows.row_weights * (values - np.average(values, weights=rows.weights)))

    @cached_property
    def lowest(self) -> float:
        """No value is recorded below it."""
        rows = self.rows
        if rows.truncated_below is not None:
            return float(rows.truncated_below.min())
        return float(rows.y.min()) if rows.support.signed else 0.0

    def exceeding(self, point: float) -> Flags:
        """The rows that are known to lie above a point."""
        rows = self.rows
        starts_there = False if rows.upper is None else (rows.y == point) & (rows.upper > point)
        return (rows.y > point) | starts_there

    def highest(self, counts: Floats) -> Floats:
        """The values that at most so many observations exceed."""
        y, above = self._ordered
        return y[np.minimum(np.searchsorted(-above, -counts), len(y) - 1)]

    @cached_property
    def _ordered(self) -> tuple[Floats, Floats]:
        """The distinct values, and the observations beyond each."""
        y, codes = np.unique(self.rows.y, return_inverse=True)
        counts = np.bincount(codes, self.rows.weights)
        return y, counts.sum() - np.cumsum(counts)

    @np.errstate(all="ignore")
    def area(self, low: float, high: float, above: float | None, level: float) -> tuple[float, Floats]:
        """The area under the curve between two points, given a value over `above`, and its interval."""
        curve, variances = self.curve, self._variances(above)
        reached = 1.0 if above is None else curve.sf(above)
        starts = np.clip(curve.x, low, high)
        variance = np.sum(variances * (curve.layer(high - starts, starts) / reached) ** 2)
        last = max(int(np.searchsorted(curve.x, high)) - 1, 0)
        largest = max(min(high, self._next_record) - low, 0.0) * self._one_observation[last] / reached
        area = float(curve.layer(high - low, low) / reached)
        return area, gamma_interval(area, variance * self.design_effect(low, high), largest, level)

    @np.errstate(all="ignore")
    def quantile_interval(self, share: float, above: float | None, level: float) -> Floats:
        """The points at which `share` could be the chance of no more (Brookmeyer and Crowley 1982)."""
        curve = self.curve
        survival = curve.survival / (1.0 if above is None else curve.sf(above))
        point = curve.x[min(int(np.searchsorted(-survival, share - 1)), len(survival) - 1)]
        variances = np.cumsum(self._variances(above)) * self.design_effect(point, point)
        reach = critical_value(np.inf, level) * np.sqrt(variances)
        ends = np.minimum.accumulate(np.minimum(survival * np.exp([-reach, reach]), 1.0), axis=1)
        return np.array([np.append(curve.x, np.nan)[np.searchsorted(-end, share - 1)] for end in ends])

    def log_variance(self, point: float, above: float | None) -> float:
        """That of the log of the chance of exceeding a point."""
        return float(self._variances(above)[self.curve.x <= point].sum()) * self.design_effect(point, point)

    def resolves(self, share: float, above: float | None) -> bool:
        """Whether at least one observation's worth of chance lies beyond this quantile."""
        reached = 1.0 if above is None else self.curve.sf(above)
        place = min(int(np.searchsorted(-self.curve.survival, (share - 1) * reached)), len(self.at_risk) - 1)
        return bool((1 - share) * reached >= self._one_observation[place] * (1 - 1e-9))

    @cached_property
    def _next_record(self) -> float:
        """How large one more observation may be. A record loss beats the last by e^ξ, in the mean of logs."""
        rows, largest = self.rows, float(self.curve.x[-1])
        start = float(self.highest(np.array(_FOR_THE_NEXT_RECORD)))
        if not rows.support.of_amounts or not 0 < start < largest or rows.truncated_above is not None:
            return largest
        top = rows.y > start
        return largest * float(np.exp(np.average(np.log(rows.y[top] / start), weights=rows.row_weights[top])))

    @cached_property
    def _one_observation(self) -> Floats:
        """The chance that one observation stands for, at each step."""
        return np.append(1.0, self.curve.survival[:-1]) / self.at_risk

    @np.errstate(all="ignore")
    def _variances(self, above: float | None) -> Floats:
        """What each step adds to the variance of the log survival function, by Greenwood's formula."""
        survival = self.curve.survival
        added = (np.append(1.0, survival[:-1]) / survival - 1) / self.at_risk
        return np.where((survival > 0) & (self.curve.x > (-np.inf if above is None else above)), added, 0.0)


@np.errstate(all="ignore")
def gamma_interval(estimate: float, variance: float, largest: float, level: float) -> Floats:
    """For a positive sum. The upper end allows for one more of its `largest` terms (Fay and Feuer 1997)."""
    means, variances = np.array([estimate, estimate + largest]), np.array([variance, variance + largest**2])
    ends = special.gammaincinv(means**2 / variances, [(1 - level) / 2, (1 + level) / 2]) * variances / means
    return np.where((means > 0) & (variances > 0), ends, means)


def _product_limit(rows: Observations, exact: Flags) -> tuple[LossCurve, Floats, str | None]:
    """Kaplan and Meier's estimate with delayed entry. It is the plain one where nothing is hidden."""
    x, events, at_risk = risk_sets(rows, exact)
    factors, end = np.clip(1 - events / at_risk, 0.0, 1.0), float(rows.y.max())
    factors[factors < 1e-12] = 0.0
    # Where the few rows with the lowest deductibles all end before others enter, the product would be 0.
    emptied = (factors == 0) & (x < end)
    survival = np.cumprod(np.where(emptied, np.exp(-1.0), factors), dtype=float)
    if end > x[-1]:
        x, survival, at_risk = np.append(x, end), np.append(survival, survival[-1]), np.append(at_risk, 1.0)
    few = "at risk after the earliest entries" if rows.lifetimes else "losses under the lowest deductibles"
    return LossCurve(x, survival), at_risk, f"too few {few}" if emptied.any() else None


def _from_intervals(rows: Observations, upper: Floats) -> tuple[LossCurve, Floats, str | None]:
    """Turnbull's estimate, with the chance of a band spread evenly over it: the ogive of Loss Models."""
    found = estimated_survival(rows)
    x, survival = found.x, np.where(found.sf < 1e-9, 0.0, found.sf)
    banded = bool((upper > rows.y).any())
    if banded:
        x = np.unique(np.concatenate([rows.y, x]))
        edges = LossCurve(found.x, survival).sf(np.minimum(x, found.x[-1]))
        starts = np.isin(x[:-1], rows.y[upper > rows.y])
        shares = np.where(starts[:, None], (np.arange(_STEPS_IN_BAND) + 0.5) / _STEPS_IN_BAND, 1.0)
        fallen = np.where(starts[:, None], shares + 0.5 / _STEPS_IN_BAND, 1.0)
        survival = np.append((edges[:-1, None] + np.diff(edges)[:, None] * fallen).ravel(), edges[-1])
        x = np.append((x[:-1, None] + np.diff(x)[:, None] * shares).ravel(), x[-1])
        last = np.append(np.diff(x) > 0, True)
        x, survival = x[last], np.maximum(survival[last], 0.0)
    at_risk = np.maximum(rows.row_weights.sum() * np.append(1.0, survival[:-1]), 1.0)
    called = "lifetimes" if rows.lifetimes else "losses"
    return LossCurve(x, survival), at_risk, f"{called} in bands" if banded else None
