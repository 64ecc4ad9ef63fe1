"""The commands that fit and rank. Each option is handed to the Python function under its own name."""

from collections.abc import Mapping
from contextlib import nullcontext
from functools import partial
from itertools import chain
from pkgutil import resolve_name
from typing import Any

import click

import icselect
from icselect import analyses
from icselect.analyses.command_line import AnalysisCommand
from icselect.cli import plots
from icselect.cli.emit import check_destinations, each_segment, emit
from icselect.cli.options import AIM, NEW_ROW_FILES, NEW_ROWS, OUTPUT, READING, data_file, with_new_rows
from icselect.data.partitions import Remote
from icselect.data.partitions.cluster import connected
from icselect.option_types import flag, names, per_row, text
from icselect.options import OUTCOMES, SHARED, Option, OutcomeListing


def _fixed(context: click.Context, option: click.Parameter, value: Any) -> dict[str, dict[str, float]] | None:
    fixed: dict[str, dict[str, float]] = {}
    for setting in names(context, option, value) or ():
        target, equals, number = setting.partition("=")
        family, point, parameter = target.strip().partition(".")
        if not (equals and point):
            raise click.BadParameter(f"write it as in gamma.alpha=2, not {setting!r}.")
        fixed.setdefault(family, {})[parameter] = click.FLOAT(number, option, context)
    return fixed or None


def _columns(context: click.Context, option: click.Parameter, value: Any) -> str | list[str] | None:
    columns = names(context, option, value)
    return columns[0] if columns and len(columns) == 1 else columns


def _labels(context: click.Context, option: click.Parameter, value: Any) -> list[str] | None:
    """One use of the option lists them with commas. Several give a label each, which may hold a comma."""
    return list(value) if len(value) > 1 else names(context, option, value)


def _option(declared: Option) -> click.Option:
    name, help = declared.name.replace("_", "-"), declared.help
    match declared.kind:
        case "number" | "bound":
            return per_row(name, help)
        case "switch":
            return flag(name, help)
        case "groups":
            return click.Option([f"--{name}"], metavar="COL,COL", multiple=True, callback=_columns, help=help)
        case "labels":
            return click.Option([f"--{name}"], metavar="A,B,C", multiple=True, callback=_labels, help=help)
        case "choice":
            return text(name, "|".join(declared.choices), help)
        case kind:
            return text(name, {"flag": "COL", "terms": "TERMS", "label": "LABEL"}[kind], help)


FAMILIES = click.Option(
    ["--families"],
    metavar="A,B|all",
    multiple=True,
    callback=names,
    help="The candidates. `icselect families` lists them.",
)
MODELS = [
    FAMILIES,
    *AIM,
    click.Option(
        ["--fixed"],
        metavar="FAMILY.NAME=VALUE",
        multiple=True,
        callback=_fixed,
        help="Hold a parameter at a value, as in gamma.alpha=2. May repeat.",
    ),
    text("search", "all|best|stepwise", "Choose among the formula's terms as well."),
    click.Option(
        ["--keep"],
        metavar="A,B",
        multiple=True,
        callback=names,
        help="Terms that every searched model holds.",
    ),
    click.Option(["--max-terms"], type=int, help="The most terms that a searched model may hold."),
    click.Option(
        ["--exclusive"],
        metavar="A,B",
        multiple=True,
        callback=lambda context, option, value: [names(context, option, group) for group in value] or None,
        help="Terms of which a searched model holds at most one. May repeat.",
    ),
    click.Option(["--window"], type=float, help="List the models within this of the best (default 2)."),
    click.Option(["--budget"], type=int, metavar="FITS", help="The most fits that --search best may make."),
]
ROWS = [
    *map(_option, SHARED),
    click.Option(
        ["--where"],
        metavar="CONDITION",
        multiple=True,
        callback=lambda context, option, value: list(value) or None,
        help='Use only some rows: city=lima, "year>=2020". May repeat.',
    ),
    *READING,
]
SCHEDULER = text("scheduler", "ADDRESS", "A Dask scheduler, whose workers read FILE and do the sums.")
SEED = click.Option(
    ["--seed"],
    type=click.IntRange(min=0),
    default=0,
    metavar="INTEGER",
    help="The seed of every simulation (default 0).",
)

ANALYSES: list[AnalysisCommand] = [resolve_name(own.command) for own in analyses.declared() if own.command]
_ARGUMENTS = """
FILE is a CSV, Excel, Parquet, Stata, SPSS, SAS or R file; a folder or a quoted pattern of Parquet or CSV
files; - for standard input; or example:claims or example:santiago. FORMULA is a column's name or a formula
such as "y ~ x + C(group)". Give several to rank them together."""


class GroupedCommand(click.Command):
    """Its help lists the options under headings."""

    def __init__(
        self,
        name: str,
        arguments: list[click.Argument],
        groups: Mapping[str, list[click.Option]],
        **more: Any,
    ) -> None:
        super().__init__(name, params=[*arguments, *chain(*groups.values())], **more)
        self.groups = groups

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, options in self.groups.items():
            with formatter.section(title):
                formatter.write_dl([line for option in options if (line := option.get_help_record(ctx))])


def model_options(outcome: str) -> list[click.Option]:
    """Those that are handed to the outcome's function."""
    return [*map(_option, OUTCOMES[outcome].options), *MODELS, *ROWS]


def _command(outcome: str, listing: OutcomeListing) -> click.Command:
    own = list(map(_option, listing.options))
    passed_on = model_options(outcome)

    def run(file: str, formula: tuple[str, ...], scheduler: str | None, **options: Any) -> None:
        with nullcontext() if scheduler is None else connected(scheduler):
            rank(file if scheduler is None else Remote(file), formula, options)

    def rank(file: str, formula: tuple[str, ...], options: Mapping[str, Any]) -> None:
        inputs = [file, *(options[name] for name in NEW_ROW_FILES if options[name])]
        check_destinations(options, inputs)
        opened = with_new_rows(options)
        arguments = {option.name: options[str(option.name)] for option in passed_on}
        result = getattr(icselect, outcome)(
            formula[0] if len(formula) == 1 else list(formula), file, **arguments
        )
        result.inputs = [*result.inputs, *inputs]
        segments = result if isinstance(result, Mapping) else {None: result}
        fitted = {label: part for label, part in segments.items() if part.verdict.model is not None}
        for part in fitted.values():
            part.findings.complete("importance", "search_intervals")
        for analysis in ANALYSES:
            each_segment(
                {
                    label: partial(analysis.run, part.candidates, part.findings, opened)
                    for label, part in fitted.items()
                }
            )
        if fitted:
            plots.run(result, options)
        emit(result, options)
        if not fitted:
            raise icselect.InputError("No candidate could be fitted.")

    return GroupedCommand(
        outcome,
        [click.Argument(["file"], callback=data_file), click.Argument(["formula"], nargs=-1, required=True)],
        {
            "The outcome": own,
            "The candidates": MODELS,
            "The rows": [*ROWS, NEW_ROWS, SCHEDULER],
            **{
                heading: [option for own in ANALYSES if own.heading == heading for option in own.options]
                for heading in dict.fromkeys(own.heading for own in ANALYSES)
            },
            "Output": [*plots.OPTIONS, *OUTPUT, SEED],
        },
        callback=run,
        help=f"{listing.summary}\n{_ARGUMENTS}",
        epilog=f"\b\nExample:\n  icselect {outcome} {listing.example}",
    )


COMMANDS = [_command(name, listing) for name, listing in OUTCOMES.items()]
