"""From a plan to its result: read the rows, fit every candidate, and rank them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from icselect import limits
from icselect.api.plan import Plan
from icselect.data.partitions import is_partitioned
from icselect.data.prepare import prepare
from icselect.families import catalogue
from icselect.fitting.fit import fit_likelihood
from icselect.fitting.partitioned import likelihood_of
from icselect.results.candidates import Candidates
from icselect.results.comparison import Comparison
from icselect.results.fit import Fit

if TYPE_CHECKING:
    from icselect.data.dataset import Dataset
    from icselect.data.model import Model
    from icselect.data.observations import Outcome
    from icselect.fitting.estimate import Estimate


def run(outcome: Outcome, formula: Any, data: Any, **options: Any) -> Any:
    plan, row_options = Plan.of(outcome, data, options)
    if plan.search is not None:
        from icselect.api.search import search_space

        row_options["vet"] = partial(search_space, plan)
    if outcome == "continuous" and "where" in plan.arguments:
        row_options["positive"] = plan.fits_positive_values()
    dataset = prepare(outcome, formula, data, overlap=True, **row_options)
    if is_partitioned(data) and plan.inputs:
        from icselect.data.partitions.sources import files_in

        plan = replace(plan, inputs=files_in(data))
    try:
        if plan.by is None:
            return rank(plan, dataset)
        from icselect.api.segments import by_segment

        return by_segment(plan, dataset)
    finally:
        dataset.let_go()


def rank(plan: Plan, dataset: Dataset, fitted: Mapping[Model, list[Estimate]] | None = None) -> Comparison:
    """Fit every family under every formula, unless already `fitted`, or search the formula's terms."""
    if plan.search is not None:
        from icselect.api.search import search_terms

        return search_terms(plan, dataset)
    if not fitted:
        wanted = {model: plan.families_for(dataset.outline(model)) for model in dataset.models.values()}
        limits.MODELS.check(sum(map(len, wanted.values())))
        jobs = [partial(fit_likelihood, likelihood_of(dataset, model), wanted[model]) for model in wanted]
        fitted = dict(zip(wanted, dataset.together(jobs), strict=True))
    models, fits = list(dataset.models.values()), []
    one_family = len({estimate.family.name for model in models for estimate in fitted[model]}) == 1
    for model in models:
        for estimate in fitted[model]:
            family = estimate.family.name
            name = family if len(models) == 1 else model.name if one_family else f"{family} ({model.name})"
            fits.append(Fit.of(name, estimate, dataset, model))
    return comparison(plan, dataset, Candidates.of(in_catalogue_order(fits)))


def in_catalogue_order(fits: list[Fit]) -> list[Fit]:
    """Models from outside the catalogue come last, in the order given."""
    return sorted(fits, key=lambda fit: catalogue.position(fit.family or "", fit.dataset.outcome))


def comparison(plan: Plan, dataset: Dataset, candidates: Candidates) -> Comparison:
    result = Comparison(candidates, plan.aim, plan.call(dataset))
    result.inputs = plan.inputs
    return result
