"""Predictions that exist where the mean does not: the median, and the mean up to a cap."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from icselect.arguments import finite
from icselect.arrays import Floats
from icselect.errors import InputError
from icselect.output.wording import listed
from icselect.ranking.fits.predictions import Population
from icselect.ranking.fits.transformed import on_response_scale

if TYPE_CHECKING:
    from icselect.ranking.fits.fit import Fit

_HALVINGS = 60


def bounded(
    models: Sequence[tuple[Fit, float]], data: Any, median: bool, cap: Any, se: bool = False
) -> Floats:
    """Of the mixture of these weighted fits, for each row."""
    if se or (median and cap is not None):
        raise InputError(
            "Give one of `se`, `median` and `cap`. For an interval, use quantities() with `data`."
        )
    first, population = models[0][0], isinstance(data, Population)
    data = data.data if population else data
    rows, weights = first.rows_for(data, "predict", population), np.array([weight for _, weight in models])
    if rows.support.of_categories:
        raise InputError("Categories have no median or capped mean. predict() gives their probabilities.")
    each = [fit.distribution(data, population=population) for fit, _ in models]

    def stacked(values: Sequence[Any]) -> Floats:
        return np.array([np.broadcast_to(own, len(rows)) for own in values], dtype=float)

    if not median:
        return weights @ stacked([own.limited_mean(finite("cap", cap)) for own in each])
    medians = stacked([own.median() for own in each])
    low, high = medians.min(axis=0) - rows.support.discrete, medians.max(axis=0)
    for _ in range(_HALVINGS if len(each) > 1 else 0):
        middle = (low + high) / 2
        enough = weights @ stacked([own.cdf(middle) for own in each]) >= 0.5
        low, high = np.where(enough, low, middle), np.where(enough, middle, high)
    return np.floor(high) if rows.support.discrete else high


@np.errstate(all="ignore")
def has_infinite_mean(fit: Fit) -> bool:
    """For any fitted row. A Box–Cox power or a dispersion takes the mean from some rows only, so those at
    the ends of each predictor's range are tried."""
    rows = fit.estimate.observations
    if not (fit.model.transform is not None or "dispersion" in rows.designs):
        rows = rows.take(slice(1))
    every = fit.estimate.without_effects(rows)
    ends = [end(own) for own in every.eta.values() for end in (np.argmin, np.argmax)]
    probed = fit.estimate.without_effects(rows.take(np.unique([0, *ends])))
    return bool(np.isinf(on_response_scale(fit.model.transform, probed).mean()).any())


def largest_recorded(fit: Fit) -> float:
    """On the scale of the response. For lifetimes it is the longest follow-up."""
    y, transform = fit.estimate.observations.y, fit.model.transform
    y = y if transform is None else transform.inverse(y)
    return float(y[np.isfinite(y)].max())


def is_followed_up(fit: Fit) -> bool:
    """Whether some values are known only to exceed the one recorded, other than by a policy's limit."""
    rows = fit.estimate.observations
    if rows.upper is None or rows.support.discrete or "limit" in fit.dataset.request.options:
        return False
    return bool(np.isinf(rows.upper).any())


def endless_mean(fits: Iterable[Fit]) -> Iterator[str]:
    """A sentence for the verdict, where the first of these averaged loss models has no mean. For lifetimes
    any of them counts, as the prediction is what they are fitted for."""
    leader = next(fits := iter(fits))
    if leader.has_effects:
        return
    if not is_followed_up(leader):
        if has_infinite_mean(leader):
            yield (
                f"Under {leader.name} the mean is infinite: price a layer or a limited mean, or predict with "
                "`median` or `cap`."
            )
    elif endless := [fit.name for fit in (leader, *fits) if has_infinite_mean(fit)]:
        yield (
            f"Under {listed(endless)} the mean is infinite, and so is the averaged prediction: predict with "
            "`median`, or with `cap` for a restricted mean."
        )
