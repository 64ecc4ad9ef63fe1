"""The likelihood of rows with random effects, which are integrated out."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property, partial
from typing import Literal, TypeVar

import numpy as np

from icselect.arrays import Floats, Ints
from icselect.data.effects import RandomEffects
from icselect.data.observations import Observations
from icselect.families.kernels.kernel import Kernel, Sketch
from icselect.fitting.likelihood.in_memory import InMemoryLikelihood, subsample_size
from icselect.fitting.likelihood.layout import Layout
from icselect.fitting.likelihood.protocol import Likelihood
from icselect.fitting.likelihood.setting import setting_of
from icselect.fitting.likelihood.sums import Sums, SumsRequest, keep_freed_memory
from icselect.fitting.marginal import laplace, quadrature
from icselect.fitting.marginal.blocks import RowBlock, main_factor, partition
from icselect.fitting.marginal.derivatives import impossible
from icselect.fitting.marginal.layout import MixedLayout
from icselect.fitting.marginal.normal import CrossProducts, has_cross_products, is_normal
from icselect.fitting.marginal.quadrature import Accuracy
from icselect.fitting.multistart.graph import Node
from icselect.threads import in_parallel

IntegrationMethod = Literal["exact", "quadrature", "laplace"]
Found = TypeVar("Found")

# The groups' tolerances add up to this, and on very many groups to the second. Most are far inside theirs.
_TOTAL_ERROR, _LARGEST_TOTAL_ERROR = 2e-3, 2e-2
_FINE_ENOUGH = 2e-7  # for one group
_GROUP_ERRORS = (1e-6, 5e-6, 2e-5, 1e-4)  # the most for one group, by dimension: finer costs ever more
_BLOCK_ROWS = (12_000, 4000, 1000, 500)  # by dimension
_SHARED_BLOCK = 2.5  # times those, at most, where there are several
_LAPLACE_BLOCK_ROWS = 16_000
LARGEST_CELL = 300.0  # of L, in units. Past this no rule resolves a row's own likelihood
_PILOT_GROUPS = 100
_PILOT_RIDGE = 0.1
_PILOT_ACCURACY, _PILOT_NOISE = Accuracy(3e-4, most_nodes=1500, extra_levels=-1), 0.05


def has_quadrature(effects: RandomEffects) -> bool:
    return len(effects) == 1 and effects.groupings[0].dimension <= quadrature.MOST_DIMENSIONS


class MarginalLikelihood(Likelihood):
    """One problem, for layouts that are `MixedLayout`s."""

    def __init__(self, observations: Observations) -> None:
        assert observations.effects is not None
        self.observations, self.effects = observations, observations.effects
        self.without_effects = InMemoryLikelihood(replace(observations, effects=None))
        self.counts, self.setting = self.without_effects.counts, setting_of(observations)
        self._cross_products: dict[bool, CrossProducts] = {}
        first = self.effects.groupings[0]
        self.accuracy: Accuracy | None = None  # None where there is no quadrature
        self.noise = 1e-8
        if has_quadrature(self.effects):
            groups = np.count_nonzero(np.bincount(first.codes))
            total = np.clip(_FINE_ENOUGH * groups, _TOTAL_ERROR, _LARGEST_TOTAL_ERROR)
            self.accuracy = Accuracy(min(total / groups, _GROUP_ERRORS[first.dimension - 1]))
            self.noise = self.accuracy.tolerance * groups / 10

    def refined(self) -> MarginalLikelihood:
        """The same likelihood, by finer rules."""
        finer = copy(self)
        finer.accuracy = self.accuracy and self.accuracy.refined()
        return finer

    def roughened(self) -> MarginalLikelihood:
        """The same likelihood as a pilot: by coarser rules, and maximised loosely."""
        rough = copy(self)
        rough.ridge, rough.noise, rough.accuracy = (
            _PILOT_RIDGE,
            _PILOT_NOISE,
            self.accuracy and _PILOT_ACCURACY,
        )
        return rough

    def method(self, layout: Layout) -> IntegrationMethod:
        if is_normal(layout, self.observations):
            return "exact"
        return "laplace" if self.accuracy is None else "quadrature"

    @cached_property
    def blocks(self) -> list[RowBlock]:
        keep_freed_memory()
        dimension = self.effects.groupings[0].dimension
        size = _LAPLACE_BLOCK_ROWS if self.accuracy is None else _BLOCK_ROWS[dimension - 1]
        rows = self.without_effects.observations
        if self.accuracy is not None and dimension == 1 and len(rows) > size:
            # Threads take turns at the interpreter, so they share an even number of larger blocks.
            size = math.ceil(len(rows) / (2 * math.ceil(len(rows) / (2 * _SHARED_BLOCK * size))))
        parts = list(partition(self.effects, size))
        return list(
            (in_parallel if len(parts) > 1 else map)(lambda own: RowBlock(rows.take(own[0]), own[1]), parts)
        )

    def each_block(self, task: Callable[[RowBlock], Found]) -> Iterable[Found]:
        quiet = np.errstate(all="ignore")(task)
        return in_parallel(quiet, self.blocks) if len(self.blocks) > 1 else map(quiet, self.blocks)

    def totals(self, requests: Sequence[SumsRequest]) -> list[Sums]:
        return [self._total(request) for request in requests]

    def _total(self, request: SumsRequest) -> Sums:
        layout, order = request.layout, request.order
        assert isinstance(layout, MixedLayout)
        sums = Sums(len(request.vectors), layout.size, order)
        for run, vector in enumerate(request.vectors):
            own = self.at(layout, vector, order)
            sums.value[run], sums.gradient[run], sums.hessian[run] = (
                own.value[0],
                own.gradient[0],
                own.hessian[0],
            )
        return sums

    def at(self, layout: MixedLayout, vector: Floats, order: int, complete: bool = False) -> Sums:
        """`complete` asks for every term of the Hessian, including those that the solver can do without."""
        if has_cross_products(layout, self.observations):
            return self.cross_products(layout).sums(layout, vector, order)
        if self.accuracy is None:
            return self.by_laplace(layout, vector, order, complete)
        return self.by_quadrature(layout, vector, order, self.accuracy)

    def cross_products(self, layout: MixedLayout) -> CrossProducts:
        logarithmic = layout.kernel.logarithmic
        if logarithmic not in self._cross_products:
            self._cross_products[logarithmic] = CrossProducts(self.observations, logarithmic)
        return self._cross_products[logarithmic]

    def by_laplace(self, layout: MixedLayout, vector: Floats, order: int, complete: bool = False) -> Sums:
        return self._sum(partial(laplace.marginal_sums, complete=complete), layout, vector, order)

    def by_quadrature(self, layout: MixedLayout, vector: Floats, order: int, accuracy: Accuracy) -> Sums:
        if not np.abs(vector[layout.effects]).max() < LARGEST_CELL:
            return impossible(layout, order)
        return self._sum(partial(quadrature.marginal_sums, accuracy=accuracy), layout, vector, order)

    def _sum(self, task: Callable[..., Sums], layout: MixedLayout, vector: Floats, order: int) -> Sums:
        total = Sums(1, layout.size, order)
        for part in self.each_block(lambda block: task(block, layout, vector, order)):
            total += part
        return total

    def is_summarised(self, nodes: Sequence[Node]) -> bool:
        """Whether these models are evaluated from cross-products, at no cost that grows with the rows."""
        return all(has_cross_products(node.layout, self.observations) for node in nodes)

    def constant(self, logarithmic: bool) -> Floats:
        return self.without_effects.constant(logarithmic)

    def sample(self, problem: int) -> Observations:
        return self.observations

    def sketches(self, kernel: Kernel) -> Sequence[Sketch]:
        return self.without_effects.sketches(kernel)

    def kink_places(self, layout: Layout, vectors: Floats, problems: Ints) -> list[Floats]:
        raise ValueError("a kinked family takes no random effects")

    @cached_property
    def subsample(self) -> MarginalLikelihood | None:
        """Some whole groups, on which to search first. None where they would be much of the rows."""
        rows = self.observations
        wanted = subsample_size(sum(design.width for design in rows.designs.values())) / len(rows)
        if wanted > 1 / 3:
            return None
        for codes in (
            self.effects.independent_sets(),
            self.effects.groupings[main_factor(self.effects)].codes,
        ):
            share = max(wanted, _PILOT_GROUPS / (codes.max() + 1))
            chosen = np.flatnonzero((np.random.default_rng(0).random(codes.max() + 1) < share)[codes])
            if 0 < len(chosen) <= len(rows) / 3:
                pilot = MarginalLikelihood(rows.take(chosen)).roughened()
                pilot.setting = self.setting
                return pilot
        return None
