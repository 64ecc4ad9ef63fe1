"""From a plan to its result: read the rows, fit every candidate, and rank them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from icselect.api.plan import OWN_KEYWORDS, Plan
from icselect.api.rank import rank
from icselect.api.signature import SharedOptions
from icselect.data.options import not_an_option
from icselect.data.partitions import is_partitioned
from icselect.data.prepare import prepare

if TYPE_CHECKING:
    from icselect.data.outcome import Outcome


def run(outcome: Outcome, formula: Any, data: Any, own: Mapping[str, Any], shared: SharedOptions) -> Any:
    """`own` holds the outcome's own options, which describe its rows."""
    for name in shared.keys() - SharedOptions.__annotations__.keys():
        raise not_an_option(name, outcome.name, SharedOptions.__annotations__)
    plan, vet = Plan.of(outcome, data, shared), None
    if plan.search is not None:
        from icselect.api.search import search_space

        vet = partial(search_space, plan)
    options = {**own, **{name: value for name, value in shared.items() if name not in OWN_KEYWORDS}}
    positive = outcome.support.signed and plan.where is not None and plan.fits_positive_values()
    dataset = prepare(
        outcome,
        formula,
        data,
        read=plan.read,
        where=plan.where,
        vet=vet,
        overlap=True,
        positive=positive,
        **options,
    )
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
