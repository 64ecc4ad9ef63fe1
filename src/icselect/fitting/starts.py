"""Starting points: a kernel's own guess, or the fit of a model inside."""

from collections.abc import Collection, Mapping

import numpy as np

from icselect.arrays import Floats, Ints
from icselect.families.family import Submodel
from icselect.families.kernels.kernel import SHARPNESS
from icselect.fitting.graph import Node
from icselect.fitting.layout import Layout
from icselect.fitting.likelihood import Detail, Likelihood
from icselect.fitting.outcomes import INSIDE, Found
from icselect.fitting.solver import End

Points = list[tuple[Floats, Ints]]  # vectors, with the problem of each; one vector may serve them all

_BLUNT = 2.5
# A submodel this far behind the best one, per 100 observations or in all, is no place to start from.
_HOPELESS = 8.0
_CONTENDING = 3.0
_FEW_ROWS = 1000
_MOST_COLUMNS = 4


@np.errstate(all="ignore")
def guesses(likelihood: Likelihood, node: Node) -> list[Floats]:
    """The kernel's guess with no covariates, and one for each of the family's restarts. Each is (1, size)."""
    family, sketch = node.family, likelihood.sketch(node.layout.kernel)
    constant = [
        _constant(likelihood, node, {**family.kernel.start(sketch, {**restart, **family.fixed}), **restart})
        for restart in ({}, *family.restarts)
    ]
    return constant + [
        uneven for guess in constant for uneven in _uneven_spreads(likelihood, node.layout, guess)
    ]


def _uneven_spreads(likelihood: Likelihood, layout: Layout, guess: Floats) -> list[Floats]:
    """On few counts, a second maximum can give some rows a very long tail and the others none."""
    spread, starts = layout.family.spread, []
    if spread in layout.roles and layout.kernel.discrete and len(likelihood.observations) <= _FEW_ROWS:
        for place in range(layout.size)[layout.slots[spread]][1 : _MOST_COLUMNS + 1]:
            for slope in (-4.0, 4.0):
                starts.append(guess.copy())
                starts[-1][0, place] = slope
    return starts


def _constant(likelihood: Likelihood, node: Node, values: Mapping[str, float]) -> Floats:
    layout = node.layout
    vector = layout.blank[None].copy()
    for name in node.family.free:
        slot = layout.slots[name]
        design = likelihood.observations.designs[layout.roles[name]] if name in layout.roles else None
        if design is None or design.has_intercept:
            vector[0, slot.start] = values[name]
        elif design.width:  # as near to constant as the columns allow
            ones = np.ones((1, len(design)))
            vector[0, slot] = (
                values[name] * np.linalg.lstsq(design.gram(ones)[0], design.transposed_times(ones)[0])[0]
            )
    return vector


def from_inside(likelihood: Likelihood, node: Node, found: Found, floor: Floats, problems: Ints) -> Points:
    """A start from each model inside that comes near the best of them."""
    points = []
    for inner, submodel in node.inner:
        if inner in found and submodel.start is not None:
            outcome = found[inner]
            # Far along a ridge the slope is lost in rounding. The limit there gives its own start.
            sound = outcome.own.ends <= (End.FLAT if inner.layout.roles else End.MAXIMUM)
            close = outcome.value > floor - _HOPELESS * max(1.0, likelihood.n / 100)
            near = problems[(sound & close & (outcome.limit == INSIDE))[problems]]
            if len(near):
                points.append((embed(node, inner, submodel, outcome.own.points[near]), near))
    return points


def beside_kinks(
    likelihood: Likelihood, node: Node, found: Found, best: Floats, details: Collection[Detail]
) -> Points:
    """Where a kinked limit is in contention, a kink rounded over just a few rows can be a maximum too."""
    points = []
    for inner, submodel in node.inner:
        kink = inner.layout.kernel.kink
        sought = kink and ("corners" if kink == "anywhere" else "walls") in details
        if sought and inner in found and submodel.start is not None:
            outcome = found[inner]
            near = np.flatnonzero((outcome.limit == INSIDE) & (outcome.value > best - _CONTENDING))
            for depth in np.arange(np.log(likelihood.n) - 0.5, _BLUNT + 0.5, -1.5)[: 4 * (len(near) > 0)]:
                points.append((embed(node, inner, submodel, outcome.own.points[near], depth), near))
    return points


@np.errstate(all="ignore")
def embed(node: Node, inner: Node, submodel: Submodel, points: Floats, sharpness: float = _BLUNT) -> Floats:
    """The points of `node` that stand for `points` of a model inside it."""
    layout, source = node.layout, inner.layout
    start = submodel.start
    intercepts = (
        start({**source.intercepts(points), SHARPNESS: sharpness}) if callable(start) else start or {}
    )
    vectors = layout.blank[None].repeat(len(points), axis=0)
    for name in node.family.free:
        first = layout.slots[name].start
        if name in source.slots:
            shared = points[:, source.slots[name]]
            if source.roles.get(name) != layout.roles.get(name):
                shared = shared[:, :1]
            vectors[:, first : first + shared.shape[1]] = shared
        if name in intercepts:
            vectors[:, first] = intercepts[name]
    return vectors
