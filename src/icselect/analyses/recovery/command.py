"""The recovery study, on the command line."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from icselect.analyses.command_line import CERTAINTY, AnalysisCommand, Options, given
from icselect.option_types import count, flag, numbers, text

if TYPE_CHECKING:
    from icselect.analyses.findings import Findings
    from icselect.ranking.candidates import Candidates


def _run(candidates: Candidates, findings: Findings, options: Options) -> None:
    if (own := given(options, truth="truth", sizes="sizes", nsim="recovery_nsim")) or options["recovery"]:
        from icselect.analyses.recovery.result import study_recovery

        study_recovery(candidates, findings, seed=options["seed"], **own)


COMMAND = AnalysisCommand(
    CERTAINTY,
    [
        flag("recovery", "Simulate from one fit, and see what AIC and BIC pick."),
        text("truth", "MODEL", "The fit that --recovery simulates from (default: the best)."),
        click.Option(
            ["--sizes"], metavar="N,N", multiple=True, callback=numbers, help="Sample sizes for --recovery."
        ),
        count("recovery-nsim", "Samples of each size for --recovery (default 200)."),
    ],
    _run,
)
