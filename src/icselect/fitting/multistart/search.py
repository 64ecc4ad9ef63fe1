"""Fit every model of a containment graph, smallest first, each from the starts that it needs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import get_args

import numpy as np

from icselect.arrays import Flags, Floats
from icselect.families.kernels.kernel import LOCATION
from icselect.fitting.likelihood.protocol import Likelihood
from icselect.fitting.multistart import count_starts, starts
from icselect.fitting.multistart.graph import Node
from icselect.fitting.multistart.optima import INSIDE, LowerBound, Optima, decide, lower_bound_of
from icselect.fitting.multistart.profiles import fit_kink, round_integer
from icselect.fitting.multistart.start_sets import StartSet, maximize_sets
from icselect.fitting.multistart.starts import Detail
from icselect.fitting.newton.runs import End, Runs
from icselect.threads import single_threaded_blas

EVERY_DETAIL: frozenset[Detail] = frozenset(get_args(Detail))


class Multistart:
    """One search over `nodes`, each of which comes after those inside it.

    `columns` marks, by role, the columns of each design that each problem may use. `warm` holds
    points from a like problem, which are tried first. `details` are the kinds of maximum to seek among
    those that rest on a few rows.
    """

    def __init__(
        self,
        likelihood: Likelihood,
        nodes: Sequence[Node],
        columns: Mapping[str, Flags] | None = None,
        warm: Mapping[Node, Floats] | None = None,
        details: frozenset[Detail] = EVERY_DETAIL,
    ) -> None:
        self.likelihood, self.nodes, self.columns, self.warm = likelihood, nodes, columns, warm or {}
        self.details, self.everyone = details, np.arange(likelihood.problems)
        self.found: Optima = {}
        self._own: dict[Node, Runs] = {}
        self._place = {node: place for place, node in enumerate(nodes)}

    @single_threaded_blas()
    @np.errstate(all="ignore")
    def run(
        self,
        wanted: Sequence[Node],
        first: Sequence[Node] = (),
        thorough: bool = True,
        summarised: Optima | None = None,
    ) -> Optima:
        """Solve `wanted`, level by level.

        Those in `first` start warm all together, to share their passes over the rows. Unless `thorough`,
        other starts are tried only where the warm one does not settle the matter. `summarised` is what a
        search of these rows' summary found.
        """
        self._climb({node: self._warm(node) for node in first})
        for level in sorted({node.level for node in wanted}):
            floors = {node: self._floor(node) for node in wanted if node.level == level}
            smooth = {node: floor.value for node, floor in floors.items() if not node.layout.kernel.kink}
            walls = {node: self._at_only_place(node) for node in floors if node not in smooth}
            unsettled = {
                node: floor for node, floor in smooth.items() if not self._confirms(node, floor, summarised)
            }
            if not thorough:
                self._climb({node: self._warm(node, floor) for node, floor in unsettled.items()})
            self._climb({node: self._further(node, floor) for node, floor in unsettled.items()} | walls)
            self._climb({node: self._in_detail(node, floor) for node, floor in smooth.items() if node.inner})
            for node in (*smooth, *walls):
                if node in walls and walls[node] is None:
                    self._fit_kink(node, floors[node].value)
                self._decide(node, floors[node])
                self._lend_slopes(node)
                self._restart_limits(node)
        return self.found

    def _confirms(self, node: Node, floor: Floats, summarised: Optima | None) -> bool:
        """Whether a run that lost to a limit on the summary loses by as much on the rows. If so it stands."""
        if not summarised or summarised[node].limit[0] == INSIDE:
            return False
        own = summarised[node].own
        value = self.likelihood.values(node.layout, own.points, self.everyone)
        expected = summarised[node].value[0] - own.values[0]
        if not abs(floor[0] - value[0] - expected) < 1e-6 + 0.1 * expected:
            return False
        self._own[node] = replace(own, values=value)
        return True

    def _warm(self, node: Node, floor: Floats | None = None) -> StartSet | None:
        untried = node in self.warm and node not in self._own
        return self._attempt(node, [(self.warm[node], self.everyone)], floor) if untried else None

    def _further(self, node: Node, floor: Floats) -> StartSet | None:
        """Runs from the family's own guesses and from the models inside it, for the problems in need."""
        needy, points = self.everyone, []
        if node in self._own:
            own = self._own[node]
            settled = (own.ends <= End.FLAT) & (own.values > floor - 1e-7)
            # A run that has closed in on the floor has shown that the supremum is there.
            settled |= (own.ends <= End.BEHIND) & (np.abs(own.values - floor) < 0.05)
            needy = np.flatnonzero(~settled)
            if not len(needy):
                return None
        elif node in self.warm:
            points.append((self.warm[node], needy))
        points += starts.from_inside(self.likelihood, node, self.found, floor, needy)
        points += starts.from_residuals(self.likelihood, node, self.found, needy)
        points += [
            (guess[needy] if len(guess) > 1 else guess, needy)
            for guess in starts.guesses(self.likelihood, node)
        ]
        return self._attempt(node, points, floor)

    def _in_detail(self, node: Node, floor: Floats) -> StartSet | None:
        """Runs towards maxima that rest on a few rows, where the best so far is low enough to lose to one."""
        best = np.maximum(floor, self._own[node].values)
        points = starts.beside_kinks(self.likelihood, node, self.found, best, self.details)
        if "zeros" in self.details:
            points += count_starts.zero_steps(self.likelihood, node, self.found, best, self.columns)
            own = self._own[node].points
            points += count_starts.spread_steps(self.likelihood, node, own, floor, best, self.columns)
            points += count_starts.scattered(self.likelihood, node, self.found, floor, best, self.columns)
        points = [(vectors, problems) for vectors, problems in points if len(problems)]
        return self._attempt(node, points, best) if points else None

    def _at_only_place(self, node: Node) -> StartSet | None:
        """On exact values with no covariates a wall stands at the extreme one, and the rest is smooth."""
        layout = node.layout
        plain = not (layout.roles or self.likelihood.setting.censored or node.inner)
        if not plain or layout.kernel.kink == "anywhere" or LOCATION not in node.family.free:
            return None
        attempt = self._attempt(node, [(starts.guesses(self.likelihood, node)[0], self.everyone)])
        places = self.likelihood.kink_places(layout, attempt.points, attempt.problems)
        if any(len(own) != 1 for own in places):
            return None
        attempt.points[:, layout.slots[LOCATION]] = places
        attempt.free = attempt.free & (np.arange(layout.size) != layout.slots[LOCATION].start)
        return attempt

    def _fit_kink(self, node: Node, floor: Floats) -> None:
        guesses = [self.warm[node]] if node in self.warm else starts.guesses(self.likelihood, node)
        # Without covariates every place of the kink is tried anyway, so one start is enough.
        points = [(guess, self.everyone) for guess in (guesses if node.layout.roles else guesses[:1])]
        attempt = self._attempt(node, points, floor)
        # On few rows nothing is far enough behind to repay the reckoning.
        bar = self._bar(node) if self.likelihood.n > 500 else np.full(len(self.everyone), -np.inf)
        runs, problems = fit_kink(self.likelihood, attempt, bar)
        self._own[node] = runs.best(problems, len(self.everyone))

    def _bar(self, node: Node) -> Floats:
        """What a model must reach to matter: the least that any candidate around it reaches without it."""
        bar = np.full(len(self.everyone), -np.inf if node.candidate else np.inf)
        for outer in self.nodes:
            if any(inner is node for inner, _ in outer.inner):
                bar = np.minimum(bar, np.maximum(self._floor(outer).value, self._bar(outer)))
        return bar

    def _lend_slopes(self, node: Node) -> None:
        """A run that passed a kinked limit without finding a maximum may be nearing it with better slopes."""
        optimum = self.found[node]
        if LOCATION not in node.layout.roles or node.layout.kernel.kink:
            return
        adrift = np.flatnonzero(
            (optimum.limit == INSIDE) & np.isin(optimum.own.ends, (End.EDGE, End.STALLED))
        )
        kinked = [inner for inner, _ in node.inner if inner.layout.kernel.kink and inner in self.found]
        for inner in kinked if len(adrift) else ():
            points = starts.guesses(self.likelihood, inner)[0][:1].repeat(len(adrift), axis=0)
            points[:, inner.layout.slots[LOCATION]] = optimum.own.points[adrift, node.layout.slots[LOCATION]]
            attempt, no_bar = self._attempt(inner, [(points, adrift)]), np.full(len(self.everyone), -np.inf)
            runs, problems = fit_kink(self.likelihood, attempt, no_bar, find_slopes=False)
            self._own[inner] = runs.best(problems, len(self.everyone), self._own[inner])
        for earlier in self.found if kinked and len(adrift) else ():
            self._decide(earlier, self._floor(earlier))

    def _restart_limits(self, node: Node) -> None:
        """A run that passed a limit without finding a maximum may be nearing a higher one of that limit."""
        optimum = self.found[node]
        adrift = np.flatnonzero((optimum.limit == INSIDE) & (optimum.own.ends != End.MAXIMUM))
        for inner, submodel in node.inner:
            if submodel.back is None or inner not in self.found:
                continue
            # The limit's own run can run off too, where the way out and back gives it better coordinates.
            own = self.found[inner].own
            stuck = np.flatnonzero(own.ends == End.EDGE)
            if len(adrift) or len(stuck):
                outside = starts.embed(node, inner, submodel.start, own.points[stuck])
                points = starts.embed(
                    inner, node, submodel.back, np.vstack([optimum.own.points[adrift], outside])
                )
                self._climb({inner: self._attempt(inner, [(points, np.append(adrift, stuck))])})
                for earlier in self.found:
                    self._decide(earlier, self._floor(earlier))

    def _floor(self, node: Node) -> LowerBound:
        return lower_bound_of(node, self.found, self._place, len(self.everyone))

    def _decide(self, node: Node, floor: LowerBound) -> None:
        self.found[node] = decide(node, self._own[node], floor, self.found, self.likelihood.n)

    def _attempt(self, node: Node, points: starts.Points, floor: Floats | None = None) -> StartSet:
        problems = np.concatenate([problems for _, problems in points])
        vectors = np.concatenate(
            [p if len(p) == len(own) else p.repeat(len(own), axis=0) for p, own in points]
        )
        free = node.layout.free_under(self.columns)
        if free.ndim == 2:
            free = free[problems]
            vectors = np.where(free, vectors, node.layout.blank)
        floors = np.full(len(problems), -np.inf) if floor is None else floor[problems]
        return StartSet(node.layout, vectors, problems, free, floors)

    def _climb(self, attempts: Mapping[Node, StartSet | None]) -> None:
        made = {node: attempt for node, attempt in attempts.items() if attempt is not None}
        if not made:
            return
        order = {node: place for place, node in enumerate(made)}
        nested = [(order[node], order[inner]) for node in made for inner, _ in node.inner if inner in made]
        ends = maximize_sets(self.likelihood, list(made.values()), nested=nested)
        for (node, attempt), runs in zip(made.items(), ends, strict=True):
            rounded = round_integer(self.likelihood, attempt, runs)
            self._own[node] = rounded.best(attempt.problems, len(self.everyone), self._own.get(node))
