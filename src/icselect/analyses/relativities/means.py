"""A mean that is a product of factors: a fit's own, or one fitted by a score that is consistent for the mean.

The Poisson and the gamma scores estimate the mean whatever the distribution (Gouriéroux, Monfort and Trognon
1984). The Poisson's also reproduces every level's total: it is Bailey's method of marginal totals. The
binomial score does the same for the logit of a share's mean (Papke and Wooldridge 1996).
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import expit, logit

from icselect.analyses.relativities.credibility import credibility
from icselect.analyses.validation.recorded import Recorded, claims_in
from icselect.arrays import Floats
from icselect.data.observations import Observations
from icselect.data.sampling import Units, UnitSums
from icselect.errors import InputError
from icselect.families.kernels.kernel import LOCATION
from icselect.fitting import MixedEstimate, invert
from icselect.ranking.adjustment.misspecification import varies_more
from icselect.ranking.fits.delta_method import row_slopes
from icselect.ranking.fits.predictions import mean_under

if TYPE_CHECKING:
    from icselect.ranking.fits.fit import Fit

POISSON, GAMMA = 1, 2  # the power of the mean in the variance
_STEPS = 100
_SETTLED = 1e-13  # the gain that a step promises, beside the total
_LONGEST_STEP = 3.0  # in a log mean


@dataclass(frozen=True, eq=False)
class Book:
    """The rows that a table must balance to. `rows` are all of them, unless the table is partitioned."""

    fit: Fit
    rows: Observations

    @classmethod
    def of(cls, fit: Fit, amounts: Floats | None = None) -> Book:
        """With `amounts`, those stand for the responses, and are exact."""
        rows = fit.estimate.observations
        if amounts is not None:
            rows = replace(
                rows,
                y=amounts,
                upper=None,
                limit=None,
                reported_above=None,
                truncated_below=None,
                truncated_above=None,
            )
        return cls(fit, rows)

    @property
    def in_memory(self) -> bool:
        return self.fit.estimate.partitioned_rows is None

    @property
    def plain(self) -> bool:
        """Whether every value is seen as it is, so that a total can be set against the mean."""
        whole = self.fit.estimate.partitioned_rows
        rows = self.rows if whole is None else whole.outline
        hiding = rows.upper, rows.truncated_below, rows.truncated_above, rows.reported_above
        return all(own is None for own in hiding)

    def total(self, task: Callable[[int, Observations], Any]) -> Any:
        whole = self.fit.estimate.partitioned_rows
        return task(0, self.rows) if whole is None else whole.total(task)


@dataclass(frozen=True, eq=False)
class LogLinear:
    """exp(x′β + constant), times any exposure. It is small, and can be sent to wherever the rows are."""

    beta: Floats
    constant: float

    def log_rates(self, rows: Observations) -> Floats:
        design = rows.designs.get("location")
        return np.full(len(rows), self.constant) + (
            0.0 if design is None else design.times(self.beta[None])[0]
        )

    def predictors(self, rows: Observations) -> Floats:
        return self.log_rates(rows) + (0.0 if rows.offset is None else rows.offset)

    @np.errstate(over="ignore")
    def means(self, rows: Observations) -> Floats:
        return np.exp(self.predictors(rows))

    def slopes(self, means: Floats) -> Floats:
        """Of the means, in their predictors."""
        return means


@dataclass(frozen=True, eq=False)
class LogitLinear(LogLinear):
    """The mean of a share: the same line gives its log odds."""

    def means(self, rows: Observations) -> Floats:
        return expit(self.predictors(rows))

    def slopes(self, means: Floats) -> Floats:
        return means * (1 - means)


@dataclass(frozen=True, eq=False)
class MeanModel:
    name: str
    book: Book
    line: LogLinear
    covariance: Floats  # of β
    own: bool  # whether it is the fit's own mean
    base_has_interval: bool
    robust: bool = False  # whether the covariance is a sandwich
    loading: float = 0.0  # the log of the factor that brought the score's own means to the actual total

    def recorded(self) -> tuple[Floats, Floats]:
        """The actual and the expected value of each row in memory."""
        rows = self.book.rows
        if self.book.plain:
            return rows.y, self.means(rows)
        found = Recorded.of(self.book.fit, rows)
        return found.actual, found.expected

    @property
    def portable_means(self) -> Callable[[Observations], Floats]:
        """`means`, in a form that can be sent to wherever the partitions are."""
        return self.line.means

    def means(self, rows: Observations) -> Floats:
        """Of new rows. Under random effects they take in what is known of each row's groups."""
        if isinstance(estimate := self.book.fit.estimate, MixedEstimate):
            return self.line.means(rows) * credibility(estimate, rows)
        return self.line.means(rows)


