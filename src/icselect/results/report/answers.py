"""The report's first page, which stands alone: the question, the choice, how sure, and whether it fits."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from icselect import analyses
from icselect.analyses.analysis import Topic
from icselect.analyses.check import CheckDetails
from icselect.analyses.terms import SearchDetails
from icselect.output import wording
from icselect.output.report.page import Answer
from icselect.ranking import grades
from icselect.ranking.fits.labels import readable
from icselect.ranking.labels import difference
from icselect.results.methods import family_of

if TYPE_CHECKING:
    from icselect.analyses.findings import Findings
    from icselect.output.cover import Cover
    from icselect.ranking.candidates import Candidates
    from icselect.ranking.criteria import Aim

_MOST_TERMS = 15
_GRADES = {
    "weak": "A lead under 2 is too close to call.",
    "positive": "A lead of 2 to 6 counts, but leaves room for doubt.",
    "strong": "A lead of 6 to 10 leaves little doubt between the two.",
    "very strong": "A lead over 10 leaves very little doubt between the two.",
}


def question(cover: Cover, aim: Aim, provenance: Mapping[str, Any], done: str) -> Answer:
    response = provenance["data"].get("response") or "the data"
    asked = {
        "prediction": f"Which model predicts {response} best?",
        "parsimony": f"Which model accounts for {response} with no more than it needs?",
    }[aim.objective]
    objective = f"The objective is {aim.objective}{'' if aim.stated else ' (the default)'}."
    return Answer("The question", cover.question or asked, [f"{objective} {done} and ranked by {aim.label}."])


def choice(candidates: Candidates, findings: Findings) -> Answer:
    if candidates.verdict.model is None:
        return Answer("The choice", "None", ["No candidate could be fitted."])
    best, said = candidates.best, []
    short = candidates.labels[best.name]
    if short != best.name and best.family is not None:
        count = wording.counted(len(best.terms), "term")
        short = f"{wording.capitalised(family_of(best))}, with {count} ({short})"
    if best.family is not None:
        terms = f" with {_terms(best.terms)}" if best.terms else ""
        said.append(f"The {family_of(best)} model{terms}.")
        search = findings.details(SearchDetails)
        offered = search.terms if search else [term for fit in candidates.leaders() for term in fit.terms]
        if left_out := [term for term in dict.fromkeys(offered) if term not in best.terms]:
            said.append(f"It leaves out {_terms(left_out)}.")
    if best.random_part is not None:
        said.append(f"It has random effects for {wording.listed(list(best.random))}.")
    said.append(f"It has {wording.counted(best.k, 'parameter')}.")
    if best.boundary:
        said.append(f"Its fit is at a boundary ({best.boundary}), so its score is only a guide.")
    return Answer("The choice", short, [" ".join(said)])


def _terms(terms: Iterable[str]) -> str:
    return wording.listed(list(dict.fromkeys(map(readable, terms))), _MOST_TERMS)


def certainty(candidates: Candidates, findings: Findings) -> Answer:
    verdict, aim, label = candidates.verdict, candidates.aim, candidates.labels
    added = list(said_of(candidates, findings, Topic.CERTAINTY, Topic.RANKING))
    if verdict.runner_up is None or verdict.margin is None:
        return Answer("How sure", "No rival", ["There is no other distribution to rank it against.", *added])
    change = difference(candidates[verdict.runner_up], candidates.best) if label else ""
    rival = f"the runner-up, {label[verdict.runner_up]}" + (f" (which {change})" if change else "")
    weight = candidates.weights(aim.criterion)[candidates.order[0]]
    said = [
        f"It ties with {rival}."
        if verdict.tie
        else f"It leads {rival}, by {grades.amount(verdict.margin)} in {aim.label}.",
        "There are too few clusters to grade that." if verdict.grade is None else _GRADES[verdict.grade],
        f"It has {'over 99%' if weight > 0.99 else f'{weight:.0%}'} of the weight among these candidates.",
    ]
    for criterion, pick in zip(aim.aic_and_bic, candidates.picks(), strict=True):
        if criterion != aim.criterion and not candidates.ranking.same(
            candidates.order[0], candidates.names.index(pick.name)
        ):
            change = difference(pick, candidates.best) if label else ""
            said.append(
                f"{wording.capitalised(criterion.label)} would choose {label[pick.name]}"
                + (f", which {change}." if change else ".")
            )
    if (adjustment := candidates.adjustment) is not None:
        said.append(f"The evidence is divided by {adjustment.inflation:.3g}, because {adjustment.cause}.")
    short = "A tie" if verdict.tie else "A close call" if verdict.close else None
    short = short or ("Not graded" if verdict.grade is None else f"{verdict.grade.capitalize()} evidence")
    if verdict.conflict:
        short += ", and AIC and BIC disagree"
    cautions = [*candidates.best.cautions, *candidates.remarks]
    return Answer("How sure", short, [" ".join(said), " ".join([*added, *cautions])])


def check_status(candidates: Candidates, findings: Findings) -> str:
    check, leader = findings.details(CheckDetails), candidates.verdict.model
    if check is None or leader is None or leader not in check.adequate:
        return "not run"
    if leader in check.unavailable:
        return "unavailable"
    return "passes" if check.adequate[leader] else "fails"


def fit(candidates: Candidates, findings: Findings) -> Answer:
    short = {"passes": "It passes the check", "fails": "It fails the check"}
    said = " ".join(said_of(candidates, findings, Topic.FIT))
    return Answer(
        "Whether it fits",
        short.get(check_status(candidates, findings), "Not checked"),
        [said or "A ranking does not show that any candidate fits, and no simulation check was run."],
    )


def said_of(candidates: Candidates, findings: Findings, *topics: Topic) -> Iterator[str]:
    """What the analyses under these topics add to the verdict."""
    declared = analyses.declared()
    for key in (key for topic in topics for own in declared if own.topic is topic for key in own.sections):
        if key in findings and findings[key].verdict:
            yield candidates.labels.shortened(findings[key].verdict)
