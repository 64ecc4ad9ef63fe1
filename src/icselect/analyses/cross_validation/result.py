"""Cross-validation as users ask for it and read it: the folds, the table, and each row's score."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from icselect import limits
from icselect.analyses.cross_validation import CrossValidationDetails, partitioned
from icselect.analyses.cross_validation import folds as splits
from icselect.analyses.cross_validation.compute import HeldOut, score_folds
from icselect.arguments import require_integer, whole_seed
from icselect.arrays import Floats, Ints
from icselect.data.partitions.rows import needs_memory
from icselect.errors import InputError
from icselect.output import wording
from icselect.output.section import Section, Table
from icselect.ranking import grades
from icselect.ranking.grades import TOLERANCE
from icselect.ranking.tables import SHOWN_LEADERS, SHOWN_WHOLE
from icselect.resampling.candidate_set import CandidateSet
from icselect.resampling.entrants import entrants, resampled_entrants
from icselect.resampling.shares import failures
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
        found, plan = _in_memory(fitted[0].dataset, candidate_set, folds, seed, groups)
    validation = findings.keep(CrossValidation(fits, fitted, candidate_set, found, plan, seed))
    return findings.add(validation.section(candidates, remarks))


class _FoldPlan(NamedTuple):
    folds: int
    unit: str
    words: str


def _in_partitions(
    candidate_set: CandidateSet, folds: int | str | None, seed: int, groups: Any
) -> tuple[HeldOut, _FoldPlan]:
    if groups is not None or isinstance(folds, str):
        raise needs_memory("Leaving out groups or single rows", "Give a number of `folds` alone.")
    count = FOLDS if folds is None else require_integer("folds", folds, least=2)
    _PARTITIONED_FOLDS.check(count)
    return partitioned.score_folds(candidate_set, count, seed), _FoldPlan(
        count, "observation", f"in {count:,} folds"
    )


def _in_memory(
    dataset: Dataset, candidate_set: CandidateSet, folds: int | str | None, seed: int, groups: Any
) -> tuple[HeldOut, _FoldPlan]:
    codes = candidate_set.cluster if groups is None else dataset.groups(groups)[0][candidate_set.origin]
    codes = None if codes is None else np.unique(codes, return_inverse=True)[1]
    unit = "observation" if codes is None else "cluster" if groups is None else "group"
    units = candidate_set.n if codes is None else int(codes.max()) + 1
    count = _fold_count(folds, units, unit)
    singly = codes is None and count == units
    refits = len(candidate_set.weights) if singly else count
    limits.REFITTED_ROWS.check(refits * len(candidate_set.weights), "Use fewer folds.")
    limits.SIMULATIONS.check(refits, "Use fewer folds.")
    if codes is not None:
        split = splits.by_group(candidate_set.weights, codes, count, generator(seed))
    elif singly:
        split = splits.one_by_one(candidate_set.weights)
    else:
        split = splits.at_random(candidate_set.weights, count, generator(seed))
    found = score_folds(candidate_set, split, codes)
    if found.unseen == candidate_set.n:
        raise InputError(
            "No held-out row can be predicted: each has a level that its fold's training rows lack. "
            "Hold out groups other than those of a term in the formula."
        )
    words = f"in {count:,} folds" + ("" if codes is None else f" of whole {unit}s")
    return found, _FoldPlan(count, unit, f"leaving out one {unit} at a time" if count == units else words)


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
    said += f" over {names[rival]}, by {grades.amount(deltas[rival])} in log score"
    if np.isnan(error := columns["se"][rival]):
        return f"{said}."
    noise = ", which is within the noise" if deltas[rival] < 2 * error else ""
    return f"{said} (standard error {grades.amount(error)}){noise}."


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
