"""Parameters and coefficients as users know them, with Wald standard errors and 95% intervals."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
from scipy.special import chdtri, ndtri, stdtrit

from icselect.arrays import Flags, Floats
from icselect.arrowhead import storage_for
from icselect.data.observations import Observations
from icselect.families.kernels.kernel import ZERO
from icselect.families.parameters import IDENTITY, Link
from icselect.fitting.estimates.boundaries import MOVING, drift
from icselect.fitting.estimates.point import Point
from icselect.fitting.newton.runs import End

Z_95 = 1.959963984540054
DfOf = Callable[[Floats], Floats]  # the degrees of freedom of some combinations of the coefficients
_NO_CURVATURE = 1e-13  # on a unit diagonal
_WORTH_SPARSE = 500  # coefficients, of which each combination then involves few


@dataclass(frozen=True)
class Coefficient:
    name: str
    role: str  # "parameter", or the design of a coefficient: "location", "dispersion" or "zero"
    value: float  # infinite where the supremum is only approached, NaN where the data leave it open
    se: float  # NaN where there is none
    low: float
    high: float
    fixed: bool = False
    meaning: str | None = None  # equal for coefficients that may be averaged; None where it is unknown
    df: float = math.inf  # of its interval and its test


def critical_value(df: float, level: float = 0.95) -> float:
    """The standard errors on each side of an interval: Student's t, or with infinite `df` the normal."""
    upper = (1 + level) / 2
    return float(ndtri(upper) if df == math.inf else stdtrit(df, upper))


def normal_spread(spread: Coefficient, n: int, df: float) -> Coefficient:
    """With the exact interval for σ in a normal regression, where nσ̂²/σ² is χ² on n − p."""
    low, high = (spread.value * np.sqrt(n / chdtri(df, [0.025, 0.975]))).tolist()
    return replace(spread, low=low, high=high)


def invert(information: Floats) -> Floats:
    """The inverse, over the directions that have any curvature."""
    diagonal = np.abs(information.diagonal())
    scale = np.where(diagonal > 0, np.maximum(diagonal, 1e-200) ** -0.5, 0.0)
    storage = storage_for(information)
    curvatures, vectors, axes = storage.conjugate_basis(storage.packed(information) * storage.outer(scale))
    variances = np.divide(1, curvatures, out=np.zeros_like(curvatures), where=curvatures > _NO_CURVATURE)
    vectors = vectors * scale[:, None]
    inverse = (vectors * variances[: vectors.shape[1]]) @ vectors.T
    inverse[axes, axes] += variances[vectors.shape[1] :] * scale[axes] ** 2
    return inverse


def whitening(covariance: Floats) -> Floats:
    """As columns, combinations that are uncorrelated and have unit variance."""
    precisions, axes = np.linalg.eigh(invert(covariance))
    return axes * np.sqrt(np.maximum(precisions, 0))


def parameters(
    point: Point, covariance: Floats, df_of: DfOf, rows: Observations, role: str = "parameter"
) -> list[Coefficient]:
    """One that mixes predictors with and without covariates is given where every covariate is zero."""
    layout, found = point.layout, []
    for parameter in layout.family.parameters_at(layout.intercepts(point.vector[None])):
        if parameter.role != role or all(name in layout.roles for name in parameter.weights):
            continue
        combination = np.zeros((1, layout.size))
        for name, weight in parameter.weights.items():
            if name not in layout.roles:
                combination[0, layout.slots[name]] = weight
            elif "Intercept" in (design := rows.designs[layout.roles[name]]).names:
                combination[0, layout.slots[name]] = weight * design.to_user[design.names.index("Intercept")]
        found += _rows((parameter.name,), role, combination, parameter.link, point, covariance, df_of)
        if parameter.integer:
            found[-1] = Coefficient(**{**vars(found[-1]), "value": float(np.round(found[-1].value))})
    return found


def coefficients(point: Point, covariance: Floats, df_of: DfOf, rows: Observations) -> list[Coefficient]:
    found = [
        row
        for names, role, own in coefficient_combinations(point, rows)
        for row in _rows(names, role, own, IDENTITY, point, covariance, df_of)
    ]
    return found + parameters(point, covariance, df_of, rows, "location")


