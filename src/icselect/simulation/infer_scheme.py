"""Read off the data how they were recorded: at which limits, at unknown censoring points, or in bands."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from icselect.arrays import Flags, Floats
from icselect.data.observations import Observations
from icselect.data.rows.responses import Amounts, censoring_points
from icselect.simulation.bands import Bands
from icselect.simulation.censoring import CensoringLaw
from icselect.simulation.scheme import ObservationScheme, left_censored, open_ended, top

if TYPE_CHECKING:
    from icselect.data.dataset import Dataset
    from icselect.data.formulas.transform import Transform

_ROUNDING = 1e-11

_DRAWN = (
    "The rows that are not censored do not say where they would have been, so their censoring points are "
    "drawn from the reverse Kaplan-Meier estimate."
)
_MIDPOINTS = (
    "Simulated losses are put in the data's bands. A band counts as its midpoint, and an open one as its "
    "lower end, in real and simulated data alike."
)
_MIDPOINTS_ON_LINE = (
    "Simulated values are put in the data's bands. A band counts as its midpoint, and an open one as its "
    "end, or half a band beyond that, in real and simulated data alike."
)
_BY_ROW = "Rows with an exact amount stay exact, and banded rows stay banded."
_BY_SIZE = "A value outside all those bands is recorded exactly."
_OVERLAP = "the bands overlap, so there is no telling how a different value would have been recorded"


def infer_scheme(rows: Observations, dataset: Dataset, transform: Transform | None) -> ObservationScheme:
    """The scheme of `rows`, which are those of `dataset` under one of its formulas."""
    given, rows = dataset.given, rows.in_new_groups()
    if rows.weighted_sample:
        # Systematic rounding makes frequencies that mirror the population, and still add up to the rows.
        ends = np.rint(np.cumsum(rows.row_weights) * (len(rows) / rows.row_weights.sum()))
        rows = replace(rows, weights=np.diff(ends, prepend=0.0))
    plain = ObservationScheme(rows, given.y, dataset.amounts or Amounts(), transform, given.limit)
    if rows.upper is None or given.upper is None:
        return plain
    limit = _stated_limits(dataset)
    censored = open_ended(rows)
    capped = censored & (given.y >= limit * (1 - _ROUNDING))
    closed = (rows.upper > rows.y) & ~censored & ~left_censored(rows)
    if closed.any():
        return _banded(plain, given.upper, limit, closed | (censored & ~capped))
    flagged = censored & ~capped
    if not flagged.any():
        return _limited(plain, limit)
    points = censoring_points(given.y, flagged)
    scheme = _limited(plain, np.minimum(limit, points))
    if np.isfinite(points).all():
        return scheme
    entry = (
        None
        if rows.truncated_below is None
        else plain.amounts.as_given(rows.truncated_below) * (1 + _ROUNDING)
    )
    entry = None if entry is None else np.minimum(entry, given.y)
    law = CensoringLaw.estimate(entry, given.y, flagged, capped, rows.weights)
    return replace(scheme, censoring=law, passed=law.passed(given.y), notes=(_DRAWN,))


def _stated_limits(dataset: Dataset) -> Floats:
    """The `limit` option as given. In the observations it is merged with the points of `censored` rows."""
    if dataset.stated_limits is None or dataset.given.limit is None:
        return np.full(len(dataset.given), np.inf)
    return dataset.stated_limits


def _limited(scheme: ObservationScheme, limit: Floats) -> ObservationScheme:
    limit = scheme.amounts.ground_up(limit)
    limit = np.where(limit < top(scheme.rows), limit, np.inf)
    return replace(scheme, rows=replace(scheme.rows, limit=limit if (limit < np.inf).any() else None))


def _banded(plain: ObservationScheme, upper: Floats, limit: Floats, banded: Flags) -> ObservationScheme:
    rows, low = plain.rows, plain.given
    # An end at the row's own threshold may be where a wider band was cut.
    own_low = np.zeros(len(rows), dtype=bool)
    for floor in (rows.truncated_below, rows.reported_above):
        if floor is not None:
            own_low |= np.abs(rows.y - floor) <= _ROUNDING * floor
    own_high = open_ended(rows) | (upper == limit)
    edges = np.concatenate([low[banded & ~own_low], upper[banded & ~own_high]])
    exact = np.asarray(rows.upper == rows.y)
    bands = Bands.infer(low[banded], upper[banded], edges, low[exact], rows.support.lower)
    if bands is None:
        return replace(plain, unavailable=_OVERLAP)
    if (banded & (upper > limit)).any():  # bands are not cut at the limit, so it acts at the next edge
        limit = bands.edges[np.searchsorted(bands.edges, limit)]
    first = _MIDPOINTS_ON_LINE if rows.support.signed else _MIDPOINTS
    notes = (first,) if bands.complete else (first, _BY_ROW if bands.by_row else _BY_SIZE)
    return replace(_limited(plain, limit), bands=bands, banded=~exact if bands.by_row else None, notes=notes)
