"""A few thousand representative responses, from which a kernel makes its first guess."""

import math
from collections.abc import Sequence

import numpy as np

from icselect.arrays import Floats
from icselect.families.kernels.kernel import Kernel, Sketch
from icselect.fitting.likelihood.contributions import Contribution

_SKETCH_ROWS = 4096


def sketch_of(parts: Sequence[Contribution], kernel: Kernel) -> Sketch:
    discrete, shifts = kernel.discrete, kernel.logarithmic or kernel.has_unit
    columns: list[list[Floats]] = [[], [], [], []]
    for part in parts:
        if part.window:
            continue
        y = part.y if part.end is None else (part.y + part.end) / 2
        if part.kind != "density" and part.end is None:
            y = y + (1.0 if discrete else 0.5 if part.kind == "above" else -0.5)
        if part.offset is not None and shifts:
            y = y - part.offset
        shape = y.shape if part.weights is None else np.broadcast(y, part.weights).shape
        every = max(1, math.prod(shape) // (4 * _SKETCH_ROWS)) | 1
        given = (y, 0.0), (part.weights, 1.0), (part.size, 1.0), (part.offset, 0.0)
        for column, (values, silent) in zip(columns, given, strict=True):
            column.append(_thinned(silent if values is None else values, shape, every))
        columns[1][-1] *= every
    y, weights, size, offset = map(np.concatenate, columns)
    if not weights.sum() > 0:  # no row says anything
        y, weights, size, offset = np.zeros(1), np.ones(1), np.ones(1), np.zeros(1)
    order = np.argsort(y)
    weights = weights / weights.sum()
    mean = float(weights @ y)
    sd = float(np.sqrt(weights @ (y - mean) ** 2))
    if not discrete and not sd > 1e-15 * abs(mean):
        sd = 1.0
    return Sketch(y[order], weights[order], mean, sd, float(weights @ np.exp(offset)), float(weights @ size))


def _thinned(values: Floats | float, shape: tuple[int, ...], every: int) -> Floats:
    if isinstance(values, float):
        return np.full(-(-math.prod(shape) // every), values)
    return (values if values.shape == shape else np.broadcast_to(values, shape)).ravel()[::every].copy()
