"""Prices, on the command line."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

import click

from icselect.analyses.command_line import PRICES, AnalysisCommand, Options, given
from icselect.option_types import names, number, numbers, plain_numbers

if TYPE_CHECKING:
    from icselect.analyses.findings import Findings
    from icselect.ranking.candidates import Candidates


def layers(context: click.Context, option: click.Parameter, value: Any) -> list[list[float]] | None:
    found = []
    for text in names(context, option, value) or ():
        parts = re.split(r"xs|:", text.lower().replace("unlimited", "inf"))
        if len(parts) != 2:
            raise click.BadParameter(f"write it as in 500xs1000, with no thousands separators, not {text!r}.")
        found.append([number(part.strip("_ ")) for part in parts])
    return found or None


def _covariates(context: click.Context, option: click.Parameter, value: Any) -> dict[str, list[str]] | None:
    row = {}
    for text in value:
        name, equals, level = text.partition("=")
        if not equals:
            raise click.BadParameter(f"write it as in region=north, not {text!r}.")
        row[name.strip()] = [level.strip()]
    return row or None


def number_list(name: str, metavar: str, help: str) -> click.Option:
    return click.Option([f"--{name}"], metavar=metavar, multiple=True, callback=numbers, help=help)


def _run(candidates: Candidates, findings: Findings, options: Options) -> None:
    passed_on = ("var", "tvar", "limited", "layers", "return_periods", "above", "below", "data", "interval")
    arguments = given(options, nboot="interval_nboot", **{name: name for name in passed_on})
    if options["at"]:
        if "data" in arguments:
            raise click.UsageError("Give the covariates by --at or by --data, not both.")
        arguments["data"] = options["at"]
    if arguments or options["quantities"]:
        from icselect.analyses.pricing.result import quantities

        quantities(candidates, findings, seed=options["seed"], **arguments)


COMMAND = AnalysisCommand(
    PRICES,
    [
        click.Option(
            ["--quantities"],
            is_flag=True,
            help="Price each model and their mixture, as does any option down to --interval-nboot.",
        ),
        number_list("var", "LEVELS", "Value at risk, as in 0.99,0.995."),
        number_list("tvar", "LEVELS", "Tail value at risk."),
        click.Option(
            ["--return-periods"],
            metavar="PERIODS",
            multiple=True,
            callback=plain_numbers,
            help="Return levels of maxima, as in 10,100.",
        ),
        number_list("limited", "LIMITS", "Limited expected values."),
        click.Option(
            ["--layers"],
            metavar="WIDTHxsATTACHMENT",
            multiple=True,
            callback=layers,
            help="Layers, as in 500xs1000 or 1mxs250k.",
        ),
        click.Option(
            ["--above"], type=float, help="Price per loss above this (default: the smallest deductible)."
        ),
        click.Option(["--below"], type=float, help="Price per loss of at most this."),
        click.Option(
            ["--at"],
            metavar="COL=VALUE",
            multiple=True,
            callback=_covariates,
            help="A covariate to price for. May repeat.",
        ),
        click.Option(["--data"], metavar="FILE", help="Rows of covariates to price for, pooled."),
        click.Option(
            ["--interval"], type=float, metavar="LEVEL", help="Add intervals to the prices, as in 0.95."
        ),
        click.Option(
            ["--interval-nboot"], type=int, help="Resamples for them; 0 for a normal approximation."
        ),
    ],
    _run,
)
