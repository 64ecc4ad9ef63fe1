"""Fewer rows for the same sum: exactly by merging ties, or very nearly by a quadrature rule."""

from dataclasses import replace
from functools import reduce
from itertools import accumulate

import numpy as np

from icselect.arrays import Floats
from icselect.fitting.likelihood.contributions import Contribution
from icselect.pieces import pieces

_BINS = 512
_FINER_BINS = 64
_OUTER = 8
_FEW = 2 * _FINER_BINS
_WORTH_JOINING = 8000  # rows
_PROBE = 4096
_SMALL_COUNT = 4096
_WORTH_A_COPY = 0.6  # the share of the rows that is left
_CHUNK = 1 << 14
WORTH_BINNING = 6 * _BINS


def merge_ties(part: Contribution) -> Contribution:
    """The same contribution with each distinct row once, where there are enough ties to repay the sort."""
    if part.y.ndim > 1 or len(part) < (_PROBE if part.designs else 2):
        return part
    columns = [column for column in (part.y, part.end, part.offset, part.size) if column is not None]
    columns += [column for design in dict.fromkeys(part.designs.values()) for column in design.stored()]
    for sampled in accumulate((column[:: max(1, len(part) // _PROBE)] for column in columns), _mixed):
        probe = np.sort(sampled)
        # A sample meets only a like share of the ties. Covariates make a row costly enough to allow for that.
        enough = 0.2 * len(probe) * (len(probe) / len(part) if part.designs else 1)
        if np.count_nonzero(probe[1:] == probe[:-1]) < enough:
            return part
    key = reduce(_mixed, columns)
    if len(columns) == 1 and not part.designs and (part.weights is None or part.weights.ndim == 1):
        if probe[0] >= 0 and probe[-1] < _SMALL_COUNT and np.all(probe == np.floor(probe)):
            codes = key.astype(np.intp)
            if np.array_equal(codes, key) and codes.min() >= 0 and codes.max() < len(key) + _SMALL_COUNT:
                totals = np.bincount(codes, part.weights)
                seen = np.flatnonzero(totals)
                return replace(part, y=seen.astype(float), weights=totals[seen].astype(float))
        if part.weights is None:
            values, counts = np.unique(key, return_counts=True)
            return replace(part, y=values, weights=counts.astype(float))
    order, fresh = np.argsort(key), np.zeros(len(key), dtype=bool)
    fresh[0] = True
    for column in columns:  # equal keys prove nothing
        ordered = column[order]
        fresh[1:] |= ordered[1:] != ordered[:-1]
    firsts = np.flatnonzero(fresh)
    if part.designs and len(firsts) > _WORTH_A_COPY * len(part):
        return part
    weights = np.ones(len(key)) if part.weights is None else part.weights[..., order]
    merged = replace(part, weights=None).take(order[firsts])
    return replace(merged, weights=np.add.reduceat(weights, firsts, axis=-1))


def _mixed(key: Floats, column: Floats) -> Floats:
    """One number for each row, on which equal rows agree and others seldom do."""
    return np.pi / 3 * key + column


def join_tails(parts: list[Contribution]) -> list[Contribution]:
    """Limits and deductibles as one contribution, where they are so few that much of the cost is in calls."""
    tails = [part for part in parts if part.kind == "above" and part.y.ndim == 1 and part.size is None]
    if len(tails) != 2 or sum(map(len, tails)) > _WORTH_JOINING:
        return parts
    first, second = tails
    problems = np.broadcast_shapes(*(tail.weights.shape[:-1] for tail in tails if tail.weights is not None))
    weights = [
        np.broadcast_to(1.0 if tail.weights is None else tail.weights, (*problems, len(tail)))
        for tail in tails
    ]
    window = np.repeat([tail.window for tail in tails], list(map(len, tails)))
    designs = {own: own.followed_by(second.designs[role]) for role, own in first.designs.items()}
    joined = Contribution(
        "above",
        np.append(first.y, second.y),
        weights=np.hstack(weights),
        offset=None
        if first.offset is None or second.offset is None
        else np.append(first.offset, second.offset),
        designs={role: designs[own] for role, own in first.designs.items()},
        window=window,
    )
    return [*(part for part in parts if part not in tails), joined]


def is_plain(part: Contribution) -> bool:
    """Whether its rows differ only in `y` and their weights."""
    return not part.designs and part.end is None and part.offset is None and part.size is None


def is_shared(part: Contribution) -> bool:
    """Whether it is the same in every problem."""
    return part.y.ndim == 1 and (part.weights is None or part.weights.ndim == 1)


def binned(part: Contribution, refinement: int = 1) -> Contribution:
    """Two nodes for each of 512 bins, matching its weight and first three moments (a Gauss rule).

    The sum of any smooth function is then right to the fourth power of the width of a bin. A family can put
    an endpoint of any sharpness at the smallest or largest value, so the bins grow finer towards those.
    `refinement` divides every bin into so many.
    """
    outer = _OUTER * refinement
    y, weights = np.concatenate(_nodes(part, _BINS * refinement, outer, outer, refinement), axis=1)
    return replace(part, y=y, weights=weights)


def _nodes(part: Contribution, count: int, below: int, above: int, refinement: int) -> list[Floats]:
    """Values over weights, from `count` bins. That many bins `below` and `above` are divided again."""
    low, high = part.y.min(), part.y.max()
    weights = np.broadcast_to(1.0 if part.weights is None else part.weights, len(part))
    if low == high:
        return [np.array([[low], [weights.sum()]])]
    if len(part) <= _FEW * refinement:
        return [np.stack([part.y, weights])]
    width = (high - low) / (count - 0.5)
    sums, lowest, highest = np.zeros((4, count)), [], []
    for rows in pieces(len(part), max(_CHUNK, 4 * count)):
        place = (part.y[rows] - low) / width
        bins = place.astype(np.intp)
        lowest.append(rows.start + np.flatnonzero(bins < below))
        highest.append(rows.start + np.flatnonzero(bins >= count - above))
        place -= bins
        power = weights[rows]
        for total in sums:
            total += np.bincount(bins, power, count)
            power = power * place
    bins = below + np.flatnonzero(sums[0, below : count - above])
    places, shares = _gauss_rule(*sums[1:, bins] / sums[0, bins])
    values = np.clip(low + width * (bins + places), low, high)
    nodes = [np.stack([values.ravel(), (shares * sums[0, bins]).ravel()])]
    for outer, sides in ((lowest, (below, 0)), (highest, (0, above))):
        if any(sides):
            nodes += _nodes(part.take(np.concatenate(outer)), _FINER_BINS * refinement, *sides, refinement)
    return nodes


def _gauss_rule(mean: Floats, second: Floats, third: Floats) -> tuple[Floats, Floats]:
    """The two places, and their shares of the weight, that have these moments about zero."""
    variance = np.maximum(second - mean**2, 1e-10)
    lean = np.clip((third - 3 * mean * second + 2 * mean**3) / (2 * variance), -1, 1)
    half = np.sqrt(variance + lean**2) * np.array([[-1.0], [1.0]])
    return mean + lean + half, (half - lean) / (2 * half)
