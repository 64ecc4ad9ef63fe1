"""What a search did, and what it proves, in words."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import TYPE_CHECKING, Any

from icselect.analyses.terms import SearchDetails
from icselect.output import wording
from icselect.output.section import Section
from icselect.ranking import grades

if TYPE_CHECKING:
    from icselect.data.subsets import Subset
    from icselect.ranking.candidates import Candidates
    from icselect.search.best.search import BestSearch
    from icselect.search.fits import SearchedFits
    from icselect.search.stepwise import Walk

OPTIMISM = (
    "The terms were chosen on these same data, so the chosen model's standard errors, intervals and p-values "
    "are optimistic; its summary has ones that allow for the search."
)
_BRIEF_OPTIMISM = "After a search, the chosen model's own intervals and p-values are optimistic."
_MOST_NAMED = 8
StepRecord = Mapping[str, Any]  # a row of `Comparison.steps`


def search_section(
    candidates: Candidates, fits: SearchedFits, walks: Sequence[Walk], best: BestSearch | None
) -> Section:
    space, terms = fits.procedure.space, fits.scorer.subsets.terms
    steps, verdict = list(_steps(candidates, fits, walks)), OPTIMISM
    said = [_size(fits) if best is None else _size_of_tree(fits, best), *_restrictions(fits)]
    kept, *groups = ([terms[term] for term in own] for own in (space.smallest, *space.exclusive))
    details = SearchDetails(
        fits.procedure.method, terms, kept, space.max_terms, len(fits.chosen), steps, groups
    )
    if steps:
        said += _story(candidates, steps)
    if best is not None:
        said += _findings(candidates, fits, best)
        verdict = f"{_shortfall(candidates, best)} {verdict}".strip()
        details = replace(
            details,
            window=best.window.width,
            fits=best.tree.fits,
            budget=int(best.tree.budget),
            proven=best.proven,
            gap=best.gap if math.isfinite(best.gap) else None,
        )
    brief = _BRIEF_OPTIMISM if verdict == OPTIMISM else None
    return Section("search", "Search", [" ".join(said)], verdict=verdict, details=details, brief=brief)


def _size(fits: SearchedFits) -> str:
    count = len(fits.scorer.families)
    return (
        f"{'An exhaustive' if fits.procedure.method == 'all' else 'A stepwise'} search fitted "
        f"{wording.counted(len(fits.chosen), 'subset')} of "
        f"{wording.counted(len(fits.scorer.subsets.terms), 'term')}"
        + (f" under {count} families, or {len(fits):,} models" if count > 1 else "")
        + "."
    )


def _size_of_tree(fits: SearchedFits, best: BestSearch) -> str:
    count = len(fits.procedure.scorer.families)
    return (
        f"A branch-and-bound search of the subsets of {wording.counted(fits.procedure.space.size, 'term')}"
        + (f" under {count} families" if count > 1 else "")
        + f" made {wording.counted(best.tree.fits, 'fit')}."
    )


def _restrictions(fits: SearchedFits) -> Iterator[str]:
    space, subsets = fits.procedure.space, fits.scorer.subsets

    def named(terms: Subset) -> str:
        return wording.listed([subsets.terms[term] for term in terms], _MOST_NAMED)

    if space.smallest:
        yield f"Every model holds {named(space.smallest)}."
    if space.max_terms is not None:
        yield f"None has more than {wording.counted(space.max_terms, 'term')}."
    for group in space.exclusive[:_MOST_NAMED]:
        yield f"None has more than one of {named(group)}."
    if any(subsets.sides["location"].margins()):
        yield "An interaction enters only with the terms that it contains."
    if "zero" in subsets.roles:
        yield "A term enters the count part and the zero part together."


def _findings(candidates: Candidates, fits: SearchedFits, best: BestSearch) -> Iterator[str]:
    window, families = best.window, fits.procedure.scorer.families
    within = len(candidates.ranking.ranked(candidates.aim.criterion, window.width))
    reach = f"within {grades.amount(window.width) or 0} of the leader by {candidates.aim.label}"
    others = len(candidates) - within
    also = (
        f", and {others:,} more that the verdict needs, such as another criterion's choice" if others else ""
    )
    if window.proven:
        yield f"The table holds every model {reach} ({within:,}){also}."
    else:
        yield f"The table holds the {wording.counted(within, 'model')} that it found {reach}{also}."
    yield "Weights and averages cover those models only; a wider `window` takes in more."
    searched = {families[place].name: bounds for place, bounds in best.tree.bounds.items()}
    shown = {family.name for family in fits.scorer.families}
    if behind := [name for name in searched if name not in shown]:
        yield f"No model of {wording.listed(behind, _MOST_NAMED)} is among them."
    if failed := [family.name for family in families if family.name not in searched]:
        yield f"Not searched, as both the smallest and the largest model failed: {wording.listed(failed)}."
    if several := [name for name, bounds in searched.items() if bounds.may_be_multimodal]:
        yield (
            f"Under {wording.listed(several, _MOST_NAMED)} the likelihood can have several maxima, so the "
            "search is exact provided that each fit found its highest."
        )


def _shortfall(candidates: Candidates, best: BestSearch) -> str:
    if best.proven:
        return ""
    stopped, remedy = f"stopped at its budget of {wording.counted(best.tree.fits, 'fit')}", " Raise `budget`."
    if best.interrupted:
        stopped, remedy = f"was interrupted after {wording.counted(best.tree.fits, 'fit')}", ""
    if best.window.proven:
        doubt = "the other criteria's choices are not proven, though the leader and its window are"
    elif best.gap == 0:
        doubt = "its window may lack some models, though the leader is proven the best"
    elif math.isinf(best.gap):
        doubt = "the leader is only the best so far, with no bound on how much better another could be"
    else:
        doubt = (
            "the leader is only the best so far: a model that was not fitted could beat it by at most "
            f"{grades.amount(best.gap)} in {candidates.aim.label}"
        )
    return f"The search {stopped}, so {doubt}.{remedy}"


def _steps(candidates: Candidates, fits: SearchedFits, walks: Sequence[Walk]) -> Iterator[StepRecord]:
    terms, scores = fits.scorer.subsets.terms, candidates.ranking.scores(candidates.aim.criterion)
    starts = dict(zip(fits.procedure.space.ends, ("smallest", "full"), strict=False))

    def change(old: Subset, new: Subset) -> str:
        signed = [f"+ {terms[t]}" for t in new if t not in old] + [
            f"- {terms[t]}" for t in old if t not in new
        ]
        return " ".join(signed)

    for walk in walks:
        changes = ["", *(change(old, new) for old, new in pairwise(walk.subsets))]
        for step, (subset, own) in enumerate(zip(walk.subsets, changes, strict=True)):
            position = fits.position(subset, walk.family)
            yield {
                "family": fits.scorer.families[walk.family].name,
                "start": starts.get(walk.subsets[0], "best so far"),
                "step": step,
                "change": own,
                "model": fits.names[position],
                "k": int(candidates.k[position]),
                candidates.aim.criterion.name: float(scores[position]),
            }


def _story(candidates: Candidates, steps: Sequence[StepRecord]) -> Iterator[str]:
    """The walks of the leader's family, in words."""
    family, criterion = candidates.leaders()[0].family, candidates.aim.criterion.name
    for start in ("smallest", "full"):
        own = [step for step in steps if (step["family"], step["start"]) == (family, start)]
        if own and math.isnan(own[-1][criterion]):
            yield f"The {start} model has no {candidates.aim.label} under {family}, so no steps start there."
        elif own:
            changes = [step["change"].replace(" ", "", 1) for step in own[1:]]
            shown = [*changes[:_MOST_NAMED], "..."] if len(changes) > _MOST_NAMED else changes
            told = f" ({', '.join(shown)})" if shown else ""
            yield (
                f"From the {start} model, {family} took {wording.counted(len(changes), 'step')}{told}, "
                f"ending at {candidates.aim.label} {own[-1][criterion]:,.2f}."
            )
    yield "No single term, added or dropped, improves the leader, but a subset that was never reached might."
