"""What a multistart search found, which later fits take their warm starts from."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from icselect.arrays import Flags, Floats
from icselect.fitting.multistart.graph import Graph, Node
from icselect.fitting.multistart.optima import INSIDE, Optima, Optimum
from icselect.fitting.newton.runs import End


@dataclass(frozen=True, eq=False)
class MultistartResult:
    graph: Graph
    optima: Optima  # on all the rows
    pilot_optima: Optima = field(default_factory=dict)  # these include models that the pilot ruled out

    @property
    def warm_starts(self) -> dict[Node, Floats]:
        known = self.pilot_optima | self.optima
        return {node: each.own.points for node, each in known.items() if np.isfinite(each.own.values[0])}

    @property
    def is_regular(self) -> Flags:
        """The problems in which every model has a verified maximum, its own or a limit's.

        A model inside a candidate may instead be impossible on these rows, as a two-point count often is.
        """
        settled = [
            (o.own.ends == End.MAXIMUM)
            | (o.limit != INSIDE)
            | ((o.own.ends == End.INVALID) & (not node.candidate))
            for node, o in self.optima.items()
        ]
        return np.all(settled, axis=0)

    def attaining(self, node: Node, problem: int = 0) -> Node:
        """The model that attains the supremum of `node`: itself, or one of its limits."""
        place = self.optima[node].limit[problem]
        return node if place == INSIDE else self.graph.nodes[place]

    def of_problem(self, problem: int) -> MultistartResult:
        one = slice(problem, problem + 1)
        optima = {
            node: Optimum(o.own.take(one), o.value[one], o.limit[one]) for node, o in self.optima.items()
        }
        return MultistartResult(self.graph, optima)
