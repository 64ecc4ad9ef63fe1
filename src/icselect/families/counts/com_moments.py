"""What the Conway–Maxwell–Poisson needs of its mean μ and its ν, found by summing its mass function.

The log probability is written `slope` (y − μ) − ν T(y) − `constant`. T(y) is log y! less a straight line that
keeps it small near the mean, and W(y) = T(y) − `mean_t` − `trend` (y − μ) is its residual on y.
"""

from __future__ import annotations

import numpy as np
from numpy.polynomial import chebyshev

from icselect.arrays import Floats
from icselect.families.counts.special import log_poisson
from icselect.families.counts.sums import panel
from icselect.families.jet import Value
from icselect.pieces import pieces

NAMES = (
    "slope",
    "constant",
    "log_zero",
    "variance",
    "mean_t",
    "trend",
    "w_zero",  # W(0)
    "yyy",  # E (Y − μ)³
    "yyw",  # E (Y − μ)² W
    "yww",  # E (Y − μ) W²
    "ww",  # E W²
)

_AT_ONCE = 512
_MOST_PANELS = 96
_MOST_STEPS = 60

# For one ν, the moments are interpolated in the log mean, piece by piece.
_PIECE = 0.5
_POINTS = chebyshev.chebpts1(12)
_TO_SERIES = np.linalg.inv(chebyshev.chebvander(_POINTS, len(_POINTS) - 1))
_TOLERANCE = 3e-11


def statistic(y: Floats, mean: Value) -> Floats:
    """T(y)."""
    return -log_poisson(y, np.log1p(mean), 1 + mean)


def moments(log_mean: Value, nu: Value) -> Floats:
    """The quantities in NAMES, along the first axis."""
    shape = np.broadcast(log_mean, nu).shape
    log_mean = np.broadcast_to(log_mean, shape).reshape(-1)
    distinct, group = np.unique(nu, return_inverse=True)
    group = np.broadcast_to(group.reshape(np.shape(nu)), shape).reshape(-1)
    result = np.full((len(NAMES), len(log_mean)), np.nan)
    if len(log_mean) > 4 * len(_POINTS) * len(distinct):
        _interpolate(result, log_mean, distinct, group)
    rest = np.flatnonzero(np.isnan(result[0]))
    result[:, rest] = _summed(log_mean[rest], distinct[group[rest]])
    return result.reshape(len(NAMES), *shape)


def _interpolate(result: Floats, log_mean: Floats, nu: Floats, group: Value) -> None:
    """Fill in the rows of each piece that holds enough of them, if its Chebyshev series has converged."""
    position = np.fmin(log_mean, 100.0) / _PIECE
    piece = np.floor(position)
    key = (piece - piece.min()).astype(np.intp) * len(nu) + group
    order = np.argsort(key.astype(np.min_scalar_type(key.max())), kind="stable")
    sizes = np.bincount(key)
    crowded = sizes > len(_POINTS)
    ends, sizes = np.cumsum(sizes)[crowded], sizes[crowded]
    leaders = order[ends - 1]
    points = (piece[leaders, None] + (_POINTS + 1) / 2) * _PIECE
    values = _summed(points.reshape(-1), np.repeat(nu[group[leaders]], len(_POINTS)))
    series = values.reshape(len(NAMES), *points.shape) @ _TO_SERIES.T
    slope, constant, _, variance = np.abs(series[:4, :, -2:]).sum(axis=2)
    typical = series[3, :, 0]
    converged = slope * np.sqrt(1 + typical) + constant + variance / typical < _TOLERANCE
    basis = chebyshev.chebvander(2 * (position - piece)[order] - 1, len(_POINTS) - 1).T
    ordered = np.full_like(result, np.nan)
    for index in np.flatnonzero(converged):
        rows = slice(ends[index] - sizes[index], ends[index])
        ordered[:, rows] = series[:, index] @ basis[:, rows]
    result[:, order] = ordered


