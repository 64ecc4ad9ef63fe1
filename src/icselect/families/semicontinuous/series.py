"""The sums over the number of claims in a Tweedie's density and tails (Dunn and Smyth 2005).

Given an amount y, the likeliest number of claims is about m = y^(2−p) / (φ(2−p)), whatever the mean. The
terms form a bell around m. Where it is wide, the trapezoidal rule on every few terms gives the sum to
rounding error, so no sum costs more than a few dozen terms.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy import special

from icselect.arrays import Floats, Ints
from icselect.families.counts.poisson_terms import log_poisson
from icselect.families.numerics.gamma_functions import HALF_LOG_2PI, stirling_remainder, stirling_terms
from icselect.families.numerics.incomplete import log_gamma_tail
from icselect.families.numerics.jet import Jet
from icselect.pieces import pieces

CLAIMS, SHAPE = "claims", "shape"  # the logs of m and of each claim's gamma shape α
_DEPTH = 36.0  # how far the log of a term falls before it is left out
_TERMS_PER_SD = 1.4  # the rule's error is then exp(−2π² × 1.4²)
_WIDTHS = np.array([4, 8, 12, 16, 24, 32, 48, 64, 128, 256, 1024, 8192])  # rows are summed in a few groups
_CELLS = 1 << 15


def _range(centre: Floats, sharpness: Floats) -> tuple[Floats, Floats]:
    """The counts j outside which `sharpness` × (j log(j/centre) − j + centre) has risen by `_DEPTH`."""
    depth = _DEPTH / sharpness
    reach = np.sqrt(2 * depth * centre)
    # One step of Newton's method from Bernstein's bound. For few claims, the first is the likeliest.
    high = np.maximum(centre + reach + depth / 1.5, 2.0)
    first = np.where(centre < 1, centre - 1 - np.log(centre), 0.0)
    high = (depth + first + high - centre) / np.log(high / centre)
    return np.maximum(np.floor(centre - reach), 1.0), np.ceil(high) + 1


def _grids(low: Floats, high: Floats, sd: Floats) -> Iterator[tuple[Ints, Floats, Floats]]:
    """Groups of rows with their counts and strides. Rows that need only the first counts share one grid."""
    stride = np.where(low > 1, np.maximum(np.floor(sd / _TERMS_PER_SD), 1.0), 1.0)
    shared = high <= _WIDTHS[6]
    needed = np.where(shared, high, (high - low) / stride + 1)
    kinds = np.where(needed <= _WIDTHS[-1], 2 * np.searchsorted(_WIDTHS, needed) + shared, -1)
    for kind in np.unique(kinds[kinds >= 0]).tolist():
        group, steps = np.flatnonzero(kinds == kind), np.arange(_WIDTHS[kind // 2], dtype=float)[:, None]
        for piece in pieces(len(group), max(_CELLS // len(steps), 1)):
            rows = group[piece]
            yield (
                (rows, steps + 1, np.ones(1))
                if kind % 2
                else (rows, low[rows] + stride[rows] * steps, stride[rows])
            )


def log_peak(log_claims: Floats, log_shape: Floats, derivatives: bool) -> Jet:
    """log(y f(y)) for a Tweedie whose mean is y, with derivatives in `CLAIMS` and `SHAPE`.

    `log_claims` is flat, and `log_shape` is one number or as long. By Stirling's formula, term j is
    √α / 2π × exp(−(1 + α) D − S(j) − S(jα)), where D is half the Poisson deviance of j from m.
    """
    claims, shape = np.exp(log_claims), np.exp(log_shape)
    results = np.full((6 if derivatives else 1, len(claims)), np.nan)
    for rows, j, stride in _grids(*_range(claims, 1 + shape), np.sqrt(claims / (1 + shape))):
        m, alpha = claims[rows], shape[rows] if shape.ndim else shape
        excess = j - m
        log_ratio = np.log(j) - log_claims[rows] if j.shape[1] == 1 and j[0, 0] == 1 else np.log1p(excess / m)
        deviance, (remainder, *slopes) = j * log_ratio - excess, _stirling_of_products(j, alpha, derivatives)
        terms = -(1 + alpha) * deviance - (remainder + stirling_remainder(j))
        top = terms.max(axis=0)
        shares = np.exp(terms - top)
        total = shares.sum(axis=0)
        results[0, rows] = top + np.log(total * stride)
        if derivatives:
            results[1:, rows] = _moments(shares / total, m, alpha, excess, deviance, *slopes)
    jet = Jet(results[0] + 0.5 * log_shape - 2 * HALF_LOG_2PI)
    if derivatives:
        jet.d = {CLAIMS: results[1], SHAPE: results[2] + 0.5}
        jet.dd = dict(zip([(CLAIMS, CLAIMS), (CLAIMS, SHAPE), (SHAPE, SHAPE)], results[3:], strict=True))
    return jet


def _stirling_of_products(j: Floats, alpha: Floats, derivatives: bool) -> tuple[Floats, ...]:
    """In a batch of runs few shapes are distinct, so a shared grid needs each of them only once."""
    if j.shape[1] > 1 or not alpha.ndim:
        return stirling_terms(j * alpha, derivatives)
    distinct, places = np.unique(alpha, return_inverse=True)
    return tuple(table[:, places] for table in stirling_terms(j * distinct, derivatives))


def _moments(
    shares: Floats, m: Floats, alpha: Floats, excess: Floats, deviance: Floats, first: Floats, second: Floats
) -> list[Floats]:
    """The derivatives of the log of a sum are means and covariances of its terms' derivatives."""

    def average(values: Floats) -> Floats:
        return np.einsum("ij,ij->j", shares, values)

    cost = alpha * deviance
    slope = cost + first
    mean_excess, mean_slope = average(excess), average(slope)
    excess, slope = excess - mean_excess, slope - mean_slope
    return [
        (1 + alpha) * mean_excess,
        -mean_slope,
        (1 + alpha) * ((1 + alpha) * average(excess * excess) - m),
        alpha * mean_excess - (1 + alpha) * average(excess * slope),
        average(slope * slope - cost - second),
    ]


def log_tail_of_claims(
    log_rate: Floats, shape: Floats, log_y: Floats, upper: bool, by_size: bool = False
) -> Floats:
    """log P(N > 0 and the total exceeds y) if `upper`, else log P(N > 0 and it does not).

    All are flat: the Poisson mean of N, each claim's gamma shape, and y in units of the claims' scale. It is
    accurate for the tail that lies away from the mean, and for the upper one where claims are rare.
    `by_size` weights each total by its share of the mean, which adds one claim, whose shape is greater by 1.
    """
    rate = np.exp(log_rate)
    claims = np.exp((log_rate + shape * (log_y - np.log(shape))) / (1 + shape))
    low, high = _range(np.maximum(claims, rate) if upper else claims, np.ones(1))
    result = np.full(len(rate), np.nan)
    for rows, j, stride in _grids(low, high, np.sqrt(claims / (1 + shape))):
        chances = log_poisson(j - by_size, log_rate[rows], rate[rows])
        terms = chances + log_gamma_tail(j * shape[rows] + by_size, log_y[rows], upper)
        result[rows] = special.logsumexp(terms, axis=0) + np.log(stride)
    return result
