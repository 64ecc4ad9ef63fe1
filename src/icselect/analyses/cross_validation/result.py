"""Cross-validation as users ask for it and read it: the folds, the table, and each row's score."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from icselect import limits
from icselect.analyses.cross_validation import CrossValidationDetails, partitioned
from icselect.analyses.cross_validation import folds as splits
from icselect.analyses.cross_validation.choosing import (
    among_models,
    by_searching,
    choices_of,
    lead_in_words,
    procedures_section,
)
from icselect.analyses.cross_validation.compute import HeldOut, score_folds
from icselect.analyses.terms import repetition
from icselect.analyses.terms.inclusion import inclusion_section
from icselect.arguments import require_integer, whole_seed
from icselect.arrays import Floats, Ints
from icselect.data.partitions.rows import needs_memory
from icselect.data.sampling import Units
from icselect.errors import InputError
from icselect.output import wording
from icselect.output.section import Section, Table
from icselect.ranking.grades import TOLERANCE
from icselect.ranking.tables import SHOWN_LEADERS, SHOWN_WHOLE
from icselect.resampling.candidate_set import CandidateSet
from icselect.resampling.entrants import entrants, resampled_entrants
from icselect.resampling.scoreboard import excess_of
from icselect.resampling.shares import failures
from icselect.search.fits import SearchedFits
from icselect.simulation.batches import generator

if TYPE_CHECKING:
    import pandas as pd

    from icselect.analyses.findings import Findings
    from icselect.data.dataset import Dataset
    from icselect.ranking.candidates import Candidates
    from icselect.ranking.fits.fit import Fit

FOLDS = 10
_PARTITIONED_FOLDS = limits.Limit(100, "folds on a partitioned table")
_FEW_GROUPS = 100  # by default, each of so many is a fold
_ONE_AT_A_TIME = ("loo", "leave-one-out")
_NAMED = 5  # models whose impossible rows are named in the text; the record has all
_ROWS_RECORDED = 100
_FLATTERED = (
    "The search picked these models on all the rows, the held-out ones too, which flatters their scores."
)


def cross_validate(
    candidates: Candidates,
    findings: Findings,
    folds: int | str | None = None,
    seed: Any = 0,
    groups: Any = None,
    models: Sequence[str] | None = None,
) -> Section:
    (fits, remarks), seed = resampled_entrants(candidates, "cross-validation", models), whole_seed(seed)
    fitted = [fit for fit in fits if fit.status != "failed"]
    candidate_set = CandidateSet.of(fitted, sampled=True)
    if fitted[0].dataset.sampled:
        found, plan = _in_partitions(candidate_set, folds, seed, groups)
    else:
        found, plan = _in_memory(candidates, fitted[0].dataset, candidate_set, folds, seed, groups)
    validation = findings.keep(CrossValidation(fits, fitted, candidate_set, found, plan, seed))
    section = validation.section(candidates, remarks)
    if isinstance(candidates.fits, SearchedFits) and candidates.fits.procedure.method != "all":
        section = replace(section, sentences=[*section.sentences, _FLATTERED])
    # After a search the verdict rests on the procedures, which no held-out row has helped to choose.
    further = list(validation.of_procedures(candidates, models))
    judged = any(own.verdict for own in further)
    findings.add(replace(section, verdict="", brief=None) if judged else section)
    for key in ("procedures", "fold_inclusion"):
        findings.discard(key)
    for own in further:
        findings.add(own)
    return section


def procedures(candidates: Candidates, findings: Findings) -> pd.DataFrame:
    """Those of the last cross-validation, which is run if none has been."""
    if "procedures" not in findings:
        if candidates.has_rows and candidates.dataset.sampled:
            raise needs_memory("Cross-validation of the procedures")
        cross_validate(candidates, findings)
    if "procedures" not in findings:
        raise InputError("There is only one fitted model, so no procedure has a choice to make.")
    return findings["procedures"].frame()


class _FoldPlan(NamedTuple):
    folds: int
    unit: str
    words: str
    split: splits.Folds | None = None  # of rows in memory
    groups: Units | None = None


def _in_partitions(
    candidate_set: CandidateSet, folds: int | str | None, seed: int, groups: Any
) -> tuple[HeldOut, _FoldPlan]:
    if groups is not None or isinstance(folds, str):
        raise needs_memory("Leaving out groups or single rows", "Give a number of `folds` alone.")
    if candidate_set.cluster is not None:
        raise needs_memory("Holding out whole clusters")
    count = FOLDS if folds is None else require_integer("folds", folds, least=2)
    _PARTITIONED_FOLDS.check(count)
    return partitioned.score_folds(candidate_set, count, seed), _FoldPlan(
        count, "observation", f"in {count:,} folds"
    )


def _in_memory(
    candidates: Candidates,
    dataset: Dataset,
    candidate_set: CandidateSet,
    folds: int | str | None,
    seed: int,
    groups: Any,
) -> tuple[HeldOut, _FoldPlan]:
    whole = candidate_set.units
    if groups is not None:
        whole = _groups_in_strata(dataset.groups(groups)[0][candidate_set.origin], whole)
    unit = "observation" if whole is None else "group"
    if whole is not None and groups is None:
        unit = "cluster" if "cluster" in dataset.request.options else "sampling unit"
    units = candidate_set.n if whole is None else len(whole.labels)
    count = _fold_count(folds, units, unit)
    singly = whole is None and count == units
    refits = len(candidate_set.weights) if singly else count
    limits.REFITTED_ROWS.check(refits * len(candidate_set.weights), "Use fewer folds.")
    limits.SIMULATIONS.check(refits, "Use fewer folds.")
    if whole is not None:
        split = splits.by_group(candidate_set.weights, whole, count, generator(seed))
    elif singly:
        split = splits.one_by_one(candidate_set.weights)
    else:
        split = splits.at_random(candidate_set.weights, count, generator(seed))
    excess = excess_of(candidates, candidate_set.names)
    found = score_folds(candidate_set, split, whole, candidates.aim.compared, excess)
    if found.by_row is not None and not len(found.by_row.row):
        raise InputError(
            "No held-out row can be predicted: each has a level that its fold's training rows lack. "
            "Hold out groups other than those of a term in the formula."
        )
    words = f"in {count:,} folds" + ("" if whole is None else f" of whole {unit}s")
    words = f"leaving out one {unit} at a time" if count == units else words
    return found, _FoldPlan(count, unit, words, split, whole)


def _groups_in_strata(codes: Ints, design: Units | None) -> Units:
    """The user's groups keep the design's strata if they divide them, but not if they span or repeat them."""
    if design is not None:
        stratum = design.strata[design.codes]
        groups = Units.from_codes(codes, stratum)
        if (groups.strata[groups.codes] == stratum).all() and groups.df > 0:
            return groups
    return Units.from_codes(codes, None)


def _fold_count(folds: int | str | None, units: int, unit: str) -> int:
    if units < 2:
        raise InputError(f"Cross-validation needs at least two {unit}s.")
    if folds is None:
        return units if unit != "observation" and units <= _FEW_GROUPS else min(FOLDS, units)
    if isinstance(folds, str):
        if folds.lower() not in _ONE_AT_A_TIME:
            raise InputError(f'folds must be a number, or "loo" for leave-one-out, not {folds!r}.')
        return units
    count = require_integer("folds", folds, least=2)
    if count > units and unit == "observation":
        raise InputError(f'{count:,} folds are too many for {units:,} observations. Use folds="loo".')
    return min(count, units)


@dataclass(frozen=True, eq=False)
class CrossValidation:
    fits: Sequence[Fit]
    fitted: Sequence[Fit]  # those in the candidate set
    candidate_set: CandidateSet
    found: HeldOut
    plan: _FoldPlan
    seed: int

    def section(self, candidates: Candidates, remarks: Sequence[str]) -> Section:
        totals, order = self.found.totals, self._order()
        with np.errstate(invalid="ignore"):  # −∞ is no distance from −∞
            deltas = np.maximum(totals[order[0]] - totals, 0.0)
        errors = self.found.errors(order[0])
        absent = [fit.name for fit in self.fits if fit.status == "failed"]
        names = [*(self.candidate_set.names[model] for model in order), *absent]
        figures = {"log_score": totals, "delta": deltas, "se": errors}
        columns: dict[str, Any] = {
            "model": names,
            **{name: np.append(values[order], [np.nan] * len(absent)) for name, values in figures.items()},
            "failed": [*self.found.failed[order].tolist(), *[self.plan.folds] * len(absent)],
        }
        table = Table(
            columns,
            formats=dict.fromkeys(figures, "z.2f"),
            headings={"log_score": "log score"},
            hidden=() if any(columns["failed"]) else ("failed",),
            shown=SHOWN_LEADERS if len(names) > SHOWN_WHOLE else None,
        )
        impossible = self._impossible(order)
        said = [
            f"The log-likelihood of held-out observations, {self.plan.words}. Larger is better; delta is the "
            "distance behind the best, and se is its standard error.",
            *self._of_effects(),
            *self._left_out(impossible),
            *failures(names, columns["failed"], "fold"),
            *remarks,
        ]
        labels = self.fitted[0].dataset.labels
        recorded = {name: labels[at[:_ROWS_RECORDED]].tolist() for name, at in impossible.items()}
        details = CrossValidationDetails(
            self.plan.folds, self.plan.unit, self.seed, self.found.unseen, recorded
        )
        verdict = _verdict(candidates, columns)
        return Section(
            "cross_validation", "Cross-validation", said, table, verdict, details, _brief(candidates, columns)
        )

    def of_procedures(self, candidates: Candidates, models: Sequence[str] | None) -> Iterator[Section]:
        """The procedures' scores and the terms that they choose, where there is a choice to make."""
        by_row, split = self.found.by_row, self.plan.split
        search = repetition.search_to_repeat(candidates, models)
        if by_row is None or split is None or (search is None and len(self.fitted) == 1):
            return
        if search is None:
            chosen = among_models(candidates, self.fitted, by_row)
            remarks = repetition.not_repeated(candidates, models)
        else:
            again = repetition.repetition(candidates, search, self.candidate_set)
            chosen = by_searching(candidates, again, split, self.candidate_set.weights, by_row)
            remarks = repetition.repeated("fold", sum(not fold.proven for fold in chosen))
        in_verdict = isinstance(candidates.fits, SearchedFits) and models is None
        yield procedures_section(candidates, chosen, by_row, self.plan.groups, remarks, in_verdict)
        if terms := repetition.searched_terms(candidates):
            choices, count = choices_of(candidates, chosen), len(chosen)
            words, remarks = wording.counted(count, "fold"), repetition.not_repeated(candidates, models)
            ranking = candidates.aim.criterion
            shares = inclusion_section("fold_inclusion", terms, choices, ranking, count, words, remarks)
            yield replace(shares, title="Inclusion in the folds")

    def pointwise(self) -> pd.DataFrame:
        if (by_row := self.found.by_row) is None:
            raise needs_memory("Each row's score")
        rows, size = self.candidate_set.origin[by_row.row], self.fitted[0].dataset.rows
        with np.errstate(invalid="ignore"):  # a row that was left out has no weight
            weights = np.bincount(rows, by_row.weight, size)
            means = [np.bincount(rows, own * by_row.weight, size) / weights for own in by_row.scores]
        return _by_row(self.fitted, means)

    def _order(self) -> list[int]:
        """Best first, with ties settled as in the ranking."""
        totals = self.found.totals
        level = np.where(totals >= np.fmax.reduce(totals) - TOLERANCE, np.fmax.reduce(totals), totals)
        return np.lexsort(np.array([[fit.k for fit in self.fitted], -level])).tolist()

    def _places(self, rows: Ints) -> Ints:
        return np.unique(self.candidate_set.origin[rows])

    def _impossible(self, order: Sequence[int]) -> dict[str, Ints]:
        """By model, the places of the held-out rows to which it gives no probability, if known."""
        if (by_row := self.found.by_row) is None:
            return {}
        return {
            self.candidate_set.names[model]: self._places(by_row.row[rows])
            for model in order
            if (rows := by_row.scores[model] == -np.inf).any()
        }

    def _of_effects(self) -> list[str]:
        if not self.candidate_set.has_effects:
            return []
        if self.plan.groups is not None:
            return [
                "Under random effects, the held-out rows of a group are scored together, as one new group."
            ]
        return [
            "Under random effects, a row is scored given the rest of its group. `groups` holds groups out."
        ]

    def _left_out(self, impossible: dict[str, Ints]) -> list[str]:
        dataset, by_row = self.fitted[0].dataset, self.found.by_row

        def described(places: Ints) -> str:
            return dataset.table.describe_rows(dataset.positions[places])

        said = [
            f"The score of {name} is -inf: fitted without {described(places)}, it gives no probability there."
            for name, places in list(impossible.items())[:_NAMED]
        ]
        if len(impossible) > _NAMED:
            said.append(f"So is that of {wording.counted(len(impossible) - _NAMED, 'more model')}.")
        names = [self.candidate_set.names[model] for model in np.flatnonzero(self.found.totals == -np.inf)]
        if names and not impossible:
            said.append(
                f"A held-out row has no probability under {wording.listed(names)}, whose score is -inf."
            )
        if self.found.unseen:
            unseen = wording.counted(self.found.unseen, "observation")
            if by_row is not None:
                unseen += f" ({described(self._places(by_row.unseen_rows))})"
            said.append(f"Left out for all models, as a level was unseen in training: {unseen}.")
        return said


