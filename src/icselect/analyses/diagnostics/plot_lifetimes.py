"""Survival curves by group: each model's beside the Kaplan–Meier estimates."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from icselect.analyses.diagnostics.plotted_fit import PlottedFit
from icselect.analyses.diagnostics.survival import (
    beyond,
    estimated_survival,
    fitted_survival,
    is_well_observed,
    steady_start,
)
from icselect.arrays import Floats, Ints
from icselect.errors import InputError
from icselect.output.plots import marks
from icselect.output.plots.panels import Panel, Plot
from icselect.output.reading_order import in_reading_order
from icselect.output.wording import listed, threshold

if TYPE_CHECKING:
    from matplotlib.figure import FigureBase

    from icselect.data.observations import Observations

_POINTS = 160


class _Group(NamedTuple):
    """Its rows, and their estimate as steps from the first entry to the last exit."""

    label: str
    places: Ints
    start: float | None  # the time that they are known to have lasted to, where that is no mere first entry
    method: str
    x: Floats
    sf: Floats


def survival_by_group(fits: list[PlottedFit], name: str, column: NDArray[Any]) -> Plot:
    known = np.flatnonzero(np.not_equal(column, None) & (column == column))  # type: ignore[call-overload]
    levels = sorted(set(column[known].tolist()), key=lambda level: (isinstance(level, str), level))
    levels = in_reading_order(levels)
    if not 0 < len(levels) <= len(marks.COLOURS):
        raise InputError(
            f"Survival curves take up to {len(marks.COLOURS)} groups, and {name!r} has {len(levels):,} "
            "values. Name a column that bands them."
        )
    places = [known[column[known] == level] for level in levels]
    starts = _starts([fits[0].scheme.rows.take(own) for own in places])
    groups = [_group(fits[0], name, *own) for own in zip(levels, places, starts, strict=True)]
    panels = []
    for fit in fits:
        grids = [np.linspace(group.x[0], group.x[-1], _POINTS) for group in groups]
        curves = [
            (
                grid,
                fitted_survival(fit.estimate, grid, beyond(fit.scheme.rows.take(group.places), group.start)),
            )
            for group, grid in zip(groups, grids, strict=True)
        ]
        panels.append(Panel(fit.name, partial(_draw, fit, groups, curves), 3.4))
    caption = (
        f"The chance of lasting beyond each time, by {name}. The steps are the {groups[0].method} estimates, "
        "which allow for censoring and late entry. Each smooth curve is the model's, for the same rows."
    )
    if later := [group for group in groups if group.start is not None]:
        own = listed([f"{threshold(group.x[0])} for {group.label}" for group in later], most=len(later))
        caption += (
            f" Steps and curves are conditional on lasting beyond {_common_start(groups) or own}, since "
            "too few are at risk before that for an estimate. The models are fitted to all the rows."
        )
    return Plot(f"Survival by {name}", caption, panels)


def _starts(groups: list[Observations]) -> list[float | None]:
    """The latest start that any group needs, for all alike, unless some group has thinned out by then."""
    own = [steady_start(rows) for rows in groups]
    latest = max((start for start in own if start is not None), default=None)
    if latest is not None and all(is_well_observed(rows, latest) for rows in groups):
        return [latest] * len(groups)
    return own


def _common_start(groups: list[_Group]) -> str:
    start = groups[0].start
    return threshold(start) if start is not None and all(own.start == start for own in groups) else ""


def _group(fit: PlottedFit, name: str, level: Any, places: Ints, start: float | None) -> _Group:
    rows = beyond(fit.scheme.rows.take(places), start)
    found, first = (
        estimated_survival(rows),
        0.0 if rows.truncated_below is None else rows.truncated_below.min(),
    )
    shown = marks.thinned(len(found.x), 600) if len(found.x) else slice(None)
    x, sf = np.append(first, found.x[shown]), np.append(1.0, found.sf[shown])
    label = f"{name} = {level:g}" if isinstance(level, int | float) else str(level)
    return _Group(
        label, places, start, found.method, np.append(x, max(rows.y.max(), x[-1])), np.append(sf, sf[-1])
    )


def _draw(
    fit: PlottedFit, groups: list[_Group], curves: list[tuple[Floats, Floats]], part: FigureBase
) -> None:
    axes = part.subplots()
    for place, (group, curve) in enumerate(zip(groups, curves, strict=True)):
        axes.step(group.x, group.sf, where="post", color=marks.colour(place), linewidth=0.8, alpha=0.7)
        axes.plot(*curve, label=marks.label(group.label, 24, lines=1), **marks.line(place))
    axes.set(ylim=(0, 1.02), xlim=(min(group.x[0] for group in groups), None))
    given = f", if beyond {start}" if (start := _common_start(groups)) else ""
    marks.finish(axes, fit.response, f"Chance of lasting longer{given}")
    marks.percent_ticks(axes.yaxis)
    marks.legend(part, axes)