def _summed(log_mean: Floats, nu: Floats) -> Floats:
    result = np.full((len(NAMES), len(log_mean)), np.nan)
    # Beyond 2^53 a float cannot tell neighbouring counts apart.
    usable = np.flatnonzero((log_mean < 36) & np.isfinite(nu))
    usable = usable[np.argsort(log_mean[usable])]  # like means need like grids
    for piece in pieces(len(usable), _AT_ONCE):
        rows = usable[piece]
        result[:, rows] = _solve(np.exp(log_mean[rows]), nu[rows])
    return result


def _grid(mean: Floats, nu: Floats) -> tuple[Floats, Floats]:
    """Counts (down) and log weights that sum each distribution (across) to full precision."""
    # The variance is at most about μ/ν, and never above the geometric's.
    scale = np.minimum(1 / nu, 1 + mean)
    sd = np.sqrt(mean * scale)
    reach = np.where(mean < 1, np.minimum(1, 1 / np.log1p(1 / mean) / scale), 1)
    end = mean + 9 * sd + 32 * scale * reach + 5
    position = np.maximum(np.floor(mean - 9 * sd - 3), 0)
    counts: list[Floats] = []
    log_weights = []
    while np.any(position < end) and len(counts) < _MOST_PANELS:
        width, nodes, weights = panel(np.minimum(position, np.maximum(2.5 * sd, (position - mean) / 2)))
        counts.append(position + nodes.T)
        log_weights.append(weights.T)
        position = position + width
    return np.concatenate(counts), np.concatenate(log_weights)


def _find_slope(centred: Floats, log_mass: Floats, start: Floats) -> Floats:
    """The tilt at which the counts above the mean balance those below it.

    The log of the ratio of the two sides is nearly straight in the tilt, so Newton's method is safe.
    """
    log_moment = log_mass + np.log(np.abs(centred))
    sides = []
    for side in (centred > 0, centred < 0):
        used = side.any(axis=1)
        sides.append((centred[used], np.where(side[used], log_moment[used], -np.inf)))
    slope = start
    for _ in range(_MOST_STEPS):
        imbalance = rate = 0.0
        for sign, (distance, log_terms) in zip((1, -1), sides, strict=True):
            terms = log_terms + slope * distance
            top = terms.max(axis=0)
            terms = np.exp(np.maximum(terms - top, -200))
            total = terms.sum(axis=0)
            imbalance += sign * (top + np.log(total))
            rate += sign * np.einsum("ij,ij->j", terms, distance) / total
        slope = slope - imbalance / rate
        if not np.any(np.abs(imbalance) > 1e-7):
            break
    return np.where(np.abs(imbalance) > 1e-7, np.nan, slope)


def _solve(mean: Floats, nu: Floats) -> Floats:
    counts, log_weights = _grid(mean, nu)
    centred, t = counts - mean, statistic(counts, mean)
    log_mass = log_weights - nu * t
    slope = _find_slope(centred, log_mass, -np.log1p(1 / mean))
    log_mass += slope * centred

    # The largest term is set apart, so that a probability near 1 keeps its logarithm's digits.
    peak = log_mass.argmax(axis=0), np.arange(len(mean))
    mass = np.exp(log_mass - log_mass[peak])
    mass[peak] = 0.0
    rest = mass.sum(axis=0)
    mass[peak] = 1.0
    mass /= 1 + rest
    constant = log_mass[peak] + np.log1p(rest)
    t_zero, t_peak = 1 + mean, t[peak]
    log_zero = np.where(counts[peak] == 0, -np.log1p(rest), -slope * mean - nu * t_zero - constant)

    def expect(a: Floats, b: Floats) -> Floats:
        return np.einsum("ij,ij->j", a, b)

    t -= t_peak
    mean_t = expect(mass, t)
    t -= mean_t
    mass_y = mass * centred
    variance = expect(mass_y, centred)
    trend = expect(mass_y, t) / variance
    w = t - trend * centred
    w_zero = (t_zero - t_peak) - mean_t + trend * mean
    yy, ww = centred * centred, w * w
    higher = expect(mass_y, yy), expect(mass * w, yy), expect(mass_y, ww), expect(mass, ww)
    return np.stack([slope, constant, log_zero, variance, t_peak + mean_t, trend, w_zero, *higher])
