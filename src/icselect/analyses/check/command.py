"""The simulation check, on the command line."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from icselect.analyses.command_line import FIT, AnalysisCommand, Options
from icselect.option_types import flag

if TYPE_CHECKING:
    from icselect.analyses.findings import Findings
    from icselect.ranking.candidates import Candidates


def _run(candidates: Candidates, findings: Findings, options: Options) -> None:
    if options["check"] or (options["nsim"] is not None and not options["goodness_of_fit"]):
        from icselect.analyses.check.run import check

        check(candidates, findings, options["nsim"], options["seed"])


COMMAND = AnalysisCommand(
    FIT,
    [
        flag("check", "See whether the data could pass for each model's simulations."),
        click.Option(
            ["--nsim"],
            type=int,
            help="Simulations for --check and --goodness-of-fit (default 999, fewer for large data). "
            "Alone, it runs --check.",
        ),
    ],
    _run,
)
