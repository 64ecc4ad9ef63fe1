"""Each coefficient across the models, and its full and conditional averages (Burnham and Anderson 2002)."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, lru_cache, partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from icselect.analyses.averaging import AverageDetails
from icselect.analyses.averaging.weights import AVERAGED, average, describe, leading, weights_of
from icselect.arrays import Floats
from icselect.data.designs.columns import INTERCEPT
from icselect.fitting import critical_value
from icselect.output.section import Section, Table
from icselect.output.wording import listed
from icselect.progress import track
from icselect.ranking.fits.coefficients import coefficients_of
from icselect.ranking.fits.fit import needs_rows
from icselect.search.fits import SearchedFits
from icselect.search.intervals import WIDENED, honest_coefficients
from icselect.search.reuse import with_batched_fits

if TYPE_CHECKING:
    from icselect.fitting import Coefficient
    from icselect.ranking.candidates import Candidates
    from icselect.ranking.fits.fit import Fit

_COLUMNS_AFTER_SEARCH = 10
_COLUMNS_SHOWN = 4
_FULL, _CONDITIONAL = (
    (AVERAGED, "se", "low", "high"),
    tuple(f"conditional{end}" for end in ("", "_se", "_low", "_high")),
)
_SUMMARY = (*_FULL, "weight", *_CONDITIONAL, "share")


class _Member(NamedTuple):
    fit: Fit
    weight: float
    coefficients: Mapping[str, Coefficient]

    def meaning(self, label: str) -> str:
        """Another library's fit, or one saved without its meanings, can be averaged with no other."""
        return self.coefficients[label].meaning or self.fit.name

    @property
    def kind(self) -> tuple[str | None, str | None]:
        """Equal for models of one family on one scale of the response."""
        intercept = self.coefficients.get(INTERCEPT)
        return self.fit.family, None if intercept is None else intercept.meaning


def coefficients_section(candidates: Candidates) -> Section:
    weights = weights_of(candidates)
    shown = [
        name for name in leading(candidates, _COLUMNS_AFTER_SEARCH) if candidates[name].status != "failed"
    ]
    names = list(dict.fromkeys([*shown, *weights]))
    searched, candidates = candidates, with_batched_fits(candidates, names)
    held = {}
    with track("Collecting coefficients", total=len(names)) as advance:
        for name in names:
            held[name] = _coefficients(candidates[name])
            advance(1)
    parts = {label: row.role for name in names for label, row in held[name].items()}
    if unchosen := _honest(searched, searched.best.name):  # a term that no plausible model holds has one too
        parts = {**{label: row.role for label, (row, _) in unchosen.items()}, **parts}
    labels = sorted(parts, key=lambda label: (parts[label] != "location", parts[label]))
    columns: dict[str, Any] = {"coefficient": labels}
    for name in filter(held.get, shown):
        heading = f"{name} (model)" if name in (*_SUMMARY, "coefficient") else name
        columns[heading] = [held[name][label].value if label in held[name] else math.nan for label in labels]
    models = list(columns)[1:]

    members = [_Member(candidates[name], weight, held[name]) for name, weight in weights.items()]
    alike = {label: _alike(label, parts[label], members) for label in labels}
    holders = {label: [own for own in alike[label] if label in own.coefficients] for label in labels}
    # An average takes the degrees of freedom that its best holder has.
    df = [own[0].coefficients[label].df if own else math.inf for label, own in holders.items()]
    reach = np.array(list(map(critical_value, df)))
    columns |= zip(_FULL, _averages(alike, reach), strict=True)
    widened = _widen(searched, columns, holders)
    columns["weight"] = [_weight(own for own in members if label in own.coefficients) for label in labels]
    columns |= zip(_CONDITIONAL, _averages(holders, reach), strict=True)
    columns["share"] = [_weight(alike[label]) for label in labels]

    sentences = [
        describe(weights, candidates.aim.label),
        "In `averaged`, the full average, a coefficient counts as 0 in a model without its term. The "
        "`conditional` average is over the models that hold it, whose `weight` is given. Standard errors and "
        "95% intervals allow for the choice among the models.",
        *widened,
        *_narrowed(alike, members),
    ]
    hidden = [*models[_COLUMNS_SHOWN:], *_CONDITIONAL[2:]]
    if all(len(holders[label]) == len(alike[label]) for label in labels):
        hidden += _CONDITIONAL[:2]
    if all(len(own) == len(members) for own in alike.values()):
        hidden.append("share")
    table = Table(
        columns,
        formats=dict.fromkeys(("weight", "share"), ".3f"),
        headings={"conditional_se": "se"},
        hidden=tuple(hidden),
        optional=(*models[::-1], "share"),
        shown=50,
        essential=(*models[:1], "share"),
    )
    return Section(
        "coefficients", "Coefficients across models", sentences, table, details=AverageDetails(weights)
    )


def _coefficients(fit: Fit) -> dict[str, Coefficient]:
    if not (fit.estimates or fit.has_rows):
        raise needs_rows("coefficients", fit.name)
    return coefficients_of(fit)


def _honest(candidates: Candidates, name: str) -> dict[str, tuple[Coefficient, Fit]]:
    """After a search, the coefficients of the model with every term that can stand beside this one's."""
    fits = candidates.fits
    return honest_coefficients(fits, fits.names.index(name)) if isinstance(fits, SearchedFits) else {}


