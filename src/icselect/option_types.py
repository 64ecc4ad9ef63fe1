"""How the command line reads its options' values. Outcomes and analyses declare their options with these."""

from __future__ import annotations

import re
from typing import Any

import click

# A comma inside brackets belongs to a term, as in bs(age, df=4).
_SEPARATOR = re.compile(r",(?![^()]*\))")
_LIKE_THOUSANDS = re.compile(r"(?<![\w.])[1-9]\d{0,2}(?:,\d{2})*(?:,\d{3})+(?:\.\d+)?(?!\d)")


def names(context: click.Context, option: click.Parameter, value: Any) -> list[str] | None:
    """A callback for "a,b", given once or several times."""
    given = [value] if isinstance(value, str) else value or ()
    return (
        [name.strip() for text in given for name in _SEPARATOR.split(text) if name.strip()] if given else None
    )


def numbers(context: click.Context, option: click.Parameter, value: Any) -> list[float] | None:
    """A callback for amounts such as "500,2k", given once or several times."""
    found = plain_numbers(context, option, value)
    if ambiguous := _LIKE_THOUSANDS.search(" ".join(value or ())):
        one = ambiguous[0].replace(",", "")
        several = " ".join(f"{option.opts[0]} {part}" for part in ambiguous[0].split(","))
        raise click.BadParameter(f"{ambiguous[0]} may be one amount or several. Write {one}, or {several}.")
    return found


def plain_numbers(context: click.Context, option: click.Parameter, value: Any) -> list[float] | None:
    """For figures that nobody writes with a comma inside, so that the periods "10,100" are two."""
    texts = names(context, option, value)
    return None if texts is None else [number(text) for text in texts]


def number(text: str) -> float:
    """One of a list, where 25k is 25000 and 1.5m is 1500000."""
    if re.fullmatch(r"0\d\d(\.\d*)?", text):
        raise click.BadParameter("a comma separates values, so write 10000 or 10k, and not 10,000.")
    scaled = re.sub(r"(?<=\d)[km]$", lambda unit: {"k": "e3", "m": "e6"}[unit[0]], text.lower())
    try:
        return float(scaled)
    except ValueError:
        raise click.BadParameter(f"{text!r} is not a number.") from None


def _column_or_number(
    context: click.Context, option: click.Parameter, value: str | None
) -> str | float | None:
    try:
        return None if value is None else float(value)
    except ValueError:
        return value


def per_row(name: str, help: str) -> click.Option:
    return click.Option([f"--{name}"], metavar="COL|NUMBER", callback=_column_or_number, help=help)


def text(name: str, metavar: str, help: str) -> click.Option:
    return click.Option([f"--{name}"], metavar=metavar, help=help)


def flag(name: str, help: str) -> click.Option:
    return click.Option([f"--{name}"], is_flag=True, help=help)


def count(name: str, help: str) -> click.Option:
    return click.Option([f"--{name}"], type=click.IntRange(min=1), metavar="N", help=help)
