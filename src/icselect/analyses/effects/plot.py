"""Each effect with its interval, over the data."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import TYPE_CHECKING, Any

import numpy as np

from icselect.analyses.effects import EffectDetails, result
from icselect.analyses.effects.observed import Observed, column_of, observed
from icselect.analyses.plotting import PlotRequest, Plotter, response_name
from icselect.analyses.relativities.premium import premium_of
from icselect.arrays import Floats
from icselect.errors import InputError
from icselect.output.plots import marks
from icselect.output.plots.panels import NothingToPlot, Panel, Plot
from icselect.output.section import Cell, Section, Table, show
from icselect.pieces import pieces
from icselect.ranking.fits.bounded_predictions import largest_recorded
from icselect.ranking.fits.categories import categories_of
from icselect.ranking.fits.effects.result import REMEDY
from icselect.ranking.fits.predictands import MEAN, Predictand

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import FigureBase

    from icselect.ranking.candidates import Candidates
    from icselect.ranking.fits.fit import Fit

_MOST_PANELS = 12
_MOST_LEVELS = 30
_FEW_VALUES, _CURVE_POINTS = 12, 72
_MOST_SERIES = len(marks.COLOURS)
_REACH = 1.5  # an interval is cut off this many spans of the estimates and the data beyond them


@dataclass(frozen=True)
class _Series:
    name: str
    values: list[Cell]
    estimate: Floats
    low: Floats
    high: Floats
    data: Observed | None
    category: str = ""


def effects(request: PlotRequest) -> Plot:
    sections, fit, remark = _sections(request), request.candidates.best, ""
    if any(np.isinf(marks.numbers(own.grid, "estimate")).any() for own in sections.values()):
        sections, remark = _capped(request, sections), " Without the cap it is infinite."
    first = next(iter(sections.values()))
    predictand = first.details_as(EffectDetails).predictand
    pairs = list(dict.fromkeys(zip(first.grid.cells("term"), first.grid.cells("by"), strict=True)))
    curves, panels, with_data = first.details_as(EffectDetails).curves, [], False
    axis = _axis(fit, first.grid, request.plotter, predictand)
    for term, by in ((str(term), str(by)) for term, by in pairs):
        drawn = sections
        if term in curves:
            drawn = {key: _smoothed(request, own, term, by) for key, own in sections.items()}
        for title, series in _panels(list(_series(drawn, term, by, fit)), term, by):
            with_data |= any(own.data is not None for own in series)
            key = (0.25 + marks.legend_height([own.name for own in series])) * (len(series) > 1)
            if term in curves:
                panels.append(Panel(title, partial(_draw_curves, series, term, axis), 2.9 + key))
            else:
                names = [_name(value) for value in series[0].values[:_MOST_LEVELS]]
                height = marks.rows_height(names, 0.9) + 0.15 * len(names) * (len(series) - 1) + key
                panels.append(Panel(title, partial(_draw_levels, series, names, axis), height))
    model = first.details_as(EffectDetails).model
    under = "each model" if len(sections) > 1 else model or "the plausible models together"
    what = "mean prediction of" if predictand == MEAN else f"predicted {predictand.named('value')}, under"
    caption = f"The {what} {under} with every fitted row set to each value, and its 95% interval.{remark}"
    if with_data:
        caption += (
            " Open marks are the data or their means, which do not hold the other covariates equal, so they "
            "may stray from a model that fits."
        )
    return Plot(
        "Effects", caption + marks.leading(_MOST_PANELS, len(panels), "panels"), panels[:_MOST_PANELS]
    )


def _sections(request: PlotRequest) -> dict[str, Section]:
    """By model: those that were asked for, or else the effects that the result keeps."""
    candidates, findings = request.candidates, request.findings
    if request.plotter.asked is not None:
        names = request.plotter.asked
        terms = (
            result.covariates(candidates, names[0])[:_MOST_PANELS] if request.name is None else [request.name]
        )
        return dict(zip(names, result.of_each_model(candidates, terms, names, None), strict=True))
    kept, details = findings.get(result.KEY), findings.details(EffectDetails)
    model = None if details is None else details.model
    if request.name is None:
        if kept is None:
            for term in _covariates(request)[:_MOST_PANELS]:
                result.keep(findings, result.effects(candidates, term), None)
        return {"": findings[result.KEY]}
    if kept is not None and (found := result.only(kept, request.name)) is not None:
        return {"": found}
    effect = result.effects(candidates, request.name, None, model, _as_before(candidates, details))
    result.keep(findings, effect, model)
    return {"": result.effect_section(effect, model)}


def _as_before(candidates: Candidates, details: EffectDetails | None) -> Predictand | None:
    """What to ask for, to get more effects like these. A capped mean that stands in is not asked for."""
    if details is None:
        return None
    premium = premium_of(candidates).fit if details.model is None else None
    return None if premium is not None and premium.predictand == details.predictand else details.predictand


def _capped(request: PlotRequest, sections: Mapping[str, Section]) -> dict[str, Section]:
    """An infinite effect cannot be drawn, so the same ones are taken up to the largest value recorded."""
    candidates, first = request.candidates, next(iter(sections.values())).grid
    if not candidates.best.has_rows:
        raise NothingToPlot(f"These effects are infinite. {REMEDY}")
    pairs = dict.fromkeys(zip(first.cells("term"), first.cells("by"), strict=True))
    terms = [[str(name) for name in pair if name] for pair in pairs]
    asked = Predictand(cap=largest_recorded(candidates.best))
    if (names := request.plotter.asked) is not None:
        return dict(zip(names, result.of_each_model(candidates, terms, names, asked), strict=True))
    model = sections[""].details_as(EffectDetails).model
    found = (result.effects(candidates, term, None, model, asked) for term in terms)
    return {"": reduce(result.joined, (result.effect_section(own, model) for own in found))}


def _smoothed(request: PlotRequest, section: Section, term: str, by: str) -> Section:
    """A few doses would be joined by a broken line, so the effect is worked out between them too."""
    kept = result.only(section, [term, by] if by else term)
    if kept is None or not request.candidates.best.has_rows:
        return section
    table, details = kept.grid, section.details_as(EffectDetails)
    values = np.unique(np.array(table.cells("value"), dtype=float))
    if len(values) > _FEW_VALUES or (np.diff(values) == 1).all():  # nothing lies between counts
        return section
    between = np.linspace(values[:-1], values[1:], _CURVE_POINTS // len(values), endpoint=False)
    at: dict[str, Any] = {term: np.union1d(between, values)}
    if by:
        at[by] = list(dict.fromkeys(table.cells("by_value")))
    try:
        asked = _as_before(request.candidates, details)
        effect = result.effects(request.candidates, list(at), at, details.model, asked)
        finer = result.effect_section(effect, details.model)
    except InputError:  # such as for bands of the second covariate, which the table only names
        return section
    # The table does not record the covariates that were held, and with any it is another curve.
    same = finer.grid.where(np.isin(marks.numbers(finer.grid, "value"), values).tolist())
    ours, theirs = (np.sort(marks.numbers(own, "estimate")) for own in (same, table))
    return finer if len(ours) == len(theirs) and np.allclose(ours, theirs, rtol=1e-6, atol=0) else section


def _covariates(request: PlotRequest) -> list[str]:
    try:
        return result.covariates(request.candidates)
    except InputError as refusal:
        raise NothingToPlot(str(refusal)) from None


def _series(sections: Mapping[str, Section], term: str, by: str, fit: Fit) -> Iterator[_Series]:
    """The data go with the first series, unless each value of the second covariate has rows of its own."""
    with_data = fit.has_rows
    for model, section in sections.items():
        pairs = zip(section.grid.cells("term"), section.grid.cells("by"), strict=True)
        table = section.grid.where([pair == (term, by) for pair in pairs])
        with_data = with_data and _is_like_data(section.details_as(EffectDetails).predictand, fit)
        data = observed(fit, term, table.cells("value")) if with_data else None
        with_data = False
        if not by:
            yield from _by_category(model, table, data, fit)
            continue
        levels = list(dict.fromkeys(table.cells("by_value")))
        groups = None if data is None else column_of(fit, by, levels)
        members = [np.asarray(groups == level) for level in levels]
        split = groups is not None and bool(np.logical_or.reduce(members).all())
        for place, level in enumerate(levels):
            name = ", ".join(filter(None, [model, f"{by} = {_name(level)}"]))
            own = data.where(members[place]) if split and data is not None else None if place else data
            rows = table.where([cell == level for cell in table.cells("by_value")])
            yield from _by_category(name, rows, own, fit)


def _is_like_data(predictand: Predictand, fit: Fit) -> bool:
    """Whether the data's means estimate it."""
    return not predictand.median and (predictand.cap is None or predictand.cap >= largest_recorded(fit))