def _brief(candidates: Candidates, columns: dict[str, Any]) -> str | None:
    names, chosen = columns["model"], candidates.verdict.model
    if chosen not in names or np.isnan(delta := columns["delta"][names.index(chosen)]):
        return None
    return f"Cross-validation favours {names[0]}." if delta > TOLERANCE else "Cross-validation agrees."


def _verdict(candidates: Candidates, columns: dict[str, Any]) -> str:
    """Sets the best model against the ranking's choice, or where they agree, against the next."""
    names, deltas, chosen = columns["model"], columns["delta"], candidates.verdict.model
    behind = [place for place, delta in enumerate(deltas) if delta > TOLERANCE]
    if not np.isfinite(columns["log_score"][0]) or chosen not in names:
        return ""
    own = names.index(chosen)
    if np.isnan(deltas[own]):
        return f"Cross-validation gives {chosen} no score, since it could not be fitted in every fold."
    if not behind:
        return ""
    rival = own if own in behind else behind[0]
    said = (
        f"Cross-validation favours {names[0]}" if own in behind else f"Cross-validation also favours {chosen}"
    )
    if np.isinf(deltas[rival]):
        return f"{said}; {names[rival]} gives a held-out row no probability."
    return f"{said} over {names[rival]}, {lead_in_words(deltas[rival], columns['se'][rival])}."


