"""Fit a plan's candidates to one dataset, and rank them."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING

from icselect import limits
from icselect.api.plan import Plan
from icselect.families import catalogue
from icselect.fitting import fit_likelihood, likelihood_of
from icselect.ranking.adjustment.calibration import calibrated
from icselect.ranking.fits.fit import Fit
from icselect.results.comparison import Comparison

if TYPE_CHECKING:
    from icselect.data.dataset import Dataset
    from icselect.data.model import Model
    from icselect.fitting import Estimate


def rank(plan: Plan, dataset: Dataset, fitted: Mapping[Model, list[Estimate]] | None = None) -> Comparison:
    """Fit every family under every formula, unless already `fitted`, or search the formula's terms."""
    plan = plan.for_rows(dataset)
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
    return plan.comparison(dataset, calibrated(in_catalogue_order(fits), plan.aim, plan.errors))


def in_catalogue_order(fits: list[Fit]) -> list[Fit]:
    """Models from outside the catalogue come last, in the order given."""
    return sorted(fits, key=lambda fit: catalogue.position(fit.estimate.family))