def _by_category(name: str, table: Table, data: Observed | None, fit: Fit) -> Iterator[_Series]:
    if "category" not in table.columns:
        yield _from_rows(name, table, data)
        return
    codes = {} if data is None else {str(label): code for label, code in categories_of(fit).items()}
    for category in map(str, dict.fromkeys(table.cells("category"))):
        rows = table.where([cell == category for cell in table.cells("category")])
        own = None if data is None else data.of_category(codes[category])
        yield replace(_from_rows(name, rows, own), category=category)


def _panels(series: Sequence[_Series], term: str, by: str) -> Iterator[tuple[str, Sequence[_Series]]]:
    """Categories share a panel, so each model or value of the second covariate then has its own."""
    groups: dict[str, list[_Series]] = {}
    for own in series:
        if own.category:
            title = f"{term}, {own.name}" if own.name else term
            groups.setdefault(title, []).append(replace(own, name=own.category))
        else:
            groups.setdefault(f"{term}, by {by}" if by else term, []).append(own)
    for title, members in groups.items():
        count = math.ceil(len(members) / _MOST_SERIES)
        for rows in pieces(len(members), math.ceil(len(members) / count)):
            yield title, members[rows]


def _from_rows(name: str, table: Table, data: Observed | None) -> _Series:
    estimate, low, high = (marks.numbers(table, column) for column in ("estimate", "low", "high"))
    with np.errstate(all="ignore"):
        scale = marks.numbers(table, "rate") / estimate if "rate" in table.columns else 1.0
    return _Series(name, table.cells("value"), scale * estimate, scale * low, scale * high, data)


