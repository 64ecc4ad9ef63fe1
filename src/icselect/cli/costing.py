"""The commands that join a frequency to a severity. Each part is written as its own command would be."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import click

import icselect
from icselect.analyses.pricing.command import layers, number_list
from icselect.analyses.relativities.command import BASE
from icselect.analyses.validation.command import BY, VALIDATE
from icselect.cli import fitting
from icselect.cli.emit import check_destinations, emit
from icselect.cli.options import OUTPUT, data_file
from icselect.option_types import count, flag, number, text

_COMMANDS = ("counts", "severity")  # those that a part may begin with
_JOIN = "+"
_PARTS = "counts FILE FORMULA [OPTIONS] + severity FILE FORMULA [OPTIONS]"


def _amount(name: str, help: str) -> click.Option:
    def read(context: click.Context, option: click.Parameter, value: str | None) -> float | None:
        return None if value is None else number(value)

    return click.Option([f"--{name}"], metavar="NUMBER", callback=read, help=help)


def _parsed(words: Sequence[str]) -> dict[str, dict[str, Any]]:
    """Each part's arguments, by its outcome."""
    pieces: list[list[str]] = [[]]
    for word in words:
        pieces.append([]) if word == _JOIN else pieces[-1].append(word)
    parts = {}
    for outcome, *rest in filter(None, pieces):
        if outcome not in _COMMANDS or outcome in parts:
            raise click.UsageError(
                f"After this command's own options come its parts: {_PARTS}. Got {outcome!r}."
            )
        arguments = [
            click.Argument(["file"], callback=data_file),
            click.Argument(["formula"], nargs=-1, required=True),
        ]
        command = click.Command(outcome, params=[*arguments, *fitting.model_options(outcome)])
        parts[outcome] = command.make_context(outcome, rest, click.get_current_context()).params
    return parts


def _fitted(parts: Mapping[str, dict[str, Any]], outcome: str) -> Any:
    options = dict(parts[outcome])
    file, formula = options.pop("file"), options.pop("formula")
    return getattr(icselect, outcome)(formula[0] if len(formula) == 1 else list(formula), file, **options)


def _prepared(
    words: Sequence[str], options: Mapping[str, Any], files: Sequence[str], needed: set[str]
) -> Any:
    parts = _parsed(words)
    if parts.keys() != needed:
        raise click.UsageError(
            f"Give {' + '.join(f'{name} FILE FORMULA' for name in sorted(needed))}, and no other part."
        )
    check_destinations(
        options, [*(part["file"] for part in parts.values()), *filter(None, map(options.get, files))]
    )
    return {outcome: _fitted(parts, outcome) for outcome in parts}


def _tariff(parts: Sequence[str], **options: Any) -> None:
    if bool(options["validate"]) != bool(options["actual"]):
        raise click.UsageError("--validate FILE and --actual COL go together.")
    fitted = _prepared(parts, options, ("predict", "validate"), {"counts", "severity"})
    result = icselect.tariff(fitted["counts"], fitted["severity"], options["cap"])
    result.relativities(options["base"])
    if options["validate"]:
        result.validate(options["validate"], options["actual"], options["validate_by"])
    if options["predict"]:
        result.quote(options["predict"])
    emit(result, options)


def _aggregate(parts: Sequence[str], **options: Any) -> None:
    mean = options["frequency"]
    fitted = _prepared(parts, options, ("data",), {"counts", "severity"} if mean is None else {"severity"})
    names = (
        "layer",
        "aggregate_deductible",
        "aggregate_limit",
        "reinstatements",
        "reinstatement_premium",
        "data",
    )
    terms = {name: options[name] for name in (*names, "paid", "risks") if options[name] is not None}
    result = icselect.aggregate(fitted.get("counts", mean), fitted["severity"], **terms)
    result.quantities(options["var"], options["tvar"])
    emit(result, options)


def _command(
    name: str, run: Callable[..., None], options: Sequence[click.Option], help: str, example: str
) -> click.Command:
    return click.Command(
        name,
        params=[
            *options,
            *OUTPUT,
            click.Argument(["parts"], nargs=-1, type=click.UNPROCESSED, metavar="PARTS"),
        ],
        callback=run,
        context_settings={"allow_interspersed_args": False},
        help=f"{help}\n\nPARTS come last, each with the options of its own command that describe its "
        f"rows and its candidates: {_PARTS}.",
        epilog=f"\b\nExample:\n  icselect {name} {example}",
    )


COMMANDS = [
    _command(
        "tariff",
        _tariff,
        [
            _amount("cap", "Cap claims here for the relativities, and spread the excess back."),
            BASE,
            text("predict", "FILE", "The expected cost of these rows."),
            VALIDATE,
            text("actual", "COL", "What each of those rows cost."),
            BY,
        ],
        "Make a rating table: frequency times severity.",
        '--cap 100k \\\n    counts policies.csv "claims ~ area" --exposure years '
        '\\\n    + severity claims.csv "loss ~ area"',
    ),
    _command(
        "aggregate",
        _aggregate,
        [
            _amount("frequency", "The losses expected in a year, as a Poisson mean, in place of counts."),
            click.Option(
                ["--layer"], metavar="WIDTHxsATTACHMENT", callback=layers, help="Of each loss, as in 5mxs5m."
            ),
            _amount("aggregate-deductible", "Taken off the year's total in the layer."),
            _amount("aggregate-limit", "The most that is paid in a year."),
            click.Option(
                ["--reinstatements"], type=click.IntRange(min=0), metavar="N", help="Of the layer's width."
            ),
            _amount("reinstatement-premium", "The cost of one, as a share of the first premium: 1 is 100%."),
            text("data", "FILE", "The year's rows, where the counts have exposure or covariates."),
            count("risks", "Independent copies of that count, or of those rows."),
            flag("paid", "Apply the terms to what the fitted policies pay."),
            number_list("var", "LEVELS", "Value at risk (default 0.995)."),
            number_list("tvar", "LEVELS", "Tail value at risk (default 0.995)."),
        ],
        "Work out the distribution of a year's total.",
        "--frequency 400 --layer 75kxs25k --reinstatements 2 \\\n    severity example:claims loss "
        "--deductible deductible --limit limit",
    ),
]