def coefficient_combinations(
    point: Point, rows: Observations
) -> Iterator[tuple[tuple[str, ...], str, Floats]]:
    """For each predictor: its coefficients' names, their role, and each as a combination of the solver's."""
    layout, prefixes = point.layout, point.layout.kernel.locations
    for name, slot in layout.slots.items():
        if name in layout.roles:
            role, design = layout.roles[name], rows.designs[layout.roles[name]]
            names, to_user = design.names, design.to_user
        elif name in (*prefixes, ZERO) and name in layout.family.free:
            role, names, to_user = "zero" if name == ZERO else "location", ("Intercept",), np.ones((1, 1))
        else:
            continue
        shown = np.asarray(to_user.any(axis=1, where=point.free[slot]))  # a term search leaves some out
        shown |= name not in layout.roles
        if role == "location" and layout.family.absorbs_intercept:
            shown &= np.array([own != "Intercept" for own in names], dtype=bool)
        prefix = prefixes[name] if role == "location" else ""
        names = tuple(prefix + own for own in compress(names, shown))
        combinations = to_user if shown.all() else to_user[shown]
        if combinations.shape[1] < layout.size:
            combinations = np.pad(combinations, [(0, 0), (slot.start, layout.size - slot.stop)])
        yield names, role, combinations


@np.errstate(all="ignore")
def _rows(
    names: tuple[str, ...],
    role: str,
    combinations: Floats,
    link: Link,
    point: Point,
    covariance: Floats,
    df_of: DfOf,
) -> list[Coefficient]:
    """`link` of each combination of the coefficients. Intervals are symmetric before the link."""
    matrix = _compact(combinations)
    eta, sizes = matrix @ point.vector, abs(matrix)
    se = np.sqrt(np.maximum(np.vecdot(matrix @ covariance, combinations), 0.0))
    fixed = sizes @ point.free == 0
    # A kink or an integer was held while the rest were fitted, so it has no curvature to go by.
    held = sizes @ (point.free & (point.hessian.diagonal() == 0)) > 0
    se = np.where(fixed | held, np.nan, se)
    if point.end in (End.EDGE, End.FLAT):
        if point.undetermined is None or point.end == End.EDGE:
            end = matrix @ point.direction * np.inf if point.end == End.EDGE else np.nan
            eta = np.where(_moved(matrix, point.direction[None]), end, eta)
        if point.undetermined is not None:
            eta[_moved(matrix, point.undetermined)] = np.nan
        se = np.where(np.isfinite(eta), se, np.nan)
    df = df_of(combinations)
    reach = np.vectorize(critical_value, otypes=[float])(df) * se
    ends = np.sort([link.to_parameter(eta - reach), link.to_parameter(eta + reach)], axis=0)
    columns = link.to_parameter(eta), np.abs(link.slope(eta)) * se, ends[0], ends[1], fixed, df
    return [
        Coefficient(name, role, value, error, low, high, constant, df=own)
        for name, value, error, low, high, constant, own in zip(
            names, *(c.tolist() for c in columns), strict=True
        )
    ]


def _moved(matrix: Floats, directions: Floats) -> Flags:
    """The combinations (rows of `matrix`) that change along any of the directions (rows).

    A direction's slight parts move nothing, but can cancel the effect of its other parts.
    """
    tests = [abs(matrix @ d.T) > MOVING * (abs(matrix) @ abs(d.T)) for d in (directions, drift(directions))]
    return np.logical_and(*tests).sum(axis=1) > 0


def _compact(combinations: Floats) -> Floats:
    """The same matrix, for products only."""
    if len(combinations) < _WORTH_SPARSE:
        return combinations
    from scipy.sparse import csr_array

    cells = np.flatnonzero(combinations != 0)  # several times faster than SciPy's own search
    places = np.divmod(cells, combinations.shape[1])
    return csr_array((combinations[places], places), shape=combinations.shape)
