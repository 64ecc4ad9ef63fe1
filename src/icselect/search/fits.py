"""The fits of a term search. Their scores are known, and each is fitted as its own formula on first use."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from icselect.arrays import Floats
from icselect.data.subsets import Subset
from icselect.families.family import Family
from icselect.fitting import Estimate
from icselect.ranking.candidates import Candidates, Scorecard
from icselect.ranking.criteria import Aim, Criterion
from icselect.ranking.fits.fit import Fit
from icselect.search.score_table import ScoreTable
from icselect.search.scores import ExtraFigures, Scores

if TYPE_CHECKING:
    from icselect.data.dataset import Dataset
    from icselect.data.fingerprint import Fingerprint
    from icselect.data.model import Model
    from icselect.fitting import Coefficient

_CACHED_CELLS = 1 << 24  # in the designs of the fits that are kept
_LEAST_CACHED = 4


class SearchedFits(Sequence[Fit]):
    """Every subset under the first family, then under the second, and so on."""

    def __init__(self, dataset: Dataset, score_table: ScoreTable, criterion: Criterion) -> None:
        scorer, chosen = score_table.scorer, list(score_table.rows)
        self.dataset, self.scorer, self.chosen, self.scores = dataset, scorer, chosen, score_table.scores
        self._score_table, self.criterion = score_table, criterion
        terms = _short_names(scorer.subsets.terms)
        empty = "intercept only" if scorer.subsets.sides["location"].intercept else "no terms"
        labels = [" + ".join([terms[term] for term in subset]) or empty for subset in chosen]
        self.names = [f"{family.name} ({label})" for family in scorer.families for label in labels]
        self._fits: dict[int, Fit] = {}
        self._whole: dict[int, Fit] = {}  # the most recently used last

    def candidates(self, aim: Aim) -> Candidates:
        loglik, k, status = self.scores.loglik.T, self.scores.k.T, self.scores.status.T
        return Candidates(
            self, aim, Scorecard(self.names, loglik.ravel(), k.ravel(), status.ravel().tolist())
        )

    def family_of(self, position: int) -> str:
        return self.scorer.families[position // len(self.chosen)].name

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, position: Any) -> Any:
        if isinstance(position, slice):
            return [self[each] for each in range(len(self))[position]]
        position = range(len(self))[position]
        if position not in self._fits:
            self._fits[position] = SearchedFit(self, position)
        return self._fits[position]

    def refit(self, position: int) -> Fit:
        """The model fitted on its own design. Only so many are kept, as each has a copy of its columns."""
        found = self._whole.pop(position, None) or self._fit_afresh(position)
        self._whole[position] = found
        designs = self.dataset.observations.designs.values()
        cells = self.dataset.rows * (1 + sum(len(design.stored()) for design in designs))
        if len(self._whole) > max(_CACHED_CELLS // cells, _LEAST_CACHED):
            del self._whole[next(iter(self._whole))]
        return found

    def _fit_afresh(self, position: int) -> Fit:
        column, row = divmod(position, len(self.chosen))
        model, estimate = self._score_table.own_fit(self.chosen[row], column)
        return Fit.of(self.names[position], estimate, self.dataset, model)

    def position(self, subset: Subset, family: int) -> int:
        return family * len(self.chosen) + self._score_table.rows[subset]

    @cached_property
    def exemplars(self) -> list[Fit]:
        """For each family, a stand-in with the notes and cautions that all its models share."""
        model = self.scorer.subsets.full

        def bare(family: Family) -> Estimate:
            return Estimate(family, model.observations, "ok", math.nan, 0, 0, dispersed=bool(family.spread))

        return [Fit.of(family.name, bare(family), self.dataset, model) for family in self.scorer.families]

    def coefficient(self, name: str) -> Floats:
        """(models, 4): its estimate, standard error and interval; NaN where a model does not hold it."""
        scorer = replace(self.scorer, measure=ExtraFigures(partial(_coefficient_of, name), 4))
        figures = Scores.blank(len(self.chosen), len(scorer.families), scorer.measure).figures
        terms = scorer.subsets.terms_with(name)
        if rows := [
            row for row, subset in enumerate(self.chosen) if terms is None or terms.intersection(subset)
        ]:
            chosen = [self.chosen[row] for row in rows]
            figures[rows] = scorer.score(chosen, scorer.anchor(chosen[-1])).figures
        for subset, column in self._score_table.donors:
            figures[self._score_table.rows[subset], column] = figures_of(
                name, self[self.position(subset, column)].estimates
            )
        return figures.transpose(1, 0, 2).reshape(len(self), -1)


def _short_names(terms: Sequence[str]) -> Sequence[str]:
    """Without the edges of bands, which would fill every model's name, unless they tell two terms apart."""
    short = [re.sub(r"\bcut\((\w+|`[^`]*`),(?:[^()]|\([^()]*\))*\)", r"cut(\1)", term) for term in terms]
    return short if len(set(short)) == len(terms) else terms


def _coefficient_of(name: str, estimate: Estimate) -> Sequence[float]:
    return figures_of(name, estimate.coefficients())


def figures_of(name: str, rows: Sequence[Coefficient]) -> Sequence[float]:
    for row in rows:
        if (row.name, row.role) == (name, "location"):
            return row.value, row.se, row.low, row.high
    return (math.nan,) * 4


class SearchedFit(Fit):
    def __init__(self, search: SearchedFits, position: int) -> None:
        column, row = divmod(position, len(search.chosen))
        scores, cell, exemplar = search.scores, (row, column), search.exemplars[column]
        terms = search.scorer.subsets.terms
        super().__init__(
            search.names[position],
            loglik=scores.loglik[cell],
            k=scores.k[cell],
            n=search.dataset.n,
            family=exemplar.family,
            terms=[terms[term] for term in search.chosen[row]],
            status=scores.status[cell],
            limit=scores.limit[cell],
            reason=scores.reason[cell],
            notes=exemplar.notes if scores.status[cell] != "failed" else (),
            cautions=exemplar.cautions,
            scores={search.criterion: float(scores.figures[cell][0])}
            if search.criterion.needs_rows
            else None,
        )
        self._search, self._position = search, position

    @cached_property
    def estimates(self) -> Sequence[Coefficient]:
        return () if self.status == "failed" else self._search.refit(self._position).estimates

    @property
    def has_rows(self) -> bool:
        return True

    @property
    def dataset(self) -> Dataset:
        return self._search.dataset

    @property
    def fingerprint(self) -> Fingerprint:
        return self.dataset.fingerprint

    @property
    def data_notes(self) -> Sequence[str]:
        return self.dataset.notes

    def _made_from(self, use: str) -> tuple[Estimate, Dataset, Model]:
        return self._search.refit(self._position)._made_from(use)
