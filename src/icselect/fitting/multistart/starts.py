"""Starting points: a kernel's own guess, or the fit of a model inside."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Literal

import numpy as np

from icselect.arrays import Floats, Ints
from icselect.data.designs.design import Design
from icselect.families.family import Start
from icselect.families.kernels.kernel import LOCATION, SHARPNESS
from icselect.fitting.likelihood.in_memory import InMemoryLikelihood
from icselect.fitting.likelihood.protocol import Likelihood
from icselect.fitting.multistart.graph import Node
from icselect.fitting.multistart.optima import INSIDE, Optima
from icselect.fitting.newton.runs import End

Points = list[tuple[Floats, Ints]]  # vectors, with the problem of each; one vector may serve them all

# A maximum can rest on a few rows: beside a wall or a corner, or where some are made certain zeros.
Detail = Literal["walls", "corners", "zeros"]

_BLUNT = 2.5
# A submodel this far behind the best one, per 100 observations or in all, is no place to start from.
_HOPELESS = 8.0
_CONTENDING = 3.0


@np.errstate(all="ignore")
def guesses(likelihood: Likelihood, node: Node) -> list[Floats]:
    """The kernel's guess with no covariates, and one for each of the family's restarts.

    Each has one row for all the problems, or a row for each.
    """
    family, found = node.family, []
    for restart in ({}, *family.restarts):
        vectors = []
        for problem, sketch in enumerate(likelihood.sketches(family.kernel)):
            values = {**family.kernel.start(sketch, {**restart, **family.fixed}), **restart}
            vectors.append(_constant(likelihood.sample(problem).designs, node, values))
        found.append(np.concatenate(vectors))
    return found


def from_residuals(likelihood: Likelihood, node: Node, found: Optima, problems: Ints) -> Points:
    """A mixture's guesses from the residuals of the smaller mixture, with that one's slopes."""
    layout = node.layout
    smaller = next((inner for inner, _ in node.inner if inner in found), None)
    if not layout.kernel.starts_from_clusters or LOCATION not in layout.roles or smaller is None:
        return []
    slopes = np.zeros((likelihood.problems, layout.size))
    slopes[:, layout.slots[LOCATION]] = found[smaller].own.points[:, smaller.layout.slots[LOCATION]]
    slopes[:, layout.slots[LOCATION].start] = 0.0
    points = []
    for problem in problems.tolist():
        rows = likelihood.sample(problem)
        residuals = replace(rows, offset=layout.predictors(slopes[problem, None], rows)[LOCATION][0])
        vectors = np.concatenate(guesses(InMemoryLikelihood(residuals), node)) + slopes[problem]
        points.append((vectors, np.full(len(vectors), problem)))
    return points


def _constant(designs: Mapping[str, Design], node: Node, values: Mapping[str, float]) -> Floats:
    layout = node.layout
    vector = layout.blank[None].copy()
    for name in node.family.free:
        slot = layout.slots[name]
        design = designs[layout.roles[name]] if name in layout.roles else None
        if design is None or design.has_intercept:
            vector[0, slot.start] = values[name]
        elif design.width:  # as near to constant as the columns allow
            ones = np.ones((1, len(design)))
            vector[0, slot] = (
                values[name] * np.linalg.lstsq(design.gram(ones)[0], design.transposed_times(ones)[0])[0]
            )
    return vector


def from_inside(likelihood: Likelihood, node: Node, found: Optima, floor: Floats, problems: Ints) -> Points:
    """A start from each model inside that comes near the best of them."""
    points = []
    for inner, submodel in node.inner:
        if inner in found and submodel.start is not None:
            optimum = found[inner]
            # Far along a ridge the slope is lost in rounding. The limit there gives its own start.
            sound = optimum.own.ends <= (End.FLAT if inner.layout.roles else End.MAXIMUM)
            close = optimum.value > floor - _HOPELESS * max(1.0, likelihood.n / 100)
            near = problems[(sound & close & (optimum.limit == INSIDE))[problems]]
            if len(near):
                points.append((embed(node, inner, submodel.start, optimum.own.points[near]), near))
    return points


def beside_kinks(
    likelihood: Likelihood, node: Node, found: Optima, best: Floats, details: Collection[Detail]
) -> Points:
    """Where a kinked limit is in contention, a kink rounded over just a few rows can be a maximum too."""
    points = []
    for inner, submodel in node.inner:
        kink = inner.layout.kernel.kink
        sought = kink and ("corners" if kink == "anywhere" else "walls") in details
        if sought and inner in found and submodel.start is not None:
            optimum = found[inner]
            near = np.flatnonzero((optimum.limit == INSIDE) & (optimum.value > best - _CONTENDING))
            for depth in np.arange(np.log(likelihood.n) - 0.5, _BLUNT + 0.5, -1.5)[: 4 * (len(near) > 0)]:
                points.append((embed(node, inner, submodel.start, optimum.own.points[near], depth), near))
    return points


@np.errstate(all="ignore")
def embed(node: Node, inner: Node, start: Start | None, points: Floats, sharpness: float = _BLUNT) -> Floats:
    """The points of `node` that stand for `points` of a model inside it, or around it."""
    layout, source = node.layout, inner.layout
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
