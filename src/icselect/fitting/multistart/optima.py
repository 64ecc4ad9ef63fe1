"""Whether a model's supremum is inside it or at a limit.

A large parameter proves nothing. Each limit is fitted as a model of its own, and a family is at a boundary
when no run inside it does better.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from icselect.arrays import Floats, Ints
from icselect.fitting.multistart.graph import Node
from icselect.fitting.newton.runs import End, Runs

INSIDE = -1


@dataclass
class Optimum:
    """What was found for one model, problem by problem."""

    own: Runs  # the best run inside the family
    value: Floats  # the supremum, which may be a limit's
    limit: Ints  # the place in the graph of the model that attains it, or INSIDE


Optima = dict[Node, Optimum]


class LowerBound(NamedTuple):
    """What the models inside one have reached, problem by problem."""

    value: Floats  # the best of them
    edge: Floats  # the best of those that lie at an edge
    holder: Ints  # the place in the graph of that one


def lower_bound_of(node: Node, found: Optima, places: Mapping[Node, int], problems: int) -> LowerBound:
    value = edge = np.full(problems, -np.inf)
    holder = np.full(problems, INSIDE)
    for inner, submodel in node.inner:
        if inner not in found:
            continue
        optimum = found[inner]
        value = np.maximum(value, optimum.value)
        beyond = optimum.limit != INSIDE
        if submodel.limit or beyond.any():
            higher = (beyond | submodel.limit) & (optimum.value > edge + 1e-7)
            edge = np.where(higher, optimum.value, edge)
            holder = np.where(higher, np.where(beyond, optimum.limit, places[inner]), holder)
    return LowerBound(value, edge, holder)


def decide(node: Node, own: Runs, floor: LowerBound, found: Optima, n: float) -> Optimum:
    """Set a model's best run against the models inside it, and revise how that run ended."""
    # A verified maximum need only clear rounding; any other run must be clearly higher than the limit.
    rounding = 1e-7 + 1e-12 * n
    at_limit = own.values <= floor.edge + np.where(own.ends == End.MAXIMUM, rounding, 1e-4 + rounding)
    at_limit &= (floor.holder != INSIDE) & (own.ends != End.UNBOUNDED)
    outdone = ~at_limit & (own.values < floor.value - 1e-4 - rounding)
    if outdone.any():  # a local maximum, since a model inside does better
        own.ends = np.where(outdone, np.maximum(own.ends, End.BEHIND), own.ends)
    for inner, _ in node.inner:
        if inner in found and (unbounded := found[inner].own.ends == End.UNBOUNDED).any():
            own.ends, at_limit = np.where(unbounded, End.UNBOUNDED, own.ends), at_limit & ~unbounded
    return Optimum(own, np.where(at_limit, floor.edge, own.values), np.where(at_limit, floor.holder, INSIDE))


def contenders(
    roots: Sequence[Node], found: Optima, margin: float, suprema: Mapping[Node, float] | None = None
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
