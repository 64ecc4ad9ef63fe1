"""A comparison as a JSON record of format 1, and back. It holds no rows, and nothing in it is evaluated."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from icselect.arguments import finite, whole
from icselect.data.fingerprint import Fingerprint
from icselect.errors import InputError
from icselect.fitting.inference import Row
from icselect.output.files import StrPath
from icselect.output.record import FORMAT, number, rows_record, section_from, section_record, strict
from icselect.results import tables
from icselect.results.candidates import Candidates
from icselect.results.comparison import Comparison
from icselect.results.fit import Fit
from icselect.results.segments.segments import segments_from
from icselect.selection.comparability import require_comparable
from icselect.selection.criteria import Aim

if TYPE_CHECKING:
    from icselect.results.core import ComparisonCore

_ROW_NUMBERS = ("value", "se", "low", "high")


def record_of(result: ComparisonCore) -> dict[str, Any]:
    fingerprint = next((fit.fingerprint for fit in result.leaders() if fit.fingerprint is not None), None)
    models, same_as = rows_record(tables.ranking_table(result)), _same_as(result)
    for place, model in enumerate(models):
        fit = result[model["name"]]
        model |= {name: getattr(fit, name) for name in ("family", "terms", "limit", "reason")}
        model["same_as"] = same_as.get(fit.name)
        if fit.fingerprint is not fingerprint:
            model["fingerprint"] = _fingerprint_record(fit.fingerprint)
        if place < tables.DETAILED:
            fields = ("name", "role", *_ROW_NUMBERS, "fixed", "meaning")
            model["parameters"] = [{name: getattr(row, name) for name in fields} for row in fit.rows]
            model |= {"notes": fit.notes, "cautions": fit.cautions}
    return strict(
        {
            "format": FORMAT,
            "n": result.n,
            "models": models,
            "verdict": {
                **asdict(result.verdict),
                "objective_stated": result.aim.stated,
                "remarks": result.remarks,
            },
            "sections": {key: section_record(section) for key, section in result.analyses.items()},
            "fingerprint": _fingerprint_record(fingerprint),
            **result.provenance,
        }
    )


def _fingerprint_record(fingerprint: Fingerprint | None) -> dict[str, Any] | None:
    return None if fingerprint is None else fingerprint.to_json()


def _same_as(result: ComparisonCore) -> dict[str, str]:
    """For each model that repeats the distribution of a better one, that one's name."""
    ranking = result.ranking
    originals = ranking.distinct(ranking.ranked(result.aim.criterion)[: tables.DETAILED])
    return {ranking.names[twin]: ranking.names[model] for model in originals for twin in ranking.twins(model)}


def load(path: StrPath) -> Comparison | Any:
    """Reopen a result that was saved as JSON.

    It ranks, prints, exports and gives its coefficients as before, and can join others in `compare`. It holds
    no rows, so it cannot predict, simulate or run a new check. A result made with `by` comes back as its
    segments.

    Examples
    --------
    >>> import icselect as ics
    >>> ics.severity([120, 340, 560, 910, 1500, 2800], families=["gamma", "lognormal"]).save("result.json")
    >>> ics.load("result.json")["gamma"].k
    2
    """
    file = Path(path).expanduser()
    try:
        record = json.loads(file.read_bytes())
        result = segments_from(record, _comparison) if "segments" in record else _comparison(record)
        repr(result)  # so that a damaged record is refused now, not when it is first shown
    except OSError as error:
        raise InputError(f"Cannot read {str(path)!r}: {error.strerror}.") from error
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise InputError(f"{str(path)!r} is not a comparison saved by icselect: {cause}.") from error
    result.inputs = [file.resolve()]
    return result


def _comparison(record: Mapping[str, Any]) -> Comparison:
    if record["format"] != FORMAT:
        raise InputError(f"it has format {record['format']!r}, and this version reads format {FORMAT}")
    n, verdict = whole("n", record["n"], least=1), record["verdict"]
    shared = _fingerprint(record["fingerprint"])
    fits = [_fit(model, n, shared, record["data"]["notes"]) for model in record["models"]]
    if len({fit.name for fit in fits}) < len(fits):
        raise InputError("two of its models have the same name")
    if shared is not None and shared.n != n:
        raise InputError(f"its n is {n:,}, but its fingerprint is of {shared.n:,} observations")
    require_comparable(fits)
    aim = replace(
        Aim.of(verdict["objective"], verdict["criterion"]), stated=bool(verdict["objective_stated"])
    )
    provenance = {key: record[key] for key in ("call", "data", "versions")}
    result = Comparison(Candidates.of(fits), aim, provenance, verdict["remarks"])
    for key, section in record["sections"].items():
        result.add(section_from(key, section))
    return result


def _fingerprint(record: Mapping[str, Any] | None) -> Fingerprint | None:
    return None if record is None else Fingerprint.from_json(record)


def _fit(model: Mapping[str, Any], n: int, shared: Fingerprint | None, data_notes: list[str]) -> Fit:
    rows = [
        Row(
            name=str(row["name"]),
            role=str(row["role"]),
            fixed=bool(row["fixed"]),
            meaning=row.get("meaning") and str(row["meaning"]),
            **{k: number(row[k]) for k in _ROW_NUMBERS},
        )
        for row in model.get("parameters", ())
    ]
    return Fit(
        str(model["name"]),
        loglik=math.nan if model["status"] == "failed" else finite("loglik", model["loglik"]),
        k=whole("k", model["k"], least=0),
        n=n,
        family=model["family"],
        terms=model["terms"],
        status=model["status"],
        limit=model["limit"],
        reason=model["reason"],
        fingerprint=_fingerprint(model["fingerprint"]) if "fingerprint" in model else shared,
        notes=model.get("notes", ()),
        cautions=model.get("cautions", ()),
        rows=rows,
        data_notes=data_notes,
        identity=model["same_as"] or model["name"],
        tic=number(model["tic"]) if "tic" in model else None,
    )
