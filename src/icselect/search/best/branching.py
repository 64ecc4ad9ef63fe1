"""From nodes whose allowed models are fitted to those of their children that can matter.

The open terms are put in order, strongest first. Each child lacks one, and holds all those before it, so the
children with most subsets have the highest bounds (Furnival and Wilson 1974; Gatu and Kontoghiorghes 2006).
A node's subsets are its allowed model and those of its children.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from icselect.arrays import Floats
from icselect.search.best.bounds import Bounds, Evaluation
from icselect.search.best.goals import Goal
from icselect.search.best.nodes import Floors, Nodes
from icselect.search.best.wald import Whitened
from icselect.search.space import Space


def floors_of(nodes: Nodes, bounds: Bounds, space: Space, goal: Goal) -> Floors:
    return Floors(nodes, bounds, space, goal.penalty, goal.bar(nodes, bounds.place))


def branch(nodes: Nodes, found: Evaluation, bounds: Bounds, space: Space, goal: Goal, order: Floats) -> Nodes:
    """The most promising come last. `order` is each term's strength, for fits that say nothing of it."""
    nothing, statistics = np.zeros(len(nodes)), np.zeros(nodes.shares.shape)
    nodes = replace(
        nodes,
        deviance=np.where(np.isnan(found.deviance), nodes.deviance, found.deviance),
        dropped=nothing,
        shares=statistics,
        rebate=nothing,
        bend=nothing + np.inf if found.quadratics is None else found.quadratics.bend,
    )
    whitened, strength, open_terms = None, statistics + order, nodes.open
    if found.quadratics is not None:
        # Where a column was left out as aliased, it can take the place of one that is dropped.
        entangled = bounds.subsets.entangled(nodes.allowed)
        whitened = Whitened(found.quadratics, bounds.owners, open_terms & ~entangled)
        statistics = np.nan_to_num(whitened.statistics, posinf=0.0)
        strength = np.where(entangled, np.inf, statistics - 2 * bounds.least_steps(nodes.allowed))
        if np.isfinite(nodes.bend).any():
            shares, rebate = whitened.shares(floors_of(nodes, bounds, space, goal).prices)
            nodes = replace(nodes, shares=shares, rebate=rebate)
            open_terms = open_terms & goal.matters(floors_of(nodes, bounds, space, goal))[:, None]

    parent, term = np.nonzero(open_terms)
    place = np.argsort(np.argsort(np.where(open_terms, -space.lifted(strength), np.inf), kind="stable"))
    children = nodes.take(parent)
    children.allowed[np.arange(len(term)), term] = False
    earlier = place[parent] < place[parent, term, None]
    forced, allowed, possible = space.tightened(children.forced | earlier, children.allowed)
    children = replace(children, forced=forced, allowed=allowed, dropped=statistics[parent, term])
    floors = floors_of(children, bounds, space, goal)
    alive = np.flatnonzero(possible & goal.matters(floors))
    alive = alive[np.argsort(-floors.scores[alive], kind="stable")]
    children, parent, term = children.take(alive), parent[alive], term[alive]
    start = children.start if whitened is None or not bounds.takes_starts else whitened.without(parent, term)
    return replace(children, start=start, portion=children.portion / np.bincount(parent)[parent])
