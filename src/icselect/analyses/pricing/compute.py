"""Price each model of a comparison, their mixture, and the experience."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from icselect.analyses.averaging.weights import AVERAGED, leading, renormalised, weights_of
from icselect.analyses.pricing import OBSERVED, RECOMMENDED, USUAL_LEVEL
from icselect.analyses.pricing.basis import PriceBasis
from icselect.analyses.pricing.experience_rating import ExperienceRating, PriceSource
from icselect.analyses.pricing.figures import Figure, evaluate, requested, share
from icselect.analyses.pricing.intervals import (
    Intervals,
    PortfolioFigures,
    intervals_of,
    span,
    with_room_above,
)
from icselect.analyses.pricing.mixtures import OverModels, Portfolio
from icselect.analyses.pricing.payments import Policies
from icselect.analyses.pricing.portfolios import holds, paid_portfolios, portfolios_of, require_one_money
from icselect.analyses.pricing.recommendation import OtherRisks, Recommendation, recommend
from icselect.analyses.pricing.stand_ins import (
    StandIn,
    finite_weights,
    observed_mean,
    pooled_mean,
    premium_for,
)
from icselect.arguments import repetitions, whole_seed
from icselect.arrays import Floats
from icselect.errors import InputError
from icselect.progress import track
from icselect.search.reuse import with_batched_fits

if TYPE_CHECKING:
    from icselect.ranking.candidates import Candidates
    from icselect.ranking.fits.fit import Fit

SUMMARY_ROWS = (AVERAGED, OBSERVED, RECOMMENDED)
_SHOWN_AFTER_SEARCH = 20


@dataclass(frozen=True)
class Prices:
    figures: Sequence[Figure]  # those of the loss, and then those of the payments
    basis: PriceBasis
    values: Mapping[str, Floats]  # by model, best first, then the average, the observed and the recommended
    shown: Sequence[str]
    weights: Mapping[str, float]  # of the models in the average
    unavailable: Sequence[Fit]  # they were fitted, but are no distribution on this basis
    left_out: Sequence[str]  # those of them that would have been in the average
    at_limits: Sequence[str]
    rows: int  # how many were pooled; 0 where the models have no covariates
    given_rows: bool
    sampled: bool  # whether the fitted rows are a sample of a partitioned table
    losses: tuple[str, int, float] | None  # a model, n, and the losses above `above` that those stand for
    recommendation: Recommendation | None  # None where no model could be priced
    level: float | None = None
    intervals: Mapping[str, Floats] | None = None  # (2, figures)
    found: Intervals | None = None  # how those were found
    seed: int | None = None


def price(
    candidates: Candidates,
    asked: tuple[Any, ...],
    above: Any = None,
    below: Any = None,
    data: Any = None,
    interval: Any = None,
    nboot: Any = None,
    seed: Any = 0,
) -> Prices:
    """See `Comparison.quantities`. `asked` holds the arguments of `requested`."""
    dataset = candidates.best.with_rows("quantities").dataset
    limited, layers = asked[2:4]
    basis = PriceBasis.of(dataset, above, below, insured=limited is not None or layers is not None)
    figures = _figures(asked, basis)
    if above is None and "threshold" in dataset.request.options:
        for figure in (own for own in figures if own.is_layer and own.arguments[1] > 0):
            basis.require_seen(figure.arguments[1], figure.label)
    level, seed = _level(interval, nboot), whole_seed(seed)
    if nboot is not None:
        nboot = repetitions("nboot", nboot, least=0)
    for name in SUMMARY_ROWS:
        if name in candidates:
            raise InputError(f"A model is called {name!r}, which is the name of a row of prices. Rename it.")

    plausible, shown = weights_of(candidates), leading(candidates, _SHOWN_AFTER_SEARCH)
    # Twins differ once the data do, so each of them has its part in an interval.
    sampled = weights_of(candidates, distinct=False) if level else {}
    wanted = {*shown, *plausible, *sampled}
    whole = candidates
    if level is None:  # an interval fits each model again, on its own design
        candidates = with_batched_fits(candidates, wanted)
    fits = [candidates[name] for name in candidates if name in wanted]
    portfolios, rows = portfolios_of([fit for fit in fits if fit.status != "failed"], basis, data)
    unavailable = [name for name in portfolios if not holds(candidates[name], portfolios[name], basis)]
    for name in unavailable:
        del portfolios[name]
    priced = [candidates[name] for name in portfolios]
    require_one_money([fit for fit in priced if fit.name in plausible])
    views = {name: [PortfolioFigures(portfolio, figures)] for name, portfolio in portfolios.items()}
    policies = _policies(candidates.best, figures, data)
    if paid := _paid_layers(figures, policies):
        assert policies is not None
        for name, portfolio in paid_portfolios(priced, policies, basis, data).items():
            views[name].append(PortfolioFigures(portfolio, paid))
    every = [*figures, *paid]
    values = {fit.name: np.full(len(every), np.nan) for fit in fits}
    with track("Pricing", total=len(views)) as advance:
        for name, own in views.items():
            values[name] = np.hstack([evaluate(view.figures, view.portfolio.fitted)[0] for view in own])
            advance(1)
    weights = renormalised({name: weight for name, weight in plausible.items() if name in portfolios})
    values[AVERAGED] = _mixture(every, portfolios, values, weights)
    recommendation = None
    values[OBSERVED], values[RECOMMENDED] = np.full((2, len(every)), np.nan)
    if weights:
        rating = ExperienceRating([candidates[name] for name in weights], weights, basis)
        other = (
            OtherRisks(rating, portfolios, weights, policies) if data is not None and (rows or paid) else None
        )
        stand_ins = _finite(candidates, every, portfolios, values, weights)
        if (basis.above, basis.below) == (None, None):
            if other is not None:
                stand_ins |= premium_for(whole, every, data)
            elif rating.only_mean:
                stand_ins |= observed_mean(rating.leader, every)
            else:
                stand_ins |= pooled_mean(rating.leader, every)
        recommendation = recommend(rating, every, values, other, stand_ins)
        values[OBSERVED], values[RECOMMENDED] = recommendation.observed, recommendation.values
    prices = Prices(
        every,
        basis,
        values,
        shown,
        weights,
        unavailable=[candidates[name] for name in unavailable],
        left_out=[name for name in plausible if name not in weights],
        at_limits=[name for name in shown if name in weights and candidates[name].status == "boundary"],
        rows=rows,
        given_rows=data is not None,
        sampled=any(fit.dataset.sampled for fit in priced),
        losses=_losses(candidates[next(iter(weights))], basis) if weights and data is None else None,
        recommendation=recommendation,
        seed=seed,
    )
    if level is None or not portfolios:
        return prices
    found = intervals_of(priced, views, sampled, level, nboot, seed)
    leaders = {name: weight for name, weight in sampled.items() if name in portfolios}
    return replace(
        prices, level=level, intervals=_intervals(prices, found, leaders, level, seed), found=found
    )


def _finite(
    candidates: Candidates,
    figures: Sequence[Figure],
    portfolios: Mapping[str, Portfolio],
    values: Mapping[str, Floats],
    weights: Mapping[str, float],
) -> dict[int, StandIn]:
    """For each figure that is infinite in the average, that of the models with a mean."""
    infinite = np.isinf(values[AVERAGED])
    if not infinite.any():
        return {}
    endless = [name for name in weights if np.isinf(values[name][infinite]).any()]
    kept, reason = finite_weights(candidates, endless)
    if not kept:
        return {}
    kept = renormalised({name: weight for name, weight in kept.items() if name in portfolios})
    found = _mixture(figures, portfolios, values, kept)
    said = f"That is under the models that have a mean: {reason}."
    return {
        at: StandIn(float(found[at]), PriceSource.FINITE, said, yields=True)
        for at in np.flatnonzero(infinite & np.isfinite(found)).tolist()
    }


def _level(interval: Any, nboot: Any) -> float | None:
    if interval is True or (interval is None and nboot is not None):
        return USUAL_LEVEL
    return None if interval is None or interval is False else share("interval", interval)


def _intervals(
    prices: Prices, found: Intervals, leaders: Mapping[str, float], level: float, seed: int
) -> dict[str, Floats]:
    ends, values, basis = dict(found.ends), prices.values, prices.basis
    if basis.support.of_amounts:
        greatest = np.minimum([figure.greatest for figure in prices.figures], basis.below or np.inf)
        ends = {name: with_room_above(own, values[name], greatest) for name, own in ends.items()}
    if prices.recommendation is not None:
        ends[AVERAGED] = _around(values[AVERAGED], span(ends, leaders, level))
        ends[OBSERVED], ends[RECOMMENDED] = prices.recommendation.intervals(ends[AVERAGED], level, seed)
    return {name: _around(value, ends.get(name)) for name, value in values.items()}


def _policies(leader: Fit, figures: Sequence[Figure], data: Any) -> Policies | None:
    """The terms of the rows that are priced, where a layer is asked of losses that have any."""
    dataset = leader.dataset
    rows = dataset.observations
    if not rows.support.of_amounts or rows.lifetimes or not any(figure.is_layer for figure in figures):
        return None
    if data is None:
        return Policies.of(dataset)
    return Policies.of_new_rows(dataset, data, len(leader.model.encode(data)))


def _paid_layers(figures: Sequence[Figure], policies: Policies | None) -> list[Figure]:
    if policies is None:
        return []
    layers = (figure.arguments for figure in figures if figure.is_layer)
    return [Figure("paid_layer", layer) for layer in layers if policies.change(sum(layer))]


def _around(value: Floats, ends: Floats | None) -> Floats:
    """A model of little weight can carry an average, even to infinity, past the leaders' intervals."""
    low, high = (np.nan, np.nan) if ends is None else ends
    return np.array([np.minimum(low, value), np.maximum(high, value)])


def _losses(fit: Fit, basis: PriceBasis) -> tuple[str, int, float] | None:
    """Each row stands for S(above) / S(its deductible) losses (Horvitz and Thompson, 1952).

    None where that is just n, where the rows at hand cannot say, and for lifetimes, which are not added up.
    """
    if basis.lifetimes:
        return None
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


def _figures(asked: tuple[Any, ...], basis: PriceBasis) -> list[Figure]:
    if basis.support.of_categories:
        raise InputError("Categories have no mean or tail to price. predict() gives their probabilities.")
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
