"""What a strategy for starting points is, and the strategies that serve every kind of family."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import numpy as np

from icselect.arrays import Flags, Floats, Ints
from icselect.data.designs.design import Design
from icselect.families.family import Start, Submodel
from icselect.families.kernels.kernel import LOCATION, SHARPNESS
from icselect.fitting.likelihood.in_memory import InMemoryLikelihood
from icselect.fitting.likelihood.protocol import Likelihood
from icselect.fitting.multistart.graph import Node
from icselect.fitting.multistart.optima import INSIDE, Optima
from icselect.fitting.newton.runs import End, Runs

_USUAL_SHARPNESS = 2.5  # the SHARPNESS (see kernel.py) of the usual start from a kinked limit
# A submodel this far behind the best one, per 100 observations or in all, is no place to start from.
_HOPELESS = 8.0
_CONTENDING = 3.0  # how far a kinked limit may trail, for a maximum beside it to be worth seeking


class Proposal(NamedTuple):
    """Starts for a model: a vector for each of `problems`, or one for them all."""

    node: Node
    vectors: Floats
    problems: Ints


@dataclass
class SearchState:
    """What a strategy may use when the search has come to `node`."""

    likelihood: Likelihood
    node: Node
    optima: Optima  # of the models that are finished
    columns: Mapping[str, Flags] | None
    problems: Ints  # those that need starts
    lower_bound: Floats  # for each problem, the most that a model inside has reached
    runs: Mapping[Node, Runs]  # each model's best so far, for each problem
    guess_so_far: Floats | None = None  # where a trial run from the kernel's guess has already come to

    @property
    def submodels(self) -> list[tuple[Node, Submodel]]:
        """The models directly inside that have been fitted."""
        return [(inner, submodel) for inner, submodel in self.node.inner if inner in self.optima]

    @property
    def best(self) -> Floats:
        """The highest value so far, once the model has made a run."""
        return np.maximum(self.lower_bound, self.runs[self.node].values)

    def free(self, problem: int) -> Flags:
        """The coefficients that one problem may move."""
        free = self.node.layout.free_under(self.columns)
        return free if free.ndim == 1 else free[problem]


Strategy = Callable[[SearchState], Iterator[Proposal]]


def from_guesses(state: SearchState) -> Iterator[Proposal]:
    """The kernel's own guess, and the restarts that the family declares."""
    first, *restarts = guesses(state.likelihood, state.node)
    if (bulk := _bulk_of(state)) is not None:
        points = state.optima[bulk].own.points
        beside = [embed(state.node, bulk, own, points) for own in state.node.family.restarts]
        restarts = beside if _is_plain(state) else restarts + beside
    for guess in (first if state.guess_so_far is None else state.guess_so_far, *restarts):
        yield Proposal(state.node, guess[state.problems] if len(guess) > 1 else guess, state.problems)


def _bulk_of(state: SearchState) -> Node | None:
    """The count regression that is left when a family's second part vanishes, for restarts to add that to."""
    if not (state.node.layout.kernel.discrete and LOCATION in state.node.layout.roles):
        return None
    return next((inner for inner, submodel in state.submodels if not submodel.identified), None)


def _is_plain(state: SearchState) -> bool:
    """Censoring, truncation and `dispersion` terms can give further maxima, far from the bulk's fit."""
    setting = state.likelihood.setting
    hidden = setting.censored or setting.truncated_below or setting.truncated_above
    return not hidden and len(state.node.layout.roles) == 1


def from_submodels(state: SearchState) -> Iterator[Proposal]:
    """The fit of each model inside that comes near the best of them."""
    least = state.lower_bound - _HOPELESS * max(1.0, state.likelihood.n / 100)
    for inner, submodel in state.submodels:
        if submodel.start is None:
            continue
        optimum = state.optima[inner]
        # Far along a ridge the slope is lost in rounding. The limit there gives its own start.
        usable = optimum.own.ends <= (End.FLAT if inner.layout.roles else End.MAXIMUM)
        near = state.problems[(usable & (optimum.value > least) & (optimum.limit == INSIDE))[state.problems]]
        if len(near):
            yield Proposal(
                state.node, embed(state.node, inner, submodel.start, optimum.own.points[near]), near
            )