def _name(value: Cell) -> str:
    return show(value, ".10g")


def _axis(fit: Fit, table: Table, plotter: Plotter, predictand: Predictand) -> str:
    rate = "rate" in table.columns
    if "category" in table.columns:
        return f"Chance of each {response_name(fit) if fit.has_rows else 'category'}"
    if predictand != MEAN:
        name = predictand.named(plotter.axis_name(fit) if fit.has_rows else "value")
        return name[0].upper() + name[1:] + (", as a rate" if rate else "")
    if not fit.has_rows:
        return "Mean rate" if rate else "Mean prediction"
    dataset, response = fit.dataset, response_name(fit)
    if dataset.observations.support.of_trials:
        return f"Chance of {response}" + ("" if dataset.success is None else f" = {dataset.success}")
    return f"{plotter.axis_name(fit)} per unit of exposure" if rate else f"Mean {plotter.axis_name(fit)}"


def _data_style(series: Sequence[_Series], place: int, size: float) -> dict[str, Any]:
    apart = sum(own.data is not None for own in series) > 1
    colour, shape = (marks.colour(place), marks.SHAPES[place]) if apart else (marks.MUTED, "o")
    return {"linestyle": "", "marker": shape, "mec": colour, "mfc": "none", "mew": 0.7, "ms": size}


def _draw_curves(series: Sequence[_Series], term: str, axis: str, part: FigureBase) -> None:
    axes = part.subplots()
    for place, own in enumerate(series):
        order = np.argsort(x := np.array(own.values, dtype=float))
        axes.plot(x[order], own.estimate[order], **marks.line(place, label=marks.named(own.name)))
        if own.data is not None:
            points = own.data.points()
            axes.plot(*points, **_data_style(series, place, 4.5 if len(points[0]) < 100 else 2.5))
    low, high = _limits(axes.get_ylim(), series)
    for place, own in enumerate(series):
        order = np.argsort(x := np.array(own.values, dtype=float))
        ends = np.clip([own.low[order], own.high[order]], low, high)
        axes.fill_between(x[order], *ends, color=marks.colour(place), alpha=0.16, linewidth=0)
    _stop_at(axes.set_ylim, series, low, high)
    marks.finish(axes, term, axis)
    _legend(part, axes, series)


def _draw_levels(series: Sequence[_Series], names: Sequence[str], axis: str, part: FigureBase) -> None:
    axes, rows = marks.row_axes(part, names)
    heights, shown = [_dodged(rows, place, len(series)) for place in range(len(series))], len(names)
    for place, own in enumerate(series):
        style: dict[str, Any] = {"color": marks.colour(place), "label": marks.named(own.name), "zorder": 3}
        axes.plot(own.estimate[:shown], heights[place], marks.SHAPES[place], **style)
        if own.data is not None:
            means = [own.data.mean_at(value) for value in own.values[:shown]]
            axes.plot(means, heights[place], **_data_style(series, place, 7))
    low, high = _limits(axes.get_xlim(), series)
    for place, own in enumerate(series):
        ends = np.clip([own.low[:shown], own.high[:shown]], low, high)
        axes.hlines(heights[place], *ends, color=marks.colour(place))
    _stop_at(axes.set_xlim, series, low, high)
    if len(series[0].values) > shown:
        axis += f" (the first {shown} of {len(series[0].values):,} levels)"
    axes.set_xlabel(marks.label(axis, 60))
    marks.plain_ticks(axes.xaxis)
    _legend(part, axes, series)


def _dodged(rows: Floats, place: int, count: int) -> Floats:
    """Closer together where there are many, so that each stays nearest its own row."""
    return rows + (marks.dodged(rows, place, count) - rows) * min(1.0, 4 / count)


def _limits(drawn: tuple[float, float], series: Sequence[_Series]) -> tuple[float, float]:
    """How far intervals are drawn, so that a boundless one does not flatten the rest."""
    widths = np.concatenate([own.high - own.low for own in series])
    usual = np.median(widths[np.isfinite(widths)]) if np.isfinite(widths).any() else 0.0
    reach = _REACH * max(drawn[1] - drawn[0], usual)
    return drawn[0] - reach, drawn[1] + reach


def _stop_at(set_limits: Callable[..., Any], series: Sequence[_Series], low: float, high: float) -> None:
    """An interval that is cut off runs to the edge, so that it does not seem to end."""
    under, over = any((own.low < low).any() for own in series), any((own.high > high).any() for own in series)
    set_limits(low if under else None, high if over else None)


def _legend(part: FigureBase, axes: Axes, series: Sequence[_Series]) -> None:
    if len(series) > 1:
        marks.legend(part, axes)