def has_two_parts(fit: Fit) -> bool:
    return fit.estimate.observations.support.of_totals and fit.estimate.family.zero_part is not None


def obstacle(fit: Fit) -> str | None:
    """Why the fit's own mean is not a base times one factor for each term."""
    estimate = fit.estimate
    if estimate.model.link == "inverse_hazard":
        return "its terms act on the hazard, and do not multiply the mean"
    if has_two_parts(fit):
        return "its terms act on two parts, and do not simply multiply its mean, as the tweedie's do"
    constants = _constants(fit)
    if np.isnan(constants).all() or (constants == np.inf).any():
        return "it has no finite mean"
    if np.nanmax(constants) - np.nanmin(constants) > 1e-6:
        return (
            "its terms do not simply multiply its mean, as under a hurdle or `trials`, or where terms in the "
            "zero part or in `dispersion` move it too"
        )
    return None


@np.errstate(all="ignore")
def _constants(fit: Fit) -> Floats:
    """Each row's log mean, less its location. Under random effects it is that of a new group."""
    estimate, rows = fit.estimate, fit.estimate.observations
    assert estimate.point is not None
    rows = rows.in_new_groups()
    location = estimate.point.layout.predictors(estimate.vector[None], rows).get(LOCATION, 0.0)
    means = np.ravel(estimate.distribution(rows).mean() / np.exp(location))
    return np.log(np.where(means > 0, means, np.nan))


def own_mean(book: Book) -> MeanModel:
    fit = book.fit
    estimate, constant = fit.estimate, float(np.nanmedian(_constants(fit)))
    assert estimate.point is not None
    slot = estimate.point.layout.slots.get(LOCATION, slice(0))
    beta, covariance = estimate.vector[slot], np.nan_to_num(estimate.covariance[slot, slot])
    if "location" not in book.rows.designs:
        rows = replace(book.rows.take(slice(1)), offset=None).in_new_groups()
        flat = LogLinear(np.empty(0), math.log(np.ravel(estimate.distribution(rows).mean())[0]))
        return MeanModel(fit.name, book, flat, np.empty((0, 0)), True, False)
    plain = book.rows.support.takes_exposure and abs(constant) < 1e-9
    return MeanModel(fit.name, book, LogLinear(beta, constant), covariance, True, plain, estimate.robust)


def nearest_product(book: Book) -> MeanModel:
    """The product of factors that has a two-part model's expected total at every level. Its errors are the
    model's, by the delta method."""
    estimate, rows = book.fit.estimate, book.rows
    mean, design, weights = mean_under(book.fit), rows.designs["location"], claims_in(rows)
    expected = np.broadcast_to(mean(estimate.distribution(rows)), len(rows))
    line = consistent_mean(replace(book, rows=replace(rows, y=expected)), POISSON).line
    slopes = np.zeros((len(estimate.vector), design.width))  # of the Poisson score
    for slot, own, slope in row_slopes(estimate, rows, mean):
        columns = np.ones((1, len(rows))) if own is None else own.dense().T
        slopes[slot] = design.transposed_times(columns * weights * slope)
    moves = slopes @ invert(design.gram((weights * line.means(rows))[None])[0])
    covariance = moves.T @ np.nan_to_num(estimate.covariance) @ moves
    return MeanModel(book.fit.name, book, line, covariance, True, design.has_intercept, estimate.robust)


def with_sound_errors(model: MeanModel) -> MeanModel:
    """A gamma can have the right mean for claims and far too little of their spread, and averages of claims
    have no better family to turn to. Counts have, in the ranking."""
    book = model.book
    estimate = book.fit.estimate
    settled = estimate.robust or estimate.errors is not None or book.rows.effects is not None
    if settled or book.rows.support.of_counts or not varies_more(book.fit):
        return model
    return own_mean(replace(book, fit=book.fit.with_errors("robust")))


