"""What each criterion picks, and what its picks lose, against the sample size."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from icselect.analyses.criterion_marks import criteria_in, criterion_mark
from icselect.analyses.plotting import PlotRequest
from icselect.analyses.recovery import RecoveryDetails
from icselect.errors import InputError
from icselect.output.plots import marks
from icselect.output.plots.panels import Panel, Plot
from icselect.output.section import Section
from icselect.ranking.criteria import Criterion

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import FigureBase


def recovery(request: PlotRequest) -> Plot:
    findings = request.findings
    if (details := findings.details(RecoveryDetails)) is None:
        raise InputError("The recovery plot needs its study: run ics.recovery(result), or add --recovery.")
    return picks_and_losses(details.truth, findings["recovery"], findings["recovery_loss"])


def picks_and_losses(truth: str, picks: Section, losses: Section) -> Plot:
    table = picks.grid
    models, sizes = np.array(table.cells("model")), marks.numbers(losses.grid, "n")
    shares = {criterion: marks.numbers(table, criterion.name) for criterion in criteria_in(table)}
    totals = dict.fromkeys(models.tolist(), 0.0)
    for model, share in zip(models.tolist(), np.sum(list(shares.values()), axis=0), strict=True):
        totals[model] += share
    rivals = sorted((model for model in totals if model != truth and totals[model]), key=lambda m: -totals[m])
    shown = [truth, *rivals[: len(marks.COLOURS) - 1]]

    def by_size(axes: Axes, name: str) -> None:
        axes.set_xscale("log")
        marks.finish(axes, "Sample size (log scale)", name)
        if len(sizes) <= 7:
            axes.set_xticks(sizes, marks.Numbers().format_ticks(sizes.tolist()))

    def draw_picks(criterion: Criterion, part: FigureBase) -> None:
        axes = part.subplots()
        for place, model in enumerate(shown):
            look = marks.line(place, marker=marks.SHAPES[place], markersize=4)
            name = marks.named(f"{model} (true)" if model == truth else model)
            axes.plot(sizes, shares[criterion][models == model], label=name, **look)
        axes.set_ylim(-0.03, 1.03)
        by_size(axes, "Share of samples")
        marks.percent_ticks(axes.yaxis)
        marks.legend(part, axes)

    def draw_losses(part: FigureBase) -> None:
        axes = part.subplots()
        for criterion in shares:
            for suffix, name, dashes, fill in (("", "mean", "-", "full"), ("_median", "median", ":", "none")):
                mark = criterion_mark(criterion, label=f"{criterion.label}, {name}", fillstyle=fill)
                axes.plot(sizes, marks.numbers(losses.grid, criterion.name + suffix), ls=dashes, **mark)
        if axes.dataLim.ymin > 0:
            axes.set_yscale("log")
        by_size(axes, "Loss per observation")
        marks.legend(part, axes)

    height = 3.2 + marks.legend_height(shown)
    panels = [Panel(f"What {own.label} picks", partial(draw_picks, own), height) for own in shares]
    caption = (
        f"With samples simulated from {truth}: how often each criterion picks each model, and how far its "
        "picks fall short of the truth on new observations (the Kullback–Leibler loss; smaller is better)."
        + marks.leading(len(shown), len(rivals) + 1, "models that were picked")
    )
    return Plot("Recovery", caption, [*panels, Panel("What the picks lose", draw_losses, height)])
