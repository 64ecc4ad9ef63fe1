"""Results go to standard output, and messages to standard error."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from icselect.output.document import Document


def check_destinations(paths: Iterable[str], inputs: Iterable[str]) -> None:
    """Refuse a bad --save before the work, not after it."""
    from icselect.output.document import KINDS
    from icselect.output.files import check_destination

    for path in paths:
        check_destination(path, KINDS, inputs)


def emit(result: Document, options: Mapping[str, Any]) -> None:
    """Save first, so that a closed pipe loses no file, and the report first of all, for it runs checks."""
    for path in sorted(options["save"], key=lambda path: not path.lower().endswith(".html")):
        result.save(path)
        click.echo(f"Saved {path}", err=True)
    if options["json"]:
        echo_json(result.record())
    else:
        click.echo(str(result))


def echo_json(record: Mapping[str, Any]) -> None:
    from icselect.output.record import json_text

    click.echo(json_text(record), nl=False)
