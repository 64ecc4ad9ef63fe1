"""Laplace's approximation to the marginal likelihood, which is exact for normal responses.

ℓ = f(û) − ½ log det H, where f is the joint log density, û its mode and −H its Hessian there. The gradient is
exact but for the rows' third derivatives, which are differences of their second. The Hessian of f(û) is
exact, and that of the determinant is a difference of its gradient.
"""

from __future__ import annotations

from functools import cached_property

import numpy as np

from icselect.arrays import Flags, Floats
from icselect.families.kernels.kernel import LOCATION
from icselect.families.numerics.jet import Jet, pair
from icselect.fitting.likelihood.sums import Sums
from icselect.fitting.marginal.blocks import GroupSums, RowBlock
from icselect.fitting.marginal.derivatives import add_cross_terms, add_rows, design_of, impossible
from icselect.fitting.marginal.layout import MixedLayout
from icselect.fitting.marginal.modes import find_modes
from icselect.fitting.marginal.precision import Precision

# The determinant changes with the mode to first order. One more step squares the error that this leaves.
MODE_TOLERANCE = 1e-9
_ROW_STEP = 1e-3  # for third derivatives, in a row's own widths
_COEFFICIENT_STEP = 1e-4


def marginal_sums(block: RowBlock, layout: MixedLayout, vector: Floats, order: int, complete: bool) -> Sums:
    """Unless `complete`, the determinant's curvature among the slopes is left out.

    It is small beside that of the rows, so Newton's method converges without it, and each slope costs a pass.
    """
    modes = find_modes(block, layout, vector, MODE_TOLERANCE)
    if modes is None or not modes.settled:
        return impossible(layout, order)
    point, sums = JointExpansion(block, layout, vector, modes.u), Sums(1, layout.size, order)
    if not point.precision.is_definite:
        return impossible(layout, order)
    sums.value += point.value
    if not order:
        return sums
    sums.gradient[0] = point.joint_gradient() + point.determinant_gradient
    if order == 2:
        motions = point.add_joint_hessian(sums)
        sums.hessian[0] += _determinant_hessian(point, motions, _differenced(layout, complete))
    return sums


def _differenced(layout: MixedLayout, complete: bool) -> Flags:
    chosen = layout.free.copy()
    if not complete:
        for name in layout.roles:
            chosen[layout.slots[name]][1:] = False
    return chosen


def _determinant_hessian(point: JointExpansion, motions: Floats, chosen: Flags) -> Floats:
    """`motions` (effects, coefficients) move the mode along with each coefficient."""
    layout, structure = point.layout, point.block.structure
    steps = np.ones(layout.size)
    steps[layout.slots[LOCATION]] = point.width
    # A cell of L matters on its own scale, or on that of the error of a group's mean.
    error = (
        point.width / layout.unit / np.sqrt(len(structure.codes) / min(map(len, structure.groups.values())))
    )
    steps[layout.effects] = np.abs(point.vector[layout.effects]) + error
    hessian = np.zeros((layout.size, layout.size))
    for place in np.flatnonzero(chosen).tolist():
        vector = point.vector.copy()
        vector[place] += _COEFFICIENT_STEP * steps[place]
        step = vector[place] - point.vector[place]
        moved = JointExpansion(point.block, layout, vector, point.u + step * motions[:, place])
        if not moved.precision.is_definite:
            return hessian * np.nan
        hessian[place] = (moved.determinant_gradient - point.determinant_gradient) / step
    return (hessian + hessian.T) / np.maximum(np.add.outer(chosen, chosen, dtype=float), 1)


