"""Intervals that hold their level whichever terms a search chooses: those of the model with every term.

That model does not depend on the choice. Where some terms are weak, the chosen model's own intervals miss far
too often (Kabaila and Leeb 2006), and so do the average's.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING

from icselect.data.subsets import Subset
from icselect.output.section import P_VALUE, Section, Table
from icselect.ranking.fits.coefficients import coefficient_table, coefficients_of

if TYPE_CHECKING:
    from icselect.fitting import Coefficient
    from icselect.ranking.fits.fit import Fit
    from icselect.search.fits import SearchedFits

KEY, _TITLE = "search_intervals", "Intervals that allow for the search"
WIDENED = "To hold its level after a search, `low` to `high` also takes in the interval with every term."
_SHOWN = 60


def full_model(fits: SearchedFits, position: int) -> Fit | None:
    """A model with every further term that can join it. None if that cannot be fitted."""
    return _fitted(
        fits, position, _extended(fits, fits.subset_of(position), range(fits.procedure.space.size))
    )


def _with_harmless_terms(fits: SearchedFits, position: int) -> Fit | None:
    """A model with every further term that leaves its coefficients their meaning. None if that fails."""
    subsets, chosen = fits.scorer.subsets, fits.subset_of(position)
    variables = [
        {variable.name for operand in term for variable in operand.variables}
        for term in subsets.sides["location"].terms
    ]
    # Beside x:z or x², the coefficient of x is another quantity.
    harmless = [
        term for term, own in enumerate(variables) if not any(variables[held] <= own for held in chosen)
    ]
    return _fitted(fits, position, _extended(fits, chosen, harmless))


def _extended(fits: SearchedFits, subset: Subset, terms: Iterable[int]) -> Subset:
    """With each of these terms that `exclusive` lets in and that aliases no column."""
    subsets, space = fits.scorer.subsets, fits.procedure.space

    def rank(own: Subset) -> int:
        return int(subsets.ranks(subsets.held([own])[:, :-1])["location"][0])

    for term in terms:
        larger = space.completed(subset, [term])
        if larger != subset and rank(larger) - rank(subset) == rank((term,)) - rank(()):
            subset = larger
    return subset


def _fitted(fits: SearchedFits, position: int, subset: Subset) -> Fit | None:
    fit = fits.outside(subset, int(fits.columns[position]))
    return fit if fit.status != "failed" and fit.k < fit.n else None


def honest_coefficients(fits: SearchedFits, position: int) -> dict[str, tuple[Coefficient, Fit]]:
    """By label, each coefficient of the formula that can be estimated beside this model's, and its fit."""
    if (beside := _with_harmless_terms(fits, position)) is None:
        return {}
    terms = fits.scorer.subsets.terms
    held = tuple(place for place, term in enumerate(terms) if term in beside.terms)
    whole = _fitted(fits, position, _extended(fits, held, range(len(terms))))
    found = {label: (row, beside) for label, row in coefficients_of(beside).items()}
    if whole is None:
        return found
    return {label: found.get(label, (row, whole)) for label, row in coefficients_of(whole).items()} | found


def intervals_section(fits: SearchedFits, position: int) -> Section | None:
    chosen = fits[position]
    if chosen.status == "failed" or fits.procedure.space.possible == fits.procedure.space.smallest:
        return None
    if not (found := honest_coefficients(fits, position)):
        said = (
            "The model with every term cannot be fitted, so no interval here allows for the search. To "
            "confirm a finding, fit the chosen formula to new rows."
        )
        return Section(KEY, _TITLE, [said])
    own = coefficients_of(chosen)
    figures = coefficient_table(list(found), [row for row, _ in found.values()]).columns
    estimates = [own[label].value if label in own else math.nan for label in found]
    columns = {"coefficient": list(found), "chosen": estimates, **figures}
    whole = all(fit.terms == chosen.terms for _, fit in found.values())
    beside = "It is also the chosen model."
    if not whole:
        beside = "The chosen model's own are too narrow; `chosen` has its estimates."
    sentences = [
        f"Report these. They are from {chosen.family} with every term, which no choice has touched, so the "
        f"95% intervals hold their level. {beside}"
    ]
    if any(len(fit.terms) < len(fits.scorer.subsets.terms) for _, fit in found.values()):
        sentences.append(
            "A coefficient is estimated without the terms that would change its meaning, such as an "
            "interaction that was not chosen, and without any that are aliased or `exclusive` with it."
        )
    headings = {"coefficient": "", "low": "2.5%", "high": "97.5%", "p_value": "p"}
    table = Table(columns, formats={"p_value": P_VALUE}, headings=headings, shown=_SHOWN)
    return Section(KEY, _TITLE, sentences, table)
