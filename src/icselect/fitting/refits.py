"""Fit the same families again, to resamples or simulated samples, from warm starts."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from icselect.arrays import Floats
from icselect.data.observations import Observations
from icselect.fitting.estimates.batch import Estimates
from icselect.fitting.estimates.estimate import Estimate
from icselect.fitting.likelihood.in_memory import InMemoryLikelihood, of_samples
from icselect.fitting.likelihood.protocol import Likelihood
from icselect.fitting.marginal.refits import refit_mixed
from icselect.fitting.multistart.graph import Node
from icselect.fitting.multistart.optima import contenders
from icselect.fitting.multistart.result import MultistartResult
from icselect.fitting.multistart.search import Multistart

# Resampling moves a difference in log-likelihood of 40 by about 9, so such a limit stays behind.
_RESAMPLING_MARGIN = 40.0
_PILOT_SAMPLES = 4


def refit(
    estimates: Sequence[Estimate],
    *,
    weights: Floats | None = None,
    samples: Observations | None = None,
    thorough: bool = False,
    copies: bool = False,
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
    copies
        Whether the weights draw whole clusters. With random effects, each copy then has effects of its own.

    Memory grows as problems × (rows + 10 × coefficients²), so callers cut a long job into such batches.
    """
    rows = estimates[0].observations if samples is None else samples
    count = max(len(array) for array in (weights, np.atleast_2d(rows.y)) if array is not None)
    if rows.effects is not None:
        return refit_mixed(estimates, rows, weights, count, copies)
    pilot = None
    if samples is not None:
        first = np.arange(min(count, _PILOT_SAMPLES))
        pilot = InMemoryLikelihood(
            of_samples(rows, first), None if weights is None else weights[first], len(first)
        )
    return refit_likelihood(estimates, InMemoryLikelihood(rows, weights, count), thorough, pilot)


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
    for multistart in dict.fromkeys(estimate.multistart for estimate in estimates):
        if multistart is None:
            raise ValueError("a family that was unavailable cannot be fitted again")
        own = [estimate for estimate in estimates if estimate.multistart is multistart]
        graph = multistart.graph
        by_family = {root.family: root for root in graph.roots}
        roots = [by_family[estimate.family] for estimate in own]
        known = multistart.pilot_optima or multistart.optima
        wanted = contenders(roots, known, _RESAMPLING_MARGIN)
        if pilot is not None and not thorough:
            every = contenders(roots, known, np.inf)
            worthwhile = len(wanted) < len(every) and likelihood.problems >= 5 * pilot.problems
            wanted = _contending_in(pilot, multistart, roots, every) if worthwhile else every
        search = Multistart(likelihood, graph.nodes, warm=multistart.warm_starts)
        found = search.run(graph.within(roots) if thorough else wanted, thorough=thorough)
        for estimate, root in zip(own, roots, strict=True):
            results[estimate] = Estimates(root, MultistartResult(graph, found), likelihood, origin=multistart)
    return [results[estimate] for estimate in estimates]


def _contending_in(
    pilot: Likelihood, multistart: MultistartResult, roots: Sequence[Node], nodes: list[Node]
) -> list[Node]:
    """Those of `nodes` that are in contention on any of its samples."""
    found = Multistart(pilot, multistart.graph.nodes, warm=multistart.warm_starts).run(nodes, thorough=False)
    if not np.isfinite([optimum.value for optimum in found.values()]).all():
        return nodes
    kept = set()
    for sample in range(pilot.problems):
        own = {node: replace(optimum, value=optimum.value[sample:]) for node, optimum in found.items()}
        kept.update(contenders(roots, own, _RESAMPLING_MARGIN))
    return [node for node in nodes if node in kept]