class JointExpansion:
    """The joint log density of a block, expanded to second order about `u`."""

    def __init__(self, block: RowBlock, layout: MixedLayout, vector: Floats, u: Floats) -> None:
        self.block, self.layout, self.vector, self.u = block, layout, vector, u
        structure = block.structure
        self._eta = layout.predictors(vector[None], block.rows)
        self._loadings = layout.cholesky(vector).T @ structure.values
        self.shifts = structure.shifts(self._loadings, u)
        jet = block.conditional(layout.kernel, self._eta, self.shifts[None], layout.family.free)
        self._jet = jet.map(lambda entry: entry[0])
        self._slopes, self._bends = self._jet.d[LOCATION], self._jet.dd[LOCATION, LOCATION]
        self.curvatures = -self._bends
        self.precision = Precision(structure, self._loadings, self.curvatures)
        self.value = self._jet.value.sum() - (u @ u + self.precision.log_determinant) / 2
        # For each cell of L: the covariate, and the effect, whose product it multiplies.
        self._covariates = layout.unit * structure.values[layout.cells.rows]
        self._places = structure.columns[layout.cells.columns]

    @cached_property
    def width(self) -> float:
        """A shift of the location that changes a typical row's log-likelihood appreciably."""
        return min(self.layout.unit, float(np.abs(self._bends).mean() + 1e-300) ** -0.5)

    @cached_property
    def _cell_slopes(self) -> Floats:
        """(cells, rows): the derivatives of each row's location."""
        return self._covariates * self.u.take(self._places)

    def _gradient(self, slopes: dict[str, Floats], of_cells: Floats) -> Floats:
        sums = Sums(1, self.layout.size, order=1)
        for name, entry in slopes.items():
            design = design_of(self.layout, self.block.rows, name)
            total = entry.sum() if design is None else design.transposed_times(entry[None])[0]
            sums.gradient[0, self.layout.slots[name]] = total
        sums.gradient[0, self.layout.effects] = of_cells
        return sums.gradient[0]

    def joint_gradient(self) -> Floats:
        return self._gradient(self._jet.d, self._cell_slopes @ self._slopes)

    def add_joint_hessian(self, sums: Sums) -> Floats:
        """Add the Hessian of f(û), and return the derivatives of û."""
        layout, rows, structure = self.layout, self.block.rows, self.block.structure
        add_rows(sums, layout, rows, Jet(0.0, None, self._jet.dd))
        mixed = self._with_location()
        add_cross_terms(sums, layout, rows, {name: own * self._cell_slopes for name, own in mixed.items()})
        sums.hessian[0, layout.effects, layout.effects] += (
            self._cell_slopes * self._bends
        ) @ self._cell_slopes.T
        cross = np.zeros((structure.size, layout.size))  # the second derivatives in u and a coefficient
        for columns, loadings in zip(structure.columns, self._loadings, strict=True):
            first = columns.min()
            by_effect = GroupSums(columns - first, columns.max() + 1 - first)
            own = cross[first : first + by_effect.count]
            for name, entry in mixed.items():
                part = by_effect.of_design(design_of(layout, rows, name), (loadings * entry)[:, None])
                own[:, layout.slots[name]] = part[:, :, 0].T
            own[:, layout.effects] = by_effect.of_column(loadings * self._bends, self._cell_slopes.T)
        for cell, (places, covariate) in enumerate(zip(self._places, self._covariates, strict=True)):
            cross[:, layout.effects.start + cell] += np.bincount(places, covariate * self._slopes, len(cross))
        motions = self.precision.solve(cross)
        sums.hessian[0] += cross.T @ motions
        return motions

    def _with_location(self) -> dict[str, Floats]:
        """The second derivatives in the location and each predictor."""
        keys = {name: pair(name, LOCATION) for name in self.layout.family.free}
        return {name: self._jet.dd[key] for name, key in keys.items() if key in self._jet.dd}

    @cached_property
    def _solved(self) -> Floats:
        return self.precision.solved_loadings()

    @cached_property
    def _direct(self) -> dict[str, Floats]:
        """The derivatives of −½ log det H in each row's predictors, through that row's curvature."""
        step, layout = _ROW_STEP * self.width, self.layout
        shifts = self.shifts + np.array([[step], [-step]])
        near = self.block.conditional(layout.kernel, self._eta, shifts, layout.family.free).dd
        scale = (self._solved * self._loadings).sum(axis=0) / (4 * step)
        return {name: np.subtract(*near[pair(name, LOCATION)]) * scale for name in self._with_location()}

    @cached_property
    def skew(self) -> Floats:
        """The posterior mean of u less its mode, to first order."""
        return self.precision.solve(self.block.structure.gather(self._loadings, self._direct[LOCATION]))

    @cached_property
    def determinant_gradient(self) -> Floats:
        """Of −½ log det H, with the mode moving too. `skew` carries the mode's part to every coefficient."""
        moved = self.block.structure.shifts(self._loadings, self.skew)
        slopes = {name: self._direct[name] + moved * own for name, own in self._with_location().items()}
        loading = (
            self._slopes * self.skew.take(self._places)
            + self._bends * self._solved[self.layout.cells.columns]
        )
        of_cells = self._cell_slopes @ slopes[LOCATION] + (self._covariates * loading).sum(axis=1)
        return self._gradient(slopes, of_cells)
