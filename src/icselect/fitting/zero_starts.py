"""Further starts for zero inflation with terms, whose likelihood can have a maximum at either end of each.

Where the terms explain little, the best use of them is often to make certain zeros of a few extreme rows.
No run from a constant chance of an extra zero gets there.
"""

import numpy as np

from icselect.arrays import Flags, Floats, Ints
from icselect.families.kernel import ZERO
from icselect.fitting.layout import Layout
from icselect.fitting.likelihood import Likelihood
from icselect.fitting.sums import Request

# Once the zero part gains this much over none, beyond 1 for each coefficient, a few rows cannot rival it.
WEAK_GAIN = 15.0

_MOST_COLUMNS = 24
_MOST_STARTS = 4  # of each kind
_CERTAIN = 20.0  # a logit
# A gradual rise: the share of the rows that lie beyond even odds, and the slope for one standard deviation.
_RISES = ((0.002, 4.0), (0.05, 4.0), (0.5, 1.5))


def tilted(
    likelihood: Likelihood, layout: Layout, plain: Floats, problems: Ints, free: Flags
) -> tuple[Floats, Ints]:
    """Copies of each problem's vector in `plain`, with the chance of an extra zero rising along one column or
    another, and the problem of each. `free` marks the coefficients that each problem may use."""
    rows, slot = likelihood.observations, layout.slots[ZERO]
    design, shape = rows.designs["zero"], (likelihood.problems, len(rows))
    present = np.broadcast_to(True if likelihood.weights is None else likelihood.weights > 0, shape)[problems]
    positive = present & np.broadcast_to(rows.y > 0, shape)[problems]
    kinds: list[list[Floats]] = [[] for _ in range(len(_RISES) + 1)]  # of (problems, width)
    identity = np.eye(design.width)
    for place, axis in enumerate(identity[1 : _MOST_COLUMNS + 1], slot.start + 1):
        column, usable = design.times(axis[None])[0], np.where(free[:, place, None], 1.0, np.nan)
        for sign in (1.0, -1.0):
            u = sign * column
            last = np.where(positive, u, u.min()).max(axis=1, keepdims=True)
            gap = np.where(present & (u > last), u, np.inf).min(axis=1, keepdims=True) - last
            # Only zeros lie beyond `last`. Where no row does, this is NaN.
            kinds[0].append(usable * (sign * axis - (last + gap / 2) * identity[0]) * (2 * _CERTAIN / gap))
            for kind, (share, slope) in zip(kinds[1:], _RISES, strict=True):
                kind.append(
                    usable * (sign * axis - np.quantile(u, 1 - share) * identity[0]) * (slope / u.std())
                )

    chosen, owners = [], []
    for kind in kinds:
        vectors = np.repeat(plain[:, None], len(kind), axis=1)
        vectors[:, :, slot] = np.stack(kind, axis=1)
        valid, values = np.isfinite(vectors).all(axis=2), np.full(vectors.shape[:2], np.nan)
        if valid.any():
            request = Request(layout, (), vectors[valid], problems[np.nonzero(valid)[0]])
            values[valid] = likelihood.totals([request])[0].value
        best = np.isfinite(values) & (np.argsort(np.argsort(-values)) < _MOST_STARTS)
        chosen.append(vectors[best])
        owners.append(problems[np.nonzero(best)[0]])
    return np.concatenate(chosen), np.concatenate(owners)
