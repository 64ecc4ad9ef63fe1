"""The survival function of ground-up losses, from the data alone and as a fit expects it.

Both are conditional on the widest truncation window, since the data say nothing of losses outside it.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from icselect.analyses.diagnostics.frequencies import representative_rows
from icselect.arrays import Flags, Floats, Ints
from icselect.data.observations import Observations
from icselect.data.rows.responses import Amounts
from icselect.fitting import Z_95, Estimate
from icselect.simulation.censoring import risk_table
from icselect.simulation.scheme import ObservationScheme, top

_MOST_ROWS = 256
_GRID = 256
_MOST_CELLS = 2048  # for Turnbull's estimate; with more distinct points than this, they are pooled
_MOST_STEPS = 5000
_SETTLED = 1e-9
_ENOUGH_AT_RISK = 10  # or half the most that there ever are


@dataclass(frozen=True, eq=False)
class Survival:
    """P(X > x), a step function that falls at each `x`."""

    method: str
    x: Floats
    sf: Floats
    variance: Floats | None = None  # of log sf, where the method gives one

    @np.errstate(all="ignore")
    def interval(self, places: Ints) -> tuple[Floats, Floats] | None:
        """A pointwise 95% interval at some of the steps, made on the log of the cumulative hazard."""
        if self.variance is None:
            return None
        sf = self.sf[places]
        error = np.where(sf > 0, np.sqrt(self.variance[places]) / -np.log(sf), 0.0)
        factor = np.exp(Z_95 * error)
        return sf**factor, sf ** (1 / factor)


def estimated_survival(rows: Observations) -> Survival:
    """Kaplan and Meier's estimate with delayed entry, or Turnbull's for bands and right truncation."""
    upper = rows.y if rows.upper is None else rows.upper
    return _kaplan_meier(rows, upper == rows.y) if _has_product_limit(rows) else _turnbull(rows, upper)


def _has_product_limit(rows: Observations) -> bool:
    plain = rows.upper is None or bool(((rows.upper == rows.y) | (rows.upper == np.inf)).all())
    return plain and rows.truncated_above is None


def risk_sets(rows: Observations, exact: Flags) -> tuple[Floats, Floats, Floats]:
    """The `risk_table` of rows that are exact or right-censored."""
    # A censored count may equal its own value, so it is not known to have outlasted it.
    leaves_first = ~exact if rows.support.discrete else None
    return risk_table(
        rows.truncated_below,
        rows.y,
        exact,
        rows.weights,
        leaves_first=leaves_first,
        enters_last=rows.lifetimes,
    )


def steady_start(rows: Observations) -> float | None:
    """Where to start Kaplan and Meier's estimate, if not at the first entry.

    An event among the first few to enter scales the whole curve down, even to 0. The remedy is to condition
    on reaching a later point (Klein and Moeschberger 2003, section 4.6): here the first, after any such
    event, at which enough are at risk.
    """
    entry = rows.truncated_below
    if entry is None or entry.min() == entry.max() or not _has_product_limit(rows):
        return None
    exact = np.ones(len(rows), dtype=bool) if rows.upper is None else rows.upper == rows.y
    x, _, at_risk = risk_sets(rows, exact)
    if not len(x):
        return None
    enough, peak = min(_ENOUGH_AT_RISK, at_risk.max() / 2), int(at_risk.argmax())
    thin = np.flatnonzero(at_risk[:peak] < enough)
    if not len(thin):
        return None
    last, following = x[thin[-1] : thin[-1] + 2]
    points = np.unique(entry[(entry >= last) & (entry <= following)])
    return float(next((point for point in points if _at_risk_after(rows, point) >= enough), points[-1]))


def is_well_observed(rows: Observations, point: float) -> bool:
    """Whether enough are at risk just after a point, or else at least half of all the rows."""
    return _at_risk_after(rows, point) >= min(_ENOUGH_AT_RISK, rows.row_weights.sum() / 2)


def _at_risk_after(rows: Observations, point: float) -> float:
    entered = True if rows.truncated_below is None else rows.truncated_below <= point
    return float(rows.row_weights[entered & (rows.y > point)].sum())


def beyond(rows: Observations, start: float | None) -> Observations:
    """The rows as they would have been recorded had nothing up to `start` been."""
    if start is None:
        return rows
    rows = rows.take(rows.y > start)
    entry = np.zeros(len(rows)) if rows.truncated_below is None else rows.truncated_below
    return replace(rows, truncated_below=np.maximum(entry, start))


@np.errstate(all="ignore")
def _kaplan_meier(rows: Observations, exact: np.ndarray) -> Survival:
    """The variance is Greenwood's."""
    x, events, at_risk = risk_sets(rows, exact)
    hazard = np.divide(events, at_risk, out=events)
    variance = np.cumsum(hazard / (at_risk * (1 - hazard)))
    return Survival("Kaplan-Meier", x, np.cumprod(1 - hazard), variance)


