"""Fit families to rows with random effects, and verify the integrals behind each maximum."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import fields, replace

import numpy as np

from icselect.arrays import Floats
from icselect.data.observations import Observations
from icselect.families.family import Family
from icselect.families.kernels.kernel import LOCATION
from icselect.fitting.estimates.batch import Estimates
from icselect.fitting.estimates.boundaries import drift
from icselect.fitting.estimates.estimate import Estimate
from icselect.fitting.estimates.point import Point
from icselect.fitting.likelihood.layout import Layout
from icselect.fitting.marginal import infinite_variance
from icselect.fitting.marginal.estimate import MixedEstimate
from icselect.fitting.marginal.layout import MixedLayout
from icselect.fitting.marginal.likelihood import MarginalLikelihood
from icselect.fitting.marginal.search import MixedGraphs, MixedSearch, WarmStart, obstacle
from icselect.fitting.multistart.graph import Node
from icselect.fitting.newton.runs import End, Runs
from icselect.threads import single_threaded_blas

_SETTLED = 3e-4  # a log-likelihood that finer rules move by less is settled
_ACCEPTABLE = 4e-3  # and where none finer is affordable, so is one that they move by less than this
_REFINEMENTS = 2
_NEGLIGIBLE = 1e-6  # a loss of log-likelihood that a simpler covariance may cost, beside the values' noise
_NEAR_ZERO = 0.01  # a cell of L whose removal is forecast to cost less is tried at zero
_STANDS_FOR_INFINITY = 50.0  # the standard deviation at which predictions are made from that limit
_RUNAWAY = 20.0  # a standard deviation, in units, past which a search that fails has been following it


@single_threaded_blas()
@np.errstate(all="ignore")
def fit_mixed(
    rows: Observations, families: Sequence[Family], warm: WarmStart | None = None
) -> list[MixedEstimate]:
    """The verified maximum of each family, in the order given. A failure is a value, not an exception."""
    likelihood = MarginalLikelihood(rows)
    estimates: dict[Family, MixedEstimate] = {}
    usable = [family for family in families if not (family.unavailable or obstacle(family))]
    for logarithmic in (False, True):
        if alike := [family for family in usable if family.kernel.logarithmic == logarithmic]:
            estimates |= _fit_alike(likelihood, alike, warm)
    return [estimates.get(family) or _unavailable(likelihood, family) for family in families]


def _unavailable(likelihood: MarginalLikelihood, family: Family) -> MixedEstimate:
    k = int(Layout(family, likelihood.designs).free.sum()) + likelihood.effects.parameters
    failure = family.unavailable or obstacle(family)
    return MixedEstimate(
        family, likelihood.observations, "failed", np.nan, k, int(likelihood.n), failure=failure
    )


def _fit_alike(
    likelihood: MarginalLikelihood, families: Sequence[Family], warm: WarmStart | None
) -> dict[Family, MixedEstimate]:
    models = MixedGraphs(families, likelihood)
    for refinement in range(_REFINEMENTS + 1):
        search = MixedSearch(likelihood, models, warm)
        result = search.run()
        found = {root: Estimates(root, result, likelihood)[0] for root in models.mixed.roots}
        errors = {root: _integration_error(likelihood, own) for root, own in found.items()}
        if max(errors.values()) < max(_SETTLED, likelihood.noise) or refinement == _REFINEMENTS:
            break
        likelihood = likelihood.refined()
        warm = {node.layout: point[0] for node, point in result.warm_starts.items()}.get
    return {root.family: _finished(search, root, own, errors[root]) for root, own in found.items()}


def _integration_error(likelihood: MarginalLikelihood, estimate: Estimate) -> float:
    """What finer rules change. On many groups a sample of them is checked, and stands for all."""
    point = estimate.point
    if point is None or likelihood.method(point.layout) != "quadrature":
        return 0.0
    assert isinstance(point.layout, MixedLayout)
    checked = likelihood.subsample or likelihood
    assert likelihood.accuracy is not None
    coarse, fine = (
        checked.by_quadrature(point.layout, point.vector, 0, accuracy).value[0]
        for accuracy in (likelihood.accuracy, likelihood.accuracy.refined())
    )
    return float(np.nan_to_num(abs(fine - coarse) * likelihood.n / checked.n, nan=np.inf))


def _finished(search: MixedSearch, root: Node, found: Estimate, error: float) -> MixedEstimate:
    likelihood, own = search.likelihood, search.optima[root].own
    estimate = MixedEstimate(**{field.name: getattr(found, field.name) for field in fields(Estimate)})
    layout, point = root.layout, found.point
    assert isinstance(layout, MixedLayout)
    if (limit := _at_infinite_variance(estimate, layout, own)) is not None:
        return limit
    if point is None or error > _ACCEPTABLE or _variance_drifts(estimate):
        failure = found.failure or "the integral over its random effects did not settle"
        if np.abs(own.points[0, layout.effects]).max() > _RUNAWAY or _variance_drifts(estimate):
            failure = (
                "its likelihood keeps rising with a variance, as the groups alone all but fix the responses"
            )
        return replace(estimate, status="failed", loglik=np.nan, point=None, failure=failure)
    if search.is_outdone(root):
        failure = "a limit that takes no random effects fits better than any maximum that was found with them"
        return replace(estimate, status="failed", loglik=np.nan, point=None, failure=failure)
    assert isinstance(point.layout, MixedLayout)
    vector = _simplified(likelihood, point.layout, point.vector, point.hessian)
    estimate = replace(estimate, point=replace(point, vector=vector), method=likelihood.method(point.layout))
    return replace(estimate, status="boundary") if estimate.singularities else estimate


def _at_infinite_variance(estimate: MixedEstimate, layout: MixedLayout, own: Runs) -> MixedEstimate | None:
    """The estimate at that limit, where it does at least as well as the best run inside."""
    vector, slot = own.points[0].copy(), layout.slots[LOCATION]
    deviation = np.abs(vector[layout.effects]).max()
    found = None
    if layout.family.free == (LOCATION,) and deviation > 1:
        found = infinite_variance.supremum(estimate.observations, vector[slot] / deviation)
    if found is None or found[0] < own.values[0] - (_SETTLED if estimate.status == "ok" else _ACCEPTABLE):
        return None
    vector[slot], vector[layout.effects] = _STANDS_FOR_INFINITY * found[1], _STANDS_FOR_INFINITY
    direction = vector / np.abs(vector).max()
    undetermined = np.eye(layout.size)[
        drift(direction) == 0
    ]  # beside an infinite effect, a finite one is nothing
    point = Point(layout, vector, own.hessians[0], End.EDGE, direction, layout.free, undetermined)
    return replace(
        estimate,
        status="boundary",
        loglik=found[0],
        point=point,
        failure=None,
        method="quadrature",
        infinite_variance=True,
    )


def _variance_drifts(estimate: MixedEstimate) -> bool:
    point = estimate.point
    if point is None or point.end != End.EDGE:
        return False
    return bool(np.abs(point.vector[estimate.layout.effects]).max() > _RUNAWAY)


def _simplified(
    likelihood: MarginalLikelihood, layout: MixedLayout, vector: Floats, hessian: Floats
) -> Floats:
    """With exact zeros in each row and column of L that the maximum does not need."""
    cells, places = layout.cells, np.arange(layout.size)[layout.effects]
    height = None
    for effect in reversed(range(len(cells.diagonal))):
        for chosen in (places[cells.columns == effect], places[cells.rows == effect]):
            part = vector[chosen]
            if part.any() and abs(part @ hessian[np.ix_(chosen, chosen)] @ part) < _NEAR_ZERO:
                height = likelihood.at(layout, vector, 0).value[0] if height is None else height
                simpler = vector.copy()
                simpler[chosen] = 0.0
                if likelihood.at(layout, simpler, 0).value[0] > height - _NEGLIGIBLE - likelihood.noise / 10:
                    vector = simpler
    return vector
