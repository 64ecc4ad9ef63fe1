"""Rank the families under subsets of the formula's terms."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from icselect.analyses.terms import importance
from icselect.analyses.terms.account import search_section
from icselect.data.formulas.kept_terms import find_terms
from icselect.data.subsets import Subset, Subsets
from icselect.errors import InputError
from icselect.fitting import likelihood_of
from icselect.ranking.adjustment.calibration import Calibration
from icselect.ranking.candidates import DETAILED, Candidates
from icselect.ranking.fits.fit import Fit
from icselect.search import intervals
from icselect.search.best.search import BestSearch, Wanted
from icselect.search.fits import SearchedFits
from icselect.search.partitioned import PartitionedScorer, PartitionedScoreTable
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
    from icselect.data.table import DataTable
    from icselect.output.section import Section
    from icselect.results.comparison import Comparison

# With more terms than this, the exact importance costs many searches, and waits until it is read or saved.
_WEIGHED_AT_ONCE = 20
_CALIBRATING_LEADERS = 10
_STEPS_ONLY = 'These are only the models that the steps reached; search="all" weighs every one.'


def search_space(plan: Plan, formulas: Request, table: DataTable, families: int = 1) -> Space:
    """The subsets that the call allows. It needs no rows, so a hopeless search is refused at once."""
    assert plan.search is not None
    model, *others = formulas.models.values()
    if others:
        raise InputError(
            "`search` takes one formula. Put all the terms in one, or search each formula and rank the "
            "results together with compare()."
        )
    side, asked = model.sides["location"], plan.search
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


def _exclusive_terms(side: RightSide, group: Sequence[str], table: DataTable) -> Subset:
    terms = find_terms(side, group, table, "exclusive")
    if len(terms) < 2:
        raise InputError(f"Each group of `exclusive` needs two terms or more, and {list(group)} has fewer.")
    return terms


def search_terms(plan: Plan, dataset: Dataset) -> Comparison:
    procedure, settled = _procedure(plan, dataset)
    fits, walks, best = _search(plan, dataset, procedure)
    if not settled:  # the full model says nothing of the variances, so the leaders must
        leaders = fits.candidates().leaders()[:_CALIBRATING_LEADERS]
        found = Calibration.of(leaders, procedure.scorer.subsets.terms, plan.aim, plan.errors, differ=True)
        if found.effects is None and found.c_hat == procedure.calibration.c_hat:
            fits = fits.under(replace(procedure, calibration=found))
        else:
            fits, walks, best = _search(plan, dataset, replace(procedure, calibration=found))
    candidates, terms = fits.candidates(), procedure.scorer.subsets.terms

    result = plan.comparison(dataset, candidates)
    result.findings.add(search_section(candidates, fits, walks, best))
    if best is None:
        remark = _STEPS_ONLY if walks else ""
        result.findings.add(importance.summed_weights(candidates, terms, fits.chosen, remark))
    else:
        result.findings.defer("importance", partial(importance.differences, candidates, terms, best))
        if len(terms) <= _WEIGHED_AT_ONCE or not best.proven or dataset.sampled:
            result.findings.complete("importance")
    result.findings.defer(intervals.KEY, partial(intervals.intervals_section, fits, candidates.order[0]))
    result.findings.defer("coefficients", partial(_averaged_coefficients, candidates))
    return result


def _averaged_coefficients(candidates: Candidates) -> Section | None:
    """A reopened result could average its coefficients, but not widen their intervals for the search."""
    from icselect.analyses.averaging.coefficients import coefficients_section
    from icselect.analyses.averaging.weights import WITHIN

    plausible = candidates.ranking.ranked(candidates.aim.criterion, within=WITHIN)
    return coefficients_section(candidates) if 0 < len(plausible) <= DETAILED else None


def _procedure(plan: Plan, dataset: Dataset) -> tuple[Procedure, bool]:
    """And whether the full model could settle if the evidence needs adjusting."""
    assert plan.search is not None
    full, criterion, asked = next(iter(dataset.models.values())), plan.aim.criterion, plan.search
    families = plan.families_for(dataset.outline(full))
    space = search_space(plan, dataset.request, dataset.table, len(families))
    measure = None if criterion.of_estimate is None else ExtraFigures(criterion.of_estimate)
    parts = Subsets(dataset), families, plan.families_for, measure
    scorer = PartitionedScorer(*parts, dataset=dataset) if dataset.sampled else Scorer(*parts)
    calibration, fits = Calibration(plan.aim, plan.errors), []
    if 2 * full.observations.designs["location"].width <= dataset.n:
        estimates = scorer.fit_full_model(likelihood_of(dataset, full))
        fits = [Fit.of(f"{own.family.name} (every term)", own, dataset, full) for own in estimates]
    if settled := any(fit.status != "failed" for fit in fits):
        differ = space.possible != space.smallest
        calibration = Calibration.of(fits, scorer.subsets.terms, plan.aim, plan.errors, differ)
    return Procedure(asked.method, scorer, space, calibration, asked.window, asked.budget), settled


def _search(
    plan: Plan, dataset: Dataset, procedure: Procedure
) -> tuple[SearchedFits, list[Walk], BestSearch | None]:
    scorer, space = procedure.scorer, procedure.space
    if procedure.method == "best":
        # The verdict on parsimony names the best simpler model, and segments are pooled by family.
        best = BestSearch(procedure, Wanted(plan.aim.objective == "parsimony", plan.by is not None))
        return _leaders(dataset, procedure, best), [], best
    score_table, walks = _score_table(scorer), []
    if procedure.method == "all":
        score_table.add(space.every(), scorer.anchor(space.possible if space.exclusive else space.ends[-1]))
    else:
        walks = Stepwise(score_table, space, procedure.penalties[0]).run()
        score_table.sort()
    return SearchedFits(dataset, score_table, procedure), walks, None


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
