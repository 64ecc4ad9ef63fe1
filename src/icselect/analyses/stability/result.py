"""The share of resamples that each model wins, as a section of the result."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from icselect import limits
from icselect.analyses.stability import StabilityDetails, partitioned
from icselect.analyses.stability.compute import Containment, stability
from icselect.arguments import repetitions, whole_seed
from icselect.data.partitions.rows import needs_memory
from icselect.output import wording
from icselect.output.section import Section
from icselect.ranking.tables import SHOWN_LEADERS, SHOWN_WHOLE
from icselect.resampling.candidate_set import CandidateSet
from icselect.resampling.entrants import resampled_entrants
from icselect.resampling.shares import failures, percent, share_columns, share_table
from icselect.search.fits import SearchedFits

if TYPE_CHECKING:
    from icselect.ranking.candidates import Candidates
    from icselect.ranking.fits.fit import Fit


def stability_section(
    candidates: Candidates, nboot: int = 500, seed: Any = 0, models: Sequence[str] | None = None
) -> Section:
    nboot, seed = repetitions("nboot", nboot), whole_seed(seed)
    fits, remarks = resampled_entrants(candidates, "stability", models)
    fitted = [fit for fit in fits if fit.status != "failed"]
    candidate_set, sampled = CandidateSet.of(fitted, sampled=True), fitted[0].dataset.sampled
    if sampled and candidates.aim.criterion.needs_rows:
        raise needs_memory(f"Stability under {candidates.aim.label}", "Rank by another criterion.")
    limits.REFITTED_ROWS.check(nboot * len(candidate_set.weights), "Lower `nboot`.")
    criteria = candidates.aim.compared
    if sampled:
        choice_counts = partitioned.stability(candidate_set, criteria, nboot, seed)
    else:
        choice_counts = stability(candidate_set, criteria, nboot, seed, _containment(candidates, fitted))
    taking_part = {fit.name for fit in fits}
    names = [name for name in candidates if name in taking_part]
    columns = share_columns(names, candidate_set, criteria, choice_counts, nboot)

    units = (
        "observations"
        if candidate_set.cluster is None
        else f"{len(np.unique(candidate_set.cluster)):,} clusters"
    )
    resamples = f"{wording.counted(nboot, 'resample')} of the {units}"
    said = [
        f"The share of {resamples} that each model wins. Resampling favours larger models somewhat.",
        *failures(names, columns["failed"], "resample"),
        *remarks,
    ]
    if len(candidate_set.names) < len(names):
        said.append("A model that failed on the data themselves counts as failed throughout.")
    if undecided := nboot - int(choice_counts.wins.sum(axis=1).min()):
        said.append(f"No model has a score in {wording.counted(undecided, 'resample')}, which none wins.")

    shares = columns[candidates.aim.criterion.name]
    verdict = ""
    if len(candidate_set.names) > 1:
        rival = 1 + int(np.argmax(shares[1:]))
        verdict = f"In {resamples}, {candidates.aim.label} chooses {names[0]} in {percent(shares[0])}"
        verdict += f" and {names[rival]} in {percent(shares[rival])}." if shares[rival] else "."
    if len(names) > SHOWN_WHOLE:  # only the first are shown, so those that win come first
        order = np.argsort(
            -np.max([columns[criterion.name] for criterion in criteria], axis=0), kind="stable"
        )
        columns = {name: [values[at] for at in order] for name, values in columns.items()}
    table = share_table(columns, criteria, shown=SHOWN_LEADERS if len(names) > SHOWN_WHOLE else None)
    return Section("stability", "Stability", said, table, verdict, StabilityDetails(nboot, seed), brief="")


def _containment(candidates: Candidates, fits: Sequence[Fit]) -> Containment:
    """Among a search's models. A penalty that is not known before the fit rules nothing out."""
    if not isinstance(candidates.fits, SearchedFits) or candidates.aim.criterion.needs_rows:
        return Containment()
    places = {(fit.family, frozenset(fit.terms)): place for place, fit in enumerate(fits)}
    within: dict[int, list[int]] = {}
    for (family, terms), place in places.items():
        for term in terms:
            if (smaller := places.get((family, terms - {term}))) is not None:
                within.setdefault(smaller, []).append(place)
    picks = {fit.name for fit in candidates.picks()}
    return Containment(within, {place for place, fit in enumerate(fits) if fit.name in picks})
