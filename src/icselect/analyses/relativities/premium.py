"""The mean that a comparison predicts by, where the leader's own does not balance.

A criterion judges the whole distribution, and the family that fits it best can be far off in its mean. The
rating table's mean then takes its place, as the estimate of a Poisson or a beta, so that predictions and
effects treat it as they do any other model.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import numpy as np
from scipy.special import kl_div

from icselect.analyses.averaging.weights import leading, weights_of
from icselect.analyses.relativities.balance import AT_A_LEVEL, OVERALL, Rating, rating_of
from icselect.analyses.relativities.factors import RatingFactor, rating_factors
from icselect.analyses.relativities.means import (
    Book,
    LogitLinear,
    LogLinear,
    MeanModel,
    consistent_share,
    constant_variance,
    has_two_parts,
)
from icselect.analyses.relativities.rated_fit import (
    QuasiEstimate,
    balanced_with_effects,
    is_multiplied,
    rated_fit,
    untransformed,
    with_every_term,
)
from icselect.analyses.relativities.total import as_given, is_bent, miss_of
from icselect.analyses.validation.recorded import claims_in
from icselect.arrays import Floats
from icselect.data.observations import Observations
from icselect.errors import InputError
from icselect.families import builtin
from icselect.families.kernels.kernel import LOCATION
from icselect.fitting import End, Estimate, Layout, invert
from icselect.output.section import show
from icselect.ranking.fits.bounded_predictions import has_infinite_mean, largest_recorded
from icselect.ranking.fits.fit import Fit
from icselect.ranking.fits.predictands import Predictand
from icselect.ranking.fits.predictions import predicted

if TYPE_CHECKING:
    from icselect.ranking.candidates import Candidates

_MOST_TRIED = 100  # models of a search, for one that has a mean
_BEYOND_CHANCE = 2.0  # standard errors of a total
# A distant cap leaves new rows free to exceed the fitted ones, but will not do where the pole is near.
# Each is a multiple of the largest value, with how far the total may then be off.
_CAPS = (10, OVERALL, "ten times its largest value"), (1, AT_A_LEVEL, "its largest value")
_LOST = "undoing the transformation makes the mean infinite"


@dataclass(frozen=True)
class Premium:
    fit: Fit | None = None  # None where the models' average stands
    sentences: Sequence[str] = ()


_FOUND: WeakKeyDictionary[Estimate, Premium] = WeakKeyDictionary()  # by the leader's estimate


def premium_of(candidates: Candidates) -> Premium:
    """A model that the user named alone stands as it is."""
    best = candidates.best
    if candidates.named_alone or not best.has_rows or best.status == "failed":
        return Premium()
    support = best.dataset.observations.support
    if not (is_multiplied(best) or is_bent(best) or support.of_shares):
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
        misses = [] if rating.imbalance is None else [f"It does not balance either: {rating.imbalance}."]
        return Premium(rated, [*_with_effects(best, rated, reason).sentences, *misses])
    if rating.model.own:
        return Premium()
    return _refitted(best, rating.model, reason or rating.reason)


def _if_total_missed(candidates: Candidates) -> Premium:
    """Elsewhere the models' average stands, until the leader clearly misses the whole total."""
    leader = candidates.best
    if not (is_bent(leader) and has_infinite_mean(leader)):
        return _in_place_of(candidates, leader)
    # Predictions pass over a model that loses its mean to a transformation.
    fits = (candidates[name] for name in leading(candidates, _MOST_TRIED))
    usable = (own for own in fits if own.has_rows and own.status != "failed")
    best = next((own for own in usable if not has_infinite_mean(own)), leader)
    premium = _in_place_of(candidates, best)
    if best is not leader and premium.fit is not None:
        passed = f"Under {leader.name}, {_LOST}. The best model with a mean is {best.name}."
        premium = replace(premium, sentences=[passed, *premium.sentences])
    plausible = best is not leader and best.name in weights_of(candidates)
    return premium if plausible else _capped(leader, premium.fit or best) or premium


