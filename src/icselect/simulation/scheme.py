"""How each row was observed, so that a simulated response can be recorded in the same way."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from icselect.arrays import Flags, Floats, Ints
from icselect.data.observations import Observations
from icselect.data.rows.responses import Amounts
from icselect.pieces import repeated
from icselect.simulation.bands import Bands
from icselect.simulation.censoring import CensoringLaw
from icselect.simulation.grouping import Groups, group_rows

if TYPE_CHECKING:
    from icselect.data.formulas.transform import Transform

_ROUNDING = 1e-10
_DRAWS_PER_GROUP = 128


@dataclass(frozen=True, eq=False)
class ObservationScheme:
    """Rows, with the rules that turn a ground-up response into what the data show."""

    rows: Observations  # `limit` holds every censoring point that is known
    given: Floats  # the responses as given
    amounts: Amounts
    transform: Transform | None = None
    given_limit: Floats | None = None
    censoring: CensoringLaw | None = None  # for the points that are not known
    passed: Floats | None = None  # each row's place in that law
    bands: Bands | None = None
    banded: Flags | None = None  # where being banded goes with the row
    notes: tuple[str, ...] = ()  # what had to be assumed
    unavailable: str | None = None  # why these rows cannot be simulated

    @cached_property
    def count(self) -> int:
        """The rows, each counted by its weight. Binomial trials are not counted."""
        return len(self.rows) if self.rows.weights is None else int(self.rows.weights.sum())

    @cached_property
    def groups(self) -> Groups | None:
        """Rows that are alike in all but their response; None where few are."""
        if self.censoring is not None or self.rows.effects is not None:
            return None
        rows, amounts = self.rows, self.amounts
        thresholds = rows.truncated_below, rows.truncated_above, rows.limit, rows.reported_above
        others = rows.offset, rows.size, amounts.base, amounts.factor, self.banded
        return group_rows(rows, [column for column in (*thresholds, *others) if column is not None])

    def take(self, places: Ints, weights: Floats | None = None) -> ObservationScheme:
        """These rows, which may repeat, with new weights."""

        def taken(holder: object) -> dict[str, Any]:
            parts = {name: getattr(holder, name) for name in holder.__dataclass_fields__}  # type: ignore[attr-defined]
            return {name: part[places] for name, part in parts.items() if isinstance(part, np.ndarray)}

        rows = replace(self.rows.take(places), weights=weights)
        return replace(self, rows=rows, amounts=replace(self.amounts, **taken(self.amounts)), **taken(self))

    def repeats(self) -> Ints:
        """Each row's place, as many times as its weight."""
        return repeated(self.rows.weights, len(self.rows))

    def as_sampled(self) -> ObservationScheme:
        """With a survey's rows once each, in place of the frequencies that mirror its population."""
        return replace(self, rows=replace(self.rows, weights=self.rows.frequencies))

    def expanded(self) -> ObservationScheme:
        """One row for each observation."""
        return self if self.rows.weights is None else self.take(self.repeats())

    def thinned(self, most: int, rng: np.random.Generator) -> tuple[ObservationScheme, Ints]:
        """A random sample of about `most` observations, and the places of its rows."""
        kept = rng.binomial(self.rows.row_weights.astype(np.int64), min(most / self.count, 1.0))
        places = np.flatnonzero(kept)
        return self.take(places, kept[places].astype(float)), places

    def as_given(self, y: Floats) -> Floats:
        amounts = self.amounts.as_given(y)
        return amounts if self.transform is None else self.transform.inverse(amounts)

    def snapped(self, amounts: Floats) -> Floats:
        """Limits and the ends of bands with the last digits that a trip through ground-up money cost them."""
        if self.amounts.base is None and self.amounts.factor is None:
            return amounts
        parts = self.given, self.given_limit, None if self.bands is None else self.bands.edges
        marks = np.unique(np.concatenate([[np.inf], *(part for part in parts if part is not None)]))
        nearest = marks[np.searchsorted(marks, amounts * (1 - _ROUNDING))]
        return np.where(nearest <= amounts * (1 + _ROUNDING), nearest, amounts)

    @property
    def cost(self) -> int:
        """Roughly how many draws one simulated data set takes. Counts and bands may make a small table."""
        tabular = self.rows.support.discrete or (self.bands is not None and self.bands.complete)
        if not tabular or self.groups is None:
            return self.count
        return min(self.count, _DRAWS_PER_GROUP * len(self.groups))

    def observed(self) -> Sample:
        """The real responses."""
        rows, censored, ends = self.rows, None, None
        if rows.upper is not None:
            censored = open_ended(rows)
            if self.bands is not None or self.unavailable:
                ends = np.where(censored | left_censored(rows), rows.y, rows.upper)
        return Sample(self, rows.y, censored, ends, rows.weights, self.given)

    def limits(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Floats | None:
        """Each row's censoring point, drawn where it is not known."""
        known = self.rows.limit
        if self.censoring is None or self.passed is None or known is None:
            return known
        return np.minimum(known, self.amounts.ground_up(self.censoring.draw(self.passed, rng, shape)))

    def record(self, x: Floats, limits: Floats | None) -> Sample:
        """Responses inside their truncation windows, as they would have been written down."""
        y, censored, ends = x, None, None
        if self.bands is not None:
            y, ends, censored = self._band(x, self.bands)
        if limits is not None:
            capped = x >= limits
            if ends is None or censored is None:
                y, censored = np.minimum(x, limits), capped
            else:
                censored = capped | (censored & (limits == np.inf))
                y, ends = np.where(capped, limits, y), np.minimum(ends, limits)
        if self.rows.reported_above is not None:
            reported = x > self.rows.reported_above
            y, censored = y * reported, None if censored is None else censored & reported
            ends = None if ends is None else np.where(reported, ends, 0.0)
        if ends is not None and censored is not None:
            ends = np.where(censored, y, ends)
        return Sample(self, y, censored, ends)

    def _band(self, x: Floats, bands: Bands) -> tuple[Floats, Floats, Flags]:
        """Each band's ends, cut to the row's window, and whether it is open above."""
        rows, places = self.rows, bands.place(self.amounts.as_given(x))
        low, high = (self.amounts.ground_up(bands.edges[at]) for at in (places, places + 1))
        for floor in (rows.truncated_below, rows.reported_above):
            low = low if floor is None else np.maximum(low, floor)
        high = np.minimum(high, top(rows))
        banded = bands.used[places] if self.banded is None else self.banded
        return np.where(banded, low, x), np.where(banded, high, x), banded & (high >= top(rows))


@dataclass(frozen=True, eq=False)
class Sample:
    """Recorded responses. A batch leads with an axis of samples, in the responses or else in the weights."""

    scheme: ObservationScheme
    y: Floats  # as in Observations
    censored: Flags | None = None  # open above
    ends: Floats | None = None  # of bands; equal to y in any other row
    weights: Floats | None = None
    given: Floats | None = None  # the amounts, where they need no converting back

    @property
    def amounts(self) -> Floats:
        """On the scale as given. A band stands at its lower end, unless it has none."""
        amounts = self.scheme.as_given(self.y) if self.given is None else self.given
        return amounts if self.ends is None else np.where(amounts == -np.inf, self.ends, amounts)

    @property
    def values(self) -> Floats:
        """On the scale as given. A closed band stands at its midpoint."""
        if self.ends is None:
            return self.amounts
        values = np.where(self.ends > self.y, self.scheme.as_given((self.y + self.ends) / 2), self.amounts)
        if not self.scheme.rows.support.signed:
            return values
        below, above = (0.0, 0.0) if self.scheme.bands is None else self.scheme.bands.open_margins
        values = values if self.censored is None else values + above * self.censored
        return np.where(self.y == -np.inf, self.ends - below, values)

    def observations(self) -> Observations:
        """The sample as a likelihood takes it, without its weights."""
        rows, upper = self.scheme.rows, self.ends
        if self.censored is not None:
            upper = np.where(self.censored, top(rows), self.y if upper is None else upper)
        if rows.reported_above is not None:
            upper = self.y if upper is None else upper
            upper = np.where(upper == 0, rows.reported_above, upper)
        return replace(
            rows, y=self.y, upper=upper, weights=None, log_jacobian=None, cluster=None, strata=None
        )


def top(rows: Observations) -> Floats | float:
    return np.inf if rows.truncated_above is None else rows.truncated_above


def open_ended(rows: Observations) -> Flags:
    """The rows that are known only to lie above their value."""
    upper = rows.y if rows.upper is None else rows.upper
    return (upper > rows.y) & (upper >= top(rows))


def left_censored(rows: Observations) -> Flags:
    if rows.reported_above is None or rows.upper is None:
        return np.zeros(len(rows), dtype=bool)
    return (rows.y == 0) & (rows.upper == rows.reported_above)
