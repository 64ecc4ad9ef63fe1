"""Search a cheap pilot likelihood first, and then fit only the models in contention to all the rows."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from icselect.arrays import Floats
from icselect.fitting.likelihood.layout import Layout
from icselect.fitting.likelihood.partitioned import PartitionedLikelihood
from icselect.fitting.likelihood.protocol import Likelihood
from icselect.fitting.likelihood.sums import SumsRequest
from icselect.fitting.multistart.graph import Graph, Node
from icselect.fitting.multistart.optima import INSIDE, Optima, contenders
from icselect.fitting.multistart.result import MultistartResult
from icselect.fitting.multistart.search import Multistart
from icselect.fitting.multistart.start_sets import tolerances_for
from icselect.fitting.newton.runs import End
from icselect.fitting.newton.step import Quadratic
from icselect.threads import single_threaded_blas

_RULED_OUT = np.array([-1e300])  # the value of a model that an earlier pilot left behind
_LEAST_COLUMNS = 12  # with fewer, a Hessian costs little more than a gradient
_MOST_PASSES = 4
# The share of the decrement that a step leaves: as a rule, and where the Hessian misleads.
_USUAL, _SLOW = 0.003, 0.05
# From the maximum of m rows, a Newton step on all n leaves a decrement in proportion to n / m². As a rule,
# m = √(n × this) brings that within the solver's last step.
_STAGE_ROWS = 1e6
_PILOT_GAIN = 2.0  # the most for each coefficient that a subsample gains by chance; a half is usual
_SAMPLING_NOISE = 10  # the most decrement for each coefficient that chance explains, on the sample's scale


def search_after_pilot(
    likelihood: Likelihood,
    graph: Graph,
    use_pilot: bool = True,
    is_pilot: bool = False,
    near: Mapping[Node, Floats] | None = None,
    pilot_ceilings: Mapping[Node, float] | None = None,
) -> MultistartResult:
    """The search of a likelihood of one problem, from its pilot's maxima if it has a pilot.

    `near` holds forecasts of maxima, made from all the rows. The pilot still decides which maximum is sought.
    `pilot_ceilings` are the maxima, on the same pilot, of these models with more terms.
    """
    pilot = likelihood.pilot(graph.roots[0].layout.kernel) if use_pilot else None
    if pilot is None:
        return MultistartResult(graph, Multistart(likelihood, graph.nodes, pilot=is_pilot).run(graph.nodes))
    if near and pilot_ceilings and not pilot.staged:
        earlier = _search_unless_settled(pilot.likelihood, graph, near, pilot_ceilings)
    else:
        earlier = search_after_pilot(pilot.likelihood, graph, pilot.staged, is_pilot=True)
    # A model that the pilot's own pilot ruled out is still known, since a simulated sample may need it.
    ruled_out = {node: replace(old, value=_RULED_OUT) for node, old in earlier.pilot_optima.items()}
    piloted = ruled_out | earlier.optima
    wanted, warm = (
        contenders(graph.roots, piloted, pilot.margin),
        MultistartResult(graph, piloted).warm_starts,
    )
    interior = _interior(wanted, piloted)
    closer = {
        node: start
        for node, start in (near or {}).items()
        if node in interior and _is_borne_out(pilot.likelihood, node, start, piloted[node].value[0])
    }
    if pilot.staged and likelihood.partitioned_rows is None:
        share = pilot.likelihood.n / likelihood.n
        for node in set(interior).difference(closer):
            warm[node] = _chord_steps(likelihood, node.layout, warm[node], piloted[node].own.hessians, share)
    elif likelihood.partitioned_rows is not None and interior:
        warm |= _step_on_some_partitions(likelihood, pilot.likelihood.n, interior, warm, piloted)
    search = Multistart(likelihood, graph.nodes, warm=warm | closer, pilot=is_pilot)
    binned = piloted if pilot.binned else None
    optima = search.run(
        wanted, interior, thorough=False, binned=binned, at_limits=_at_limits(wanted, piloted)
    )
    # Bins can flatter a sharp cusp that lies between them, and so hide the limits that matter.
    misled = [
        root
        for root in graph.roots
        if (pilot.binned and optima[root].value[0] < piloted[root].value[0] - pilot.margin / 2)
        or (optima[root].limit[0] == INSIDE and optima[root].own.ends[0] in (End.BEHIND, End.STALLED))
    ]
    if misled:
        suprema = {root: optima[root].value[0] for root in misled}
        again = contenders(misled, piloted, pilot.margin, suprema) if pilot.binned else graph.within(misled)
        optima = search.run(list(dict.fromkeys([*wanted, *again])), thorough=False)
    return MultistartResult(graph, optima, piloted)


def _search_unless_settled(
    pilot: Likelihood, graph: Graph, near: Mapping[Node, Floats], ceilings: Mapping[Node, float]
) -> MultistartResult:
    """No start can overrule a forecast that even its ceiling bears out, so that forecast is the only one."""
    sure = {
        node: start
        for node, start in near.items()
        if node in ceilings and _is_borne_out(pilot, node, start, ceilings[node])
    }
    search = Multistart(pilot, graph.nodes, warm=sure, pilot=True)
    return MultistartResult(graph, search.run(graph.nodes, first=list(sure)))


@np.errstate(all="ignore")
def _is_borne_out(pilot: Likelihood, node: Node, start: Floats, maximum: float) -> bool:
    """Whether the pilot's `maximum` is no higher above `start` than chance explains."""
    value = pilot.values(node.layout, start, np.zeros(1, dtype=np.intp))
    return bool(maximum - value[0] < _PILOT_GAIN * node.layout.size)


