"""One comparison for each segment, and the same models on the segments' rows together."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING

from icselect.api.run import rank
from icselect.errors import InputError
from icselect.results.pooling import Contest, pooled_section
from icselect.results.provenance import Call, provenance_of
from icselect.results.segments import Segments
from icselect.selection import wording
from icselect.selection.resampling.batches import run_batches

if TYPE_CHECKING:
    from icselect.api.request import Request
    from icselect.data.dataset import Dataset
    from icselect.results.comparison import Comparison
    from icselect.results.fit import Fit

_SEGMENTS_PER_BATCH = 4


def by_segment(request: Request, dataset: Dataset) -> Segments:
    _check_call(request, dataset)
    parts = dataset.segments()
    work = partial(_compare_some, request, list(parts.values()))
    batches = run_batches("Fitting segments", work, len(parts), _SEGMENTS_PER_BATCH)
    found = dict(zip(parts, (result for batch in batches for result in batch), strict=True))
    fitted = {label: result for label, result in found.items() if not isinstance(result, str)}
    if not fitted:
        label, reason = next(iter(found.items()))
        raise InputError(f"No segment could be fitted. In {label!r}, the first of {len(found):,}: {reason}")
    sizes = {label: part.n for label, part in parts.items() if not isinstance(part, InputError)}
    pooled = pooled_section(_contests(request, dataset, fitted, len(parts)), request.aim, len(fitted))
    provenance = provenance_of(Call(request.outcome, request.arguments, dataset))
    result = Segments(found, sizes, dataset.n, pooled, provenance)
    result.inputs = request.inputs
    return result


def _check_call(request: Request, dataset: Dataset) -> None:
    """A fault in the call itself must be raised, and not passed off as each segment's."""
    for model in dataset.models.values():
        request.families_for(model.observations)
    if request.search is not None:
        from icselect.api.search import search_space

        search_space(request, dataset)


def _compare_some(
    request: Request, parts: Sequence[Dataset | InputError], places: range
) -> list[Comparison | str]:
    return [compare_segment(request, parts[place]) for place in places]


def compare_segment(request: Request, part: Dataset | InputError) -> Comparison | str:
    """The segment's comparison, or why it has none. It depends on no other segment."""
    if isinstance(part, InputError):
        return str(part)
    try:
        result = rank(request, part)
    except InputError as error:
        return str(error)
    if result.ranking.leader(request.aim.criterion) is None:
        simplest = result.candidates.fits[int(result.candidates.k.argmin())]
        return f"No candidate could be fitted. {simplest.name}: {wording.sentence(simplest.reason or '')}"
    return result


def _contests(
    request: Request, dataset: Dataset, fitted: Mapping[Hashable, Comparison], segments: int
) -> list[Contest]:
    """Each model is pooled over just the segments in which it could be fitted."""
    separate: dict[str, dict[Hashable, Fit]] = {}
    for label, result in fitted.items():
        for name, fit in _entrants(request, result).items():
            separate.setdefault(name, {})[label] = fit
    pooled: dict[tuple[Hashable, ...], dict[str, Fit]] = {}
    contests = []
    for name, fits in separate.items():
        labels = tuple(fits)
        if len(labels) < 2:
            continue
        if labels not in pooled:
            together = compare_segment(
                request, dataset if len(labels) == segments else dataset.pooled(labels)
            )
            pooled[labels] = {} if isinstance(together, str) else _entrants(request, together)
        contests.append(Contest(name, fits, pooled[labels].get(name)))
    return contests


def _entrants(request: Request, result: Comparison) -> dict[str, Fit]:
    """The fits that did not fail, by name; after a search, the best of each family."""
    candidates = result.candidates
    usable = [
        at for at in result.ranking.order(request.aim.criterion).tolist() if candidates.status[at] != "failed"
    ]
    if request.search is None:
        return {candidates.names[at]: candidates.fits[at] for at in usable}
    subsets = result.analyses["search"].details["subsets"]
    best = {at // subsets: at for at in reversed(usable)}
    return {str(candidates.fits[at].family): candidates.fits[at] for at in best.values()}
