"""Score each model on later rows."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from icselect import limits
from icselect.analyses.averaging.weights import leading
from icselect.analyses.classes import Classes
from icselect.analyses.relativities.premium import premium_of
from icselect.analyses.validation import ANALYSIS
from icselect.analyses.validation.lift import gini, lift_section
from icselect.analyses.validation.rates import rates_of
from icselect.analyses.validation.recorded import Recorded, claims_in, exposure_of
from icselect.arrays import Floats, Ints
from icselect.data.later_rows import later_responses, under_model
from icselect.data.observations import Observations
from icselect.data.rows.reading import is_list_of_columns, read_groups
from icselect.data.rows.responses import Responses
from icselect.data.sampling import Units
from icselect.data.table import DataTable, Factor
from icselect.errors import InputError
from icselect.fitting import MixedEstimate, row_by_row
from icselect.output.section import Section, Table
from icselect.output.wording import counted
from icselect.progress import track

if TYPE_CHECKING:
    import pandas as pd

    from icselect.analyses.findings import Findings
    from icselect.ranking.candidates import Candidates
    from icselect.ranking.fits.fit import Fit

_AFTER_SEARCH = 20  # models
_SHOWN = 40
_MOST_VALUES = 100  # of a number, for each to be a class of its own
_MOST_CENSORED = 0.05  # the share of the rows past which there is no Gini index and no lift
_FORMATS = {"log_score": ",.2f", "ratio": ".3f", "gini": ".3f", "se": ".3f"}


@dataclass(frozen=True, eq=False)
class Scored:
    """By row, with its weight."""

    log_score: Floats
    actual: Floats
    expected: Floats
    exposure: Floats
    rates: Floats  # that sort the rows
    sample: Observations  # for the weights and the sampling design
    completed: int

    @property
    def is_seen(self) -> bool:
        """Censored rows count at the model's own mean, and many of them would make any model sort well."""
        upper = self.sample.upper
        if upper is None:
            return True
        return bool(min(self.completed, np.isinf(upper).sum()) <= _MOST_CENSORED * len(upper))

    @np.errstate(all="ignore")
    def error_of_total(self, values: Floats, rows: slice | Ints = slice(None)) -> float:
        """Of values that hold their weights, and whose total is expected to be 0. NaN with too few units."""
        if self.sample.cluster is None:
            return float(np.sqrt(np.sum(values**2 / self.sample.row_weights[rows])))
        units = Units.of(self.sample.take(rows))
        return float(np.sqrt(units.sums(values[None]).covariance()[0, 0])) if units.df > 0 else np.nan

    @np.errstate(all="ignore")
    def totals(self, rows: slice | Ints = slice(None)) -> dict[str, float]:
        actual, expected = self.actual[rows], self.expected[rows]
        # A total of values of both signs can be near 0, so a ratio to it says nothing.
        base = expected.sum() if self.actual[rows].min() >= 0 else np.nan
        return {
            "log_score": self.log_score[rows].sum(),
            "actual": actual.sum(),
            "expected": expected.sum(),
            "ratio": actual.sum() / base,
            "se": self.error_of_total(actual - expected, rows) / np.abs(base),
            "gini": gini(actual, self.rates[rows], self.exposure[rows]) if self.is_seen else np.nan,
        }


def validate(
    candidates: Candidates,
    findings: Findings,
    data: Any,
    by: Any = None,
    models: str | Iterable[str] | None = None,
) -> pd.DataFrame:
    """See `Comparison.validate`."""
    names = leading(candidates, _AFTER_SEARCH) if models is None else candidates.named(models)
    fits = [fit.with_rows("validate") for fit in map(candidates.__getitem__, names) if fit.status != "failed"]
    if not fits:
        raise InputError("`models` names no model that could be fitted.")
    read = {dataset: later_responses(dataset, data) for dataset in dict.fromkeys(fit.dataset for fit in fits)}
    first = read[fits[0].dataset].rows
    if any(not np.array_equal(own.rows.positions, first.positions) for own in read.values()):
        raise InputError("The models would be scored on different rows. Remove those with a missing value.")
    scored = {}
    with track("Validating", total=len(fits)) as advance:
        for fit in fits:
            scored[fit.name] = _scored(fit, read[fit.dataset])
            advance(1)
    name, leader = fits[0].name, scored[fits[0].name]
    classes = None if by is None else classes_by(by, first.table, first.positions)
    premium = premium_of(candidates).fit if models is None else None
    if premium is not None:
        rows = under_model(read[premium.dataset], premium.model)
        name, expected = "the balanced predictions", claims_in(rows) * Recorded.of(premium, rows).expected
        rates = rates_of(premium, read[premium.dataset], rows, expected)
        leader = replace(leader, expected=expected, rates=rates)
    sections = [
        _overall(scored, first.size, first.tally.notes()),
        None if classes is None else _by_class(scored, *classes),
        None if premium is None else _of_premium(leader, classes),
        lift_section(name, leader.actual, leader.rates, leader.exposure, leader.expected)
        if leader.is_seen
        else None,
    ]
    for key in ANALYSIS.sections:
        findings.discard(key)
    for section in filter(None, sections):
        findings.add(section)
    return findings["validation" if by is None else "validation_by"].frame()


