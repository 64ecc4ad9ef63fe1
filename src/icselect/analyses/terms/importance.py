"""Each term's importance: its summed weight, or after branch and bound, what leaving it out costs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

from icselect.analyses.terms import ImportanceDetails
from icselect.arrays import Floats
from icselect.errors import InputError
from icselect.output.section import Section, Table
from icselect.ranking import tables

if TYPE_CHECKING:
    from icselect.analyses.findings import Findings
    from icselect.ranking.candidates import Candidates
    from icselect.search.best.search import BestSearch

_DECIMALS = 12  # importances that agree to here keep the formula's order
_TITLE = "Importance of the terms"


def importance(candidates: Candidates, findings: Findings) -> Section:
    """A search has left its own. Otherwise the terms are those that the models hold."""
    findings.complete("importance")
    if "importance" in findings:
        return findings["importance"]
    places: dict[str, int] = {}
    held = [[places.setdefault(term, len(places)) for term in fit.terms] for fit in candidates.fits]
    if not places:
        raise InputError(
            'No model here has a term, so there is no importance. Give a formula, and search="all".'
        )
    return findings.add(summed_weights(candidates, list(places), held))


def summed_weights(
    candidates: Candidates, terms: Sequence[str], held: Sequence[Sequence[int]], remark: str = ""
) -> Section:
    """`held` lists the places of each model's terms. Where it is shorter than the models, it repeats."""

    def by_term(weights: Any) -> Any:
        return _summed(weights.reshape(-1, len(held)).sum(axis=0), held, len(terms))

    shares = {own.name: np.minimum(by_term(candidates.weights(own)), 1) for own in candidates.aim.compared}
    table = _table(candidates, terms, shares, ".3f", models=by_term(~np.isnan(candidates.loglik)).astype(int))
    said = f"The summed weights of the models that hold each term. {remark}".strip()
    return Section("importance", _TITLE, [said], table, details=ImportanceDetails())


def differences(candidates: Candidates, terms: Sequence[str], search: BestSearch) -> Section:
    goals = search.importance(candidates.aim.compared)
    figures = {own.name: goals[own].differences for own in candidates.aim.compared}
    said = [
        "The score of the best model without each term, less that of the best with it. A positive figure is "
        "evidence for the term, and is graded as a margin is."
    ]
    if not (proven := all(goal.proven for goal in goals.values())):
        why = "was interrupted" if search.interrupted else "ran out of its `budget`"
        said.append(f"The search {why}, so these compare the best models that it found, and are not exact.")
    table = _table(candidates, terms, figures, "z.2f")
    return Section(
        "importance", _TITLE, said, table, details=ImportanceDetails(differences=True, exact=proven)
    )


def _table(
    candidates: Candidates, terms: Sequence[str], figures: Mapping[str, Floats], form: str, **more: Any
) -> Table:
    order = np.argsort(-figures[candidates.aim.criterion.name].round(_DECIMALS), kind="stable")
    return Table(
        {
            "term": [terms[term] for term in order],
            **{name: own[order] for name, own in {**figures, **more}.items()},
        },
        formats=dict.fromkeys(figures, form),
        headings={own.name: own.heading for own in candidates.aim.compared},
        shown=tables.terms_shown(len(terms)),
    )


def _summed(weights: Floats, held: Sequence[Sequence[int]], terms: int) -> Floats:
    """Each term's summed `weights`, over the models that hold it (Burnham and Anderson 2002)."""
    places = np.fromiter(chain.from_iterable(held), dtype=np.intp)
    return np.bincount(places, np.repeat(weights, list(map(len, held))), terms).astype(float)
