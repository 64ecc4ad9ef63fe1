"""Options that several commands share."""

import click

from icselect.examples import example
from icselect.option_types import text

EXAMPLE_PREFIX = "example:"


def data_file(context: click.Context, argument: click.Parameter, value: str) -> str:
    return str(example(value.removeprefix(EXAMPLE_PREFIX))) if value.startswith(EXAMPLE_PREFIX) else value


AIM = [
    text(
        "objective",
        "prediction|parsimony",
        "What the model is for. Prediction (the default) ranks by AIC, parsimony by BIC.",
    ),
    text("criterion", "aic|aicc|bic|hqic|tic", "Rank by this, in place of the objective's criterion."),
]
READING = [
    text("sheet", "NAME|NUMBER|all", "The workbook's sheet, or all for one table on several sheets."),
    text("decimal", ".|,", "The decimal mark, where the file's numbers could be read either way."),
]
JSON = click.Option(["--json"], is_flag=True, help="Print the JSON record in place of the text.")
OUTPUT = [
    click.Option(
        ["--save"],
        metavar="PATH",
        multiple=True,
        help="Write .html, .json, .xlsx, .csv, .md or .tex. May repeat.",
    ),
    text("table", "NAME", "Save this table alone, such as ranking, in each file but .html and .json."),
    JSON,
]
