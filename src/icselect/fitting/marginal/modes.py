"""The effects' conditional modes: where the joint density of a block's rows and its effects is highest."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from icselect.arrays import Floats
from icselect.families.kernels.kernel import LOCATION, Predictors
from icselect.fitting.marginal.blocks import RowBlock
from icselect.fitting.marginal.layout import MixedLayout
from icselect.fitting.marginal.precision import Precision

_MOST_STEPS = 100
_LONGEST_SHIFT = 4.0  # of a location in one step, in units, beyond the effects' own standard deviation
_ROUNDING = 1e-12


@dataclass(frozen=True, eq=False)
class Modes:
    eta: Predictors  # without the effects
    u: Floats
    precision: Precision
    joint: Floats  # the log density of each independent set, one short step from its mode
    settled: bool


def find_modes(block: RowBlock, layout: MixedLayout, vector: Floats, tolerance: float) -> Modes | None:
    """Newton's method, with steps halved set by set, until no set's decrement exceeds `tolerance`.

    None where some rows are impossible.
    """
    structure = block.structure
    eta = layout.predictors(vector[None], block.rows)
    loadings = layout.cholesky(vector).T @ structure.values
    sets, count = structure.set_of_effect, len(structure.set_starts)
    longest = _LONGEST_SHIFT * layout.unit + np.abs(loadings).sum(axis=0).max()
    base, best = np.zeros(structure.size), np.full(count, -np.inf)
    step = _predicted(block, eta, loadings)
    for steps in range(_MOST_STEPS):
        u = base + step
        shifts = structure.shifts(loadings, u)
        jet = block.conditional(layout.kernel, eta, shifts[None], (LOCATION,))
        slopes, curvatures = jet.d[LOCATION][0], -jet.dd[LOCATION, LOCATION][0]
        joint = np.add.reduceat(jet.value[0], structure.set_starts) - np.bincount(sets, u * u) / 2
        usable = np.isfinite(joint + np.add.reduceat(slopes + curvatures, structure.set_starts))
        worse = ~(usable & (joint >= best - _ROUNDING * (1 + np.abs(joint))))
        if worse.any():
            untried = np.isinf(best) & worse  # a prediction that fails gives way to zero
            if (np.bincount(sets, step != 0)[untried] == 0).any():
                return None
            step = step * np.where(untried, 0.0, np.where(worse, 0.25, 1.0))[sets]
            continue
        base, best = u, joint
        precision = Precision(structure, loadings, curvatures)
        concave = precision.is_definite
        if not concave:
            precision = Precision(structure, loadings, _made_concave(block, precision, curvatures))
        if not precision.is_definite:
            return None
        gradient = structure.gather(loadings, slopes) - u
        step = precision.solve(gradient)
        settled = np.bincount(sets, gradient * step).max() < tolerance
        modes = Modes(eta, u + step * settled, precision, joint, settled and concave)
        if settled:
            kept = np.maximum(curvatures, 0.0)
            block.linearised = kept, slopes + kept * (eta[LOCATION][0] + shifts)
            return modes
        moved = np.maximum.reduceat(np.abs(structure.shifts(loadings, step)), structure.set_starts)
        step = step * np.minimum(longest * (1 + steps / 4) / moved, 1.0)[sets]
    return modes if np.isfinite(best).all() else None


def _predicted(block: RowBlock, eta: Predictors, loadings: Floats) -> Floats:
    """The modes if each row's log-likelihood were the parabola that it followed at the last ones."""
    structure = block.structure
    if block.linearised is not None:
        curvatures, working = block.linearised
        precision = Precision(structure, loadings, curvatures)
        if precision.is_definite:
            return precision.solve(structure.gather(loadings, working - curvatures * eta[LOCATION][0]))
    return np.zeros(structure.size)


def _made_concave(block: RowBlock, precision: Precision, curvatures: Floats) -> Floats:
    """Heavy tails and zero parts curve upwards in places. Where that prevails, those rows count as flat."""
    structure, flattened = block.structure, np.maximum(curvatures, 0.0)
    if len(structure.effects) > 1:
        return flattened
    definite = np.linalg.eigvalsh(precision.blocks.T)[:, 0] > 1e-6
    return np.where(structure.of_rows(definite), curvatures, flattened)
