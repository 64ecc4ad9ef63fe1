"""The marginal likelihood under one grouping factor, by adaptive quadrature.

Each group's nodes are centred on its mode and scaled by the curvature there (Liu and Pierce 1994), and are
added to until its integral settles. With the nodes held still, the gradient is the posterior mean of the
score, and the Hessian is the posterior mean of the curvature plus the variance of the score (Louis 1982).
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from icselect.arrays import Flags, Floats, Ints
from icselect.families.kernels.kernel import LOCATION
from icselect.families.numerics.jet import Jet, Pair, pair
from icselect.fitting.likelihood.sums import Sums
from icselect.fitting.marginal import rules
from icselect.fitting.marginal.blocks import GroupSums, RowBlock
from icselect.fitting.marginal.derivatives import add_cross_terms, add_rows, design_of, impossible
from icselect.fitting.marginal.layout import MixedLayout
from icselect.fitting.marginal.modes import find_modes
from icselect.pieces import pieces
from icselect.threads import in_parallel

MOST_DIMENSIONS = 4  # the nodes multiply with each
_PRIOR_REACH = 7.0  # standard deviations beyond the mode, past which the effects' own density leaves nothing
_FARTHEST = 1e4  # from the mode, in the posterior's standard deviations
_CELLS = 1 << 17  # nodes × rows in one call of a kernel
_SCORE_CELLS = 1 << 22
_WORTH_HALVING, _WORTH_THREADS = 1 << 19, 1 << 21  # nodes × rows
_SERVED = 0.85  # the share of a block's groups that its first rule is chosen for
_INFORMED = 1.1  # an axis whose curvature is this many times the prior's needs more than the coarsest rule


@dataclass(frozen=True)
class Accuracy:
    tolerance: float  # of each group's log-likelihood
    most_nodes: int = 20_000  # for one group
    extra_levels: int = 0  # finer than would otherwise be tried first
    mode_tolerance: float = 1e-3  # the decrement of the last step to a group's mode

    def refined(self) -> Accuracy:
        return Accuracy(self.tolerance / 30, 3 * self.most_nodes, self.extra_levels + 1)


ROUGH = Accuracy(0.01, most_nodes=1500, extra_levels=-1, mode_tolerance=0.1)


@dataclass(frozen=True, eq=False)
class _Grids:
    """Where the nodes of each group lie: u = centre + axes × x. Groups are the last axis of each array."""

    centres: Floats
    axes: Floats  # (effects, axes, groups), orthogonal
    heights: Floats  # the joint log density at about the centre
    least_levels: Ints  # (axes, groups)

    def take(self, groups: Flags) -> _Grids:
        parts = self.centres[:, groups], self.axes[:, :, groups], self.heights[groups]
        return _Grids(*parts, self.least_levels[:, groups])

    @cached_property
    def lengths(self) -> Floats:
        return np.sqrt((self.axes**2).sum(axis=0))

    @cached_property
    def serving_levels(self) -> Ints:
        return np.sort(self.least_levels)[:, int(_SERVED * len(self.heights))]

    def rules(self, levels: Ints) -> list[rules.Rule]:
        reach = np.clip((_PRIOR_REACH / self.lengths).max(axis=1), _PRIOR_REACH, _FARTHEST)
        return list(map(rules.rule, levels.tolist(), reach.tolist()))

    def narrower_half(self) -> Flags:
        """On the axis where they differ most. A narrow group needs a long reach and a wide one close nodes,
        so a rule for both is many times the size of either's."""
        log_lengths = np.log(self.lengths)
        ranks = log_lengths[log_lengths.std(axis=1).argmax()].argsort(kind="stable").argsort()
        return ranks < len(ranks) // 2

    def size(self, levels: Ints) -> int:
        return math.prod(len(rule.nodes) for rule in self.rules(levels))


def marginal_sums(
    block: RowBlock, layout: MixedLayout, vector: Floats, order: int, accuracy: Accuracy
) -> Sums:
    grids = _grids(block, layout, vector, accuracy)
    if grids is None:
        return impossible(layout, order)

    @np.errstate(all="ignore")
    def sums_of(groups: Flags | None) -> Sums:
        own = (block, grids) if groups is None else (block.take(groups), grids.take(groups))
        sums = Sums(1, layout.size, order)
        for part in _settled(*own, layout, vector, order > 0, accuracy):
            sums.value += part.values[part.kept].sum()
            if order:
                part.add_derivatives(sums)
        return sums

    nodes = min(grids.size(grids.serving_levels), accuracy.most_nodes)
    if len(grids.heights) == 1 or nodes * len(block.rows) < _WORTH_THREADS:
        return sums_of(None)
    even = np.arange(len(grids.heights)) % 2 == 0
    first, second = in_parallel(sums_of, (even, ~even))
    return first + second


