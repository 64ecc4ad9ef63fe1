"""Choose the mean that a rating table shows, and set it against the experience at every level."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from icselect.analyses.classes import Classes
from icselect.analyses.relativities.credibility import GroupFactors, group_factors
from icselect.analyses.relativities.factors import RatingFactor, design_at, rating_factors
from icselect.analyses.relativities.means import (
    GAMMA,
    POISSON,
    Book,
    MeanModel,
    consistent_mean,
    has_two_parts,
    nearest_product,
    obstacle,
    own_mean,
    rescaled,
    with_sound_errors,
)
from icselect.analyses.validation.recorded import claims_in, exposure_of
from icselect.arrays import Flags, Floats
from icselect.data.observations import Observations
from icselect.errors import InputError
from icselect.fitting import invert

OVERALL, AT_A_LEVEL = 0.01, 0.025  # how far actual over expected may be from 1
LARGE = 0.05  # the share of the claims from which a level must balance
_MOST_LOADING = 0.1  # a score that is scaled by more than this has the total right and most rows wrong
_NONE_SEEN = 3.689  # the upper end of a 95% interval for a Poisson mean, after no event


@dataclass(frozen=True)
class Volumes:
    """By level, or of the whole book."""

    exposure: Floats
    claims: Floats
    actual: Floats
    expected: Floats
    squares: Floats  # of the actual values, for the size of a claim in a total

    @property
    @np.errstate(all="ignore")
    def ratio(self) -> Floats:
        return self.actual / self.expected

    @np.errstate(all="ignore")
    def off(self, tolerance: float, errors: float) -> Flags:
        """Where the totals differ by more than a share, and by so many standard errors of rows alike."""
        variance = np.maximum(self.squares - self.actual**2 / self.exposure, 0.0)
        by_chance = np.abs(self.actual - self.expected) < errors * np.sqrt(variance)
        return (np.abs(self.ratio - 1) > tolerance) & ~by_chance


@dataclass(frozen=True, eq=False)
class Rating:
    model: MeanModel
    factors: Sequence[RatingFactor]
    tolerance: float  # at a large level
    reason: str | None = None  # why the fit's own mean was passed over
    # By factor and level that has no claims: the upper end of its interval, over its relativity.
    credited: dict[tuple[int, int], float] = field(default_factory=dict)
    beyond_chance: float = 0.0  # the standard errors that a gap must also exceed

    @cached_property
    def volumes(self) -> list[Volumes]:
        """Of the whole book, and then of each factor."""
        book = self.model.book
        if book.in_memory:
            whole = Volumes(*self._by_row.sum(axis=1, keepdims=True))
            return [whole, *(self.volumes_of(own.classes) for own in self.factors)]
        every = book.total(partial(_partition_sums, self.model.portable_means, book.plain, self._keys()))
        return [
            Volumes(*own) for own in np.split(every, np.cumsum([1, *map(len, self.factors)])[:-1], axis=1)
        ]

    def volumes_of(self, classes: Classes) -> Volumes:
        """Of rows in memory."""
        return Volumes(*map(classes.sums, self._by_row))

    @cached_property
    def _by_row(self) -> Floats:
        return _terms(self.model.book.rows, *self.model.recorded())

    @cached_property
    def groups(self) -> list[GroupFactors]:
        """The factors of any random effects, which have no base level."""
        return group_factors(self.model.book.fit)

    @cached_property
    def imbalance(self) -> str | None:
        """The worst failure to balance, as a clause."""
        whole, *each = self.volumes
        if whole.off(OVERALL, self.beyond_chance)[0]:
            return f"the actual total is {whole.ratio[0]:.1%} of what it expects"
        gaps = [
            (abs(ratio - 1), f"at {factor.name} {label} the actual total is {ratio:.1%} of what it expects")
            for factor, own in zip(self.factors, each, strict=True)
            if not (factor.linear or factor.curved)
            for label, ratio, claims, off in zip(
                factor.classes.labels,
                own.ratio,
                own.claims,
                own.off(self.tolerance, self.beyond_chance),
                strict=True,
            )
            if off and claims >= LARGE * whole.claims[0]
        ]
        return max(gaps)[1] if gaps else None

    def designs(self, factor: RatingFactor) -> Floats:
        """(levels, coefficients), with every other factor at its first level."""
        columns = {
            name: [values[0]] * len(factor) for own in self.factors for name, values in own.columns.items()
        }
        design = design_at(self.model.book.fit, {**columns, **factor.columns})
        assert design is not None
        return design.dense()

    def _keys(self) -> list[tuple[Floats, Floats] | int]:
        """A partition holds only designs. For each factor, coefficients that tell its levels apart, and the
        value of each level under them; or just their number, where that cannot be done."""
        keys: list[tuple[Floats, Floats] | int] = []
        spans = [(own := self.designs(factor)) - own[0] for factor in self.factors]
        for place, factor in enumerate(self.factors):
            target = np.concatenate(
                [np.arange(len(own)) * float(at == place) for at, own in enumerate(spans)]
            )
            beta = np.linalg.lstsq(np.vstack(spans), target)[0]
            told = not (factor.linear or factor.curved) and np.allclose(
                np.vstack(spans) @ beta, target, atol=1e-6
            )
            keys.append((beta, self.designs(factor) @ beta) if told else len(factor))
        return keys


def rating_of(book: Book, named: bool = False, use_own: bool = True, tolerance: float = AT_A_LEVEL) -> Rating:
    """The fit's own mean if that was `named` or balances, or else the first consistent one that does."""
    fit = book.fit
    fit.dataset.table.require_unchanged()
    factors = rating_factors([fit], [(fit.dataset.table, fit.dataset.kept)])
    if named and has_two_parts(fit) and book.in_memory and book.rows.effects is None:
        return _with_credibility(Rating(nearest_product(book), factors, tolerance))
    reason = obstacle(fit) if use_own else None
    replaceable = book.plain and book.rows.effects is None and not named
    if reason is not None and not replaceable:
        raise InputError(f"{fit.name} has no relativities: {reason}. Its summary() gives the coefficients.")
    if reason is None and use_own:
        rating = Rating(own_mean(book), factors, tolerance)
        if not replaceable or (reason := rating.imbalance) is None:
            return _with_credibility(
                rating if named else replace(rating, model=with_sound_errors(rating.model))
            )
    for power in (GAMMA, POISSON) if book.rows.support.of_amounts and book.rows.y.min() > 0 else (POISSON,):
        rating = Rating(consistent_mean(book, power), factors, tolerance, reason)
        if rating.imbalance is None and abs(rating.model.loading) <= _MOST_LOADING:
            break
    return _with_credibility(rating)


