"""Cross-validation as users ask for it and read it: the folds, the table, and each row's score."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from icselect import limits
from icselect.arguments import whole
from icselect.arrays import Floats, Ints
from icselect.data.partitions.whole import needs_memory
from icselect.errors import InputError
from icselect.output.section import Section, Table
from icselect.results.tables import SHOWN_LEADERS, SHOWN_WHOLE
from icselect.results.uncertainty.stability import failures
from icselect.selection import wording
from icselect.selection.criteria import TOLERANCE
from icselect.selection.resampling import folds as splits
from icselect.selection.resampling.batches import generator
from icselect.selection.resampling.cross_validation import HeldOut, cross_validate
from icselect.selection.resampling.panel import Panel

if TYPE_CHECKING:
    import pandas as pd

    from icselect.results.core import ComparisonCore
    from icselect.results.fit import Fit

FOLDS = 10
_FEW_GROUPS = 100  # by default, each of so many is a fold
_ONE_AT_A_TIME = ("loo", "leave-one-out")
_NAMED = 5  # models whose impossible rows are named in the text; the record has all
_ROWS_RECORDED = 100


def validate(fits: Sequence[Fit], folds: int | str | None, seed: int, groups: Any) -> Validation:
    fitted = [fit for fit in fits if fit.status != "failed"]
    panel = Panel.of(fitted)
    codes = panel.cluster if groups is None else fitted[0].dataset.groups(groups)[0][panel.origin]
    codes = None if codes is None else np.unique(codes, return_inverse=True)[1]
    unit = "observation" if codes is None else "cluster" if groups is None else "group"
    units = panel.n if codes is None else int(codes.max()) + 1
    count = _fold_count(folds, units, unit)
    singly = codes is None and count == units
    refits = len(panel.weights) if singly else count
    limits.REFITTED_ROWS.check(refits * len(panel.weights), "Use fewer folds.")
    limits.SIMULATIONS.check(refits, "Use fewer folds.")

    if codes is not None:
        split = splits.by_group(panel.weights, codes, count, generator(seed))
    else:
        split = (
            splits.one_by_one(panel.weights)
            if singly
            else splits.at_random(panel.weights, count, generator(seed))
        )
    found = cross_validate(panel, split)
    if not len(found.row):
        raise InputError(
            "No held-out row can be predicted: each has a level that its fold's training rows lack. "
            "Hold out groups other than those of a term in the formula."
        )
    scheme = f"in {count:,} folds" + ("" if codes is None else f" of whole {unit}s")
    scheme = f"leaving out one {unit} at a time" if count == units else scheme
    return Validation(fits, fitted, panel, found, codes, scheme, {"folds": count, "unit": unit, "seed": seed})


def _fold_count(folds: int | str | None, units: int, unit: str) -> int:
    if units < 2:
        raise InputError(f"Cross-validation needs at least two {unit}s.")
    if folds is None:
        return units if unit != "observation" and units <= _FEW_GROUPS else min(FOLDS, units)
    if isinstance(folds, str):
        if folds.lower() not in _ONE_AT_A_TIME:
            raise InputError(f'folds must be a number, or "loo" for leave-one-out, not {folds!r}.')
        return units
    count = whole("folds", folds, least=2)
    if count > units and unit == "observation":
        raise InputError(f'{count:,} folds are too many for {units:,} observations. Use folds="loo".')
    return min(count, units)


@dataclass(frozen=True, eq=False)
class Validation:
    fits: Sequence[Fit]
    fitted: Sequence[Fit]  # those in the panel
    panel: Panel
    found: HeldOut
    groups: Ints | None
    scheme: str
    details: dict[str, Any]

    def section(self, result: ComparisonCore, remarks: Sequence[str]) -> Section:
        totals, order = self.found.totals, self._order()
        with np.errstate(invalid="ignore"):  # −∞ is no distance from −∞
            deltas = np.maximum(totals[order[0]] - totals, 0.0)
        errors = self.found.errors(order[0], self.groups)
        absent = [fit.name for fit in self.fits if fit.status == "failed"]
        names = [*(self.panel.names[model] for model in order), *absent]
        figures = {"log_score": totals, "delta": deltas, "se": errors}
        columns: dict[str, Any] = {
            "model": names,
            **{name: np.append(values[order], [np.nan] * len(absent)) for name, values in figures.items()},
            "failed": [*self.found.failed[order].tolist(), *[self.details["folds"]] * len(absent)],
        }
        table = Table(
            columns,
            formats=dict.fromkeys(figures, "z.2f"),
            headings={"log_score": "log score"},
            hidden=() if any(columns["failed"]) else ("failed",),
            shown=SHOWN_LEADERS if len(names) > SHOWN_WHOLE else None,
        )
        impossible = {
            self.panel.names[model]: self._places(self.found.row[rows])
            for model in order
            if (rows := self.found.scores[model] == -np.inf).any()
        }
        said = [
            f"The log-likelihood of held-out observations, {self.scheme}. Larger is better; delta is the "
            "distance behind the best, and se is its standard error.",
            *self._left_out(impossible),
            *failures(names, columns["failed"], "fold"),
            *remarks,
        ]
        labels = self.fitted[0].dataset.labels
        details = self.details | {
            "unseen": self.found.unseen,
            "impossible": {name: labels[at[:_ROWS_RECORDED]].tolist() for name, at in impossible.items()},
        }
        verdict = _verdict(result, columns)
        return Section("cross_validation", "Cross-validation", said, table, verdict, details)

    def pointwise(self) -> pd.DataFrame:
        rows, size = self.panel.origin[self.found.row], self.fitted[0].dataset.rows
        with np.errstate(invalid="ignore"):  # a row that was left out has no weight
            weights = np.bincount(rows, self.found.weight, size)
            means = [np.bincount(rows, own * self.found.weight, size) / weights for own in self.found.scores]
        return _by_row(self.fitted, means)

    def _order(self) -> list[int]:
        """Best first, with ties settled as in the ranking."""
        totals = self.found.totals
        level = np.where(totals >= np.fmax.reduce(totals) - TOLERANCE, np.fmax.reduce(totals), totals)
        return np.lexsort(np.array([[fit.k for fit in self.fitted], -level])).tolist()

    def _places(self, rows: Ints) -> Ints:
        return np.unique(self.panel.origin[rows])

    def _left_out(self, impossible: dict[str, Ints]) -> list[str]:
        dataset = self.fitted[0].dataset

        def described(places: Ints) -> str:
            return dataset.table.describe_rows(dataset.positions[places])

        said = [
            f"The score of {name} is -inf: fitted without {described(places)}, it gives no probability there."
            for name, places in list(impossible.items())[:_NAMED]
        ]
        if len(impossible) > _NAMED:
            said.append(f"So is that of {wording.counted(len(impossible) - _NAMED, 'more model')}.")
        if self.found.unseen:
            said.append(
                f"Left out for all models, as a level was unseen in training: "
                f"{wording.counted(self.found.unseen, 'observation')} "
                f"({described(self._places(self.found.unseen_rows))})."
            )
        return said


def _verdict(result: ComparisonCore, columns: dict[str, Any]) -> str:
    """Sets the best model against the ranking's choice, or where they agree, against the next."""
    names, deltas, chosen = columns["model"], columns["delta"], result.verdict.model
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
    said += f" over {names[rival]}, by {wording.amount(deltas[rival])} in log score"
    if np.isnan(error := columns["se"][rival]):
        return f"{said}."
    noise = ", which is within the noise" if deltas[rival] < 2 * error else ""
    return f"{said} (standard error {wording.amount(error)}){noise}."


def fitted_pointwise(fits: Sequence[Fit]) -> pd.DataFrame:
    """On the rows of the first fit's dataset, to which those of separate calls are matched."""
    fitted = [fit for fit in fits if fit.status != "failed"]
    if any(fit.dataset.sampled for fit in fitted):
        raise needs_memory("pointwise() for every fitted row")
    panel, columns = Panel.of(fitted), []
    for estimate, group in panel:
        values = np.zeros(fitted[0].dataset.rows)
        values[panel.origin] = estimate.pointwise()[group.origin]
        columns.append(values)
    return _by_row(fitted, columns)


def _by_row(fits: Sequence[Fit], columns: Sequence[Floats]) -> pd.DataFrame:
    import pandas as pd

    named = {fit.name: values for fit, values in zip(fits, columns, strict=True)}
    return pd.DataFrame(named, index=pd.Index(fits[0].dataset.labels, name="row", tupleize_cols=False))
