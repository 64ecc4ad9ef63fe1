"""Sums of smooth positive terms over ranges of whole numbers, with work that grows as the log of the range.

A range is cut into panels that double in width away from its ends. A panel of 16 numbers is added term by
term. A wider one is sampled at 16 whole numbers, with weights that sum every polynomial of degree 15 exactly.
"""

from __future__ import annotations

from functools import cache
from itertools import pairwise

import numpy as np

from icselect.arrays import Floats, Ints
from icselect.families.kernels.kernel import Predictors
from icselect.families.kernels.piecewise import Formula, assign, take
from icselect.families.numerics.jet import Jet, Value, logaddexp, pairs
from icselect.pieces import pieces

NODES = 16
_LEVELS = 160  # a panel of level i is 16 · 2^i wide
_NEGLIGIBLE = -35.0  # the log of a share of the sum
_ROWS_AT_ONCE = 2048


@cache
def _rules() -> tuple[Floats, Floats]:
    """Nodes and log weights by level: the zeros of the discrete Legendre (Gram) polynomial, rounded."""
    width = NODES * 2.0 ** np.arange(_LEVELS)[:, None]
    degree = np.arange(1, NODES)
    recurrence = degree * np.sqrt((1 - (degree / width) ** 2) / (4 * degree**2 - 1)) / 2
    jacobi = np.zeros((_LEVELS, NODES, NODES))
    jacobi[:, degree, degree - 1] = recurrence
    nodes = np.round(np.linalg.eigvalsh(jacobi) * width + (width - 1) / 2)
    x = (nodes - (width - 1) / 2) / width
    polynomials = [np.ones_like(x), x / recurrence[:, :1]]
    for k in range(1, NODES - 1):
        polynomials.append(
            (x * polynomials[k] - recurrence[:, [k - 1]] * polynomials[k - 1]) / recurrence[:, [k]]
        )
    # Each polynomial but the constant sums to zero over the panel.
    shares = np.linalg.inv(np.stack(polynomials, axis=1))[:, :, 0]
    log_weights = np.log(shares * width)
    log_weights[0] = 0.0
    return nodes, log_weights


def panel(widest: Value) -> tuple[Floats, Floats, Floats]:
    """The widest panel within `widest`, or else the narrowest: its width, nodes and log weights."""
    level = np.clip(np.frexp(widest / NODES)[1] - 1, 0, _LEVELS - 1)
    nodes, log_weights = _rules()
    return np.ldexp(float(NODES), level), nodes[level], log_weights[level]


def log_sum(term: Formula, eta: Predictors, start: Value, count: Floats, step: int) -> Jet:
    """log Σ exp(term(k, eta)) over `count` whole numbers from `start`, going up (`step` 1) or down (−1).

    Arguments are flat, and a count may be zero or infinite. The terms may change quickly near the ends of the
    range, but any peak must be about as wide as its distance from the nearer end. Terms that have fallen to
    nothing may rise again only towards the far end.
    """
    start = np.broadcast_to(start, count.shape)
    total = Jet(np.full(count.shape, -np.inf))
    # Every row of a piece pays for its longest sum, so on many rows the short sums go by themselves.
    ends = (0, 2, 4, 8, np.inf) if len(count) > _ROWS_AT_ONCE else (0, np.inf)
    for shortest, longest in pairwise(ends):
        wanted = np.flatnonzero((count > shortest) & (count <= longest))
        for piece in pieces(len(wanted), int(_ROWS_AT_ONCE * max(1, NODES / longest))):
            rows = wanted[piece]
            assign(total, rows, _both_ends(term, take(eta, rows), start[rows], count[rows], step))
    return total


def _both_ends(term: Formula, eta: Predictors, start: Floats, count: Floats, step: int) -> Jet:
    total = Jet(np.full(count.shape, -np.inf))
    halved = (count > 2 * NODES) & np.isfinite(count)
    near = np.where(halved, 2.0 ** np.floor(np.log2(count / 1.5)), count)
    _sweep(total, np.arange(len(count)), term, eta, start, near, step, until_negligible=True)
    rows = np.flatnonzero(halved)
    if len(rows):
        end = start + step * (count - 1)
        edges = term(np.stack([start + step * near, end], axis=1)[rows], take(eta, (rows, None))).value
        rows = rows[edges.max(axis=1) + np.log(count[rows]) > total.value[rows] + _NEGLIGIBLE]
        _sweep(total, rows, term, eta, end, count - near, -step, until_negligible=False)
    return total


def _sweep(
    total: Jet,
    rows: Ints,
    term: Formula,
    eta: Predictors,
    start: Floats,
    count: Floats,
    step: int,
    until_negligible: bool,
) -> None:
    """Add panels to `total` until each of the rows has had its `count` terms."""
    done = np.zeros(len(rows))
    for _ in range(_LEVELS):
        if not len(rows):
            return
        left = count[rows] - done
        width, nodes, log_weights = panel(np.minimum(done, left))
        if left.min() < NODES:
            used = slice(int(min(left.max(), NODES)))
            log_weights = np.where(nodes[:, used] < left[:, None], log_weights[:, used], -np.inf)
            nodes = np.minimum(nodes[:, used], left[:, None] - 1)
        terms = term((start[rows] + step * done)[:, None] + step * nodes, take(eta, (rows, None)))
        added = log_weighted_sum(terms, log_weights)
        if done[0] or not until_negligible:
            added = logaddexp(total.map(lambda array, rows=rows: array[rows]), added)  # type: ignore[misc]
        assign(total, rows, added)
        done += width
        going = done < count[rows]
        if until_negligible:
            first, last = terms.value[:, 0], terms.value[:, -1]
            going &= (last > first) | (last + np.log(done) > added.value + _NEGLIGIBLE)
        rows, done = rows[going], done[going]
    total.value[rows] = np.nan


def log_weighted_sum(terms: Jet, log_weights: Floats) -> Jet:
    """The log of the weighted sum along each row. Its derivatives are moments of the terms' derivatives."""
    shares = terms.value + log_weights
    top = np.maximum(shares.max(axis=1), -1e300)
    shares -= top[:, None]
    np.exp(shares, out=shares)
    mass = np.einsum("ij->i", shares)
    total = Jet(top + np.log(mass))
    if not terms.d:
        return total
    shares /= np.maximum(mass, 1.0)[:, None]

    def average(values: Value) -> Floats:
        return np.einsum("ij,ij->i", shares, np.broadcast_to(values, shares.shape))

    total.d = {name: average(slope) for name, slope in terms.d.items()}
    centred = {name: slope - total.d[name][:, None] for name, slope in terms.d.items()}
    total.dd = {
        (a, b): average(centred[a] * centred[b] + terms.dd.get((a, b), 0.0)) for a, b in pairs(centred)
    }
    return total
