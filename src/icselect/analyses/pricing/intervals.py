"""Intervals for figures under each model.

Amounts and measurements take the profile likelihood where their maximum is an interior one, as do separated
fits. Others take replicates, from fits to samples drawn from the model. Those cross a boundary, where a
normal approximation does not, so that is kept for work that would take too long. Resampled rows would hold no
loss beyond the largest observed, and give too little room above a tail figure: they serve only where the
errors are robust or the rows cannot be simulated.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from operator import methodcaller
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from icselect.analyses.pricing.figures import Figure, evaluate, smoothed
from icselect.analyses.pricing.mixtures import Portfolio
from icselect.analyses.pricing.profile import has_profile, interior_intervals
from icselect.analyses.pricing.separation import profile_intervals
from icselect.arrays import Floats
from icselect.data.partitions.rows import needs_memory
from icselect.fitting import Estimate, critical_value
from icselect.progress import track
from icselect.ranking.fits.fit import Fit
from icselect.ranking.fits.predictions import separated_rows
from icselect.resampling.bootstrap import resample_weights
from icselect.resampling.candidate_set import CandidateSet
from icselect.resampling.experiments import Experiment
from icselect.simulation.batches import generator, run_batches

RESAMPLES = 1000
# Work is counted in rows fitted. Some ten seconds of it is affordable; pricing a row costs as much as many.
_AFFORDABLE = 7e7
_PRICED_ROW = 30
_PRICED_COUNT = 1500  # its tails are sums
_PROFILE_PASSES = 7  # for each figure and coefficient
_SLIGHT = _AFFORDABLE / 20
_NARROW = 1.3  # with ends within this ratio, the profile's are about 1% from the normal approximation's
_TABLE_ROWS = 1000
_CELLS = 1 << 18  # problems × priced rows at once
_SEPARATED_SHARE = 0.05


@dataclass(frozen=True)
class Intervals:
    """Each model's interval, and how it was found. Those in no list have a normal approximation."""

    ends: Mapping[str, Floats]  # (2, figures)
    resampled: Sequence[str]
    interior: Sequence[str]  # profiled around a maximum
    separated: Sequence[str]  # profiled, as no other method holds
    nboot: int
    lost: Mapping[str, int]  # the resamples that could not be fitted or priced, where there are any

    @property
    def profiled(self) -> list[str]:
        return [*self.interior, *self.separated]


class PortfolioFigures(NamedTuple):
    """Some figures, and the portfolio that gives them: of a fit's losses, or of its payments."""

    portfolio: Portfolio
    figures: Sequence[Figure]


def _equal_tails(replicates: Floats, level: float) -> Floats:
    """(2, figures): the replicates that cut off equal tails, rounded outwards. NaN is left out."""
    ordered = np.sort(replicates, axis=0)
    count = np.count_nonzero(~np.isnan(ordered), axis=0)
    cut = np.maximum(np.floor((count + 1) * (1 - level) / 2 + 1e-9).astype(int) - 1, 0)
    return np.take_along_axis(ordered, np.stack([cut, count - 1 - cut]), axis=0)


@np.errstate(all="ignore")
def with_room_above(ends: Floats, estimate: Floats, greatest: Floats) -> Floats:
    """For losses: the upper end as far above the estimate, in ratio and up to double, as the lower is below.

    A fit near a heavy-tailed limit errs towards a lighter tail, and samples drawn from it repeat the error.
    """
    mirrored = np.minimum(estimate * np.minimum(estimate / ends[0], 2), greatest)
    return np.array([ends[0], np.fmax(ends[1], mirrored)])


def span(intervals: Mapping[str, Floats], weights: Mapping[str, float], level: float) -> Floats:
    """The interval that holds those of the leading models, taken until they have `level` of the weight.

    Mixing their replicates by weight would be narrower, but it covers too seldom: a simpler model with a
    lighter tail often takes most of the weight from the true one.
    """
    reached = np.cumsum(list(weights.values()))
    leaders = list(weights)[: np.searchsorted(reached, level * reached[-1]) + 1]
    lows, highs = zip(*(intervals[name] for name in leaders), strict=True)
    return np.array([np.fmin.reduce(lows), np.fmax.reduce(highs)])


