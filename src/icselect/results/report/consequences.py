"""For the report's first page: what the choice changes, in the response's own units."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from icselect.analyses.analysis import Topic
from icselect.analyses.effects import EffectDetails
from icselect.analyses.effects import result as effects
from icselect.analyses.plotting import response_name
from icselect.analyses.pricing import PriceDetails
from icselect.analyses.pricing.result import headline
from icselect.errors import InputError
from icselect.output import wording
from icselect.output.report.page import Answer
from icselect.output.section import Cell, Section, Table, show
from icselect.ranking.fits.predictions import predicted
from icselect.results.report.answers import said_of

if TYPE_CHECKING:
    from icselect.analyses.findings import Findings
    from icselect.output.cover import Cover
    from icselect.ranking.candidates import Candidates
    from icselect.ranking.fits.fit import Fit

_MOST_EFFECTS, _MOST_TOLD = 8, 4
_TAIL = 0.99


def with_effects(candidates: Candidates, findings: Findings) -> Findings:
    """A copy, with the choice's own effects where none were asked for and its rows are at hand."""
    if effects.KEY in findings or candidates.verdict.model is None:
        return findings
    best, found = candidates.best, findings.copy()
    if best.has_rows and not best.dataset.sampled:
        with suppress(InputError):  # it has no covariate, or its table has changed
            for name in effects.covariates(candidates)[:_MOST_EFFECTS]:
                with suppress(InputError):
                    effects.keep(found, effects.effects(candidates, name, model=best), best.name)
    return found


def consequences(candidates: Candidates, findings: Findings, cover: Cover) -> Answer:
    figures = [(name, cover.amount(value), remark) for name, value, remark in headline(findings)]
    said = [*said_of(candidates, findings, Topic.CONSEQUENCES), *_price_range(findings, cover)]
    short, points = "", list[str]()
    if not figures and effects.KEY in findings:
        short, points = _effects(candidates.best, findings[effects.KEY], cover)
    if not figures and (rival := candidates.verdict.runner_up) is not None:
        with suppress(InputError):  # without its rows, a fit predicts nothing
            said += _against(candidates.best, candidates[rival], candidates.labels[rival], cover)
    if not (figures or points or said):
        said = ["No figure was worked out from it. Its parameters are in the report's later pages."]
    return Answer("What it changes", short, [" ".join(said)], figures, points)


def _price_range(findings: Findings, cover: Cover) -> Iterator[str]:
    if (details := findings.details(PriceDetails)) is None or len(details.weights) < 2:
        return
    table, figure = (
        findings["quantities"].grid,
        [own for own in details.figures if own not in details.paid][-1],
    )
    prices = np.array(
        table.where([own in details.weights for own in table.cells("model")]).cells(figure), float
    )
    if not np.isnan(prices).all():
        low, high = (
            cover.amount(show(float(end(prices)))).replace("inf", "infinity")
            for end in (np.nanmin, np.nanmax)
        )
        yield f"Among the plausible models, {details.labels[figure]} runs from {low} to {high}."


class _Curve(NamedTuple):
    """Names a run of rows in the table of effects."""

    term: Cell
    by: Cell
    level: Cell  # of `by`
    category: Cell


def _curves(table: Table) -> dict[_Curve, Table]:
    categories = table.cells("category") if "category" in table.columns else [None] * len(table)
    rows = zip(*map(table.cells, ("term", "by", "by_value")), categories, strict=True)
    curves = [_Curve(term, by, level if by else None, category) for term, by, level, category in rows]
    return {curve: table.where([own == curve for own in curves]) for curve in dict.fromkeys(curves)}


