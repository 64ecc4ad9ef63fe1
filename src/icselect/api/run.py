"""From a plan to its result: read the rows, fit every candidate, and rank them."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from icselect.api.plan import Plan
from icselect.api.rank import rank
from icselect.data.partitions import is_partitioned
from icselect.data.prepare import prepare

if TYPE_CHECKING:
    from icselect.data.observations import Outcome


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
