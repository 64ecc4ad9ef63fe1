"""The mean excess over each threshold, from a survival function."""

import numpy as np

from icselect.analyses.diagnostics.survival import Survival, fitted_survival
from icselect.arrays import Floats
from icselect.fitting import Estimate

_GRID = 600


def estimated_excess(survival: Survival, cap: float) -> Floats:
    """E[min(X, cap) − x | X > x] at each step x of the estimate; NaN where no loss is left."""
    areas = np.diff(np.minimum(survival.x, cap), append=cap)
    areas *= survival.sf
    return _per_survivor(areas, survival.sf)


def fitted_excess(estimate: Estimate, low: float, cap: float) -> tuple[Floats, Floats]:
    """Thresholds from `low` to `cap`, and the same quantity at each under the fit."""
    x = np.geomspace(low, cap, _GRID)
    sf = fitted_survival(estimate, x)
    areas = np.append(np.diff(x) * (sf[:-1] + sf[1:]) / 2, 0.0)
    return x, _per_survivor(areas, sf)


def _per_survivor(areas: Floats, sf: Floats) -> Floats:
    """The area from each step on, over the chance of getting there."""
    beyond = np.cumsum(areas[::-1])[::-1]
    return np.divide(beyond, np.where(sf > 0, sf, np.nan), out=beyond)
