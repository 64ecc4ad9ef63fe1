"""Nodes of the search tree, and the least score that any model in each can have."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from icselect.arrays import Flags, Floats, Ints
from icselect.search.best.bounds import Bounds
from icselect.search.best.models import AlignedArrays
from icselect.search.penalty import Penalty
from icselect.search.space import Space

SLACK = 5e-3  # covers the error of a converged fit, so that no floor prunes a model by rounding
_FURTHEST = 1e6  # a rise in the deviance that settles any question


@dataclass(frozen=True, eq=False)
class Nodes(AlignedArrays):
    """Each stands for the subsets that hold its `forced` terms, and only `allowed` ones.

    The figures are those of a fit that contains them all: the allowed model's, or until then its parent's.
    """

    forced: Flags  # (nodes, terms)
    allowed: Flags  # (nodes, terms)
    deviance: Floats  # −∞ where no such model could be fitted
    dropped: Floats  # the Wald statistic of a term that the fit has and the node does not allow
    shares: Floats  # (nodes, terms), and
    rebate: Floats  # as `Whitened.shares` gives them
    bend: Floats
    start: Floats  # (nodes, columns), for the allowed model's fit; NaN for none
    portion: Floats  # of the whole tree, for the progress bar
    root: Ints  # which of its goal's roots it descends from

    @classmethod
    def of(cls, forced: Flags, allowed: Flags, columns: int, numbers: Ints | None = None) -> Nodes:
        """Roots, of which nothing is known."""
        count = len(forced)
        unknown, zero = np.full(count, np.inf), np.zeros(count)
        shares, start = np.zeros(forced.shape), np.full((count, columns), np.nan)
        numbers = np.arange(count) if numbers is None else numbers
        return cls(
            forced, allowed, -unknown, zero, shares, zero, unknown, start, zero + 1 / max(count, 1), numbers
        )

    @property
    def open(self) -> Flags:
        return self.allowed & ~self.forced


class Floors:
    """Lower bounds on the scores in each node. They are sharpest up to its `bar`, and go no further."""

    @np.errstate(all="ignore")
    def __init__(
        self, nodes: Nodes, bounds: Bounds, space: Space, penalty: Penalty, bar: Floats | float
    ) -> None:
        self.nodes, self.k, open_terms = nodes, bounds.least_k(nodes.forced), nodes.open
        self.bar = bar
        effective, weight = penalty.effective(self.k, nodes.forced, bounds.place), penalty.deviance_weight
        charge = penalty.score(0.0, effective)
        base = np.where(np.isinf(charge) | (self.k > penalty.n), np.inf, weight * nodes.deviance + charge)
        # The penalty is convex, so no further parameter costs less than the next.
        rate = np.fmin(penalty.score(0.0, effective + penalty.least_step) - charge, _FURTHEST)
        self._costs = rate[:, None] * bounds.least_steps(nodes.allowed) * open_terms

        reach = np.fmin(np.fmax(bar - base, 0.0), _FURTHEST) + 2 * SLACK
        self._slope = slope = weight * bounds.slope(reach / weight, nodes.bend)
        rises = slope[:, None] * nodes.shares * ~nodes.forced
        savings = np.maximum(rises * open_terms - self._costs, 0.0)  # what each open term saves by staying
        if space.most < space.size:
            room = np.arange(space.size) < space.most - nodes.forced.sum(axis=1, keepdims=True)
            savings = np.sort(savings)[:, ::-1] * room
        by_sum = rises.sum(axis=1) - savings.sum(axis=1) - slope * nodes.rebate
        by_wald = base + np.fmin(np.fmax(by_sum, slope * nodes.dropped), reach)
        self.scores: Floats = np.fmax(by_wald, weight * bounds.least_deviance(nodes.allowed) + charge)

    @property
    def prices(self) -> Floats:
        """(nodes, terms): the Wald statistic that is sure to repay each open term's penalty."""
        return self._costs / np.maximum(self._slope[:, None], 1e-6)
