"""Whether an analysis that resamples the rows must make the search again, and how."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from icselect.output import wording
from icselect.resampling.entrants import MOST_REFITTED
from icselect.search.fits import SearchedFits
from icselect.search.resampled import Repetition

if TYPE_CHECKING:
    from icselect.ranking.candidates import Candidates
    from icselect.resampling.candidate_set import CandidateSet


def search_to_repeat(candidates: Candidates, models: Sequence[str] | None) -> SearchedFits | None:
    """None where fitting every ranked model again is the whole search, or where it cannot be repeated."""
    fits = candidates.fits
    if not isinstance(fits, SearchedFits) or models is not None or fits.dataset.sampled:
        return None
    return None if fits.procedure.method == "all" and len(fits) <= MOST_REFITTED else fits


def not_repeated(candidates: Candidates, models: Sequence[str] | None) -> list[str]:
    """What to say where a search is neither repeated nor covered by its models."""
    fits = candidates.fits
    if not isinstance(fits, SearchedFits) or (fits.procedure.method == "all" and models is None):
        return []
    why = "on a partitioned table" if models is None else "when `models` are named"
    return [f"The search is not repeated {why}, so its choice may look better and steadier than it is."]


def repetition(candidates: Candidates, fits: SearchedFits, units: CandidateSet) -> Repetition:
    """On the rows of `units`, under the criterion that ranks, and then the others that tables show."""
    penalties = [own for own in fits.procedure.penalties if own.criterion in candidates.aim.compared]
    rows = units.groups[0].rows
    return Repetition(
        fits.procedure, penalties, whole_trials=rows.support.of_trials and rows.size is not None
    )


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