def classes_by(by: Any, table: DataTable, positions: Ints) -> tuple[str, Classes]:
    """From a column, several together, or an array. A number with very many values is cut into ten bands."""
    names: Sequence[str] = [by] if isinstance(by, str) else by if is_list_of_columns(by, table) else []
    column = table.column(names[0]) if len(names) == 1 else None
    if column is not None and not isinstance(column, Factor) and len(np.unique(column)) > _MOST_VALUES:
        return names[0], Classes.of(column[positions])
    classes = Classes.of(read_groups("by", by, table).take(positions))
    limits.VALIDATION_CLASSES.check(len(classes.labels))
    labels = tuple(", ".join(map(str, own)) if isinstance(own, tuple) else own for own in classes.labels)
    return ", ".join(names) or "level", Classes(classes.codes, labels)


def _scored(fit: Fit, responses: Responses) -> Scored:
    rows = fit.within_reach(under_model(responses, fit.model))
    recorded, claims = Recorded.of(fit, rows), claims_in(rows)
    actual, expected = recorded.as_given(responses.amounts)
    if fit.model.transform is not None:
        actual = responses.given.y
    log_score = rows.row_weights * _log_scores(fit, rows)
    actual, expected, sample = claims * actual, claims * expected, responses.observations
    rates = rates_of(fit, responses, rows, expected)
    return Scored(log_score, actual, expected, exposure_of(rows), rates, sample, recorded.completed)


@np.errstate(all="ignore")
def _log_scores(fit: Fit, rows: Observations) -> Floats:
    """Under random effects, each row by itself, given what the fitted rows showed of its groups."""
    estimate = fit.estimate
    scores = row_by_row(estimate, rows) if isinstance(estimate, MixedEstimate) else estimate.pointwise(rows)
    return np.nan_to_num(scores, nan=-np.inf, neginf=-np.inf)


def _table(labels: dict[str, list[Any]], totals: Sequence[dict[str, float]], **look: Any) -> Table:
    columns = {name: np.array([own[name] for own in totals]) for name in totals[0]}
    look["hidden"] = tuple(name for name, own in columns.items() if np.isnan(own).all())
    return Table({**labels, **columns}, len(labels), _FORMATS, {"ratio": "A/E"}, shown=_SHOWN, **look)


def _overall(scored: dict[str, Scored], rows: int, notes: Sequence[str]) -> Section:
    totals = {name: own.totals() for name, own in scored.items()}
    (leader, own), best = next(iter(scored.items())), max(totals, key=lambda name: totals[name]["log_score"])
    sentences = [*notes, "The log score is the log-likelihood of these rows, and larger is better."]
    if np.isfinite(totals[leader]["ratio"]):
        sentences.append(
            "Actual and expected are totals as the rows are recorded, and se is the chance error of their "
            "ratio. The Gini index measures how well the predicted rates sort the rows: 0 for a flat rate."
        )
    if own.sample.cluster is not None:
        sentences.append("The standard errors allow for the clusters or the survey's design.")
    if own.completed:
        sentences.append(
            f"Known only to a range, and counted at each model's mean there: {counted(own.completed, 'row')}."
        )
    if not own.is_seen:
        sentences.append(
            "With so many censored, a model would vouch for its own order: there is no Gini index."
        )
    verdict = f"On {counted(rows, 'new row')}, {leader} has the best log score"
    if best != leader:
        with np.errstate(all="ignore"):
            gaps, weights = scored[best].log_score - own.log_score, own.sample.row_weights
            error = own.error_of_total(gaps - weights * gaps.sum() / weights.sum())
        margin = f" by {gaps.sum():,.1f} (se {error:,.1f})" if np.isfinite(error) else ""
        verdict = f"On {counted(rows, 'new row')}, {best} beats {leader} on the log score{margin}"
    ratio, se = totals[leader]["ratio"], totals[leader]["se"]
    if np.isfinite(ratio) and np.isfinite(se):
        verdict += f"; the actual total is {ratio:.1%} (se {se:.1%}) of what {leader} expects"
    table = _table({"model": list(totals)}, list(totals.values()))
    return Section("validation", f"Validation on {counted(rows, 'new row')}", sentences, table, f"{verdict}.")


def _members(classes: Classes) -> list[tuple[Any, Ints]]:
    """Each class that has rows, with them."""
    order = np.argsort(classes.codes, kind="stable")
    members = np.split(order, np.searchsorted(classes.codes[order], np.arange(1, len(classes.labels))))
    return [(label, rows) for label, rows in zip(classes.labels, members, strict=True) if len(rows)]


def _of_premium(scored: Scored, classes: tuple[str, Classes] | None) -> Section:
    """It is a mean and no distribution, so it has no log score."""
    members = [("(all)", np.arange(len(scored.actual))), *([] if classes is None else _members(classes[1]))]
    totals = [scored.totals(rows) for _, rows in members]
    for own in totals:
        del own["log_score"]
    table = _table({"level": [label for label, _ in members]}, totals)
    said = "These are the means that `predict` gives: the rating table's, since the leader's do not balance."
    verdict = (
        f"The actual total is {totals[0]['ratio']:.1%} of the balanced predictions, which `predict` gives."
    )
    return Section("validation_premium", "Validation of the balanced predictions", [said], table, verdict)


def _by_class(scored: dict[str, Scored], name: str, classes: Classes) -> Section:
    members = _members(classes)
    cells = [(model, label, rows) for model in scored for label, rows in members]
    heading = "level" if name in ("model", *_FORMATS, "actual", "expected") else name
    labels = {"model": [cell[0] for cell in cells], heading: [cell[1] for cell in cells]}
    table = _table(
        labels, [scored[model].totals(rows) for model, _, rows in cells], optional=("gini", "log_score")
    )
    return Section("validation_by", f"Validation by {name}", [], table)
