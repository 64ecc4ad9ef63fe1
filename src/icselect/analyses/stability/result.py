"""The share of resamples that each model wins, and that each term is chosen in, as sections of the result."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from icselect import limits
from icselect.analyses.stability import StabilityDetails, partitioned
from icselect.analyses.stability.compute import Containment, count_choices
from icselect.analyses.stability.searches import repeat_search
from icselect.analyses.terms import repetition
from icselect.analyses.terms.inclusion import inclusion_section
from icselect.arguments import repetitions, whole_seed
from icselect.data.partitions.rows import needs_memory
from icselect.errors import InputError
from icselect.output import wording
from icselect.output.section import Section
from icselect.ranking.tables import SHOWN_LEADERS, SHOWN_WHOLE
from icselect.resampling.candidate_set import CandidateSet
from icselect.resampling.entrants import resampled_entrants
from icselect.resampling.scoreboard import excess_of
from icselect.resampling.shares import failures, percent, share_columns, share_table
from icselect.search.fits import SearchedFits

if TYPE_CHECKING:
    import pandas as pd

    from icselect.analyses.findings import Findings
    from icselect.ranking.candidates import Candidates
    from icselect.ranking.fits.fit import Fit

NBOOT = 500
_SHOWN_OF_ANY_SUBSET = 5  # where wins are spread so widely, the terms' shares say more


@dataclass(frozen=True)
class _Shares:
    columns: dict[str, list[Any]]  # `model`, a share for each criterion, and `failed`; the leader first
    terms: Mapping[str, tuple[str, ...]]  # by model
    units: CandidateSet
    remarks: Sequence[str]


def stability(
    candidates: Candidates,
    findings: Findings,
    nboot: int = NBOOT,
    seed: Any = 0,
    models: Sequence[str] | None = None,
) -> Section:
    nboot, seed, criteria = repetitions("nboot", nboot), whole_seed(seed), candidates.aim.compared
    if (search := repetition.search_to_repeat(candidates, models)) is None:
        shares = _of_models(candidates, nboot, seed, models)
    else:
        shares = _of_search(candidates, search, nboot, seed)
    columns, names = shares.columns, shares.columns["model"]
    resamples = f"{wording.counted(nboot, 'resample')} of the {_units_in_words(shares.units)}"
    said = [
        f"The share of {resamples} that each model wins. Resampling favours larger models somewhat.",
        *failures(names, columns["failed"], "resample"),
        *shares.remarks,
    ]
    if undecided := nboot - round(nboot * min(sum(columns[criterion.name]) for criterion in criteria)):
        said.append(f"No model has a score in {wording.counted(undecided, 'resample')}, which none wins.")

    won, verdict = columns[candidates.aim.criterion.name], ""
    if sum(failed < nboot for failed in columns["failed"]) > 1:
        rival = 1 + int(np.argmax(won[1:]))
        verdict = f"In {resamples}, {candidates.aim.label} chooses {names[0]} in {percent(won[0])}"
        verdict += f" and {names[rival]} in {percent(won[rival])}." if won[rival] else "."
    if len(names) > SHOWN_WHOLE:  # only the first are shown, so those that win come first
        order = np.argsort(-np.max([columns[own.name] for own in criteria], axis=0), kind="stable")
        columns = {name: [values[at] for at in order] for name, values in columns.items()}
    shown = SHOWN_LEADERS if all(name in candidates for name in names) else _SHOWN_OF_ANY_SUBSET
    table = share_table(columns, criteria, shown=shown if len(names) > SHOWN_WHOLE else None)
    section = findings.add(
        Section("stability", "Stability", said, table, verdict, StabilityDetails(nboot, seed), brief="")
    )
    if terms := repetition.searched_terms(candidates):
        choices = {criterion: Counter[tuple[str, ...]]() for criterion in criteria}
        for criterion, own in choices.items():
            for name, share in zip(columns["model"], columns[criterion.name], strict=True):
                own[shares.terms[name]] += round(share * nboot)
        ranking, remarks = candidates.aim.criterion, repetition.not_repeated(candidates, models)
        findings.add(inclusion_section("inclusion", terms, choices, ranking, nboot, resamples, remarks))
    return section


def inclusion(candidates: Candidates, findings: Findings) -> pd.DataFrame:
    """The bootstrap's shares, and the folds' beside them. With neither at hand, the bootstrap is run."""
    if not {"inclusion", "fold_inclusion"} & findings.keys():
        if not repetition.searched_terms(candidates):
            raise InputError("The models all have the same terms. Give several formulas, or `search`.")
        stability(candidates, findings)
    parts = {"": findings.get("inclusion"), "cv_": findings.get("fold_inclusion")}
    first, *others = (own.frame().add_prefix(prefix) for prefix, own in parts.items() if own is not None)
    return first.join(others)


def _units_in_words(units: CandidateSet) -> str:
    count = None if units.cluster is None else len(np.unique(units.cluster))
    return "observations" if count in (None, len(np.unique(units.origin))) else f"{count:,} clusters"


def _check(candidates: Candidates, units: CandidateSet, nboot: int) -> None:
    limits.REFITTED_ROWS.check(nboot * len(units.weights), "Lower `nboot`.")
    if candidates.aim.criterion.of_estimate is not None and units.cluster is not None:
        raise InputError(
            f"Stability under {candidates.aim.label} is not available with a sampling design. Leave out "
            "`criterion`, which adjusts for the design."
        )


def _of_models(candidates: Candidates, nboot: int, seed: int, models: Sequence[str] | None) -> _Shares:
    fits, remarks = resampled_entrants(candidates, "stability", models)
    fitted = [fit for fit in fits if fit.status != "failed"]
    candidate_set, criteria = CandidateSet.of(fitted, sampled=True), candidates.aim.compared
    if (grouping := candidate_set.resampled_grouping()) is not None:
        candidate_set = candidate_set.in_clusters(grouping.codes)
        remarks.append(f"The clusters are the groups of {grouping.name}, each drawn with all its rows.")
    _check(candidates, candidate_set, nboot)
    excess = excess_of(candidates, candidate_set.names)
    if not fitted[0].dataset.sampled:
        counts = count_choices(candidate_set, criteria, excess, nboot, seed, _containment(candidates, fitted))
    elif candidates.aim.criterion.of_estimate is not None:
        raise needs_memory(f"Stability under {candidates.aim.label}", "Rank by another criterion.")
    elif candidate_set.cluster is not None:
        raise needs_memory("Resampling whole clusters")
    else:
        counts = partitioned.stability(candidate_set, criteria, excess, nboot, seed)
    terms = {fit.name: fit.terms for fit in fits}
    names = [name for name in candidates if name in terms]
    remarks += repetition.not_repeated(candidates, models)
    if len(fitted) < len(names):
        remarks.append("A model that failed on the data themselves counts as failed throughout.")
    return _Shares(
        share_columns(names, candidate_set, criteria, counts, nboot), terms, candidate_set, remarks
    )


def _of_search(candidates: Candidates, search: SearchedFits, nboot: int, seed: int) -> _Shares:
    """A resample may choose a model that is not in the ranking, which then follows those that are."""
    units = CandidateSet.of([candidates.best, *_with_dependent_trials(candidates, search)])
    again = repetition.repetition(candidates, search, units)
    _check(candidates, units, nboot)
    winners = repeat_search(again, units, nboot, seed)

    families, every = search.procedure.scorer.families, search.scorer.subsets.terms
    subsets = {search.names[at]: search.subset_of(at) for at in candidates.order}
    wins = {penalty.criterion: Counter[str]() for penalty in again.penalties}
    for own, counts in zip(wins.values(), winners.counts, strict=True):
        for (subset, family), count in counts.most_common():
            name = search.name_of(subset, families[family])
            own[name], subsets[name] = count, subset
    columns: dict[str, list[Any]] = {
        "model": list(subsets),
        **{own.name: [wins[own][name] / nboot for name in subsets] for own in candidates.aim.compared},
        "failed": [0] * len(subsets),
    }
    terms = {name: tuple(every[term] for term in subset) for name, subset in subsets.items()}
    return _Shares(columns, terms, units, repetition.repeated("resample", winners.unproven))


def _with_dependent_trials(candidates: Candidates, search: SearchedFits) -> list[Fit]:
    """The best model of each family with dependent trials, where it found such dependence."""
    firsts = {
        search.columns[at]: at for at in reversed(candidates.order) if candidates.status[at] != "failed"
    }
    fits = [
        search[at] for column, at in firsts.items() if search.scorer.families[column].kernel.dependent_trials
    ]
    return [fit for fit in fits if fit.estimate.model.kernel.dependent_trials]


def _containment(candidates: Candidates, fits: Sequence[Fit]) -> Containment:
    """Among a search's models. A penalty that is not known before the fit rules nothing out."""
    if not isinstance(candidates.fits, SearchedFits) or candidates.aim.criterion.of_estimate is not None:
        return Containment()
    places = {(fit.family, frozenset(fit.terms)): place for place, fit in enumerate(fits)}
    within: dict[int, list[int]] = {}
    for (family, terms), place in places.items():
        for term in terms:
            if (smaller := places.get((family, terms - {term}))) is not None:
                within.setdefault(smaller, []).append(place)
    picks = {fit.name for fit in candidates.picks()}
    return Containment(within, {place for place, fit in enumerate(fits) if fit.name in picks})
