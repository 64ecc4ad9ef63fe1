"""Predictions that exist where the mean does not: the median, and the mean up to a cap."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from icselect.arguments import finite
from icselect.arrays import Floats
from icselect.errors import InputError
from icselect.pieces import spread_sample
from icselect.ranking.fits.predictions import Population

if TYPE_CHECKING:
    from icselect.ranking.fits.fit import Fit

_HALVINGS = 60
_PROBED_ROWS = 16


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
def endless_mean(fit: Fit) -> Iterator[str]:
    """A sentence for the verdict, where the leading loss model has no mean."""
    rows = fit.estimate.observations
    if rows.effects is None:
        probed = rows.take(
            spread_sample(len(rows), _PROBED_ROWS) if "dispersion" in rows.designs else slice(1)
        )
        if np.any(fit.estimate.distribution(probed).mean() == np.inf):
            yield (
                f"Under {fit.name} the mean is infinite: price a layer or a limited mean, or predict with "
                "`median` or `cap`."
            )