def _terms(rows: Observations, actual: Floats, expected: Floats) -> Floats:
    weights = claims_in(rows)
    claims = weights * (actual if rows.support.of_counts else actual > 0 if rows.support.of_totals else 1.0)
    return np.array([exposure_of(rows), claims, weights * actual, weights * expected, weights * actual**2])


def _partition_sums(
    means: Callable[[Observations], Floats],
    plain: bool,
    keys: Sequence[tuple[Floats, Floats] | int],
    partition: int,
    rows: Observations,
) -> Floats:
    terms = _terms(rows, rows.y, means(rows) if plain else np.full(len(rows), np.nan))
    sums = [terms.sum(axis=1, keepdims=True)]
    for key in keys:
        if isinstance(key, int):
            sums.append(np.full((len(terms), key), np.nan))
        else:
            beta, values = key
            codes = np.rint(rows.designs["location"].times(beta[None])[0] - values[0]).astype(np.intp)
            sums.append(np.array([Classes(codes, tuple(values)).sums(term) for term in terms]))
    return np.hstack(sums)


@np.errstate(all="ignore")
def _with_credibility(rating: Rating) -> Rating:
    """A level with no claims has the estimate 0. It gets its factor's mean rate instead, shrunk by what its
    own exposure shows: the Poisson–gamma credibility rate of Bühlmann and Straub, at no claims."""
    model, credited = rating.model, {}
    book = model.book
    if not book.rows.support.takes_exposure:
        return rating
    for place, factor in enumerate(rating.factors):
        whole, own = rating.volumes[0], rating.volumes[place + 1]
        empty = (own.actual == 0) & (own.exposure > 0) & (own.expected < 1e-4 * whole.actual / whole.claims)
        if factor.curved or not empty.any():
            continue
        designs = rating.designs(factor)
        if factor.linear:  # its levels are 0 and 1
            designs = designs[0] + np.outer(
                np.arange(2) - next(iter(factor.columns.values()))[0], designs[1] - designs[0]
            )
        logs = designs @ model.line.beta
        logs -= logs[~empty].max()
        unit = 1.0 if book.rows.support.of_counts else float(whole.squares[0] / whole.actual[0])
        claims, at_one = own.actual / unit, own.expected * np.exp(-logs) / unit
        mean = claims.sum() / at_one.sum()
        usual = mean * at_one
        excess = np.nansum((claims - usual) ** 2 / usual) - (len(usual) - 1)
        variance = max(excess / (usual.sum() - usual @ usual / usual.sum()), 0.0)
        moves = np.where(empty, np.log(mean / (1 + variance * usual)) - logs, 0.0)
        # The coefficients that move these levels alone: the other factors' contrasts stay as they are.
        others = [
            (each := rating.designs(other)) - each[0] for other in rating.factors if other is not factor
        ]
        spans = np.vstack([designs, *others])
        target = np.append(moves, np.zeros(len(spans) - len(moves)))
        beta = model.line.beta + invert(spans.T @ spans) @ (spans.T @ target)
        line = replace(model.line, beta=beta)
        model = replace(
            model, line=rescaled(line, book) if book.plain and book.rows.effects is None else line
        )
        for level in np.flatnonzero(empty).tolist():
            credited[place, level] = max(_NONE_SEEN * (1 + variance * usual[level]) / usual[level], 1.0)
        rating = replace(rating, model=model, credited=credited)
    return rating
