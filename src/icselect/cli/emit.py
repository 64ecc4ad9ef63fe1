"""Results go to standard output, and messages to standard error."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

import click

from icselect.cli.options import COVER
from icselect.errors import InputError

if TYPE_CHECKING:
    from icselect.output.document import Document


def check_destinations(options: Mapping[str, Any], inputs: Iterable[str]) -> None:
    """Refuse a bad --save before the work, not after it."""
    from icselect.output.cover import Cover
    from icselect.output.document import KINDS
    from icselect.output.files import check_destination

    for path in options["save"]:
        check_destination(path, KINDS, inputs)
    Cover().updated(options)
    if not options["save"] and (given := [name for name, text in _cover(options).items() if text]):
        raise click.UsageError(f"--{given[0]} goes in a saved file: add --save report.html.")
    if options["table"] and not any(map(_holds_a_table, options["save"])):
        raise click.UsageError("--table says what to save: add --save with .docx, .tex, .md, .csv or .xlsx.")


def _cover(options: Mapping[str, Any]) -> dict[str, Any]:
    return {str(option.name): options[str(option.name)] for option in COVER}


def _holds_a_table(path: str) -> bool:
    from icselect.output.document import TABLE_KINDS

    return path.lower().endswith(TABLE_KINDS)


def each_segment(jobs: Mapping[Any, Callable[[], object]]) -> None:
    """A segment that is too small for its job is reported, and stops nothing unless all are."""
    refusals = {}
    for segment, job in jobs.items():
        try:
            job()
        except InputError as refusal:
            refusals[segment] = refusal
    for segment, error in refusals.items():
        if len(refusals) == len(jobs):
            raise error
        click.echo(f"Segment {segment!r}: {error}", err=True)


def emit(result: Document, options: Mapping[str, Any]) -> None:
    """Save first, so that a closed pipe loses no file, and the report first of all, for it runs checks."""
    for path in sorted(options["save"], key=lambda path: not path.lower().endswith(".html")):
        result.save(path, options["table"] if _holds_a_table(path) else None, **_cover(options))
        click.echo(f"Saved {path}", err=True)
    if options["json"]:
        echo_json(result.record())
    else:
        click.echo(str(result))


def echo_json(record: Mapping[str, Any]) -> None:
    from icselect.output.record import json_text

    click.echo(json_text(record), nl=False)
