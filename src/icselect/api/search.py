"""Rank the families under subsets of the formula's terms."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from icselect.analyses.terms import importance
from icselect.analyses.terms.account import search_section
from icselect.api.search_options import SearchOptions
from icselect.data.formulas.kept_terms import find_terms
from icselect.data.subsets import Subset, Subsets
from icselect.errors import InputError
from icselect.search.best.search import BestSearch, Wanted
from icselect.search.fits import SearchedFits
from icselect.search.partitioned import PartitionedScorer, PartitionedScoreTable
from icselect.search.penalty import Penalty
from icselect.search.procedure import Procedure
from icselect.search.score_table import ScoreTable
from icselect.search.scores import ExtraFigures
from icselect.search.scoring import Scorer
from icselect.search.space import Space, in_order
from icselect.search.stepwise import Stepwise, Walk

if TYPE_CHECKING:
    from icselect.api.plan import Plan
    from icselect.data.dataset import Dataset
    from icselect.data.formulas.parsing import RightSide
    from icselect.data.request import Request
    from icselect.data.table import Table
    from icselect.results.comparison import Comparison

_WEIGHED_AT_ONCE = (
    20  # terms; with more, an exact importance costs several searches, and waits until it is read
)
_STEPS_ONLY = 'These are only the models that the steps reached; search="all" weighs every one.'


def _asked(plan: Plan) -> SearchOptions:
    limit = {} if plan.max_terms is None else {"max_terms": plan.max_terms}
    asked = SearchOptions.of(plan.search, {"keep": list(plan.keep), **limit})
    assert asked is not None
    return asked


def search_space(plan: Plan, formulas: Request, table: Table, families: int = 1) -> Space:
    """The subsets that the call allows. It needs no rows, so a hopeless search is refused at once."""
    assert plan.search is not None
    model, *others = formulas.models.values()
    if others:
        raise InputError(
            "`search` takes one formula. Put all the terms in one, or search each formula and rank the "
            "results together with compare()."
        )
    side, asked = model.sides["location"], _asked(plan)
    if not side.terms:
        raise InputError('`search` needs a formula with terms to choose among, such as "y ~ a + b".')
    if asked.method == "best" and plan.aim.criterion.needs_rows:
        raise InputError(
            f'search="best" needs a penalty that is known before a model is fitted, and that of '
            f'{plan.aim.label} is not. Use search="all" or search="stepwise", or another criterion.'
        )
    exclusive = [_exclusive_terms(side, group, table) for group in asked.exclusive]
    space = Space(side.margins(), find_terms(side, asked.keep, table, "keep"), asked.max_terms, exclusive)
    if asked.method == "all":
        space.check_size(families)
    return space


def _exclusive_terms(side: RightSide, group: Sequence[str], table: Table) -> Subset:
    terms = find_terms(side, group, table, "exclusive")
    if len(terms) < 2:
        raise InputError(f"Each group of `exclusive` needs two terms or more, and {list(group)} has fewer.")
    return terms


def search_terms(plan: Plan, dataset: Dataset) -> Comparison:
    procedure = _procedure(plan, dataset)
    scorer, space, terms = procedure.scorer, procedure.space, procedure.scorer.subsets.terms
    walks: list[Walk] = []
    best = None
    if procedure.method == "best":
        # The verdict on parsimony names the best simpler model, and segments are pooled by family.
        best = BestSearch(procedure, Wanted(plan.aim.objective == "parsimony", plan.by is not None))
        fits = _leaders(dataset, procedure, best)
    else:
        score_table = _score_table(scorer)
        if procedure.method == "all":
            score_table.add(
                space.every(), scorer.anchor(space.possible if space.exclusive else space.ends[-1])
            )
        else:
            walks = Stepwise(score_table, space, procedure.penalties[0]).run()
            score_table.sort()
        fits = SearchedFits(dataset, score_table, procedure)
    candidates = fits.candidates(plan.aim)

    result = plan.comparison(dataset, candidates)
    result.findings.add(search_section(candidates, fits, walks, best))
    if best is None:
        result.findings.add(
            importance.summed_weights(candidates, terms, fits.chosen, _STEPS_ONLY if walks else "")
        )
    else:
        result.findings.defer("importance", partial(importance.differences, candidates, terms, best))
        if len(terms) <= _WEIGHED_AT_ONCE or not best.proven or dataset.sampled:
            result.findings.complete("importance")
    return result


def _procedure(plan: Plan, dataset: Dataset) -> Procedure:
    assert plan.search is not None
    full, criterion = next(iter(dataset.models.values())), plan.aim.criterion
    families = plan.families_for(dataset.outline(full))
    space = search_space(plan, dataset.request, dataset.table, len(families))
    measure = None if criterion.of_estimate is None else ExtraFigures(criterion.of_estimate)
    parts = Subsets(dataset), families, plan.families_for, measure
    scorer = PartitionedScorer(*parts, dataset=dataset) if dataset.sampled else Scorer(*parts)
    penalties = [Penalty(own, dataset.n) for own in dict.fromkeys([criterion, *plan.aim.compared])]
    asked = _asked(plan)
    return Procedure(asked.method, scorer, space, penalties, asked.window, asked.budget)


def _score_table(scorer: Scorer) -> ScoreTable:
    return PartitionedScoreTable(scorer) if isinstance(scorer, PartitionedScorer) else ScoreTable(scorer)


def _leaders(dataset: Dataset, procedure: Procedure, best: BestSearch) -> SearchedFits:
    """The models that branch and bound has found, fitted by the solver as those of any search are."""
    families, found = procedure.scorer.families, best.models
    cells = list(zip(found.subsets, found.family.tolist(), strict=True))
    # Where nothing could be ranked, the smallest model says why.
    cells = cells or [(procedure.space.smallest, family) for family in range(len(families))]
    places, subsets = sorted({family for _, family in cells}), in_order({subset for subset, _ in cells})
    score_table = _score_table(procedure.scorer.only([families[place] for place in places]))
    score_table.add(subsets, score_table.scorer.anchor(cells[0][0]))
    return SearchedFits(dataset, score_table, procedure, [(own, places.index(at)) for own, at in cells])
