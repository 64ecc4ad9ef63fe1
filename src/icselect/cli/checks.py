"""The options that ask whether the models fit."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from icselect.results.comparison import Comparison

TITLE = "Whether the models fit"
OPTIONS = [
    click.Option(
        ["--check"], is_flag=True, help="See whether the data could pass for each model's simulations."
    ),
    click.Option(
        ["--goodness-of-fit"],
        is_flag=True,
        help="Kolmogorov-Smirnov, Anderson-Darling, Cramer-von Mises and chi-square tests, by a bootstrap.",
    ),
    click.Option(
        ["--nsim"],
        type=int,
        help="Simulations for those two (default 999, fewer for large data). Alone, it runs --check.",
    ),
]


def run(result: Comparison, options: Mapping[str, Any]) -> None:
    if options["check"] or (options["nsim"] is not None and not options["goodness_of_fit"]):
        result.check(options["nsim"], options["seed"])
    if options["goodness_of_fit"]:
        result.goodness_of_fit(options["nsim"], options["seed"])
