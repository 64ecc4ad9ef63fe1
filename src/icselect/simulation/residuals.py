"""Where each response lies in its own fitted distribution, and the randomised quantile residuals."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import special

from icselect.arrays import Floats, Ints
from icselect.data.observations import Observations
from icselect.families.distributions.distribution import Distribution
from icselect.families.numerics.jet import log1mexp
from icselect.fitting import Estimate
from icselect.pieces import pieces, repeated
from icselect.simulation.draws import row_distribution
from icselect.simulation.scheme import ObservationScheme

_BLOCK = 1 << 16
_SMALL_TAIL = -1e-4  # a log survival probability above this leaves the other tail too few digits


def normal_scores(places: Ints, count: int) -> Floats:
    """About the expected order statistics (from 0) of `count` normal values, by Blom's (1958) positions."""
    return special.ndtri((places + 0.625) / (count + 0.25))


@dataclass(frozen=True, eq=False)
class Places:
    """The probabilities that a response spans, as logits, so that both tails keep their digits.

    The two are equal for an exact continuous value.
    """

    low: Floats
    high: Floats

    @property
    def exact(self) -> bool:
        return self.low is self.high


@np.errstate(all="ignore")
def places_of(distribution: Distribution, rows: Observations, count: int) -> Places:
    """`distribution` is already truncated. `count` is the number of observations in a data set."""
    if distribution.family.kernel.discrete:
        if rows.upper is not None:
            return Places(_logit(distribution, rows.y - 1), _logit(distribution, rows.upper))
        # A count's tail is a sum, and the next one differs from it by a single mass.
        beyond = distribution.logsf(rows.y)
        at_least = np.logaddexp(beyond, distribution.logpdf(np.floor(rows.y)))
        return Places(_logit(distribution, rows.y - 1, at_least), _logit(distribution, rows.y, beyond))
    low = high = _logit(distribution, rows.y)
    for end in distribution.family.kernel.atoms:  # a point mass spans the probability that it holds
        if (at_end := rows.y == end).any():
            log_mass = distribution.logpdf(end)
            odds, is_lowest = log_mass - log1mexp(log_mass), end == rows.support.lower
            low = np.where(at_end, -np.inf if is_lowest else -odds, low)
            high = np.where(at_end, odds if is_lowest else np.inf, high)
    if rows.upper is not None:
        spans = np.broadcast_to(rows.upper > rows.y, low.shape)
        high = np.where(spans, np.inf, low)
        closed = spans & (rows.upper < np.inf)
        if closed.any():
            high[closed] = _logit(
                distribution.select(low.shape, closed), np.broadcast_to(rows.upper, low.shape)[closed]
            )
    # A value on the very edge of its range, such as a loss equal to its deductible, was rounded there.
    bottom, top = high == -np.inf, low == np.inf
    if bottom.any() or top.any():
        low, high = np.where(top, np.log(count), low), np.where(bottom, -np.log(count), high)
    return Places(low, high)


def _logit(distribution: Distribution, y: Floats, log_sf: Floats | None = None) -> Floats:
    log_sf = np.atleast_1d(distribution.logsf(y) if log_sf is None else log_sf)
    log_cdf = np.log(-np.expm1(log_sf))  # near zero it needs no relative accuracy beside `log_sf`
    small = log_sf > _SMALL_TAIL
    if small.any():
        log_cdf[small] = distribution.select(small.shape, small).logcdf(
            np.broadcast_to(y, small.shape)[small]
        )
    return log_cdf - log_sf


def fitted_places(estimate: Estimate, rows: Observations, count: int) -> Places:
    """The places of one data set's responses, block by block."""
    blocks = map(rows.take, pieces(len(rows), _BLOCK))
    parts = [places_of(row_distribution(estimate, block), block, count) for block in blocks]
    low = np.concatenate([part.low for part in parts])
    return Places(low, low if all(part.exact for part in parts) else np.concatenate([p.high for p in parts]))


@np.errstate(all="ignore")
def quantile_residuals(estimate: Estimate, scheme: ObservationScheme, rng: np.random.Generator) -> Floats:
    """One for each observation: standard normal if the model is right (Dunn and Smyth 1996).

    A count, a band or a censored tail gets a uniform draw from the probability that it spans.
    """
    residuals, done = np.empty(scheme.count), 0
    for block in map(scheme.rows.take, pieces(len(scheme.rows), _BLOCK)):
        places, each = fitted_places(estimate, block, scheme.count), repeated(block.weights, len(block))
        for rows in (each[piece] for piece in pieces(len(each), _BLOCK)):
            low = places.low[rows]
            scores = _normal_score(low) if places.exact else _drawn_score(low, places.high[rows], rng)
            residuals[done : done + len(rows)] = scores
            done += len(rows)
    return residuals if scheme.transform is None or scheme.transform.increasing else -residuals


def _normal_score(logit: Floats) -> Floats:
    return np.copysign(special.ndtri_exp(special.log_expit(-np.abs(logit))), logit)


def _drawn_score(low: Floats, high: Floats, rng: np.random.Generator) -> Floats:
    """Of a uniform draw between two probabilities, given as logits. Nothing is subtracted in either tail."""
    share = rng.random(len(low))
    near, far = np.log1p(-share), np.log(share)
    log_cdf = np.logaddexp(near + special.log_expit(low), far + special.log_expit(high))
    log_sf = np.logaddexp(near + special.log_expit(-low), far + special.log_expit(-high))
    return np.copysign(special.ndtri_exp(np.minimum(log_cdf, log_sf)), log_cdf - log_sf)


def residual_sample(
    estimate: Estimate, scheme: ObservationScheme, seed: int, most: int
) -> tuple[Floats, NDArray[np.int32]]:
    """The residuals of about `most` observations at most, and the row that each belongs to."""
    rng, rows = np.random.default_rng(seed), np.arange(len(scheme.rows), dtype=np.int32)
    if scheme.count > most:
        scheme, kept = scheme.thinned(most, rng)
        rows = rows[kept]
    return quantile_residuals(estimate, scheme, rng), rows[scheme.repeats()]
