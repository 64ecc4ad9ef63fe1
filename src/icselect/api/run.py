"""From a request to its result: read the rows, fit every candidate, and rank them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from icselect import limits
from icselect.api.request import Request
from icselect.data.prepare import prepare
from icselect.families import catalogue
from icselect.fitting.fit import fit
from icselect.results.candidates import Candidates
from icselect.results.comparison import Comparison
from icselect.results.fit import Fit
from icselect.results.provenance import Call

if TYPE_CHECKING:
    from icselect.data.dataset import Dataset
    from icselect.data.observations import Outcome


def run(outcome: Outcome, formula: Any, data: Any, **options: Any) -> Any:
    request, row_options = Request.of(outcome, data, options)
    dataset = prepare(outcome, formula, data, **row_options)
    if request.by is None:
        return rank(request, dataset)
    from icselect.api.segments import by_segment

    return by_segment(request, dataset)


def rank(request: Request, dataset: Dataset) -> Comparison:
    """Fit every family under every formula, or search the formula's terms."""
    if request.search is not None:
        from icselect.api.search import search_terms

        return search_terms(request, dataset)
    plans = [(model, request.families_for(model.observations)) for model in dataset.models.values()]
    limits.MODELS.check(sum(len(families) for _, families in plans))
    one_family = len({family.name for _, families in plans for family in families}) == 1
    fits = []
    for model, families in plans:
        for estimate in fit(model.observations, families):
            family = estimate.family.name
            name = family if len(plans) == 1 else model.name if one_family else f"{family} ({model.name})"
            fits.append(Fit.of(name, estimate, dataset, model))
    return comparison(request, dataset, Candidates.of(in_catalogue_order(fits)))


def in_catalogue_order(fits: list[Fit]) -> list[Fit]:
    """Models from outside the catalogue come last, in the order given."""
    return sorted(fits, key=lambda fit: catalogue.position(fit.family or "", fit.dataset.outcome))


def comparison(request: Request, dataset: Dataset, candidates: Candidates) -> Comparison:
    call = Call(request.outcome, request.arguments, dataset)
    result = Comparison(candidates, request.aim, call)
    result.inputs = request.inputs
    return result