def integrals(
    block: RowBlock, layout: MixedLayout, vector: Floats, derivatives: bool, accuracy: Accuracy
) -> Iterator[Integrals]:
    """The block's groups, some at a time. Nothing, if some rows are impossible."""
    grids = _grids(block, layout, vector, accuracy)
    return iter(()) if grids is None else _settled(block, grids, layout, vector, derivatives, accuracy)


def _settled(
    block: RowBlock, grids: _Grids, layout: MixedLayout, vector: Floats, derivatives: bool, accuracy: Accuracy
) -> Iterator[Integrals]:
    pending = [(block, grids, np.zeros(len(grids.centres), dtype=np.intp))]
    while pending:
        block, grids, least = pending.pop()
        count = len(grids.heights)
        levels = np.maximum(least, grids.serving_levels)
        while (size := grids.size(levels)) > accuracy.most_nodes and levels.max() > 1:
            levels = levels - (levels == levels.max())
        is_large = size * count * layout.size > _SCORE_CELLS or size * len(block.rows) > _WORTH_HALVING
        if count > 1 and is_large:
            half = grids.narrower_half()
            pending += [(block.take(own), grids.take(own), least) for own in (half, ~half)]
            continue
        part = Integrals(block, layout, vector, grids, grids.rules(levels), derivatives)
        coarse = (part.errors > accuracy.tolerance) | (grids.least_levels > levels[:, None])
        coarse &= (levels < rules.LEVELS - 1)[:, None]
        finer = levels + coarse.any(axis=1)
        # A group that the finest affordable rule leaves unsettled shows in the final check.
        unsettled = np.asarray(coarse.any(axis=0)) & (grids.size(finer) <= accuracy.most_nodes)
        part.kept = ~unsettled
        if unsettled.all():
            pending.append((block, grids, finer))
            continue
        if unsettled.any():
            pending.append((block.take(unsettled), grids.take(unsettled), finer))
        yield part


def _grids(block: RowBlock, layout: MixedLayout, vector: Floats, accuracy: Accuracy) -> _Grids | None:
    """Along the principal axes, so that one on which little depends can have few nodes."""
    modes = find_modes(block, layout, vector, accuracy.mode_tolerance)
    if modes is None:
        return None
    structure, blocks = block.structure, modes.precision.blocks
    if len(blocks) == 1:
        curvatures, directions = blocks[0], np.ones(blocks.shape)
    else:
        curvatures, directions = np.linalg.eigh(blocks.T)
        curvatures, directions = curvatures.T, np.moveaxis(directions, 0, -1)
    axes = directions / np.sqrt(np.maximum(curvatures, 1.0))
    spreads = np.abs(np.einsum("cn,can->an", modes.precision.loadings, structure.of_rows(axes)))
    levels = rules.least_levels(
        np.maximum.reduceat(spreads, structure.starts, axis=1) / layout.unit, accuracy.tolerance
    )
    levels = np.minimum(np.maximum(levels + accuracy.extra_levels, curvatures > _INFORMED), rules.LEVELS - 1)
    return _Grids(modes.u.reshape(len(blocks), -1), axes, modes.joint, levels)


