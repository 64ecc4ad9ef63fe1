"""Many of a search's models at once, from the coefficients that it found and on one shared design.

An average takes hundreds of models, and encoding and fitting each afresh would cost more than the search.
"""

from __future__ import annotations

import copy
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any

import numpy as np

from icselect.arrays import Floats, Ints
from icselect.data.model import Model
from icselect.fitting import InMemoryLikelihood, Layout, fit_batch
from icselect.pieces import pieces
from icselect.ranking.fits.fit import Fit
from icselect.ranking.order import SAME_LOGLIK
from icselect.search.expansion import coordinates
from icselect.search.fits import SearchedFits
from icselect.search.scoring import model_key

if TYPE_CHECKING:
    from icselect.data.observations import Observations
    from icselect.ranking.candidates import Candidates

_FEW = 8  # models, which are as quickly fitted one by one
_CELLS = 1 << 20  # models × (rows + 10 × coefficients²) in one batch


@dataclass(frozen=True, eq=False)
class Stored:
    """Models of one family, whose maxima all lie in it or in the same limit of it."""

    positions: Ints
    column: int  # the family's place
    layout: Layout
    vectors: Floats  # (models, layout.size)


@dataclass(frozen=True, eq=False)
class SharedDesign:
    """`model` has the terms that any of them holds, so new rows need no other columns."""

    model: Model
    columns: dict[str, Ints]  # the places of its columns among those of every term
    groups: Sequence[Stored]


@dataclass(frozen=True, eq=False)
class _SharedModel(Model):
    """It encodes new rows once for all its fits. It lasts for one call, so those rows cannot change."""

    latest: list[tuple[Any, bool, Observations]] = field(default_factory=list)

    def encode(self, data: Any, population: bool = False) -> Observations:
        if not (self.latest and self.latest[0][0] is data and self.latest[0][1] == population):
            self.latest[:] = [(data, population, super().encode(data, population))]
        return self.latest[0][2]


def shared_design(fits: object, positions: Sequence[int]) -> SharedDesign | None:
    """For those of these models whose coefficients were kept. None where that would save nothing."""
    if not isinstance(fits, SearchedFits) or len(positions) <= _FEW or "zero" in fits.scorer.subsets.roles:
        return None
    subsets, scores = fits.scorer.subsets, fits.scores
    members: dict[tuple[int, Any], list[int]] = {}
    for position in positions:
        if (solution := scores.solution[fits.rows[position], fits.columns[position]]) is not None:
            members.setdefault((int(fits.columns[position]), solution.model), []).append(position)
    if not members:
        return None
    every = tuple(sorted({term for own in members.values() for at in own for term in fits.subset_of(at)}))
    model, (rows, columns) = subsets.model(every), subsets.narrowed(subsets.masks([every]))
    ours, theirs = (own.designs["location"].basis for own in (rows, model.observations))
    same = np.array_equal(ours.centres, theirs.centres) and np.array_equal(ours.scales, theirs.scales)
    if not same or theirs.residuals or ours.names != theirs.names:
        return None
    groups = []
    for (column, (family, dispersed)), own in members.items():
        cells = zip(
            scores.solution[fits.rows[own], column], scores.place[fits.rows[own], column], strict=True
        )
        vectors = np.array([solution.vectors[place] for solution, place in cells])
        kept = coordinates(Layout(family, subsets.observations.designs, dispersed), columns)
        groups.append(
            Stored(np.array(own), column, Layout(family, rows.designs, dispersed), vectors[:, kept])
        )
    return SharedDesign(
        _SharedModel(**{own.name: getattr(model, own.name) for own in fields(model)}), columns, groups
    )


def with_batched_fits(candidates: Candidates, names: Iterable[str]) -> Candidates:
    """The same ranking, in which these models are on a shared design where they can be. The leader is not.

    Such a fit gives predictions, coefficients and errors as its own formula's would, but has no refits.
    """
    fits, wanted = candidates.fits, set(names)
    positions = [at for at in candidates.order[1:] if candidates.names[at] in wanted]
    if not isinstance(fits, SearchedFits) or (shared := shared_design(fits, positions)) is None:
        return candidates
    batched = copy.copy(candidates)
    batched.fits = _Overlay(
        fits, {at: fit for group in shared.groups for at, fit in _fits(fits, shared, group)}
    )
    return batched


def _fits(fits: SearchedFits, shared: SharedDesign, group: Stored) -> Iterator[tuple[int, Fit]]:
    """One pass from each stored maximum gives its information."""
    rows, family = shared.model.observations, fits.scorer.families[group.column]
    for some in pieces(len(group.positions), max(_CELLS // (len(rows) + 10 * group.layout.size**2), 1)):
        positions = group.positions[some].tolist()
        masks = fits.scorer.subsets.masks([fits.subset_of(at) for at in positions])
        starts = {model_key(group.layout): group.vectors[some]}
        (estimates,) = fit_batch(
            InMemoryLikelihood(rows, problems=len(positions)),
            [family],
            {role: mask[:, shared.columns[role]] for role, mask in masks.items()},
            lambda layout, starts=starts: starts.get(model_key(layout)),  # type: ignore[misc]
            thorough=False,
        )
        for problem, at in enumerate(positions):
            own, estimate = fits[at], estimates[problem]
            # Among the columns that a mask leaves out, a separated fit's flat directions could not be told.
            if abs(estimate.loglik - own.loglik) <= SAME_LOGLIK and not estimate.separated_terms:
                yield at, Fit.of(own.name, fits.calibrated(estimate), fits.dataset, shared.model, own.terms)


class _Overlay(Sequence[Fit]):
    def __init__(self, fits: SearchedFits, batched: dict[int, Fit]) -> None:
        self._fits, self._batched = fits, batched

    def __len__(self) -> int:
        return len(self._fits)

    def __getitem__(self, position: Any) -> Any:
        return self._batched.get(position) or self._fits[position]
