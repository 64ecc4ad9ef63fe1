"""The scan over thresholds, on the command line."""

from __future__ import annotations

from typing import TYPE_CHECKING

from icselect.analyses.command_line import PRICES, AnalysisCommand, Options
from icselect.analyses.pricing.command import number_list
from icselect.option_types import flag

if TYPE_CHECKING:
    from icselect.analyses.findings import Findings
    from icselect.ranking.candidates import Candidates


def _run(candidates: Candidates, findings: Findings, options: Options) -> None:
    if options["tail"] or options["tail_thresholds"]:
        from icselect.analyses.tails.result import tail_section

        layer = (options["layers"] or [None])[-1]
        findings.add(tail_section(candidates, options["tail_thresholds"], layer, options["seed"]))


COMMAND = AnalysisCommand(
    PRICES,
    [
        flag("tail", "Fit a tail above a range of thresholds, and price the last of --layers under each."),
        number_list("tail-thresholds", "AMOUNTS", "The thresholds, in place of the usual ones."),
    ],
    _run,
)
