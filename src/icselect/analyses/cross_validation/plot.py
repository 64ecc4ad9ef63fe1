"""Each model's held-out score, behind the best."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from icselect.analyses.cross_validation.result import cross_validate
from icselect.analyses.plotting import PlotRequest
from icselect.output.plots import marks
from icselect.output.plots.panels import Panel, Plot

if TYPE_CHECKING:
    from matplotlib.figure import FigureBase


def cross_validation(request: PlotRequest) -> Plot:
    candidates, findings = request.candidates, request.findings
    table = (findings.get("cross_validation") or cross_validate(candidates, findings, seed=request.seed)).grid
    places = np.arange(min(len(table), marks.MOST_ROWS))
    names = marks.names(table, "model", places)
    delta, se = (marks.numbers(table, column)[places] for column in ("delta", "se"))

    def draw(part: FigureBase) -> None:
        axes, rows = marks.row_axes(part, names)
        known = np.isfinite(delta)
        axes.axvline(0, color=marks.MUTED, linewidth=0.8)
        axes.hlines(rows[known], delta[known] - 2 * se[known], delta[known] + 2 * se[known], color=marks.BLUE)
        axes.plot(delta[known], rows[known], "o", color=marks.BLUE)
        for row, value in zip(rows[~known], delta[~known], strict=True):
            marks.row_note(axes, row, "failed" if np.isnan(value) else "infinite")
        axes.set_xlabel("Held-out log score behind the best")
        marks.plain_ticks(axes.xaxis)
        if delta[known].max(initial=0) > 50:
            marks.compress(axes)

    caption = (
        "How far each model falls behind the best in predicting rows that it was not fitted to, with two "
        "standard errors on either side. Where a line crosses zero, the two cannot be told apart."
        + marks.leading(len(places), len(table))
    )
    return Plot("Cross-validation", caption, [Panel("Cross-validation", draw, marks.rows_height(names, 0.9))])
