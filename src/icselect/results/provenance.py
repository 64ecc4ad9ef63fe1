"""Where a comparison came from: the call, the versions, and an account of the rows."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy

from icselect.output import wording
from icselect.output.section import Section
from icselect.version import __version__

if TYPE_CHECKING:
    from icselect.data.dataset import Dataset


@dataclass(frozen=True)
class Call:
    function: str
    arguments: Mapping[str, Any] = field(default_factory=dict)  # those that were given; never the rows
    dataset: Dataset | None = None
    notes: Sequence[str] = ()  # on the rows of fits that were made elsewhere
    others: Sequence[Dataset] = ()  # those of any other calls whose fits are ranked here


def provenance_of(call: Call) -> dict[str, Any]:
    versions = {
        "icselect": __version__,
        "python": sys.version.split()[0],
        "numpy": np.__version__,
        "scipy": scipy.__version__,
    }
    arguments, leading, dataset = dict(call.arguments), ["..."], call.dataset
    data: dict[str, Any] = {"notes": list(call.notes)}
    if dataset is not None:
        data = {
            "source": dataset.table.source,
            "outcome": dataset.outcome.name,
            "response": dataset.response,
            "formulas": {name: model.formula for name, model in dataset.models.items()},
            "rows": dataset.rows_read - sum(dataset.dropped.values()),
            "rows_read": dataset.rows_read,
            "dropped": dict(dataset.dropped),
            "notes": list(dict.fromkeys([*dataset.notes, *call.notes])),
        }
        successes = [own.success for own in (dataset, *call.others) if own.success is not None]
        if successes:
            data["success"] = " or ".join(dict.fromkeys(map(str, successes)))
        if call.function != "compare":
            arguments |= dataset.options
            leading = _leading_arguments(dataset, data["formulas"])
    # For people to read: nothing ever evaluates it.
    typed = ", ".join([*leading, *(f"{name}={value!r}" for name, value in arguments.items())])
    return {
        "call": {"function": call.function, "arguments": arguments, "text": f"ics.{call.function}({typed})"},
        "data": data,
        "versions": versions,
    }


def _leading_arguments(dataset: Dataset, formulas: Mapping[str, str]) -> list[str]:
    if dataset.request.response is None:
        return [f"<{dataset.rows_read:,} values>"]
    first = next(iter(formulas.values())) if len(formulas) == 1 else formulas
    return [repr(first), repr(dataset.table.source) if dataset.table.source else "data"]


def size_of(data: Mapping[str, Any], n: int) -> str:
    observations = wording.counted(n, "observation")
    rows = data.get("rows", n)
    return observations if rows == n else f"{wording.counted(rows, 'row')} standing for {observations}"


def subject_of(provenance: Mapping[str, Any]) -> str:
    data = provenance["data"]
    formulas = list(data.get("formulas", {}).values())
    subject = formulas[0] if len(formulas) == 1 and provenance["call"]["function"] != "compare" else None
    return (subject or data.get("response") or "Ranking").removesuffix(" ~ 1")


def headline(provenance: Mapping[str, Any], n: int) -> str:
    return f"{subject_of(provenance)}: {size_of(provenance['data'], n)}"


def data_section(provenance: Mapping[str, Any], n: int) -> Section:
    data = provenance["data"]
    source = f", from {data['source']}" if data.get("source") else ""
    versions = ", ".join(f"{name} {version}" for name, version in provenance["versions"].items())
    return Section(
        "data",
        "Data and call",
        [
            f"{size_of(data, n)}{source}.",
            *data["notes"],
            provenance["call"]["text"],
            f"Made with {versions}.",
        ],
    )
