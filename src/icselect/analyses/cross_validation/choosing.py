"""Cross-validation of the ways to choose: each fold chooses, or averages, on its own training rows.

A model that was chosen on all the rows has seen the held-out ones, so its own score flatters it. These do not
(Stone 1974).
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import logsumexp

from icselect.analyses.averaging.weights import WITHIN
from icselect.analyses.cross_validation.compute import RowScores, summed
from icselect.analyses.cross_validation.folds import Folds
from icselect.analyses.terms.repetition import batch_size, searches
from icselect.arrays import Floats, Ints
from icselect.data.sampling import Units
from icselect.output.section import Section, Table
from icselect.ranking import criteria, grades
from icselect.resampling.held_out import held_out
from icselect.resampling.scoreboard import NOBODY
from icselect.search.best.models import Models
from icselect.simulation.batches import run_batches

if TYPE_CHECKING:
    from icselect.ranking.candidates import Candidates
    from icselect.ranking.criteria import Criterion
    from icselect.ranking.fits.fit import Fit
    from icselect.search.resampled import Repeated, Repetition

AVERAGE = "average"
_SAME_FIT = 1e-6  # in the deviance; such models are one distribution, and count once


@dataclass(frozen=True, eq=False)
class Chosen:
    """What the procedures made of one fold."""

    scores: Floats  # (criteria + 1, the fold's scored entries): each criterion's choice, and then the average
    terms: Sequence[tuple[str, ...] | None]  # of each criterion's choice, if it made one
    proven: bool = True


def among_models(candidates: Candidates, fits: Sequence[Fit], by_row: RowScores) -> list[Chosen]:
    """Where every candidate has been fitted to every fold."""
    training, ranking = by_row.training, candidates.aim.compared.index(candidates.aim.criterion)
    folds = []
    for fold, choices in enumerate(training.choices.T):
        own = by_row.scores[:, by_row.entries(fold)]
        chosen = [own[model] if model != NOBODY else np.full(own.shape[1], np.nan) for model in choices]
        weights = _weights(candidates, training.scores[ranking, :, fold], -2 * training.loglik[:, fold])
        terms = [fits[model].terms if model != NOBODY else None for model in choices]
        folds.append(Chosen(np.array([*chosen, _mixture(own, weights)]), terms))
    return folds


def by_searching(
    candidates: Candidates, again: Repetition, folds: Folds, weights: Floats, by_row: RowScores
) -> list[Chosen]:
    window = again.procedure.window if again.procedure.method == "best" else WITHIN
    work = partial(_search_folds, candidates, again, folds, weights, by_row, min(window, WITHIN))
    return list(chain(*run_batches("Repeating the search", work, len(folds), batch_size(again))))


def _search_folds(
    candidates: Candidates,
    again: Repetition,
    folds: Folds,
    weights: Floats,
    by_row: RowScores,
    window: float,
    numbers: range,
) -> list[Chosen]:
    found = searches(again, folds.among(numbers).training(weights), window * _inflation(candidates))
    rows = [by_row.row[by_row.entries(fold)] for fold in numbers]
    return [_chosen(candidates, *pair) for pair in zip(found, rows, strict=True)]


def _chosen(candidates: Candidates, found: Repeated, rows: Ints) -> Chosen:
    names = found.scorer.subsets.terms
    by_criterion = {choice.penalty.criterion: choice.models for choice in found.choices}
    leaders = [by_criterion[criterion].take(slice(1)) for criterion in candidates.aim.compared]
    plausible = found.choices[0]
    scores = _held_out(found, Models.joined([plausible.models, *leaders]), rows)
    places = iter(scores[len(plausible.models) :])
    chosen = [next(places) if len(leader) else np.full(len(rows), np.nan) for leader in leaders]
    shares = _weights(candidates, plausible.scores, plausible.models.deviance)
    terms = [tuple(names[term] for term in own.subsets[0]) if len(own) else None for own in leaders]
    return Chosen(np.array([*chosen, _mixture(scores[: len(shares)], shares)]), terms, found.proven)


def _held_out(found: Repeated, models: Models, rows: Ints) -> Floats:
    scores = np.full((len(models), len(rows)), np.nan)
    for family in np.unique(models.family).tolist():
        own = np.flatnonzero(models.family == family)
        batches = found.scorer.estimates(models.take(own).subsets, found.scorer.families[family], rows)
        for places, estimates, unseen in batches:
            scores[own[places]] = held_out(estimates, unseen)
    return scores


def _inflation(candidates: Candidates) -> float:
    """The folds' adjusted distances are scaled down as the data's own margin was."""
    return 1.0 if candidates.adjustment is None else candidates.adjustment.inflation


def _weights(candidates: Candidates, scores: Floats, deviance: Floats) -> Floats:
    """As in `predict`: the models near the leader, each distribution once."""
    behind = (scores - np.fmin.reduce(scores, initial=np.inf)) / _inflation(candidates)
    near = np.flatnonzero(behind <= WITHIN + grades.TOLERANCE)
    near = near[np.argsort(deviance[near])]
    distribution = np.cumsum(np.diff(deviance[near], prepend=-np.inf) > _SAME_FIT)
    order = np.lexsort((behind[near], distribution))
    kept = near[order[np.unique(distribution[order], return_index=True)[1]]]
    weights = np.zeros(len(scores))
    weights[kept] = criteria.weights(behind[kept]) if len(kept) else 0.0
    return weights


def _mixture(scores: Floats, weights: Floats) -> Floats:
    """The log of the weighted mean of the models' (models, rows) probabilities or densities."""
    if not (used := weights > 0).any():
        return np.full(scores.shape[1], np.nan)
    return np.asarray(logsumexp(scores[used] + np.log(weights[used, None]), axis=0))


