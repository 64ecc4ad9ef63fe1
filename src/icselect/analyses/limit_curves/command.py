"""Increased-limit factors and exposure curves, on the command line."""

from __future__ import annotations

from typing import TYPE_CHECKING

from icselect.analyses.command_line import PRICES, AnalysisCommand, Options
from icselect.analyses.pricing.command import number_list

if TYPE_CHECKING:
    from icselect.analyses.findings import Findings
    from icselect.ranking.candidates import Candidates


def _run(candidates: Candidates, findings: Findings, options: Options) -> None:
    if options["increased_limits"] or options["exposure_curve"]:
        from icselect.analyses.limit_curves.result import exposure_section, increased_limits_section

        data = options["at"] or options["data"]
        if limits := options["increased_limits"]:
            findings.add(increased_limits_section(candidates, limits, data=data))
        if maximum := options["exposure_curve"]:
            findings.add(exposure_section(candidates, maximum[-1], data=data))


COMMAND = AnalysisCommand(
    PRICES,
    [
        number_list("increased-limits", "LIMITS", "Increased-limit factors. The first is the basic limit."),
        number_list("exposure-curve", "MAXIMUM", "The exposure curve of a risk with this maximum loss."),
    ],
    _run,
)