def consistent_mean(book: Book, power: int) -> MeanModel:
    """By Newton's method on the quasi-likelihood, with sandwich errors. It is scaled to the actual total."""
    rows, name = book.rows, "the gamma score" if power == GAMMA else "the Poisson score"
    design = rows.designs.get("location")
    line = rescaled(LogLinear(np.zeros(0 if design is None else design.width), 0.0), book)
    if design is None:
        return MeanModel("the observed mean", book, line, np.empty((0, 0)), False, False)
    line, covariance = _solved(line, power, book, name)
    scaled = rescaled(line, book)
    loading = scaled.constant - line.constant
    return MeanModel(name, book, scaled, covariance, False, design.has_intercept, True, loading)


def consistent_share(book: Book) -> MeanModel:
    """The fractional logit. Under its own link the binomial score is Σ x (y − μ), as the Poisson's is."""
    design = book.rows.designs.get("location")
    if design is None and book.rows.offset is not None:
        raise InputError("The formula has an offset and no terms.")
    actual, count = book.total(_total_and_count)
    line = LogitLinear(np.zeros(0 if design is None else design.width), float(logit(actual / count)))
    if design is None:
        return MeanModel("the observed mean", book, line, np.empty((0, 0)), False, False)
    name = "the binomial score"
    return MeanModel(name, book, *_solved(line, POISSON, book, name), False, design.has_intercept, True)


def _solved(line: LogLinear, power: int, book: Book, name: str) -> tuple[LogLinear, Floats]:
    """The root of the score, and its sandwich."""
    design = book.rows.designs["location"]
    for _ in range(_STEPS):
        sums = book.total(partial(_newton_sums, line, power))
        score, information, size = sums[0, :-1], sums[1:, :-1], sums[0, -1]
        step = invert(information) @ score
        reach = np.abs(design.times(step[None])).max()
        line = replace(line, beta=line.beta + step * min(1.0, _LONGEST_STEP / max(reach, 1e-300)))
        if step @ score < _SETTLED * size:
            break
    else:
        raise InputError(f"The relativities of {name} did not settle. Use fewer terms, or group rare levels.")
    bread = invert(information)
    return line, bread @ score_variance(line, power, book) @ bread


def constant_variance(line: LogLinear, book: Book) -> Floats:
    """(1, 1): that of the constant of a mean with no terms."""
    return score_variance(line, POISSON, book) / book.total(partial(_total_slope, line)) ** 2


def rescaled(line: LogLinear, book: Book) -> LogLinear:
    actual, expected = book.total(partial(_totals, line))
    if not actual > 0:
        raise InputError("The rows hold no claims, so there is nothing to rate.")
    return replace(line, constant=line.constant + math.log(actual / expected))


def _totals(line: LogLinear, partition: int, rows: Observations) -> Floats:
    return np.array([rows.y, line.means(rows)]) @ claims_in(rows)


def _total_and_count(partition: int, rows: Observations) -> Floats:
    return np.array([rows.y, np.ones(len(rows))]) @ claims_in(rows)


def _total_slope(line: LogLinear, partition: int, rows: Observations) -> Floats:
    return line.slopes(line.means(rows))[None] @ claims_in(rows)


def _newton_sums(line: LogLinear, power: int, partition: int, rows: Observations) -> Floats:
    """The score, and under it the observed information. The last column starts with their scale."""
    design, means, weights = rows.designs["location"], line.means(rows), claims_in(rows)
    curvature = weights * (line.slopes(means) if power == POISSON else rows.y / means)
    score = design.transposed_times((weights * (rows.y - means) * means ** (1 - power))[None])
    sums = np.pad(np.vstack([score, design.gram(curvature[None])[0]]), ((0, 0), (0, 1)))
    sums[0, -1] = curvature.sum()
    return sums


def score_variance(line: LogLinear, power: int, book: Book) -> Floats:
    """The middle of the sandwich: of β, or of the constant where there are no terms."""
    found = book.total(partial(_score_products, line, power))
    return found.covariance() if isinstance(found, UnitSums) else found


def _score_products(line: LogLinear, power: int, partition: int, rows: Observations) -> Floats | UnitSums:
    """A cluster may span partitions, so its sums are squared only once they are whole."""
    design, means = rows.designs.get("location"), line.means(rows)
    scores = claims_in(rows) * (rows.y - means) * means ** (1 - power)
    if rows.cluster is None:
        squares = (scores**2 / rows.row_weights)[None]
        return squares.sum(keepdims=True) if design is None else design.gram(squares)[0]
    units = Units.of(rows)
    if design is None:
        return units.sums(scores[None])
    sums = [units.sum(design.times(unit[None])[0] * scores) for unit in np.eye(design.width)]
    return UnitSums(units.labels, units.strata, np.transpose(sums))
