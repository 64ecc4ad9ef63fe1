"""Rank the families under subsets of the formula's terms."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any

from icselect.analyses.terms import SearchDetails
from icselect.analyses.terms.result import importance_section
from icselect.data.formulas.kept_terms import find_terms
from icselect.data.subsets import Subsets
from icselect.errors import InputError
from icselect.output import wording
from icselect.output.section import Section
from icselect.search.fits import SearchedFits
from icselect.search.partitioned import PartitionedScorer, PartitionedScoreTable
from icselect.search.score_table import ScoreTable
from icselect.search.scores import ExtraFigures
from icselect.search.scoring import Scorer
from icselect.search.space import Space
from icselect.search.stepwise import Stepwise, Walk

if TYPE_CHECKING:
    from icselect.api.plan import Plan
    from icselect.data.dataset import Dataset
    from icselect.data.request import Request
    from icselect.data.table import Table
    from icselect.ranking.candidates import Candidates
    from icselect.results.comparison import Comparison

OPTIMISM = (
    "The terms were chosen on these same data, so the chosen model's standard errors, intervals and p-values "
    "are optimistic."
)
_MOST_NAMED = 8


def search_space(plan: Plan, formulas: Request, table: Table, families: int = 1) -> Space:
    """The subsets that the call allows. It needs no rows, so a hopeless search is refused at once."""
    model, *others = formulas.models.values()
    if others:
        raise InputError(
            "`search` takes one formula. Put all the terms in one, or search each formula and rank the "
            "results together with compare()."
        )
    side = model.sides["location"]
    if not side.terms:
        raise InputError('`search` needs a formula with terms to choose among, such as "y ~ a + b".')
    space = Space(side.margins(), find_terms(side, plan.keep, table), plan.max_terms)
    if plan.search == "all":
        space.check_size(families)
    return space


def search_terms(plan: Plan, dataset: Dataset) -> Comparison:
    full, criterion = next(iter(dataset.models.values())), plan.aim.criterion
    families = plan.families_for(dataset.outline(full))
    space = search_space(plan, dataset.request, dataset.table, len(families))
    subsets = Subsets(dataset)
    parts = (
        subsets,
        families,
        plan.families_for,
        None if criterion.of_estimate is None else ExtraFigures(criterion.of_estimate),
    )
    scorer = PartitionedScorer(*parts, dataset=dataset) if dataset.sampled else Scorer(*parts)
    score_table = PartitionedScoreTable(scorer) if dataset.sampled else ScoreTable(scorer)
    walks: list[Walk] = []
    if plan.search == "all":
        score_table.add(space.every(), scorer.anchor(space.ends[-1]))
    else:
        walks = Stepwise(score_table, space, criterion).run()
        score_table.sort()
    fits = SearchedFits(dataset, score_table, criterion)
    candidates = fits.candidates(plan.aim)

    kept = [subsets.terms[term] for term in space.smallest]
    said = [*_scope(plan, fits, kept, any(subsets.sides["location"].margins()))]
    remark = ""
    steps: Sequence[dict[str, Any]] = ()
    if walks:
        steps = list(_steps(candidates, fits, walks, space))
        said += _story(candidates, steps)
        remark = 'These are only the models that the steps reached; search="all" weighs every one.'
    details = SearchDetails(str(plan.search), subsets.terms, kept, plan.max_terms, len(fits.chosen), steps)
    result = plan.comparison(dataset, candidates)
    result.findings.add(Section("search", "Search", [" ".join(said)], verdict=OPTIMISM, details=details))
    result.findings.add(importance_section(candidates, subsets.terms, fits.chosen, remark))
    return result


def _scope(plan: Plan, fits: SearchedFits, kept: list[str], interactions: bool) -> Iterator[str]:
    count = len(fits.scorer.families)
    yield (
        f"{'An exhaustive' if plan.search == 'all' else 'A stepwise'} search fitted "
        f"{wording.counted(len(fits.chosen), 'subset')} of "
        f"{wording.counted(len(fits.scorer.subsets.terms), 'term')}"
        + (f" under {count} families, or {len(fits):,} models" if count > 1 else "")
        + "."
    )
    if kept:
        yield f"Every model holds {wording.listed(kept, _MOST_NAMED)}."
    if plan.max_terms is not None:
        yield f"None has more than {wording.counted(plan.max_terms, 'term')}."
    if interactions:
        yield "An interaction enters only with the terms that it contains."
    if "zero" in fits.scorer.subsets.roles:
        yield "A term enters the count part and the zero part together."


def _steps(
    candidates: Candidates, fits: SearchedFits, walks: Sequence[Walk], space: Space
) -> Iterator[dict[str, Any]]:
    terms, scores = fits.scorer.subsets.terms, candidates.ranking.scores(candidates.aim.criterion)
    starts = dict(zip(space.ends, ("smallest", "full"), strict=False))
    for walk in walks:
        changes = [""] + [
            f"{'+' if len(new) > len(old) else '-'} {terms[min(set(old) ^ set(new))]}"
            for old, new in pairwise(walk.subsets)
        ]
        for step, (subset, change) in enumerate(zip(walk.subsets, changes, strict=True)):
            position = fits.position(subset, walk.family)
            yield {
                "family": fits.scorer.families[walk.family].name,
                "start": starts.get(walk.subsets[0], "best so far"),
                "step": step,
                "change": change,
                "model": fits.names[position],
                "k": int(candidates.k[position]),
                candidates.aim.criterion.name: float(scores[position]),
            }


def _story(candidates: Candidates, steps: Sequence[dict[str, Any]]) -> Iterator[str]:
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
