"""One comparison for each segment, and the same models on the segments' rows together."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING

from icselect.api.rank import rank
from icselect.errors import InputError
from icselect.fitting import MOST_STACKED_ROWS, fit_each
from icselect.output import wording
from icselect.output.reading_order import in_reading_order
from icselect.results.provenance import provenance_of
from icselect.results.segments.pooling import Contest, pooled_section
from icselect.results.segments.segments import Segments
from icselect.search.fits import SearchedFits
from icselect.simulation.batches import run_batches

if TYPE_CHECKING:
    from icselect.api.plan import Plan
    from icselect.data.dataset import Dataset
    from icselect.data.model import Model
    from icselect.fitting import Estimate
    from icselect.ranking.fits.fit import Fit
    from icselect.results.comparison import Comparison

_BATCH_SEGMENTS, _BATCH_ROWS = 1024, 1 << 18


def by_segment(plan: Plan, dataset: Dataset) -> Segments:
    _check_call(plan, dataset)
    parts = dataset.segments()
    found: dict[Hashable, Comparison | str] = {
        label: str(part) for label, part in parts.items() if isinstance(part, InputError)
    }
    usable = {label: part for label, part in parts.items() if not isinstance(part, InputError)}
    large = {label: partial(_compare, plan, part) for label, part in usable.items() if part.sampled}
    found.update(zip(large, dataset.together(list(large.values())), strict=True))
    held = {label: part for label, part in usable.items() if label not in large}
    batches = _batches(held, alone=plan.search is not None)
    work = partial(_compare_some, plan, [[usable[label] for label in batch] for batch in batches])
    for batch, results in zip(batches, run_batches("Fitting segments", work, len(batches), 1), strict=True):
        found.update(zip(batch, results, strict=True))
    found = {label: found[label] for label in in_reading_order(list(parts))}
    fitted = {label: result for label, result in found.items() if not isinstance(result, str)}
    if not fitted:
        label, reason = next(iter(found.items()))
        raise InputError(f"No segment could be fitted. In {label!r}, the first of {len(found):,}: {reason}")
    sizes = {label: part.n for label, part in usable.items()}
    rankings = [result.candidates for result in fitted.values()]
    pooled = pooled_section(_contests(plan, dataset, fitted, len(parts)), rankings)
    provenance = provenance_of(plan.call(dataset))
    result = Segments(found, sizes, dataset.n, pooled, provenance)
    result.inputs = plan.inputs
    return result


def _check_call(plan: Plan, dataset: Dataset) -> None:
    """A fault in the call itself must be raised, and not passed off as each segment's."""
    for model in dataset.models.values():
        families = plan.for_rows(dataset).families_for(dataset.outline(model))
    if plan.search is not None:
        from icselect.api.search import search_space

        search_space(plan, dataset.request, dataset.table, len(families))


def _batches(parts: Mapping[Hashable, Dataset], alone: bool) -> list[list[Hashable]]:
    """Small segments go with others of about their size, to be fitted together."""
    batches: list[list[Hashable]] = [[]]
    for label in sorted(parts, key=lambda label: parts[label].rows):
        rows = parts[label].rows
        if alone or rows > MOST_STACKED_ROWS or len(batches[-1]) >= min(_BATCH_SEGMENTS, _BATCH_ROWS // rows):
            batches.append([])
        batches[-1].append(label)
    return [batch for batch in batches if batch]


def _compare_some(plan: Plan, batches: Sequence[list[Dataset]], places: range) -> list[Comparison | str]:
    return compare_segments(plan, [part for place in places for part in batches[place]])


def compare_segments(plan: Plan, parts: Sequence[Dataset]) -> list[Comparison | str]:
    """Each segment's comparison, or why it has none. A batch depends on no other."""
    plans = {
        model: plan.for_rows(part) for part in parts for model in part.models.values() if not plan.search
    }
    problems = [(model.observations, own.families_for(model.observations)) for model, own in plans.items()]
    fitted = dict(zip(plans, fit_each(problems), strict=True))
    return [_compare(plan, part, fitted) for part in parts]


def _compare(
    plan: Plan, part: Dataset, fitted: Mapping[Model, list[Estimate]] | None = None
) -> Comparison | str:
    try:
        result = rank(plan, part, fitted)
    except InputError as error:
        return str(error)
    if result.candidates.ranking.leader(result.candidates.aim.criterion) is None:
        simplest = result.candidates.fits[int(result.candidates.k.argmin())]
        return f"No candidate could be fitted. {simplest.name}: {wording.sentence(simplest.reason or '')}"
    return result


def _contests(
    plan: Plan, dataset: Dataset, fitted: Mapping[Hashable, Comparison], segments: int
) -> list[Contest]:
    """Each model is pooled over just the segments in which it could be fitted."""
    separate: dict[str, dict[Hashable, Fit]] = {}
    for label, result in fitted.items():
        for name, fit in _entrants(result).items():
            separate.setdefault(name, {})[label] = fit
    pooled: dict[tuple[Hashable, ...], dict[str, Fit]] = {}
    contests = []
    for name, fits in separate.items():
        labels = tuple(fits)
        if len(labels) < 2:
            continue
        if labels not in pooled:
            together = _compare(plan, dataset if len(labels) == segments else dataset.pooled(labels))
            pooled[labels] = {} if isinstance(together, str) else _entrants(together)
        contests.append(Contest(name, fits, pooled[labels].get(name)))
    return contests


def _entrants(result: Comparison) -> dict[str, Fit]:
    """The fits that did not fail, by name; after a search, the best of each family."""
    candidates, fits = result.candidates, result.candidates.fits
    usable = [at for at in candidates.order if candidates.status[at] != "failed"]
    if not isinstance(fits, SearchedFits):
        return {candidates.names[at]: fits[at] for at in usable}
    best = {fits.family_of(at): at for at in reversed(usable)}
    return {family: fits[at] for family, at in best.items()}