def _effects(fit: Fit, section: Section, cover: Cover) -> tuple[str, list[str]]:
    """The covariates over which the prediction moves furthest, each with its least and its greatest."""
    table, predictand = section.grid, section.details_as(EffectDetails).predictand
    column = "rate" if "rate" in table.columns else "estimate"
    chances = "category" in table.columns or (fit.has_rows and fit.dataset.observations.support.of_trials)
    widest: dict[Cell, tuple[float, str]] = {}
    for curve, rows in _curves(table).items():
        figures, values = np.array(rows.cells(column), float), rows.cells("value")
        if not np.isfinite(figures).all() or np.ptp(figures) <= widest.get(curve.term, (0.0,))[0]:
            continue
        least, greatest = (
            f"{show(figures[place], '.1%') if chances else cover.amount(show(figures[place]))} "
            f"(at {show(values[place], '.10g')})"
            for place in (figures.argmin(), figures.argmax())
        )
        given = f", where {curve.by} is {show(curve.level, '.10g')}" if curve.by else ""
        subject = "" if curve.category is None else f"the chance of “{curve.category}” runs "
        lows, highs = (np.array(rows.cells(end), float) for end in ("low", "high"))
        doubt = "" if lows[figures.argmax()] > highs[figures.argmin()] else ", but the two intervals overlap"
        text = f"{curve.term}{given}: {subject}from {least} to {greatest}{doubt}"
        widest[curve.term] = np.ptp(figures), text
    points = [text for _, text in sorted(widest.values(), reverse=True)[:_MOST_TOLD]]
    response = response_name(fit) if fit.has_rows else "the response"
    subject = f"The chance of {response}" if chances else f"The {predictand.named(f'of {response}')}"
    if column == "rate" and not chances:
        subject = f"{response} per unit of exposure"
    return f"{subject}, as one covariate varies" if points else "", points


def _against(best: Fit, rival: Fit, name: str, cover: Cover) -> Iterator[str]:
    """How far the runner-up would move the answer: its predictions, or without terms, its tail."""
    support = best.rows_for(None, "predict").support
    has_tail = support.upper == np.inf and not (support.of_trials or support.of_categories)
    if has_tail and not (best.terms or rival.terms):
        yield from _tails(best, rival, name, cover)
    elif gap := _gap(best, rival, cover):
        yield f"Choosing {name} instead would move a prediction by {gap} on average."


@np.errstate(all="ignore")
def _gap(best: Fit, rival: Fit, cover: Cover) -> str:
    """The mean distance between their predictions; empty where one has no mean."""
    rows, ours, theirs = best.estimate.observations, predicted(best, None), predicted(rival, None, best)
    trials = 1.0 if rows.trials is None else rows.trials
    gaps = np.abs(ours - theirs).reshape(len(rows), -1).max(axis=1) / trials
    if not np.isfinite(gap := float(np.average(gaps, weights=rows.row_weights))):
        return ""
    if rows.support.signed:
        return cover.amount(_rough(gap))
    if rows.support.of_trials or rows.support.of_categories or rows.support.of_shares:
        return f"{_rough(100 * gap)} percentage points"
    return f"{_rough(100 * gap / np.average(ours, weights=rows.row_weights))}%"


def _rough(value: float) -> str:
    return f"{float(f'{value:.2g}'):,.12g}"


def _tails(best: Fit, rival: Fit, name: str, cover: Cover) -> Iterator[str]:
    rows = best.estimate.observations
    floor = 0.0 if rows.truncated_below is None else float(rows.truncated_below.min())
    distributions = (fit.distribution() for fit in (best, rival))
    if floor and any(fit.model.transform is not None for fit in (best, rival)):
        return
    tails = [np.ravel((own.window(floor) if floor else own).ppf(_TAIL)) for own in distributions]
    if all(np.ptp(tail) == 0 for tail in tails):
        ours, theirs = (cover.amount(show(int(own[0]) if rows.support.discrete else own[0])) for own in tails)
        above = f" above {cover.amount(wording.threshold(floor))}" if floor else ""
        most = "At most one" if rows.support.discrete else "One"
        yield f"{most} value in 100{above} exceeds {ours} under the choice, and {theirs} under {name}."
