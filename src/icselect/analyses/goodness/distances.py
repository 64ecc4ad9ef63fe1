"""How far the responses' places in their own distributions are from uniform.

For exact values these are the classical statistics (Stephens 1974). A count, a band or a censored tail is
spread evenly over the probability that it spans (Czado, Gneiting and Held 2009), so nothing is random.
"""

from __future__ import annotations

import numpy as np
from scipy import special

from icselect.arrays import Floats
from icselect.simulation.residuals import Places

NAMES = ("ks", "ad", "cvm", "chi_square")

_NARROW = 1e-9  # a span of less probability counts as a point
_FARTHEST = 40.0  # a span is followed out to this logit
_MESH = np.arange(-20, 20.1, 0.25)  # logits that keep every step short enough for Simpson's rule


def equal_classes(count: int) -> int:
    """Moore's (1986) 2n^0.4 classes, each expecting at least 5 observations, and no more than 50."""
    return int(np.clip(min(2 * count**0.4, count / 5), 2, 50))


@np.errstate(all="ignore")
def distances(places: Places, weights: Floats | None, count: int) -> Floats:
    """(4, samples), in the order of NAMES. The chi-square is over classes of equal probability."""
    classes = equal_classes(count)
    if places.exact and weights is None:
        *found, shares = _of_points(np.atleast_2d(places.low), classes)
    else:
        parts = (places.low, places.high, (1.0 if weights is None else weights) / count)
        low, high, mass = np.broadcast_arrays(*map(np.atleast_2d, parts))
        *found, shares = _of_spans(low, high, mass, classes, count)
    return np.array([*found, count * classes * np.square(shares - 1 / classes).sum(axis=1)])


def _of_points(logits: Floats, classes: int) -> tuple[Floats, ...]:
    samples, n = logits.shape
    logits = np.sort(logits, axis=1)
    small = np.exp(-np.abs(logits))
    u = np.where(logits < 0, small, 1.0) / (1 + small)
    log_u = np.minimum(logits, 0.0) - np.log1p(small)
    middles = (np.arange(n) + 0.5) / n
    gaps = u - middles
    ks = np.abs(gaps).max(axis=1) + 0.5 / n
    # With log(1 − u) = log u − logit, the two sums of Anderson and Darling's formula become one.
    ad = -n - 2 * (log_u - (1 - middles) * logits).sum(axis=1)
    cvm = 1 / (12 * n) + np.square(gaps).sum(axis=1)
    cells = np.minimum((u * classes).astype(np.intp), classes - 1) + classes * np.arange(samples)[:, None]
    return ks, ad, cvm, np.bincount(cells.ravel(), minlength=samples * classes).reshape(samples, -1) / n


def _of_spans(low: Floats, high: Floats, mass: Floats, classes: int, n: int) -> tuple[Floats, ...]:
    """The distribution function is straight between knots, where it jumps or changes its slope."""
    samples = len(low)
    width = np.where(
        low > 0, special.expit(-low) - special.expit(-high), special.expit(high) - special.expit(low)
    )
    point = ~(width >= _NARROW)
    at = np.where(mass > 0, np.where(np.isfinite(low), low, high), 0.0)
    slope = np.where(point, 0.0, mass / width)
    cuts = special.logit(np.arange(1, classes) / classes)
    mesh = np.broadcast_to(np.concatenate([cuts, _MESH]), (samples, len(cuts) + len(_MESH)))
    starts, ends = (np.where(point, at, np.clip(end, -_FARTHEST, _FARTHEST)) for end in (low, high))
    knots = np.hstack([mesh, starts, ends])
    order = np.argsort(knots, axis=1)

    def ordered(*parts: Floats) -> Floats:
        return np.take_along_axis(np.hstack([np.zeros(mesh.shape), *parts]), order, axis=1)

    knots = np.take_along_axis(knots, order, axis=1)
    jumps, slopes = (
        ordered(mass * point, np.zeros(low.shape)),
        np.cumsum(ordered(slope, -slope), axis=1)[:, :-1],
    )
    u = special.expit(knots)
    steps = np.diff(u, axis=1)
    rises = jumps.copy()
    rises[:, 1:] += slopes * steps
    after = np.cumsum(rises, axis=1)
    gap_after, gap_before = after - u, after - jumps - u
    ks = np.maximum(np.abs(gap_after), np.abs(gap_before)).max(axis=1)
    first, last = gap_after[:, :-1], gap_before[:, 1:]
    cvm = n * (steps * (first * first + first * last + last * last)).sum(axis=1) / 3
    # Anderson and Darling's weight du / u(1 − u) is the step in the logit.
    middle = first + (slopes - 1) * (special.expit((knots[:, :-1] + knots[:, 1:]) / 2) - u[:, :-1])
    ad = n * (np.diff(knots, axis=1) * (first * first + 4 * middle * middle + last * last)).sum(axis=1) / 6
    at_cuts = after[order < len(cuts)].reshape(samples, -1)
    return ks, np.where(np.isnan(ad), np.inf, ad), cvm, np.diff(at_cuts, axis=1, prepend=0.0, append=1.0)
