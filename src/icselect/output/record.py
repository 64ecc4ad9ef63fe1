"""Strict JSON: "inf" for infinity, null for what is undefined. Sections go in and come back whole."""

import json
import math
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import numpy as np

from icselect.output.details import Details
from icselect.output.section import Section, Table

FORMAT = 1
_INFINITIES = {"inf": math.inf, "-inf": -math.inf}


def json_text(record: Mapping[str, Any]) -> str:
    return json.dumps(strict(record), indent=1, allow_nan=False) + "\n"


def strict(value: Any) -> Any:
    """The same value in JSON's own types."""
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None if math.isnan(value) else str(float(value))
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, np.ndarray | np.generic):
        return strict(value.tolist())
    if isinstance(value, Mapping):
        return {str(key): strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [strict(item) for item in value]
    return str(value)  # such as a date that names a segment


def number(value: Any) -> float:
    """A number as `strict` wrote it."""
    return math.nan if value is None else float(value)


def rows_record(table: Table) -> list[dict[str, Any]]:
    return [dict(zip(table.columns, row, strict=True)) for row in table.rows()]


def section_record(section: Section) -> dict[str, Any]:
    record = {name: getattr(section, name) for name in ("title", "sentences", "verdict")}
    if section.brief is not None:
        record["brief"] = section.brief
    record["details"] = {
        own.name: value
        for own in fields(section.details)
        if (value := getattr(section.details, own.name)) is not own.default
    }
    if (table := section.table) is not None:
        numeric = [name for name in table.columns if not any(isinstance(c, str) for c in table.cells(name))]
        record["rows"] = rows_record(table)
        record["layout"] = {**vars(table), "columns": list(table.columns), "numeric": numeric}
    return record


def section_from(key: str, record: Mapping[str, Any], kind: type[Details] = Details) -> Section:
    table = None
    if layout := record.get("layout"):
        columns = {name: [row[name] for row in record["rows"]] for name in layout["columns"]}
        for name in layout["numeric"]:
            columns[name] = [math.nan if c is None else _INFINITIES.get(c, c) for c in columns[name]]
        lists = ("hidden", "optional", "essential", "figures", "rules", "notes")
        listed = {name: tuple(layout.get(name, ())) for name in lists}
        formats, headings = dict(layout["formats"]), dict(layout["headings"])
        table = Table(columns, int(layout["labels"]), formats, headings, shown=layout["shown"], **listed)
    sentences = [str(sentence) for sentence in record["sentences"]]
    details = kind(
        **{own.name: record["details"][own.name] for own in fields(kind) if own.name in record["details"]}
    )
    brief = str(record["brief"]) if "brief" in record else None
    return Section(key, str(record["title"]), sentences, table, str(record["verdict"]), details, brief)
