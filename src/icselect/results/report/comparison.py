"""The report of a comparison: the record of the decision, for a reviewer who never saw the code."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from icselect.errors import InputError
from icselect.output.plots.analyses import table_of
from icselect.output.plots.panels import NothingToPlot, Plot
from icselect.output.report.page import Block, Chapter, Figures, Points, Report, illustrated, rows_where
from icselect.output.section import Section, Table, show
from icselect.results import tables
from icselect.results.report import record
from icselect.results.report.charts import Charts
from icselect.results.report.reservations import reservations
from icselect.results.summary import summarise
from icselect.selection import wording

if TYPE_CHECKING:
    from icselect.results.fit import Fit
    from icselect.results.report.methods import Plotting

# Where an analysis belongs, by its section's key. Any other goes under "Further analyses".
_OF_RANKING = ("search", "importance")
_OF_FIT = ("check", "goodness_of_fit")
_CHAPTERS = {
    "How sure the choice is": ("versus", "stability", "cross_validation", "recovery", "recovery_loss"),
    "What the choice changes": ("quantities", "quantity_intervals", "coefficients", "predictions"),
    "Rating table": ("relativities",),
}
# The plot that follows a section.
_PLOTS = {key: key for key in ("stability", "cross_validation", "quantities", "importance")}
_PLOTS["recovery_loss"] = "recovery"
# Plots that lay several models over the data, and plots with a panel for each model.
_OVERLAID = {
    "severity": ("density", "cdf", "survival", "mean_excess"),
    "counts": ("density", "cdf"),
    "binary": (),
    "continuous": ("density", "cdf"),
}
_APART = {
    "severity": ("qq", "residuals"),
    "counts": ("rootogram", "qq", "residuals"),
    "binary": ("calibration", "qq", "residuals"),
    "continuous": ("qq", "residuals"),
}
_MOST_COEFFICIENTS = 6
_SEARCH_LEADERS = 5  # the models of a long ranking whose parameters are listed
_READING = (
    "Smaller criteria are better, and only differences matter. k counts the estimated parameters, and Δ is "
    "the distance behind the best. The weight and the evidence against each model are by {}."
)


def report_of(result: Plotting) -> Report:
    unchecked = run_check(result)
    charts, analyses = Charts(result), result.analyses
    placed = {*_OF_RANKING, *_OF_FIT, *(key for keys in _CHAPTERS.values() for key in keys)}
    grouped = _CHAPTERS | {"Further analyses": tuple(key for key in analyses if key not in placed)}
    chapters = [
        record.data(result.provenance, result.n, _recording(result)),
        Chapter("Ranking", list(_ranking(charts))),
        Chapter("Checks and plots", list(_fit(charts, unchecked))),
        *(Chapter(title, list(_analyses(charts, keys))) for title, keys in grouped.items()),
        Chapter("Parameters", list(_parameters(charts))),
        Chapter("Failed and boundary candidates", _irregular(result)),
        Chapter("What this does not establish", [Points(list(reservations(result)))]),
        record.reproduction(
            result.provenance,
            analyses.values(),
            next((fit.fingerprint for fit in result.leaders() if fit.fingerprint is not None), None),
            charts.seed if charts.fits else None,
        ),
    ]
    title, size = record.title(result.provenance, result.n)
    subtitle = f"{size}; {wording.counted(len(result), 'candidate')}"
    shown = [chapter for chapter in chapters if chapter.blocks]
    return Report(title, subtitle, _headline(result), verdict_paragraphs(result), shown)


def run_check(result: Plotting, seed: int = 0) -> str:
    """Unless one has run. Gives the reason where none can."""
    if "check" not in result.analyses:
        try:
            Charts(result, seed=seed).run_check()
        except InputError as refusal:
            return str(refusal)
    return ""


def verdict_paragraphs(result: Plotting) -> list[str]:
    """The choice, and then what the analyses add to it."""
    text = result.verdict.text
    starts = [text.find(section.verdict) for section in result.analyses.values() if section.verdict]
    cut = min((start for start in starts if start > 0), default=len(text))
    return list(filter(None, [text[:cut].strip(), text[cut:]]))


def check_outcome(result: Plotting) -> str:
    check, leader = result.analyses.get("check"), result.verdict.model
    if check is None or leader not in check.details["adequate"]:
        return "not run"
    if leader in check.details["unavailable"]:
        return "unavailable"
    return "passes" if check.details["adequate"][leader] else "fails"


def _headline(result: Plotting) -> list[tuple[str, str, str]]:
    verdict, outcome = result.verdict, check_outcome(result)
    choice, margin = ("none", "no fit succeeded"), ("none", "no rival to rank")
    if verdict.model is not None:
        remarks = [wording.counted(result.best.k, "parameter")]
        remarks += ["at a boundary"] * (result.best.status == "boundary")
        choice = verdict.model, "; ".join(remarks + ["AIC and BIC disagree"] * verdict.conflict)
    if verdict.margin is not None:
        remark = f"{'close, ' * verdict.close}{verdict.grade} evidence"
        margin = "a tie" if verdict.tie else wording.amount(verdict.margin), remark
    passing = ""
    if outcome in ("passes", "fails"):
        adequate = result.analyses["check"].details["adequate"]
        passing = f"passed by {sum(adequate.values()):,} of {wording.counted(len(adequate), 'model')}"
    return [
        record.objective(result.aim),
        ("Choice", *choice),
        ("Margin", *margin),
        ("Simulation check", outcome, passing),
        *_price(result),
    ]


def _price(result: Plotting) -> Iterator[tuple[str, str, str]]:
    """The last figure that was asked for, which is a layer if any is."""
    if (section := result.analyses.get("quantities")) is None:
        return
    table, details = table_of(section), section.details
    figure = details["figures"][-1]
    if not (price := show(table.cells(figure)[-1]).replace("inf", "infinite")):
        return
    remark = f"{details['basis']}, averaged over {wording.counted(len(details['weights']), 'model')}"
    if details["level"]:
        low, high = (show(table.cells(f"{figure}_{end}")[-1]) for end in ("low", "high"))
        if low and high:
            remark += f"; {100 * details['level']:g}% interval {low} to {high.replace('inf', 'infinity')}"
    yield details["labels"][figure].removeprefix("the "), price, remark


def _recording(result: Plotting) -> Iterator[tuple[str, str]]:
    """How the rows were observed, which only a result with all its rows can tell."""
    fit = next((fit for fit in result.leaders() if fit.has_rows), None)
    if fit is not None and fit.dataset.given.n == result.n:
        yield from record.recording(fit.dataset.given)


def plots(charts: Charts, kinds: Iterable[str], only: Iterable[str] | None = None) -> list[Plot]:
    """Those that suit the result."""
    found = []
    for kind in kinds:
        try:
            found.append(charts.plot(kind, only=only))
        except NothingToPlot:
            continue
    return found


def ranking_section(result: Plotting) -> Section:
    table = tables.ranking_table(result)
    return Section("ranking", "", tables.model_notes(table), table)


def _ranking(charts: Charts) -> Iterator[Block]:
    result, section = charts.result, ranking_section(charts.result)
    yield replace(section, sentences=[_READING.format(result.aim.label), *section.sentences])
    if len(result.ranking.ranked("aic")) > 1:
        yield Figures(plots(charts, ["ranking", "penalty"]))
    yield from _analyses(charts, _OF_RANKING)


def _fit(charts: Charts, unchecked: str) -> Iterator[Block]:
    if unchecked:
        yield Section("unchecked", "", [f"No check was run. {unchecked}"])
    if charts.fits:
        yield from _plots_of_fit(charts)
    elif not unchecked:
        yield Section("unplotted", "", ["The plots of fit need the rows, which this result does not hold."])
    for key in _OF_FIT:
        if section := charts.result.analyses.get(key):
            yield replace(section, title="Simulation check") if key == "check" else section


def _plots_of_fit(charts: Charts) -> Iterator[Block]:
    leader, *others = (fit.name for fit in charts.fits)
    # Beside the leader stands its runner-up or, if the leader fails the check, the best model that passes.
    passing = [name for name in others if charts.passes(name) and not charts.passes(leader)]
    pair, rows = [leader, *(passing or others)[:1]], charts.fits[0].estimate.observations
    if rows.n < charts.result.n:
        yield Section("sample", "", [f"The plots show a sample of {rows.n:,} observations."])
    if rowless := [fit.name for fit in charts.result.leaders() if not fit.has_rows]:
        yield Section("rowless", "", [f"The plots need rows, so they leave out {wording.listed(rowless)}."])
    yes_or_no = rows.outcome == "binary" and rows.size is None  # two bars would show nothing
    for plot in plots(charts, ["statistics"] if yes_or_no else ["histograms", "statistics"], pair):
        yield Figures([plot])
    overlaid = plots(charts, _OVERLAID[rows.outcome])
    yield from (Figures(overlaid[at : at + 2]) for at in range(0, len(overlaid), 2))
    apart = plots(charts, _APART[rows.outcome], pair)
    step = 2 // len(pair)
    yield from (Figures(apart[at : at + step]) for at in range(0, len(apart), step))


def _analyses(charts: Charts, keys: Iterable[str]) -> Iterator[Block]:
    for key in keys:
        if section := charts.result.analyses.get(key):
            yield from illustrated(section, plots(charts, [_PLOTS[key]])) if key in _PLOTS else [section]


def _parameters(charts: Charts) -> Iterator[Block]:
    result = charts.result
    fits = [fit for fit in result.leaders()[: tables.SHOWN_WHOLE] if fit.status != "failed"]
    if few := len(result) > tables.SHOWN_WHOLE or "search" in result.analyses:
        fits = fits[:_SEARCH_LEADERS]
    if not fits:
        return
    leader, *others = fits
    for section in summarise(leader).parts[1:]:
        yield replace(section, title=f"{section.title} of {leader.name}")
    if leader.rows and leader.status == "boundary":
        yield Section("limit", "", ["This fit is at a boundary, so these are the estimates of its limit."])
    if others and (rest := tables.parameters_section(others)):
        title = "The next best models" if few else "The other candidates"
        yield replace(without_repeats(rest, others), title=title)
    if names := list(result.plotted_coefficients)[-_MOST_COEFFICIENTS:]:
        yield Figures([charts.plot("coefficient", name) for name in names])
    elif {"search", "coefficients"} & result.analyses.keys():
        yield Figures(plots(charts, ["coefficient"]))


def without_repeats(parameters: Section, fits: Sequence[Fit]) -> Section:
    """Less what only repeats: the intercept of a density with no terms, and roles that the names show."""
    table = table_of(parameters)
    plain = all(
        not fit.terms and fit.fingerprint is not None and fit.fingerprint.kind == "density" for fit in fits
    )
    roles = table.cells("role")
    hidden = ("role",) if set(roles) <= {"parameter", "location"} else ()
    if plain and hidden and "parameter" in roles:
        table = rows_where(table, [role != "location" for role in roles])
    return replace(parameters, table=replace(table, hidden=hidden))


def _irregular(result: Plotting) -> list[Block]:
    status = result.candidates.status
    positions = [at for at in result.ranking.order(result.aim.criterion).tolist() if status[at] != "ok"]
    if not positions:
        said = "None. Every fit reached a maximum inside its parameter space, where it was verified."
        if not result.has_rows and result.provenance["call"]["function"] == "compare":
            said = "None is recorded. Fits that were made elsewhere were not fitted again here."
        return [Section("irregular", "", [said])]
    fits = [result.candidates.fits[at] for at in positions]
    columns = {
        "model": [fit.name for fit in fits],
        "status": [fit.status for fit in fits],
        "reason": [tables.boundary(fit) if fit.status == "boundary" else fit.reason or "" for fit in fits],
    }
    meanings = {
        "boundary": "At a boundary the likelihood is highest at the edge of the parameter space. The model "
        "is ranked on that value, with all its parameters counted.",
        "failed": "A failed fit has no verified maximum, so it has no rank and no weight.",
    }
    sentences = [text for name, text in meanings.items() if name in columns["status"]]
    return [Section("irregular", "", sentences, Table(columns, shown=tables.SHOWN_WHOLE))]
