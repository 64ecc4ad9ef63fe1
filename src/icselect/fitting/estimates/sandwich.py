"""The sandwich covariance of an estimate (Huber 1967; White 1982), by observation or by sampling unit."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from icselect.arrays import Floats
from icselect.data.designs.design import Design
from icselect.data.observations import Observations
from icselect.data.sampling import Units, UnitSums
from icselect.fitting.estimates.point import Point
from icselect.fitting.likelihood.pointwise import given_the_rest, jackknife_factor, row_jets, score_products
from icselect.pieces import for_pieces
from icselect.threads import in_parallel

Total = Callable[[Callable[[int, Observations], Any]], Any]  # a task's sum over all the blocks of rows

_JACKKNIFE_WORK = 2e7  # observations × coefficients², up to which each observation's leverage is worked out
_JACKKNIFE_UNITS = 2_000  # up to which each unit's is
# Under a design the usual G / (G − 1) stands, unless the units' leverages pass one of these: their mean, or
# their mean as weighted by its square, which is that of the few units on which some coefficient rests.
_MEAN_LEVERAGE, _WEIGHTED_LEVERAGE = 0.1, 0.15
_VANISHED = 1e-5  # a ratio of the sandwich to the model's variance that is only rounding


@dataclass(frozen=True, eq=False)
class Sandwich:
    covariance: Floats
    units: int  # that are independent
    df: int
    # (units, coefficients): how far one standard error in each unit's mean residual moves the estimate
    influence: Floats | None = None

    def df_of(self, contrasts: Floats) -> Floats:
        """For (blocks, contrasts, coefficients), each block's degrees of freedom (Bell and McCaffrey 2002).

        A block's contrasts must be uncorrelated under the model, with unit variances. The result is far below
        the number of units where a few of them settle the block, as when only a few are treated.
        """
        if self.influence is None:
            return np.full(len(contrasts), float(self.df))
        width, shares = contrasts.shape[1], np.sum((contrasts @ self.influence.T) ** 2, axis=1)
        shares += (
            np.maximum(width - shares.sum(axis=1, keepdims=True), 0) / self.units
        )  # the part within units
        return np.clip(shares.sum(axis=1) ** 2 / np.sum(shares**2, axis=1) - 1, 1, self.df)


def sandwich(
    point: Point, bread: Floats, sample: Observations, total: Total, products: Callable[[], Floats]
) -> Sandwich:
    """`bread` is the inverse information, and `sample` holds all the rows or some of them.

    `products` gives the sum of the scores' outer products, which the caller may have already.
    """
    if sample.cluster is None:
        units = round(total(_count))
        df = max(units - point.location_coefficients, 1)
        if units * len(bread) ** 2 <= _JACKKNIFE_WORK:
            meat = total(partial(block_products, point, bread))
        else:
            meat = products() * (units / df)
    elif _many_single_rows(sample):
        units, df = len(sample), len(sample) - 1
        meat = block_products(point, None, 0, replace(sample, weights=sample.row_weights**2)) * (units / df)
    else:
        return of_units(point, bread, sample, lambda leverage: total(partial(unit_scores, point, leverage)))
    return Sandwich(_completed(bread, meat), units, df)


def of_units(
    point: Point, bread: Floats, sample: Observations, scores: Callable[[bool], UnitSums]
) -> Sandwich:
    """Under a design. `scores(leverage)` gives what `unit_scores` does."""
    few = sample.strata is None and len(Units.of(sample).labels) <= _JACKKNIFE_UNITS
    sums, influence = scores(few), None
    if few:
        sums, influence = _jackknifed(point, bread, sums, sample)
    return Sandwich(_completed(bread, sums.covariance()), len(sums.labels), sums.df, influence)


def _count(block: int, rows: Observations) -> float:
    return float(rows.row_weights.sum())


def block_products(point: Point, bread: Floats | None, block: int, rows: Observations) -> Floats:
    return score_products(point.layout, point.vector, rows, bread)


def _many_single_rows(rows: Observations) -> bool:
    """Whether a survey's units are its rows, and too many to be worth a table of their scores."""
    return (
        rows.weighted_sample
        and rows.strata is None
        and _JACKKNIFE_UNITS < len(rows) == len(Units.of(rows).labels)
    )