def pointwise(
    candidates: Candidates, findings: Findings, held_out: bool, models: Sequence[str] | None
) -> pd.DataFrame:
    fits = entrants(candidates, "pointwise log-likelihoods", models)[0]
    if not held_out:
        frame = _fitted_pointwise(fits)
    elif validation := findings.latest(CrossValidation):
        frame = validation.pointwise()
    else:
        raise InputError("There are no held-out scores yet: call cross_validate() first.")
    wanted = set(frame.columns) if models is None else {fit.name for fit in fits}
    return frame.reindex(columns=[name for name in candidates if name in wanted])


def _fitted_pointwise(fits: Sequence[Fit]) -> pd.DataFrame:
    """On the rows of the first fit's dataset, to which those of separate calls are matched."""
    fitted = [fit for fit in fits if fit.status != "failed"]
    if any(fit.dataset.sampled for fit in fitted):
        raise needs_memory("pointwise() for every fitted row")
    candidate_set, columns = CandidateSet.of(fitted), []
    for estimate, group in candidate_set:
        values = np.zeros(fitted[0].dataset.rows)
        values[candidate_set.origin] = estimate.pointwise()[group.origin]
        columns.append(values)
    return _by_row(fitted, columns)


def _by_row(fits: Sequence[Fit], columns: Sequence[Floats]) -> pd.DataFrame:
    import pandas as pd

    named = {fit.name: values for fit, values in zip(fits, columns, strict=True)}
    return pd.DataFrame(named, index=pd.Index(fits[0].dataset.labels, name="row", tupleize_cols=False))