def _turnbull(rows: Observations, upper: Floats) -> Survival:
    """Turnbull's (1976) estimate, over the cells between the ends of bands and windows."""
    floor = np.zeros(len(rows)) if rows.truncated_below is None else rows.truncated_below
    ceiling = np.broadcast_to(top(rows), len(rows))
    ends = np.unique(np.concatenate([rows.y, upper, floor, ceiling]))
    if len(ends) > _MOST_CELLS:  # closer together towards the tail, where single losses show
        ends = np.unique(
            ends[-np.ceil(np.linspace(1, len(ends) ** (1 / 3), _MOST_CELLS) ** 3 - 1e-6).astype(np.intp)]
        )
    # Cell j is (ends[j − 1], ends[j]]. A run of cells is [first, past).
    past = np.searchsorted(ends, upper) + 1
    first = np.minimum(np.searchsorted(ends, rows.y, side="right"), past - 1)
    window = np.minimum(np.searchsorted(ends, floor, side="right"), first), np.searchsorted(ends, ceiling) + 1
    weights = rows.row_weights
    seen, windows = _CellRuns.of(first, past, weights, len(ends)), _CellRuns.of(*window, weights, len(ends))

    mass = (seen.spread(np.ones(len(ends))) > 1e-9).astype(float)
    for _ in range(_MOST_STEPS):
        previous = mass / mass.sum()
        mass = previous * seen.spread(previous) / np.maximum(windows.spread(previous), 1e-300)
        if np.abs(mass / mass.sum() - previous).max() < _SETTLED:
            break
    sf = np.append(np.cumsum(mass[::-1])[-2::-1], 0.0) / mass.sum()
    shown = np.isfinite(ends) & (np.bincount(past - 1, minlength=len(ends)) > 0)
    return Survival("Turnbull", ends[shown], sf[shown])


@dataclass(frozen=True, eq=False)
class _CellRuns:
    """Distinct runs of cells, with the observations on each."""

    first: Ints
    past: Ints
    weights: Floats

    @classmethod
    def of(cls, first: Ints, past: Ints, weights: Floats, cells: int) -> _CellRuns:
        keys, codes = np.unique(first * (cells + 1) + past, return_inverse=True)
        return cls(keys // (cells + 1), keys % (cells + 1), np.bincount(codes, weights).astype(float))

    def spread(self, mass: Floats) -> Floats:
        """For each cell, the sum over the runs that hold it of their weight over their probability."""
        totals = np.append(0.0, np.cumsum(mass))
        each = self.weights / np.maximum(totals[self.past] - totals[self.first], 1e-12)
        change = np.bincount(self.first, each, len(totals)) - np.bincount(self.past, each, len(totals))
        return np.maximum(np.cumsum(change)[:-1], 0.0)


@np.errstate(all="ignore")
def fitted_survival(estimate: Estimate, x: Floats, rows: Observations | None = None) -> Floats:
    """What `estimated_survival` should be at `x` under the fit, for some of its rows or else all.

    Where rows differ in their distribution, that follows the average hazard of the rows at risk.
    """
    rows, x = (estimate.observations if rows is None else rows).in_new_groups(), np.asarray(x, dtype=float)
    lowest, highest = (
        None if rows.truncated_below is None else rows.truncated_below.min(),
        None if rows.truncated_above is None else rows.truncated_above.max(),
    )
    if not rows.designs and rows.offset is None and rows.size is None and rows.effects is None:
        return np.asarray(estimate.distribution(rows).window(lowest, highest).sf(x))
    own = representative_rows(estimate, ObservationScheme(rows, rows.y, Amounts()), _MOST_ROWS).rows
    distribution = estimate.distribution(own).window(lowest, highest)
    if rows.effects is not None:  # a loss is truncated given its effects, so each row needs its own window
        distribution = distribution.window(own.truncated_below)
    if rows.truncated_below is None and rows.limit is None:
        return np.average(distribution.sf(x[:, None]), axis=1, weights=own.weights)

    floor = np.zeros(len(own)) if own.truncated_below is None else own.truncated_below
    spaced = np.quantile(rows.y, np.linspace(0, 1, _GRID))
    grid = np.unique(np.concatenate([x, floor, spaced]))
    log_sf = distribution.logsf(grid[:, None])
    present = np.where(grid[:-1, None] >= floor, log_sf[:-1] - distribution.logsf(floor), -np.inf)
    if own.limit is not None:
        uncapped = np.where(grid[:-1, None] < own.limit, present, -np.inf)
        present = np.where((uncapped > -np.inf).any(axis=1, keepdims=True), uncapped, present)
    before = special.logsumexp(present, axis=1, b=own.weights)
    change = np.where(present > -np.inf, present + np.diff(log_sf, axis=0), -np.inf)
    steps = np.where(before > -np.inf, special.logsumexp(change, axis=1, b=own.weights) - before, 0.0)
    return np.exp(np.append(0.0, np.cumsum(steps)))[np.searchsorted(grid, x)]
