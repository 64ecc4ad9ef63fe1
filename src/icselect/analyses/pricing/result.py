"""Prices as tables and sentences."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from icselect.analyses.averaging.weights import AVERAGED, describe, starts_at_deductible
from icselect.analyses.pricing import (
    ANALYSIS,
    OBSERVED,
    RECOMMENDED,
    USUAL_LEVEL,
    IntervalDetails,
    PriceDetails,
)
from icselect.analyses.pricing.compute import Prices, price
from icselect.analyses.pricing.experience_rating import PriceSource
from icselect.analyses.pricing.figures import Figure
from icselect.analyses.pricing.reasons import (
    between,
    contradicted_figures,
    experience_section,
    price_verdict,
    recommendation_sentences,
    replacement_intervals,
)
from icselect.output.record import number
from icselect.output.section import Section, Table, show
from icselect.output.wording import counted, listed, threshold

if TYPE_CHECKING:
    import pandas as pd

    from icselect.analyses.findings import Findings
    from icselect.ranking.candidates import Candidates


def quantities(
    candidates: Candidates,
    findings: Findings,
    var: Any = None,
    tvar: Any = None,
    limited: Any = None,
    layers: Any = None,
    above: float | None = None,
    data: Any = None,
    below: float | None = None,
    interval: float | bool | None = None,
    nboot: int | None = None,
    seed: int = 0,
    return_periods: Any = None,
) -> Prices:
    prices = price(
        candidates, (var, tvar, limited, layers, return_periods), above, below, data, interval, nboot, seed
    )
    for key in ANALYSIS.sections:
        findings.discard(key)
    for section in sections_of(prices, candidates.aim.label):
        findings.add(section)
    return prices


def frame_of(prices: Prices, findings: Findings) -> pd.DataFrame:
    """Every model that was priced, with what `quantities` said of them."""
    sections = [findings[key] for key in ANALYSIS.sections if key in findings]
    frame = Table(_columns(prices, list(prices.values))).frame().rename_axis(columns=prices.basis.heading)
    frame.attrs = {
        **vars(sections[0].details),
        "notes": [text for part in sections for text in part.sentences],
    }
    return frame


def headline(findings: Findings) -> Iterator[tuple[str, str, str]]:
    if "quantities" in findings:
        yield from headline_of(findings["quantities"])


def headline_of(section: Section) -> Iterator[tuple[str, str, str]]:
    """For the top of the report: the last figure that was asked for, and a layer's paid figure beside it."""
    table, details = section.grid, section.details_as(PriceDetails)
    models = table.cells("model")
    row = models.index(RECOMMENDED if RECOMMENDED in models else AVERAGED)
    last = details.figures[-1]
    for figure in details.figures[-2:] if last in details.paid else [last]:
        if not (cost := show(table.cells(figure)[row]).replace("inf", "infinite")):
            continue
        source = PriceSource((details.sources or {}).get(figure, PriceSource.AVERAGE.value))
        origin = f"averaged over {counted(len(details.weights), 'model')}"
        refitted = PriceSource.RATING_TABLE, PriceSource.FRACTIONAL_LOGIT, PriceSource.LEAST_SQUARES
        if source in (PriceSource.FINITE, *refitted):
            origin = f"from the {source.value}"
        elif source is not PriceSource.AVERAGE:
            origin = "from the experience, which contradicts the models"
        remark, ends = f"{details.basis_of(figure)}, {origin}", (details.ranges or {}).get(figure)
        if details.level:
            ends = [number(table.cells(f"{figure}_{end}")[row]) for end in ("low", "high")]
        if ends and (text := between(*map(number, ends))):
            remark += f"; {100 * (details.level or USUAL_LEVEL):g}% interval {text}"
        yield details.labels[figure].removeprefix("the "), cost, remark


def sections_of(prices: Prices, criterion: str) -> list[Section]:
    basis, found = prices.basis, prices.recommendation
    figures = _side_by_side(prices)
    contradicted = {} if found is None else contradicted_figures(found)
    ranges = {} if found is None else replacement_intervals(prices)
    details = PriceDetails(
        figures=[figure.name for figure in figures],
        labels={figure.name: figure.label for figure in figures},
        basis=basis.heading,
        above=basis.above,
        below=basis.below,
        extrapolation=basis.extrapolates,
        weights=dict(prices.weights),
        level=prices.level,
        paid=[figure.name for figure in figures if figure.paid],
        paid_basis=basis.paid_heading,
        contradicted={name: [own.name for own in failed] for name, failed in contradicted.items()},
        sources=None
        if found is None
        else {own.name: s.value for own, s in zip(prices.figures, found.sources, strict=True)},
        ranges={figure.name: ends for figure, ends in ranges.items()},
    )
    sentences = [
        *recommendation_sentences(prices, ranges),
        *_disagreement(prices),
        *_conditions(prices),
        *_gaps(prices),
        *_infinities(prices),
    ]
    if len(prices.weights) > 1:
        sentences.append(f"{describe(prices.weights, criterion)} Its figures are those of their mixture.")
    title = f"Quantities {basis.heading}"
    if basis.support.of_amounts and basis.insured:
        title += ", ground-up unless paid" if details.paid else ", ground-up"
    table = _table(prices, details.figures, contradicted)
    section = Section("quantities", title, sentences, table, price_verdict(prices), details)
    return [section, *experience_section(prices), *_interval_section(prices)]