def unit_scores(point: Point, leverage: bool, block: int, rows: Observations) -> UnitSums:
    """Each unit's score. With `leverage`, as many columns follow for its covariates times their curvature."""
    layout, units = point.layout, Units.of(rows)
    free = layout.family.free
    derivatives = np.zeros((1 + leverage, len(free), len(rows)))

    def differentiate(piece: slice) -> None:
        for place, _, jet in row_jets(layout, point.vector[None], rows.take(piece), free, leverage):
            derivatives[0, :, piece][:, place] = [jet.d[name][0] for name in free]
            if leverage:
                derivatives[1, :, piece][:, place] = [-jet.dd[name, name][0] for name in free]

    for_pieces(differentiate, len(rows))
    if rows.weights is not None:
        derivatives *= rows.weights
    sums = np.zeros((len(units.labels), len(derivatives), layout.size))
    for place, name in enumerate(free):
        for order, values in enumerate(derivatives[:, place]):
            own = sums[:, order, layout.slots[name]]
            if name in layout.roles:
                _add_by_unit(own, values, rows.designs[layout.roles[name]], units)
            else:
                own[:, 0] = units.sum(values)
    return UnitSums(units.labels, units.strata, sums.reshape(len(sums), -1))


def _add_by_unit(sums: Floats, values: Floats, design: Design, units: Units) -> None:
    """Σ values × x within each unit, without ever writing out a factor's columns."""
    columns = in_parallel(lambda column: units.sum(values * column), design.values)
    for place, column in zip(design.dense_columns, columns, strict=True):
        sums[:, place] = column
    for block in design.coded:
        width = len(block.columns) + 1
        cells = np.bincount(units.codes * width + block.codes, block.scaled(values), len(sums) * width)
        sums[:, block.columns] = cells.reshape(-1, width)[:, :-1]


def _jackknifed(
    point: Point, bread: Floats, found: UnitSums, sample: Observations
) -> tuple[UnitSums, Floats]:
    """Each unit's score as it would be if the unit were left out (CR3), and its influence.

    Only the unit's mean residual is scaled, by the leverage of its mean covariates. That is the part which
    a fit shrinks, and it needs no matrix for each unit.
    """
    scores, moments = np.hsplit(found.sums.copy(), 2)
    influence = np.zeros_like(scores)
    for name, role in point.layout.roles.items():
        if not sample.designs[role].has_intercept:
            continue
        slot = point.layout.slots[name]
        curvature = moments[:, slot.start, None]  # the first column is the constant
        means = np.divide(
            moments[:, slot], curvature, out=np.zeros_like(moments[:, slot]), where=curvature > 0
        )
        own, slopes = given_the_rest(bread, slot)
        moved = means @ own
        influence[:, slot], leverage = (
            moved * np.sqrt(np.maximum(curvature, 0)),
            np.vecdot(moved, moments[:, slot]),
        )
        if leverage.mean() > _MEAN_LEVERAGE or np.sum(leverage**3) > _WEIGHTED_LEVERAGE * np.sum(leverage**2):
            # G / (G − 1) already allows for the leverage of the intercept.
            factor = jackknife_factor(leverage) * (1 - 1 / len(leverage))
            added = means * (found.sums[:, slot.start] * (factor - 1))[:, None]
            scores[:, slot] += added
            scores -= added @ slopes  # so that it moves this predictor's coefficients, and no others
    return replace(found, sums=scores), influence


def _completed(bread: Floats, meat: Floats) -> Floats:
    """bread × meat × bread, except where the scores have no variance at all.

    That is so of a level with one unit, of a separated term, and with more coefficients than units. Zero
    would be false there, so those directions take the model's variance times the others' mean ratio.
    """
    if not np.isfinite(meat).all():
        return np.full_like(bread, np.nan)
    scale = np.sqrt(bread.diagonal())
    kept = scale > 0
    variances, axes = np.linalg.eigh(bread[np.ix_(kept, kept)] / np.outer(scale[kept], scale[kept]))
    root = np.zeros((len(bread), len(variances)))
    root[kept] = scale[kept, None] * axes * np.sqrt(np.maximum(variances, 0))
    ratios, directions = np.linalg.eigh(root.T @ meat @ root)
    shown = ratios > _VANISHED
    ratios[~shown] = ratios[shown].mean() if shown.any() else 1.0
    root = root @ directions
    return (root * ratios) @ root.T
