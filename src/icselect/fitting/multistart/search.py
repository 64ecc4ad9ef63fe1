"""Fit every model of a containment graph, smallest first, each from the starts that it needs."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from icselect.arrays import Flags, Floats, Ints
from icselect.families.kernels.kernel import LOCATION, ZERO
from icselect.fitting.likelihood.protocol import Likelihood
from icselect.fitting.multistart import strategies
from icselect.fitting.multistart.corners import along_corners, has_corners
from icselect.fitting.multistart.count_starts import from_best_submodel, with_stalls_as_edges
from icselect.fitting.multistart.graph import Node
from icselect.fitting.multistart.optima import INSIDE, SAME_VALUE, LowerBound, Optima, decide, lower_bound_of
from icselect.fitting.multistart.profiles import fit_kink, round_integer, tilt_endpoint
from icselect.fitting.multistart.start_sets import StartSet, maximize_sets
from icselect.fitting.multistart.starts import Proposal, SearchState, Strategy, from_submodels, guesses
from icselect.fitting.multistart.truncated_starts import has_plateau
from icselect.fitting.newton.runs import End, Runs
from icselect.threads import single_threaded_blas

_AT_THE_BOUND = 0.05  # a warm run that ends this near its lower bound has shown that the supremum is there
_TRIAL_DECREMENT = 1.0  # ends a trial run, which need only give a rough value
_BINNED_AGREEMENT = 0.1  # the share by which a loss to a limit may differ between the bins and the rows
_RESUMPTIONS = 3  # of a count model's best run, if it stalled
_REVISITS, _WORTH_REVISITING = 3, 1e-3  # the most rounds of nearby starts, and the gain that earns another
_LEVEL = 1e-4  # runs on one ridge can end this far apart
_MANY_ROWS = 8000
_WORTH_PRUNING = 500  # on fewer observations no limit is far enough behind to repay finding out


class Multistart:
    """One search over `nodes`, each of which comes after those inside it.

    `columns` marks, by role, the columns of each design that each problem may use. `warm` holds points from
    a like problem, which are tried first. The search of a `pilot` (a subsample or bins) skips the starts
    of `strategies.FEW_ROWS`.
    """

    def __init__(
        self,
        likelihood: Likelihood,
        nodes: Sequence[Node],
        columns: Mapping[str, Flags] | None = None,
        warm: Mapping[Node, Floats] | None = None,
        pilot: bool = False,
    ) -> None:
        self.likelihood, self.nodes, self.columns, self.warm = likelihood, nodes, columns, warm or {}
        self.optima: Optima = {}
        self._is_pilot, self._problems = pilot, np.arange(likelihood.problems)
        self._best: dict[Node, Runs] = {}  # each model's best run so far, for each problem
        self._trials: dict[Node, Runs] = {}  # rough runs, made early to prune the limits
        self._places = {node: place for place, node in enumerate(nodes)}

    @single_threaded_blas()
    @np.errstate(all="ignore")
    def run(
        self,
        wanted: Sequence[Node],
        first: Sequence[Node] = (),
        thorough: bool = True,
        binned: Optima | None = None,
        at_limits: Collection[Node] = (),
    ) -> Optima:
        """Fit the models in `wanted`. Those of one level share each pass over the rows.

        The models in `first` make their warm runs all together beforehand, whatever their level. Unless
        `thorough`, the general starts are tried only where the warm one does not settle the matter. `binned`
        is what a binned pilot of these rows found. The warm starts of the models `at_limits` lie far along a
        ridge, so these start from their best submodel instead, where it has a maximum.
        """
        self._maximize({node: self._warm_start(node) for node in first})
        for level in sorted({node.level for node in wanted}):
            bounds = {node: self._lower_bound(node) for node in wanted if node.level == level}
            smooth = {node: bound.value for node, bound in bounds.items() if not node.layout.kernel.kink}
            # A kinked model joins the smooth runs if its kink has one possible place. Else it is profiled.
            kinked = {node: self._at_only_endpoint(node) for node in bounds if node not in smooth}
            to_run = {
                node: bound for node, bound in smooth.items() if not self._confirms(node, bound, binned)
            }
            if not thorough:
                self._maximize(
                    {node: self._warm_start(node, own, node in at_limits) for node, own in to_run.items()}
                )
                self._maximize({node: self._overtaken(node, own) for node, own in to_run.items()})
            self._maximize(
                {node: self._general_starts(node, bound) for node, bound in to_run.items()} | kinked
            )
            if not self._is_pilot:
                self._maximize({node: self._few_row_starts(node, bound) for node, bound in smooth.items()})
                self._resume(smooth)
            for node in (*smooth, *kinked):
                if node in kinked and kinked[node] is None:
                    self._fit_kink(node, bounds[node].value)
                self._decide(node, bounds[node])
                self._restart_limits(node, bounds[node].value)
        nearby = (strategies.has_nearby_maxima(self.likelihood, node) for node in wanted)
        if thorough and not self._is_pilot and any(nearby):
            self._revisit([node for node in self.nodes if node in wanted and not node.layout.kernel.kink])
        return self.optima

    def _revisit(self, nodes: Sequence[Node]) -> None:
        """Search around the maxima of the models that are reported, and pass each gain on outwards."""
        first_bounds = {node: self._lower_bound(node).value for node in nodes}
        limits = np.array([self.optima[node].limit for node in nodes if node.candidate])
        for level in sorted({node.level for node in nodes}):
            bounds = {node: self._lower_bound(node) for node in nodes if node.level == level}
            first = {node: self._best[node] for node in bounds}
            lifted = {node: bound.value > first_bounds[node] + SAME_VALUE for node, bound in bounds.items()}
            self._improve([from_submodels], lifted)
            going = reported = {
                node: (limits == self._places[node]).any(axis=0) | node.candidate for node in bounds
            }
            for _ in range(_REVISITS):
                going = self._improve(strategies.NEARBY, going)
            for node, bound in bounds.items():
                self._follow_corners(node, reported[node])
                if moved := self._best[node] is not first[node]:
                    self._resume({node: bound.value})
                self._decide(node, bound)
                if moved:
                    self._restart_limits(node, bound.value)

    def _improve(self, stage: Sequence[Strategy], chosen: Mapping[Node, Flags]) -> dict[Node, Flags]:
        """Try the starts of a `stage` on each model's `chosen` problems, and mark those that gain."""
        to_beat, start_sets = {}, {}
        for node, own in chosen.items():
            bound = self._lower_bound(node).value
            if own.any() and (proposals := self._propose(stage, node, bound, np.flatnonzero(own))):
                to_beat[node] = np.maximum(bound, self._best[node].values) + _WORTH_REVISITING
                start_sets[node] = self._start_set(proposals, to_beat[node])
        found = maximize_sets(self.likelihood, list(start_sets.values())) if start_sets else []
        for (node, starts), runs in zip(start_sets.items(), found, strict=True):
            self._enter_gains(node, round_integer(self.likelihood, starts, runs), starts.problems)
        return {node: self._best[node].values > value for node, value in to_beat.items()}

    def _follow_corners(self, node: Node, chosen: Flags) -> None:
        best = self._best[node]
        problems = np.flatnonzero(chosen & np.isin(best.ends, (End.EDGE, End.FLAT, End.STALLED)))
        if has_corners(node.layout) and len(problems):
            starts = self._start_set([Proposal(node, best.points[problems], problems)])
            self._enter_gains(node, along_corners(self.likelihood, starts), problems)

    def _enter_gains(self, node: Node, runs: Runs, problems: Ints) -> None:
        """Enter the runs that are clearly higher than the best, or that verify its height."""
        best, runs = self._best[node], with_stalls_as_edges(node.layout, runs, problems)
        gain = runs.values - best.values[problems]
        verifying = (best.ends[problems] > End.FLAT) & (runs.ends <= End.FLAT) & (gain > -_LEVEL)
        # A density can rise without bound, and then only a regular maximum means anything.
        regular = (runs.ends == End.MAXIMUM) | node.layout.kernel.discrete
        if has_plateau(self.likelihood, node):
            regular |= runs.ends <= End.FLAT
        # A run that was stopped for gaining too little has verified nothing, and must not displace the best.
        higher = gain > np.where(runs.ends <= End.FLAT, _LEVEL, _WORTH_REVISITING)
        kept = np.flatnonzero(regular & (verifying | higher))
        if len(kept):
            values = best.values.copy()
            values[problems[kept]] = -np.inf
            self._best[node] = replace(best, values=values)
            self._enter(node, runs.take(kept), problems[kept])

    def _confirms(self, node: Node, bound: Floats, binned: Optima | None) -> bool:
        """Whether a run that lost to a limit on the bins loses by as much on the rows. If so it stands."""
        if not binned or binned[node].limit[0] == INSIDE:
            return False
        own = binned[node].own
        value = self.likelihood.values(node.layout, own.points, self._problems)
        expected = binned[node].value[0] - own.values[0]
        if not abs(bound[0] - value[0] - expected) < 1e-6 + _BINNED_AGREEMENT * expected:
            return False
        self._best[node] = replace(own, values=value)
        return True

    def _warm_start(self, node: Node, bound: Floats | None = None, at_limit: bool = False) -> StartSet | None:
        if node not in self.warm or node in self._best:
            return None
        proposals = []
        if at_limit and bound is not None:
            proposals = self._propose([from_best_submodel], node, bound, self._problems)
        return self._start_set(proposals or [Proposal(node, self.warm[node], self._problems)], bound)

    def _overtaken(self, node: Node, bound: Floats) -> StartSet | None:
        """Where a step on a few rows has lifted a submodel above the warm run, the start from that one.

        On many rows the general starts are costly, and lead where the pilot's did.
        """
        best, kernel = self._best.get(node), node.layout.kernel
        if best is None or len(self._problems) > 1 or not (kernel.discrete and ZERO in node.layout.roles):
            return None
        overtaken = best.ends[0] <= End.BEHIND and best.values[0] < bound[0] - _AT_THE_BOUND
        if not overtaken or len(self.likelihood.sample(0)) < _MANY_ROWS:
            return None
        proposals = self._propose([from_best_submodel], node, bound, self._problems)
        return self._start_set(proposals, bound) if proposals else None

    def _general_starts(self, node: Node, bound: Floats) -> StartSet | None:
        """The starts of a fresh fit, for the problems that no earlier run has settled."""
        unsettled, proposals = self._problems, []
        if node in self._best:
            best = self._best[node]
            settled = (best.ends <= End.FLAT) & (best.values > bound - SAME_VALUE)
            settled |= (best.ends <= End.BEHIND) & (np.abs(best.values - bound) < _AT_THE_BOUND)
            unsettled = np.flatnonzero(~settled)
            if not len(unsettled):
                return None
        elif node in self.warm:
            proposals.append(Proposal(node, self.warm[node], unsettled))
        return self._start_set(proposals + self._propose(strategies.GENERAL, node, bound, unsettled), bound)

    def _few_row_starts(self, node: Node, bound: Floats) -> StartSet | None:
        proposals = self._propose(strategies.FEW_ROWS, node, bound, self._problems) if node.inner else []
        return self._start_set(proposals, np.maximum(bound, self._best[node].values)) if proposals else None

    def _resume(self, bounds: Mapping[Node, Floats]) -> None:
        for _ in range(_RESUMPTIONS):
            self._maximize({node: self._resumed(node, bound) for node, bound in bounds.items()})

    def _resumed(self, node: Node, bound: Floats) -> StartSet | None:
        """At a corner the trust region shrinks to nothing. With a fresh one, a run often gets round it."""
        if not (node.layout.kernel.discrete and node.inner):
            return None
        best = self._best[node]
        stalled = np.flatnonzero((best.ends == End.STALLED) & (best.values > bound))
        return (
            self._start_set([Proposal(node, best.points[stalled], stalled)], bound) if len(stalled) else None
        )

    def _restart_limits(self, node: Node, bound: Floats) -> None:
        """Fit kinked models again from their neighbours' slopes, and then decide every model afresh."""
        proposals = (
            self._propose(strategies.LIMIT_RESTARTS, node, bound, self._problems) if node.inner else []
        )
        for proposal in proposals:
            starts = self._start_set([proposal])
            runs, problems = fit_kink(self.likelihood, starts, self.optima[node].value, find_slopes=False)
            self._enter(proposal.node, runs, problems)
        if proposals:
            for fitted in self.optima:
                self._decide(fitted, self._lower_bound(fitted))

    def _at_only_endpoint(self, node: Node) -> StartSet | None:
        """On exact values with no covariates the support ends at the extreme one, and the rest is smooth."""
        layout = node.layout
        plain = not (layout.roles or self.likelihood.setting.censored or node.inner)
        if not plain or layout.kernel.kink == "anywhere" or LOCATION not in node.family.free:
            return None
        starts = self._start_set([Proposal(node, guesses(self.likelihood, node)[0], self._problems)])
        places = self.likelihood.kink_places(layout, starts.points, starts.problems)
        if any(len(own) != 1 for own in places):
            return None
        starts.points[:, layout.slots[LOCATION]] = places
        starts.free = starts.free & (np.arange(layout.size) != layout.slots[LOCATION].start)
        return starts

    def _fit_kink(self, node: Node, bound: Floats) -> None:
        vectors = [self.warm[node]] if node in self.warm else guesses(self.likelihood, node)
        if not node.layout.roles:  # every place of the kink is tried anyway, so one start is enough
            vectors = vectors[:1]
        starts = self._start_set([Proposal(node, own, self._problems) for own in vectors], bound)
        pruning_bound: Floats | float = -np.inf
        if self.likelihood.n > _WORTH_PRUNING:  # with slopes, the fit costs many times the trial runs
            pruning_bound = self._pruning_bound(node, with_trials=LOCATION in node.layout.roles)
        runs, problems = fit_kink(self.likelihood, starts, pruning_bound)
        self._best[node] = runs.best(problems, len(self._problems))
        if LOCATION in node.layout.roles and node not in self.warm:
            rivals = self._pruning_bound(node, with_trials=self.likelihood.n > _WORTH_PRUNING)
            self._best[node] = tilt_endpoint(self.likelihood, starts, self._best[node], rivals)

    def _pruning_bound(self, node: Node, with_trials: bool) -> Floats:
        """What a model must reach to matter: the least that any candidate around it reaches without it."""
        least = np.full(len(self._problems), -np.inf if node.candidate else np.inf)
        for outer in self.nodes:
            if any(inner is node for inner, _ in outer.inner):
                reached = np.maximum(self._lower_bound(outer).value, self._pruning_bound(outer, with_trials))
                if with_trials and outer.candidate and not outer.layout.kernel.kink:
                    reached = np.maximum(reached, self._trial_value(outer))
                least = np.minimum(least, reached)
        return least

    def _trial_value(self, node: Node) -> Floats:
        """A value that the model attains, from one rough run if it has made no other."""
        if node in self._best:
            return self._best[node].values
        if node not in self._trials:
            start = self.warm[node] if node in self.warm else guesses(self.likelihood, node)[0]
            starts = self._start_set([Proposal(node, start, self._problems)])
            (self._trials[node],) = maximize_sets(self.likelihood, [starts], rough=_TRIAL_DECREMENT)
        return self._trials[node].values

    def _lower_bound(self, node: Node) -> LowerBound:
        return lower_bound_of(node, self.optima, self._places, len(self._problems))

    def _decide(self, node: Node, bound: LowerBound) -> None:
        self.optima[node] = decide(node, self._best[node], bound, self.optima, self.likelihood.n)

    def _propose(
        self, stage: Sequence[Strategy], node: Node, bound: Floats, problems: Ints
    ) -> list[Proposal]:
        state = SearchState(self.likelihood, node, self.optima, self.columns, problems, bound, self._best)
        if node in self._trials and node not in self.warm:
            state.guess_so_far = self._trials[node].points
        return [proposal for strategy in stage for proposal in strategy(state) if len(proposal.problems)]

    def _start_set(self, proposals: Sequence[Proposal], bound: Floats | None = None) -> StartSet:
        """Proposals for one model, with the coefficients that a problem may not use held at zero."""
        layout = proposals[0].node.layout
        problems = np.concatenate([proposal.problems for proposal in proposals])
        vectors = np.concatenate(
            [v if len(v) == len(own) else v.repeat(len(own), axis=0) for _, v, own in proposals]
        )
        free = layout.free_under(self.columns)
        if free.ndim == 2:
            free = free[problems]
            vectors = np.where(free, vectors, layout.blank)
        return StartSet(layout, vectors, problems, free, -np.inf if bound is None else bound[problems])

    def _maximize(self, start_sets: Mapping[Node, StartSet | None]) -> None:
        given = {node: starts for node, starts in start_sets.items() if starts is not None}
        if not given:
            return
        order = {node: place for place, node in enumerate(given)}
        nested = [(order[node], order[inner]) for node in given for inner, _ in node.inner if inner in given]
        found = maximize_sets(self.likelihood, list(given.values()), nested=nested)
        for (node, starts), runs in zip(given.items(), found, strict=True):
            runs = round_integer(self.likelihood, starts, runs)
            self._enter(node, with_stalls_as_edges(node.layout, runs, starts.problems), starts.problems)

    def _enter(self, node: Node, runs: Runs, problems: Ints) -> None:
        self._best[node] = runs.best(problems, len(self._problems), self._best.get(node))
