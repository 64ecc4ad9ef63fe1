"""A rating table: a base, and a factor for each level, with the actual and the expected total there."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from icselect.analyses.relativities.balance import LARGE, OVERALL, Rating, Volumes, rating_of
from icselect.analyses.relativities.credibility import reading_groups, require_intercepts
from icselect.analyses.relativities.factors import PER_UNIT, RatingFactor
from icselect.analyses.relativities.means import Book, has_two_parts
from icselect.analyses.relativities.rated_fit import rated_fit
from icselect.arrays import Floats
from icselect.errors import InputError, did_you_mean
from icselect.fitting import critical_value
from icselect.output.section import Section, Table
from icselect.output.wording import listed

if TYPE_CHECKING:
    from icselect.ranking.candidates import Candidates
    from icselect.ranking.fits.fit import Fit

BASE = "(base)"
SHOWN = 200


class _Line(NamedTuple):
    term: str
    level: str
    exposure: float
    claims: float
    relativity: float
    low: float
    high: float
    actual: float
    expected: float
    ratio: float


def relativities_section(candidates: Candidates, model: str | Fit | None = None, base: Any = None) -> Section:
    """A `model` that is named is shown as it is, whether or not it balances."""
    fit = rated_fit(candidates) if model is None else candidates.one(model)
    require_rateable(fit)
    if "location" not in fit.estimate.observations.designs and not fit.has_effects:
        raise InputError(f"{fit.name} has no relativities: it has no terms.")
    rating = rating_of(Book.of(fit), named=model is not None)
    section = rating_section(
        rating, base_levels(rating.factors, [own.exposure for own in rating.volumes[1:]], base)
    )
    if model is None and fit.family != (best := candidates.best).family:
        said = (
            f"This is not the table of {best.name}, which fits the distribution best but does not give a "
            f"product that balances. It is the {fit.family}'s, with the same terms and random effects."
        )
        return replace(section, sentences=[*section.sentences, said])
    return section


def require_rateable(fit: Fit) -> None:
    if fit.with_rows("relativities").status == "failed":
        raise InputError(f"{fit.name} has no relativities: its fit failed.")
    require_intercepts(fit)
    support = fit.estimate.observations.support
    if not (support.takes_exposure or support.of_amounts) or fit.model.transform is not None:
        raise InputError(
            f"{fit.name} has no relativities: only counts, totals and untransformed losses have them. Its "
            "summary() gives the coefficients."
        )


def base_levels(factors: Sequence[RatingFactor], exposures: Sequence[Floats], named: Any) -> list[float]:
    """Each factor's: the one named here or in the formula, or else the one with the most exposure.

    That is the place of a level, or the value that a linear factor counts from.
    """
    names = [factor.name for factor in factors]
    if not isinstance(named := {} if named is None else named, Mapping):
        raise InputError('`base` names a level for each term, as in {"area": "town"}.')
    for name in named.keys() - names:
        raise InputError(
            f"There is no rating factor {name!r}.{did_you_mean(str(name), names)} They are "
            f"{listed(names, 12)}."
        )
    bases = []
    for factor, exposure in zip(factors, exposures, strict=True):
        known = exposure if np.isfinite(exposure).all() else np.bincount(factor.classes.codes)
        usual = int(np.argmax(known)) if factor.named_base is None else factor.named_base
        default = factor.origin if factor.linear else usual
        bases.append(factor.base_at(named[factor.name]) if factor.name in named else default)
    return bases


def contrasts(factor: RatingFactor, values: Floats, base: float) -> tuple[Floats, Floats]:
    """From what each level gives: its difference from the base, and the base's from the first level."""
    if not factor.linear:
        return values - values[int(base)], values[int(base)] - values[0]
    slope = values[1] - values[0]
    return np.array([0 * slope, slope]), (base - next(iter(factor.columns.values()))[0]) * slope


@np.errstate(all="ignore")
def rating_section(
    rating: Rating, bases: Sequence[float], key: str = "relativities", unit: str | None = None
) -> Section:
    model, (whole, *volumes) = rating.model, rating.volumes
    reach = critical_value(model.book.fit.error_df)

    def estimate(contrast: Floats, constant: float = 0.0) -> Floats:
        # A coefficient that is set by an extreme value, as a distribution's endpoint is, has no error.
        error = math.sqrt(max(float(contrast @ model.covariance @ contrast), 0.0))
        reaches = np.array([0, -1, 1]) * reach * error if error else np.array([0, np.nan, np.nan])
        return np.exp(constant + contrast @ model.line.beta + reaches)

    lines, origin = [], rating.designs(rating.factors[0])[0] if rating.factors else np.empty(0)
    for place, (factor, own, base) in enumerate(zip(rating.factors, volumes, bases, strict=True)):
        differences, to_base = contrasts(factor, rating.designs(factor), base)
        origin = origin + to_base
        for level in [1] if factor.linear else range(len(factor)):
            found = estimate(differences[level])
            if (level == base and not factor.linear) or not differences[level].any():
                found[1:] = np.nan
            elif (place, level) in rating.credited:
                found[1:] = 0.0, found[0] * rating.credited[place, level]
            elif (place, 0 if factor.linear else base) in rating.credited:
                found[1:] = np.nan
            known = not factor.linear or own.exposure[1] > 0
            lines.append(_line(factor.name, factor.label(level, base), found, own, level if known else None))
    found = estimate(origin, model.line.constant)
    if not model.base_has_interval or any(
        (place, base) in rating.credited for place, base in enumerate(bases)
    ):
        found[1:] = np.nan
    lines.insert(0, _line(BASE, "", found, whole, 0))
    for groups in rating.groups:
        own = rating.volumes_of(groups.classes)
        lines += [
            _line(groups.name, label, groups.estimates[:, level], own, level)
            for level, label in enumerate(groups.classes.labels)
        ]
    sentences = [*_reading(rating, bases, lines[0].relativity, unit), *balance_sentences(rating)]
    return Section(key, f"Relativities under {model.name}", sentences, _table(rating, lines))


