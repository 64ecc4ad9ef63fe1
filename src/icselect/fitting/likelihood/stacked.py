"""The likelihoods of many small, unrelated sets of observations, as one batch of problems.

The sets are padded to one length with rows of no weight.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from icselect.arrays import Floats, Ints
from icselect.data.observations import Observations
from icselect.families.kernels.kernel import Kernel, Sketch
from icselect.fitting.likelihood.contributions import Contribution
from icselect.fitting.likelihood.in_memory import InMemoryLikelihood
from icselect.fitting.likelihood.layout import Layout
from icselect.fitting.likelihood.protocol import Likelihood
from icselect.fitting.likelihood.sums import Sums, SumsRequest, sum_blocks

_CELLS = 1 << 14  # runs × rows in one block


class StackedLikelihood(Likelihood):
    """The `members` must have one setting, designs of one shape and responses of about one spread."""

    def __init__(self, members: Sequence[InMemoryLikelihood]) -> None:
        self.members, self.setting = members, members[0].setting
        self.counts = np.array([member.observations.n for member in members])
        self._stacks: dict[bool, list[_Stack]] = {}

    def sample(self, problem: int) -> Observations:
        return self.members[problem].observations

    def constant(self, logarithmic: bool) -> Floats:
        return np.concatenate([member.constant(logarithmic) for member in self.members])

    def sketches(self, kernel: Kernel) -> list[Sketch]:
        return [member.sketches(kernel)[0] for member in self.members]

    def kink_places(self, layout: Layout, vectors: Floats, problems: Ints) -> list[Floats]:
        pairs, only = zip(problems.tolist(), vectors, strict=True), np.zeros(1, dtype=np.intp)
        return [self.members[problem].kink_places(layout, vector[None], only)[0] for problem, vector in pairs]

    def totals(self, requests: Sequence[SumsRequest]) -> list[Sums]:
        totals = [Sums(len(request.vectors), request.layout.size, request.order) for request in requests]
        for request, sums in zip(requests, totals, strict=True):
            for stack in self._stacks_of(request.layout.kernel.logarithmic):
                stack.add(sums, request)
        return totals

    def _stacks_of(self, logarithmic: bool) -> list[_Stack]:
        if logarithmic not in self._stacks:
            kinds: dict[Hashable, dict[int, Contribution]] = {}
            for problem, member in enumerate(self.members):
                for part in member.contributions(logarithmic):
                    kinds.setdefault((part.kind, bool(part.window)), {})[problem] = part
            self._stacks[logarithmic] = [_Stack(parts, self.problems) for parts in kinds.values()]
        return self._stacks[logarithmic]


class _Stack:
    """One kind of contribution, from each of the problems that have it. A short one repeats its last row."""

    def __init__(self, parts: dict[int, Contribution], problems: int) -> None:
        own = list(parts.values())
        self._first, self._length = own[0], max(map(len, own))
        self._places = np.full(problems, -1)
        self._places[list(parts)] = np.arange(len(own))
        sizes, steps = np.array(list(map(len, own)))[:, None], np.arange(self._length)
        rows = np.cumsum(sizes, axis=0) - sizes + np.minimum(steps, sizes - 1)
        self._arrays = {
            name: np.concatenate([getattr(part, name) for part in own])[rows]
            for name in ("y", "end", "offset", "size")
            if getattr(own[0], name) is not None
        }
        weights = np.concatenate(
            [np.ones(len(part)) if part.weights is None else part.weights for part in own]
        )
        self._arrays["weights"] = weights[rows] * (steps < sizes)
        self._designs = {
            role: np.concatenate([part.designs[role].dense() for part in own])[rows].swapaxes(1, 2).copy()
            for role in own[0].designs
        }

    def add(self, sums: Sums, request: SumsRequest) -> None:
        having = np.flatnonzero(self._places[request.problems] >= 0)
        together = _CELLS // self._length
        for start in range(0, len(having), together):
            runs = having[start : start + together]
            places = self._places[request.problems[runs]]
            arrays: dict[str, Any] = {name: array[places] for name, array in self._arrays.items()}
            arrays["designs"] = {role: _Designs(values[places]) for role, values in self._designs.items()}
            part = Contribution(self._first.kind, window=self._first.window, **arrays)
            own = replace(request, vectors=request.vectors[runs], problems=np.arange(len(runs)))
            block = sum_blocks([(part, slice(0, self._length), slice(0, len(runs)))], own)
            for name, total in vars(sums).items():
                total[runs] += getattr(block, name)


@dataclass(frozen=True, eq=False)
class _Designs:
    """A design's three products, where each run has a matrix of its own. Weights may cycle over the runs."""

    values: Floats  # (runs, columns, rows)

    def times(self, b: Floats) -> Floats:
        return (b[:, None, :] @ self.values)[:, 0]

    def transposed_times(self, v: Floats) -> Floats:
        return (self.values @ self._by_run(v)[..., None]).reshape(len(v), -1)

    def gram(self, w: Floats, other: _Designs) -> Floats:
        grams = (self.values * self._by_run(w)[:, :, None]) @ other.values.swapaxes(1, 2)
        return grams.reshape(len(w), *grams.shape[2:])

    def _by_run(self, weights: Floats) -> Floats:
        return weights.reshape(-1, len(self.values), weights.shape[1])
