"""The commands that fit nothing."""

from typing import Any

import click

import icselect
from icselect import examples
from icselect.analyses.versus import command as versus
from icselect.cli import plots
from icselect.cli.emit import check_destinations, echo_json, emit
from icselect.cli.options import AIM, JSON, OUTPUT, READING
from icselect.options import OUTCOMES


@click.command(
    params=[
        click.Argument(["files"], nargs=-1, required=True, metavar="FILE..."),
        *AIM,
        *READING,
        *versus.PAIRS,
        *plots.OPTIONS,
        *OUTPUT,
    ]
)
def compare(files: tuple[str, ...], **options: Any) -> None:
    """Rank models that are already fitted.

    Each FILE is a result saved as JSON, or a table with the columns name, k, n and one of loglik,
    neg2loglik, aic and bic.
    """
    check_destinations(options, files)
    arguments = {str(option.name): options[str(option.name)] for option in (*AIM, *READING)}
    result = icselect.compare(files, **arguments)
    versus.COMMAND.run(result.candidates, result.findings, options)
    plots.run(result, options)
    emit(result, options)


@click.command(params=[JSON])
@click.option(
    "--gain", type=float, required=True, help="The drop in -2 log L from the simple model to the complex."
)
@click.option("--extra", type=int, required=True, help="How many more parameters the complex model has.")
@click.option("--n", type=int, required=True, help="The number of observations.")
def tradeoff(gain: float, extra: int, n: int, json: bool) -> None:
    """Set a gain in fit against what AIC and BIC charge."""
    from icselect.output import terminal
    from icselect.output.record import FORMAT
    from icselect.output.section import Section, Table

    trade = icselect.tradeoff(gain, extra, n)
    fields = ("n", "gain", "extra", "delta_aic", "delta_bic", "breakeven_n")
    figures = {field: getattr(trade, field) for field in fields}
    if json:
        echo_json({"format": FORMAT, **figures, "text": str(trade)})
    else:
        table = Table(
            {field: [value] for field, value in figures.items()}, formats=dict.fromkeys(fields[3:5], ".3f")
        )
        click.echo(terminal.text([Section("tradeoff", "Complex minus simple", trade.sentences(), table)]))


@click.command(params=[JSON])
@click.argument("outcome", type=click.Choice(list(OUTCOMES)), required=False)
def families(outcome: str | None, json: bool) -> None:
    """List the families and their parameters."""
    from icselect.api.listing import family_table
    from icselect.output import terminal
    from icselect.output.record import FORMAT, rows_record
    from icselect.output.section import Section

    tables = {name: family_table(name) for name in ([outcome] if outcome else OUTCOMES)}
    if json:
        rows = [{"outcome": name, **row} for name, table in tables.items() for row in rows_record(table)]
        echo_json({"format": FORMAT, "families": rows})
    else:
        click.echo(terminal.text([Section(name, name, table=table) for name, table in tables.items()]))


@click.command()
@click.argument("name", type=click.Choice(examples.NAMES))
def example(name: str) -> None:
    """Print an example data set as CSV.

    The claims are simulated. The Santiago table is from Holland (2015), American Journal of Political
    Science 59(2), through the R package crdata.
    """
    click.echo(examples.example(name).read_text(encoding="utf-8"), nl=False)
