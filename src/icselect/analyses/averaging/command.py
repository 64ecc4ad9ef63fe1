"""Averaged predictions and coefficients, on the command line."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from icselect.analyses.command_line import PRICES, AnalysisCommand, Options
from icselect.option_types import flag, text

if TYPE_CHECKING:
    from icselect.analyses.findings import Findings
    from icselect.ranking.candidates import Candidates


def _run(candidates: Candidates, findings: Findings, options: Options) -> None:
    if options["predict"]:
        from icselect.analyses.averaging.predictions import bounded_section, predictions_section
        from icselect.ranking.fits.predictions import Population

        data = Population(options["predict"]) if options["population"] else options["predict"]
        median, cap = options["median"], options["cap"]
        plain = not median and cap is None
        findings.add(
            predictions_section(candidates, data) if plain else bounded_section(candidates, data, median, cap)
        )
    elif (options["median"] or options["cap"] is not None) and not options["effects"]:
        raise click.UsageError(
            "--median and --cap say what to predict for the rows of --predict FILE, or in --effects."
        )
    if options["coefficients"]:
        from icselect.analyses.averaging.coefficients import coefficients_section

        findings.add(coefficients_section(candidates))


COMMAND = AnalysisCommand(
    PRICES,
    [
        text("predict", "FILE", "Averaged predictions for these rows, with standard errors."),
        flag("median", "Predict the median, and not the mean. Also for --effects."),
        click.Option(
            ["--cap"], type=float, help="Predict the mean of the value capped here. Also for --effects."
        ),
        flag("population", "Predict the mean over all groups, and not with each group's random effects."),
        flag("coefficients", "Each coefficient across the models, and its average."),
    ],
    _run,
)
