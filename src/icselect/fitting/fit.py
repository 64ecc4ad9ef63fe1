"""Fit families to observations, and fit them again to resamples or simulated samples."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from icselect.arrays import Floats
from icselect.data.observations import Observations
from icselect.families.family import Family
from icselect.fitting.approach import approach
from icselect.fitting.batch import Estimates
from icselect.fitting.estimate import Estimate
from icselect.fitting.graph import Graph, Node, graph_of
from icselect.fitting.likelihood import Detail, Likelihood, of_samples
from icselect.fitting.outcomes import INSIDE, Found, contenders
from icselect.fitting.search import EVERY_DETAIL, Search
from icselect.fitting.solver import End

# Resampling moves a difference in log-likelihood of 40 by about 9, so such a limit stays behind.
_RESAMPLING_MARGIN = 40.0
_PILOT_SAMPLES = 4
_FAR_BEHIND = np.array([-1e300])


@dataclass(frozen=True, eq=False)
class Memory:
    """What a search found for every model of its graph, on all the rows or else in rehearsal."""

    graph: Graph
    exact: Found
    rehearsed: Found

    @property
    def points(self) -> dict[Node, Floats]:
        found = self.rehearsed | self.exact
        return {
            node: outcome.own.points for node, outcome in found.items() if np.isfinite(outcome.own.values[0])
        }


def fit(observations: Observations, families: Sequence[Family]) -> list[Estimate]:
    """The verified maximum of each family, in the order given. A failure is a value, not an exception."""
    return fit_likelihood(Likelihood(observations), families)


def fit_likelihood(likelihood: Likelihood, families: Sequence[Family]) -> list[Estimate]:
    estimates: dict[Family, Estimate] = {}
    for logarithmic in (False, True):  # the two scales share no model, and no summary
        alike = [f for f in families if f.kernel.logarithmic == logarithmic and not f.unavailable]
        if alike:
            estimates.update(zip(alike, _fit_alike(likelihood, alike), strict=True))
    return [estimates.get(family) or _unavailable(likelihood, family) for family in families]


def _unavailable(likelihood: Likelihood, family: Family) -> Estimate:
    rows = likelihood.observations
    k = int(Graph([family], likelihood.setting, rows.designs).roots[0].layout.free.sum())
    return Estimate(family, rows, "failed", np.nan, k, int(likelihood.n), failure=family.unavailable)


def _fit_alike(likelihood: Likelihood, families: Sequence[Family]) -> list[Estimate]:
    graph = graph_of(families, likelihood.setting, likelihood.observations.designs)
    memory = _search(likelihood, graph)
    return [Estimates(root, graph.nodes, memory.exact, likelihood, memory=memory)[0] for root in graph.roots]


def _search(
    likelihood: Likelihood, graph: Graph, rehearse: bool = True, details: frozenset[Detail] = EVERY_DETAIL
) -> Memory:
    kernel = graph.roots[0].layout.kernel
    rehearsal = likelihood.rehearsal(kernel.logarithmic, kernel.discrete) if rehearse else None
    if rehearsal is None:
        return Memory(graph, Search(likelihood, graph.nodes, details=details).run(graph.nodes), {})
    stage = _search(rehearsal.likelihood, graph, rehearsal.staged, details & rehearsal.details)
    # A model that an earlier stage left behind is still known, since a simulated sample may need it.
    rehearsed = {node: replace(old, value=_FAR_BEHIND) for node, old in stage.rehearsed.items()} | stage.exact
    wanted = contenders(graph.roots, rehearsed, rehearsal.margin)
    warm = Memory(graph, {}, rehearsed).points
    interior = _interior(wanted, rehearsed)
    for node in interior if rehearsal.staged and likelihood.whole is None else ():
        share = rehearsal.likelihood.n / likelihood.n
        warm[node] = approach(likelihood, node.layout, warm[node], rehearsed[node].own.hessians, share)
    search = Search(likelihood, graph.nodes, warm=warm, details=details - rehearsal.details)
    found = search.run(wanted, interior, False, rehearsed if rehearsal.summary else None)
    # Between its nodes a summary can flatter a sharp corner, and so hide the limits that matter.
    misled = [
        root
        for root in graph.roots
        if (rehearsal.summary and found[root].value[0] < rehearsed[root].value[0] - rehearsal.margin / 2)
        or (found[root].limit[0] == INSIDE and found[root].own.ends[0] in (End.BEHIND, End.STALLED))
    ]
    if misled:
        bars = {root: found[root].value[0] for root in misled if rehearsal.summary}
        again = contenders(misled, rehearsed, rehearsal.margin, bars) if bars else graph.within(misled)
        found = search.run(list(dict.fromkeys([*wanted, *again])), thorough=False)
    return Memory(graph, found, rehearsed)


def _interior(nodes: Sequence[Node], found: Found) -> list[Node]:
    """Those that had a regular maximum, and so will most likely have one close by, with no kink about."""
    return [
        node
        for node in nodes
        if node in found
        and found[node].limit[0] == INSIDE
        and found[node].own.ends[0] == End.MAXIMUM
        and not any(each.layout.kernel.kink for each in (node, *dict(node.inner)) if each in nodes)
    ]


def refit(
    estimates: Sequence[Estimate],
    *,
    weights: Floats | None = None,
    samples: Observations | None = None,
    thorough: bool = False,
) -> list[Estimates]:
    """Fit the same families to a batch of like problems, from warm starts, with limits handled as in `fit`.

    Parameters
    ----------
    estimates
        From one call of `fit`, and of families that were available there.
    weights
        (problems, rows), in place of the rows' own weights. Zero leaves a row out.
    samples
        Observations under the same encoding, whose `y`, `upper` and `log_jacobian` may be (problems, rows).
    thorough
        Whether to try every start of a fresh fit, and not only where the warm one fails to settle.

    Memory grows as problems × (rows + 10 × coefficients²), so callers cut a long job into such batches.
    """
    rows = estimates[0].observations if samples is None else samples
    count = max(len(array) for array in (weights, np.atleast_2d(rows.y)) if array is not None)
    pilot = None
    if samples is not None:
        first = np.arange(min(count, _PILOT_SAMPLES))
        pilot = Likelihood(of_samples(rows, first), None if weights is None else weights[first], len(first))
    return refit_likelihood(estimates, Likelihood(rows, weights, count), thorough, pilot)


def refit_likelihood(
    estimates: Sequence[Estimate],
    likelihood: Likelihood,
    thorough: bool = False,
    pilot: Likelihood | None = None,
) -> list[Estimates]:
    """As `refit`. A limit that trailed its family by far is not fitted again.

    New samples may favour other limits than the data did, so a few of them, the `pilot`, decide that.
    """
    results: dict[Estimate, Estimates] = {}
    for memory in dict.fromkeys(estimate.memory for estimate in estimates):
        if memory is None:
            raise ValueError("a family that was unavailable cannot be fitted again")
        own = [estimate for estimate in estimates if estimate.memory is memory]
        graph = memory.graph
        by_family = {root.family: root for root in graph.roots}
        roots = [by_family[estimate.family] for estimate in own]
        known = memory.rehearsed or memory.exact
        wanted = contenders(roots, known, _RESAMPLING_MARGIN)
        if pilot is not None and not thorough:
            every = contenders(roots, known, np.inf)
            worthwhile = len(wanted) < len(every) and likelihood.problems >= 5 * pilot.problems
            wanted = _contending_in(pilot, memory, roots, every) if worthwhile else every
        search = Search(likelihood, graph.nodes, warm=memory.points)
        found = search.run(graph.within(roots) if thorough else wanted, thorough=thorough)
        for estimate, root in zip(own, roots, strict=True):
            results[estimate] = Estimates(root, graph.nodes, found, likelihood, memory=memory)
    return [results[estimate] for estimate in estimates]


def _contending_in(pilot: Likelihood, memory: Memory, roots: Sequence[Node], nodes: list[Node]) -> list[Node]:
    """Those of `nodes` that are in contention on any of its samples."""
    found = Search(pilot, memory.graph.nodes, warm=memory.points).run(nodes, thorough=False)
    if not np.isfinite([outcome.value for outcome in found.values()]).all():
        return nodes
    kept = set()
    for sample in range(pilot.problems):
        own = {node: replace(outcome, value=outcome.value[sample:]) for node, outcome in found.items()}
        kept.update(contenders(roots, own, _RESAMPLING_MARGIN))
    return [node for node in nodes if node in kept]
