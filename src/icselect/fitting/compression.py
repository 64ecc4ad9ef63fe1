"""Fewer rows for the same sum: exactly by merging ties, or very nearly by a quadrature rule."""

from dataclasses import replace

import numpy as np

from icselect.fitting.terms import Term
from icselect.pieces import pieces

_BINS = 512
_PROBE = 4096
_SMALL_COUNT = 4096
_CHUNK = 1 << 16
WORTH_SUMMARY = 6 * _BINS


def merge_ties(term: Term) -> Term:
    """The same term with one row for each distinct value, where there are enough ties to repay the sort."""
    keys = [key for key in (term.y, term.end, term.offset, term.size) if key is not None]
    if term.designs or len(keys) > 2 or term.y.ndim > 1 or len(term) < 2:
        return term
    key = keys[0] if len(keys) == 1 else keys[0] + 1j * keys[1]
    probe = np.sort(key[:: max(1, len(key) // _PROBE)])
    if np.count_nonzero(probe[1:] == probe[:-1]) < 0.2 * len(probe):
        return term
    if len(keys) == 1 and (term.weights is None or term.weights.ndim == 1):
        if probe[0] >= 0 and probe[-1] < _SMALL_COUNT and np.all(probe == np.floor(probe)):
            codes = key.astype(np.intp)
            if np.array_equal(codes, key) and codes.min() >= 0 and codes.max() < len(key) + _SMALL_COUNT:
                totals = np.bincount(codes, term.weights)
                seen = np.flatnonzero(totals)
                return replace(term, y=seen.astype(float), weights=totals[seen].astype(float), rows=None)
        if term.weights is None:
            values, counts = np.unique(key, return_counts=True)
            return replace(term, y=values, weights=counts.astype(float), rows=None)
    order = np.argsort(key)
    ordered = key[order]
    firsts = np.flatnonzero(np.concatenate([[True], ordered[1:] != ordered[:-1]]))
    weights = np.ones(len(key)) if term.weights is None else term.weights[..., order]
    return replace(term.take(order[firsts]), weights=np.add.reduceat(weights, firsts, axis=-1), rows=None)


def can_summarise(term: Term) -> bool:
    plain = not term.designs and term.end is None and term.offset is None and term.size is None
    return plain and term.y.ndim == 1 and (term.weights is None or term.weights.ndim == 1)


def summarise(term: Term) -> Term:
    """Two nodes for each of 512 bins, matching its weight and first three moments (a Gauss rule).

    The sum of any smooth function is then right to the fourth power of the width of a bin. The smallest and
    largest rows stand for themselves, since they fix where a family's wall can be.
    """
    ends = term.take(np.array([term.y.argmin(), term.y.argmax()]))
    end_weights = np.ones(2) if ends.weights is None else ends.weights
    low, width = ends.y[0], max(ends.y[1] - ends.y[0], 1e-300) / _BINS
    sums = np.zeros((4, _BINS + 1))
    parts = [term.take(rows) for rows in pieces(len(term), _CHUNK)]
    for part in (*parts, replace(ends, weights=-end_weights)):
        place = (part.y - low) / width
        bins = place.astype(np.intp)
        place -= bins
        power = np.ones(len(part)) if part.weights is None else part.weights
        for total in sums:
            total += np.bincount(bins, power, _BINS + 1)
            power = power * place
    bins = np.flatnonzero(sums[0])
    mass = sums[0, bins]
    mean, second, third = sums[1:, bins] / mass
    variance = np.maximum(second - mean**2, 1e-10)
    lean = np.clip((third - 3 * mean * second + 2 * mean**3) / (2 * variance), -1, 1)
    half = np.sqrt(variance + lean**2)
    upper_share = (half - lean) / (2 * half)
    nodes = low + width * np.concatenate([bins + mean + lean - half, bins + mean + lean + half])
    weights = np.concatenate([mass * (1 - upper_share), mass * upper_share, end_weights])
    return replace(term, y=np.concatenate([np.clip(nodes, *ends.y), ends.y]), weights=weights, rows=None)
