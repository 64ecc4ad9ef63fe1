"""The report of a result with segments: every winner, and the largest segments in detail."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from icselect.analyses.choice import plot as choice
from icselect.analyses.plotting import Plotter
from icselect.output import wording
from icselect.output.report.page import Answer, Block, Chapter, Figures, Points, Quotation, Report
from icselect.output.section import Section
from icselect.results.methods import methods_by_segment
from icselect.results.report import record
from icselect.results.report.answers import check_status, question
from icselect.results.report.comparison import (
    plots,
    ranking_section,
    run_check,
    without_repeats,
)
from icselect.results.report.design import design
from icselect.results.report.reservations import INDEPENDENCE, ONLY_CANDIDATES
from icselect.results.segments.stacking import segment_name

if TYPE_CHECKING:
    from icselect.output.cover import Cover
    from icselect.results.comparison import Comparison
    from icselect.results.segments.segments import Segments

DETAILED = 12
_RANKED = 6  # rows of each segment's ranking


def detailed(segments: Segments) -> list[Any]:
    """The labels of the largest segments, in their own order."""
    largest = set(sorted(segments, key=lambda label: -segments[label].n)[:DETAILED])
    return [label for label in segments if label in largest]


def segments_report(segments: Segments, cover: Cover) -> Report:
    labels = detailed(segments)
    refusals = {label: run_check(segments[label].candidates, segments[label].findings) for label in labels}
    sections = {section.key: section for section in segments.sections(full=True)}
    summary, pooled = replace(sections.pop("segments"), title=""), sections.pop("pooled")
    choices = [result.best for result in segments.values()]
    parameters = [without_repeats(sections.pop("parameters"), choices)] if "parameters" in sections else []
    if "check" in sections:
        sections["check"] = _of_choices(sections["check"], segments)
    analyses = [section for key, section in sections.items() if key not in ("verdict", "ranking", "data")]
    checked = sum(check_status(own.candidates, own.findings) != "not run" for own in segments.values())

    details = [block for label in labels for block in _segment(label, segments[label], refusals[label])]
    which = "Each segment" if len(labels) == len(segments) else f"The {len(labels)} largest segments"
    unchecked = [f"That the choice fits in the {len(segments) - checked:,} segments that were not checked."]
    reserved = [
        ONLY_CANDIDATES,
        *(unchecked if checked < len(segments) else []),
        "That segments with different winners really differ. Among many small segments, chance alone gives "
        "different choices, and some failed checks.",
        INDEPENDENCE,
    ]
    first = segments[labels[0]]
    methods = methods_by_segment(
        first.candidates, first.findings, segments.provenance, len(segments), segments.n
    )
    prints = [fit.fingerprint for fit in choices if fit.fingerprint is not None]
    chapters = [
        Chapter("Verdict", [Section("verdict", "", [segments.verdict])]),
        record.data(segments.provenance, segments.n, design(segments.provenance, None)),
        Chapter("Segments", [summary, Figures([choice.segments(summary.grid, segments.aim.criterion)])]),
        Chapter(pooled.title, [replace(pooled, title="")]),
        Chapter(which, details),
        Chapter("Checks and other analyses", analyses),
        Chapter("Parameters", parameters),
        Chapter("What this does not establish", [Points(reserved)]),
        Chapter("Methods", [Quotation(methods)]),
        record.reproduction(
            segments.provenance,
            first.findings.values(),
            sum(prints[1:], prints[0]) if prints else None,
            Plotter(first.candidates, first.findings).seed if first.candidates.has_rows else None,
        ),
    ]
    title, size = record.title(segments.provenance, segments.n)
    subtitle = f"{size} in {wording.counted(len(summary.grid), 'segment')}"
    asked = question(cover, segments.aim, segments.provenance, "The candidates were fitted to each segment")
    told = [asked, *_answers(segments), Answer("What it changes", "", [pooled.verdict])]
    return Report(cover.title or title, subtitle, cover, told, [part for part in chapters if part.blocks])


def _answers(segments: Segments) -> Iterator[Answer]:
    verdicts, count = (
        [result.verdict for result in segments.values()],
        wording.counted(len(segments), "segment"),
    )
    (usual, wins), *others = Counter(str(verdict.model) for verdict in verdicts).most_common()
    rest = [f"Elsewhere: {wording.listed([f'{name} in {own:,}' for name, own in others])}."] if others else []
    yield Answer("The choice", f"{usual} in {wins:,} of {count}", rest)
    close, conflicts = sum(own.close for own in verdicts), sum(own.conflict for own in verdicts)
    said = f"A lead under 2 is too close to call. AIC and BIC disagree in {conflicts or 'none'}."
    yield Answer("How sure", f"A close call in {close or 'none'} of {count}", [said])
    statuses = Counter(check_status(result.candidates, result.findings) for result in segments.values())
    checked = len(segments) - statuses["not run"]
    short = f"It passes the check in {statuses['passes']:,} of {checked:,}" if checked else "Not checked"
    said = "The check sets each segment's data beside simulations from its choice."
    yield Answer("Whether it fits", short, [said] if checked else [])


def _of_choices(check: Section, segments: Segments) -> Section:
    """The rows of each segment's choice. Those of every model would run to many pages."""
    if (table := check.table) is None:
        return check
    chosen = {(segment_name(label), result.verdict.model) for label, result in segments.items()}
    kept = [pair in chosen for pair in zip(table.cells("segment"), table.cells("model"), strict=True)]

    return replace(check, title="Simulation check of each choice", table=table.where(kept))


def _segment(label: Any, result: Comparison, refusal: str) -> Iterator[Block]:
    title = f"{segment_name(label)}: {wording.counted(result.n, 'observation')}"
    yield Section(
        "segment",
        title,
        [
            result.verdict.text,
            *([f"No check was run. {refusal}"] if refusal else []),
        ],
    )
    ranking = ranking_section(result.candidates)
    yield replace(ranking, table=replace(ranking.grid, shown=_RANKED))
    plotter = Plotter(result.candidates, result.findings)
    if plotter.fits:
        kinds, leader = result.candidates.dataset.outcome.plots, [result.best.name]
        kind, overlaid = kinds.main, kinds.main in kinds.overlaid
        yield Figures(
            [*plots(plotter, [kind], None if overlaid else leader), *plots(plotter, ["qq"], leader)]
        )
