"""Tests of one model against another, on the command line."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from icselect.analyses.command_line import CERTAINTY, AnalysisCommand, Options, given
from icselect.option_types import count, text

if TYPE_CHECKING:
    from icselect.analyses.findings import Findings
    from icselect.ranking.candidates import Candidates


# These two need no rows, so `icselect compare` has them too.
PAIRS = [
    click.Option(
        ["--versus"],
        nargs=2,
        multiple=True,
        metavar="COMPLEX SIMPLE",
        help="Test one model against another. May repeat.",
    ),
    text("nested", "regular|boundary", "State how SIMPLE lies in COMPLEX, where the fits cannot show it."),
]


def _run(candidates: Candidates, findings: Findings, options: Options) -> None:
    for name in ("nested", "versus-nsim"):
        if options.get(name.replace("-", "_")) and not options["versus"]:
            raise click.UsageError(f"--{name} is for a pair of models: add --versus COMPLEX SIMPLE.")
    simulating = given(options, nsim="versus_nsim", seed="seed")
    for complex, simple in options["versus"]:
        from icselect.analyses.versus.result import versus

        # Reading the p-value runs a bootstrap.
        _ = versus(candidates, findings, complex, simple, options["nested"], **simulating).p_value


COMMAND = AnalysisCommand(
    CERTAINTY,
    [*PAIRS, count("versus-nsim", "Samples for a test by parametric bootstrap (default 999).")],
    _run,
)
