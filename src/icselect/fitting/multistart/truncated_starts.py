"""Further starts for truncated regressions, whose maxima can rest on a few rows.

As a row's location leaves its window, its likelihood tends to that of a power law, and not to zero. So steep
slopes can leave most rows on that plateau and fit the rest closely, and each choice of rows is a maximum.
"""

from collections.abc import Iterator

import numpy as np

from icselect.arrays import Floats
from icselect.families.kernels.kernel import LOCATION
from icselect.fitting.likelihood.in_memory import InMemoryLikelihood
from icselect.fitting.likelihood.protocol import Likelihood
from icselect.fitting.multistart.graph import Node
from icselect.fitting.multistart.optima import INSIDE
from icselect.fitting.multistart.starts import Proposal, SearchState, guesses, normal_draws, with_slopes_of

_FEW_ROWS = 1024
_WEAK_GAIN = 30.0  # over the plateau: a few rows cannot rival more
_FAR = 12.0  # standard deviations of the response from its middle to the plateau
_SIZES = np.geomspace(1.0, 30.0, 32)  # of each start's coefficients, in those standard deviations


def has_plateau(likelihood: Likelihood, node: Node) -> bool:
    """Whether the model is a truncated regression on so few rows that some of them could decide the fit."""
    setting, layout = likelihood.setting, node.layout
    return (
        (setting.truncated_below or setting.truncated_above)
        and LOCATION in layout.roles
        and not layout.kernel.discrete
        and likelihood.partitioned_rows is None
        and len(likelihood.sample(0)) <= _FEW_ROWS
    )


def steep_slopes(state: SearchState) -> Iterator[Proposal]:
    """Seeded random coefficients, beside the shapes of the best run and those of the kernel's guess."""
    node, layout = state.node, state.node.layout
    if not has_plateau(state.likelihood, node):
        return
    slot = layout.slots[LOCATION]
    for problem in state.problems.tolist():
        own = InMemoryLikelihood(state.likelihood.sample(problem))
        guess, sd = guesses(own, node)[0][0], own.sketches(layout.kernel)[0].sd
        centres = np.array([guess, state.runs[node].points[problem]])
        centres[:, slot] = guess[slot]
        if state.best[problem] - _plateau(state, problem, centres, sd) < _WEAK_GAIN:
            vectors = np.resize(centres, (len(_SIZES), layout.size))
            moved = slot.start + np.flatnonzero(state.free(problem)[slot])
            vectors[:, moved] += normal_draws(len(_SIZES), len(moved)) * (sd * _SIZES[:, None])
            yield Proposal(node, vectors, np.full(len(vectors), problem))


def _plateau(state: SearchState, problem: int, centres: Floats, sd: float) -> float:
    """The highest value of a power law inside the model, or of `centres` moved far from every row."""
    layout, far = state.node.layout, centres.repeat(2, axis=0)
    far[:, layout.slots[LOCATION].start] += np.resize([-_FAR * sd, _FAR * sd], len(far))
    values = state.likelihood.values(layout, far, np.full(len(far), problem))
    laws = [state.optima[own].value[problem] for own in _power_laws(state.node) if own in state.optima]
    return float(np.fmax.reduce([*values, *laws]))


def _power_laws(node: Node) -> Iterator[Node]:
    """The limits in which the location has left every window."""
    for inner, _ in node.inner:
        if LOCATION in inner.layout.roles:
            yield from _power_laws(inner)
        else:
            yield inner


def with_inner_slopes(state: SearchState) -> Iterator[Proposal]:
    """A model with an endpoint that lost to its limit may rest on other rows than the limit does."""
    node = state.node
    if not (node.layout.kernel.kink and has_plateau(state.likelihood, node)):
        return
    beaten = np.flatnonzero(state.optima[node].limit != INSIDE)
    for inner, _ in state.submodels:
        if inner.layout.kernel.kink == node.layout.kernel.kink != "anywhere" and len(beaten):
            yield with_slopes_of(state, inner, node, beaten)
