"""The ranking and the parameters of a comparison, as tables."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from icselect.output import wording
from icselect.output.section import Section, Table
from icselect.ranking import criteria, grades
from icselect.ranking.approximations import within_error
from icselect.ranking.candidates import DETAILED, Candidates
from icselect.ranking.criteria import AIC, AICC, BIC

if TYPE_CHECKING:
    from icselect.ranking.fits.fit import Fit

SHOWN_WHOLE = 40  # a longer ranking shows only its leaders
SHOWN_LEADERS = 15


def ranking_table(candidates: Candidates) -> Table:
    ranking, ranked_by, compared = candidates.ranking, candidates.aim.criterion, candidates.aim.compared
    order = ranking.order(ranked_by)
    scored = dict.fromkeys((AIC, AICC, BIC, ranked_by))
    scores = {criterion.name: ranking.scores(criterion)[order] for criterion in scored}
    deltas = {f"delta_{own.name}": criteria.differences(scores[own.name]) for own in compared}
    weights = {f"weight_{own.name}": candidates.weights(own)[order] for own in compared}
    behind = deltas[f"delta_{ranked_by.name}"].tolist()
    graded = candidates.adjustment is None or candidates.adjustment.graded
    evidence = [grades.grade(delta) if graded and delta == delta else "" for delta in behind]
    for rival in within_error(ranking, ranked_by, candidates.fits):
        evidence[candidates.order.index(rival)] = ""
    evidence[0] = "best" if behind[0] == 0 or evidence[0] else ""
    columns: dict[str, Any] = {
        "name": [ranking.names[position] for position in candidates.order],
        "k": ranking.k[order],
        "loglik": ranking.loglik[order],
        **scores,
        **deltas,
        **weights,
        "evidence": evidence,
        "status": [candidates.status[position] for position in candidates.order],
        "note": _notes(candidates),
    }
    others = [criterion.name for criterion in compared if criterion != ranked_by]
    hidden = ["note", *(f"weight_{name}" for name in others)]
    if ranked_by != AICC:
        hidden.append(AICC.name)
    if set(columns["status"]) == {"ok"}:
        hidden.append("status")
    optional = (*others, "loglik", ranked_by.name, *(f"delta_{name}" for name in others))
    if ranked_by.plain is not None:
        hidden += [name for own in others if own != ranked_by.plain.name for name in (own, f"delta_{own}")]
    return Table(
        columns,
        formats={**dict.fromkeys(["loglik", *scores, *deltas], "z.2f"), **dict.fromkeys(weights, ".3f")},
        headings={
            "name": "model",
            "evidence": "evidence against",
            **{criterion.name: criterion.heading for criterion in scored},
            **{f"delta_{criterion.name}": f"d{criterion.heading}" for criterion in compared},
            **dict.fromkeys(weights, "weight"),
        },
        hidden=tuple(hidden),
        # A failed model's row is otherwise blank, so its status is the last to go.
        optional=(*optional, "status") if "failed" in columns["status"] else ("status", *optional),
        shown=None if len(order) <= SHOWN_WHOLE else SHOWN_LEADERS,
        essential=("loglik", ranked_by.name),
    )


def _notes(candidates: Candidates) -> list[str]:
    positions = candidates.order
    notes = []
    for place, position in enumerate(positions):
        said = []
        if place < DETAILED or candidates.status[position] == "failed":
            fit = candidates.fits[position]
            said = [*filter(None, [fit.standing]), *fit.notes]
        original = candidates.repeats.get(position)
        if original is not None and (original == positions[0] or not candidates.weighs_repeats):
            said.append(f"the same distribution as {candidates.names[original]}")
        notes.append("; ".join(note.rstrip(".") for note in said))
    return notes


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
    pairs = [(fit, row) for fit in fits for row in fit.estimates]
    if not pairs:
        return None
    columns: dict[str, Any] = {
        "model": [fit.name for fit, _ in pairs],
        "role": [row.role for _, row in pairs],
        "name": [row.name for _, row in pairs],
        **{field: [getattr(row, field) for _, row in pairs] for field in ("value", "se", "low", "high")},
    }
    shown = sum(len(fit.estimates) for fit in fits[:SHOWN_LEADERS]) if len(fits) > SHOWN_WHOLE else None
    table = Table(columns, labels=3, headings={"value": "estimate"}, shown=shown)
    said = "Low and high bound a 95% interval."
    if any(fit.status == "boundary" for fit in fits):
        said += " A fit at a boundary has the estimates of its limit."
    return Section("parameters", "Parameters", [said], table)


def terms_shown(count: int) -> int | None:
    """How many rows of a table of terms are printed, if not all."""
    return None if count <= SHOWN_WHOLE else 2 * SHOWN_LEADERS
