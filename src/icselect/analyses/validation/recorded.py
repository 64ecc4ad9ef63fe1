"""Each row's value and its expectation under a fit, both as the row was recorded."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from icselect.arrays import Floats
from icselect.data.observations import Observations
from icselect.data.rows.responses import Amounts
from icselect.ranking.fits.predictions import predicted_under
from icselect.simulation.draws import row_distribution
from icselect.simulation.scheme import left_censored

if TYPE_CHECKING:
    from icselect.ranking.fits.fit import Fit


@dataclass(frozen=True, eq=False)
class Recorded:
    """Losses are ground-up, within each row's truncation window, and capped at its limit."""

    actual: Floats
    expected: Floats
    reported: Floats | float = 1.0  # the chance of an amount other than 0, where small losses show as 0
    completed: int = 0  # rows that are known only to a range, and stand at the model's mean within it

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, fit: Fit, rows: Observations) -> Recorded:
        if rows.support.of_categories:
            return cls(*np.full((2, len(rows)), np.nan))
        within, transform = row_distribution(fit.estimate, rows), fit.model.transform
        if transform is not None:
            mean = predicted_under(fit.predictand, transform, False, within)
            return cls(
                rows.y if rows.boxcox and not transform.steps else transform.inverse(rows.y),
                _each(mean, rows),
            )
        # A limit that is read off the censored rows is not known for the others.
        limit = rows.limit if "limit" in fit.dataset.request.options else None
        if "censored" in fit.dataset.request.options:
            limit = None
        expected = within.mean() if limit is None else within.limited_mean(limit)
        reported = 1.0
        if rows.reported_above is not None:
            reported = within.sf(rows.reported_above)
            expected = expected - within.limited_mean(rows.reported_above) + rows.reported_above * reported
        actual, vague = rows.y, np.zeros(len(rows), dtype=bool)
        if rows.upper is not None:
            vague = (
                (rows.upper > rows.y) & (rows.y < (np.inf if limit is None else limit)) & ~left_censored(rows)
            )
        if rows.upper is not None and vague.any():
            inside = within.select(vague.shape, vague).window(
                rows.y[vague] - rows.support.discrete, rows.upper[vague]
            )
            actual = actual.copy()
            actual[vague] = inside.mean() if limit is None else inside.limited_mean(limit[vague])
        return cls(actual, _each(expected, rows), reported, int(vague.sum()))

    def as_given(self, amounts: Amounts | None) -> tuple[Floats, Floats]:
        """The actual and the expected amounts, in the terms and the money of the data."""
        if amounts is None:
            return self.actual, self.expected
        expected = self.expected if amounts.base is None else self.expected - amounts.base * self.reported
        return amounts.as_given(
            self.actual
        ), expected if amounts.factor is None else expected / amounts.factor


def _each(values: Floats | float, rows: Observations) -> Floats:
    return np.broadcast_to(values, len(rows))


def claims_in(rows: Observations) -> Floats:
    """How many times each row's value counts in a total: an average stands for each of its claims."""
    totalled = rows.support.takes_exposure or rows.support.of_trials
    return rows.row_weights if rows.size is None or totalled else rows.row_weights * rows.size


def exposure_of(rows: Observations) -> Floats:
    """What each row's total is a rate of: its exposure, its trials, or its claims."""
    if rows.support.takes_exposure and rows.offset is not None:
        return rows.row_weights * np.exp(rows.offset)
    return rows.row_weights if rows.size is None else rows.row_weights * rows.size
