"""The log-likelihood of rows that a mixed fit has not seen, given those that it has."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy.special import logsumexp

from icselect.arrays import Floats, Ints
from icselect.data.designs.columns import INTERCEPT
from icselect.data.effects import NEW_GROUP, Grouping, RandomEffects
from icselect.data.observations import Observations
from icselect.fitting.marginal.blocks import ConditionalRows
from icselect.fitting.marginal.estimate import MixedEstimate, group_values
from icselect.fitting.marginal.likelihood import MarginalLikelihood

# By dimension: the further levels that let a group's nodes resolve the likelihood of one more row too.
_FINER = (4, 1, 0, 0)


@np.errstate(all="ignore")
def row_by_row(estimate: MixedEstimate, rows: Observations) -> Floats:
    """Each row's likelihood, averaged over what the fitted rows show of its effects. Before its weight."""
    layout, vector, rows = estimate.layout, estimate.vector, replace(rows, weights=None)
    assert rows.effects is not None
    values, left = np.empty(len(rows)), np.ones(len(rows), dtype=bool)
    if estimate.method == "quadrature" and not rows.effects.drawn_anew:
        (grouping,), plain = rows.effects, replace(rows, effects=None)
        loadings = layout.cholesky(vector).T @ grouping.values
        for own, shifts, shares in estimate.posterior.nodes(
            grouping.codes, loadings, _FINER[len(loadings) - 1]
        ):
            part = ConditionalRows(plain.take(own))
            given = part.conditional(layout.kernel, layout.predictors(vector[None], part.rows), shifts, ())
            values[own], left[own] = logsumexp(np.fmax(given.value, -np.inf) + np.log(shares), axis=0), False
    if left.any():
        values[left] = _under_normal_shifts(estimate, rows.take(left))
    return values + ConditionalRows(rows).constants(layout.kernel)


def _under_normal_shifts(estimate: MixedEstimate, rows: Observations) -> Floats:
    """Each row is made a group of its own, with one standard effect that its deviation multiplies."""
    shifts, count = estimate.shifts(rows), len(rows)
    own = Grouping(
        "", (None,) * count, (INTERCEPT,), (range(1),), np.eye(1), np.arange(count), shifts.deviations[None]
    )
    offset = shifts.centres if rows.offset is None else rows.offset + shifts.centres
    likelihood = MarginalLikelihood(replace(rows, offset=offset, effects=RandomEffects((own,))))
    return group_values(likelihood, *estimate.layout.with_one_effect(estimate.vector, 1.0))


@np.errstate(all="ignore")
def jointly(estimate: MixedEstimate, everything: Observations, unseen: Ints) -> Floats:
    """The joint likelihood of the `unseen` rows of `everything`, given the others, shared among those rows.

    Each has its own score, and a part of what its group gains by being taken together. Where factors cross or
    nest, that gain is known only for all the rows at once. Scores are before the rows' weights.
    """
    rows, layout, vector = everything.take(unseen), estimate.layout, estimate.vector
    scores, weights = row_by_row(estimate, rows), rows.row_weights
    whole, fitted = MarginalLikelihood(everything), estimate.posterior.likelihood
    assert rows.effects is not None
    if whole.accuracy is None:
        codes = np.zeros(len(rows), dtype=np.intp)
        joint = whole.at(layout, vector, 0).value - fitted.at(layout, vector, 0).value
    else:
        codes = rows.effects.groupings[0].codes
        assert NEW_GROUP not in codes
        known = np.bincount(
            fitted.effects.groupings[0].codes, minlength=len(rows.effects.groupings[0].levels)
        )
        joint = group_values(whole, layout, vector) - np.where(
            known, group_values(fitted, layout, vector), 0.0
        )
    apart = np.bincount(
        codes, weights * (scores - ConditionalRows(rows).constants(layout.kernel)), len(joint)
    )
    gains = (joint - apart) / np.bincount(codes, weights, len(joint))
    return scores + np.where(np.isfinite(scores), gains[codes], 0.0)
