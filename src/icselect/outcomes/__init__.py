"""One file for each kind of outcome: its entry point, how its response is read, and its `OUTCOME` record."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

from icselect.arguments import one_of
from icselect.options import OUTCOMES

if TYPE_CHECKING:
    from icselect.data.outcome import Outcome


def outcome(name: str) -> Outcome:
    return import_module(f"{__name__}.{one_of('outcome', name, OUTCOMES)}").OUTCOME
