"""Price each model of a comparison, and their mixture."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from icselect import limits
from icselect.analyses.averaging.weights import (
    AVERAGED,
    leading,
    on_response_scale,
    renormalised,
    starts_at_deductible,
    weights_of,
)
from icselect.analyses.pricing.figures import Figure, evaluate, requested, share, written
from icselect.analyses.pricing.mixtures import OverModels, Portfolio, distinct_rows
from icselect.arguments import finite, repetitions, whole_seed
from icselect.arrays import Floats
from icselect.errors import InputError
from icselect.progress import track

if TYPE_CHECKING:
    from icselect.analyses.pricing.intervals import Intervals
    from icselect.data.dataset import Dataset
    from icselect.data.observations import Observations
    from icselect.data.support import Support
    from icselect.ranking.candidates import Candidates
    from icselect.ranking.fits.fit import Fit

_SHOWN_AFTER_SEARCH = 20
_PRICED_CELLS = limits.Limit(100_000_000, "distributions to price (models times distinct rows)")


@dataclass(frozen=True)
class PriceBasis:
    """What the figures are conditioned on. None is no bound."""

    support: Support
    unit: str  # what each figure is per
    above: float | None
    below: float | None
    lowest: float | None  # nothing was recorded at or below this
    highest: float | None  # nor above this

    @classmethod
    def of(cls, dataset: Dataset, above: Any, below: Any) -> PriceBasis:
        rows = dataset.observations
        thresholds = rows.reported_above if rows.truncated_below is None else rows.truncated_below
        lowest = None if thresholds is None else float(thresholds.min())
        highest = (
            None
            if rows.truncated_above is None or rows.truncated_above.max() == np.inf
            else float(rows.truncated_above.max())
        )
        above = lowest if above is None else finite("above", above)
        below = None if below is None else finite("below", below)
        if rows.support.of_amounts:
            if above is not None and above < 0:
                raise InputError(f"`above` cannot be negative for losses, and is {written(above)}.")
            above, lowest = above or None, lowest or None
        least = 0.0 if above is None and rows.support.of_amounts else above
        if below is not None and least is not None and below <= least:
            raise InputError(f"`below` ({written(below)}) must be greater than `above` ({written(least)}).")
        return cls(rows.support, dataset.outcome.unit, above, below, lowest, highest)

    @property
    def extrapolates_down(self) -> bool:
        return self.lowest is not None and (self.above is None or self.above < self.lowest * (1 - 1e-12))

    @property
    def extrapolates_up(self) -> bool:
        return self.highest is not None and (self.below is None or self.below > self.highest)


@dataclass(frozen=True)
class Prices:
    figures: Sequence[Figure]
    basis: PriceBasis
    values: Mapping[str, Floats]  # by model, best first, then the average
    shown: Sequence[str]
    weights: Mapping[str, float]  # of the models in the average
    unavailable: Sequence[Fit]  # they were fitted, but are no distribution on this basis
    left_out: Sequence[str]  # those of them that would have been in the average
    at_limits: Sequence[str]
    rows: int  # how many were pooled; 0 where the models have no covariates
    given_rows: bool
    sampled: bool  # whether the fitted rows are a sample of a partitioned table
    losses: tuple[str, int, float] | None  # a model, n, and the losses above `above` that those stand for
    level: float | None = None
    intervals: Mapping[str, Floats] | None = None  # (2, figures)
    found: Intervals | None = None  # how those were found
    seed: int | None = None


def price(
    candidates: Candidates,
    asked: tuple[Any, Any, Any, Any],
    above: Any,
    below: Any,
    data: Any,
    interval: Any,
    nboot: Any,
    seed: Any,
) -> Prices:
    """See `Comparison.quantities`. `asked` holds its first four arguments."""
    basis = PriceBasis.of(candidates.best.with_rows("quantities").dataset, above, below)
    figures = _figures(asked, basis)
    if interval is None and nboot is not None:
        interval = True
    level = (
        None
        if interval is None or interval is False
        else 0.95
        if interval is True
        else share("interval", interval)
    )
    seed = whole_seed(seed)
    if nboot is not None:
        nboot = repetitions("nboot", nboot, least=0)
    if AVERAGED in candidates:
        raise InputError(
            f"A model is called {AVERAGED!r}, which is the name of the mixture's row. Rename it."
        )

    plausible, shown = weights_of(candidates), leading(candidates, _SHOWN_AFTER_SEARCH)
    # Twins differ once the data do, so each of them has its part in an interval.
    sampled = weights_of(candidates, distinct=False) if level else {}
    wanted = {*shown, *plausible, *sampled}
    fits = [candidates[name] for name in candidates if name in wanted]
    portfolios, rows = _portfolios([fit for fit in fits if fit.status != "failed"], basis, data)
    unavailable = [name for name in portfolios if not _holds(candidates[name], portfolios[name], basis)]
    for name in unavailable:
        del portfolios[name]
    values = {fit.name: np.full(len(figures), np.nan) for fit in fits}
    with track("Pricing", total=len(portfolios)) as advance:
        for name, portfolio in portfolios.items():
            values[name] = evaluate(figures, portfolio.fitted)[0]
            advance(1)
    weights = renormalised({name: weight for name, weight in plausible.items() if name in portfolios})
    values[AVERAGED] = _mixture(figures, portfolios, values, weights)
    prices = Prices(
        figures,
        basis,
        values,
        shown,
        weights,
        unavailable=[candidates[name] for name in unavailable],
        left_out=[name for name in plausible if name not in weights],
        at_limits=[name for name in shown if name in portfolios and candidates[name].status == "boundary"],
        rows=rows,
        given_rows=data is not None,
        sampled=any(candidates[name].dataset.sampled for name in portfolios),
        losses=_losses(candidates[next(iter(weights))], basis) if weights and data is None else None,
    )
    if level is None or not portfolios:
        return prices

    from icselect.analyses.pricing.intervals import intervals_of, span, with_room_above

    priced = [candidates[name] for name in portfolios]
    found = intervals_of(priced, portfolios, figures, sampled, level, nboot, seed)
    ends = dict(found.ends)
    if basis.support.of_amounts:
        greatest = np.minimum([figure.greatest for figure in figures], basis.below or np.inf)
        ends = {name: with_room_above(own, values[name], greatest) for name, own in ends.items()}
    if weights:
        ends[AVERAGED] = span(ends, {name: sampled[name] for name in sampled if name in portfolios}, level)
    intervals = {name: _around(value, ends.get(name)) for name, value in values.items()}
    return replace(prices, level=level, intervals=intervals, found=found, seed=seed)


def _around(value: Floats, ends: Floats | None) -> Floats:
    """A model of little weight can carry an average, even to infinity, past the leaders' intervals."""
    low, high = (np.nan, np.nan) if ends is None else ends
    return np.array([np.minimum(low, value), np.maximum(high, value)])


