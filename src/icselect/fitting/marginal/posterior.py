"""What a fitted model says of each group's effects, given the group's own rows."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from icselect.arrays import Floats, Ints
from icselect.data.effects import NEW_GROUP, RandomEffects
from icselect.data.observations import Observations
from icselect.errors import Error
from icselect.families.distributions.distribution import Distribution
from icselect.families.distributions.mixed import MixedDistribution
from icselect.fitting.marginal import quadrature
from icselect.fitting.marginal.blocks import RowBlock, main_factor, partition
from icselect.fitting.marginal.covariances import factors
from icselect.fitting.marginal.laplace import MODE_TOLERANCE, JointExpansion
from icselect.fitting.marginal.layout import MixedLayout
from icselect.fitting.marginal.likelihood import MarginalLikelihood
from icselect.fitting.marginal.modes import find_modes
from icselect.fitting.marginal.precision import Precision
from icselect.pieces import pieces

_CELLS = 1 << 18  # nodes × rows held at once
_BLOCK_ROWS = 16_000
_MATCHING_STEPS = 3
_SHIFT_STEP = 1e-4


class Shifts(NamedTuple):
    """The sum of each row's effects, as a normal variable."""

    centres: Floats
    known: Floats  # the variance that is left of the effects of groups that were fitted
    new: Floats  # that of the effects of other groups

    @property
    def deviations(self) -> Floats:
        return np.sqrt(self.known + self.new)


