"""What a check measures on real and simulated data alike, for each outcome."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Generic, TypeVar

import numpy as np

from icselect.analyses.diagnostics.expected import Expected
from icselect.arrays import Floats
from icselect.data.outcome import Outcome
from icselect.errors import InputError
from icselect.simulation.scheme import ObservationScheme, Sample

T = TypeVar("T")
UserStatistic = Callable[[Floats], float]


class once(Generic[T]):
    """A cached property with no lock. Before Python 3.12 the library's makes all instances queue for one."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self.compute = compute

    def __get__(self, instance: object, owner: type) -> T:
        if instance is None:
            return self  # type: ignore[return-value]
        vars(instance)[self.compute.__name__] = value = self.compute(instance)
        return value


@dataclass(frozen=True, eq=False)
class Batch:
    """Samples as (samples, rows) values and weights. Where one has a single sample, all share it."""

    sample: Sample
    expected: Expected
    _above: dict[int, Floats] = field(default_factory=dict)  # the values from the last rank selected on

    @once
    def values(self) -> Floats:
        return np.atleast_2d(self.sample.values)

    @once
    def weights(self) -> Floats | None:
        return None if self.sample.weights is None else np.atleast_2d(self.sample.weights)

    @once
    def n(self) -> int:
        return self.values.shape[1] if self.weights is None else int(self.weights[0].sum())

    def weighted(self, terms: np.ndarray) -> Floats:
        return terms if self.weights is None else np.where(self.weights > 0, terms * self.weights, 0.0)

    def average(self, terms: np.ndarray) -> Floats:
        terms = np.atleast_2d(terms)
        if terms.dtype == bool and self.weights is None:
            return np.count_nonzero(terms, axis=1) / self.n
        return self.weighted(terms).sum(axis=1) / self.n

    @once
    def mean(self) -> Floats:
        return self.average(self.values)

    def sd(self) -> Floats:
        gaps = self.values - self.mean[:, None]
        sd = np.sqrt(self.average(np.square(gaps, out=gaps)) * self.n / (self.n - 1))
        return np.where(np.isfinite(self.mean), sd, np.inf)

    def extreme(self, largest: bool) -> Floats:
        absent = -np.inf if largest else np.inf
        values = self.values if self.weights is None else np.where(self.weights > 0, self.values, absent)
        return values.max(axis=1) if largest else values.min(axis=1)

    def quantile(self, level: float) -> Floats:
        """Interpolated between order statistics, as NumPy and R do by default."""
        rank, part = divmod(level * (self.n - 1), 1)
        low, high = self._order_statistics(int(rank), int(rank) + (part > 0))
        return np.where(low == high, low, (1 - part) * low + part * high)

    def _order_statistics(self, rank: int, next_rank: int) -> tuple[Floats, Floats]:
        """Of one rank, and of the same or the one above it."""
        if self.weights is None:  # selecting is several times faster than sorting
            passed = max(self._above, default=0)
            values = self._above.pop(passed, None)
            if values is None or passed > rank:
                passed, values = 0, self.values.copy()
            values.partition(rank - passed, axis=1)
            self._above[rank] = above = values[:, rank - passed :]
            return above[:, 0].copy(), above[:, next_rank - rank :].min(axis=1)
        values, totals = self._cumulative
        low, high = np.transpose([row.searchsorted((rank, next_rank), "right") for row in totals])
        return values[low], values[high]

    @once
    def _cumulative(self) -> tuple[Floats, Floats]:
        """The values in order, and the weight up to each."""
        assert self.weights is not None
        order = np.argsort(self.values[0], kind="stable")
        return self.values[0, order], np.cumsum(self.weights.take(order, axis=1), axis=1)

    def positive_quantile(self, level: float) -> Floats:
        """The least positive value that this share of the positive ones do not exceed; NaN without any."""
        if self.weights is not None:
            values, totals = self._cumulative
            zeros = self.share(0) * self.n
            return values[np.count_nonzero(totals < (zeros + level * (self.n - zeros))[:, None], axis=1)]
        positives = (row[row > 0] for row in self.values)
        return np.array(
            [np.quantile(own, level, method="inverted_cdf") if len(own) else np.nan for own in positives]
        )

    def share(self, value: float) -> Floats:
        return self.average(self.sample.y == value)

    def censored(self) -> Floats:
        return np.zeros(1) if self.sample.censored is None else self.average(self.sample.censored)

    def residual_moment(self, order: int) -> Floats:
        squares = self._residuals * self._residuals
        power = squares * (squares if order == 4 else self._residuals)
        return self.average(power) / self.average(squares) ** (order / 2)

    @once
    def _residuals(self) -> Floats:
        centre, spread = self.expected.centre_and_spread
        residuals = (
            (np.atleast_2d(self.sample.y) if self.sample.ends is None else self.values) - centre
        ) / spread
        if self.sample.scheme.rows.effects is None:
            return residuals - self.average(residuals)[:, None]
        return residuals - self._of_group(residuals) / self._of_group(np.ones((1, residuals.shape[1])))

    def _of_group(self, terms: Floats) -> Floats:
        """For each row, the weighted sum over its group, under the finest factor whose groups share rows."""
        rows = self.sample.scheme.rows
        assert rows.effects is not None
        codes = max(rows.effects, key=lambda own: len(own.levels) * (len(own.levels) < self.n)).codes
        return np.array([np.bincount(codes, own) for own in self.weighted(terms)], float)[:, codes]

    def dispersion_within(self) -> Floats:
        """Pearson's, about means that are scaled to each group's own total, so that its effect drops out."""
        mean, rows = self.expected.mean_and_variance[0][None], self.sample.scheme.rows
        fitted = mean * self._of_group(self.values) / np.maximum(self._of_group(mean), 1e-300)
        spread = fitted if rows.size is None else fitted * np.maximum(1 - fitted / rows.size, 0.5 / rows.size)
        return self.average(_ratio((self.values - fitted) ** 2, spread))

    def calibration(self) -> Floats:
        """Hosmer and Lemeshow's (1980) chi-square, over tenths of the fitted mean; summed over categories."""
        total = np.zeros(1)
        for part in self.expected.parts:
            mean, variance = part.mean_and_variance
            gaps, variances = (
                self._by_tenth(part, own) for own in (part.of(self.values) - mean, variance[None])
            )
            total = total + _ratio(gaps * gaps, variances).sum(axis=1)
        return total

    def _by_tenth(self, part: Expected, terms: Floats) -> Floats:
        """(samples, groups): the weighted sums."""
        return np.array([np.bincount(part.tenths, own) for own in self.weighted(terms)])

    def worst_tenth(self) -> str:
        """Where the real mean, per trial or unit of exposure, is farthest from the fitted one."""
        rows, found = self.sample.scheme.rows, []
        size = np.ones(len(rows)) if rows.size is None else rows.size
        for part in self.expected.parts:
            terms = part.of(self.values), part.mean_and_variance[0][None], size[None]
            real, fitted, total = (self._by_tenth(part, term)[0] for term in terms)
            real, fitted = real[total > 0] / total[total > 0], fitted[total > 0] / total[total > 0]
            found += [(abs(a - b), part.words, a, b) for a, b in zip(real, fitted, strict=True)]
        return "at worst, a group's {} is {:.3g} against a fitted {:.3g}".format(*max(found)[1:])

    def dispersion(self) -> Floats:
        """The mean squared Pearson residual."""
        mean, variance = self.expected.mean_and_variance
        return self.average(_ratio((self.values - mean) ** 2, variance))

    def of_user(self, name: str, function: UserStatistic) -> Floats:
        values = self.values if self.weights is None else self.values[:, self.sample.scheme.repeats()]
        found = [function(row.copy()) for row in self.sample.scheme.snapped(values)]
        try:
            return np.array(found, dtype=float).reshape(len(values))
        except (TypeError, ValueError):
            raise InputError(f"The statistic {name!r} must return one number.") from None


