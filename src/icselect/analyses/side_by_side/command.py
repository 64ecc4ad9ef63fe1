"""The table of models, on the command line."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from icselect.analyses.command_line import PAPER, AnalysisCommand, Options, given
from icselect.analyses.side_by_side import SHOWS
from icselect.option_types import flag, text

if TYPE_CHECKING:
    from icselect.analyses.findings import Findings
    from icselect.ranking.candidates import Candidates


def _run(candidates: Candidates, findings: Findings, options: Options) -> None:
    models, arguments = options["side_by_side_model"] or None, given(options, show="side_by_side_show")
    if options["side_by_side"] or models or arguments or options["no_stars"]:
        from icselect.analyses.side_by_side.result import side_by_side_section

        findings.add(side_by_side_section(candidates, models, stars=not options["no_stars"], **arguments))


COMMAND = AnalysisCommand(
    PAPER,
    [
        flag("side-by-side", "The leading models' coefficients in one table, as journals print them."),
        click.Option(
            ["--side-by-side-model"], metavar="MODEL", multiple=True, help="A column of it. May repeat."
        ),
        text("side-by-side-show", "|".join(SHOWS), "Standard errors, intervals, or ratios with intervals."),
        flag("no-stars", "Leave the stars for p-values out of it."),
    ],
    _run,
)
