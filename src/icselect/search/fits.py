"""The fits of a term search. Their scores are known, and each is fitted as its own formula on first use."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from icselect.arrays import Floats
from icselect.data.rows.rows import Tally
from icselect.data.subsets import Subset
from icselect.families.family import Family
from icselect.fitting import Errors, Estimate, MixedEstimate, fit_likelihood, likelihood_of
from icselect.ranking.candidates import Candidates, Scorecard
from icselect.ranking.fits.fit import Fit, ResponseModel
from icselect.search.intervals import intervals_section
from icselect.search.procedure import Procedure
from icselect.search.score_table import ScoreTable
from icselect.search.scores import ExtraFigures, Scores

if TYPE_CHECKING:
    from icselect.data.dataset import Dataset
    from icselect.data.fingerprint import Fingerprint
    from icselect.data.model import Model
    from icselect.fitting import Coefficient
    from icselect.ranking.fits.summary import Summary

_CACHED_CELLS = 1 << 24  # in the designs of the fits that are kept
_LEAST_CACHED = 4
_EQUAL_LOGLIK = 1e-7


class SearchedFits(Sequence[Fit]):
    """The subsets under the first family, then those under the second, and so on."""

    def __init__(
        self,
        dataset: Dataset,
        score_table: ScoreTable,
        procedure: Procedure,
        only: Sequence[tuple[Subset, int]] | None = None,
    ) -> None:
        """`only` lists the subsets with their families' places, where not all in the table are wanted."""
        scorer, chosen = score_table.scorer, list(score_table.rows)
        self.dataset, self.scorer, self.chosen, self.scores = dataset, scorer, chosen, score_table.scores
        self._score_table, self.procedure, self.criterion = (
            score_table,
            procedure,
            procedure.penalties[0].criterion,
        )
        self._cells = np.arange(self.scores.k.size)
        if only is not None:
            self._cells = np.sort(
                [family * len(chosen) + score_table.rows[subset] for subset, family in only]
            )
        # Each model's family and subset, as their places in the scores.
        self.columns, self.rows = np.divmod(self._cells, len(chosen))
        self._terms = _short_names(scorer.subsets.terms)
        labels, families = list(map(self._label, chosen)), [family.name for family in scorer.families]
        places = zip(self.columns.tolist(), self.rows.tolist(), strict=True)
        self.names = [f"{families[column]} ({labels[row]})" for column, row in places]
        self._fits: dict[int, Fit] = {}
        self._whole: dict[int, Fit] = {}  # the most recently used last
        self._outside: dict[tuple[Subset, int], Fit] = {}

    def under(self, procedure: Procedure) -> SearchedFits:
        """The same models, under another calibration."""
        only = [(self.subset_of(position), int(self.columns[position])) for position in range(len(self))]
        return SearchedFits(self.dataset, self._score_table, procedure, only)

    def _label(self, subset: Subset) -> str:
        empty = "intercept only" if self.scorer.subsets.sides["location"].intercept else "no terms"
        return " + ".join([self._terms[term] for term in subset]) or empty

    def name_of(self, subset: Subset, family: Family) -> str:
        """Whether or not the model is one of these."""
        return f"{family.name} ({self._label(subset)})"

    def candidates(self) -> Candidates:
        cells, scores = (self.rows, self.columns), self.scores
        card = Scorecard(self.names, scores.loglik[cells], scores.k[cells], scores.status[cells].tolist())
        calibration, adjustment = self.procedure.calibration, None
        if calibration.effects is not None and not np.isnan(card.loglik).all():
            held = self.scorer.subsets.held(self.chosen)[self.rows, :-1]
            responses = [exemplar.response_model for exemplar in self.exemplars]
            adjustment = calibration.adjustment(
                card, self.dataset.n, held, [responses[at] for at in self.columns]
            )
        return Candidates(self, calibration.aim, card, calibration.remarks, adjustment)

    def calibrated(self, estimate: Estimate) -> Estimate:
        """With the kind of standard errors that the data call for."""
        calibration = self.procedure.calibration
        if calibration.errors is None and calibration.c_hat == 1:
            return estimate
        return replace(estimate, errors=calibration.errors or estimate.errors, c_hat=calibration.c_hat)

    def span_alike(self, first: int, second: int) -> bool:
        """Whether two models' terms are known to give the same predictors, as a + b and a + total do."""
        subsets, pair = self.scorer.subsets, [self.subset_of(first), self.subset_of(second)]
        if not subsets.maskable(pair).all():
            return False
        held = subsets.held([*pair, tuple(sorted({*pair[0], *pair[1]}))])[:, :-1]
        return all(ranks.min() == ranks.max() for ranks in subsets.ranks(held).values())

    def subset_of(self, position: int) -> Subset:
        return self.chosen[self.rows[position]]

    def family_of(self, position: int) -> str:
        return self.scorer.families[self.columns[position]].name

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
        model, estimate = self._score_table.own_fit(self.subset_of(position), int(self.columns[position]))
        return Fit.of(self.names[position], self.calibrated(estimate), self.dataset, model)

    def outside(self, subset: Subset, column: int) -> Fit:
        """A subset that may not be among these, under the family in this column."""
        if (subset, column) not in self._outside:
            model, family = self.scorer.subsets.model(subset), self.scorer.families[column]
            suited = self.scorer.suited([family], self.dataset.outline(model))
            (estimate,) = fit_likelihood(likelihood_of(self.dataset, model), suited)
            if len(self._outside) >= _LEAST_CACHED:
                del self._outside[next(iter(self._outside))]
            fit = Fit.of(self.name_of(subset, family), self.calibrated(estimate), self.dataset, model)
            self._outside[subset, column] = fit
        return self._outside[subset, column]

    def position(self, subset: Subset, family: int) -> int:
        return int(self._cells.searchsorted(family * len(self.chosen) + self._score_table.rows[subset]))

    @cached_property
    def exemplars(self) -> list[Fit]:
        """For each family, a stand-in with the notes and cautions that all its models share."""
        model = self.scorer.subsets.full

        def bare(family: Family) -> Estimate:
            kind = Estimate if model.observations.effects is None else MixedEstimate
            return kind(family, model.observations, "ok", math.nan, 0, 0, dispersed=bool(family.spread))

        return [Fit.of(family.name, bare(family), self.dataset, model) for family in self.scorer.families]

    def coefficient(self, name: str) -> Floats:
        """(models, 4): its estimate, standard error and interval; NaN where a model does not hold it."""
        scorer = replace(self.scorer, measure=ExtraFigures(partial(self._coefficient_of, name), 4))
        figures = Scores.blank(len(self.chosen), len(scorer.families), scorer.measure).figures
        terms = scorer.subsets.terms_with(name)
        if rows := [
            row for row, subset in enumerate(self.chosen) if terms is None or terms.intersection(subset)
        ]:
            chosen = [self.chosen[row] for row in rows]
            figures[rows] = scorer.score(chosen, scorer.anchor(chosen[-1])).figures
        found = figures[self.rows, self.columns]
        if self._score_table.donors:
            for position in range(len(self)):
                if (self.subset_of(position), self.columns[position]) in self._score_table.donors:
                    found[position] = figures_of(name, self[position].estimates)
        return found

    def _coefficient_of(self, name: str, estimate: Estimate) -> Sequence[float]:
        return figures_of(name, self.calibrated(estimate).coefficients())


