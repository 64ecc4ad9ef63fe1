"""Numerical derivatives of an incomplete gamma or beta function in its shapes, at the least cost."""

from collections.abc import Callable, Sequence

import numpy as np

from icselect.arrays import Floats
from icselect.families.jet import Jet, Value, differenced
from icselect.families.kernel import Predictors

_STEP = 2e-3
_NODES_PER_RESOLUTION = 32  # six-point interpolation is then good to about 1e-11
_STENCIL = np.arange(6)
# Lagrange's weights for six equally spaced nodes: the reciprocal of the product of (j − i) over i ≠ j.
_WEIGHTS = 1 / np.array([-120.0, 24.0, -12.0, 12.0, -24.0, 120.0])


def shape_derivatives(
    function: Callable[[Floats, Predictors], Floats],
    z: Floats,
    eta: Predictors,
    shapes: Sequence[str],
    resolution: Value,
) -> Jet:
    """`function(z, eta)` with its derivatives in `shapes`.

    Differencing costs up to thirteen evaluations a row. Where many rows share their shapes, the
    derivatives are smooth in z alone and are taken on a grid. The value is always computed row by row.
    """
    steps = dict.fromkeys(shapes, _STEP * resolution)

    def on(points: Floats) -> Jet:
        return differenced(lambda eta: function(points, eta), eta, shapes, steps, rank=np.ndim(z))

    if z.ndim == 2 and z.shape[1] > 256 and all(np.shape(eta[name])[-1:] in ((), (1,)) for name in shapes):
        low, high = z.min(axis=1, keepdims=True), z.max(axis=1, keepdims=True)
        cells = _NODES_PER_RESOLUTION * np.max((high - low) / resolution) + 8
        if cells < z.shape[1] / 2:
            spacing = np.maximum(high - low, 1e-6) / int(cells)
            jet = _interpolated(on(low + spacing * np.arange(-2, int(cells) + 4)), (z - low) / spacing)
            jet.value = function(z, eta)
            return jet
    return on(z)


def _interpolated(grid: Jet, position: Floats) -> Jet:
    cell = position.astype(np.intp)
    gaps = (position - cell + 2) - _STENCIL[:, None, None]
    weights = np.empty_like(gaps)
    for j in _STENCIL:
        weights[j] = _WEIGHTS[j] * np.prod(gaps[j != _STENCIL], axis=0)
    nodes = cell + grid.value.shape[1] * np.arange(len(cell))[:, None] + _STENCIL[:, None, None]
    return grid.map(lambda values: np.einsum("jbn,jbn->bn", values.ravel()[nodes], weights))
