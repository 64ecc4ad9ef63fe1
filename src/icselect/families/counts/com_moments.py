"""What the Conway–Maxwell–Poisson needs of its mean μ and its ν, found by summing its mass function.

The log probability is written `slope` (y − μ) − ν T(y) − `constant`. T(y) is log y! less a straight line that
keeps it small near the mean, and W(y) = T(y) − `mean_t` − `trend` (y − μ) is its residual on y.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache, lru_cache

import numpy as np
from numpy.polynomial import chebyshev
from scipy.special import gammaln, logit

from icselect.arrays import Flags, Floats, Ints
from icselect.families.counts.poisson_terms import log_poisson
from icselect.families.counts.sums import NODES, panel
from icselect.families.numerics.jet import Value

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

_CELLS = 1 << 14  # counts × rows that are summed at once
_MOST_PANELS = 96
_MOST_STEPS = 60
# Up to this mean and ν, moments about zero keep enough digits, and so the rows can share their counts.
_SMALL_MEAN, _SMALL_NU = 16.0, 8.0
_HALLEY_STEPS = 8
_NEGLIGIBLE = 60.0  # minus the log of a mass that is nothing, even times ν²

# On many rows the moments are interpolated, in square cells of the log mean and the spread.
_CROWD = 96
_HALVINGS = 3  # of a cell that is not exact, as where a large ν makes the moments ripple
_FARTHEST = 256.0
_PIECE = 0.5
_POINTS = chebyshev.chebpts1(12)
_TO_SERIES = np.linalg.inv(chebyshev.chebvander(_POINTS, len(_POINTS) - 1))
_TOLERANCE = 3e-11


def statistic(y: Floats, mean: Value) -> Floats:
    """T(y)."""
    return -log_poisson(y, np.log1p(mean), 1 + mean)


def moments(log_mean: Value, spread: Value) -> Floats:
    """The quantities in NAMES, along the first axis. The spread is −log ν."""
    shape = np.broadcast(log_mean, spread).shape
    spreads, group = np.unique(spread, return_inverse=True)
    group = np.broadcast_to(group.reshape(np.shape(spread)), shape).reshape(-1)
    log_mean = np.broadcast_to(log_mean, shape).reshape(-1)
    result = np.full((len(NAMES), len(log_mean)), np.nan)
    if len(log_mean) > _CROWD:
        result = _interpolated(log_mean, spreads, group, _PIECE)
    rest = np.flatnonzero(np.isnan(result[0]))
    for halvings in range(1, _HALVINGS + 1):
        if len(rest) > 8 * _CROWD * len(spreads):
            result[:, rest] = _interpolated(log_mean[rest], spreads, group[rest], _PIECE / 2**halvings)
            rest = rest[np.isnan(result[0, rest])]
    if not len(rest):
        return result.reshape(len(NAMES), *shape)
    result[:, rest] = _summed(log_mean[rest], np.exp(-spreads[group[rest]]))
    return result.reshape(len(NAMES), *shape)


def _interpolated(log_mean: Floats, spreads: Floats, group: Ints, piece: float) -> Floats:
    """NaN but in the cells that hold enough rows, and whose Chebyshev series has converged."""
    across, down = (np.where(np.abs(x) < _FARTHEST, x, _FARTHEST) / piece for x in (log_mean, spreads))
    column, row = np.floor(across), np.floor(down)
    shared = len(log_mean) > 2 * _CROWD * len(spreads)  # then each spread has a series in the mean alone
    layer = np.arange(len(spreads)) if shared else (row - row.min()).astype(np.intp)
    key = (column - column.min()).astype(np.intp) * (layer.max() + 1) + layer[group]
    order = np.argsort(key.astype(np.min_scalar_type(key.max())), kind="stable")
    sizes = np.bincount(key)
    crowded = sizes > (0 if shared else _CROWD)
    ends, sizes = np.cumsum(sizes)[crowded], sizes[crowded]
    in_mean, in_spread = _basis((across - column)[order]), _basis(down - row)
    ordered, group = np.full((len(NAMES), len(order)), np.nan), group[order]
    for start, end in zip((ends - sizes).tolist(), ends.tolist(), strict=True):
        series = _series(column[order[start]], row[group[start]], piece)
        if series is not None and shared:
            np.matmul(series @ in_spread[:, group[start]], in_mean[:, start:end], out=ordered[:, start:end])
        elif series is not None:
            partial = series.reshape(-1, len(_POINTS)) @ in_spread[:, group[start:end]]
            ordered[:, start:end] = np.einsum(
                "qir,ir->qr", partial.reshape(*series.shape[:2], -1), in_mean[:, start:end]
            )
    places = np.empty_like(order)
    places[order] = np.arange(len(order))
    return ordered.take(places, axis=1)


def _basis(share: Floats) -> Floats:
    return np.asarray(chebyshev.chebvander(2 * share - 1, len(_POINTS) - 1).T, float)


@lru_cache(maxsize=2048)  # 26 MB at most; resamples near the geometric limit visit over a thousand
def _series(column: float, row: float, piece: float) -> Floats | None:
    """(quantities, degree in the log mean, degree in the spread) on one cell; None if it is not exact."""
    if max(column, row) * piece == _FARTHEST:
        return None
    log_mean, spread = np.meshgrid(*((at + (_POINTS + 1) / 2) * piece for at in (column, row)), indexing="ij")
    values = _summed(log_mean.ravel(), np.exp(-spread.ravel())).reshape(len(NAMES), *spread.shape)
    series = _TO_SERIES @ values @ _TO_SERIES.T
    size = np.abs(series[:4])
    slope, constant, _, variance = size[:, -2:, :2].sum(axis=(1, 2)) + size[:, :2, -2:].sum(axis=(1, 2))
    typical = series[3, 0, 0]
    return series if slope * np.sqrt(1 + typical) + constant + variance / typical < _TOLERANCE else None


def _summed(log_mean: Floats, nu: Floats) -> Floats:
    result, mean = np.full((len(NAMES), len(log_mean)), np.nan), np.exp(log_mean)
    first, last, sd = _extent(mean, nu)
    narrow = np.flatnonzero(_has_two_points(mean, nu))
    result[:, narrow] = _two_points(mean[narrow], nu[narrow])
    small = np.flatnonzero((mean <= _SMALL_MEAN) & (nu <= _SMALL_NU))
    for rows, count in _like_lengths(small, _shared_counts(last[small])):
        result[:, rows] = _solve_small(mean[rows], nu[rows], count)
    # Beyond 2^53 a float cannot tell neighbouring counts apart.
    rest = np.flatnonzero(np.isnan(result[0]) & (log_mean < 36) & np.isfinite(nu))
    panels = 1 + 2 * np.log2(np.maximum((last - first) / (NODES + np.minimum(first, sd)), 1))
    for rows, _ in _like_lengths(rest, np.minimum(NODES * panels, last - first)[rest].astype(np.intp)):
        result[:, rows] = _solve(mean[rows], nu[rows])
    return result


def _has_two_points(mean: Floats, nu: Floats) -> Flags:
    """Whether only the counts beside the mean have any mass."""
    whole, fraction = np.divmod(mean, 1.0)
    odds = logit(fraction)
    return (
        (nu / (whole + 2) > _NEGLIGIBLE + np.where(whole > 0, np.abs(odds), odds.clip(0)))
        & (nu < np.inf)
        & (mean > 0)
    )


def _two_points(mean: Floats, nu: Floats) -> Floats:
    """As `_solve`, in closed form."""
    whole, fraction = np.divmod(mean, 1.0)
    t, trend = statistic(whole, mean), np.log1p((whole - mean) / (1 + mean))
    slope, variance = logit(fraction) + nu * trend, fraction * (1 - fraction)
    constant = -slope * fraction - nu * t - np.log1p(-fraction)
    w_zero = np.where(whole > 0, 1 + mean - t + trend * whole, 0.0)
    log_zero = np.log1p(-fraction) - logit(fraction) * whole - nu * w_zero
    higher = variance * (1 - 2 * fraction), *np.zeros((3, len(mean)))
    return np.stack([slope, constant, log_zero, variance, t + fraction * trend, trend, w_zero, *higher])


def _like_lengths(rows: Ints, lengths: Ints) -> Iterator[tuple[Ints, int]]:
    """Pieces of the rows, each with its greatest length, which every row in it pays for."""
    order = np.argsort(-lengths)
    rows, lengths = rows[order], lengths[order]
    while len(rows):
        longest = int(lengths[0])
        size = max(_CELLS // longest, 32)
        size = int(np.count_nonzero(np.cumsum(longest - lengths[:size]) < _CELLS // 4))
        yield rows[:size], longest
        rows, lengths = rows[size:], lengths[size:]


@cache
def _shared_grid() -> tuple[Floats, Floats]:
    """For any small mean: each count's y, −log y! and log weight, and the products that are summed."""
    mean, nothing = np.full(1, _SMALL_MEAN), np.zeros(1)
    counts, log_weights = _grid(mean, nothing, 2 * _extent(mean, nothing + 1e-9)[1], nothing)
    y, log = counts[:, 0], gammaln(counts[:, 0] + 1)
    products = [y > 0, y, y**2, y**3, log, y * log, y * y * log, log**2, y * log**2]
    return np.column_stack([y, -log, log_weights[:, 0]]), np.array(products)