def _line(term: str, label: str, estimates: Floats, volumes: Volumes, level: int | None) -> _Line:
    parts = volumes.exposure, volumes.claims, volumes.actual, volumes.expected, volumes.ratio
    exposure, claims, *balance = (math.nan if level is None else float(part[level]) for part in parts)
    return _Line(term, label, exposure, claims, *estimates, *balance)


def _table(rating: Rating, lines: Sequence[_Line]) -> Table:
    support = rating.model.book.rows.support
    columns = dict(zip(_Line._fields, map(np.array, zip(*lines, strict=True)), strict=True))
    if not support.takes_exposure:
        del columns["exposure"]
    if support.of_totals:
        columns["claims"] = columns["actual"]
        columns = {"total" if name == "claims" else name: values for name, values in columns.items()}
    formats = dict.fromkeys(("exposure", "claims", "total", "actual", "expected"), ",.0f") | {"ratio": ".3f"}
    hidden = ("actual",) if support.takes_exposure else ()
    optional = ("expected", "actual", "claims", "total", "exposure")
    headings = {"ratio": "A/E", "claims": "count"}
    return Table(columns, 2, formats, headings, hidden, optional, SHOWN)


def _reading(rating: Rating, bases: Sequence[float], base: float, unit: str | None) -> Iterator[str]:
    rows = rating.model.book.rows
    yield reading(unit or _unit(rating), rating.factors, bases)
    if rating.groups:
        yield reading_groups([own.name for own in rating.groups])
    errors = "holds whatever the distribution" if rating.model.robust else "takes the model as given"
    yield f"Low and high bound a 95% interval, which {errors}. A/E is the actual total over the expected one."
    if any(factor.curved for factor in rating.factors):
        yield "A curve is given at real values, and each row is counted with the nearest."
    if rows.support.of_counts and rows.truncated_below is not None:
        yield "The base counts the rows with a zero too, although none was recorded."
    elif not rating.model.book.plain:
        yield "Actual and expected are as the rows were recorded, under their truncation and limits."
    if not 0 < base < math.inf:
        yield "The base is out of range. Name a `base` that is nearer to each number's values."
    if "location" in rows.designs and rows.designs["location"].aliased:
        yield "An aliased level or column has the relativity 1: other terms carry its effect."


def _unit(rating: Rating) -> str:
    rows = rating.model.book.rows
    if not rows.support.takes_exposure:
        return "amount" if rating.model.book.plain else "amount, before any truncation or limit,"
    volume = "total" if rows.support.of_totals else "count"
    return volume if rows.offset is None else f"{volume} for each unit of exposure"


def reading(unit: str, factors: Sequence[RatingFactor], bases: Sequence[float]) -> str:
    said = (
        f"The base is the expected {unit} at the base levels. Multiply it by the relativity of each of a "
        "risk's levels"
    )
    if any(factor.linear for factor in factors):
        moved = [
            f"{own.name} {'-' if base > 0 else '+'} {abs(base):.12g}"
            for own, base in zip(factors, bases, strict=True)
            if own.linear and base
        ]
        powers = f", taken as {listed(moved)}" if moved else ""
        return f"{said}, and by each one {PER_UNIT} to the power of its number{powers}."
    return f"{said}."


def balance_sentences(rating: Rating) -> Iterator[str]:
    fit = rating.model.book.fit
    if rating.reason is not None:
        yield (
            f"This is not the table of {fit.name}, which fits the distribution best but does not balance: "
            f"{rating.reason}. Its terms are fitted again by {rating.model.name}, which is consistent for "
            "the mean whatever the distribution."
        )
    elif not rating.model.own:
        yield (
            f"No family describes capped or paid amounts, so the terms of {fit.name} are fitted to them by "
            f"{rating.model.name}, which is consistent for the mean whatever the distribution."
        )
    elif has_two_parts(fit):
        yield (
            f"The two parts of {fit.name} make no exact product. These factors give the total that it "
            "expects at every level."
        )
    if rating.imbalance is not None:
        remedy = (
            "" if rating.model.book.plain else " A tariff is fitted to the payments, and balances to them."
        )
        yield f"This table does not balance: {rating.imbalance}.{remedy}"
    elif np.isfinite(rating.volumes[0].ratio[0]):
        yield (
            f"It balances to within {OVERALL:.0%} overall, and {rating.tolerance:.1%} at each level with "
            f"{LARGE:.0%} of the count."
        )
    if rating.credited:
        levels = [
            f"{rating.factors[at].name} {rating.factors[at].classes.labels[own]}"
            for at, own in rating.credited
        ]
        yield (
            f"Nothing was counted at {listed(levels, most=10)}. In place of 0, such a level has its factor's "
            "mean rate, lowered by the credibility of its own exposure. Consider joining it to another."
        )
