"""A lifelines model's log-likelihood, computed again from its hazard.

lifelines keeps every probability and hazard above a floor, such as 1e-25, so that its own figure is too
high wherever a row lies far in a tail.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from icselect.arrays import Floats
from icselect.data.observations import Observations

_HAZARD_FLOORS = np.log([1e-20, 1e-50])
_FAR_TAIL = 25  # a cumulative hazard; lifelines' floors on survival lie beyond it


def univariate_loglik(fitter: Any, rows: Observations) -> Callable[[Floats], float]:
    low, high = np.array(fitter._bounds, dtype=float).T  # NaN where there is no bound

    def loglik(at: Floats) -> float:
        if ((at < low) | (at > high)).any():
            return -np.inf
        return _loglik(rows, lambda t: fitter._cumulative_hazard(at, t), lambda t: fitter._log_hazard(at, t))

    return loglik


def regression_loglik(fitter: Any, rows: Observations, matrices: Any) -> Callable[[Floats], float]:
    """`matrices` is the frame of every parameter's design."""
    from lifelines.utils import DataframeSlicer

    designs = DataframeSlicer(matrices)

    def loglik(at: Floats) -> float:
        parts = by_part(fitter, at)
        return _loglik(
            rows,
            lambda t: fitter._cumulative_hazard(parts, t, designs),
            lambda t: fitter._log_hazard(parts, t, designs),
        )

    return loglik


def by_part(fitter: Any, coefficients: Floats) -> dict[str, Floats]:
    """A regression's coefficients by the parameter that they act on."""
    parts = fitter.params_.index.get_level_values(0)
    return {part: coefficients[parts == part] for part in set(parts)}


def _loglik(
    rows: Observations, cumulative: Callable[[Floats], Floats], log_hazard: Callable[[Floats], Floats]
) -> float:
    """Klein and Moeschberger (2003), section 3.5, with S = exp(−H). −∞ where only a floor gives a figure."""

    def hazard_until(times: Floats) -> Floats:
        inside = (times > 0) & (times < np.inf)
        return np.where(inside, cumulative(np.where(inside, times, 1.0)), times)

    upper = rows.y if rows.upper is None else rows.upper
    exact, before = upper == rows.y, hazard_until(rows.y)
    terms = np.zeros(len(rows))
    if exact.any():
        at_event = log_hazard(np.where(exact, rows.y, 1.0))
        terms = np.where(np.isin(at_event, _HAZARD_FLOORS), -np.inf, at_event)
    if not exact.all():
        terms = np.where(exact, terms, np.log(-np.expm1(before - hazard_until(upper))))
        far = ~exact & (before > _FAR_TAIL)
        if far.any() and (hazard_until(1.01 * rows.y) <= before)[far].any():
            return -np.inf
    terms = terms - before + (0 if rows.truncated_below is None else hazard_until(rows.truncated_below))
    total = float(np.sum(terms * rows.row_weights, where=rows.row_weights > 0))
    return -np.inf if np.isnan(total) else total
