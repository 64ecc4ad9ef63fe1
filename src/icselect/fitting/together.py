"""Many small, unrelated sets of observations, fitted as one batch.

On a few hundred rows a fit's time goes on calls, not on arithmetic. Like problems are padded to one length
with rows of no weight, and the solver advances them in step, each from the starts that it would have alone.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from icselect.arrays import Floats, Ints
from icselect.data.observations import Observations
from icselect.families.family import Family
from icselect.families.kernels.kernel import Kernel, Sketch
from icselect.fitting import starts
from icselect.fitting.batch import Estimates
from icselect.fitting.estimate import Estimate
from icselect.fitting.fit import Memory, fit_likelihood
from icselect.fitting.graph import Node, graph_of
from icselect.fitting.layout import Layout
from icselect.fitting.likelihood import Likelihood
from icselect.fitting.outcomes import Outcome
from icselect.fitting.search import Search
from icselect.fitting.sums import Request, Sums, sum_blocks
from icselect.fitting.terms import Term

MOST_ROWS = 1024  # a longer problem gains little from company
_MOST_COLUMNS = 32
_LEAST_COMPANY = 3
_CELLS = 1 << 14  # runs × rows in one block


def fit_each(problems: Sequence[tuple[Observations, Sequence[Family]]]) -> list[list[Estimate]]:
    """What `fit` gives for each problem."""
    parts = [Likelihood(rows) for rows, _ in problems]
    groups: dict[Hashable, list[int]] = {}
    for place, (part, (_, families)) in enumerate(zip(parts, problems, strict=True)):
        groups.setdefault(_kind(part, families) or place, []).append(place)
    found: list[dict[str, Estimate]] = [{} for _ in problems]
    for places in groups.values():
        _, families = problems[places[0]]
        for logarithmic in (False, True) if len(places) >= _LEAST_COMPANY else ():
            scaled = [family for family in families if family.kernel.logarithmic == logarithmic]
            alike = [family for family in scaled if not family.unavailable]
            if alike:
                fitted = _fit_alike([parts[place] for place in places], alike)
                for place, estimates in zip(places, fitted, strict=True):
                    found[place] |= {estimate.family.name: estimate for estimate in estimates}
    for part, (_, families), own in zip(parts, problems, found, strict=True):
        if left := [family for family in families if family.name not in own]:
            own |= {estimate.family.name: estimate for estimate in fit_likelihood(part, left)}
    return [
        [own[family.name] for family in families] for own, (_, families) in zip(found, problems, strict=True)
    ]


def _kind(part: Likelihood, families: Sequence[Family]) -> Hashable | None:
    """Problems of one kind share their models, and the sizes that set the solver's steps and tolerances."""
    rows = part.observations
    shapes = tuple((role, design.width, design.has_intercept) for role, design in rows.designs.items())
    if len(rows) > MOST_ROWS or not all(0 < width <= _MOST_COLUMNS for _, width, _ in shapes):
        return None
    in_units = next((f.kernel for f in families if not (f.kernel.logarithmic or f.kernel.discrete)), None)
    spread = 1.0 if in_units is None else part.sketch(in_units).sd
    # The smallest deductible matters only to the families that are built on it, and it shows in those.
    models = tuple((f.name, id(f.kernel), *f.fixed.items(), f.unavailable) for f in families)
    return replace(part.setting, threshold=0.0), shapes, models, rows.n.bit_length(), math.frexp(spread)[1]


def _fit_alike(parts: list[Likelihood], families: list[Family]) -> Iterator[list[Estimate]]:
    graph = graph_of(families, parts[0].setting, parts[0].observations.designs)
    found = _Search(_Together(parts), graph.nodes).run(graph.nodes)
    for place, part in enumerate(parts):
        one = slice(place, place + 1)
        own = {node: Outcome(o.own.take(one), o.value[one], o.limit[one]) for node, o in found.items()}
        memory = Memory(graph, own, {})
        yield [Estimates(root, graph.nodes, own, part, memory=memory)[0] for root in graph.roots]


class _Search(Search):
    likelihood: _Together

    def guesses(self, node: Node) -> list[Floats]:
        each = [starts.guesses(part, node) for part in self.likelihood.parts]
        most = max(map(len, each))  # a problem with fewer repeats them
        return [np.concatenate([own[place % len(own)] for own in each]) for place in range(most)]


