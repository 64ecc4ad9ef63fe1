"""The goodness-of-fit tests, on the command line."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from icselect.analyses.command_line import FIT, AnalysisCommand, Options
from icselect.option_types import flag, numbers

if TYPE_CHECKING:
    from icselect.analyses.findings import Findings
    from icselect.ranking.candidates import Candidates


def _run(candidates: Candidates, findings: Findings, options: Options) -> None:
    if options["goodness_of_fit"] or options["cells"]:
        from icselect.analyses.goodness.result import goodness_tests

        goodness_tests(candidates, findings, options["nsim"], options["seed"], cells=options["cells"])


COMMAND = AnalysisCommand(
    FIT,
    [
        flag(
            "goodness-of-fit",
            "Kolmogorov-Smirnov, Anderson-Darling, Cramer-von Mises and chi-square tests, by a bootstrap.",
        ),
        click.Option(
            ["--cells"],
            metavar="EDGES",
            multiple=True,
            callback=numbers,
            help="The edges between the chi-square's cells, as in 1k,5k,25k. By default, the data's bands.",
        ),
    ],
    _run,
)
