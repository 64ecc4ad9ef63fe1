"""The rating table, on the command line."""

from __future__ import annotations

from typing import TYPE_CHECKING

from icselect.analyses.command_line import PRICES, AnalysisCommand, Options
from icselect.option_types import flag

if TYPE_CHECKING:
    from icselect.analyses.findings import Findings
    from icselect.ranking.candidates import Candidates


def _run(candidates: Candidates, findings: Findings, options: Options) -> None:
    if options["relativities"]:
        from icselect.analyses.relativities.result import relativities_section

        findings.add(relativities_section(candidates.best))


COMMAND = AnalysisCommand(
    PRICES, [flag("relativities", "The best model as a rating table, for counts and losses.")], _run
)
