"""The models made of some of a formula's terms: each on its own, or many as masks over shared columns."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain

import numpy as np

from icselect.arrays import Flags, Floats, Ints
from icselect.data.dataset import Dataset, learn_models
from icselect.data.designs.aliasing import clearly_independent, gram_of
from icselect.data.designs.basis import Basis
from icselect.data.designs.columns import INTERCEPT
from icselect.data.designs.dependencies import Dependencies
from icselect.data.designs.design import Design
from icselect.data.formulas.encoding import learn_encoding
from icselect.data.formulas.left_side import split_sides
from icselect.data.formulas.parsing import RightSide, term_name
from icselect.data.model import Model, with_log_exposure
from icselect.data.observations import Observations
from icselect.data.request import ModelRequest, same_terms

Subset = tuple[int, ...]  # the places of some terms in the formula, ascending


class Subsets:
    """The first formula of a dataset that was prepared for a search."""

    def __init__(self, dataset: Dataset) -> None:
        assert dataset.checked is not None, "subsets need `search`"
        self.request, self.full = dataset.request, next(iter(dataset.models.values()))
        self.sides = self.request.models[self.full.name].sides
        self.terms, self.n = self.full.terms, dataset.n
        self.rows = dataset.n if dataset.sampled else dataset.rows  # how many a fit passes over
        # Models are encoded when they are first used, and the user's arrays may have changed by then.
        rows = dataset.checked.rows
        covariates = {key: v.copy() if isinstance(v, np.ndarray) else v for key, v in rows.covariates.items()}
        self._checked = replace(dataset.checked, rows=replace(rows, covariates=covariates))

    def model(self, subset: Subset) -> Model:
        """Just what a formula with these terms alone would have given."""
        sides = self._sides(subset)
        response = split_sides(self.full.formula, self._checked.rows.table)[0]
        formula = f"{response} ~ {sides['location'].written()}"
        own = ModelRequest(formula, sides, self.request.models[self.full.name].transform)
        with np.errstate(all="ignore"):
            return learn_models(replace(self.request, models={formula: own}), self._checked)[formula]

    def _sides(self, subset: Subset) -> dict[str, RightSide]:
        location = self.sides["location"]
        sides = {**self.sides, "location": replace(location, terms=tuple(location.terms[t] for t in subset))}
        if "zero" in self.roles:
            sides["zero"] = same_terms(sides["location"], self.request.options, self.request.columns)
        return sides

    @property
    def roles(self) -> tuple[str, ...]:
        """The predictors whose terms are searched."""
        return ("location", "zero") if self.request.zero_is_same else ("location",)

    @cached_property
    def observations(self) -> Observations:
        """With every column of every term, even one that the full formula drops as aliased."""
        rows, designs = self.full.observations, dict(self.full.observations.designs)
        for role in self.roles:
            if designs[role].aliased or designs[role].basis.residuals:
                frame = with_log_exposure(self._checked.rows).frame
                with np.errstate(all="ignore"):
                    design = learn_encoding(self.sides[role], frame, every_column=True)[1]
                assert design is not None
                designs[role] = design
        return replace(rows, designs=designs)

    @cached_property
    def _grams(self) -> dict[str, Floats]:
        return {role: gram_of(self.observations.designs[role]) for role in self.roles}

    @cached_property
    def owners(self) -> dict[str, Ints]:
        """The term of each column; one past the last term for a column that every model has."""
        owners = {}
        for role in self.roles:
            design, always = self.observations.designs[role], map(term_name, self._sides(())[role].terms)
            owners[role] = np.full(design.width, len(self.terms))
            for term in set(self.terms).difference(always):
                owners[role][list(design.terms[term])] = self.terms.index(term)
        return owners

    @cached_property
    def widths(self) -> list[int]:
        """Each term's number of columns, in all the predictors."""
        owners = np.concatenate(list(self.owners.values()))
        return np.bincount(owners, minlength=len(self.terms) + 1)[:-1].tolist()

    def terms_with(self, coefficient: str) -> set[int] | None:
        """The term whose columns include this one; None where any subset might have it."""
        design = self.observations.designs["location"]
        if self.sides["location"].intercept and not self._borrowings and coefficient != INTERCEPT:
            owners = self.owners["location"].tolist()
            return {owner for owner, name in zip(owners, design.names, strict=True) if name == coefficient}
        return None

    def held(self, subsets: Sequence[Subset]) -> Flags:
        """(subsets, terms + 1): the terms of each, and a last column that is always true."""
        held = np.zeros((len(subsets), len(self.terms) + 1), dtype=bool)
        held[np.repeat(np.arange(len(subsets)), list(map(len, subsets))), list(chain(*subsets))] = True
        held[:, -1] = True
        return held

    def masks(self, subsets: Sequence[Subset]) -> dict[str, Flags]:
        """By role, the columns of `observations` that each subset uses: none that is empty or aliased."""
        held = self.held(subsets)[:, :-1]
        return {
            role: independent if self._dependencies[role].exact else self._columns(held, role)
            for role, independent in self.independent_columns(held).items()
        }

    def _columns(self, held: Flags, role: str) -> Flags:
        always = self.owners[role] == len(self.terms)
        return (held[:, self.owners[role] * ~always] | always) & (self._grams[role].diagonal() > 0)

    @cached_property
    def _dependencies(self) -> dict[str, Dependencies]:
        return {role: Dependencies(self.observations.designs[role], self._grams[role]) for role in self.roles}

    def independent_columns(self, held: Flags) -> dict[str, Flags]:
        """By role, the columns of these (subsets, terms), less any that earlier ones span or nearly span."""
        return {role: own.independent(self._columns(held, role)) for role, own in self._dependencies.items()}

    def ranks(self, held: Flags) -> dict[str, Ints]:
        """By role, a number of columns that each subset's own model has at least."""
        return {role: columns.sum(axis=1) for role, columns in self.independent_columns(held).items()}

    def entangled(self, held: Flags) -> Flags:
        """(subsets, terms): where a subset has an aliased column, the terms that may take part in that."""
        involved = self.owners["location"][self._dependencies["location"].involved]
        if not len(involved):
            return np.zeros(held.shape, dtype=bool)
        aliased = self.ranks(held)["location"] < self._columns(held, "location").sum(axis=1)
        return aliased[:, None] & np.isin(np.arange(len(self.terms)), involved)

    @cached_property
    def always_maskable(self) -> bool:
        """Whether the masks give every subset's own model."""
        if self._borrowings or not all(own.exact for own in self._dependencies.values()):
            return False
        return bool(self.maskable([tuple(range(len(self.terms)))])[0])

    def maskable(self, subsets: Sequence[Subset]) -> Flags:
        """Whether each subset's masks give exactly its own model. If not, it must be encoded on its own."""
        # The subset decides which term stands in for an intercept, and whether exposure needs its own slope.
        # With random effects there is no batch to share, so each subset is fitted by itself.
        location = self.sides["location"]
        if not location.intercept or location.random or self.full.observations.size_aliased:
            return np.zeros(len(subsets), dtype=bool)
        held = self.held(subsets)
        maskable = np.ones(len(subsets), dtype=bool)
        for term, lender in self._borrowings:
            maskable &= held[:, lender] | ~held[:, term]
        for role, mask in self.masks(subsets).items():
            maskable &= clearly_independent(self._grams[role], mask)
        return maskable

    @cached_property
    def _borrowings(self) -> list[tuple[int, int]]:
        """Pairs such as a:c and a:b without a: the later term's columns leave out what the earlier spans."""
        sets = [frozenset(term) for term in self.sides["location"].terms]
        present = {frozenset(), *sets}
        return [
            (term, earlier)
            for term, own in enumerate(sets)
            for earlier in range(term if len(own) > 1 else 0)
            if own & sets[earlier] not in present
        ]

    def narrowed(self, masks: Mapping[str, Flags]) -> tuple[Observations, dict[str, Ints]]:
        """The observations with only the terms that some mask uses, and the places of their columns."""
        places = {}
        for role, mask in masks.items():
            owners = self.owners[role]
            places[role] = np.flatnonzero(np.isin(owners, [*owners[mask.any(axis=0)], len(self.terms)]))
        return select_columns(self.observations, places), places


def select_columns(rows: Observations, places: Mapping[str, Ints]) -> Observations:
    narrowed = {role: _select(rows.designs[role], columns) for role, columns in places.items()}
    return replace(rows, designs={**rows.designs, **narrowed})


def _select(design: Design, columns: Ints) -> Design:
    """The intercept and some whole terms of a design that has dropped and mixed no column."""
    if len(columns) == design.width:
        return design
    old, places = design.basis, np.full(design.width, -1)
    places[columns] = np.arange(len(columns))
    basis = Basis(
        old.sources[columns],
        old.centres[columns],
        old.scales[columns],
        old.is_dense[columns],
        constant=old.constant,
        names=tuple(old.names[column] for column in columns),
        terms={
            term: tuple(places[list(own)].tolist())
            for term, own in old.terms.items()
            if own and places[own[0]] >= 0
        },
    )
    dense = places[design.dense_columns]
    coded = (replace(block, columns=places[block.columns]) for block in design.coded)
    return Design(
        basis, dense[dense >= 0], design.values[dense >= 0], tuple(b for b in coded if b.columns[0] >= 0)
    )
