"""Each term's importance, a coefficient across the models, and the steps of a search."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

from icselect.analyses.findings import Findings
from icselect.analyses.terms import SearchDetails
from icselect.arrays import Floats
from icselect.errors import InputError, did_you_mean
from icselect.output.section import Section, Table
from icselect.ranking import criteria, tables
from icselect.ranking.candidates import Candidates
from icselect.search.fits import SearchedFits, figures_of

if TYPE_CHECKING:
    import pandas as pd

_DECIMALS = 12  # importances that agree to here keep the formula's order


def importance(candidates: Candidates, findings: Findings) -> Section:
    """A search has left its own. Otherwise the terms are those that the models hold."""
    if "importance" in findings:
        return findings["importance"]
    places: dict[str, int] = {}
    held = [[places.setdefault(term, len(places)) for term in fit.terms] for fit in candidates.fits]
    if not places:
        raise InputError(
            'No model here has a term, so there is no importance. Give a formula, and search="all".'
        )
    return findings.add(importance_section(candidates, list(places), held))


def steps(findings: Findings) -> pd.DataFrame:
    search = findings.details(SearchDetails)
    if search is None or not search.steps:
        raise InputError('Only search="stepwise" takes steps.')
    import pandas as pd

    return pd.DataFrame(list(search.steps)).set_index(["family", "start", "step"])


def across_models(candidates: Candidates, coefficient: str) -> pd.DataFrame:
    fits, criterion = candidates.fits, candidates.aim.criterion
    if isinstance(fits, SearchedFits):
        figures = fits.coefficient(coefficient)
    else:
        figures = np.array([figures_of(coefficient, fit.estimates) for fit in fits])
    order = candidates.ranking.order(criterion)
    order = order[~np.isnan(figures[order, 0])]
    if not len(order):
        known = dict.fromkeys(
            name for fit in candidates.leaders()[: tables.SHOWN_LEADERS] for name in fit.coef
        )
        raise InputError(
            f"No model has a coefficient {coefficient!r}.{did_you_mean(str(coefficient), known)} "
            f"The leaders have {', '.join(list(known)[:20]) or 'none'}."
        )
    scores = candidates.ranking.scores(criterion)
    columns: dict[str, Any] = {
        "model": [candidates.names[position] for position in order.tolist()],
        "family": [fits[position].family for position in order.tolist()],
        **dict(zip(("estimate", "se", "low", "high"), figures[order].T, strict=True)),
        "delta": criteria.differences(scores)[order],
        "weight": candidates.weights(criterion)[order],
    }
    return Table(columns).frame()


def importance_section(
    candidates: Candidates, terms: Sequence[str], held: Sequence[Sequence[int]], remark: str = ""
) -> Section:
    """`held` lists the places of each model's terms. Where it is shorter than the models, it repeats."""

    def by_term(weights: Any) -> Any:
        return _summed(weights.reshape(-1, len(held)).sum(axis=0), held, len(terms))

    shown = candidates.aim.compared
    shares = {own.name: np.minimum(by_term(candidates.weights(own)), 1) for own in shown}
    order = np.argsort(-shares[candidates.aim.criterion.name].round(_DECIMALS), kind="stable")
    columns = {
        "term": [terms[term] for term in order],
        **{name: share[order] for name, share in shares.items()},
        "models": by_term(~np.isnan(candidates.loglik)).astype(int)[order],
    }
    table = Table(
        columns,
        formats=dict.fromkeys(shares, ".3f"),
        headings={own.name: own.heading for own in shown},
        shown=None if len(terms) <= tables.SHOWN_WHOLE else 2 * tables.SHOWN_LEADERS,
    )
    said = f"The summed weights of the models that hold each term. {remark}".strip()
    return Section("importance", "Importance of the terms", [said], table)


def _summed(weights: Floats, held: Sequence[Sequence[int]], terms: int) -> Floats:
    """Each term's summed `weights`, over the models that hold it (Burnham and Anderson 2002)."""
    places = np.fromiter(chain.from_iterable(held), dtype=np.intp)
    return np.bincount(places, np.repeat(weights, list(map(len, held))), terms).astype(float)
