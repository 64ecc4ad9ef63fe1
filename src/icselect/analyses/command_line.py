"""How an analysis joins the fitting commands."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from icselect.analyses.findings import Findings
    from icselect.ranking.candidates import Candidates

Options = Mapping[str, Any]  # as click parsed them

FIT = "Whether the models fit"
CERTAINTY = "How sure the choice is"
PAPER = "Effects and tables for a paper"
PRICES = "Prices and predictions"


@dataclass(frozen=True)
class AnalysisCommand:
    """`run` is always called, and does nothing unless its flag or one of its own options is given."""

    heading: str  # in the help
    options: Sequence[click.Option]
    run: Callable[[Candidates, Findings, Options], None]


def given(options: Options, **names: str) -> dict[str, Any]:
    """Arguments by name, from those of these options that were given."""
    return {argument: options[name] for argument, name in names.items() if options.get(name) is not None}