def _at_limits(nodes: Sequence[Node], found: Optima) -> list[Node]:
    """The count models whose best run was on its way to a limit."""
    return [
        node
        for node in nodes
        if node.layout.kernel.discrete
        and node in found
        and found[node].limit[0] != INSIDE
        and found[node].own.ends[0] != End.MAXIMUM
    ]


def _interior(nodes: Sequence[Node], found: Optima) -> list[Node]:
    """The models that had a regular maximum and no kink about, and so will most likely have one close by."""
    return [
        node
        for node in nodes
        if node in found
        and found[node].limit[0] == INSIDE
        and found[node].own.ends[0] == End.MAXIMUM
        and not any(each.layout.kernel.kink for each in (node, *dict(node.inner)) if each in nodes)
    ]


@np.errstate(all="ignore")
def _step_on_some_partitions(
    likelihood: Likelihood,
    sampled: float,
    nodes: Sequence[Node],
    warm: Mapping[Node, Floats],
    piloted: Optima,
) -> dict[Node, Floats]:
    """Better starts than those from `sampled` observations, which usually save a pass over all the rows.

    The step is Newton's on the sample and some partitions together. In a sorted table those are not typical,
    which shows as a step too long for chance, and it is not taken.
    """
    rows = likelihood.partitioned_rows
    assert rows is not None
    whole = sum(rows.lengths.values())
    some = rows.some_partitions(min((_STAGE_ROWS / whole) ** 0.5, 1))
    if sum(some.lengths.values()) > whole / 2:
        return {}
    only, tolerances, starts = np.zeros(1, dtype=np.intp), tolerances_for(likelihood), {}
    requests = [SumsRequest(node.layout, node.layout.family.free, warm[node], only) for node in nodes]
    found = PartitionedLikelihood(likelihood.sample(0), some).totals(requests)
    for node, sums in zip(nodes, found, strict=True):
        free = node.layout.free[None]
        hessian = (sums.hessian + piloted[node].own.hessians) * np.outer(free, free)
        if not (np.isfinite(hessian).all() and np.isfinite(sums.gradient).all()):
            continue
        model = Quadratic(sums.gradient * free, hessian, free, tolerances)
        by_chance = model.decrement[0] * sampled / some.n < _SAMPLING_NOISE * node.layout.size
        if by_chance and model.least_curvature[0] > 0:
            starts[node] = warm[node] + model.newton
    return starts


@single_threaded_blas()
@np.errstate(all="ignore")
def _chord_steps(
    likelihood: Likelihood, layout: Layout, point: Floats, hessian: Floats, share: float
) -> Floats:
    """A better start than `point`, (1, size), where `hessian` is that of this `share` of the observations.

    This is the chord method: Newton's, with a fixed Hessian. With many columns most of a pass goes on the
    Hessian, and the pilot's is good enough to steer by. The solver is then usually left with one full pass.
    """
    designs = likelihood.designs
    if sum(len(designs[role].dense_columns) for role in layout.roles.values()) < _LEAST_COLUMNS:
        return point
    free, only, tolerances = layout.free[None], np.zeros(1, dtype=np.intp), tolerances_for(likelihood)
    hessian = hessian * np.outer(free, free) / share
    # Sampling alone leaves a decrement of about one for each coefficient, on the subsample's scale.
    before, last, height = point, _SAMPLING_NOISE * layout.size / share / _SLOW, -np.inf
    for passes in range(_MOST_PASSES):
        (sums,) = likelihood.totals([SumsRequest(layout, layout.family.free, point, only, order=1)])
        if not sums.value[0] > height:
            return before
        model = Quadratic(sums.gradient * free, hessian, free, tolerances)
        decrement = model.decrement[0]
        if not decrement < _SLOW * last:
            break
        before, point = point, point + model.newton
        # Slow progress means rows of high leverage, whose curvature the solver's last step would change.
        rate = decrement / last
        if passes and rate * decrement * max(rate / _USUAL, 1) ** 1.5 < tolerances.last_step:
            break
        last, height = decrement, sums.value[0]
    return point
