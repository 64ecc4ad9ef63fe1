"""Draws from a fit, recorded as the real rows were."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from icselect.arrays import Floats

if TYPE_CHECKING:
    from icselect.data.observations import Observations
    from icselect.fitting.estimate import Estimate


def draw(estimate: Estimate, rows: Observations, nsim: int, rng: np.random.Generator) -> Floats:
    """An (nsim, rows) array: inside each row's window, capped at its limit, and 0 where left-censored."""
    distribution = estimate.distribution(rows).window(rows.floor, rows.ceiling)
    values = np.asarray(distribution.rvs(size=(nsim, len(rows)), random_state=rng), dtype=float)
    if rows.reported_above is not None:
        values[values <= rows.reported_above] = 0
    return values if rows.limit is None else np.minimum(values, rows.limit)