def _capped(leader: Fit, rival: Fit) -> Premium | None:
    """A negative power owes its infinite mean to values beyond any seen. With a cap, the
    mean keeps the leader's shape, and the rows' total can test it."""
    book, transform = Book.of(leader), leader.model.transform
    assert transform is not None
    if transform.is_log or leader.has_effects or not (book.plain and book.in_memory):
        return None
    theirs = predicted(rival, None)
    for multiple, tolerance, words in _CAPS:
        cap = multiple * largest_recorded(leader)
        if _serves(capped := leader.predicting(Predictand(cap=cap)), theirs, tolerance):
            said = (
                f"These are the means of {_titled(leader)}, with the response capped at {show(cap, ',.6g')}, "
                f"{words}. They balance to the experience. Without a cap, {_LOST}."
            )
            return Premium(capped, [said])
    return None


@np.errstate(all="ignore")
def _serves(fit: Fit, theirs: Floats, tolerance: float) -> bool:
    """Whether its means come to the total, and `theirs` are not clearly nearer the rows.

    Under a negative power the spread grows faster than the mean, so nearness is the gamma quasi-likelihood.
    """
    rows = fit.estimate.observations
    y, weights = as_given(rows, fit.model.transform), claims_in(rows)
    ours = predicted(fit, None)
    if not abs((weights @ y) / (weights @ ours) - 1) <= tolerance:
        return False
    gains = y / ours - y / theirs + np.log(ours / theirs)
    gain = np.average(gains, weights=weights)
    error = np.sqrt(np.average((gains - gain) ** 2, weights=weights) / rows.n)
    return not gain > _BEYOND_CHANCE * error


def _in_place_of(candidates: Candidates, best: Fit) -> Premium:
    if (miss := miss_of(best)) is None:
        return Premium()
    try:
        if best.has_effects:
            premium = _with_effects(best, balanced_with_effects(candidates, best), str(miss))
        elif best.dataset.observations.support.of_shares:
            premium = _refitted(best, consistent_share(Book.of(with_every_term(best))), str(miss))
        else:
            rating = rating_of(Book.of(with_every_term(untransformed(best))), use_own=False)
            premium = _refitted(best, rating.model, str(miss))
        _require_nearer(premium, best)
    except InputError as error:
        return Premium(None, [f"The mean of {best.name} does not balance: {miss}. {error}"])
    return premium


def _require_nearer(premium: Premium, best: Fit) -> None:
    """Terms that add on the scale of a root or a power need not multiply the mean. A product that has the
    total right must not be further from the rows, by the Poisson deviance."""
    assert premium.fit is not None
    if best.model.transform is None or best.model.transform.is_log:
        return
    rows = premium.fit.estimate.observations
    with np.errstate(all="ignore"):
        new, own = (claims_in(rows) @ kl_div(rows.y, predicted(fit, None)) for fit in (premium.fit, best))
    if own < new:
        raise InputError("It stands, as a product of the same terms is further from the rows.")


def _titled(fit: Fit) -> str:
    """A family's name alone would suggest that it is the family of the response itself."""
    return f"the transformed {fit.name}" if is_bent(fit) and fit.name == fit.family else fit.name


def _with_effects(best: Fit, rated: Fit, reason: str | None) -> Premium:
    said = (
        f"The mean is the {rated.family}'s, with the same terms and random effects. It "
        f"is not that of {best.name}, which fits the distribution best: {reason}."
    )
    return Premium(rated, [said])


def _refitted(best: Fit, model: MeanModel, reason: str | None) -> Premium:
    like = "a fractional logit" if isinstance(model.line, LogitLinear) else "a rating table"
    said = (
        f"The mean is not that of {_titled(best)}, though it fits the distribution better: {reason}. Its "
        f"terms are fitted again by {model.name}, as in {like}. That balances to the experience, and is "
        "consistent for the mean whatever the distribution."
    )
    return Premium(_as_fit(model), [said])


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
    family = builtin.family("beta" if isinstance(line, LogitLinear) else "poisson")
    layout = Layout(family, model.book.rows.designs, dispersed=False)
    # The beta's precision does not move its mean, so any value will do.
    slot, whole, variances = layout.slots[LOCATION], layout.blank.copy(), np.zeros((layout.size, layout.size))
    whole[slot] = vector
    variances[slot, slot] = constant_variance(line, model.book) if design is None else model.covariance
    point = replace(estimate.point, layout=layout, vector=whole, end=End.MAXIMUM, undetermined=None)
    quasi = QuasiEstimate(
        family,
        estimate.observations,
        "ok",
        np.nan,
        len(vector),
        estimate.n,
        point,
        partitioned_rows=estimate.partitioned_rows,
        variances=variances,
        df=leader.error_df,
    )
    return Fit.of(model.name, quasi, leader.dataset, leader.model, leader.terms)
