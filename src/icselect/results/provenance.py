"""Where a comparison came from: the call, the versions, and an account of the rows."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy

import icselect
from icselect.output.section import Section
from icselect.selection import wording

if TYPE_CHECKING:
    from icselect.data.dataset import Dataset


@dataclass(frozen=True)
class Call:
    function: str
    arguments: Mapping[str, Any] = field(default_factory=dict)  # those that were given; never the rows
    dataset: Dataset | None = None


def provenance_of(call: Call) -> dict[str, Any]:
    versions = {
        "icselect": icselect.__version__,
        "python": sys.version.split()[0],
        "numpy": np.__version__,
        "scipy": scipy.__version__,
    }
    arguments, data, dataset = dict(call.arguments), {}, call.dataset
    if dataset is not None:
        arguments |= dataset.options
        data = {
            "source": dataset.table.source,
            "outcome": dataset.outcome,
            "response": dataset.response,
            "formulas": {name: model.formula for name, model in dataset.models.items()},
            "rows": dataset.rows,
            "rows_read": dataset.rows_read,
            "dropped": dict(dataset.dropped),
            "notes": list(dataset.notes),
        }
    return {
        "call": {"function": call.function, "arguments": arguments, "text": _text(call, arguments, data)},
        "data": data,
        "versions": versions,
    }


def _text(call: Call, arguments: Mapping[str, Any], data: Mapping[str, Any]) -> str:
    """The call as it would be typed. It is for people to read: nothing ever evaluates it."""
    leading = ["..."]
    if call.function != "compare":
        formulas = data["formulas"]
        first = next(iter(formulas.values())) if len(formulas) == 1 else formulas
        leading = [repr(first), repr(data["source"]) if data["source"] else "data"]
    return f"ics.{call.function}({', '.join([*leading, *(f'{k}={v!r}' for k, v in arguments.items())])})"


def _size(data: Mapping[str, Any], n: int) -> str:
    observations = wording.counted(n, "observation")
    rows = data.get("rows", n)
    return observations if rows == n else f"{wording.counted(rows, 'row')} standing for {observations}"


def headline(provenance: Mapping[str, Any], n: int) -> str:
    data = provenance["data"]
    formulas = list(data.get("formulas", {}).values())
    subject = formulas[0] if len(formulas) == 1 and provenance["call"]["function"] != "compare" else None
    return f"{subject or data.get('response') or 'Ranking'}: {_size(data, n)}"


def data_section(provenance: Mapping[str, Any], n: int) -> Section:
    data = provenance["data"]
    source = f", from {data['source']}" if data.get("source") else ""
    versions = ", ".join(f"{name} {version}" for name, version in provenance["versions"].items())
    return Section(
        "data",
        "Data and call",
        [
            f"{_size(data, n)}{source}.",
            *data.get("notes", ()),
            provenance["call"]["text"],
            f"Made with {versions}.",
        ],
    )
