"""Fit every model of a containment graph, and decide for each whether its supremum is inside or at a limit.

A large parameter proves nothing. Each limit is fitted as a model of its own, and a family is at a boundary
when no run inside it does better.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from icselect.arrays import Flags, Floats, Ints
from icselect.families.kernel import LOCATION, ZERO
from icselect.fitting import starts, zero_starts
from icselect.fitting.climbing import Attempt, climb
from icselect.fitting.graph import Node
from icselect.fitting.likelihood import Likelihood
from icselect.fitting.profiles import fit_kink, round_whole
from icselect.fitting.solver import End, Runs
from icselect.threads import single_threaded_blas

INSIDE = -1
# A submodel this far behind the best one, per 100 observations or in all, is no place to start from.
_HOPELESS = 8.0
_CONTENDING = 3.0


@dataclass
class Outcome:
    """What was found for one model, problem by problem."""

    own: Runs  # the best run inside the family
    value: Floats  # the supremum, which may be a limit's
    limit: Ints  # the place in the graph of the model that attains it, or INSIDE


Found = dict[Node, Outcome]


class Search:
    """One search over `nodes`, each of which comes after those inside it.

    `columns` marks, by role, the columns of each design that each problem may use. `warm` holds
    points from a like problem, which are tried first.
    """

    def __init__(
        self,
        likelihood: Likelihood,
        nodes: Sequence[Node],
        columns: Mapping[str, Flags] | None = None,
        warm: Mapping[Node, Floats] | None = None,
    ) -> None:
        self.likelihood, self.nodes, self.columns, self.warm = likelihood, nodes, columns, warm or {}
        self.everyone = np.arange(likelihood.problems)
        self.found: Found = {}
        self._own: dict[Node, Runs] = {}
        self._place = {node: place for place, node in enumerate(nodes)}

    @single_threaded_blas()
    @np.errstate(all="ignore")
    def run(self, wanted: Sequence[Node], first: Sequence[Node] = (), thorough: bool = True) -> Found:
        """Solve `wanted`, level by level.

        Those in `first` start warm all together, before any floor is known. Unless `thorough`, other starts
        are tried only where the warm one does not settle the matter.
        """
        self._climb([(node, self._attempt(node, [(self.warm[node], self.everyone)])) for node in first])
        for level in sorted({node.level for node in wanted}):
            nodes = [node for node in wanted if node.level == level]
            floors = {node: self._floors(node) for node in nodes}
            smooth = [node for node in nodes if not node.layout.kernel.kink]
            if not thorough:
                self._climb(
                    [
                        (node, self._attempt(node, [(self.warm[node], self.everyone)], floors[node][0]))
                        for node in smooth
                        if node in self.warm and node not in self._own
                    ]
                )
            walls = {node: self._at_only_place(node) for node in nodes if node not in smooth}
            self._climb([*((node, self._further(node, floors[node][0])) for node in smooth), *walls.items()])
            for more in (self._sharpened, self._tilted):
                self._climb([(node, more(node, floors[node][0])) for node in smooth if node.inner])
            for node in sorted(nodes, key=lambda node: node not in smooth):
                if node in walls and walls[node] is None:
                    self._fit_kink(node, floors[node][0])
                self.found[node] = self._decide(node, *floors[node])
                self._lend_slopes(node)
        return self.found

    def _at_only_place(self, node: Node) -> Attempt | None:
        """On exact values with no covariates a wall stands at the extreme one, and the rest is smooth."""
        layout = node.layout
        plain = not (layout.roles or self.likelihood.setting.censored or node.inner)
        if not plain or layout.kernel.kink == "anywhere" or LOCATION not in node.family.free:
            return None
        attempt = self._attempt(node, [(self.guesses(node)[0], self.everyone)])
        places = self.likelihood.kink_places(layout, attempt.points, attempt.problems)
        if any(len(own) != 1 for own in places):
            return None
        attempt.points[:, layout.slots[LOCATION]] = places
        attempt.free = attempt.free & (np.arange(layout.size) != layout.slots[LOCATION].start)
        return attempt

    def _fit_kink(self, node: Node, floor: Floats) -> None:
        guesses = [self.warm[node]] if node in self.warm else self.guesses(node)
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
                bar = np.minimum(bar, np.maximum(self._floors(outer)[0], self._bar(outer)))
        return bar

    def _lend_slopes(self, node: Node) -> None:
        """A run that passed a kinked limit without finding a maximum may be nearing it with better slopes."""
        outcome = self.found[node]
        if LOCATION not in node.layout.roles or node.layout.kernel.kink:
            return
        adrift = np.flatnonzero(
            (outcome.limit == INSIDE) & np.isin(outcome.own.ends, (End.EDGE, End.STALLED))
        )
        kinked = [inner for inner, _ in node.inner if inner.layout.kernel.kink and inner in self.found]
        for inner in kinked if len(adrift) else ():
            points = self.guesses(inner)[0][:1].repeat(len(adrift), axis=0)
            points[:, inner.layout.slots[LOCATION]] = outcome.own.points[adrift, node.layout.slots[LOCATION]]
            attempt, no_bar = self._attempt(inner, [(points, adrift)]), np.full(len(self.everyone), -np.inf)
            runs, problems = fit_kink(self.likelihood, attempt, no_bar, find_slopes=False)
            self._own[inner] = runs.best(problems, len(self.everyone), self._own[inner])
        for earlier in self.found if kinked and len(adrift) else ():
            self.found[earlier] = self._decide(earlier, *self._floors(earlier))

    def guesses(self, node: Node) -> list[Floats]:
        """Starts from nothing: each has one row for all the problems, or a row for each."""
        return starts.guesses(self.likelihood, node)

    def _floors(self, node: Node) -> tuple[Floats, Floats, Ints]:
        """The best model inside; the best of those that lie at an edge; and which one that is."""
        floor = edge = np.full(len(self.everyone), -np.inf)
        holder = np.full(len(self.everyone), INSIDE)
        for inner, submodel in node.inner:
            if inner not in self.found:
                continue
            outcome = self.found[inner]
            floor = np.maximum(floor, outcome.value)
            beyond = outcome.limit != INSIDE
            if submodel.limit or beyond.any():
                higher = (beyond | submodel.limit) & (outcome.value > edge + 1e-7)
                edge = np.where(higher, outcome.value, edge)
                holder = np.where(higher, np.where(beyond, outcome.limit, self._place[inner]), holder)
        return floor, edge, holder

    def _further(self, node: Node, floor: Floats) -> Attempt | None:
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

        for inner, submodel in node.inner:
            if inner in self.found and submodel.start is not None:
                outcome = self.found[inner]
                # Far along a ridge the slope is lost in rounding. The limit there gives its own start.
                sound = (outcome.limit == INSIDE) & (
                    outcome.own.ends <= (End.FLAT if inner.layout.roles else End.MAXIMUM)
                )
                close = outcome.value > floor - _HOPELESS * max(1.0, self.likelihood.n / 100)
                near = needy[(sound & close)[needy]]
                if len(near):
                    points.append((starts.embed(node, inner, submodel, outcome.own.points[near]), near))
        points += [(guess[needy] if len(guess) > 1 else guess, needy) for guess in self.guesses(node)]
        return self._attempt(node, points, floor)

    def _sharpened(self, node: Node, floor: Floats) -> Attempt | None:
        """Where a kinked limit is in contention, a kink rounded over just a few rows can be a maximum too."""
        points = []
        for inner, submodel in () if self.likelihood.stand_in else node.inner:
            if inner.layout.kernel.kink and inner in self.found and submodel.start is not None:
                best, outcome = np.maximum(floor, self._own[node].values), self.found[inner]
                near = np.flatnonzero((outcome.limit == INSIDE) & (outcome.value > best - _CONTENDING))
                for depth in self._depths() if len(near) else ():
                    points.append(
                        (starts.embed(node, inner, submodel, outcome.own.points[near], depth), near)
                    )
        return self._attempt(node, points, best) if points else None

    def _depths(self) -> Floats:
        return np.arange(np.log(self.likelihood.n) - 0.5, starts.BLUNT + 0.5, -1.5)[:4]

    def _tilted(self, node: Node, floor: Floats) -> Attempt | None:
        """More runs for zero inflation whose terms have gained little over the family without it."""
        likelihood, layout = self.likelihood, node.layout
        width = likelihood.observations.designs["zero"].width if ZERO in layout.roles else 0
        for inner, submodel in node.inner if width > 1 and not likelihood.stand_in else ():
            if submodel.limit and ZERO not in inner.layout.slots and inner in self.found:
                best, plain = np.maximum(floor, self._own[node].values), self.found[inner]
                weak = np.flatnonzero(best < plain.value + zero_starts.WEAK_GAIN + width)
                if len(weak):
                    vectors = starts.embed(node, inner, submodel, plain.own.points[weak])
                    free = np.broadcast_to(self._free(node), (len(best), layout.size))[weak]
                    points = zero_starts.tilted(likelihood, layout, vectors, weak, free)
                    return self._attempt(node, [points], best) if len(points[1]) else None
        return None

    def _free(self, node: Node) -> Flags:
        return node.layout.free_under(self.columns)

    def _attempt(
        self, node: Node, points: Sequence[tuple[Floats, Ints]], floor: Floats | None = None
    ) -> Attempt:
        problems = np.concatenate([problems for _, problems in points])
        vectors = np.concatenate(
            [p if len(p) == len(own) else p.repeat(len(own), axis=0) for p, own in points]
        )
        free = self._free(node)
        if free.ndim == 2:
            free = free[problems]
            vectors = np.where(free, vectors, node.layout.blank)
        floors = np.full(len(problems), -np.inf) if floor is None else floor[problems]
        return Attempt(node.layout, vectors, problems, free, floors)

    def _climb(self, attempts: Sequence[tuple[Node, Attempt | None]]) -> None:
        made = [(node, attempt) for node, attempt in attempts if attempt is not None]
        if made:
            ends = climb(self.likelihood, [attempt for _, attempt in made])
            for (node, attempt), runs in zip(made, ends, strict=True):
                rounded = round_whole(self.likelihood, attempt, runs)
                self._own[node] = rounded.best(attempt.problems, len(self.everyone), self._own.get(node))

    def _decide(self, node: Node, floor: Floats, edge: Floats, holder: Ints) -> Outcome:
        own = self._own[node]
        # A verified maximum need only clear rounding; any other run must be clearly higher than the limit.
        rounding = 1e-7 + 1e-12 * self.likelihood.n
        at_limit = own.values <= edge + np.where(own.ends == End.MAXIMUM, rounding, 1e-4 + rounding)
        at_limit &= (holder != INSIDE) & (own.ends != End.UNBOUNDED)
        outdone = ~at_limit & (own.values < floor - 1e-4 - rounding)
        if outdone.any():  # a local maximum, since a model inside does better
            own.ends = np.where(outdone, np.maximum(own.ends, End.BEHIND), own.ends)
        for inner, _ in node.inner:
            if inner in self.found and (unbounded := self.found[inner].own.ends == End.UNBOUNDED).any():
                own.ends, at_limit = np.where(unbounded, End.UNBOUNDED, own.ends), at_limit & ~unbounded
        return Outcome(own, np.where(at_limit, edge, own.values), np.where(at_limit, holder, INSIDE))


def contenders(
    roots: Sequence[Node], found: Found, margin: float, suprema: Mapping[Node, float] | None = None
) -> list[Node]:
    """The roots, and the limits that came within `margin` of a root's supremum (as found, unless given)."""
    wanted = dict.fromkeys(roots)

    def visit(node: Node, bar: float) -> bool:
        """Whether a limit inside `node` is in contention. The models on the way to it are kept too."""
        any_kept = False
        for inner, submodel in node.inner:
            if inner in found and found[inner].value[0] > bar and (visit(inner, bar) or submodel.limit):
                wanted[inner], any_kept = None, True
        return any_kept

    for root in roots:
        visit(root, (found[root].value[0] if suprema is None else suprema[root]) - margin)
    return list(wanted)
