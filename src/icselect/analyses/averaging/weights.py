"""Which models enter an average, with what weights, and the words that list them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

import numpy as np

from icselect.families.numerics.jet import Value
from icselect.output import wording
from icselect.ranking import criteria
from icselect.ranking.candidates import DETAILED
from icselect.ranking.comparability import require_one_success
from icselect.ranking.fits.fit import Fit

if TYPE_CHECKING:
    from icselect.ranking.candidates import Candidates

AVERAGED = "averaged"
# Models further behind are left out, so that a hopeless one with no mean cannot make an average infinite.
WITHIN = 10


def weights_of(candidates: Candidates, distinct: bool = True) -> dict[str, float]:
    """The weight of each model in an average, by name and best first. Twins enter once if `distinct`."""
    ranking, criterion = candidates.ranking, candidates.aim.criterion
    positions = ranking.ranked(criterion, within=WITHIN)
    if not positions:
        return {candidates.best.name: 1.0}
    if distinct:
        positions = ranking.distinct(positions)
    shares = criteria.weights(ranking.scores(criterion)[positions]).tolist()
    weights = {candidates.names[at]: share for at, share in zip(positions, shares, strict=True)}
    require_one_success(candidates[name].fingerprint for name in [*weights, *leading(candidates, 1)])
    return weights


def renormalised(weights: Mapping[str, float]) -> dict[str, float]:
    total = sum(weights.values())
    return {name: weight / total for name, weight in weights.items()}


def leading(candidates: Candidates, after_search: int) -> list[str]:
    """The models to show: all of them, or the first few where there are very many."""
    names = list(candidates)
    return names if len(names) <= DETAILED else names[:after_search]


def starts_at_deductible(fit: Fit) -> bool:
    """Whether it has nothing to say of smaller losses, as a gpd above a threshold has not."""
    rows = fit.estimate.observations
    if not rows.support.of_amounts or rows.truncated_below is None or rows.truncated_below.min() == 0:
        return False
    least = fit.estimate.without_effects(rows.take(slice(1))).ppf(0.0)
    return bool(np.isclose(least, rows.truncated_below.min(), rtol=1e-9, atol=0).all())


def describe(weights: Mapping[str, float], criterion: str) -> str:
    shares = wording.listed([f"{name} ({weight:.1%})" for name, weight in weights.items()], most=8)
    return (
        f"The average takes the ranked models within {WITHIN} of the leader by their {criterion} weights, "
        f"each distribution once: {shares}."
    )


@np.errstate(all="ignore")
def average(estimates: Iterable[tuple[float, Value, Value]]) -> tuple[Value, Value]:
    """The average of (weight, estimate, standard error) triples, and its standard error.

    The variance is that within the models plus that between them (Burnham and Anderson 2004, equation 4).
    """
    total, first, second, origin = 0.0, 0.0, 0.0, np.zeros(())
    for weight, value, se in estimates:
        if not total:  # deviations from one estimate keep the digits that squares would lose
            origin = np.where(np.isfinite(value), value, 0.0)
        total += weight
        first = first + weight * (value - origin)
        second = second + weight * ((value - origin) ** 2 + se * se)
    shift = first / total
    return origin + shift, np.sqrt(np.maximum(second / total - shift * shift, 0.0))
