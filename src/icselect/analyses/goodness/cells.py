"""Pearson's chi-square on the bands as they were given, or on cells that the user names."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from icselect import limits
from icselect.arguments import finite
from icselect.arrays import Floats
from icselect.data.observations import Observations
from icselect.errors import InputError
from icselect.families.distributions.distribution import Distribution
from icselect.output.wording import threshold
from icselect.simulation.scheme import ObservationScheme, Sample

_ROUNDING = 1e-10


@dataclass(frozen=True, eq=False)
class ChiSquareCells:
    """Cell j is (edges[j − 1], edges[j]], in the amounts as given. The outer two are open."""

    edges: Floats

    @classmethod
    def of(cls, scheme: ObservationScheme, named: Any) -> ChiSquareCells | None:
        """None where the user names none, and the rows are not all in bands."""
        bands = scheme.bands
        if named is None:
            if bands is None or not bands.complete or len(bands.edges) > limits.CHI_SQUARE_CELLS.most:
                return None
            edges = bands.edges
        else:
            edges = _named_edges(named, scheme)
        rows = scheme.rows
        least = -np.inf if rows.support.signed or rows.support.discrete or rows.support.atoms else 0.0
        lowest = least if rows.truncated_below is None else scheme.as_given(rows.truncated_below).min()
        ends = [scheme.as_given(end).max() for end in (rows.truncated_above, rows.limit) if end is not None]
        inside = (edges > lowest + _ROUNDING * np.abs(edges.clip(-1e300, 1e300))) & (edges < np.inf)
        if rows.truncated_above is not None:
            inside &= edges < ends[0]
        edges = edges[inside & (edges <= min(ends, default=np.inf))]
        if not len(edges) and named is not None:
            raise InputError("`cells` has no edge inside the range in which the rows were recorded.")
        return cls(edges) if len(edges) else None

    def labels(self) -> list[str]:
        ends = list(map(threshold, self.edges.tolist()))
        middle = (f"{low} to {high}" for low, high in pairwise(ends))
        return [f"up to {ends[0]}", *middle, f"over {ends[-1]}"]

    def observed(self, sample: Sample) -> Floats:
        """(samples, cells). An amount that is censored on an edge lies above it."""
        values, slack = np.atleast_2d(sample.values), _ROUNDING * np.abs(self.edges)
        places = np.searchsorted(self.edges + slack, values)
        if sample.censored is not None and not sample.scheme.rows.support.discrete:
            places = np.where(sample.censored, np.searchsorted(self.edges - slack, values), places)
        places, weights = np.broadcast_arrays(places, 1.0 if sample.weights is None else sample.weights)
        return np.array(
            [np.bincount(a, b, len(self.edges) + 1) for a, b in zip(places, weights, strict=True)]
        )

    @np.errstate(all="ignore")
    def expected(self, distribution: Distribution, rows: Observations, scheme: ObservationScheme) -> Floats:
        """(fits, cells), for `rows` with their weights, from their distribution within their windows."""
        above = []
        for edge in self.edges:
            point = scheme.amounts.ground_up(np.full(1, edge))
            share = distribution.sf(
                point if rows.reported_above is None else np.maximum(point, rows.reported_above)
            )
            if rows.limit is not None:
                reaches = (
                    rows.limit > point if rows.support.discrete else rows.limit >= point * (1 - _ROUNDING)
                )
                share = share * reaches
            above.append(np.sum(np.atleast_2d(share) * rows.row_weights, axis=1))
        return -np.diff(np.transpose(above), prepend=rows.row_weights.sum(), append=0.0)


def pearson(observed: Floats, expected: Floats) -> Floats:
    return (np.square(observed - expected) / np.maximum(expected, 1e-9)).sum(axis=-1)


def _named_edges(named: Any, scheme: ObservationScheme) -> Floats:
    if isinstance(named, str) or not np.ndim(named):
        raise InputError("`cells` takes the edges between the cells, as in [1000, 5000, 25000].")
    limits.CHI_SQUARE_CELLS.check(len(named))
    edges = np.unique([edge if abs(edge) == np.inf else finite("an edge of `cells`", edge) for edge in named])
    rows = scheme.rows
    if scheme.censoring is not None or scheme.transform is not None or rows.support.of_categories:
        raise InputError(
            "`cells` needs rows whose cell is known: not categories, a transformed response, or censoring at "
            "points that differ and are not given as `limit`."
        )
    if scheme.bands is not None:
        cut = np.setdiff1d(edges[edges > 0], scheme.bands.edges)
        if scheme.bands.used[scheme.bands.place(cut)].any():
            raise InputError(f"`cells` can only join bands, and {threshold(cut[0])} is no edge of one.")
    return edges.astype(float)
