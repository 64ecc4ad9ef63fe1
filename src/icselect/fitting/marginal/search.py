"""The maximum of a marginal likelihood, for every model of a containment graph, smallest first."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property

import numpy as np

from icselect.arrays import Floats
from icselect.families.family import Family
from icselect.families.kernels.kernel import LOCATION
from icselect.fitting.estimates.inference import invert
from icselect.fitting.likelihood.layout import Layout
from icselect.fitting.marginal.layout import CholeskyCells, MixedLayout
from icselect.fitting.marginal.likelihood import MarginalLikelihood
from icselect.fitting.marginal.quadrature import ROUGH
from icselect.fitting.marginal.starts import from_cross_products, with_variances
from icselect.fitting.multistart import starts
from icselect.fitting.multistart.graph import Graph, Node
from icselect.fitting.multistart.optima import INSIDE, Optima, Optimum, contenders, decide, lower_bound_of
from icselect.fitting.multistart.profiles import round_integer
from icselect.fitting.multistart.result import MultistartResult
from icselect.fitting.multistart.start_sets import StartSet, maximize_sets
from icselect.fitting.newton.runs import End, Runs
from icselect.fitting.pilots import search_after_pilot

WarmStart = Callable[[MixedLayout], "Floats | None"]

_CLEAR = 6.0  # standard errors from zero, past which a cell of L leaves no higher maximum at zero
_CLEAR_WHEN_WARM = 3.0  # from a like problem, which has been through the stricter test
_PILOT_MARGIN = 30.0
_HOPELESS = 0.1  # for each observation: a model that trails another by this much gives no start
_WIDER = 4.0  # times the usual start, for a variance that may have a second maximum away from zero
# The likelihood of many groups is nearly quadratic, so a last step of this decrement for each lands true.
# The forecast of its gain is off by less than decrement^1.5 / √groups, which the second figure bounds.
_LAST_STEP, _LAST_STEP_ERROR = 2e-5, 1e-3
_ROUGH_DECREMENT, _ROUGH_STEP = 3.0, 0.5
# An interquartile range, in units, that counts as none: at a verified maximum, and at any other end.
_ROUNDED_SCALE, _VANISHING_SCALE = 1e-9, 1e-5
_SAME = 1e-4  # log-likelihoods this close belong to one maximum


def obstacle(family: Family) -> str | None:
    """Why a family cannot take random effects, if it cannot."""
    if LOCATION not in family.free:
        return "it has no single location on which random effects could act"
    if family.kernel.kink:
        return "its density has a corner or an end at its location, so it takes no random effects"
    return None


class MixedGraphs:
    """The graph of some families without effects, and the graph of those of its models that take them."""

    def __init__(self, families: Sequence[Family], likelihood: MarginalLikelihood) -> None:
        self.fixed = Graph(families, likelihood.setting, likelihood.designs)
        cells, unit = CholeskyCells.of(likelihood.effects), likelihood.unit(families[0].kernel)
        mixed: dict[Node, Node] = {}
        for node in self.fixed.nodes:
            if not obstacle(node.family):
                inner = tuple((mixed[own], submodel) for own, submodel in node.inner if own in mixed)
                mixed[node] = replace(node, layout=MixedLayout(node.layout, cells, unit), inner=inner)
        self.without_effects = {own: node for node, own in mixed.items()}
        self.mixed = copy(self.fixed)
        self.mixed.nodes, self.mixed.roots = list(mixed.values()), [mixed[root] for root in self.fixed.roots]


class MixedSearch:
    """One search. A model that has a `warm` start tries others only if that one leaves doubt."""

    def __init__(
        self, likelihood: MarginalLikelihood, models: MixedGraphs, warm: WarmStart | None = None
    ) -> None:
        self.likelihood, self.models, self.warm = likelihood, models, warm
        self.optima: Optima = {}
        self._places = {node: place for place, node in enumerate(models.mixed.nodes)}

    def run(self) -> MultistartResult:
        graph, pilot = self.models.mixed, self._pilot()
        wanted, piloted = graph.nodes, {}
        if pilot is not None and not self.likelihood.is_summarised(graph.nodes):
            piloted = MixedSearch(pilot, self.models).run().optima
            wanted = contenders(graph.roots, piloted, _PILOT_MARGIN)
        elif not self.likelihood.ridge and not all(node.family.ground_up for node in graph.nodes):
            # Such a limit's integrand can have a corner, which makes it slow to settle, and it seldom leads.
            rough = MixedSearch(self.likelihood.roughened(), self.models, self.warm).run().optima
            wanted = contenders(graph.roots, rough, _PILOT_MARGIN / 3)
        for node in graph.nodes:
            if node in wanted:
                self._solve(node, piloted)
        return MultistartResult(graph, self.optima, piloted)

    def _pilot(self) -> MarginalLikelihood | None:
        """Some of the groups; or where each needs a grid of nodes, all of them on a coarse one."""
        likelihood = self.likelihood
        if self.warm is not None or likelihood.ridge:
            return None
        gridded = likelihood.accuracy is not None and likelihood.effects.groupings[0].dimension > 1
        discrete = all(node.layout.kernel.discrete for node in self.models.mixed.nodes)
        return likelihood.subsample or (likelihood.roughened() if gridded and discrete else None)

    @cached_property
    def without_effects(self) -> Optima:
        return search_after_pilot(self.likelihood.without_effects, self.models.fixed).optima

    def is_outdone(self, root: Node) -> bool:
        """Whether the family does better without effects, at a limit that cannot take them."""
        plain = self.models.without_effects[root]
        if not any(obstacle(node.family) for node in self.models.fixed.within([plain])):
            return False
        return bool(self.without_effects[plain].value[0] > self.optima[root].value[0] + _SAME)

    def _solve(self, node: Node, piloted: Mapping[Node, Optimum]) -> None:
        bound = lower_bound_of(node, self.optima, self._places, 1)
        warm, decrement = None if self.warm is None else self.warm(_layout(node)), 0.0
        if node in piloted and piloted[node].own.ends[0] == End.MAXIMUM and piloted[node].limit[0] == INSIDE:
            warm = _rough_steps(self.likelihood, _layout(node), piloted[node].own.points[0])
            groups = min(len(grouping.levels) for grouping in self.likelihood.effects)
            decrement = min(_LAST_STEP * groups, (_LAST_STEP_ERROR**2 * groups) ** (1 / 3))
        best = None if warm is None else self._maximize(node, [warm], bound.value, decrement=decrement)
        if best is not None and decrement and best.ends[0] != End.MAXIMUM:
            best = self._maximize(node, list(best.points), bound.value)
        if best is None or best.ends[0] != End.MAXIMUM or best.values[0] < bound.value[0] + _SAME:
            best = self._maximize(node, self._starts(node, bound.value[0]), bound.value, best)
        if not self.likelihood.ridge and best.ends[0] <= End.BEHIND and best.values[0] > bound.value[0] - 1:
            best = self._among_variances(node, best, bound.value)
        if self._has_collapsed(_layout(node), best):
            best.ends[0] = End.UNBOUNDED
        self.optima[node] = decide(node, best, bound, self.optima, self.likelihood.n)

    def _has_collapsed(self, layout: MixedLayout, best: Runs) -> bool:
        """Whether the effects fit more rows exactly than they number, so that the spread vanishes."""
        effects = sum(len(own.levels) * own.dimension for own in self.likelihood.effects)
        kernel = layout.kernel
        if kernel.discrete or kernel.atoms or not layout.family.ground_up or effects >= self.likelihood.n:
            return False
        eta = layout.predictors(best.points, self.likelihood.observations.take(slice(1)))
        scale = np.ptp(kernel.inverse_tail(np.log([[0.25], [0.75]]), eta, upper=True)) / layout.unit
        return bool(scale < (_ROUNDED_SCALE if best.ends[0] == End.MAXIMUM else _VANISHING_SCALE))

    def _maximize(
        self,
        node: Node,
        points: list[Floats],
        bound: Floats,
        earlier: Runs | None = None,
        decrement: float = 0.0,
    ) -> Runs:
        count = len(points)
        problems = np.zeros(count, dtype=np.intp)
        runs = StartSet(node.layout, np.array(points), problems, node.layout.free, bound.repeat(count))
        found = round_integer(self.likelihood, runs, maximize_sets(self.likelihood, [runs], decrement)[0])
        return found.best(problems, 1, earlier)

    def _starts(self, node: Node, bound: float) -> list[Floats]:
        """From the fit without effects, if that is regular, and from each model inside."""
        layout, plain = _layout(node), self.models.without_effects[node]
        if self.likelihood.is_summarised([node]):
            return [from_cross_products(self.likelihood.cross_products(layout), layout)]
        fixed = self.without_effects.get(plain)
        regular = fixed is not None and fixed.limit[0] == INSIDE and fixed.own.ends[0] == End.MAXIMUM
        points = [fixed.own.points[0]] if fixed is not None and regular else []
        if not regular or node.family.restarts:
            points += [guess[0] for guess in starts.guesses(self.likelihood.without_effects, plain)]
        points = [with_variances(self.likelihood, layout, point) for point in points]
        for inner, submodel in node.inner:
            optimum = self.optima.get(inner)
            if optimum is None or submodel.start is None or optimum.limit[0] != INSIDE:
                continue
            if optimum.own.ends[0] <= End.FLAT and optimum.value[0] > bound - _HOPELESS * self.likelihood.n:
                point = starts.embed(node, inner, submodel.start, optimum.own.points)[0]
                point[layout.effects] = optimum.own.points[0, _layout(inner).effects]
                points.append(point)
        return points

    def _among_variances(self, node: Node, best: Runs, bound: Floats) -> Runs:
        """Seek a higher maximum in each variance that is not clear of zero: at zero, or away from it."""
        layout, vector = _layout(node), best.points[0]
        clear = _CLEAR if self.warm is None else _CLEAR_WHEN_WARM
        if not (doubtful := _doubtful_effects(layout, vector, best.hessians[0], clear)):
            return best
        bound, points = np.maximum(bound, best.values - _SAME), self._without_each(layout, best, doubtful)
        diagonal = layout.effects.start + layout.cells.diagonal
        if (vanished := diagonal[np.abs(vector[diagonal]) < _SAME]).size:
            points.append(vector.copy())
            usual = with_variances(self.likelihood, layout, vector[: layout.effects.start])
            points[-1][vanished] = _WIDER * usual[vanished]
        fixed = self.without_effects.get(self.models.without_effects[node])
        if fixed is not None and fixed.own.values[0] > best.values[0] + _SAME / 10:
            points.append(np.append(fixed.own.points[0], np.zeros(len(layout.cells.rows))))
        return self._maximize(node, points, bound, best) if points else best

    def _without_each(self, layout: MixedLayout, best: Runs, effects: list[int]) -> list[Floats]:
        """The maxima with one of these effects held at zero, where they beat the `best`."""
        vector, masks = best.points[0], []
        for effect in effects:
            free = layout.free.copy()
            free[layout.effects] = (layout.cells.rows != effect) & (layout.cells.columns != effect)
            if free[layout.effects].any() and np.abs(vector[layout.free & ~free]).max() > _SAME:
                masks.append(free)
        if not masks:
            return []
        free, problems = np.array(masks), np.zeros(len(masks), dtype=np.intp)
        held = StartSet(layout, np.where(free, vector, layout.blank), problems, free, best.values[0])
        (runs,) = maximize_sets(self.likelihood, [held], _SAME)
        return list(runs.points[runs.values > best.values[0] + _SAME / 10])


def _rough_steps(likelihood: MarginalLikelihood, layout: MixedLayout, vector: Floats) -> Floats:
    """Newton's steps from a pilot's maximum on coarser rules, which are good enough to steer by."""
    if likelihood.method(layout) != "quadrature":
        return vector
    before, last = vector, np.inf
    while last > _ROUGH_DECREMENT:
        sums = likelihood.by_quadrature(layout, vector, 2, ROUGH)
        gradient, information = (
            sums.gradient[0] * layout.free,
            -sums.hessian[0] * np.outer(*[layout.free] * 2),
        )
        if not np.isfinite(sums.value + information.sum()):
            return before
        step = invert(information) @ gradient
        if not gradient @ step < last / 4:
            return before
        if np.abs(step).max() > _ROUGH_STEP:
            return vector
        before, vector, last = vector, vector + step, gradient @ step
    return vector


def _doubtful_effects(layout: MixedLayout, vector: Floats, hessian: Floats, clear: float) -> list[int]:
    diagonal = layout.effects.start + layout.cells.diagonal
    variances = invert(-hessian).diagonal()[diagonal]
    return np.flatnonzero(~((vector[diagonal] ** 2 > clear**2 * variances) & (variances > 0))).tolist()


def _layout(node: Node) -> MixedLayout:
    layout: Layout = node.layout
    assert isinstance(layout, MixedLayout)
    return layout
