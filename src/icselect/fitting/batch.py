"""One family fitted to a batch of problems: resamples, simulated samples or subsets of terms."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from icselect.arrays import Flags, Floats, Ints
from icselect.data.observations import Observations
from icselect.families.distributions.distribution import Distribution
from icselect.families.kernels.kernel import LOCATION
from icselect.fitting.edges import survey
from icselect.fitting.estimate import FAILURES, Estimate, Point
from icselect.fitting.graph import Node
from icselect.fitting.layout import Layout
from icselect.fitting.likelihood import Likelihood, of_samples
from icselect.fitting.outcomes import INSIDE, Found
from icselect.fitting.pointwise import pointwise
from icselect.fitting.solver import End

if TYPE_CHECKING:
    from icselect.fitting.fit import Memory

_STATUSES = np.array(["ok", "boundary", "failed"])


@dataclass(eq=False)
class Estimates:
    """`loglik` (NaN where failed), `status`, `k` and `n` have one entry for each problem."""

    node: Node
    nodes: Sequence[Node]
    found: Found
    likelihood: Likelihood
    columns: Mapping[str, Flags] | None = None  # by role
    memory: Memory | None = None

    def __post_init__(self) -> None:
        layout, outcome = self.node.layout, self.found[self.node]
        self.family = layout.family
        self.n: Ints = self.likelihood.counts
        self.k = np.full(len(self.n), layout.free_under(self.columns).sum(axis=-1))

        self._ends, inside = outcome.own.ends.copy(), outcome.limit == INSIDE
        for limit, problems in self._limits():
            self._ends[problems] = self.found[limit].own.ends[problems]
        # A flat direction spoils a family's own shapes. Among covariates, or at a limit, it harms nothing.
        unidentified = inside & (self._ends == End.FLAT)
        if unidentified.any():
            heading = np.abs(outcome.own.headings)
            for name in layout.roles:
                slopes = heading[:, layout.slots[name]][:, 1:].max(axis=1, initial=0.0)
                unidentified &= slopes <= 0.02 * heading.max(axis=1)
        failed = unidentified | (self._ends > End.FLAT) | (self.n < self.k)
        regular = (
            inside
            & (self._ends == End.MAXIMUM)
            & (not layout.kernel.kink or LOCATION not in self.family.free)
        )
        self.status = _STATUSES[np.where(failed, 2, ~regular)]
        self.loglik = np.where(
            failed, np.nan, outcome.value + self.likelihood.constant(layout.kernel.logarithmic)
        )

    def _limits(self) -> Iterator[tuple[Node, Ints]]:
        places = self.found[self.node].limit
        for place in set(places.tolist()) - {INSIDE}:
            yield self.nodes[place], np.flatnonzero(places == place)

    def __len__(self) -> int:
        return len(self.loglik)

    def __getitem__(self, problem: int) -> Estimate:
        return Estimate(
            self.family,
            self.likelihood.observations_of(problem),
            self.status[problem].item(),
            float(self.loglik[problem]),
            int(self.k[problem]),
            int(self.n[problem]),
            *self._point_or_failure(problem),
            dispersed="dispersion" in self.node.layout.roles.values(),
            memory=self.memory,
            whole=self.likelihood.whole,
        )

    def _point_or_failure(self, problem: int) -> tuple[Point | None, str | None]:
        if self.n[problem] < self.k[problem]:
            return (
                None,
                f"it has more parameters ({self.k[problem]}) than there are observations ({self.n[problem]})",
            )
        if self.status[problem] == "failed":
            return None, FAILURES[self._ends[problem]]
        place = self.found[self.node].limit[problem]
        node = self.node if place == INSIDE else self.nodes[place]
        own = self.found[node].own
        columns = self.columns and {role: mask[problem, None] for role, mask in self.columns.items()}
        free = node.layout.free_under(columns).ravel()
        parts = own.points[problem], own.hessians[problem], own.ends[problem], own.headings[problem]
        return survey(Point(node.layout, *parts, free), self.likelihood, problem), None

    def models(self) -> Iterator[tuple[Ints, Layout, Floats]]:
        """The problems that did not fail, grouped by the model that attains the supremum, with vectors."""
        inside = np.flatnonzero(self.found[self.node].limit == INSIDE)
        for node, problems in ((self.node, inside), *self._limits()):
            problems = problems[self.status[problems] != "failed"]
            if len(problems):
                yield problems, node.layout, self.found[node].own.points[problems]

    def distributions(self, rows: Observations | None = None) -> Iterator[tuple[Ints, Distribution]]:
        """The same groups, each with one distribution whose predictors are (problems, rows or 1)."""
        for problems, _, vectors in self.models():
            yield problems, self[problems[0]].distribution(rows, vectors)

    def pointwise(self, rows: Observations | None = None) -> Floats:
        """(problems, rows) log-likelihoods before weights; NaN for a problem that failed."""
        rows = self.likelihood.observations if rows is None else rows
        values = np.full((len(self), len(rows)), np.nan)
        for problems, layout, vectors in self.models():
            values[problems] = pointwise(layout, vectors, of_samples(rows, problems))
        return values
