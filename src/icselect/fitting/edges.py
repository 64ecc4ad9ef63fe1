"""Names for a boundary: a limiting family, a separated term, or a parameter with no finite estimate."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from icselect.arrays import Floats
from icselect.data.observations import Observations
from icselect.families.family import Family
from icselect.families.kernel import LOCATION
from icselect.fitting.likelihood import Likelihood
from icselect.fitting.solver import End
from icselect.fitting.sums import Request

if TYPE_CHECKING:
    from icselect.fitting.estimate import Point


def survey(point: Point, likelihood: Likelihood, problem: int) -> Point:
    """Add to an edge's heading the slopes that have gone so far that the solver saw no curvature in them.

    They are separated if bringing them back to zero loses likelihood, and otherwise undetermined.
    """
    layout = point.layout
    if point.end == End.MAXIMUM or not layout.roles:
        return point
    unit, slopes = np.ones(layout.size), np.zeros(layout.size, dtype=bool)
    unit[layout.slots.get(LOCATION, slice(0))] = likelihood.unit(layout.kernel)
    for name in layout.roles:
        slopes[layout.slots[name]][1:] = True
    moved = np.flatnonzero(point.free & (slopes | (point.hessian.diagonal() != 0)))
    curvatures, vectors = np.linalg.eigh((point.hessian * np.outer(unit, unit))[np.ix_(moved, moved)])
    flat = np.zeros((layout.size, np.count_nonzero(np.abs(curvatures) < 1e-7)))
    flat[moved] = vectors[:, np.abs(curvatures) < 1e-7]
    if layout.kernel.kink or np.abs(flat[slopes]).max(initial=0.0) < 0.02:
        return point
    far = flat @ np.linalg.lstsq(flat[slopes], (point.vector / unit)[slopes], rcond=0.02)[0]
    points = np.array([point.vector, point.vector - far * unit])
    here, back = likelihood.totals([Request(layout, (), points, np.full(2, problem))])[0].value
    if back > here - 1e-4:
        return point
    known = drift(point) / np.abs(point.heading).max() if point.end == End.EDGE else 0.0
    return replace(point, end=End.EDGE, heading=known + far / np.abs(far).max())


def drift(point: Point) -> Floats:
    """The direction of the edge, with the coordinates that have settled set to zero."""
    size = np.abs(point.heading)
    return np.where(size > 0.02 * size.max(initial=0.0), point.heading, 0.0)


def _terms(point: Point, rows: Observations) -> list[str]:
    moving, found = drift(point) != 0, []
    for name, role in point.layout.roles.items():
        own, suffix = moving[point.layout.slots[name]], "" if role == "location" else f" (in {role})"
        found += [
            term + suffix for term, columns in rows.designs[role].terms.items() if own[list(columns)].any()
        ]
    return found


def _parameters(point: Point) -> list[str]:
    layout, found = point.layout, []
    heading = layout.intercepts(drift(point)[None])
    for parameter in layout.family.parameters_at(layout.intercepts(point.vector[None])):
        way = sum(weight * heading[name][0] for name, weight in parameter.weights.items() if name in heading)
        if abs(way) > 0.02 * np.abs(point.heading).max():
            with np.errstate(all="ignore"):
                end = f"{parameter.link.to_parameter(way * np.inf):g}".replace("inf", "infinity")
            found.append(f"{parameter.name} -> {end}")
    return found or [
        f"{name} -> {'' if way[0] > 0 else '-'}infinity" for name, way in heading.items() if way[0]
    ]


def _shape_drifts(point: Point) -> bool:
    moving, layout = drift(point) != 0, point.layout
    return any(
        moving[slot].any() for name, slot in layout.slots.items() if name not in {*layout.roles, LOCATION}
    )


def name(point: Point, rows: Observations) -> str:
    if point.end == End.MAXIMUM:
        return point.layout.family.name
    return ", ".join(_terms(point, rows) or _parameters(point))


def describe(family: Family, point: Point, rows: Observations) -> str:
    model, phrases = point.layout.family, []
    if model is not family or point.end == End.MAXIMUM:
        # A limit from outside the catalogue is described by a noun phrase. The others are known by name.
        described = model.description.startswith(("a ", "an ")) and not model.kernel.discrete
        words = model.description if described else model.name
        phrases.append(f"its likelihood is highest as {words}")
        if not model.ground_up and rows.outcome == "severity":
            phrases.append("that limit describes the recorded losses only, not those beyond the truncation")
    terms = _terms(point, rows)
    if point.end == End.EDGE and terms and _shape_drifts(point):
        phrases.append(
            f"its likelihood keeps rising as its shape and the effect of {', '.join(terms)} run off"
        )
    elif point.end == End.EDGE and terms:
        phrases.append(f"{', '.join(terms)} separates the data, so no finite coefficient is best")
    elif point.end == End.EDGE:
        phrases.append(f"its likelihood keeps rising as {' and '.join(_parameters(point))}")
    elif point.end == End.FLAT and terms:
        phrases.append(f"the data do not determine the coefficients of {', '.join(terms)}")
    return "; ".join(phrases)
