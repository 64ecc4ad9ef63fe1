"""Prices, averaged predictions and coefficients, on the command line."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import click

from icselect.cli.options import names, number, numbers

if TYPE_CHECKING:
    from icselect.results.comparison import Comparison


def _layers(context: click.Context, option: click.Parameter, value: Any) -> list[list[float]] | None:
    layers = []
    for text in names(context, option, value) or ():
        parts = re.split(r"xs|:", text.lower().replace("unlimited", "inf"))
        if len(parts) != 2:
            raise click.BadParameter(f"write it as in 500xs1000, with no thousands separators, not {text!r}.")
        layers.append([number(part.strip("_ ")) for part in parts])
    return layers or None


def _covariates(context: click.Context, option: click.Parameter, value: Any) -> dict[str, list[str]] | None:
    row = {}
    for text in value:
        name, equals, level = text.partition("=")
        if not equals:
            raise click.BadParameter(f"write it as in region=north, not {text!r}.")
        row[name.strip()] = [level.strip()]
    return row or None


def _numbers(name: str, metavar: str, help: str) -> click.Option:
    return click.Option([f"--{name}"], metavar=metavar, multiple=True, callback=numbers, help=help)


TITLE = "Prices and predictions"
OPTIONS = [
    click.Option(
        ["--quantities"],
        is_flag=True,
        help="Price each model and their mixture, as does any option down to --interval-nboot.",
    ),
    _numbers("var", "LEVELS", "Value at risk, as in 0.99,0.995."),
    _numbers("tvar", "LEVELS", "Tail value at risk."),
    _numbers("limited", "LIMITS", "Limited expected values."),
    click.Option(
        ["--layers"],
        metavar="WIDTHxsATTACHMENT",
        multiple=True,
        callback=_layers,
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
    click.Option(["--interval-nboot"], type=int, help="Resamples for them; 0 for a normal approximation."),
    click.Option(
        ["--predict"], metavar="FILE", help="Averaged predictions for these rows, with standard errors."
    ),
    click.Option(
        ["--coefficients"], is_flag=True, help="Each coefficient across the models, and its average."
    ),
    click.Option(
        ["--relativities"], is_flag=True, help="The best model as a rating table, for counts and losses."
    ),
]
_PASSED_ON = ("var", "tvar", "limited", "layers", "above", "below", "data", "interval")


def run(result: Comparison, options: Mapping[str, Any]) -> None:
    arguments = {name: options[name] for name in _PASSED_ON if options[name] is not None}
    if options["at"]:
        if "data" in arguments:
            raise click.UsageError("Give the covariates by --at or by --data, not both.")
        arguments["data"] = options["at"]
    if options["interval_nboot"] is not None:
        arguments["nboot"] = options["interval_nboot"]
    if arguments or options["quantities"]:
        result.quantities(**arguments, seed=options["seed"])
    if options["predict"]:
        from icselect.results.pricing.predictions import predictions_section

        result.add(predictions_section(result, options["predict"]))
    if options["coefficients"]:
        result.coefficients  # noqa: B018 (reading it adds its section)
    if options["relativities"]:
        result.relativities()
