"""New starts for a limit, from a run of the larger model that passed it without finding a maximum."""

from collections.abc import Iterator

import numpy as np

from icselect.families.kernels.kernel import LOCATION
from icselect.fitting.multistart.optima import INSIDE
from icselect.fitting.multistart.starts import Proposal, SearchState, embed, guesses
from icselect.fitting.newton.runs import End


def with_outer_slopes(state: SearchState) -> Iterator[Proposal]:
    """The run may be nearing a kinked limit with better slopes than that limit found for itself."""
    layout, optimum = state.node.layout, state.optima[state.node]
    if LOCATION not in layout.roles or layout.kernel.kink:
        return
    adrift = np.flatnonzero((optimum.limit == INSIDE) & np.isin(optimum.own.ends, (End.EDGE, End.STALLED)))
    for inner, _ in state.submodels:
        if inner.layout.kernel.kink and len(adrift):
            guess = guesses(state.likelihood, inner)[0]
            vectors = np.broadcast_to(guess, (state.likelihood.problems, inner.layout.size))[adrift]
            vectors[:, inner.layout.slots[LOCATION]] = optimum.own.points[adrift, layout.slots[LOCATION]]
            yield Proposal(inner, vectors, adrift)


def from_outer_run(state: SearchState) -> Iterator[Proposal]:
    """The run may be nearing a higher maximum of a limit that has several, and declares the way `back`."""
    node, optimum = state.node, state.optima[state.node]
    for inner, submodel in state.submodels:
        if submodel.back is None:
            continue
        adrift = np.flatnonzero((optimum.limit == INSIDE) & (optimum.own.ends != End.MAXIMUM))
        # The limit's own run can run off too, where the way out and back gives it better coordinates.
        own = state.optima[inner].own
        stuck = np.flatnonzero(own.ends == End.EDGE)
        outer = np.vstack([optimum.own.points[adrift], embed(node, inner, submodel.start, own.points[stuck])])
        yield Proposal(inner, embed(inner, node, submodel.back, outer), np.append(adrift, stuck))