@dataclass(frozen=True, eq=False)
class Posterior:
    likelihood: MarginalLikelihood
    layout: MixedLayout
    vector: Floats

    def _expansions(self) -> Iterator[JointExpansion]:
        def expand(block: RowBlock) -> JointExpansion:
            modes = find_modes(block, self.layout, self.vector, MODE_TOLERANCE)
            if modes is None:
                raise Error("The groups' effects could not be found at these coefficients.")
            return JointExpansion(block, self.layout, self.vector, modes.u)

        return map(expand, self.likelihood.blocks)

    @np.errstate(all="ignore")
    def modes(self, place: int) -> tuple[Floats, Floats]:
        """One grouping's conditional modes and standard errors, as users know them: (effects, groups)."""
        grouping, factor = list(factors(self.likelihood.effects, self.layout, self.vector))[place]
        loadings, count = grouping.to_user @ factor, len(grouping.levels)
        modes, variances = np.zeros((len(factor), count)), (loadings**2).sum(axis=1)[:, None].repeat(count, 1)
        for point in self._expansions():
            structure = point.block.structure
            groups = structure.groups[place]
            modes[:, groups] = loadings @ point.u[structure.slots[place]].reshape(len(factor), -1)
            variances[:, groups] = np.einsum(
                "ia,abg,ib->ig", loadings, point.precision.covariances(place), loadings
            )
        return modes, np.sqrt(variances)

    @np.errstate(all="ignore")
    def shifts(self, rows: Observations, given: Distribution) -> Shifts:
        """`given` is each row's distribution with no effects."""
        assert rows.effects is not None
        loadings, known, new = [], [], np.zeros(len(rows))
        for grouping, factor in factors(rows.effects, self.layout, self.vector):
            own = factor.T @ grouping.values
            fitted = (grouping.codes != NEW_GROUP) & (not rows.effects.drawn_anew)
            new += np.where(fitted, 0.0, (own**2).sum(axis=0))
            loadings.append(own * fitted)
            known.append(fitted)
        if not np.any(known):
            return Shifts(np.zeros(len(rows)), np.zeros(len(rows)), new)
        if self.likelihood.method(self.layout) == "quadrature":
            codes = rows.effects.groupings[0].codes
            return Shifts(*self._by_quadrature(codes, loadings[0], given), new)
        means, _ = self._normal_approximation
        parts = zip(loadings, means, rows.effects, strict=True)
        centres = np.sum(
            [(own * mean[:, grouping.codes]).sum(axis=0) for own, mean, grouping in parts], axis=0
        )
        return Shifts(centres, self._variances(rows.effects), new)

    @cached_property
    def _normal_approximation(self) -> tuple[list[Floats], Floats]:
        """Each grouping's mean u, (effects, groups), and each row's curvature in the order of the blocks."""
        means = [np.zeros((own.dimension, len(own.levels))) for own in self.likelihood.effects]
        curvatures = []
        for point in self._expansions():
            structure, u = point.block.structure, point.u + point.skew
            for place, mean in enumerate(means):
                mean[:, structure.groups[place]] = u[structure.slots[place]].reshape(len(mean), -1)
            curvatures.append(point.curvatures)
        return means, np.concatenate(curvatures)

    def _variances(self, wanted: RandomEffects) -> Floats:
        """aᵢ′H⁻¹aᵢ for any rows, which join the fitted ones with no curvature of their own."""
        _, curvatures = self._normal_approximation
        blocks, joined = [block.structure.effects.groupings for block in self.likelihood.blocks], []
        for place, grouping in enumerate(wanted):
            fitted, count = grouping.codes != NEW_GROUP, len(grouping.levels)
            # Spare groups stand for the new ones. In the main factor each row has its own, to link no others.
            spare = np.cumsum(~fitted) if place == main_factor(wanted) else np.ones(1, dtype=np.intp)
            codes = [
                *(own[place].codes for own in blocks),
                np.where(fitted, grouping.codes, count + spare - 1),
            ]
            values = [*(own[place].values for own in blocks), grouping.values * fitted]
            levels = (None,) * (count + int(spare[-1]))
            joined.append(
                replace(grouping, levels=levels, codes=np.concatenate(codes), values=np.hstack(values))
            )
        variances, first = np.zeros(len(joined[0].codes)), len(curvatures)
        curvatures = np.append(curvatures, variances[first:])
        for places, structure in partition(RandomEffects(tuple(joined)), _BLOCK_ROWS, limited=False):
            if places.max() >= first:
                loadings = self.layout.cholesky(self.vector).T @ structure.values
                solved = Precision(structure, loadings, curvatures[places]).solved_loadings()
                variances[places] = (solved * loadings).sum(axis=0)
        return np.maximum(variances[first:], 0.0)

    def _by_quadrature(self, codes: Ints, loadings: Floats, given: Distribution) -> tuple[Floats, Floats]:
        """The centre at which a normal gives the posterior's mean response, and the posterior's variance."""
        centres, variances = np.zeros(len(codes)), (loadings**2).sum(axis=0)
        link = self.layout.family.link
        for rows, shifts, shares in self.nodes(codes, loadings):
            mean = (shares * shifts).sum(axis=0)
            shifts -= mean
            variances[rows] = variance = (shares * shifts**2).sum(axis=0)
            if link == "log":
                mean += np.log((shares * np.exp(shifts)).sum(axis=0, where=shares > 0)) - variance / 2
            elif link != "identity":
                part = given.select((len(codes),), rows).shifted(mean)
                mean += _matching(part, np.sqrt(variance), (shares * part.shifted(shifts).mean()).sum(axis=0))
            centres[rows] = mean
        return centres, variances

    def nodes(self, codes: Ints, loadings: Floats, finer: int = 0) -> Iterator[tuple[Ints, Floats, Floats]]:
        """Rows in fitted groups, some at a time, with their shifts and the posterior at each node."""
        assert self.likelihood.accuracy is not None
        accuracy = replace(self.likelihood.accuracy, extra_levels=finer)
        order = np.argsort(codes, kind="stable")
        ends = np.searchsorted(codes[order], np.arange(len(self.likelihood.effects.groupings[0].levels) + 1))
        sizes = np.diff(ends)
        for block in self.likelihood.blocks:
            if not (wanted := sizes[block.structure.groups[0]] > 0).any():
                continue
            own = block if wanted.all() else block.take(wanted)
            for part in quadrature.integrals(own, self.layout, self.vector, False, accuracy):
                groups = part.block.structure.groups[0]
                counts = sizes[groups] * part.kept
                local = np.arange(len(groups)).repeat(counts)
                rows = order[np.arange(len(local)) + (ends[groups] + counts - np.cumsum(counts))[local]]
                for piece in pieces(len(rows), max(_CELLS // len(part.shares), 1)):
                    shifts = np.einsum("cn,ckn->kn", loadings[:, rows[piece]], part.u[:, :, local[piece]])
                    yield rows[piece], shifts, part.shares[:, local[piece]]


def _matching(given: Distribution, deviations: Floats, target: Floats) -> Floats:
    """The small shift that gives a normal mixture the `target` mean, by Newton's method on the logs."""
    shift = np.zeros(len(target))
    for _ in range(_MATCHING_STEPS):
        here, ahead = (
            np.log(MixedDistribution(given.shifted(shift + step), deviations).mean())
            for step in (0, _SHIFT_STEP)
        )
        step = np.nan_to_num((np.log(target) - here) / (ahead - here) * _SHIFT_STEP)
        shift += np.clip(step, -deviations / 2, deviations / 2)
    return shift