def _shared_counts(last: Floats) -> Ints:
    """How many of the shared counts reach `last`. A panel that skips counts is taken whole."""
    count = _shared_grid()[0][:, 0].searchsorted(last) + 1
    return np.where(count > last, count, -(-count // NODES) * NODES)


def _solve_small(mean: Floats, nu: Floats, count: int) -> Floats:
    """As `_solve`, by matrix products over the first `count` shared counts. NaN where λ does not settle."""
    exponents, products = _shared_grid()
    exponents, products = exponents[:count], products[:, :count]

    def sums(coefficients: Floats, wanted: Floats) -> Floats:
        terms = np.maximum(exponents @ coefficients, -700.0)  # an underflow is slow
        return wanted @ np.exp(terms, out=terms)

    # Halley's method for log λ, on the log of the mean. The start is exact where ν is 0 or 1.
    tilt = np.log1p(mean)
    log_rate = np.log(mean) + (nu - 1) * np.where(nu < 1, tilt, np.log(np.maximum(mean + 0.5, 1)))
    coefficients, going = np.stack([log_rate, nu, np.ones(len(nu))]), np.arange(len(nu))
    for _ in range(_HALLEY_STEPS):
        rest, first, second, third = sums(coefficients[:, going], products[:4])
        found, ratio = first / (1 + rest), second / first
        miss, rate = np.log(found / mean[going]), ratio - found
        bend = third / first - ratio * ratio - found * rate
        step = miss / np.maximum(rate - miss * bend / (2 * rate), rate / 2)
        coefficients[0, going] -= np.clip(step, -2, 2)
        going = going[~(np.abs(step) * (1 + found) < 2e-5)]
        if not len(going):
            break
    coefficients[0, going] = np.nan

    rest, *totals = sums(coefficients, products)
    y, yy, yyy, log, y_log, yy_log, log_log, y_log_log = np.array(totals) / (1 + rest)
    variance, covariance = yy - y * y, y_log - y * log
    trend, log_variance = covariance / variance, log_log - log * log
    yyy = yyy - y * (3 * variance + y * y)
    yy_log = yy_log - 2 * y * covariance - yy * log
    y_log_log = y_log_log - 2 * log * covariance - y * log_log
    slope, log_total = coefficients[0] - nu * tilt, np.log1p(rest)
    yyw = yy_log - trend * yyy
    return np.stack(
        [
            slope,
            log_total - slope * mean - nu * (1 + mean),
            -log_total,
            variance,
            log + 1 + mean * (1 - tilt),
            trend - tilt,
            trend * y - log,
            yyy,
            yyw,
            y_log_log - trend * (yy_log + yyw),
            log_variance - trend * covariance,
        ]
    )


def _extent(mean: Floats, nu: Floats) -> tuple[Floats, Floats, Floats]:
    """The first and last counts that matter to each distribution, and about its standard deviation."""
    # The variance is at most about μ/ν, and never above the geometric's.
    scale = np.minimum(1 / nu, 1 + mean)
    sd = np.sqrt(mean * scale)
    reach = np.where(mean < 1, np.minimum(1, 1 / np.log1p(1 / mean) / scale), 1)
    return np.maximum(np.floor(mean - 9 * sd - 3), 0), mean + 9 * sd + 32 * scale * reach + 5, sd


def _grid(mean: Floats, position: Floats, end: Floats, sd: Floats) -> tuple[Floats, Floats]:
    """Counts (down) and log weights that sum each distribution (across) over its `_extent`."""
    if (longest := np.max(end - position)) < NODES:
        counts = position + np.arange(np.ceil(longest))[:, None]
        return counts, np.zeros(counts.shape)
    panels: list[Floats] = []
    log_weights = []
    while np.any(position < end) and len(panels) < _MOST_PANELS:
        width, nodes, weights = panel(np.minimum(position, np.maximum(2.5 * sd, (position - mean) / 2)))
        panels.append(position + nodes.T)
        log_weights.append(weights.T)
        position = position + width
    return np.concatenate(panels), np.concatenate(log_weights)


def _find_slope(centred: Floats, log_mass: Floats, start: Floats) -> Floats:
    """The tilt at which the counts above the mean balance those below it.

    The log of the ratio of the two sides is nearly straight in the tilt, so Newton's method is safe.
    """
    log_moment = log_mass + np.log(np.abs(centred))
    sides = []
    for side in (centred > 0, centred < 0):
        used = side.any(axis=1)
        sides.append((centred[used], np.where(side[used], log_moment[used], -np.inf)))
    slope, going = start.copy(), np.arange(len(start))
    for _ in range(_MOST_STEPS):
        imbalance = rate = np.zeros(len(going))
        for sign, (distance, log_terms) in zip((1, -1), sides, strict=True):
            terms = log_terms + slope[going] * distance
            top = terms.max(axis=0)
            terms = np.exp(np.maximum(terms - top, -200))
            total = terms.sum(axis=0)
            imbalance = imbalance + sign * (top + np.log(total))
            rate = rate + sign * np.einsum("ij,ij->j", terms, distance) / total
        slope[going] -= imbalance / rate
        unsettled = np.abs(imbalance) > 1e-7
        if not unsettled.any():
            return slope
        if unsettled.mean() < 0.5:  # worth a copy
            going, sides = going[unsettled], [(a[:, unsettled], b[:, unsettled]) for a, b in sides]
            unsettled = unsettled[unsettled]
    slope[going[unsettled]] = np.nan
    return slope


def _solve(mean: Floats, nu: Floats) -> Floats:
    counts, log_weights = _grid(mean, *_extent(mean, nu))
    centred, t = counts - mean, statistic(counts, mean)
    log_mass = log_weights - nu * t
    # The start is exact where ν is 0 or 1 or, if the distribution is narrow, where it has two points.
    whole, fraction = np.divmod(mean, 1.0)
    narrow = logit(np.clip(fraction, 1e-300, 1 - 1e-9)) + nu * np.log((whole + 1) / (mean + 1))
    start = np.where((nu > 4 * (1 + whole)) & (fraction > 0), narrow, -np.log1p(1 / mean))
    slope = _find_slope(centred, log_mass, start)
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
