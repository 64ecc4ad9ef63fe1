"""The rating table, on the command line."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from icselect.analyses.command_line import PRICES, AnalysisCommand, Options
from icselect.option_types import flag

if TYPE_CHECKING:
    from icselect.analyses.findings import Findings
    from icselect.ranking.candidates import Candidates


def _levels(context: click.Context, option: click.Parameter, value: Any) -> dict[str, str] | None:
    for text in (text for text in value if "=" not in text):
        raise click.BadParameter(f"write it as in area=town, not {text!r}.")
    return {name.strip(): level.strip() for name, level in (text.split("=", 1) for text in value)} or None


def _run(candidates: Candidates, findings: Findings, options: Options) -> None:
    if options["relativities"] or options["base"]:
        from icselect.analyses.relativities.result import relativities_section

        findings.add(relativities_section(candidates, base=options["base"]))


BASE = click.Option(
    ["--base"],
    metavar="TERM=LEVEL",
    multiple=True,
    callback=_levels,
    help="A base level of the rating table (default: that with the most exposure), or the value "
    "that a number counts from. May repeat.",
)
COMMAND = AnalysisCommand(
    PRICES, [flag("relativities", "A rating table that balances to the experience."), BASE], _run
)
