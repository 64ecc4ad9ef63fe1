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
from icselect.analyses.pricing.result import headline as price_headline
from icselect.analyses.terms.plot import PlottedCoefficients
from icselect.errors import InputError
from icselect.output import wording
from icselect.output.plots.panels import NothingToPlot, Plot
from icselect.output.report.page import Block, Chapter, Figures, Points, Report, illustrated
from icselect.output.section import Section, Table
from icselect.ranking import grades, tables
from icselect.ranking.candidates import Candidates
from icselect.ranking.criteria import AIC
from icselect.ranking.fits.summary import summarise
from icselect.results.report import record
from icselect.results.report.reservations import reservations

if TYPE_CHECKING:
    from icselect.ranking.fits.fit import Fit

_MOST_COEFFICIENTS = 6
_SEARCH_LEADERS = 5  # the models of a long ranking whose parameters are listed
_READING = (
    "Smaller criteria are better, and only differences matter. k counts the estimated parameters, and Δ is "
    "the distance behind the best. The weight and the evidence against each model are by {}."
)


def report_of(candidates: Candidates, findings: Findings, provenance: Mapping[str, Any]) -> Report:
    unchecked = run_check(candidates, findings)
    plotter = Plotter(candidates, findings)
    own_chapters = {Topic.RANKING: _ranking(plotter), Topic.FIT: _fit(plotter, unchecked)}
    chapters = [
        record.data(provenance, candidates.n, _scheme(candidates)),
        *(
            Chapter(topic.value, [*own_chapters.get(topic, ()), *_analyses(plotter, topic)])
            for topic in Topic
        ),
        Chapter("Parameters", list(_parameters(plotter))),
        Chapter("Failed and boundary candidates", _irregular(candidates, provenance)),
        Chapter("What this does not establish", [Points(list(reservations(candidates, findings)))]),
        record.reproduction(
            provenance,
            findings.values(),
            next((fit.fingerprint for fit in candidates.leaders() if fit.fingerprint is not None), None),
            plotter.seed if plotter.fits else None,
        ),
    ]
    title, size = record.title(provenance, candidates.n)
    subtitle = f"{size}; {wording.counted(len(candidates), 'candidate')}"
    shown = [chapter for chapter in chapters if chapter.blocks]
    return Report(
        title, subtitle, _headline(candidates, findings), verdict_paragraphs(candidates, findings), shown
    )


def run_check(candidates: Candidates, findings: Findings, seed: int = 0) -> str:
    """Run the simulation check, unless one has run. Where none can, give the reason."""
    if findings.details(CheckDetails) is None:
        try:
            check_for_display(candidates, findings, seed)
        except InputError as refusal:
            return str(refusal)
    return ""


def verdict_paragraphs(candidates: Candidates, findings: Findings) -> list[str]:
    """The choice, and then what the analyses add to it."""
    return [findings.verdict(candidates).text]


def check_status(candidates: Candidates, findings: Findings) -> str:
    check, leader = findings.details(CheckDetails), candidates.verdict.model
    if check is None or leader is None or leader not in check.adequate:
        return "not run"
    if leader in check.unavailable:
        return "unavailable"
    return "passes" if check.adequate[leader] else "fails"


def _headline(candidates: Candidates, findings: Findings) -> list[tuple[str, str, str]]:
    verdict, status = candidates.verdict, check_status(candidates, findings)
    choice, margin = ("none", "no fit succeeded"), ("none", "no rival to rank")
    if verdict.model is not None:
        remarks = [wording.counted(candidates.best.k, "parameter")]
        if candidates.best.boundary:
            remarks.append("at a boundary")
        if verdict.conflict:
            remarks.append("AIC and BIC disagree")
        choice = verdict.model, "; ".join(remarks)
    if verdict.margin is not None:
        remark = f"close, {verdict.grade} evidence" if verdict.close else f"{verdict.grade} evidence"
        margin = "a tie" if verdict.tie else grades.amount(verdict.margin), remark
    passing = ""
    if status in ("passes", "fails") and (check := findings.details(CheckDetails)):
        passing = (
            f"passed by {sum(check.adequate.values()):,} of {wording.counted(len(check.adequate), 'model')}"
        )
    return [
        record.objective(candidates.aim),
        ("Choice", *choice),
        ("Margin", *margin),
        ("Simulation check", status, passing),
        *price_headline(findings),
    ]


def _scheme(candidates: Candidates) -> Iterator[tuple[str, str]]:
    """How the rows were observed, which only a result with all its rows can tell."""
    fit = next((fit for fit in candidates.leaders() if fit.has_rows), None)
    if fit is not None and fit.dataset.given.n == candidates.n:
        yield from record.scheme(fit.dataset.given)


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
        yield Figures(plots(plotter, ["ranking", "penalty"]))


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
    overlaid = plots(plotter, kinds.overlaid)
    yield from (Figures(overlaid[at : at + 2]) for at in range(0, len(overlaid), 2))
    apart = plots(plotter, kinds.apart, pair)
    step = 2 // len(pair)
    yield from (Figures(apart[at : at + step]) for at in range(0, len(apart), step))


def _analyses(plotter: Plotter, topic: Topic) -> Iterator[Block]:
    for analysis in (own for own in analyses.declared() if own.topic is topic):
        for section in filter(None, map(plotter.findings.get, analysis.sections)):
            if isinstance(section.details, CheckDetails):
                section = replace(section, title="Simulation check")
            kinds = [kind.name for kind in analysis.plots if kind.follows == section.key]
            yield from illustrated(section, plots(plotter, kinds)) if kinds else [section]


def _parameters(plotter: Plotter) -> Iterator[Block]:
    candidates = plotter.candidates
    fits = [fit for fit in candidates.leaders()[: tables.SHOWN_WHOLE] if fit.status != "failed"]
    if few := len(candidates) > tables.SHOWN_WHOLE or "search" in plotter.findings:
        fits = fits[:_SEARCH_LEADERS]
    if not fits:
        return
    leader, *others = fits
    for section in summarise(leader).parts[1:]:
        yield replace(section, title=f"{section.title} of {leader.name}")
    if leader.estimates and leader.status == "boundary":
        yield Section("limit", "", ["This fit is at a boundary, so these are the estimates of its limit."])
    if others and (rest := tables.parameters_section(others)):
        title = "The next best models" if few else "The other candidates"
        yield replace(without_repeats(rest, others), title=title)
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
