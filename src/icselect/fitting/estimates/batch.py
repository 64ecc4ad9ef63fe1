"""One family fitted to a batch of problems: resamples, simulated samples or subsets of terms."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from icselect.arrays import Flags, Floats, Ints
from icselect.data.observations import Observations
from icselect.families.distributions.distribution import Distribution
from icselect.families.kernels.kernel import LOCATION
from icselect.fitting.estimates.boundaries import MOVING, detect_separation
from icselect.fitting.estimates.estimate import FAILURES, Estimate
from icselect.fitting.estimates.point import Point
from icselect.fitting.likelihood.in_memory import of_samples
from icselect.fitting.likelihood.layout import Layout
from icselect.fitting.likelihood.pointwise import pointwise
from icselect.fitting.likelihood.protocol import Likelihood
from icselect.fitting.multistart.graph import Node
from icselect.fitting.multistart.optima import INSIDE
from icselect.fitting.multistart.result import MultistartResult
from icselect.fitting.newton.runs import End

_STATUSES = np.array(["ok", "boundary", "failed"])


@dataclass(eq=False)
class Estimates:
    """`loglik` (NaN where failed), `status`, `k` and `n` have one entry for each problem."""

    node: Node
    multistart: MultistartResult
    likelihood: Likelihood
    columns: Mapping[str, Flags] | None = None  # by role
    origin: MultistartResult | None = None  # for a refit, the search that gave the warm starts

    def __post_init__(self) -> None:
        layout, optimum = self.node.layout, self.multistart.optima[self.node]
        self.family = layout.family
        self.n: Ints = self.likelihood.counts
        self.k = np.full(len(self.n), layout.free_under(self.columns).sum(axis=-1))

        self._ends, inside = optimum.own.ends.copy(), optimum.limit == INSIDE
        for limit, problems in self._limits():
            self._ends[problems] = self.multistart.optima[limit].own.ends[problems]
        # A flat direction spoils a family's own shapes. Among covariates, or at a limit, it harms nothing.
        unidentified = inside & (self._ends == End.FLAT)
        if unidentified.any():
            direction = np.abs(optimum.own.directions)
            for name in layout.roles:
                slopes = direction[:, layout.slots[name]][:, 1:].max(axis=1, initial=0.0)
                unidentified &= slopes <= MOVING * direction.max(axis=1)
        self._degenerate = np.zeros(len(inside), dtype=bool)
        if (edge := self.family.degeneracy) is not None and edge.predictor in self.family.free:
            self._degenerate = inside & (
                layout.intercepts(optimum.own.points)[edge.predictor] < edge.threshold
            )
        failed = unidentified | self._degenerate | (self._ends > End.FLAT) | (self.n < self.k)
        regular = (
            inside
            & (self._ends == End.MAXIMUM)
            & (not layout.kernel.kink or LOCATION not in self.family.free)
        )
        self.status = _STATUSES[np.where(failed, 2, ~regular)]
        self.loglik = np.where(
            failed, np.nan, optimum.value + self.likelihood.constant(layout.kernel.logarithmic)
        )

    def _limits(self) -> Iterator[tuple[Node, Ints]]:
        places = self.multistart.optima[self.node].limit
        for place in set(places.tolist()) - {INSIDE}:
            yield self.multistart.graph.nodes[place], np.flatnonzero(places == place)

    def __len__(self) -> int:
        return len(self.loglik)

    def __getitem__(self, problem: int) -> Estimate:
        return self.estimate(problem, self.origin or self.multistart)

    def estimate(self, problem: int, warm_starts: MultistartResult) -> Estimate:
        return Estimate(
            self.family,
            self.likelihood.sample(problem),
            self.status[problem].item(),
            float(self.loglik[problem]),
            int(self.k[problem]),
            int(self.n[problem]),
            *self._point_or_failure(problem),
            dispersed="dispersion" in self.node.layout.roles.values(),
            multistart=warm_starts,
            partitioned_rows=self.likelihood.partitioned_rows,
        )

    def _point_or_failure(self, problem: int) -> tuple[Point | None, str | None]:
        if self.n[problem] < self.k[problem]:
            return (
                None,
                f"it has more parameters ({self.k[problem]}) than there are observations ({self.n[problem]})",
            )
        if self.family.degeneracy is not None and self._degenerate[problem]:
            return None, self.family.degeneracy.reason
        if self.status[problem] == "failed":
            return None, FAILURES[self._ends[problem]]
        node = self.multistart.attaining(self.node, problem)
        own = self.multistart.optima[node].own
        columns = self.columns and {role: mask[problem, None] for role, mask in self.columns.items()}
        free = node.layout.free_under(columns).ravel()
        parts = own.points[problem], own.hessians[problem], own.ends[problem], own.directions[problem]
        return detect_separation(Point(node.layout, *parts, free), self.likelihood, problem), None

    def models(self) -> Iterator[tuple[Ints, Layout, Floats]]:
        """The problems that did not fail, grouped by the model that attains the supremum, with vectors."""
        inside = np.flatnonzero(self.multistart.optima[self.node].limit == INSIDE)
        for node, problems in ((self.node, inside), *self._limits()):
            problems = problems[self.status[problems] != "failed"]
            if len(problems):
                yield problems, node.layout, self.multistart.optima[node].own.points[problems]

    def distributions(self, rows: Observations | None = None) -> Iterator[tuple[Ints, Distribution]]:
        """The same groups, each with one distribution whose predictors are (problems, rows or 1)."""
        for problems, _, vectors in self.models():
            yield problems, self[problems[0]].distribution(rows, vectors)

    def pointwise(self, rows: Observations) -> Floats:
        """(problems, rows) log-likelihoods before weights; NaN for a problem that failed."""
        values = np.full((len(self), len(rows)), np.nan)
        for problems, layout, vectors in self.models():
            values[problems] = pointwise(layout, vectors, of_samples(rows, problems))
        return values
