"""A comparison as a JSON record of format 1. It holds no rows."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from icselect.analyses.findings import Findings
from icselect.data.fingerprint import Fingerprint
from icselect.output.record import FORMAT, rows_record, section_record, strict
from icselect.ranking import tables
from icselect.ranking.candidates import DETAILED, Candidates
from icselect.results.methods import methods_of

ESTIMATE_NUMBERS = ("value", "se", "low", "high")


def record_of(candidates: Candidates, findings: Findings, provenance: Mapping[str, Any]) -> dict[str, Any]:
    fingerprint = candidates.fingerprint
    models, same_as = rows_record(tables.ranking_table(candidates)), _same_as(candidates)
    for place, model in enumerate(models):
        fit = candidates[model["name"]]
        model |= {name: getattr(fit, name) for name in ("family", "terms", "limit", "reason", "built_in")}
        if (label := candidates.labels[fit.name]) != fit.name:
            model["label"] = label
        model["same_as"] = same_as.get(fit.name)
        if fit.fingerprint is not fingerprint:
            model["fingerprint"] = _fingerprint_record(fit.fingerprint)
        if place < DETAILED:
            fields = ("name", "role", *ESTIMATE_NUMBERS, "fixed", "meaning", "df")
            model["parameters"] = [{name: getattr(row, name) for name in fields} for row in fit.estimates]
            model |= {
                "notes": fit.notes,
                "cautions": fit.cautions,
                "error_df": fit.error_df,
                "robust": fit.robust,
            }
            if fit.random_part is not None:
                model |= {"random": fit.random_part.record(), "approximation_error": fit.approximation_error}
    return strict(
        {
            "format": FORMAT,
            "n": candidates.n,
            "models": models,
            "verdict": {
                **{
                    name: own
                    for name, own in vars(findings.verdict(candidates)).items()
                    if name != "statements"
                },
                "objective_stated": candidates.aim.stated,
                "remarks": candidates.remarks,
                "weighs_repeats": candidates.weighs_repeats,
            },
            "adjustment": candidates.adjustment and candidates.adjustment.record(candidates.order),
            "methods": methods_of(candidates, findings, provenance),
            "sections": {key: section_record(section) for key, section in findings.items()},
            "fingerprint": _fingerprint_record(fingerprint),
            **provenance,
        }
    )


def _fingerprint_record(fingerprint: Fingerprint | None) -> dict[str, Any] | None:
    return None if fingerprint is None else fingerprint.to_json()


def _same_as(candidates: Candidates) -> dict[str, str]:
    """For each model that repeats the distribution of a better one, that one's name."""
    return {candidates.names[own]: candidates.names[first] for own, first in candidates.repeats.items()}
