"""Fit families to a likelihood: from scratch, or from given starts."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from icselect.arrays import Flags, Floats
from icselect.data.observations import Observations
from icselect.families.family import Family
from icselect.fitting.estimates.batch import Estimates
from icselect.fitting.estimates.estimate import Estimate
from icselect.fitting.likelihood.in_memory import InMemoryLikelihood
from icselect.fitting.likelihood.layout import Layout
from icselect.fitting.likelihood.protocol import Likelihood
from icselect.fitting.marginal.fits import fit_mixed
from icselect.fitting.marginal.identification import require_estimable
from icselect.fitting.multistart.graph import graph_of
from icselect.fitting.multistart.result import MultistartResult
from icselect.fitting.multistart.search import Multistart
from icselect.fitting.pilots import search_after_pilot


def fit(observations: Observations, families: Sequence[Family]) -> list[Estimate]:
    """The verified maximum of each family, in the order given. A failure is a value, not an exception."""
    return fit_likelihood(InMemoryLikelihood(observations), families)


def fit_likelihood(
    likelihood: Likelihood,
    families: Sequence[Family],
    forecast: Callable[[Layout], Floats | None] = lambda _: None,
    pilot_ceiling: Callable[[Layout], float | None] = lambda _: None,
) -> list[Estimate]:
    """As `fit`, for any likelihood of one problem.

    A `forecast` of a model's maximum can save passes. With a `pilot_ceiling` it can save starts too.
    """
    if (rows := likelihood.sample(0)).effects is not None:
        require_estimable(rows, families)
        return list(fit_mixed(rows, families))
    estimates: dict[Family, Estimate] = {}
    for alike in by_scale(families):
        graph = graph_of(alike, likelihood.setting, likelihood.designs)
        near = {node: start for node in graph.nodes if (start := forecast(node.layout)) is not None}
        ceilings = {node: height for node in near if (height := pilot_ceiling(node.layout)) is not None}
        result = search_after_pilot(likelihood, graph, near=near, pilot_ceilings=ceilings)
        estimates |= {root.family: Estimates(root, result, likelihood)[0] for root in graph.roots}
    return [estimates.get(family) or _unavailable(likelihood, family) for family in families]


def fit_batch(
    likelihood: Likelihood,
    families: Sequence[Family],
    columns: Mapping[str, Flags] | None = None,
    start_of: Callable[[Layout], Floats | None] = lambda _: None,
    thorough: bool = True,
) -> list[Estimates]:
    """Fit one group of `by_scale` to every problem of a likelihood, with no pilot.

    Parameters
    ----------
    columns
        By role, (problems, width): the columns of that design that each problem may use.
    start_of
        A model's warm start, as (problems or 1, size), where it has one.
    thorough
        Whether to try every start of a fresh fit, and not only where the warm one fails to settle.
    """
    graph = graph_of(families, likelihood.setting, likelihood.designs)
    warm = {node: start for node in graph.nodes if (start := start_of(node.layout)) is not None}
    optima = Multistart(likelihood, graph.nodes, columns, warm).run(graph.nodes, thorough=thorough)
    result = MultistartResult(graph, optima)
    return [Estimates(root, result, likelihood, columns) for root in graph.roots]


def by_scale(families: Sequence[Family]) -> list[list[Family]]:
    """The available families, grouped by whether they work on the log scale. The groups share no model."""
    available = [family for family in families if not family.unavailable]
    groups = ([f for f in available if f.kernel.logarithmic == logarithmic] for logarithmic in (False, True))
    return [group for group in groups if group]


def _unavailable(likelihood: Likelihood, family: Family) -> Estimate:
    k = int(Layout(family, likelihood.designs).free.sum())
    return Estimate(
        family, likelihood.sample(0), "failed", np.nan, k, int(likelihood.n), failure=family.unavailable
    )