def _losses(fit: Fit, basis: PriceBasis) -> tuple[str, int, float] | None:
    """Each row stands for S(above) / S(its deductible) losses (Horvitz and Thompson, 1952).

    None where that is just n, or where the rows at hand cannot say.
    """
    rows = fit.estimate.observations
    partial_view = fit.dataset.sampled or rows.truncated_above is not None or basis.below is not None
    if not rows.support.of_amounts or rows.truncated_below is None or partial_view or basis.extrapolates_down:
        return None
    if (rows.truncated_below == (above := basis.above or 0)).all():
        return None
    losses = fit.estimate.distribution()
    with np.errstate(all="ignore"):
        each = np.exp(losses.logsf(above) - losses.logsf(rows.truncated_below))
    total = fit.n * float(np.average(each, weights=rows.weights))
    return (fit.name, fit.n, total) if np.isfinite(total) else None


def _holds(fit: Fit, portfolio: Portfolio, basis: PriceBasis) -> bool:
    silent = basis.extrapolates_down and starts_at_deductible(fit)
    return not (silent or np.isnan(portfolio.fitted.shares).any())


def _figures(asked: tuple[Any, Any, Any, Any], basis: PriceBasis) -> list[Figure]:
    if basis.support.of_amounts and all(argument is None for argument in asked):
        asked = 0.99, 0.99, None, None
    figures = requested(*asked)
    if basis.support.of_trials and (len(figures) > 1 or (basis.above, basis.below) != (None, None)):
        raise InputError(
            "A yes-or-no outcome has no tail to price: its only quantity is the mean, the chance of a "
            "success. For the number of successes in so many trials, use counts() with `trials`."
        )
    for figure in figures:
        if not basis.support.signed and min(figure.arguments, default=0) < 0:
            raise InputError(f"Limits and attachments cannot be negative, as in {figure.label}.")
    return figures


def _portfolios(fits: Sequence[Fit], basis: PriceBasis, data: Any) -> tuple[dict[str, Portfolio], int]:
    """Each fit's portfolio, and the number of rows that they pool."""
    encoded: dict[object, Observations] = {}
    portfolios, pooled, cells = {}, 0, 0
    for fit in fits:
        estimate, model = fit.with_rows("quantities").estimate, fit.model
        if model not in encoded:
            rows = estimate.observations if data is None else model.encode(data)
            if not len(rows):
                raise InputError("`data` has no rows to price.")
            if data is not None and basis.lowest is not None:
                rows = replace(rows, truncated_below=np.full(len(rows), basis.lowest))
            if not basis.support.of_counts and estimate.observations.size is not None:
                rows = _single(rows)
            encoded[model] = distinct_rows(rows)
            explained = bool(rows.designs) or rows.offset is not None or rows.size is not None
            if len(encoded[model]) > 1 or (data is not None and explained):
                pooled = len(rows)
        cells += len(encoded[model])
        _PRICED_CELLS.check(cells, "Give the rows to price as `data`.")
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


@np.errstate(all="ignore")
def _mixture(
    figures: Sequence[Figure],
    portfolios: Mapping[str, Portfolio],
    values: Mapping[str, Floats],
    weights: Mapping[str, float],
) -> Floats:
    if not weights:
        return np.full(len(figures), np.nan)
    summed = np.dot(list(weights.values()), [values[name] for name in weights])
    if len(weights) == 1:
        return summed
    mixture = OverModels([portfolios[name].fitted for name in weights], list(weights.values()))
    return np.array(
        [
            summed[at] if figure.is_expectation else figure.of(mixture).item()
            for at, figure in enumerate(figures)
        ]
    )
