"""Upper tails of the null distributions of a gain in −2ℓ."""

import numpy as np
from scipy.special import chdtrc, fdtrc

from icselect.arrays import Floats
from icselect.ranking.grades import TOLERANCE

_STEP = 0.05
_RAY = np.exp(np.arange(-25, 6, _STEP) + 1j * np.pi / 3)


def chi_square(gain: float, df: int) -> float:
    """P(χ² ≥ gain). With no degrees of freedom, χ² is zero."""
    if gain <= TOLERANCE:
        return 1.0
    return float(chdtrc(df, gain)) if df else 0.0


def boundary_mixture(gain: float, df: int) -> float:
    """½χ²(df − 1) + ½χ²(df), where one of the df parameters lies on its boundary (Self and Liang 1987)."""
    return (chi_square(gain, df - 1) + chi_square(gain, df)) / 2


def f_test(gain: float, df: int, n: int, residual_df: float) -> tuple[float, float]:
    """F and its p-value. In a normal regression the gain is n log(RSS₀ / RSS₁)."""
    statistic = float(np.expm1(min(max(gain, 0.0) / n, 700)) * residual_df / df)
    return statistic, float(fdtrc(df, residual_df, statistic))


def rao_scott(gain: float, effects: Floats, residual_df: float) -> tuple[float, float]:
    """F and its p-value, for squares that are weighted by estimated design effects (Rao and Scott 1984)."""
    if gain <= TOLERANCE or not effects.sum() > 0:
        return 0.0, 1.0
    statistic, df = gain / effects.sum(), effects.sum() ** 2 / np.sum(effects**2)
    return float(statistic), float(fdtrc(df, residual_df, statistic))


def weighted_chi_square(value: float, weights: Floats) -> float:
    """P(Σ wχ²₁ ≥ value) for positive weights, by inverting the moment generating function.

    The path leaves the real axis at the saddlepoint and at 60°, where the integrand falls with little
    oscillation. So the far tail keeps its relative accuracy.
    """
    from scipy.optimize import brentq

    top = weights.max(initial=0.0)
    if top == 0:
        return chi_square(value, 0)
    if value <= TOLERANCE * top:
        return 1.0
    value, weights = value / top, weights[weights > 0] / top

    def tilted(t: float) -> Floats:
        return weights / (1 - 2 * t * weights)

    start = brentq(lambda t: tilted(t).sum() - value, -len(weights) / value, 0.5 - 0.25 / value, xtol=1e-15)
    clear = 0.25 / np.linalg.norm(weights)
    start = start if start > clear else min(start, -clear)  # away from the pole at zero
    steps = _RAY / np.linalg.norm(tilted(start))
    t = start + steps
    integrand = np.exp(-np.log(1 - 2 * np.outer(t, weights)).sum(axis=1) / 2 - t * value) / t
    return float(np.clip((start < 0) + (integrand * steps).imag.sum() * _STEP / np.pi, 0, 1))
