"""Whether a fit's coefficients vary clearly more than its family says: an information matrix test.

The statistic is each term's design effect (White 1982). Its null distribution is skewed, and far from its
asymptotic form in samples of any usual size, so it is simulated from the fit (Horowitz 1994).
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from icselect.arrays import Floats, Ints
from icselect.families.numerics.jet import pairs
from icselect.fitting import Estimate, row_jets, whitening
from icselect.pieces import pieces
from icselect.ranking.adjustment.design_effects import term_columns

if TYPE_CHECKING:
    from icselect.ranking.fits.fit import Fit

MATERIAL = 1.2  # a design effect at which AIC keeps an idle term in 20% of samples, not 16%
LEVEL = 0.02
_DRAWS, _BATCH = 400, 80
_CLEAR = 2.5  # times the largest simulated departure, past which further draws would change nothing
_SIMULATED_ROWS = 1_000
_PROJECTIONS = 3
_LEAST_INFORMATION = 0.25  # of the fit's own, where the linear correction would leave a sample with none
_WITHOUT_SIMULATION = 2.0  # the design effect that is taken as proof where the rows cannot be simulated


def varies_more(fit: Fit) -> bool:
    """For a fit without a design. Each term is tested, all of them together, and the overall level."""
    estimate = fit.estimate
    assert estimate.point is not None
    terms = [columns for columns in term_columns(fit).values() if len(columns)]
    if not terms:
        return False
    slots = [estimate.point.layout.slots[name] for name in estimate.point.layout.roles]
    together = np.concatenate([np.arange(slot.start, slot.stop) for slot in slots])
    of_terms = [_directions(estimate, columns) for columns in terms]
    blocks = [*of_terms, _directions(estimate, together), _level(estimate, slots[0].start)]
    observed = np.array([np.sum(estimate.score_products @ block * block) for block in blocks])
    if not observed.max() > MATERIAL:
        return False
    if fit.scheme.unavailable:
        return bool(observed.max() > _WITHOUT_SIMULATION)
    for null in _null_effects(fit, blocks, *_influential_rows(fit, of_terms)):
        # Cube roots bring the terms' skewed distributions near one shape (Wilson and Hilferty 1931).
        spread = np.maximum(np.cbrt(null).std(axis=0), 1e-9)
        departure, largest = (
            np.where(own > MATERIAL, (np.cbrt(own) - 1) / spread, 0).max(axis=-1) for own in (observed, null)
        )
        if np.count_nonzero(largest >= departure) >= LEVEL * _DRAWS:  # as Besag and Clifford (1991) stop
            return False
        if departure > _CLEAR * largest.max():
            break
    return True


def _directions(estimate: Estimate, columns: Ints) -> Floats:
    """A, such that tr(AᵀKA) is these coefficients' mean design effect where the scores' variance is K."""
    covariance = estimate.inverse_information
    return covariance[:, columns] @ whitening(covariance[np.ix_(columns, columns)]) / len(columns) ** 0.5


def _level(estimate: Estimate, intercept: int) -> Floats:
    """The same for the overall level. Every row has a like part in it, so it shows overdispersion best."""
    direction, information = np.zeros((len(estimate.vector), 1)), estimate.information[intercept, intercept]
    direction[intercept] = information**-0.5 if information > 0 else 0.0
    return direction


def _null_effects(fit: Fit, blocks: list[Floats], places: Ints, multipliers: Floats) -> Iterator[Floats]:
    """(draws, blocks), with more draws each time: the design effects that simulated data would show.

    No sample is fitted again. A fit would set its scores to zero, so the part of each sum that goes with the
    scores is regressed out instead (Lancaster 1984).
    """
    from icselect.simulation.samplers import RowSampler

    estimate, rng = fit.estimate, np.random.default_rng(0)
    assert estimate.point is not None
    layout, free = estimate.point.layout, estimate.model.free
    sampler = RowSampler(estimate, fit.scheme.take(places))
    rows = sampler.scheme.rows

    def projected(name: str, block: Floats) -> Floats:
        own = block[layout.slots[name]].T
        return rows.designs[layout.roles[name]].times(own) if name in layout.roles else own

    # A row's part in a statistic is a quadratic form in the derivatives by its predictors.
    forms = {key: np.zeros((len(rows), len(blocks))) for key in pairs(free)}
    for place, block in enumerate(blocks):
        parts = {name: projected(name, block) for name in free}
        for (a, b), form in forms.items():
            form[:, place] = (parts[a] * parts[b]).sum(axis=0) * multipliers * (1 if a == b else 2)
    vectors, sums = np.tile(estimate.vector, (_BATCH, 1)), np.zeros((_DRAWS, 2, len(blocks)))
    scores = np.column_stack([np.zeros((_DRAWS, len(free))), np.ones(_DRAWS)])
    for batch in pieces(_DRAWS, _BATCH):
        sample = sampler.sample(rng, _BATCH).observations()
        for part, _, jet in row_jets(layout, vectors, sample, free, curvature=True):
            jet = jet.map(partial(np.nan_to_num, posinf=0, neginf=0))
            scores[batch, :-1] += np.column_stack([jet.d[name] @ multipliers[part] for name in free])
            for (a, b), form in forms.items():
                sums[batch, 0] += (jet.d[a] * jet.d[b]) @ form[part]
                sums[batch, 1] -= jet.dd[a, b] @ form[part]
        known, totals = scores[: batch.stop], sums[: batch.stop].reshape(batch.stop, -1)
        variance, information = np.hsplit(1 + totals - known @ np.linalg.lstsq(known, totals)[0], 2)
        yield np.maximum(variance, 0) / np.maximum(information, _LEAST_INFORMATION)


def _influential_rows(fit: Fit, blocks: list[Floats]) -> tuple[Ints, Floats]:
    """The observations to simulate, and multipliers that give their sum the variance of the sum over all.

    Of many, those with a high leverage for some term are the likelier to be taken.
    """
    estimate, rows, rng = fit.estimate, fit.scheme.rows, np.random.default_rng(1)
    assert estimate.point is not None
    layout, weights = estimate.point.layout, rows.row_weights
    expected = weights
    if weights.sum() > _SIMULATED_ROWS:
        # A few random projections give the leverages roughly, at no more cost than a prediction.
        directions = np.hstack(blocks)
        vectors = rng.standard_normal((_PROJECTIONS, directions.shape[1])) @ directions.T
        leverage = np.zeros(len(rows))
        for piece in pieces(len(rows)):
            for name, role in layout.roles.items():
                moved = rows.designs[role].take(piece).times(vectors[:, layout.slots[name]])
                leverage[piece] += np.einsum("ij,ij->j", moved, moved)
        shares = weights * (leverage / (weights @ leverage) + 1 / weights.sum()) / 2
        expected = np.minimum(weights, _SIMULATED_ROWS * shares)
    copies = np.diff(np.floor(np.cumsum(expected) + rng.random()), prepend=0).astype(np.intp)
    places = np.repeat(np.arange(len(rows)), copies)
    return places, np.sqrt(weights[places] / expected[places] * (estimate.n / rows.n))
