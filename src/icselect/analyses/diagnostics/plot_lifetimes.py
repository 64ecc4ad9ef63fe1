"""Survival curves by group: each model's beside the Kaplan–Meier estimates."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from icselect.analyses.diagnostics.plotted_fit import PlottedFit
from icselect.analyses.diagnostics.survival import estimated_survival, fitted_survival
from icselect.arrays import Floats, Ints
from icselect.errors import InputError
from icselect.output.plots import marks
from icselect.output.plots.panels import Panel, Plot
from icselect.output.reading_order import in_reading_order

if TYPE_CHECKING:
    from matplotlib.figure import FigureBase

_POINTS = 160


class _Group(NamedTuple):
    """Its rows, and their estimate as steps from the first entry to the last exit."""

    label: str
    places: Ints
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
    groups = [_group(fits[0], name, level, known[column[known] == level]) for level in levels]
    panels = []
    for fit in fits:
        grids = [np.linspace(group.x[0], group.x[-1], _POINTS) for group in groups]
        curves = [
            (grid, fitted_survival(fit.estimate, grid, fit.scheme.rows.take(group.places)))
            for group, grid in zip(groups, grids, strict=True)
        ]
        panels.append(Panel(fit.name, partial(_draw, fit, groups, curves), 3.4))
    caption = (
        f"The chance of lasting beyond each time, by {name}. The steps are the {groups[0].method} estimates, "
        "which allow for censoring and late entry. Each smooth curve is the model's, for the same rows."
    )
    return Plot(f"Survival by {name}", caption, panels)


def _group(fit: PlottedFit, name: str, level: Any, places: Ints) -> _Group:
    rows = fit.scheme.rows.take(places)
    found, start = (
        estimated_survival(rows),
        0.0 if rows.truncated_below is None else rows.truncated_below.min(),
    )
    shown = marks.thinned(len(found.x), 600) if len(found.x) else slice(None)
    x, sf = np.append(start, found.x[shown]), np.append(1.0, found.sf[shown])
    label = f"{name} = {level:g}" if isinstance(level, int | float) else str(level)
    return _Group(label, places, found.method, np.append(x, max(rows.y.max(), x[-1])), np.append(sf, sf[-1]))


def _draw(
    fit: PlottedFit, groups: list[_Group], curves: list[tuple[Floats, Floats]], part: FigureBase
) -> None:
    axes = part.subplots()
    for place, (group, curve) in enumerate(zip(groups, curves, strict=True)):
        axes.step(group.x, group.sf, where="post", color=marks.colour(place), linewidth=0.8, alpha=0.7)
        axes.plot(*curve, label=marks.label(group.label, 24, lines=1), **marks.line(place))
    axes.set(ylim=(0, 1.02), xlim=(min(group.x[0] for group in groups), None))
    marks.finish(axes, fit.response, "Chance of lasting longer")
    marks.percent_ticks(axes.yaxis)
    marks.legend(part, axes)
