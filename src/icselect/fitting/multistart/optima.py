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

INSIDE = -1  # in place of a limit's place in the graph: no limit attains the supremum
SAME_VALUE = 1e-7  # log-likelihoods this close are equal
_ROUNDING = 1e-12  # of a log-likelihood, for each observation
_CLEAR_GAIN = 1e-4  # a difference in log-likelihood that an unfinished run cannot explain
_FLAT_GAIN = 1e-3  # this near a limit, a peak can be so flat that rounding decides whether it is verified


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
    limit_value: Floats  # the best of those that are limits
    limit_place: Ints  # the place in the graph of that one


def lower_bound_of(node: Node, optima: Optima, places: Mapping[Node, int], problems: int) -> LowerBound:
    value = limit_value = np.full(problems, -np.inf)
    limit_place = np.full(problems, INSIDE)
    for inner, submodel in node.inner:
        if inner not in optima:
            continue
        optimum = optima[inner]
        value = np.maximum(value, optimum.value)
        beyond = optimum.limit != INSIDE  # a submodel's own limit is a limit of this model too
        if submodel.limit or beyond.any():
            higher = (beyond | submodel.limit) & (optimum.value > limit_value + SAME_VALUE)
            limit_value = np.where(higher, optimum.value, limit_value)
            limit_place = np.where(higher, np.where(beyond, optimum.limit, places[inner]), limit_place)
    return LowerBound(value, limit_value, limit_place)


def decide(node: Node, own: Runs, bound: LowerBound, optima: Optima, n: float) -> Optimum:
    """Set a model's best run against the models inside it, and revise how that run ended."""
    # A verified maximum need only clear rounding; any other run must be clearly higher than the limit.
    rounding = SAME_VALUE + _ROUNDING * n
    margin = np.where(own.ends == End.MAXIMUM, 0.0, _CLEAR_GAIN)
    if not node.layout.roles:
        margin[own.ends == End.FLAT] = _FLAT_GAIN
    at_limit = own.values <= bound.limit_value + (margin + rounding)
    at_limit &= (bound.limit_place != INSIDE) & (own.ends != End.UNBOUNDED)
    for inner, submodel in node.inner:
        if submodel.limit and inner.layout.kernel.discrete and inner in optima:
            # A limit stalls where its maximum is a corner. A run inside that levels out there verifies it.
            corner = optima[inner].own
            level = at_limit & (own.ends == End.EDGE) & (np.abs(own.values - corner.values) < _CLEAR_GAIN)
            corner.ends = np.where(level & (corner.ends == End.STALLED), End.MAXIMUM, corner.ends)
    outdone = ~at_limit & (own.values < bound.value - _CLEAR_GAIN - rounding)
    if outdone.any():  # a local maximum, since a model inside does better
        own.ends = np.where(outdone, np.maximum(own.ends, End.BEHIND), own.ends)
    for inner, _ in node.inner:
        if inner in optima and (unbounded := optima[inner].own.ends == End.UNBOUNDED).any():
            own.ends, at_limit = np.where(unbounded, End.UNBOUNDED, own.ends), at_limit & ~unbounded
    return Optimum(
        own, np.where(at_limit, bound.limit_value, own.values), np.where(at_limit, bound.limit_place, INSIDE)
    )


def contenders(
    roots: Sequence[Node], optima: Optima, margin: float, suprema: Mapping[Node, float] | None = None
) -> list[Node]:
    """The roots, and the limits that came within `margin` of a root's supremum (as found, unless given)."""
    wanted = dict.fromkeys(roots)

    def visit(node: Node, least: float) -> bool:
        """Whether a limit inside `node` is in contention. The models on the way to it are kept too."""
        any_kept = False
        for inner, submodel in node.inner:
            if inner in optima and optima[inner].value[0] > least and (visit(inner, least) or submodel.limit):
                wanted[inner], any_kept = None, True
        return any_kept

    for root in roots:
        visit(root, (optima[root].value[0] if suprema is None else suprema[root]) - margin)
    return list(wanted)
