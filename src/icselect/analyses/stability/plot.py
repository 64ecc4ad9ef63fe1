"""The share of resamples that each model wins."""

from __future__ import annotations

import numpy as np

from icselect.analyses.criterion_marks import criteria_in, shares_panel
from icselect.analyses.plotting import PlotRequest
from icselect.analyses.stability import StabilityDetails, result
from icselect.output.plots import marks
from icselect.output.plots.panels import Plot


def stability(request: PlotRequest) -> Plot:
    findings = request.findings
    section = findings.get("stability") or result.stability(request.candidates, findings, seed=request.seed)
    table, details = section.grid, section.details_as(StabilityDetails)
    most = np.max([marks.numbers(table, criterion.name) for criterion in criteria_in(table)], axis=0)
    count = len(most) if len(most) <= marks.MOST_ROWS else np.clip(np.count_nonzero(most), 3, marks.MOST_ROWS)
    places = np.sort(np.argsort(-most, kind="stable")[:count])
    axis = f"Share of {details.nboot:,} resamples"
    caption = (
        "How often each model comes first when the data are resampled. Wins that are spread out mean that "
        f"another sample could well choose otherwise.{marks.leading(len(places), len(table))}"
    )
    return Plot("Stability", caption, [shares_panel(table, "model", places, "Resamples won", axis)])


def inclusion(request: PlotRequest) -> Plot:
    result.inclusion(request.candidates, request.findings)
    section = request.findings.get("inclusion") or request.findings["fold_inclusion"]
    places = np.arange(min(len(section.grid), 30))
    caption = section.sentences[0] + marks.leading(len(places), len(section.grid), "terms")
    panel = shares_panel(section.grid, "term", places, section.title, "Share in which it is chosen")
    return Plot("Inclusion", caption, [panel])
