"""Validation, on the command line."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from icselect.analyses.command_line import CERTAINTY, AnalysisCommand, Options
from icselect.option_types import names, text

if TYPE_CHECKING:
    from icselect.analyses.findings import Findings
    from icselect.ranking.candidates import Candidates


def _run(candidates: Candidates, findings: Findings, options: Options) -> None:
    if options["validate"] is not None:
        from icselect.analyses.validation.result import validate

        validate(candidates, findings, options["validate"], options["validate_by"])
    elif options["validate_by"]:
        raise click.UsageError("--validate-by splits the rows of --validate FILE.")


VALIDATE = text("validate", "FILE", "Score the models on these later rows.")
BY = click.Option(
    ["--validate-by"],
    metavar="COL,COL",
    multiple=True,
    callback=names,
    help="Actual against expected on those rows, for each value.",
)
COMMAND = AnalysisCommand(CERTAINTY, [VALIDATE, BY], _run)
