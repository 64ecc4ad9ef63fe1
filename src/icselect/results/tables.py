"""The ranking and the parameters of a comparison, as tables."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from icselect.output.section import Section, Table
from icselect.selection import criteria, wording
from icselect.selection.criteria import LABELS

if TYPE_CHECKING:
    from icselect.results.core import ComparisonCore
    from icselect.results.fit import Fit

DETAILED = 100  # the models whose notes and parameters are worked out
SHOWN_WHOLE = 40  # a longer ranking shows only its leaders
SHOWN_LEADERS = 15


def ranking_table(result: ComparisonCore) -> Table:
    ranking, ranked_by = result.ranking, result.aim.criterion
    order = ranking.order(ranked_by)
    positions = order.tolist()
    scores = {name: ranking.scores(name)[order] for name in ("aic", "aicc", "bic", ranked_by)}
    compared = list(dict.fromkeys(("aic", "bic", ranked_by)))
    deltas = {f"delta_{name}": criteria.differences(scores[name]) for name in compared}
    weights = {f"weight_{name}": criteria.weights(scores[name]) for name in compared}
    evidence = [
        criteria.grade(delta) if delta == delta else "" for delta in deltas[f"delta_{ranked_by}"].tolist()
    ]
    evidence[0] = evidence[0] and "best"
    columns: dict[str, Any] = {
        "name": [ranking.names[position] for position in positions],
        "k": ranking.k[order],
        "loglik": ranking.loglik[order],
        **scores,
        **deltas,
        **weights,
        "evidence": evidence,
        "status": [result.candidates.status[position] for position in positions],
        "note": _notes(result, positions),
    }
    others = [name for name in compared if name != ranked_by]
    hidden = ["note", *(f"weight_{name}" for name in others)]
    hidden += ["aicc"] * (ranked_by != "aicc") + ["status"] * (set(columns["status"]) == {"ok"})
    return Table(
        columns,
        formats={**dict.fromkeys(["loglik", *scores, *deltas], "z.2f"), **dict.fromkeys(weights, ".3f")},
        headings={
            "name": "model",
            **{name: LABELS[name] for name in scores},
            **{f"delta_{name}": f"d{LABELS[name]}" for name in compared},
            **dict.fromkeys(weights, "weight"),
        },
        hidden=tuple(hidden),
        # A failed model's row is otherwise blank, so its status is the last to go.
        optional=(*others, "loglik", ranked_by, "status")
        if "failed" in columns["status"]
        else ("status", *others, "loglik", ranked_by),
        shown=None if len(positions) <= SHOWN_WHOLE else SHOWN_LEADERS,
    )


def _notes(result: ComparisonCore, positions: list[int]) -> list[str]:
    candidates, twins = result.candidates, set(result.ranking.twins(positions[0]))
    notes = []
    for place, position in enumerate(positions):
        said = []
        if place < DETAILED or candidates.status[position] == "failed":
            fit = candidates.fits[position]
            said = [*filter(None, [standing(fit)]), *fit.notes]
        if position in twins:
            said.append(f"the same distribution as {candidates.names[positions[0]]}")
        notes.append("; ".join(note.rstrip(".") for note in said))
    return notes


def boundary(fit: Fit) -> str:
    """The edge that a fit is at, in words."""
    return (fit.reason or f"its limit is {fit.limit}").rstrip(".")


def standing(fit: Fit) -> str:
    """What there is to say of a fit's status."""
    if fit.status == "failed":
        return f"failed ({(fit.reason or 'no reason was recorded').rstrip('.')})"
    return f"at a boundary ({boundary(fit)})" if fit.status == "boundary" else ""


def model_notes(ranking: Table) -> list[str]:
    """The notes on the models that are shown. Models with the same note share a sentence."""
    names: dict[str, list[str]] = {}
    for name, note in zip(
        ranking.cells("name", ranking.shown), ranking.cells("note", ranking.shown), strict=True
    ):
        if note:
            names.setdefault(str(note), []).append(str(name))
    return [f"{wording.listed(models, most=len(models))}: {note}." for note, models in names.items()]


def parameters_section(fits: Sequence[Fit]) -> Section | None:
    pairs = [(fit, row) for fit in fits for row in fit.rows]
    if not pairs:
        return None
    columns: dict[str, Any] = {
        "model": [fit.name for fit, _ in pairs],
        "role": [row.role for _, row in pairs],
        "name": [row.name for _, row in pairs],
        **{field: [getattr(row, field) for _, row in pairs] for field in ("value", "se", "low", "high")},
    }
    shown = sum(len(fit.rows) for fit in fits[:SHOWN_LEADERS]) if len(fits) > SHOWN_WHOLE else None
    table = Table(columns, labels=3, headings={"value": "estimate"}, shown=shown)
    said = "Low and high bound a 95% interval."
    if any(fit.status == "boundary" for fit in fits):
        said += " A fit at a boundary has the estimates of its limit."
    return Section("parameters", "Parameters", [said], table)
