"""Effects, on the command line."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from icselect.analyses.command_line import PAPER, AnalysisCommand, Options
from icselect.errors import InputError
from icselect.option_types import names, text

if TYPE_CHECKING:
    from icselect.analyses.findings import Findings
    from icselect.ranking.candidates import Candidates


def _values(context: click.Context, option: click.Parameter, value: tuple[str, ...]) -> dict[str, list[Any]]:
    found: dict[str, list[Any]] = {}
    for setting in value:
        name, equals, values = setting.partition("=")
        if not equals:
            raise click.BadParameter(f"write it as in age=20,40,60, not {setting!r}.")
        found.setdefault(name.strip(), []).extend(names(context, option, values) or ())
    return found


def _run(candidates: Candidates, findings: Findings, options: Options) -> None:
    terms, at = options["effects"], options["effects_at"]
    if not terms:
        if at or options["effects_model"]:
            raise InputError("--effects-at and --effects-model apply to --effects.")
        return
    from icselect.analyses.effects import result
    from icselect.ranking.fits.predictands import Predictand

    model, asked = options["effects_model"], Predictand.asked(options["median"], options["cap"])
    for effect in result.several(
        candidates, result.covariates(candidates, model) if terms == ["all"] else terms, at, model, asked
    ):
        result.keep(findings, effect, model)


COMMAND = AnalysisCommand(
    PAPER,
    [
        click.Option(
            ["--effects"],
            metavar="A,B:C|all",
            multiple=True,
            callback=names,
            help="The mean prediction over each of these covariates. B:C is over two at once.",
        ),
        click.Option(
            ["--effects-at"],
            metavar="NAME=V,V",
            multiple=True,
            callback=_values,
            help="A covariate's values for --effects. With one, it is held there in the others. May repeat.",
        ),
        text("effects-model", "MODEL", "The model for --effects, in place of the average."),
    ],
    _run,
)
