"""Whether an analysis that resamples the rows must make the search again, and how."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from icselect.arrays import Floats
from icselect.data.subsets import Subset
from icselect.fitting import InMemoryLikelihood, by_scale, fit_batch
from icselect.output import wording
from icselect.resampling.coverage import Coverage
from icselect.resampling.entrants import MOST_REFITTED
from icselect.search.fits import SearchedFits
from icselect.search.resampled import Repeated, Repetition
from icselect.search.scores import Scores

if TYPE_CHECKING:
    from icselect.ranking.candidates import Candidates
    from icselect.resampling.candidate_set import CandidateSet

_CELLS = 1 << 17  # problems × (rows + models)


def search_to_repeat(candidates: Candidates, models: Sequence[str] | None) -> SearchedFits | None:
    """None where fitting every ranked model again is the whole search, or where it cannot be repeated."""
    fits = candidates.fits
    if not isinstance(fits, SearchedFits) or _obstacle(fits, models):
        return None
    return None if fits.procedure.method == "all" and len(fits) <= MOST_REFITTED else fits


def _obstacle(fits: SearchedFits, models: Sequence[str] | None) -> str | None:
    if models is not None:
        return "when `models` are named"
    if fits.dataset.request.has_effects:
        return "with random effects"
    return "on a partitioned table" if fits.dataset.sampled else None


def not_repeated(candidates: Candidates, models: Sequence[str] | None) -> list[str]:
    """What to say where a search is neither repeated nor covered by its models."""
    fits = candidates.fits
    if not isinstance(fits, SearchedFits) or (fits.procedure.method == "all" and models is None):
        return []
    if (why := _obstacle(fits, models)) is None:
        return []
    return [f"The search is not repeated {why}, so its choice may look better and steadier than it is."]


def repetition(candidates: Candidates, fits: SearchedFits, units: CandidateSet) -> Repetition:
    """On the rows of `units`, under the criterion that ranks, and then the others that tables show."""
    penalties = [own for own in fits.procedure.penalties if own.criterion in candidates.aim.compared]
    rows = units.groups[0].rows
    return Repetition(fits.procedure, penalties, whole_trials=rows.trials is not None)


def searches(again: Repetition, weights: Floats, window: float = 0.0) -> Iterator[Repeated]:
    """One under each row of (problems, rows) weights."""
    if again.every is None:
        return (again.on(own, window) for own in weights)
    scores = [_scores(again, subset, weights) for subset in again.every]
    by_subset, count = Scores.joined(scores), len(weights)
    return (
        again.on(own, window, by_subset.take(np.arange(problem, count * len(scores), count)))
        for problem, own in enumerate(weights)
    )


def batch_size(again: Repetition) -> int:
    """How many searches to make at once."""
    rows = again.shared.observations
    return (
        1 if again.every is None else max(_CELLS // (len(rows) + len(again.every) * len(again.families)), 1)
    )


def _scores(again: Repetition, subset: Subset, weights: Floats) -> Scores:
    """With a row for each problem."""
    scorer, rows = again.procedure.scorer, again.shared.model(subset).observations
    families, problems = scorer.suited(again.families, rows), np.arange(len(weights))
    scores, coverage = (
        Scores.blank(len(weights), len(families), scorer.measure),
        Coverage.under(rows.designs, weights),
    )
    usable = [own for own, given in zip(families, again.families, strict=True) if not given.unavailable]
    for group in by_scale(usable):
        for estimates in fit_batch(InMemoryLikelihood(rows, weights, len(weights)), group):
            column = families.index(estimates.family)
            scores.enter_batch(problems, column, estimates, scorer.measure)
            scores.k[:, column] = coverage.k(estimates)
    return scores


def repeated(unit: str, unproven: int) -> list[str]:
    said = [f"The whole search is made again in each {unit}, under each criterion."]
    if unproven:
        said.append(f"In {wording.counted(unproven, unit)} it stopped at its budget, with the best so far.")
    return said


def searched_terms(candidates: Candidates) -> Sequence[str]:
    """Those of a search, or else those in which the candidates differ."""
    if isinstance(candidates.fits, SearchedFits):
        return candidates.fits.scorer.subsets.terms
    held = [fit.terms for fit in candidates.fits]
    terms = dict.fromkeys(term for own in held for term in own)
    return [] if all(len(own) == len(terms) for own in held) else list(terms)