class _Together(Likelihood):
    def __init__(self, parts: list[Likelihood]) -> None:
        super().__init__(parts[0].observations, problems=len(parts))
        self.parts = parts
        self._stacks: dict[bool, list[_Stack]] = {}

    @cached_property
    def counts(self) -> Ints:
        return np.array([part.observations.n for part in self.parts])

    def observations_of(self, problem: int) -> Observations:
        return self.parts[problem].observations

    def sketch(self, kernel: Kernel) -> Sketch:
        return self.parts[0].sketch(kernel)

    def kink_places(self, layout: Layout, vectors: Floats, problems: Ints) -> list[Floats]:
        pairs, only = zip(problems.tolist(), vectors, strict=True), np.zeros(1, dtype=np.intp)
        return [self.parts[problem].kink_places(layout, vector[None], only)[0] for problem, vector in pairs]

    def totals(self, requests: Sequence[Request]) -> list[Sums]:
        totals = [Sums(len(request.vectors), request.layout.size, request.order) for request in requests]
        for request, sums in zip(requests, totals, strict=True):
            for stack in self._stacks_of(request.layout.kernel.logarithmic):
                stack.add(sums, request)
        return totals

    def _stacks_of(self, logarithmic: bool) -> list[_Stack]:
        if logarithmic not in self._stacks:
            kinds: dict[Hashable, dict[int, Term]] = {}
            for problem, part in enumerate(self.parts):
                for term in part.terms(logarithmic):
                    kinds.setdefault((term.kind, bool(term.window)), {})[problem] = term
            self._stacks[logarithmic] = [_Stack(terms, self.problems) for terms in kinds.values()]
        return self._stacks[logarithmic]


class _Stack:
    """One kind of term, from each of the problems that have it. A short one repeats its last row."""

    def __init__(self, terms: dict[int, Term], problems: int) -> None:
        own = list(terms.values())
        self._first, self._length = own[0], max(map(len, own))
        self._places = np.full(problems, -1)
        self._places[list(terms)] = np.arange(len(own))
        sizes, steps = np.array(list(map(len, own)))[:, None], np.arange(self._length)
        rows = np.cumsum(sizes, axis=0) - sizes + np.minimum(steps, sizes - 1)
        self._arrays = {
            name: np.concatenate([getattr(term, name) for term in own])[rows]
            for name in ("y", "end", "offset", "size")
            if getattr(own[0], name) is not None
        }
        weights = np.concatenate(
            [np.ones(len(term)) if term.weights is None else term.weights for term in own]
        )
        self._arrays["weights"] = weights[rows] * (steps < sizes)
        self._designs = {
            role: np.concatenate([term.designs[role].dense() for term in own])[rows].swapaxes(1, 2).copy()
            for role in own[0].designs
        }

    def add(self, sums: Sums, request: Request) -> None:
        having = np.flatnonzero(self._places[request.problems] >= 0)
        together = _CELLS // self._length
        for start in range(0, len(having), together):
            runs = having[start : start + together]
            places = self._places[request.problems[runs]]
            parts: dict[str, Any] = {name: array[places] for name, array in self._arrays.items()}
            parts["designs"] = {role: _Designs(values[places]) for role, values in self._designs.items()}
            term = Term(self._first.kind, window=self._first.window, **parts)
            own = replace(request, vectors=request.vectors[runs], problems=np.arange(len(runs)))
            block = sum_blocks([(term, slice(0, self._length), slice(0, len(runs)))], own)
            for name, total in vars(sums).items():
                total[runs] += getattr(block, name)


@dataclass(frozen=True)
class _Designs:
    """A design's three products, where each run has a matrix of its own."""

    values: Floats  # (runs, columns, rows)

    def times(self, b: Floats) -> Floats:
        return (b[:, None, :] @ self.values)[:, 0]

    def transposed_times(self, v: Floats) -> Floats:
        return (self.values @ v[:, :, None])[:, :, 0]

    def gram(self, w: Floats, other: _Designs) -> Floats:
        return (self.values * w[:, None, :]) @ other.values.swapaxes(1, 2)