def intervals_of(
    fits: Sequence[Fit],
    views: Mapping[str, Sequence[PortfolioFigures]],
    plausible: Collection[str],
    level: float,
    nboot: int | None,
    seed: int,
) -> Intervals:
    """With `nboot` None, the plausible fits are profiled or else resampled, as far as is affordable."""
    portfolios = {name: own[0].portfolio for name, own in views.items()}
    if any(portfolio.estimate.partitioned_rows is not None for portfolio in portfolios.values()):
        if nboot:
            raise needs_memory("A bootstrap interval", "Leave out `nboot`, for a normal approximation.")
        nboot = 0
    separated = [fit.name for fit in fits if _rests_on_separation(portfolios[fit.name])]
    regular = [fit for fit in fits if fit.name not in separated]
    chosen, interior = regular if nboot else [], []
    if nboot is None:
        nboot, wanted = RESAMPLES, [fit for fit in regular if fit.name in plausible]
        interior = _worth_profiling(wanted, views, level)
        wanted = [fit for fit in wanted if not _takes_profile(portfolios[fit.name].estimate)]
        for some in ([fit for fit in wanted if portfolios[fit.name].estimate.status == "boundary"], wanted):
            if nboot * sum(_cost(views[fit.name]) for fit in some) <= _AFFORDABLE:
                chosen = some
    ends, lost = {}, {}
    with track("Resampling", total=len(fits)) as advance:
        for fit in fits:
            own = views[fit.name]
            if fit in chosen:
                replicates = _resample(fit, own, nboot, seed)
                ends[fit.name] = _equal_tails(replicates, level)
                if count := int(np.isnan(replicates).all(axis=1).sum()):
                    lost[fit.name] = count
            elif fit.name in interior:
                ends[fit.name] = np.hstack([interior_intervals(*view, level) for view in own])
            elif fit.name in separated:
                ends[fit.name] = np.hstack([profile_intervals(*view, level) for view in own])
            else:
                ends[fit.name] = np.hstack([approximate(*view, level) for view in own])
            advance(1)
    return Intervals(ends, [fit.name for fit in chosen], interior, separated, nboot, lost)


def _takes_profile(estimate: Estimate) -> bool:
    support = estimate.observations.support
    return (support.signed or support.of_amounts) and has_profile(estimate)


def _worth_profiling(
    fits: Sequence[Fit], views: Mapping[str, Sequence[PortfolioFigures]], level: float
) -> list[str]:
    """The leading fits that take a profile, while the work is affordable and either slight or needed."""
    names, left = [], _AFFORDABLE
    for fit in fits:
        own = views[fit.name]
        if not _takes_profile(estimate := own[0].portfolio.estimate):
            continue
        rows = sum(
            len(figures) * (len(estimate.observations) + _PRICED_ROW * len(portfolio.rows))
            for portfolio, figures in own
        )
        work = _PROFILE_PASSES * (estimate.k + 1) * rows
        if work <= left and (work <= _SLIGHT or not all(_is_narrow(view, level) for view in own)):
            names.append(fit.name)
            left -= work
    return names


def _is_narrow(view: PortfolioFigures, level: float) -> bool:
    if view.portfolio.estimate.observations.support.signed:
        return False
    low, high = approximate(*view, level)
    return bool(np.all(high < _NARROW * low))


def _rests_on_separation(portfolio: Portfolio) -> bool:
    """A rare level that is separated hardly moves a figure that pools it with many others."""
    separated = separated_rows(portfolio.estimate, portfolio.rows)
    return (
        portfolio.estimate.partitioned_rows is None
        and portfolio.fitted.shares[0, separated].sum() >= _SEPARATED_SHARE
    )