def _ratio(square: Floats, variance: Floats) -> Floats:
    """A separated row has a variance of next to nothing, and then a residual of next to nothing too."""
    return square / np.maximum(variance, 1e-9)


@dataclass(frozen=True)
class Statistic:
    measure: Callable[[Batch], Floats]
    words: str  # follows "the data's"
    one_sided: bool = False  # a measure of misfit, of which little is no fault
    relative: bool = True  # whether its zero is a natural one, so that ratios mean something
    size: Callable[[Batch], str] | None = None  # for one that grows with the number of rows
    of_user: bool = False


def _quantile(level: float, words: str) -> Statistic:
    return Statistic(partial(Batch.quantile, level=level), words)


_STATISTICS = {
    "mean": Statistic(lambda batch: batch.mean, "mean"),
    "sd": Statistic(Batch.sd, "standard deviation"),
    "min": Statistic(partial(Batch.extreme, largest=False), "minimum"),
    "median": _quantile(0.5, "median"),
    "q90": _quantile(0.9, "90th percentile"),
    "q99": _quantile(0.99, "99th percentile"),
    "positive_median": Statistic(partial(Batch.positive_quantile, level=0.5), "median positive amount"),
    "positive_q90": Statistic(
        partial(Batch.positive_quantile, level=0.9), "90th percentile of positive amounts"
    ),
    "max": Statistic(partial(Batch.extreme, largest=True), "maximum"),
    "share_zero": Statistic(partial(Batch.share, value=0), "share of zeros"),
    "share_one": Statistic(partial(Batch.share, value=1), "share of ones"),
    "share_at_limit": Statistic(Batch.censored, "share at the limit"),
    "skewness": Statistic(partial(Batch.residual_moment, order=3), "residual skewness", relative=False),
    "kurtosis": Statistic(partial(Batch.residual_moment, order=4), "residual kurtosis"),
    "calibration": Statistic(
        Batch.calibration, "calibration chi-square", one_sided=True, relative=False, size=Batch.worst_tenth
    ),
    "dispersion": Statistic(Batch.dispersion, "Pearson dispersion", one_sided=True),
    "dispersion_within": Statistic(Batch.dispersion_within, "dispersion within groups"),
}


def statistics_for(
    outcome: Outcome, scheme: ObservationScheme, own: Mapping[str, UserStatistic]
) -> dict[str, Statistic]:
    """The statistics that suit these rows, and then the user's `own`."""
    rows = scheme.rows
    names = list(outcome.statistics(rows))
    if rows.limit is not None or (scheme.bands is not None and scheme.bands.used[-1]):
        names.append("share_at_limit")
    counted = rows.support.of_counts or rows.trials is not None
    if rows.effects is not None and counted:  # new effects widen every other statistic, and can hide a misfit
        names.append("dispersion_within")
    for name in own:
        if name in names:
            raise InputError(f"The check already has a statistic called {name!r}. Give yours another name.")
    chosen = {name: _STATISTICS[name] for name in names}
    if rows.support.signed:
        chosen |= {name: replace(chosen[name], relative=False) for name in ("mean", "min", "max")}
    for name, function in own.items():
        chosen[name] = Statistic(
            partial(Batch.of_user, name=name, function=function), name, relative=False, of_user=True
        )
    return chosen
