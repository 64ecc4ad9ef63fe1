"""Names for a boundary: a limiting family, a separated term, or a parameter with no finite estimate."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from icselect.arrays import Flags, Floats, Ints
from icselect.arrowhead import Arrowhead, storage_for
from icselect.data.observations import Observations
from icselect.families.family import Family
from icselect.families.kernels.kernel import LOCATION
from icselect.fitting.estimates.point import Point
from icselect.fitting.likelihood.pointwise import pointwise
from icselect.fitting.likelihood.protocol import Likelihood
from icselect.fitting.newton.runs import End

MOVING = 0.02  # a coordinate moves along a direction if its entry is this share of the largest
_FLAT = 1e-7  # a curvature, in units
_SEPARATION_LOSS = 1e-4


def detect_separation(point: Point, likelihood: Likelihood, problem: int) -> Point:
    """Sort the slopes in which the solver saw no curvature into the separated and the undetermined.

    One is separated if bringing it back to zero loses likelihood.
    """
    layout = point.layout
    if point.end == End.MAXIMUM or not layout.roles or layout.kernel.kink:
        return point
    unit = np.ones(layout.size)
    unit[layout.slots.get(LOCATION, slice(0))] = likelihood.unit(layout.kernel)
    flat = _flat_slopes(point, unit)
    if not len(flat.pivots):
        return point
    distances = (point.vector / unit)[flat.pivots]
    losses, levels = np.empty(len(distances)), np.zeros(len(distances), dtype=bool)
    with np.errstate(all="ignore"):
        if likelihood.partitioned_rows is None and isinstance(wide := likelihood.storage(layout), Arrowhead):
            levels[len(flat.mixed) :] = np.isin(flat.pivots[len(flat.mixed) :], wide.axes)
            losses[levels] = _losses_of_levels(point, flat.pivots[levels], likelihood.sample(problem))
        if not levels.all():
            back = flat.rows(~levels) * distances[~levels, None] * unit
            points = np.vstack([point.vector, point.vector - back])
            values = likelihood.values(layout, points, np.full(len(points), problem))
            losses[~levels] = values[0] - values[1:]
    separated = ~(losses < _SEPARATION_LOSS)
    direction = np.zeros(layout.size)
    if point.end == End.EDGE:  # what the solver saw drifting, less what is sorted here
        direction = (point.direction - flat.sum(point.direction[flat.pivots])) / np.abs(point.direction).max()
    if separated.any():
        far = distances * separated
        direction += flat.sum(far) / np.max(np.abs(far) * flat.largest_entries)
    if np.abs(direction).max() < MOVING:
        every = flat.rows(slice(None))
        return replace(point, end=End.FLAT, direction=np.abs(every).sum(axis=0), undetermined=every)
    return replace(point, end=End.EDGE, direction=direction, undetermined=flat.rows(~separated))


def _losses_of_levels(point: Point, levels: Ints, rows: Observations) -> Floats:
    """What a wide factor loses with each of these coefficients at zero. No two of them share a row."""
    layout, points, weights = point.layout, np.tile(point.vector, (2, 1)), rows.row_weights
    points[1, levels] = 0.0
    before, after = pointwise(layout, points, rows)
    design = rows.designs[layout.roles[LOCATION]]
    columns, chosen = levels - layout.slots[LOCATION].start, np.zeros((1, design.width))
    chosen[0, columns] = 1.0
    entries = design.times(chosen)  # each row's, in the column of its own level
    losses = np.where(entries * weights != 0, (before - after) * weights / entries, 0.0)
    return design.transposed_times(losses)[0, columns]


@dataclass(frozen=True, eq=False)
class _FlatSlopes:
    """Slopes that can change at no cost, and for each the direction that moves it alone of them."""

    pivots: Ints
    mixed: Floats  # the directions of the first pivots, as rows; those of the rest are their own axes

    def rows(self, which: slice | Flags) -> Floats:
        places = np.arange(len(self.pivots))[which]
        rows, is_mixed = np.zeros((len(places), self.mixed.shape[1])), places < len(self.mixed)
        rows[np.arange(len(places)), self.pivots[places]] = 1.0
        rows[is_mixed] = self.mixed[places[is_mixed]]
        return rows

    def sum(self, weights: Floats) -> Floats:
        count = len(self.mixed)
        total = weights[:count] @ self.mixed
        total[self.pivots[count:]] += weights[count:]
        return total

    @property
    def largest_entries(self) -> Floats:
        return np.append(np.abs(self.mixed).max(axis=1), np.ones(len(self.pivots) - len(self.mixed)))


def _flat_slopes(point: Point, unit: Floats) -> _FlatSlopes:
    layout, slopes = point.layout, np.zeros(len(unit), dtype=bool)
    for name in layout.roles:
        slopes[layout.slots[name]][1:] = True
    moved = np.flatnonzero(point.free & (slopes | (point.hessian.diagonal() != 0)))
    hessian = point.hessian if len(moved) == len(unit) else point.hessian[np.ix_(moved, moved)]
    storage = storage_for(hessian)
    curvatures, vectors, axes = storage.conjugate_basis(storage.packed(hessian) * storage.outer(unit[moved]))
    is_flat = np.split(np.abs(curvatures) < _FLAT, [vectors.shape[1]])
    lone = moved[axes[is_flat[1]]]  # each is a flat direction by itself
    lone = lone[slopes[lone]]
    flat = np.zeros((is_flat[0].sum(), len(unit)))
    flat[:, moved] = vectors[:, is_flat[0]].T
    if not len(flat):
        return _FlatSlopes(lone, flat)
    from scipy.linalg import qr

    if len(axes):  # a unit vector over thousands of levels has no large entry
        flat[:, lone] = 0.0
        flat /= np.abs(flat).max(axis=1, keepdims=True)
    _, triangle, order = qr(flat * slopes, mode="economic", pivoting=True)
    pivots = order[: np.count_nonzero(np.abs(triangle.diagonal()) > MOVING)]
    return _FlatSlopes(np.append(pivots, lone), np.linalg.pinv(flat[:, pivots]) @ flat)


def drift(direction: Floats) -> Floats:
    """A direction, with the coordinates that have settled set to zero."""
    size = np.abs(direction)
    return np.where(size > MOVING * size.max(axis=-1, initial=0.0, keepdims=True), direction, 0.0)


def drifting_terms(point: Point, rows: Observations) -> list[str]:
    moving, found = drift(point.direction) != 0, []
    for name, role in point.layout.roles.items():
        own, suffix = moving[point.layout.slots[name]], "" if role == "location" else f" (in {role})"
        found += [
            term + suffix for term, columns in rows.designs[role].terms.items() if own[list(columns)].any()
        ]
    return list(dict.fromkeys(found))


def _parameters(point: Point) -> list[str]:
    layout, found = point.layout, []
    direction = layout.intercepts(drift(point.direction)[None])
    for parameter in layout.family.parameters_at(layout.intercepts(point.vector[None])):
        way = sum(
            weight * direction[name][0] for name, weight in parameter.weights.items() if name in direction
        )
        if abs(way) > MOVING * np.abs(point.direction).max():
            with np.errstate(all="ignore"):
                end = f"{parameter.link.to_parameter(way * np.inf):g}".replace("inf", "infinity")
            found.append(f"{parameter.name} -> {end}")
    if not found and layout.kernel.discrete and LOCATION in direction and direction[LOCATION][0] < 0:
        return ["mean -> 0"]
    return found or [
        f"{name} -> {'' if way[0] > 0 else '-'}infinity" for name, way in direction.items() if way[0]
    ]


def _shape_drifts(point: Point) -> bool:
    moving, layout = drift(point.direction) != 0, point.layout
    return any(
        moving[slot].any() for name, slot in layout.slots.items() if name not in {*layout.roles, LOCATION}
    )


def name(point: Point, rows: Observations) -> str:
    if point.end == End.MAXIMUM:
        return point.layout.family.name
    return ", ".join(drifting_terms(point, rows) or _parameters(point))


def describe(family: Family, point: Point, rows: Observations) -> str:
    model, phrases = point.layout.family, []
    if model is not family or point.end == End.MAXIMUM:
        words = model.description if model.described_as_limit else model.name
        phrases.append(f"its likelihood is highest as {words}")
        if not model.ground_up and rows.support.of_amounts:
            phrases.append("that limit describes the recorded losses only, not those beyond the truncation")
    terms = drifting_terms(point, rows)
    if point.end == End.EDGE and terms and _shape_drifts(point):
        phrases.append(
            f"its likelihood keeps rising as its shape and the effect of {', '.join(terms)} run off"
        )
    elif point.end == End.EDGE and terms:
        subject = (
            f"{', '.join(terms[:-1])} and {terms[-1]} separate" if terms[1:] else f"{terms[0]} separates"
        )
        phrases.append(f"{subject} the data, so no finite coefficient is best")
    elif point.end == End.EDGE:
        phrases.append(f"its likelihood keeps rising as {' and '.join(_parameters(point))}")
    elif point.end == End.FLAT and terms:
        phrases.append(f"the data do not determine the coefficients of {', '.join(terms)}")
    return "; ".join(phrases)
