"""The fits that enter an average, and the words that list them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from icselect.results import tables
from icselect.results.fit import Fit, needs_rows
from icselect.selection import averaging, wording
from icselect.selection.comparability import require_one_success

if TYPE_CHECKING:
    from icselect.data.formulas.transform import Transform
    from icselect.families.distributions.distribution import Distribution
    from icselect.families.distributions.measures import Measures
    from icselect.results.core import ComparisonCore

AVERAGED = "averaged"


def weights_of(result: ComparisonCore, distinct: bool = True) -> dict[str, float]:
    """By name, best first."""
    found = averaging.members(result.ranking, result.aim.criterion, distinct)
    weights = {result.candidates.names[at]: weight for at, weight in found.items()}
    require_one_success(result[name].fingerprint for name in [*weights, *leading(result, 1)])
    return weights or {result.best.name: 1.0}


def renormalised(weights: Mapping[str, float]) -> dict[str, float]:
    total = sum(weights.values())
    return {name: weight / total for name, weight in weights.items()}


def leading(result: ComparisonCore, after_search: int) -> list[str]:
    """The models to show: all of them, or the first few where there are very many."""
    names = list(result)
    return names if len(names) <= tables.DETAILED else names[:after_search]


def with_rows(fit: Fit, use: str) -> Fit:
    if not fit.has_rows:
        raise needs_rows(use, fit.name)
    return fit


def starts_at_deductible(fit: Fit) -> bool:
    """Whether it has nothing to say of smaller losses, as a gpd above a threshold has not."""
    rows = fit.estimate.observations
    if rows.outcome != "severity" or rows.floor is None or rows.floor.min() == 0:
        return False
    least = fit.estimate.distribution(rows.take(slice(1))).ppf(0.0)
    return bool(np.isclose(least, rows.floor.min(), rtol=1e-9, atol=0).all())


def on_response_scale(transform: Transform | None, distribution: Distribution) -> Measures:
    from icselect.results.transformed import Transformed

    return distribution if transform is None else Transformed(distribution, transform)


def describe(weights: Mapping[str, float], criterion: str) -> str:
    shares = wording.listed([f"{name} ({weight:.1%})" for name, weight in weights.items()], most=8)
    return (
        f"The average takes the models within {averaging.WITHIN} of the leader by their {criterion} weights, "
        f"each distribution once: {shares}."
    )