def _table(prices: Prices, figures: Sequence[str], contradicted: Mapping[str, Sequence[Figure]]) -> Table:
    """What a reader needs comes first. The models of no weight, and an average of one, are not shown."""
    weighted = [name for name in prices.shown if name in prices.weights]
    names = [RECOMMENDED, OBSERVED, *([AVERAGED] if len(prices.weights) > 1 else []), *weighted]
    shown = len(names) if weighted else None
    names += [name for name in (*prices.shown, AVERAGED) if name not in names]
    weights = {
        **prices.weights,
        AVERAGED: sum(prices.weights.values()),
        RECOMMENDED: np.nan,
        OBSERVED: np.nan,
    }
    marks = [_marked(contradicted.get(name, ()), prices.figures) for name in names]
    columns = {
        "model": names,
        "weight": [weights.get(name, 0.0) for name in names],
        **_columns(prices, names),
        "contradicted": marks,
    }
    visible = ("model", "weight", *figures, *(["contradicted"] if any(marks) else []))
    hidden = tuple(name for name in columns if name not in visible)
    return Table(columns, formats={"weight": ".3f"}, hidden=hidden, optional=("weight",), shown=shown)


def _marked(contradicted: Sequence[Figure], figures: Sequence[Figure]) -> str:
    if len(contradicted) == len(figures):
        return "all"
    return ", ".join(dict.fromkeys(figure.kind for figure in contradicted))


def _side_by_side(prices: Prices) -> list[Figure]:
    """The figures, with each paid layer next to its ground-up one."""
    figures = []
    for figure in (own for own in prices.figures if not own.paid):
        paid = replace(figure, kind="paid_layer")
        figures += [figure, paid] if figure.is_layer and paid in prices.figures else [figure]
    return figures


def _columns(prices: Prices, names: Sequence[str]) -> dict[str, Any]:
    columns: dict[str, Any] = {"model": names}
    places = {figure.name: prices.figures.index(figure) for figure in _side_by_side(prices)}
    for figure, at in places.items():
        columns[figure] = np.array([prices.values[name][at] for name in names])
    if prices.intervals is not None:
        for figure, at in places.items():
            ends = np.array([prices.intervals[name][:, at] for name in names])
            columns[f"{figure}_low"], columns[f"{figure}_high"] = ends.T
    return columns


def _disagreement(prices: Prices) -> Iterator[str]:
    """On the layer where the models differ most or, without layers, on the figure."""
    names = list(prices.weights)
    if len(names) == 1:
        yield f"Only {names[0]} has any weight, so the average is that one model."
    if len(names) < 2:
        return
    values = np.array([prices.values[name] for name in names])
    least, most = values.min(axis=0), values.max(axis=0)
    with np.errstate(all="ignore"):
        gaps = np.nan_to_num((most - least) / np.abs(least), nan=0.0)
    layers = [at for at, figure in enumerate(prices.figures) if figure.kind == "layer"]
    at = max(layers or range(len(gaps)), key=lambda at: gaps[at])
    opening = f"The {len(names):,} plausible models put {prices.figures[at].label}"
    low, high = float(least[at]), float(most[at])
    if np.isnan(low):
        return
    if show(low) == show(high):
        yield f"{opening} at {show(low).replace('inf', 'infinity')} alike."
        return
    gap = ""
    if low > 0 and high < np.inf:
        gap = f", a factor of {high / low:,.1f}" if 2 <= high / low < 1e6 else gap
        gap = (
            f", a difference of {high / low - 1:.{0 if high > 1.1 * low else 1}%}" if high < 2 * low else gap
        )
    cheapest, dearest = names[values[:, at].argmin()], names[values[:, at].argmax()]
    ends = (show(end).replace("inf", "infinity") for end in (low, high))
    yield f"{opening} between {next(ends)} ({cheapest}) and {next(ends)} ({dearest}){gap}."


def _conditions(prices: Prices) -> Iterator[str]:
    basis, unit = prices.basis, prices.basis.unit
    unseen = "so the figures rest on the families' shapes where there are no data"
    if basis.lowest is not None and basis.extrapolates_down:
        reach = "of 0" if basis.support.of_counts else f"below {threshold(basis.lowest)}"
        yield f"This is extrapolation: no {unit} {reach} was measured, {unseen}."
    if basis.highest is not None and basis.extrapolates_up:
        yield f"This is extrapolation: no {unit} above {threshold(basis.highest)} was recorded, {unseen}."
    if prices.losses is not None:
        name, recorded, losses = prices.losses
        yield (
            f"Under {name}, the {recorded:,} recorded losses stand for {show(losses)} above "
            f"{threshold(basis.above or 0)}. For the cost of them all, multiply by that number."
        )
    if any(figure.paid for figure in prices.figures):
        yield (
            f"A paid layer is {basis.paid_heading}: it applies to what the insurer pays under each row's own "
            "deductible and limit, and the other figures to the ground-up loss with no limit."
        )
    if prices.rows > 1:
        source = "rows given" if prices.given_rows else "fitted rows"
        source += " of a random sample" if prices.sampled and not prices.given_rows else ""
        yield f"The figures pool the {prices.rows:,} {source}. For one case, give one row of covariates."
    elif prices.rows:
        yield "The figures are for the covariates given."
    elif prices.given_rows:
        yield "No model has covariates, so the rows given change nothing."