def _cost(views: Sequence[PortfolioFigures]) -> float:
    portfolio, figures = views[0]
    estimate = portfolio.estimate
    each = _PRICED_COUNT if portfolio.fitted.discrete and len(figures) > 1 else _PRICED_ROW
    # Counts without covariates are drawn as a frequency table.
    tabled = portfolio.fitted.discrete and not estimate.observations.designs and len(portfolio.rows) == 1
    fitted = min(estimate.n, _TABLE_ROWS) if tabled else estimate.n
    effort = max(1, len(estimate.family.free) / 2) ** 4 * max(1, estimate.k / 4)
    return fitted * effort + each * sum(len(view.portfolio.rows) for view in views)


def _resample(
    fit: Fit,
    views: Sequence[PortfolioFigures],
    nboot: int,
    seed: int,
) -> Floats:
    candidate_set, experiment = CandidateSet.of([fit]), None
    # Samples from the model would have only its own spread, and the errors allow for more.
    as_modelled = not fit.robust and fit.estimate.c_hat == 1 and candidate_set.cluster is None
    if as_modelled and not fit.scheme.unavailable:
        experiment = Experiment.of(candidate_set, 0, candidate_set.weights, fit.scheme)
    size = candidate_set.batch_size(None if experiment is None else experiment.width)
    work = partial(_price_resamples, candidate_set, experiment, views, seed)
    rows = max(len(view.portfolio.rows) for view in views)
    return np.vstack(run_batches("Resampling", work, nboot, min(size, max(1, _CELLS // rows))))


def _price_resamples(
    candidate_set: CandidateSet,
    experiment: Experiment | None,
    views: Sequence[PortfolioFigures],
    seed: int,
    resamples: range,
) -> Floats:
    (group,), count = candidate_set.groups, len(resamples)
    if experiment is None:
        fitted = [(0, np.arange(count), group.refit(resample_weights(candidate_set, seed, resamples))[0])]
    else:
        fitted = list(experiment.run(generator(seed, resamples.start), count).fits(group))
    values = [np.full((count, len(view.figures)), np.nan) for view in views]
    for _, places, estimates in fitted:
        for (portfolio, figures), own in zip(views, values, strict=True):
            for problems, distribution in estimates.distributions(portfolio.rows):
                own[places[problems]] = evaluate(figures, portfolio.mixture(distribution))
    return np.hstack(values)


def _from_the_level(portfolio: Portfolio, share: float, level: float) -> list[float]:
    """Woodruff's (1952) interval for a quantile. It needs no density, which a point mass lacks."""
    mixture, support = portfolio.fitted, portfolio.estimate.observations.support
    inside = np.minimum(mixture.quantile(share), np.nextafter(support.upper, 0))
    gradient = portfolio.gradient(methodcaller("sf", inside))
    variance = gradient @ np.nan_to_num(portfolio.estimate.covariance) @ gradient
    reach = (
        critical_value(portfolio.estimate.error_df, level)
        * np.sqrt(np.maximum(variance, 0))
        / (share * (1 - share))
    )
    return [mixture.quantile(end).item() for end in expit(logit(share) + np.array([-reach, reach])).tolist()]


@np.errstate(all="ignore")
def approximate(portfolio: Portfolio, figures: Sequence[Figure], level: float) -> Floats:
    """(2, figures), by the delta method; in logs for a figure that is positive."""
    estimate, mixture = portfolio.estimate, portfolio.fitted
    values = smoothed(figures, mixture)[0]
    gradients = np.array([portfolio.gradient(figure.linearised(mixture)) for figure in figures])
    variances = np.sum(gradients @ np.nan_to_num(estimate.covariance) * gradients, axis=1)
    reach = np.outer([-1, 1], critical_value(estimate.error_df, level) * np.sqrt(np.maximum(variances, 0)))
    logarithmic = (values > 0) & (not estimate.observations.support.signed)
    ends = np.where(logarithmic, values * np.exp(reach / values), values + reach)
    support = estimate.observations.support
    ends = np.where(np.isfinite(values), np.clip(ends, support.lower, support.upper), np.nan)
    for at, figure in enumerate(figures):
        if support.atoms and figure.kind == "var":
            ends[:, at] = _from_the_level(portfolio, figure.arguments[0], level)
    return np.where([mixture.discrete and figure.kind == "var" for figure in figures], np.floor(ends), ends)
