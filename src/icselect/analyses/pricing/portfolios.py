"""The rows for which each fit is priced, as losses or as payments."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from icselect import limits
from icselect.analyses.averaging.weights import starts_at_deductible
from icselect.analyses.pricing.basis import PriceBasis
from icselect.analyses.pricing.mixtures import Portfolio, distinct_places, distinct_rows
from icselect.analyses.pricing.payments import Payments, Policies
from icselect.data.effects import no_effects_for
from icselect.errors import InputError
from icselect.ranking.fits.transformed import on_response_scale

if TYPE_CHECKING:
    from icselect.data.observations import Observations
    from icselect.ranking.fits.fit import Fit


def portfolios_of(fits: Sequence[Fit], basis: PriceBasis, data: Any) -> tuple[dict[str, Portfolio], int]:
    """Each fit's portfolio, and the number of rows that they pool."""
    encoded: dict[object, Observations] = {}
    portfolios, pooled, cells = {}, 0, 0
    for fit in fits:
        estimate, model = fit.with_rows("quantities").estimate, fit.model
        if fit.has_effects:
            raise no_effects_for(
                "quantities()", "Use predict(), or a fit's distribution() for tails and layers."
            )
        if model not in encoded:
            rows = estimate.observations if data is None else model.encode(data)
            if not len(rows):
                raise InputError("`data` has no rows to price.")
            if data is not None and basis.lowest is not None:
                rows = replace(rows, truncated_below=np.full(len(rows), basis.lowest))
            if not basis.support.takes_exposure and estimate.observations.size is not None:
                rows = _single(rows)
            encoded[model] = distinct_rows(rows)
            explained = bool(rows.designs) or rows.offset is not None or rows.size is not None
            if len(encoded[model]) > 1 or (data is not None and explained):
                pooled = len(rows)
        cells += len(fit.within_reach(encoded[model]))
        limits.PRICED_DISTRIBUTIONS.check(cells, "Give the rows to price as `data`.")
        window = _on_fitted_scale(fit, basis)
        portfolios[fit.name] = Portfolio(
            estimate, encoded[model], *window, partial(on_response_scale, model.transform)
        )
    return portfolios, pooled


def _single(rows: Observations) -> Observations:
    """Rows that average several claims, or sum several trials, as that many single ones."""
    weights = rows.weights
    if rows.size is not None:
        weights = rows.size if weights is None else rows.size * weights
    return replace(rows, size=np.ones(len(rows)), weights=weights)


def _on_fitted_scale(fit: Fit, basis: PriceBasis) -> tuple[float | None, float | None]:
    transform = fit.model.transform
    if transform is None:
        # A deductible that was trended may be off in its last digits.
        near = basis.above is not None and basis.lowest is not None and not basis.extrapolates_down
        return max(basis.above or 0, basis.lowest or 0) if near else basis.above, basis.below
    least, greatest = np.sort(transform.inverse(np.array([-np.inf, np.inf])))
    above = None if basis.above is None or basis.above < least else basis.above
    below = None if basis.below is None or basis.below >= greatest else max(basis.below, least)
    first, second = (None if x is None else float(transform.forward(np.array(x))) for x in (above, below))
    return (first, second) if transform.increasing else (second, first)


def holds(fit: Fit, portfolio: Portfolio, basis: PriceBasis) -> bool:
    """Whether the fit is a distribution on this basis."""
    silent = basis.extrapolates_down and starts_at_deductible(fit)
    return not (silent or np.isnan(portfolio.fitted.shares).any())


def paid_portfolios(
    fits: Sequence[Fit], policies: Policies, basis: PriceBasis, data: Any
) -> dict[str, Portfolio]:
    """Each fit's portfolio of payments. A row stands for a claim that its own policy recorded."""
    encoded: dict[object, tuple[Observations, Policies]] = {}
    portfolios = {}
    for fit in fits:
        if fit.model not in encoded:
            rows = fit.estimate.observations if data is None else fit.model.encode(data)
            rows = replace(rows, truncated_below=policies.recorded_above)
            places, weights = distinct_places(rows, policies.columns)
            own = policies.take(places).above(basis.above)
            encoded[fit.model] = replace(rows.take(places), weights=weights), own
        rows, own = encoded[fit.model]
        portfolios[fit.name] = Portfolio(
            fit.estimate, rows, own.recorded_above, basis.below, partial(Payments, own)
        )
    return portfolios


def require_one_money(fits: Sequence[Fit]) -> None:
    """Fits from separate calls can be ranked together though their `trend` differs, but not averaged."""
    by_rows = {fit.dataset: fit for fit in fits if fit.dataset.observations.support.of_amounts}
    factors = [None if rows.amounts is None else rows.amounts.factor for rows in by_rows]
    means = [1.0 if factor is None else float(factor.mean()) for factor in factors]
    for fit, mean in zip(by_rows.values(), means, strict=True):
        if not np.isclose(mean, means[0], rtol=1e-9, atol=0):
            raise InputError(
                f"{next(iter(by_rows.values())).name} and {fit.name} are in different money, since their "
                "`trend` or `coinsurance` differs, so their prices cannot be averaged. Fit both alike."
            )
