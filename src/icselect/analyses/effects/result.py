"""Effects under one model or averaged, and the one table in which a result keeps all that were asked for."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce
from typing import TYPE_CHECKING, Any

import numpy as np

from icselect.analyses.averaging.predictions import (
    against_losses,
    full_to_widen,
    mean_weights,
    predicting_weights,
)
from icselect.analyses.averaging.weights import average, describe
from icselect.analyses.effects import EffectDetails
from icselect.analyses.relativities.premium import Premium, premium_of
from icselect.output.section import Cell, Section, Table
from icselect.progress import track
from icselect.ranking.fits.effects.grid import Grid, covariates_in_terms, grid_of, in_turn
from icselect.ranking.fits.effects.result import Effect, effect_of, own_effect, predictand_for, stacked
from icselect.ranking.fits.predictands import MEAN, Predictand

if TYPE_CHECKING:
    import pandas as pd

    from icselect.analyses.findings import Findings
    from icselect.ranking.candidates import Candidates
    from icselect.ranking.fits.fit import Fit

KEY = "effects"
_LABELS = ("term", "by", "by_value", "value", "category")
_SHOWN = 100
_SINCE = ", since the chosen model's means do not agree with the data"


def effects(
    candidates: Candidates,
    term: str | Sequence[str],
    at: Any = None,
    model: str | Fit | None = None,
    asked: Predictand | None = None,
) -> Effect:
    if model is not None:
        fit = candidates.one(model).require_estimate("effects")
        return own_effect(fit, grid_of([fit], term, at), asked)
    of_mean = asked in (None, MEAN)  # only a mean can be lost, or miss the total
    weights, said = (mean_weights if of_mean else predicting_weights)(candidates, "effects")
    predictand, restricted = predictand_for({candidates[name]: own for name, own in weights.items()}, asked)
    full, widened = full_to_widen(candidates)
    grid = grid_of([*_with_all_terms(candidates, list(weights)), *filter(None, [full])], term, at)
    premium = premium_of(candidates) if of_mean else Premium()
    predictand = predictand if premium.fit is None else premium.fit.predictand
    takes_in = None if full is None else effect_of(full.predicting(predictand), grid, candidates.best)
    if premium.fit is not None:
        effect = effect_of(premium.fit, grid)
        notes = [*premium.sentences, *widened, *effect.notes]
        refit = f"the {premium.fit.family} model with the same terms and random effects"
        if not premium.fit.has_effects:
            refit = f"a fit of the same terms by {premium.fit.name}, with sandwich errors"
        chosen = predictand != MEAN  # the leader itself, with a cap
        return replace(effect, notes=notes, takes_in=takes_in, source=None if chosen else f"{refit}{_SINCE}")
    said, found, source = [*restricted, *said, *premium.sentences], [], None
    if of_mean:
        said += against_losses(candidates, weights)
    if len(weights) > 1:
        source = f"{len(weights):,} models averaged by their {candidates.aim.label} weights"
    elif candidates.best.name not in weights:
        source = f"{next(iter(weights))}{_SINCE}"
    with track("Effects", total=len(weights)) as advance:
        for name in weights:
            found.append(effect_of(candidates[name].predicting(predictand), grid, candidates.best))
            advance(1)
    mean, se = average(
        (share, own.estimate, own.se) for share, own in zip(weights.values(), found, strict=True)
    )
    if len(weights) > 1:
        said += [describe(weights, candidates.aim.label), "The intervals allow for the choice among them."]
    return replace(
        found[0],
        estimate=np.asarray(mean),
        se=np.asarray(se),
        separated=any(own.separated for own in found),
        notes=list(dict.fromkeys([*said, *widened, *(note for own in found for note in own.notes)])),
        takes_in=takes_in,
        source=source,
    )


def several(
    candidates: Candidates, terms: Sequence[str], at: Any, model: str | Fit | None, asked: Predictand | None
) -> Iterator[Effect]:
    fits = (
        _with_all_terms(candidates, [])
        if model is None
        else [candidates.one(model).require_estimate("effects")]
    )
    for names, own in in_turn(fits, terms, at):
        yield effects(candidates, names, own, model, asked)


def effects_frame(
    candidates: Candidates,
    findings: Findings,
    term: str | Sequence[str] | None,
    at: Any,
    model: str | Fit | None,
    asked: Predictand | None,
) -> pd.DataFrame:
    """See `Comparison.effects`."""
    if term is None:
        found = list(several(candidates, covariates(candidates, model), at, model, asked))
    else:
        found = [effects(candidates, term, at, model, asked)]
    for effect in found:
        keep(findings, effect, None if model is None else candidates.one(model).name)
    return stacked(found) if term is None else found[0].frame()


def of_each_model(
    candidates: Candidates,
    terms: Sequence[str | Sequence[str]],
    models: Sequence[str],
    asked: Predictand | None,
) -> list[Section]:
    """The same effects, at the same values, under each of these models."""
    fits = [candidates[name].require_estimate("effects") for name in models]
    grids = [grid_of(fits, term, None) for term in terms]
    predictand = predictand_for(dict.fromkeys(fits, 1.0), asked)[0]
    return [
        reduce(joined, [effect_section(own_effect(fit, own, predictand), fit.name) for own in grids])
        for fit in fits
    ]


def _with_all_terms(candidates: Candidates, names: Sequence[str]) -> list[Fit]:
    """Few models that hold every term between them, these first. A search would fit each one again."""
    holders: dict[tuple[int, str], Fit] = {}
    for fit in (*(candidates[name] for name in names), *candidates.leaders()):
        if fit.has_rows and fit.status != "failed":
            for term in ("", *fit.terms):
                holders.setdefault((id(fit.dataset), term), fit)
    return list(dict.fromkeys(holders.values())) or [candidates.best.require_estimate("effects")]


def covariates(candidates: Candidates, model: str | Fit | None = None) -> list[str]:
    """Those of that model, or of the choice."""
    return covariates_in_terms(
        (candidates.best if model is None else candidates.one(model)).require_estimate("effects")
    )


def keep(findings: Findings, effect: Effect, model: str | None) -> None:
    """It joins the earlier effects of its model and predictand, and replaces one over its covariates."""
    section = effect_section(effect, model)
    earlier, details = findings.get(KEY), findings.details(EffectDetails)
    if (
        earlier is not None
        and details is not None
        and (details.model, details.predictand) == (model, effect.predictand)
    ):
        section = joined(earlier, section)
    findings.add(section)


def effect_section(effect: Effect, model: str | None) -> Section:
    grid = effect.grid
    term, by = [*grid.values, ""][:2]
    categories = list(effect.categories) or [None]
    # Each value of the second covariate has its own run of rows.
    places = np.arange(len(effect.estimate)).reshape(len(grid.values[term]), -1, len(categories))
    order = places.swapaxes(0, 1).ravel()
    labels = [((*point, None)[:2], category) for point in grid.points for category in categories]
    points = [labels[place][0] for place in order]
    columns: dict[str, Any] = {
        "term": [term] * len(order),
        "by": [by] * len(order),
        "by_value": [_cell(grid.shown(by, point[1])) for point in points],
        "value": [_cell(grid.shown(term, point[0])) for point in points],
    }
    if effect.categories:
        columns["category"] = [str(labels[place][1]) for place in order]
    columns |= {name: own[order] for name, own in effect.columns.items()}
    title = "Effects" if model is None else f"Effects under {model}"
    details = EffectDetails(
        model, _curves(grid), effect.source or model, effect.predictand.median, effect.predictand.cap
    )
    return Section(KEY, title, effect.sentences, _table(columns), details=details)


def only(section: Section, term: str | Sequence[str]) -> Section | None:
    """The one effect that is named as "a" or "a:b", if the section has it."""
    table, wanted = section.grid, term if isinstance(term, str) else ":".join(term)
    pairs = zip(table.cells("term"), table.cells("by"), strict=True)
    kept = [wanted == (f"{first}:{by}" if by else first) for first, by in pairs]
    return replace(section, table=table.where(kept)) if any(kept) else None


def _curves(grid: Grid) -> list[str]:
    return list(grid.values)[:1] if grid.curve else []


def _cell(value: Any) -> Cell:
    return value if value is None or isinstance(value, str | int | float) else str(value)


def _table(columns: dict[str, Any]) -> Table:
    return Table(
        columns,
        labels=sum(name in columns for name in _LABELS),
        formats=dict.fromkeys(("value", "by_value"), ".10g") | ({"cap": ",.6g"} if "cap" in columns else {}),
        headings={"by_value": "at"},
        hidden=() if any(columns["by"]) else ("by", "by_value"),
        optional=("se",),
        shown=_SHOWN,
    )


def joined(earlier: Section, latest: Section) -> Section:
    old, new = earlier.grid, latest.grid
    replaced = new.cells("term", 1)[0], new.cells("by", 1)[0]
    kept = [pair != replaced for pair in zip(old.cells("term"), old.cells("by"), strict=True)]
    if not any(kept):
        return latest
    old = old.where(kept)
    columns = {
        name: [*(old.cells(name) if name in old.columns else [math.nan] * len(old)), *new.cells(name)]
        for name in new.columns
    }
    details = latest.details_as(EffectDetails)
    curves = list(dict.fromkeys([*earlier.details_as(EffectDetails).curves, *details.curves]))
    sentences = list(dict.fromkeys([*earlier.sentences, *latest.sentences]))
    return replace(
        latest, sentences=sentences, table=_table(columns), details=replace(details, curves=curves)
    )