def from_residuals(state: SearchState) -> Iterator[Proposal]:
    """A mixture's guesses from the residuals of the smaller mixture, with that one's slopes."""
    layout = state.node.layout
    if not (layout.kernel.starts_from_clusters and LOCATION in layout.roles and state.submodels):
        return
    smaller, slot = state.submodels[0][0], layout.slots[LOCATION]
    for problem in state.problems.tolist():
        slopes, rows = np.zeros((1, layout.size)), state.likelihood.sample(problem)
        slopes[0, slot] = state.optima[smaller].own.points[problem, smaller.layout.slots[LOCATION]]
        slopes[0, slot.start] = 0.0
        residuals = replace(rows, offset=layout.predictors(slopes, rows)[LOCATION][0])
        vectors = np.concatenate(guesses(InMemoryLikelihood(residuals), state.node)) + slopes
        yield Proposal(state.node, vectors, np.full(len(vectors), problem))


def beside_cusps(state: SearchState) -> Iterator[Proposal]:
    """Where a limit's density has a cusp, one that is rounded over a few rows can be a maximum too."""
    for inner, submodel in state.submodels:
        if inner.layout.kernel.kink != "anywhere" or submodel.start is None:
            continue
        optimum = state.optima[inner]
        near = np.flatnonzero((optimum.limit == INSIDE) & (optimum.value > state.best - _CONTENDING))
        if len(near):
            # From a rounding that spans about two rows, each start is some four times blunter.
            for sharpness in np.arange(np.log(state.likelihood.n) - 0.5, _USUAL_SHARPNESS + 0.5, -1.5)[:4]:
                vectors = embed(state.node, inner, submodel.start, optimum.own.points[near], sharpness)
                yield Proposal(state.node, vectors, near)


def with_outer_slopes(state: SearchState) -> Iterator[Proposal]:
    """A run that passed a kinked limit without finding a maximum may be nearing it with better slopes."""
    layout, optimum = state.node.layout, state.optima[state.node]
    if LOCATION not in layout.roles:
        return
    unverified = np.flatnonzero(
        (optimum.limit == INSIDE) & np.isin(optimum.own.ends, (End.EDGE, End.STALLED))
    )
    for inner, _ in state.submodels:
        if inner.layout.kernel.kink and len(unverified):
            yield with_slopes_of(state, state.node, inner, unverified)


def with_slopes_of(state: SearchState, source: Node, node: Node, problems: Ints) -> Proposal:
    """The guess for `node`, with the location's coefficients from the best run of `source`."""
    guess, points = guesses(state.likelihood, node)[0], state.optima[source].own.points
    vectors = np.broadcast_to(guess, (state.likelihood.problems, node.layout.size))[problems]
    vectors[:, node.layout.slots[LOCATION]] = points[problems, source.layout.slots[LOCATION]]
    return Proposal(node, vectors, problems)


@cache
def normal_draws(count: int, size: int) -> Floats:
    return np.random.default_rng(0).standard_normal((count, size))


@np.errstate(all="ignore")
def guesses(likelihood: Likelihood, node: Node) -> list[Floats]:
    """The kernel's guess with no covariates, and one for each of the family's restarts.

    Each has one row for all the problems, or a row for each.
    """
    family, found = node.family, []
    for restart in ({}, *family.restarts):
        vectors = []
        for problem, sketch in enumerate(likelihood.sketches(family.kernel)):
            values = {**family.kernel.start(sketch, {**restart, **family.fixed}), **restart}
            vectors.append(_constant(likelihood.sample(problem).designs, node, values))
        found.append(np.concatenate(vectors))
    return found


def _constant(designs: Mapping[str, Design], node: Node, values: Mapping[str, float]) -> Floats:
    """The vector that gives each predictor its value in every row."""
    layout = node.layout
    vector = layout.blank[None].copy()
    for name in node.family.free:
        slot = layout.slots[name]
        design = designs[layout.roles[name]] if name in layout.roles else None
        if design is None or design.has_intercept:
            vector[0, slot.start] = values[name]
        elif design.width:  # as near to constant as the columns allow
            ones = np.ones((1, len(design)))
            vector[0, slot] = (
                values[name] * np.linalg.lstsq(design.gram(ones)[0], design.transposed_times(ones)[0])[0]
            )
    return vector


@np.errstate(all="ignore")
def embed(
    node: Node, inner: Node, start: Start | None, points: Floats, sharpness: float = _USUAL_SHARPNESS
) -> Floats:
    """The points of `node` that stand for `points` of a model inside it."""
    layout, source = node.layout, inner.layout
    intercepts = (
        start({**source.intercepts(points), SHARPNESS: sharpness}) if callable(start) else start or {}
    )
    vectors = layout.blank[None].repeat(len(points), axis=0)
    for name in node.family.free:
        first = layout.slots[name].start
        if name in source.slots:
            shared = points[:, source.slots[name]]
            if source.roles.get(name) != layout.roles.get(name):
                shared = shared[:, :1]
            vectors[:, first : first + shared.shape[1]] = shared
        if name in intercepts:
            vectors[:, first] = intercepts[name]
    return vectors
