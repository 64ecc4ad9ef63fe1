"""A coefficient across the models, and the steps of a search."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from icselect.analyses.findings import Findings
from icselect.analyses.terms import SearchDetails
from icselect.errors import InputError, did_you_mean
from icselect.output.section import Table
from icselect.ranking import criteria, tables
from icselect.ranking.candidates import Candidates
from icselect.search.fits import SearchedFits, figures_of

if TYPE_CHECKING:
    import pandas as pd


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
