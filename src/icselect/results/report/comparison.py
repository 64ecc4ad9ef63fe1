"""The report of a comparison: the record of the decision, for a reviewer who never saw the code."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from icselect import analyses
from icselect.analyses.analysis import Topic
from icselect.analyses.check import CheckDetails
from icselect.analyses.check.run import check_for_display
from icselect.analyses.findings import Findings
from icselect.analyses.plotting import Plotter
from icselect.analyses.terms.plot import PlottedCoefficients
from icselect.errors import InputError
from icselect.output import wording
from icselect.output.plots import marks
from icselect.output.plots.panels import NothingToPlot, Plot
from icselect.output.report.page import (
    Block,
    Chapter,
    Facts,
    Figures,
    Points,
    Quotation,
    Report,
    html,
    illustrated,
)
from icselect.output.section import Section, Table
from icselect.ranking import tables
from icselect.ranking.candidates import Candidates
from icselect.ranking.criteria import AIC
from icselect.ranking.fits.summary import errors_of, summarise
from icselect.results.methods import methods_of
from icselect.results.report import answers, record
from icselect.results.report.consequences import consequences, with_effects
from icselect.results.report.design import design
from icselect.results.report.reservations import reservations

if TYPE_CHECKING:
    from icselect.output.cover import Cover
    from icselect.ranking.fits.fit import Fit
    from icselect.ranking.labels import ModelLabels

_MOST_COEFFICIENTS = 6
_READING = (
    "Smaller criteria are better, and only differences matter. k counts the estimated parameters, and Δ is "
    "the distance behind the best. The weight and the evidence against each model are by {}."
)
_FOR_THE_CHOICE_ALONE = ("qq",)  # a runner-up's looks the same


def page_of(candidates: Candidates, findings: Findings, provenance: Mapping[str, Any], cover: Cover) -> str:
    with marks.shortening(candidates.labels.shortened):
        return html(report_of(candidates, findings, provenance, cover))


def report_of(
    candidates: Candidates, findings: Findings, provenance: Mapping[str, Any], cover: Cover
) -> Report:
    unchecked = run_check(candidates, findings)
    methods = methods_of(candidates, findings, provenance)
    asked, findings = set(findings), with_effects(candidates, findings)
    plotter = Plotter(candidates, findings, units=cover.units)
    own_chapters = {Topic.RANKING: _ranking(plotter), Topic.FIT: _fit(plotter, unchecked)}
    body = [
        *(
            Chapter(topic.value, [*own_chapters.get(topic, ()), *_analyses(plotter, topic, asked)])
            for topic in Topic
        ),
        Chapter("Parameters", list(_parameters(plotter))),
        Chapter("Failed and boundary candidates", _irregular(candidates, provenance)),
        Chapter("What this does not establish", [Points(list(reservations(candidates, findings)))]),
    ]
    judged = findings.verdict(candidates)
    verdict = Section("verdict", "", [judged.text])
    chapters = [
        Chapter("Verdict", [verdict, *([Points(judged.details)] if judged.details else [])]),
        record.data(provenance, candidates.n, _facts(candidates, provenance, cover)),
        *_labelled(body, candidates.labels, verdict),
        Chapter("Methods", [Quotation(methods)]),
        record.reproduction(
            provenance,
            findings.values(),
            candidates.fingerprint,
            plotter.seed if plotter.fits else None,
        ),
    ]
    title, size = record.title(provenance, candidates.n)
    count = wording.counted(len(candidates), "candidate")
    done = f"{count} {'was' if len(candidates) == 1 else 'were'} fitted to {size}"
    summary = [
        answers.question(cover, candidates.aim, provenance, done),
        answers.choice(candidates, findings),
    ]
    if candidates.verdict.model is not None:
        summary += [
            answers.certainty(candidates, findings),
            answers.fit(candidates, findings),
            consequences(candidates, findings, cover),
        ]
    key = candidates.labels.key(text for own in summary for text in (own.short, *own.paragraphs))
    subtitle = "; ".join(filter(None, [provenance["data"].get("source"), size, count]))
    return Report(
        cover.title or title, subtitle, cover, summary, [own for own in chapters if own.blocks], key
    )


def _labelled(chapters: Sequence[Chapter], labels: ModelLabels, verdict: Section) -> list[Chapter]:
    """With short labels for long names, and their key under the ranking, which comes first."""
    sections = [verdict]

    def shortened(block: Block) -> Block:
        if isinstance(block, Points):
            return Points(list(map(labels.shortened, block.items)))
        if isinstance(block, Section):
            sections.append(labels.in_section(block))
            return sections[-1]
        if isinstance(block, Figures):
            beside = None if block.beside is None else labels.in_section(block.beside)
            drawn = [replace(plot, caption=labels.shortened(plot.caption)) for plot in block.plots]
            sections.extend(filter(None, [beside, Section("captions", "", [plot.caption for plot in drawn])]))
            return Figures(drawn, beside)
        return block

    first, *rest = (replace(chapter, blocks=list(map(shortened, chapter.blocks))) for chapter in chapters)
    if key := labels.key_to(sections):
        ranking, *others = first.blocks
        first = replace(
            first,
            blocks=[
                ranking,
                Facts(
                    [(label, model) for label, _, model in (line.partition(": ") for line in key)],
                    shown=tables.SHOWN_LEADERS,
                ),
                *others,
            ],
        )
    return [first, *rest]


def run_check(candidates: Candidates, findings: Findings, seed: int = 0) -> str:
    """Run the simulation check, unless one has run. Where none can, give the reason."""
    if findings.details(CheckDetails) is None:
        try:
            check_for_display(candidates, findings, seed)
        except InputError as refusal:
            return str(refusal)
    return ""


def _facts(candidates: Candidates, provenance: Mapping[str, Any], cover: Cover) -> Iterator[tuple[str, str]]:
    """How the rows were drawn and observed. Only a result with all its rows can give the figures."""
    dataset = next((fit.dataset for fit in candidates.leaders() if fit.has_rows), None)
    whole = dataset if dataset is not None and dataset.given.n == candidates.n else None
    if cover.units:
        yield "Unit", cover.units
    if whole is not None:
        yield from record.scheme(whole.given)
    yield from design(provenance, whole)


def plots(plotter: Plotter, kinds: Iterable[str], only: Collection[str] | None = None) -> list[Plot]:
    """Those that suit the result."""
    found = []
    for kind in kinds:
        try:
            found.append(plotter.plot(kind, only=only))
        except NothingToPlot:
            continue
    return found


def ranking_section(candidates: Candidates) -> Section:
    table = tables.ranking_table(candidates)
    return Section("ranking", "", tables.model_notes(table), table)


def _ranking(plotter: Plotter) -> Iterator[Block]:
    candidates, section = plotter.candidates, ranking_section(plotter.candidates)
    yield replace(section, sentences=[_READING.format(candidates.aim.label), *section.sentences])
    if len(candidates.ranking.ranked(AIC)) > 1:
        # The gain and the charges explain a disagreement between plain AIC and BIC, and nothing else.
        explains = candidates.verdict.conflict and candidates.adjustment is None
        yield Figures(plots(plotter, ["ranking", "penalty"] if explains else ["ranking"]))


def _fit(plotter: Plotter, unchecked: str) -> Iterator[Block]:
    if unchecked:
        yield Section("unchecked", "", [f"No check was run. {unchecked}"])
    if plotter.fits:
        yield from _plots_of_fit(plotter)
    elif not unchecked:
        yield Section("unplotted", "", ["The plots of fit need the rows, which this result does not hold."])


def _plots_of_fit(plotter: Plotter) -> Iterator[Block]:
    leader, *others = (fit.name for fit in plotter.fits)
    # Beside the leader stands its runner-up or, if the leader fails the check, the best model that passes.
    passing = [name for name in others if plotter.passes(name) and not plotter.passes(leader)]
    pair, rows = [leader, *(passing or others)[:1]], plotter.fits[0].estimate.observations
    if rows.n < plotter.candidates.n:
        yield Section("sample", "", [f"The plots show a sample of {rows.n:,} observations."])
    if rowless := [fit.name for fit in plotter.candidates.leaders() if not fit.has_rows]:
        yield Section("rowless", "", [f"The plots need rows, so they leave out {wording.listed(rowless)}."])
    yes_or_no = rows.support.of_trials and rows.size is None  # two bars would show nothing
    for plot in plots(plotter, ["statistics"] if yes_or_no else ["histograms", "statistics"], pair):
        yield Figures([plot])
    kinds = plotter.fits[0].dataset.outcome.plots
    alone = [kind for kind in kinds.apart if kind in _FOR_THE_CHOICE_ALONE]
    halves = [*plots(plotter, kinds.overlaid), *plots(plotter, alone, [leader])]
    yield from (Figures(halves[at : at + 2]) for at in range(0, len(halves), 2))
    # With nothing to set them against, the residuals are a second Q–Q plot.
    skipped = alone if rows.designs or rows.offset is not None else [*alone, "residuals"]
    apart = plots(plotter, [kind for kind in kinds.apart if kind not in skipped], pair)
    step = 2 // len(pair)
    yield from (Figures(apart[at : at + step]) for at in range(0, len(apart), step))


def _analyses(plotter: Plotter, topic: Topic, asked: Collection[str]) -> Iterator[Block]:
    """Of one that the report ran for itself, the plots are enough."""
    for analysis in (own for own in analyses.declared() if own.topic is topic):
        for section in filter(None, map(plotter.findings.get, analysis.sections)):
            if isinstance(section.details, CheckDetails):
                section = replace(section, title="Simulation check")
            kinds = [kind.name for kind in analysis.plots if kind.follows == section.key]
            if section.key not in asked:
                yield Figures(plots(plotter, kinds))
            else:
                yield from illustrated(section, plots(plotter, kinds)) if kinds else [section]


def _parameters(plotter: Plotter) -> Iterator[Block]:
    candidates = plotter.candidates
    if candidates.verdict.model is None:
        return
    leader = candidates.best
    for section in summarise(leader).parts[1:]:
        yield replace(section, title=f"{section.title} of {leader.name}")
    if leader.estimates:
        yield Section("errors", "", [errors_of(leader)])
    if leader.estimates and leader.status == "boundary":
        yield Section("limit", "", ["This fit is at a boundary, so these are the estimates of its limit."])
    groups = leader.has_rows and leader.has_effects and "group_effects" not in plotter.findings
    if drawn := plots(plotter, ["forest", "groups"] if groups else ["forest"]):
        yield Figures(drawn)
    if names := list(plotter.findings.latest(PlottedCoefficients) or ())[-_MOST_COEFFICIENTS:]:
        yield Figures([plotter.plot("coefficient", name) for name in names])
    elif {"search", "coefficients"} & plotter.findings.keys():
        yield Figures(plots(plotter, ["coefficient"]))


def without_repeats(parameters: Section, fits: Sequence[Fit]) -> Section:
    """Less what only repeats: the intercept of a density with no terms, and roles that the names show."""
    table = parameters.grid
    plain = all(
        not fit.terms and fit.fingerprint is not None and fit.fingerprint.kind == "density" for fit in fits
    )
    roles = table.cells("role")
    hidden = ("role",) if set(roles) <= {"parameter", "location"} else ()
    if plain and hidden and "parameter" in roles:
        table = table.where([role != "location" for role in roles])
    return replace(parameters, table=replace(table, hidden=hidden))


def _irregular(candidates: Candidates, provenance: Mapping[str, Any]) -> list[Block]:
    status = candidates.status
    positions = [
        at for at in candidates.ranking.order(candidates.aim.criterion).tolist() if status[at] != "ok"
    ]
    if not positions:
        said = "None. Every fit reached a maximum inside its parameter space, where it was verified."
        if not candidates.has_rows and provenance["call"]["function"] == "compare":
            said = "None is recorded. Fits that were made elsewhere were not fitted again here."
        return [Section("irregular", "", [said])]
    fits = [candidates.fits[at] for at in positions]
    columns = {
        "model": [fit.name for fit in fits],
        "status": [fit.status for fit in fits],
        "reason": [fit.boundary or fit.reason or "" for fit in fits],
    }
    meanings = {
        "boundary": "At a boundary the likelihood is highest at the edge of the parameter space. The model "
        "is ranked on that value, with all its parameters counted.",
        "failed": "A failed fit has no verified maximum, so it has no rank and no weight.",
    }
    sentences = [text for name, text in meanings.items() if name in columns["status"]]
    return [Section("irregular", "", sentences, Table(columns, shown=tables.SHOWN_WHOLE))]
