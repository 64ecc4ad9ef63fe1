"""Cross-validation, on the command line."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from icselect.analyses.command_line import CERTAINTY, AnalysisCommand, Options, given
from icselect.option_types import flag, text

if TYPE_CHECKING:
    from icselect.analyses.findings import Findings
    from icselect.ranking.candidates import Candidates


def _folds(context: click.Context, option: click.Parameter, value: Any) -> int | str | None:
    return value if value in (None, "loo") else click.IntRange(min=2).convert(value, option, context)


def _run(candidates: Candidates, findings: Findings, options: Options) -> None:
    if (own := given(options, folds="folds", groups="groups")) or options["cross_validate"]:
        from icselect.analyses.cross_validation.result import cross_validate

        cross_validate(candidates, findings, seed=options["seed"], **own)


COMMAND = AnalysisCommand(
    CERTAINTY,
    [
        flag("cross-validate", "Score each model on held-out rows."),
        click.Option(
            ["--folds"],
            metavar="K|loo",
            callback=_folds,
            help="Cross-validate in K folds (default 10), or one by one.",
        ),
        text("groups", "COL", "Cross-validate by holding out whole groups."),
    ],
    _run,
)
