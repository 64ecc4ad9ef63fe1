"""Whether a fit's means add up to the rows' own total, to within chance.

Only the normal, the Poisson and a few others must. One that fits the bulk of skewed data can be far off.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from icselect.analyses.relativities.balance import OVERALL
from icselect.analyses.relativities.means import Book
from icselect.analyses.validation.recorded import claims_in, exposure_of
from icselect.arrays import Floats
from icselect.data.observations import Observations
from icselect.data.sampling import design_effect
from icselect.ranking.fits.predictions import mean_under

if TYPE_CHECKING:
    from icselect.data.formulas.transform import Transform
    from icselect.fitting import Estimate
    from icselect.ranking.fits.fit import Fit

_BEYOND_CHANCE = 3.0  # standard errors. A few gross outliers, which are their own error, do not reach it
_ERRATIC = 1.5  # the variance of the rows about their means, over that about one flat rate


@dataclass(frozen=True)
class Miss:
    actual: float  # the mean of a row
    expected: float
    rate: float  # the actual total for each unit of exposure, trial or claim
    se: float  # of that
    erratic: bool  # whether the means are much further from the rows than one flat rate is

    def __str__(self) -> str:
        if np.isinf(self.expected):
            return "undoing the transformation makes its mean infinite"
        said = f"its means average {self.expected:,.4g}, and the fitted rows {self.actual:,.4g}"
        return f"{said}, which lie nearer to their own average than to those means" if self.erratic else said


@np.errstate(all="ignore")
def miss_of(fit: Fit) -> Miss | None:
    """None too where truncation or censoring hides the total."""
    book, transform = Book.of(fit), fit.model.transform
    if not book.plain:
        return None
    estimate = fit.estimate if book.in_memory else fit.estimate.without_rows()
    sums = book.total(partial(_sums, estimate, mean_under(fit), transform))
    count, exposure, actual, expected, about_own, squares, products, exposures, gap_products = sums
    # A wild mean must not excuse itself by its own residuals, so those about one flat rate may serve.
    rate, gap_rate = actual / exposure, (actual - expected) / exposure
    about_flat = squares - 2 * rate * products + rate**2 * exposures
    variance = np.fmin(about_own, about_flat)
    if (rows := book.rows).cluster is not None:
        variance *= design_effect(
            rows, claims_in(rows) * as_given(rows, transform) - rate * exposure_of(rows)
        )
    additive = rows.support.signed and not is_bent(fit)
    # A long-tailed family pays little for a huge mean at an outlying covariate. The gap in the total is then
    # the error of a few rows, which chance does not excuse.
    scatter = about_own - 2 * gap_rate * gap_products + gap_rate**2 * exposures
    erratic = not additive and bool(scatter > _ERRATIC * about_flat)
    allowed = max(
        0.0 if erratic else _BEYOND_CHANCE * np.sqrt(variance), 0.0 if additive else OVERALL * abs(actual)
    )
    # A heavy tail of the response itself is a finding. A mean that is lost to a transformation is a miss.
    lost = expected == np.inf and is_bent(fit)
    if not (np.isfinite(expected) or lost) or abs(actual - expected) <= allowed:
        return None
    return Miss(actual / count, expected / count, rate, np.sqrt(variance) / exposure, erratic)


def is_bent(fit: Fit) -> bool:
    return fit.model.transform is not None and fit.model.transform.bends


def as_given(rows: Observations, transform: Transform | None) -> Floats:
    """A Box–Cox power that is estimated has not been applied to the rows."""
    return rows.y if transform is None else transform.inverse(rows.y)


def _sums(
    estimate: Estimate,
    mean: Callable[..., Any],
    transform: Transform | None,
    partition: int,
    rows: Observations,
) -> Floats:
    claims, exposure = claims_in(rows), exposure_of(rows)
    actual, expected = (
        claims * as_given(rows, transform),
        claims * np.ravel(mean(estimate.distribution(rows))),
    )
    copies = 1.0 if rows.frequencies is None else rows.frequencies
    gaps = actual - expected
    squares = np.array([gaps**2, actual**2, actual * exposure, exposure**2, gaps * exposure]) / copies
    return np.sum([claims, exposure, actual, expected, *squares], axis=1)
