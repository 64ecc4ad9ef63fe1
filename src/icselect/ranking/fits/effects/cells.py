"""The rows that an effect is summed over, with the moving columns taken out of their predictors."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from icselect.arrays import Floats, Ints
from icselect.data.designs.basis import Basis
from icselect.data.designs.design import CodedColumns, Design
from icselect.data.formulas.frame import ModelFrame
from icselect.data.table import Factor
from icselect.families.kernels.kernel import SIZE
from icselect.families.numerics.jet import Value
from icselect.pieces import PIECE, pieces, spread_sample
from icselect.ranking.fits.delta_method import has_unit

if TYPE_CHECKING:
    from icselect.families.distributions.distribution import Distribution

# Rows whose predictors agree to 1/2000 of their standard deviation (or of 1, on a link's scale) are taken
# at their mean. The relative error is the square of that over 24: 1e-8, which is the solver's own.
_BINS_PER_DEVIATION = 2000
_WORTH_MERGING = 50_000  # rows
_MOST_MERGED_CELLS = 1 << 24  # merged rows times coefficients
_SAMPLE = 2000  # rows; if no two of them merge, few of the rest would
_ENCODED_AT_ONCE = 4 * PIECE  # rows of an interaction, which is encoded again for each point and piece


@dataclass(frozen=True)
class Still:
    """What stays of a design, in its internal columns: `fitted − moving @ to_user`."""

    fitted: Design
    moving: Design | None = None
    to_user: Floats = field(default_factory=lambda: np.zeros((0, 0)))

    def transposed_times(self, v: Floats) -> Floats:
        total = self.fitted.transposed_times(v)
        return total if self.moving is None else total - self.moving.transposed_times(v) @ self.to_user

    def take(self, rows: slice) -> Still:
        moving = None if self.moving is None else self.moving.take(rows)
        return Still(self.fitted.take(rows), moving, self.to_user)

    def averaged(self, shares: Floats, groups: Design) -> Still:
        """With a row for each group: the mean of its own, which have these shares of its weight."""
        means = self.fitted.gram(shares[None], groups)[0]
        if self.moving is not None:
            means -= self.to_user.T @ self.moving.gram(shares[None], groups)[0]
        return Still(Design(self.fitted.basis, np.arange(len(means)), means))


@dataclass(frozen=True)
class CovariateCells:
    distribution: Distribution  # at the predictors without the moving columns
    weights: Floats
    designs: Mapping[str, Still]  # by role
    partners: ModelFrame  # the covariates that multiply the set ones
    exposure: Value  # its log, without any part of it that is set

    def __len__(self) -> int:
        return len(self.weights)

    def pieces(self) -> Iterator[CovariateCells]:
        for rows in pieces(len(self), _ENCODED_AT_ONCE if self.partners.columns else PIECE):
            eta = {name: _part(own, rows) for name, own in self.distribution.eta.items()}
            yield CovariateCells(
                replace(self.distribution, eta=eta),
                self.weights[rows],
                {role: design.take(rows) for role, design in self.designs.items()},
                self.partners.take(np.arange(rows.start, rows.stop), self.partners.columns),
                _part(self.exposure, rows),
            )

    def merged(self) -> CovariateCells:
        """With rows that predict alike taken together, where they are many and that leaves few."""
        width = max((design.fitted.width for design in self.designs.values()), default=1)
        most = min(len(self) // 2, _MOST_MERGED_CELLS // width)
        if len(self) < _WORTH_MERGING or (codes := _groups(list(self._keys()), len(self), most)) is None:
            return self
        weights = np.bincount(codes, self.weights).astype(float)
        shares, places = self.weights / weights[codes], np.arange(len(weights))
        eta = {
            name: np.bincount(codes, shares * own) if np.ndim(own) else own
            for name, own in self.distribution.eta.items()
        }
        members = np.empty(len(weights), dtype=np.intp)
        members[codes] = np.arange(len(self))  # any one of each group
        if SIZE in eta:
            eta[SIZE] = _part(self.distribution.eta[SIZE], members)  # a mean would not be quite whole
        exposure = self.exposure
        indicators = Basis(places, np.zeros(len(places)), np.ones(len(places)), np.zeros(len(places), bool))
        groups = Design(indicators, places[:0], np.empty((0, len(self))), (CodedColumns(places, codes),))
        return CovariateCells(
            replace(self.distribution, eta=eta),
            weights,
            {role: design.averaged(shares, groups) for role, design in self.designs.items()},
            self.partners.take(members, self.partners.columns),
            np.log(np.bincount(codes, shares * np.exp(exposure))) if np.ndim(exposure) else exposure,
        )

    def _keys(self) -> Iterator[Floats | Ints]:
        """The columns in which merged rows must agree."""
        for column in self.partners.columns.values():
            yield column.codes if isinstance(column, Factor) else column
        for name, eta in self.distribution.eta.items():
            if name == SIZE and np.ndim(eta):
                yield eta
            elif np.ndim(eta) and (spread := float(np.std(eta))) > 0:
                scale = spread if has_unit(self.distribution.family.kernel, name) else min(spread, 1.0)
                yield np.floor(eta * (_BINS_PER_DEVIATION / scale))


def _groups(keys: Sequence[Floats | Ints], rows: int, most: int) -> Ints | None:
    """Each row's combination of the keys, numbered from 0; None where there are more than `most`."""
    import pandas as pd

    codes, sample = np.zeros(rows, dtype=np.intp), spread_sample(rows, _SAMPLE)
    if keys and np.unique([key[sample] for key in keys], axis=1).shape[1] == _SAMPLE:
        return None
    for key in keys:
        own, levels = pd.factorize(key, use_na_sentinel=False)
        codes, levels = pd.factorize(codes * len(levels) + own) if codes.any() else (own, levels)
        if len(levels) > most:
            return None
    return codes


def _part(value: Value, rows: slice | Ints) -> Value:
    return value[rows] if np.ndim(value) else value
