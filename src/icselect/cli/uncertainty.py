"""Tests, resampling, cross-validation and recovery, from the command line."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import click

import icselect
from icselect.cli.options import numbers, text

if TYPE_CHECKING:
    from icselect.results.comparison import Comparison


def _folds(context: click.Context, option: click.Parameter, value: Any) -> int | str | None:
    return value if value in (None, "loo") else click.IntRange(min=2).convert(value, option, context)


def _count(name: str, help: str) -> click.Option:
    return click.Option([f"--{name}"], type=click.IntRange(min=1), metavar="N", help=help)


# These two need no rows, so `icselect compare` has them too.
TEST_OPTIONS = [
    click.Option(
        ["--versus"],
        nargs=2,
        multiple=True,
        metavar="COMPLEX SIMPLE",
        help="Test one model against another. May repeat.",
    ),
    text("nested", "regular|boundary", "State how SIMPLE lies in COMPLEX, where the fits cannot show it."),
]
TITLE = "How sure the choice is"
OPTIONS = [
    *TEST_OPTIONS,
    _count("versus-nsim", "Samples for a test by parametric bootstrap (default 999)."),
    click.Option(["--stability"], is_flag=True, help="Show how often each model wins under resampling."),
    _count("nboot", "Resamples for --stability (default 500)."),
    click.Option(["--cross-validate"], is_flag=True, help="Score each model on held-out rows."),
    click.Option(
        ["--folds"],
        metavar="K|loo",
        callback=_folds,
        help="Cross-validate in K folds (default 10), or one by one.",
    ),
    text("groups", "COL", "Cross-validate by holding out whole groups."),
    click.Option(["--recovery"], is_flag=True, help="Simulate from one fit, and see what AIC and BIC pick."),
    text("truth", "MODEL", "The fit that --recovery simulates from (default: the best)."),
    click.Option(
        ["--sizes"], metavar="N,N", multiple=True, callback=numbers, help="Sample sizes for --recovery."
    ),
    _count("recovery-nsim", "Samples of each size for --recovery (default 200)."),
]


def run(result: Comparison, options: Mapping[str, Any]) -> None:
    """An analysis runs if its flag or any of its own options is given."""

    def given(**names: str) -> dict[str, Any]:
        return {argument: options[name] for argument, name in names.items() if options[name] is not None}

    seed = options["seed"]
    run_tests(result, options, seed=seed, **given(nsim="versus_nsim"))
    if (own := given(nboot="nboot")) or options["stability"]:
        result.stability(seed=seed, **own)
    if (own := given(folds="folds", groups="groups")) or options["cross_validate"]:
        result.cross_validate(seed=seed, **own)
    if (own := given(truth="truth", sizes="sizes", nsim="recovery_nsim")) or options["recovery"]:
        icselect.recovery(result, seed=seed, **own)


def run_tests(result: Comparison, options: Mapping[str, Any], **arguments: Any) -> None:
    for name in ("nested", "versus-nsim"):
        if options.get(name.replace("-", "_")) and not options["versus"]:
            raise click.UsageError(f"--{name} is for a pair of models: add --versus COMPLEX SIMPLE.")
    for complex, simple in options["versus"]:
        _ = result.versus(complex, simple, options["nested"], **arguments).p_value  # this runs a bootstrap
