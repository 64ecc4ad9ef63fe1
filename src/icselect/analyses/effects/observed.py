"""The data that an effect is drawn over."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from icselect.arrays import Flags, Floats
from icselect.errors import InputError
from icselect.output.section import Cell
from icselect.ranking.fits.effects.grid import bands_of
from icselect.ranking.fits.effects.result import has_exposure

if TYPE_CHECKING:
    from icselect.ranking.fits.fit import Fit

_BINS = 12
_LEAST_IN_BIN = 15  # rows
_MOST_POINTS = 60, 200  # drawn one by one: of a response that is bounded or skewed, and of any other


@dataclass(frozen=True)
class Observed:
    x: NDArray[Any]
    y: Floats  # for each unit of exposure, or each trial
    weights: Floats
    one_by_one: bool

    def where(self, rows: Flags) -> Observed:
        return Observed(self.x[rows], self.y[rows], self.weights[rows], self.one_by_one)

    def of_category(self, code: int) -> Observed:
        return Observed(self.x, (self.y == code).astype(float), self.weights, one_by_one=False)

    def mean_at(self, value: object) -> float:
        rows = self.x == value
        return float(np.average(self.y[rows], weights=self.weights[rows])) if np.any(rows) else np.nan

    def points(self) -> tuple[Floats, Floats]:
        """Each row where they are few, or else the means of bins of about equal size."""
        x = self.x.astype(float)
        if self.one_by_one or not len(x):
            return x, self.y
        edges = np.unique(x)[1:]
        if len(edges) >= 2 * _BINS:
            bins = max(min(_BINS, len(x) // _LEAST_IN_BIN), 2)
            edges = np.unique(np.nanquantile(x, np.linspace(0, 1, bins + 1)[1:-1]))
        codes = np.searchsorted(edges, x, side="right")
        totals, xs, ys = (np.bincount(codes, self.weights * own) for own in (1.0, x, self.y))
        return xs[totals > 0] / totals[totals > 0], ys[totals > 0] / totals[totals > 0]


def observed(fit: Fit, covariate: str, values: Sequence[Cell]) -> Observed | None:
    """None where the mean of the recorded values is not the mean that is predicted."""
    rows, x = fit.estimate.observations, column_of(fit, covariate, values)
    cut_off = rows.truncated_above is not None or (
        rows.truncated_below is not None and not rows.zero_truncated
    )
    if x is None or rows.upper is not None or cut_off:
        return None
    transform, per = fit.model.transform, np.ones(len(rows))
    y = rows.y if transform is None else transform.inverse(rows.y)
    if rows.trials is not None:
        per = rows.trials
    elif has_exposure(fit) and rows.offset is not None:
        per = np.exp(rows.offset)
    yes_or_no = rows.support.of_trials and rows.size is None
    few = len(rows) <= _MOST_POINTS[rows.support.signed] and rows.weights is None and not yes_or_no
    averaged = rows.size if rows.size is not None and not rows.support.discrete else 1.0
    return Observed(x, y / per, rows.row_weights * per * averaged, few)


def column_of(fit: Fit, covariate: str, values: Sequence[Cell]) -> NDArray[Any] | None:
    """As the effect's `values` name it: by its bands, where they are text and the column is not."""
    try:
        column = fit.dataset.covariate(covariate)
        if column.dtype == object or not isinstance(values[0], str):
            return column
        bands = bands_of(fit, covariate)
        return None if bands is None else np.array(list(map(str, bands.levels)), dtype=object)[bands.codes]
    except InputError:  # changed since the fit, or a column of another model's table
        return None
