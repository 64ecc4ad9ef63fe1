"""The groups' effects, on the command line."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from icselect.analyses.command_line import PAPER, AnalysisCommand, Options
from icselect.option_types import text

if TYPE_CHECKING:
    from icselect.analyses.findings import Findings
    from icselect.ranking.candidates import Candidates


def _run(candidates: Candidates, findings: Findings, options: Options) -> None:
    """The leader's variances are always shown, as they are what a formula with effects asks about."""
    leader = candidates.leaders()[0]
    if leader.random_part is not None:
        section = leader.random_part.section(leader.approximation_error)
        findings.add(replace(section, title=f"{section.title} of {leader.name}"))
    if options["group_effects"]:
        from icselect.analyses.groups.result import leading_mixed_fit
        from icselect.ranking.fits.random_effects import group_effects

        estimate = leading_mixed_fit(candidates.leaders()).with_effects("--group-effects")
        findings.add(group_effects(estimate, options["group_effects"]))


COMMAND = AnalysisCommand(
    PAPER, [text("group-effects", "FACTOR", "Each group's random effects, with standard errors.")], _run
)
