"""The distribution of a recorded value, averaged over the rows, and the frequencies that it expects."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from icselect.arrays import Floats, Ints
from icselect.families.distributions.mixed import MixedDistribution
from icselect.families.kernels.kernel import LOCATION
from icselect.families.numerics.jet import Value
from icselect.fitting import Estimate
from icselect.pieces import pieces, spread_sample
from icselect.simulation.draws import row_distribution
from icselect.simulation.scheme import ObservationScheme

_MOST_ROWS = 2048
_MOST_MIXED_ROWS = 64
_FEW_VALUES = 16
_CELLS = 1 << 17
_ROUNDING = 1e-11


@dataclass(frozen=True, eq=False)
class Frequencies:
    """Class j is (edges[j], edges[j + 1]]. The outer two take in everything beyond them."""

    edges: Floats
    observed: Floats
    expected: Floats


def representative_rows(
    estimate: Estimate, scheme: ObservationScheme, most: int = _MOST_ROWS
) -> ObservationScheme:
    """Rows whose weighted average stands for all of them: exactly, if at most `most` are distinct."""
    rows, groups = scheme.rows, scheme.groups
    if rows.effects is not None:  # each costs an integral, and the effects smooth over their differences
        most = min(most, _MOST_MIXED_ROWS)
    if groups is not None and len(groups) <= most:
        return scheme.take(groups.first, groups.sizes.astype(float))
    weights = rows.row_weights
    if len(rows) <= most:
        return scheme.take(np.arange(len(rows)), weights)
    # One from each stratum of the rows, in order of their location and thresholds. The strata shrink to
    # single rows at the two ends, since a few extreme rows can make the whole of the tail.
    order = _in_order(
        [estimate.without_effects(rows).eta.get(LOCATION), rows.truncated_below, rows.limit], len(rows)
    )
    cuts = scheme.count * np.sin(np.linspace(0, np.pi / 2, most + 1)) ** 2
    places = np.searchsorted(np.cumsum(weights[order]), (cuts[:-1] + cuts[1:]) / 2)
    return scheme.take(order[places], np.diff(cuts))


def _in_order(keys: Sequence[Value | None], count: int) -> Ints:
    """Keys with few values lead, or the first with many would leave their mix to chance."""
    varying = [np.asarray(key) for key in keys if key is not None and np.size(key) > 1]
    kinds = [len(np.unique(key[spread_sample(count, _MOST_ROWS)])) for key in varying]
    few = [key for key, own in zip(varying, kinds, strict=True) if own <= _FEW_VALUES]
    many = [key for key, own in zip(varying, kinds, strict=True) if own > _FEW_VALUES]
    last, *others = [*few, *many][::-1] or [np.arange(count)]
    order = np.argsort(last)
    for key in others:
        order = order[np.argsort(key[order], kind="stable")]
    return order


@np.errstate(all="ignore")
def recorded_cdf(estimate: Estimate, scheme: ObservationScheme, x: Floats) -> Floats:
    """The chance that a random row shows at most `x`, on the scale as given and before any banding."""
    own, x = representative_rows(estimate, scheme), np.asarray(x, dtype=float)
    step = max(1, _CELLS // len(own.rows))
    parts = (_row_cdfs(estimate, own, x[piece, None]) for piece in pieces(len(x), step))
    return np.concatenate([np.average(part, axis=1, weights=own.rows.weights) for part in parts])


def _row_cdfs(estimate: Estimate, own: ObservationScheme, x: Floats) -> Floats:
    rows, transform = own.rows, own.transform
    distribution, shape = row_distribution(estimate, rows), (len(x), len(rows))
    if transform is not None:
        ends = transform.inverse(np.array([-np.inf, np.inf]))
        z = transform.forward(np.clip(x, ends.min(), ends.max()))
        share = distribution.cdf(z) if transform.increasing else distribution.sf(z)
        return np.broadcast_to(np.where(x < ends.min(), 0.0, share), shape)
    y = own.amounts.ground_up(x)
    tail = distribution.rough_sf if isinstance(distribution, MixedDistribution) else distribution.sf
    sf = tail(y if rows.reported_above is None else np.maximum(y, rows.reported_above))
    if rows.limit is not None:
        sf = np.where(y >= rows.limit * (1 - _ROUNDING), 0.0, sf)
    if own.censoring is not None and own.passed is not None:
        sf = sf * np.exp(np.minimum(own.passed - own.censoring.passed(x), 0.0))
    return np.broadcast_to(np.where((x < 0) & (not rows.support.signed), 0.0, 1 - sf), shape)


def frequencies(estimate: Estimate, scheme: ObservationScheme, edges: Floats) -> Frequencies:
    """Observed and expected frequencies, as a rootogram draws them (Kleiber and Zeileis 2016)."""
    observed = scheme.observed()
    # Among bands, an amount that is censored on an edge lies in the band above.
    inner = edges[1:-1] * (1 if scheme.bands is None else 1 - 10 * _ROUNDING)
    counts = np.bincount(np.searchsorted(inner, observed.values), observed.weights, len(edges) - 1)
    shares = recorded_cdf(estimate, scheme, inner) if len(inner) else inner
    return Frequencies(edges, counts.astype(float), scheme.count * np.diff(shares, prepend=0.0, append=1.0))
