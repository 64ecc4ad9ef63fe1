"""Resampling, on the command line."""

from __future__ import annotations

from typing import TYPE_CHECKING

from icselect.analyses.command_line import CERTAINTY, AnalysisCommand, Options, given
from icselect.option_types import count, flag

if TYPE_CHECKING:
    from icselect.analyses.findings import Findings
    from icselect.ranking.candidates import Candidates


def _run(candidates: Candidates, findings: Findings, options: Options) -> None:
    if (own := given(options, nboot="nboot")) or options["stability"]:
        from icselect.analyses.stability.result import stability

        stability(candidates, findings, seed=options["seed"], **own)


COMMAND = AnalysisCommand(
    CERTAINTY,
    [
        flag("stability", "Show how often each model wins under resampling."),
        count("nboot", "Resamples for --stability (default 500)."),
    ],
    _run,
)