def choices_of(candidates: Candidates, folds: Sequence[Chosen]) -> dict[Criterion, Counter[tuple[str, ...]]]:
    return {
        criterion: Counter(terms for fold in folds if (terms := fold.terms[place]) is not None)
        for place, criterion in enumerate(candidates.aim.compared)
    }


def procedures_section(
    candidates: Candidates,
    folds: Sequence[Chosen],
    by_row: RowScores,
    groups: Units | None,
    remarks: Sequence[str],
    in_verdict: bool,
) -> Section:
    totals, errors = summed(np.hstack([fold.scores for fold in folds]), by_row, groups)
    names = [*(f"choose by {criterion.label}" for criterion in candidates.aim.compared), AVERAGE]
    level = np.where(totals >= np.fmax.reduce(totals) - grades.TOLERANCE, np.fmax.reduce(totals), totals)
    order = np.argsort(-level, kind="stable")
    with np.errstate(invalid="ignore"):  # −∞ is no distance from −∞
        figures = {"log_score": totals, "delta": level[order[0]] - level, "se": errors(int(order[0]))}
    columns = {"procedure": [names[at] for at in order], **{key: own[order] for key, own in figures.items()}}
    table = Table(columns, formats=dict.fromkeys(figures, "z.2f"), headings={"log_score": "log score"})
    said = [
        "Each fold chooses a model, or averages the plausible ones by their "
        f"{candidates.aim.label} weights, on its training rows alone. So these scores show which way of "
        "choosing predicts best on these data.",
        *remarks,
    ]
    verdict = (
        _verdict([names[at] for at in order], figures["delta"][order], figures["se"][order])
        if in_verdict
        else ""
    )
    behind = figures["delta"] > grades.TOLERANCE
    clear = bool(np.all(~(figures["delta"] < 2 * figures["se"])[behind]))
    brief = f"Cross-validation {'favours' if clear else 'leans to'} {_spoken(names[order[0]])}."
    return Section("procedures", "Cross-validation of the procedures", said, table, verdict, brief=brief)


def _spoken(name: str) -> str:
    return "averaging" if name == AVERAGE else name.replace("choose", "choosing")


def _verdict(names: Sequence[str], deltas: Floats, errors: Floats) -> str:
    spoken = list(map(_spoken, names))
    rival = next((place for place, delta in enumerate(deltas) if delta > grades.TOLERANCE), None)
    if rival is None:
        return ""
    said = f"In cross-validation, {spoken[0]} predicts better than {spoken[rival]}"
    if np.isinf(deltas[rival]):
        return f"{said}, which gives a held-out row no probability."
    return f"{said}, {lead_in_words(deltas[rival], errors[rival])}."


def lead_in_words(delta: float, error: float) -> str:
    said = f"by {grades.amount(delta)} in log score"
    if np.isnan(error):
        return said
    noise = ", which is within the noise" if delta < 2 * error else ""
    return f"{said} (standard error {grades.amount(error)}){noise}"
