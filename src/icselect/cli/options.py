"""Options that several commands share."""

from collections.abc import Mapping
from typing import Any

import click

from icselect.errors import InputError
from icselect.examples import example
from icselect.option_types import text

EXAMPLE_PREFIX = "example:"
NEW_ROW_FILES = ("predict", "data", "validate")  # the options that name a file of rows


def data_file(context: click.Context, argument: click.Parameter, value: str) -> str:
    return str(example(value.removeprefix(EXAMPLE_PREFIX))) if value.startswith(EXAMPLE_PREFIX) else value


def _repeated(name: str, metavar: str, help: str) -> click.Option:
    return click.Option(
        [f"--{name}"],
        metavar=metavar,
        multiple=True,
        callback=lambda context, option, value: value[0] if len(value) == 1 else list(value) or None,
        help=f"{help} May repeat.",
    )


def with_new_rows(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options, with the files of --predict and --data opened."""
    from icselect.data.files.read_options import READ_OPTIONS
    from icselect.data.table import read

    reading: dict[str, Any] = {}
    for setting in (
        [options["new_rows"]] if isinstance(options["new_rows"], str) else options["new_rows"] or ()
    ):
        name, equals, value = setting.partition("=")
        if not equals or (name := name.replace("-", "_")) not in READ_OPTIONS:
            raise click.UsageError(f"--new-rows takes one of {', '.join(READ_OPTIONS)}, as in header=3.")
        reading[name] = (
            [*reading.get(name, ()), value] if name in ("sheet", "skip", "as_data", "missing") else value
        )
    files = {name: options[name] for name in NEW_ROW_FILES if options[name]}
    if reading and not files:
        raise click.UsageError("--new-rows applies to the file of --predict, --data or --validate.")
    shared = {name: options[name] for name in ("encoding", "decimal", "missing")}
    try:
        opened = {name: read(path, **shared | reading) for name, path in files.items()}
        for table in opened.values():
            len(table)  # which settles the rows that are data
    except InputError as error:
        raise InputError(f"{error} Options for this file go in --new-rows, as in header=3.") from None
    return {**options, **opened}


AIM = [
    text(
        "objective",
        "prediction|parsimony",
        "What the model is for. Prediction (the default) ranks by AIC, parsimony by BIC.",
    ),
    text("criterion", "aic|aicc|bic|hqic|tic|qaic|qaicc", "Rank by this one, with no adjustment."),
    click.Option(
        ["--c-hat"], type=float, help="The overdispersion for qaic and qaicc. By default, Pearson's."
    ),
    text("errors", "model|robust", "The standard errors. By default, robust where they need to be."),
]
READING = [
    _repeated("sheet", "NAME|NUMBER|all", "The workbook's sheet. Several, or all, are joined as one table."),
    text("header", "ROW|none", "The row that names the columns, counting from 1."),
    _repeated("skip", "ROWS", "Rows to leave out, as in 3,7-9, or -1 for the last."),
    _repeated("as-data", "ROWS|all", "Rows that are data, though they look like totals or headers."),
    text("encoding", "NAME", "That of the file's text, as in cp1251."),
    text("decimal", ".|,", "The decimal mark, where the file's numbers could be read either way."),
    _repeated("missing", "CELL", "A cell that means a missing value, as in -999."),
]
NEW_ROWS = _repeated(
    "new-rows",
    "OPTION=VALUE",
    "How to read the file of --predict or --data, as in header=3. "
    "It shares --encoding, --decimal and --missing.",
)
JSON = click.Option(["--json"], is_flag=True, help="Print the JSON record in place of the text.")
COVER = [
    text("title", "TEXT", "The title of what is saved."),
    text("author", "TEXT", "Its author."),
    text("question", "TEXT", "The question that the report answers."),
    text("rationale", "TEXT", "Your own reasoning, for its first page."),
    text("currency", "TEXT", "The response's currency, as in EUR."),
    text("unit", "TEXT", "The response's unit, as in days."),
]
OUTPUT = [
    click.Option(
        ["--save"],
        metavar="PATH",
        multiple=True,
        help="Write .html, .json, .xlsx, .csv, .md, .tex or .docx. May repeat.",
    ),
    text("table", "NAME", "Save this table alone, such as ranking, in each file but .html and .json."),
    *COVER,
    JSON,
]
