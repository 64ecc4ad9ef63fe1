"""Rules for integrating a function that is roughly a standard normal density, from coarse to fine.

Gauss–Hermite rules come first. They converge slowly on a skewed or heavy-tailed function, so the finer rules
are the trapezoid's after a sinh substitution, which converges geometrically (Trefethen and Weideman 2014).
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache, lru_cache, reduce

import numpy as np
from numpy.polynomial import hermite_e
from scipy.special import factorial

from icselect.arrays import Floats, Ints
from icselect.families.numerics.gamma_functions import HALF_LOG_2PI

_HERMITE_NODES = (3, 5, 7, 11, 17)
_SPACINGS = tuple(0.6 / 1.45**level for level in range(12))
LEVELS = len(_HERMITE_NODES) + len(_SPACINGS)
_STRETCH = 3.0  # the nodes are evenly spaced out to about here, and then ever wider
# For each level, the widest spread of a location, in units, on which it cannot step over a feature.
_WIDEST = np.array([0.02, 0.15, 0.35, 0.6, 0.9, *(0.9 / spacing for spacing in _SPACINGS)])
# And the spreads up to which the first levels usually come within 1e-7. The error goes as their 7th power.
_USUALLY_ENOUGH = np.array([0.02, 0.04, 0.12, 0.4, 0.6])
# How far the probes' size squared overstates the error, less a margin: see `Rule.errors`.
_HERMITE_EXCESS, _TRAPEZOID_EXCESS = 100.0, 8.0
_FREQUENCIES = np.array([0.8, 0.9]) * np.pi  # just below the highest that evenly spaced nodes can show


@dataclass(frozen=True, eq=False)
class Rule:
    """∫f(x)dx / √(2π) ≈ Σ exp(log_weights) f(nodes)."""

    nodes: Floats
    log_weights: Floats
    probes: Floats  # (probes, nodes): the fastest oscillations that the nodes can show

    def errors(self, shares: Floats) -> Floats:
        """Estimated relative errors, from each node's share (nodes, integrals) of each integral.

        The error comes from oscillations twice as fast as the probes, so it is about their size squared.
        """
        return ((self.probes @ shares) ** 2).sum(axis=0)


def least_levels(spreads: Floats, tolerance: float) -> Ints:
    """The first level that is worth trying, where the effect moves a location by about `spreads`."""
    widest, count = _WIDEST.copy(), len(_USUALLY_ENOUGH)
    widest[:count] = np.minimum(widest[:count], _USUALLY_ENOUGH * (tolerance / 1e-7) ** (1 / 7))
    return np.minimum(np.searchsorted(widest, spreads), LEVELS - 1)


def rule(level: int, reach: float) -> Rule:
    """The rule of this level. A trapezoid's nodes go out to `reach` on each side."""
    if level < len(_HERMITE_NODES):
        return _gauss_hermite(_HERMITE_NODES[level])
    spacing = _SPACINGS[level - len(_HERMITE_NODES)]
    return _trapezoid(spacing, int(np.ceil(_STRETCH * np.arcsinh(reach / _STRETCH) / spacing)))


@cache
def _gauss_hermite(count: int) -> Rule:
    nodes, weights = hermite_e.hermegauss(count)
    orthonormal = hermite_e.hermevander(nodes, count - 1) / np.sqrt(factorial(np.arange(count)))
    return Rule(
        nodes, np.log(weights) + nodes**2 / 2 - HALF_LOG_2PI, orthonormal.T[-2:] / np.sqrt(_HERMITE_EXCESS)
    )


@lru_cache(maxsize=256)
def _trapezoid(spacing: float, half: int) -> Rule:
    places = np.arange(-half, half + 1)
    angles, phases = places * spacing / _STRETCH, np.outer(_FREQUENCIES, places)
    log_weights = np.log(spacing * np.cosh(angles)) - HALF_LOG_2PI
    probes = np.vstack([np.cos(phases), np.sin(phases)]) / np.sqrt(_TRAPEZOID_EXCESS)
    return Rule(_STRETCH * np.sinh(angles), log_weights, probes)


def product_rule(rules: list[Rule]) -> tuple[Floats, Floats]:
    """The nodes (nodes, axes) and log weights of the grid with one rule on each axis."""
    if len(rules) == 1:
        return rules[0].nodes[:, None], rules[0].log_weights
    grid = np.meshgrid(*(own.nodes for own in rules), indexing="ij")
    log_weights = reduce(np.add.outer, (own.log_weights for own in rules))
    return np.column_stack([axis.ravel() for axis in grid]), log_weights.ravel()