def _widen(
    candidates: Candidates, columns: dict[str, Any], holders: Mapping[str, Sequence[_Member]]
) -> list[str]:
    """A search's average is too sure that weak terms are zero, so its interval takes in the full model's."""
    if not isinstance(candidates.fits, SearchedFits):
        return []
    honest, widened = cache(partial(_honest, candidates)), False
    for place, (label, own) in enumerate(holders.items()):
        found = honest(candidates.best.name).get(label)
        if own and (found is None or _context(*found) != _context(own[0].coefficients[label], own[0].fit)):
            found = honest(own[0].fit.name).get(label)
        if found is not None and not np.isnan(value := columns[AVERAGED][place]):
            row, widened = found[0], True
            ends = [value, columns["low"][place], columns["high"][place]]
            # Where a separated term has no interval in that model, it has none here.
            columns["low"][place] = np.minimum(np.nanmin(ends), row.low)
            columns["high"][place] = np.maximum(np.nanmax(ends), row.high)
    if not widened:
        return ["The model with every term cannot be fitted, so the intervals do not allow for the search."]
    return [WIDENED]


def _context(row: Coefficient, fit: Fit) -> tuple[str | None, frozenset[str]]:
    return row.meaning, _related(fit, row.name)


def _weight(members: Iterable[_Member]) -> float:
    return math.fsum(member.weight for member in members)


def _alike(label: str, role: str, members: Sequence[_Member]) -> list[_Member]:
    """The models that can be averaged for a coefficient: those where it means what it does in the leader's
    family, and those that merely lack its term."""
    holders = [own for own in members if label in own.coefficients]
    if not holders:
        return [own for own in members if role == "location" and not _related(own.fit, label)]
    first = next((own for own in holders if own.kind == members[0].kind), holders[0])
    context = _related(first.fit, label) if role == "location" else None
    agreeing = [own for own in holders if own.meaning(label) == first.meaning(label)]
    # A zero is a zero under any link, but taking a family's zeros without its estimates would shrink them.
    left_out = {own.kind for own in holders} - {own.kind for own in agreeing}

    def belongs(member: _Member) -> bool:
        if label in member.coefficients:
            same = member.meaning(label) == first.meaning(label)
            return same and (context is None or _related(member.fit, label) == context)
        return context is not None and member.kind not in left_out and _related(member.fit, label) < context

    return list(filter(belongs, members))


def _averages(members: Mapping[str, Sequence[_Member]], reach: Floats) -> Floats:
    """For each coefficient, its average over its members, the standard error, and the interval's ends."""

    def triple(label: str, member: _Member) -> tuple[float, float, float]:
        row = member.coefficients.get(label)
        return (
            (member.weight, 0.0, 0.0)
            if row is None
            else (member.weight, row.value, 0 if row.fixed else row.se)
        )

    figures = np.full((2, len(members)), np.nan)
    for place, (label, own) in enumerate(members.items()):
        if any(label in member.coefficients for member in own):
            figures[:, place] = average(triple(label, member) for member in own)
        elif own:
            figures[0, place] = 0.0
    value, se = figures
    with np.errstate(invalid="ignore"):
        return np.array([value, se, value - reach * se, value + reach * se])


def _narrowed(alike: Mapping[str, Sequence[_Member]], members: Sequence[_Member]) -> Iterator[str]:
    """Says which averages leave some of the models out, and why."""
    families = list(dict.fromkeys(str(own.fit.family) for own in members))
    groups: dict[tuple[str, ...], list[str]] = {}
    for label, own in alike.items():
        if len(own) < len(members):
            groups.setdefault(tuple(dict.fromkeys(str(member.fit.family) for member in own)), []).append(
                label
            )
    for within, labels in groups.items():
        named = "every coefficient" if len(labels) == len(alike) > 1 else listed(labels, most=8)
        if not within:
            yield f"Not averaged, since no model in the average holds it: {named}."
        elif len(within) < len(families):
            yield f"Averaged within {listed(within)} only, as its meaning differs between families: {named}."
        else:
            yield (
                "Averaged only where it means what it does in the best model that holds it, since an "
                f"interaction, a power or another scale of the response changes that: {named}."
            )
    if any(groups):
        yield "`share` is the weight of the models that each average takes."


def _related(fit: Fit, label: str) -> frozenset[str]:
    """The terms with all of a coefficient's variables. Beside x:z or x**2, that of x changes meaning."""
    covariates = () if fit.fingerprint is None else tuple(fit.fingerprint.covariates)
    own = _variables(label, covariates)
    return frozenset(term for term in fit.terms if own and own <= _variables(term, covariates))


@lru_cache(maxsize=4096)
def _variables(text: str, covariates: tuple[str, ...]) -> frozenset[str]:
    """The covariates that a term's text mentions. The longest goes first, so M.F is no mention of M."""
    if not covariates:
        return frozenset()
    names = "|".join(map(re.escape, sorted(covariates, key=len, reverse=True)))
    return frozenset(re.findall(rf"(?<!\w)({names})(?!\w)|\[[^\]]*\]", text)) - {""}  # less a factor's level