def _gaps(prices: Prices) -> Iterator[str]:
    if prices.at_limits:
        yield f"At a boundary, and priced as the limit there: {listed(prices.at_limits, most=8)}."
    basis = prices.basis
    ends = {"above": basis.lowest, "up to": basis.highest}
    window = " and ".join(f"{word} {threshold(end)}" for word, end in ends.items() if end is not None)
    by_cause: dict[str, list[str]] = {}
    for fit in prices.unavailable:
        if basis.extrapolates and (not fit.estimate.model.ground_up or starts_at_deductible(fit)):
            model = "the family" if fit.limit is None else f"the limit at the boundary, {fit.limit},"
            cause = f"{model} describes only what lies {window}"
        else:
            cause = f"the fit gives no {basis.unit} in this range"
        by_cause.setdefault(cause, []).append(fit.name)
    for cause, unavailable in by_cause.items():
        yield f"Unavailable for {listed(unavailable, most=20)}: {cause}."
    if prices.left_out:
        rest = "the other weights are scaled up" if prices.weights else "no model is left in it"
        yield f"The average has to leave out {listed(prices.left_out)}, so {rest}."


def _infinities(prices: Prices) -> Iterator[str]:
    infinite = np.isinf(prices.values[AVERAGED])
    if infinite.any():
        causes = [name for name in prices.weights if np.isinf(prices.values[name][infinite]).any()]
        labels = [figure.label for figure, found in zip(prices.figures, infinite, strict=True) if found]
        yield (
            f"In the average, {listed(labels)} {'is' if len(labels) == 1 else 'are'} infinite, because "
            f"{listed(causes)} {'has' if len(causes) == 1 else 'have'} no mean."
        )


def _interval_section(prices: Prices) -> Iterator[Section]:
    intervals, found = prices.intervals, prices.found
    if intervals is None or found is None or prices.level is None:
        return
    # The table of quantities holds every model's intervals. These are the ones worth reading.
    names = [AVERAGED, *list(prices.weights)[:3]] if len(prices.weights) > 1 else list(prices.weights)
    rows = [
        (figure.name, name, prices.values[name][at], *intervals[name][:, at])
        for figure in _side_by_side(prices)
        for at in [prices.figures.index(figure)]
        for name in [RECOMMENDED, OBSERVED, *names]
        if name != OBSERVED or not np.isnan(prices.values[name][at])
    ]
    headings = ("figure", "model", "estimate", "low", "high")
    table = Table(dict(zip(headings, map(list, zip(*rows, strict=True)), strict=True)), labels=2)
    sentences = [
        "A model's interval allows for its parameters. That of the average spans those of the leading models "
        f"that hold {100 * prices.level:g}% of the weight. Neither allows for a shape that no candidate has.",
    ]
    if not prices.given_rows:
        tail = (
            ", of a generalized Pareto tail fitted to the largest," if prices.basis.support.of_amounts else ""
        )
        sentences.append(
            f"The recommended one spans those of the observed values{tail} and of the average where that "
            "stands."
        )
    resamples = counted(found.nboot, "resample")
    for models, method in ((found.resampled, resamples), (found.interior, "the profile likelihood")):
        if models:
            every = len(models) == len(found.ends)
            subject = "The models' intervals" if every else f"Those of {listed(models, most=8)}"
            sentences.append(f"{subject} come from {method}.")
    if found.separated:
        sentences.append(
            f"Those of {listed(found.separated, most=8)} come from the profile likelihood, since the data "
            "are separated and every resample would be too."
        )
    if (others := len(found.resampled) + len(found.profiled)) < len(found.ends):
        sentences.append(
            f"{'The rest' if others else 'Those of the models'} come from a normal approximation, which "
            "gives none for an infinite figure and is too narrow at a boundary. Set nboot to resample every "
            "model."
        )
    if lost := found.lost:
        counts = listed([f"{count:,} for {name}" for name, count in lost.items()], most=8)
        sentences.append(f"Resamples that could not be fitted or priced, and are left out: {counts}.")
    details = IntervalDetails(
        nboot=found.nboot if found.resampled else 0,
        seed=prices.seed,
        resampled=found.resampled,
        profiled=found.profiled,
        lost=lost,
    )
    yield Section(
        "quantity_intervals", f"{100 * prices.level:g}% intervals", sentences, table, details=details
    )
