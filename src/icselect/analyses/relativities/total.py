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


@dataclass(frozen=True)
class Miss:
    actual: float  # the mean of a row
    expected: float
    rate: float  # the actual total for each unit of exposure, trial or claim
    se: float  # of that

    def __str__(self) -> str:
        if np.isinf(self.expected):
            return "it has no mean on the scale of the response"
        return f"its means average {self.expected:,.4g}, and the fitted rows {self.actual:,.4g}"


@np.errstate(all="ignore")
def miss_of(fit: Fit) -> Miss | None:
    """None too where truncation or censoring hides the total."""
    book, transform = Book.of(fit), fit.model.transform
    if not book.plain:
        return None
    estimate = fit.estimate if book.in_memory else fit.estimate.without_rows()
    sums = book.total(partial(_sums, estimate, mean_under(fit), transform))
    count, exposure, actual, expected, about_own, squares, products, exposures = sums
    # A wild mean must not excuse itself by its own residuals, so those about one flat rate may serve.
    rate = actual / exposure
    variance = np.fmin(about_own, squares - 2 * rate * products + rate**2 * exposures)
    if (rows := book.rows).cluster is not None:
        variance *= design_effect(
            rows, claims_in(rows) * as_given(rows, transform) - rate * exposure_of(rows)
        )
    least = 0.0 if rows.support.signed and not is_bent(fit) else OVERALL * abs(actual)
    # A heavy tail of the response itself is a finding. A mean that is lost to a transformation is a miss.
    lost = expected == np.inf and is_bent(fit)
    if not (np.isfinite(expected) or lost) or abs(actual - expected) <= max(
        _BEYOND_CHANCE * np.sqrt(variance), least
    ):
        return None
    return Miss(actual / count, expected / count, rate, np.sqrt(variance) / exposure)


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
    squares = np.array([(actual - expected) ** 2, actual**2, actual * exposure, exposure**2]) / copies
    return np.sum([claims, exposure, actual, expected, *squares], axis=1)
