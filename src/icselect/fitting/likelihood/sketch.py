"""A few thousand representative responses, from which a kernel makes its first guess."""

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
        given = (1.0 if value is None else value for value in (part.weights, part.size))
        y, weights, size, offset = np.broadcast_arrays(y, *given, 0.0 if part.offset is None else part.offset)
        every = max(1, y.size // (4 * _SKETCH_ROWS)) | 1
        for column, values in zip(columns, (y, weights * every, size, offset), strict=True):
            column.append(values.ravel()[::every])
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