def _short_names(terms: Sequence[str]) -> Sequence[str]:
    """Without the edges of bands, which would fill every model's name, unless they tell two terms apart."""
    short = [re.sub(r"\bcut\((\w+|`[^`]*`),(?:[^()]|\([^()]*\))*\)", r"cut(\1)", term) for term in terms]
    return short if len(set(short)) == len(terms) else terms


def figures_of(name: str, rows: Sequence[Coefficient]) -> Sequence[float]:
    for row in rows:
        if (row.name, row.role) == (name, "location"):
            return row.value, row.se, row.low, row.high
    return (math.nan,) * 4


class SearchedFit(Fit):
    def __init__(self, search: SearchedFits, position: int) -> None:
        column, row = int(search.columns[position]), int(search.rows[position])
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
            built_in=exemplar.built_in,
            scores={search.criterion: float(scores.figures[cell][0])}
            if search.criterion.of_estimate is not None
            else None,
        )
        self._search, self._position = search, position

    @cached_property
    def estimates(self) -> Sequence[Coefficient]:
        return () if self.status == "failed" else self._search.refit(self._position).estimates

    @property
    def response_model(self) -> ResponseModel:
        return self._search.exemplars[self._search.columns[self._position]].response_model

    def summary(self) -> Summary:
        from icselect.ranking.fits.summary import summarise

        return summarise(self, intervals_section(self._search, self._position))

    def with_errors(self, errors: Errors | None, c_hat: float = 1.0) -> Fit:
        if errors is None and c_hat == 1:
            return self
        return self._search.refit(self._position).with_errors(errors, c_hat).renamed(self.name)

    def alike(self, other: Fit) -> bool:
        """Among thousands of subsets many log-likelihoods are close by chance, and need no refit to tell."""
        if isinstance(other, SearchedFit) and other._search is self._search:
            same_terms = self.terms == other.terms or self._search.span_alike(self._position, other._position)
            if same_terms and self.family == other.family and self.status == other.status == "ok":
                return True
            if not same_terms and abs(self.loglik - other.loglik) > _EQUAL_LOGLIK:
                return False
        return super().alike(other)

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

    @property
    def tally(self) -> Tally:
        return self.dataset.tally

    def _made_from(self, use: str) -> tuple[Estimate, Dataset, Model]:
        return self._search.refit(self._position)._made_from(use)
