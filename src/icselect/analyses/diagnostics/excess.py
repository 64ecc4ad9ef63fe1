"""The mean excess over each threshold, from a survival function."""

import numpy as np

from icselect.analyses.diagnostics.survival import Survival, fitted_survival
from icselect.arrays import Floats
from icselect.fitting import Estimate

_GRID = 600
_FAR = 1e6  # times the largest loss


def estimated_excess(survival: Survival, cap: float, beyond: float = 0.0) -> Floats:
    """E[X − x | X > x] at each step x of the estimate; NaN where no loss is left.

    The data end at `cap`. A loss that passes it is taken to do so by `beyond`, on average.
    """
    areas = np.diff(np.minimum(survival.x, cap), append=cap + beyond)
    areas *= survival.sf
    return _per_survivor(areas, survival.sf)


def fitted_excess(estimate: Estimate, low: float, cap: float, capped: bool = True) -> tuple[Floats, Floats]:
    """Thresholds from `low` to `cap`, and the same quantity at each under the fit: of losses that are
    `capped` there, or else of whole ones."""
    x = np.geomspace(low, cap, _GRID)
    x = x if capped else np.append(x, cap * np.geomspace(1, _FAR, _GRID)[1:])
    sf = fitted_survival(estimate, x)
    areas = np.append(np.diff(x) * (sf[:-1] + sf[1:]) / 2, 0.0)
    if not capped and sf[-1] > 0:  # so far out, the tail is a power
        power = np.log(sf[-2] / sf[-1]) / np.log(x[-1] / x[-2])
        areas[-1] = x[-1] * sf[-1] / (power - 1) if power > 1 + 1e-6 else np.inf
    return x[:_GRID], _per_survivor(areas, sf)[:_GRID]


def _per_survivor(areas: Floats, sf: Floats) -> Floats:
    """The area from each step on, over the chance of getting there."""
    beyond = np.cumsum(areas[::-1])[::-1]
    return np.divide(beyond, np.where(sf > 0, sf, np.nan), out=beyond)
