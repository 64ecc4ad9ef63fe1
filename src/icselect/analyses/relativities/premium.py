"""The mean that a comparison predicts by, where the leader's own does not balance.

A criterion judges the whole distribution, and the family that fits it best can be far off in its mean. The
rating table's mean then takes its place, as the estimate of a Poisson family, so that predictions and effects
treat it as they do any other model.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import numpy as np

from icselect.analyses.averaging.weights import has_infinite_mean, leading
from icselect.analyses.relativities.balance import AT_A_LEVEL, Rating, rating_of
from icselect.analyses.relativities.factors import RatingFactor, rating_factors
from icselect.analyses.relativities.means import Book, LogLinear, MeanModel, has_two_parts, log_total_variance
from icselect.analyses.relativities.rated_fit import (
    QuasiEstimate,
    rated_fit,
    with_every_term,
    without_logarithm,
)
from icselect.analyses.relativities.total import miss_of
from icselect.arrays import Floats
from icselect.data.observations import Observations
from icselect.errors import InputError
from icselect.families import builtin
from icselect.fitting import End, Estimate, Layout, invert
from icselect.ranking.fits.fit import Fit

if TYPE_CHECKING:
    from icselect.ranking.candidates import Candidates

_MOST_TRIED = 100  # models of a search, for one that has a mean
_BEYOND_CHANCE = 2.0  # standard errors of a total


@dataclass(frozen=True)
class Premium:
    fit: Fit | None = None  # None where the models' average stands
    sentences: Sequence[str] = ()


_FOUND: WeakKeyDictionary[Estimate, Premium] = WeakKeyDictionary()  # by the leader's estimate


def premium_of(candidates: Candidates) -> Premium:
    """A model that was fitted alone was named by the user, and stands as it is."""
    best = candidates.best
    if len(candidates.names) < 2 or not best.has_rows or best.status == "failed":
        return Premium()
    support = best.dataset.observations.support
    multiplied = support.takes_exposure or support.of_amounts or best.response_model.transform is not None
    if not multiplied or (best.has_effects and not has_two_parts(best)):
        return Premium()
    if best.estimate not in _FOUND:
        if support.of_totals:
            best.dataset.table.require_unchanged()
        try:
            _FOUND[best.estimate] = (
                _premium(candidates) if support.of_totals else _if_total_missed(candidates)
            )
        except InputError as error:
            _FOUND[best.estimate] = Premium(None, [f"This mean is not set against the experience. {error}"])
    return _FOUND[best.estimate]


def _premium(candidates: Candidates) -> Premium:
    best = candidates.best
    book, two_part = Book.of(best), has_two_parts(best)
    reason = None
    if two_part and book.rows.offset is not None:
        reason = "its mean is not proportional to exposure, as a premium is"
    elif two_part and (reason := _two_part_imbalance(book)) is None:
        return Premium()
    try:
        rated = rated_fit(candidates)
    except InputError as error:
        return Premium(None, [f"The mean of {best.name} does not balance: {reason}. {error}"])
    rating = rating_of(Book.of(rated))
    if best.has_effects:
        said = (
            "The mean is the rating table's: the tweedie's, with the same terms and random effects. It is "
            f"not that of {best.name}, which fits the distribution best: {reason}."
        )
        misses = [] if rating.imbalance is None else [f"It does not balance either: {rating.imbalance}."]
        return Premium(rated, [said, *misses])
    if rating.model.own:
        return Premium()
    return _refitted(best, rating, reason or rating.reason)


def _if_total_missed(candidates: Candidates) -> Premium:
    """Elsewhere the models' average stands, until the leader clearly misses the whole total."""
    best = candidates.best
    if best.model.transform is not None:  # predictions pass over a model that loses its mean to it
        fits = (candidates[name] for name in leading(candidates, _MOST_TRIED))
        usable = (own for own in fits if own.has_rows and own.status != "failed" and not own.has_effects)
        best = next((own for own in usable if not has_infinite_mean(own)), best)
    rows = best.estimate.observations
    has_trials = rows.support.of_counts and rows.size is not None
    if has_trials or (miss := miss_of(best)) is None:
        return Premium()
    try:
        return _refitted(
            best, rating_of(Book.of(with_every_term(without_logarithm(best))), use_own=False), str(miss)
        )
    except InputError as error:
        return Premium(None, [f"The mean of {best.name} does not balance: {miss}. {error}"])


def _refitted(best: Fit, rating: Rating, reason: str | None) -> Premium:
    said = (
        f"The mean is not that of {best.name}, though it fits the distribution better: {reason}. Its terms "
        f"are fitted again by {rating.model.name}, as in a rating table. That balances to the experience, "
        "and is consistent for the mean whatever the distribution."
    )
    return Premium(_as_fit(rating.model), [said])


@dataclass(frozen=True, eq=False)
class _TwoPartMean(MeanModel):
    @property
    def portable_means(self) -> Callable[[Observations], Floats]:
        return partial(_fitted_means, self.book.fit.estimate.without_rows())

    def means(self, rows: Observations) -> Floats:
        return _fitted_means(self.book.fit.estimate, rows)


def _fitted_means(estimate: Estimate, rows: Observations) -> Floats:
    return np.broadcast_to(estimate.distribution(rows).mean(), len(rows))


def _two_part_imbalance(book: Book) -> str | None:
    """The mean of two parts has a shape that no product of factors has, so it gives way only to a gap that
    chance does not explain."""
    fit = book.fit
    factors = list(map(_with_dummy_levels, rating_factors([fit], [(fit.dataset.table, fit.dataset.kept)])))
    model = _TwoPartMean(fit.name, book, LogLinear(np.empty(0), 0.0), np.empty((0, 0)), True, False)
    return Rating(model, factors, AT_A_LEVEL, beyond_chance=_BEYOND_CHANCE).imbalance


def _with_dummy_levels(factor: RatingFactor) -> RatingFactor:
    """A column of 0 and 1 must balance at both, as it would if it were text."""
    if not (factor.linear and factor.classes.codes.any()):
        return factor
    return RatingFactor(factor.name, replace(factor.classes, labels=("0", "1")), {factor.name: [0.0, 1.0]})


def _as_fit(model: MeanModel) -> Fit:
    leader, line = model.book.fit, model.line
    estimate, design = leader.estimate, model.book.rows.designs.get("location")
    assert estimate.point is not None
    vector = np.array([line.constant])
    if design is not None:
        ones = np.ones((1, len(design)))
        level = invert(design.gram(ones)[0]) @ design.transposed_times(ones)[0]
        if not np.allclose(design.times(level[None]), 1.0):
            raise InputError("The formula has no intercept.")
        vector = line.beta + line.constant * level
    family = builtin.family("poisson")
    point = replace(
        estimate.point,
        layout=Layout(family, model.book.rows.designs),
        vector=vector,
        end=End.MAXIMUM,
        undetermined=None,
    )
    quasi = QuasiEstimate(
        family,
        estimate.observations,
        "ok",
        np.nan,
        len(vector),
        estimate.n,
        point,
        partitioned_rows=estimate.partitioned_rows,
        variances=log_total_variance(line, model.book) if design is None else model.covariance,
        df=leader.error_df,
    )
    return Fit.of(model.name, quasi, leader.dataset, leader.model, leader.terms)
