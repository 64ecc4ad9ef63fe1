"""What the models say of each term: its importance, its coefficient across them, and a search's steps."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from icselect.errors import InputError, did_you_mean
from icselect.output.section import Section, Table
from icselect.results import tables
from icselect.results.core import ComparisonCore
from icselect.selection import criteria
from icselect.selection.importance import summed

if TYPE_CHECKING:
    import pandas as pd

_DECIMALS = 12  # importances that agree to here keep the formula's order


class Searching(ComparisonCore):
    @property
    def importance(self) -> pd.DataFrame:
        """For each term, the summed AIC weights and BIC weights of the models that hold it.

        Examples
        --------
        >>> import icselect as ics
        >>> formula = "operations ~ lower + vendors + budget + population"
        >>> result = ics.counts(formula, ics.example("santiago"), families=["negbin"], search="all")
        >>> result.importance.index[0], list(result.importance.columns)
        ('lower', ['aic', 'bic'])
        """
        if "importance" not in self.analyses:
            places: dict[str, int] = {}
            held = [
                [places.setdefault(term, len(places)) for term in fit.terms] for fit in self.candidates.fits
            ]
            if not places:
                raise InputError(
                    'No model here has a term, so there is no importance. Give a formula, and search="all".'
                )
            self.add(importance_section(self, list(places), held))
        table = self.analyses["importance"].table
        assert table is not None
        return table.frame().drop(columns="models")

    @property
    def steps(self) -> pd.DataFrame:
        """The walks of a stepwise search: each term added or dropped, with the criterion after the step."""
        search = self.analyses.get("search")
        if search is None or "steps" not in search.details:
            raise InputError('Only search="stepwise" takes steps.')
        import pandas as pd

        return pd.DataFrame(list(search.details["steps"])).set_index(["family", "start", "step"])

    def across_models(self, coefficient: str) -> pd.DataFrame:
        """One coefficient in every model that holds it, best first, to show whether a finding survives.

        Parameters
        ----------
        coefficient
            A name in a fit's `coef`, such as `"age"` or `"C(region)[T.north]"`.

        Returns
        -------
        DataFrame
            By model: `family`, `estimate`, `se`, the 95% interval from `low` to `high`, and the ranking
            criterion's `delta` and `weight`.

        Examples
        --------
        >>> import icselect as ics
        >>> formula = "operations ~ lower + vendors + budget + population"
        >>> result = ics.counts(formula, ics.example("santiago"), families=["negbin"], search="all")
        >>> lower = result.across_models("lower")
        >>> len(lower), bool((lower["estimate"] < 0).all())
        (8, True)
        """
        from icselect.results.search.fits import SearchedFits, figures_of

        fits, criterion = self.candidates.fits, self.aim.criterion
        if isinstance(fits, SearchedFits):
            figures = fits.coefficient(coefficient)
        else:
            figures = np.array([figures_of(coefficient, fit.rows) for fit in fits])
        order = self.ranking.order(criterion)
        order = order[~np.isnan(figures[order, 0])]
        if not len(order):
            known = dict.fromkeys(name for fit in self.leaders()[: tables.SHOWN_LEADERS] for name in fit.coef)
            raise InputError(
                f"No model has a coefficient {coefficient!r}.{did_you_mean(str(coefficient), known)} "
                f"The leaders have {', '.join(list(known)[:20]) or 'none'}."
            )
        scores = self.ranking.scores(criterion)
        columns: dict[str, Any] = {
            "model": [self.candidates.names[position] for position in order.tolist()],
            "family": [fits[position].family for position in order.tolist()],
            **dict(zip(("estimate", "se", "low", "high"), figures[order].T, strict=True)),
            "delta": criteria.differences(scores)[order],
            "weight": criteria.weights(scores)[order],
        }
        return Table(columns).frame()


def importance_section(
    result: ComparisonCore, terms: Sequence[str], held: Sequence[Sequence[int]], remark: str = ""
) -> Section:
    """`held` lists the places of each model's terms. Where it is shorter than the models, it repeats."""

    def by_term(weights: Any) -> Any:
        return summed(weights.reshape(-1, len(held)).sum(axis=0), held, len(terms))

    shown = dict.fromkeys(("aic", "bic", result.aim.criterion))
    shares = {name: np.minimum(by_term(criteria.weights(result.ranking.scores(name))), 1) for name in shown}
    order = np.argsort(-shares[result.aim.criterion].round(_DECIMALS), kind="stable")
    columns = {
        "term": [terms[term] for term in order],
        **{name: share[order] for name, share in shares.items()},
        "models": by_term(~np.isnan(result.candidates.loglik)).astype(int)[order],
    }
    table = Table(
        columns,
        formats=dict.fromkeys(shown, ".3f"),
        headings={name: criteria.LABELS[name] for name in shown},
        shown=None if len(terms) <= tables.SHOWN_WHOLE else 2 * tables.SHOWN_LEADERS,
    )
    said = f"The summed weights of the models that hold each term. {remark}".strip()
    return Section("importance", "Importance of the terms", [said], table)