class Integrals:
    """The integrals of a block's groups on one grid. Only those that are `kept` count."""

    kept: Flags

    def __init__(
        self,
        block: RowBlock,
        layout: MixedLayout,
        vector: Floats,
        grids: _Grids,
        axis_rules: list[rules.Rule],
        derivatives: bool,
    ) -> None:
        self.block, self.layout = block, layout
        structure, (x, log_weights) = block.structure, rules.product_rule(axis_rules)
        self.u = grids.centres[:, None] + x @ grids.axes  # (effects, nodes, groups)
        priors = log_weights[:, None] - (self.u**2).sum(axis=0) / 2 - grids.heights
        loadings = layout.cholesky(vector).T @ structure.values
        centres = np.einsum("cn,cn->n", loadings, structure.of_rows(grids.centres))
        spreads = np.einsum("cn,can->an", loadings, structure.of_rows(grids.axes))
        # A node that is needed for a narrow group lies absurdly far out for a wide one.
        far = np.abs(x).max() * grids.lengths.max() > 2 * _PRIOR_REACH
        bound = 2 * _PRIOR_REACH * np.abs(loadings).sum(axis=0)
        eta, free = layout.predictors(vector[None], block.rows), layout.family.free if derivatives else ()
        masses = np.empty(priors.shape)
        if derivatives:
            self._sums = GroupSums(structure.codes, len(structure.starts))
            self._scores = np.zeros((layout.size, len(structure.starts), len(x)))
            self._moments: dict[tuple[Pair, tuple[int, ...]], Floats] = {}
        for nodes in pieces(len(x), max(_CELLS // len(block.rows), 1)):
            shifts = x[nodes] * spreads if len(spreads) == 1 else x[nodes] @ spreads
            if far:
                np.clip(shifts, -bound, bound, out=shifts)
            shifts += centres
            jet = block.conditional(layout.kernel, eta, shifts, free)
            masses[nodes] = np.fmax(np.exp(structure.by_group(jet.value) + priors[nodes]), 0.0)
            if derivatives:
                self._add_nodes(jet, nodes, masses[nodes])
        self._totals = masses.sum(axis=0)
        self.shares = masses / self._totals  # (nodes, groups): the posterior
        self.values = np.log(self._totals) + grids.heights + np.log(grids.lengths).sum(axis=0)
        grid = self.shares.reshape(*(len(rule.nodes) for rule in axis_rules), -1)
        every = set(range(len(axis_rules)))
        self.errors = np.array(
            [rule.errors(grid.sum(axis=tuple(every - {axis}))) for axis, rule in enumerate(axis_rules)]
        )

    def _add_nodes(self, jet: Jet, nodes: slice, masses: Floats) -> None:
        """Each group's score at these nodes, and their part of each row's moments of the curvature."""
        layout, structure, u = self.layout, self.block.structure, self.u[:, nodes]
        if masses.min() < 1e-100:  # derivatives there may have overflowed
            possible = structure.of_rows(masses >= 1e-100)
            jet = jet.map(lambda entry: np.where(possible, entry, 0.0))
        for name, slopes in jet.d.items():
            slopes = np.ascontiguousarray(slopes.T)
            design = design_of(layout, self.block.rows, name)
            self._scores[layout.slots[name], :, nodes] = self._sums.of_design(design, slopes)
            if name == LOCATION:
                by_effect = np.array([self._sums.of_column(own, slopes) for own in structure.values])
                scores = by_effect[layout.cells.rows] * u[layout.cells.columns].swapaxes(1, 2)
                self._scores[layout.effects, :, nodes] = layout.unit * scores
        effects = range(len(u))
        for powers in [(), *((a,) for a in effects), *((a, b) for a in effects for b in effects[: a + 1])]:
            weights = structure.of_rows(math.prod((u[effect] for effect in powers), start=masses))
            for key, curvatures in jet.dd.items():
                if key.count(LOCATION) >= len(powers):
                    moment = np.einsum("kn,kn->n", weights, curvatures)
                    self._moments[key, powers] = self._moments.get((key, powers), 0.0) + moment

    def group_scores(self) -> Floats:
        """(coefficients, groups): the gradient of each group's marginal log-likelihood."""
        return np.einsum("pgk,kg->pg", self._scores, self.shares)

    def add_derivatives(self, sums: Sums) -> None:
        layout, rows, structure = self.layout, self.block.rows, self.block.structure
        means = self.group_scores()
        sums.gradient[0] += means[:, self.kept].sum(axis=1)
        if not sums.hessian.size:
            return
        deviations = self._scores - means[:, :, None]
        deviations *= np.sqrt(self.shares * self.kept).T
        deviations = deviations.reshape(layout.size, -1)
        sums.hessian[0] += deviations @ deviations.T

        scale = structure.of_rows(self.kept / self._totals)
        moments = {key: moment * scale for key, moment in self._moments.items()}
        plain = {key: moment for (key, powers), moment in moments.items() if not powers}
        add_rows(sums, layout, rows, Jet(0.0, None, plain))
        values, columns = layout.unit * structure.values[layout.cells.rows], layout.cells.columns.tolist()
        mixed = {
            name: values * [moments[pair(name, LOCATION), (column,)] for column in columns]
            for name in layout.family.free
            if pair(name, LOCATION) in plain
        }
        add_cross_terms(sums, layout, rows, mixed)
        among_cells = sums.hessian[0, layout.effects, layout.effects]
        for cell, a in enumerate(columns):
            curvatures = [moments[(LOCATION, LOCATION), (max(a, b), min(a, b))] for b in columns]
            among_cells[cell] += (values * curvatures) @ values[cell]
