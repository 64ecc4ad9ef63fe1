"""Further starts for zero inflation with terms, whose likelihood can have a maximum at either end of each.

Where the terms explain little, the best use of them is often to make certain zeros of a few extreme rows.
No run from a constant chance of an extra zero gets there.
"""

from collections.abc import Mapping

import numpy as np

from icselect.arrays import Flags, Floats, Ints
from icselect.families.family import Submodel
from icselect.families.kernels.kernel import ZERO
from icselect.fitting.graph import Node
from icselect.fitting.layout import Layout
from icselect.fitting.likelihood import Likelihood
from icselect.fitting.outcomes import INSIDE, Found
from icselect.fitting.starts import Points, embed

# Once the zero part gains this much over none, beyond 1 for each coefficient, a few rows cannot rival it.
_WEAK_GAIN = 15.0
_FEW_ROWS = 1000
_MOST_COLUMNS = 24
_MOST_STARTS = 4  # of each kind
_CERTAIN = 20.0  # a logit
# A gradual rise: the share of the rows that lie beyond even odds, and the slope for one standard deviation.
_RISES = ((0.002, 4.0), (0.05, 4.0), (0.5, 1.5))


def uninflated(node: Node) -> tuple[Node, Submodel] | None:
    """The family without extra zeros, if `node` is zero-inflated and has terms in that part."""
    slot = node.layout.slots.get(ZERO, slice(0, 0))
    plain = ((inner, sub) for inner, sub in node.inner if sub.limit and ZERO not in inner.layout.slots)
    return next(plain, None) if slot.stop - slot.start > 1 else None


def tilted(
    likelihood: Likelihood, node: Node, found: Found, best: Floats, columns: Mapping[str, Flags] | None
) -> Points:
    """Starts for the problems whose `best` has gained little over the family without extra zeros."""
    base, layout = uninflated(node), node.layout
    if base is None or base[0] not in found:
        return []
    plain, width = found[base[0]], likelihood.observations.designs["zero"].width
    # Where that family is at a limit, the limit's zero-inflated form has made much the same runs, and has
    # passed on the best of them. Only on few rows could another of them gain enough inside to overtake it.
    inherits = any(sub.start is not None for inner, sub in node.inner if inner is not base[0])
    repeats = (plain.limit != INSIDE) & (inherits and len(likelihood.observations) > _FEW_ROWS)
    weak = np.flatnonzero((best < plain.value + _WEAK_GAIN + width) & ~repeats)
    if not len(weak):
        return []
    free = np.broadcast_to(layout.free_under(columns), (len(best), layout.size))[weak]
    vectors, problems = _along_columns(
        likelihood, layout, embed(node, *base, plain.own.points[weak]), weak, free
    )
    return [(vectors, problems)] if len(problems) else []


def _along_columns(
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
            values[valid] = likelihood.values(layout, vectors[valid], problems[np.nonzero(valid)[0]])
        best = np.isfinite(values) & (np.argsort(np.argsort(-values)) < _MOST_STARTS)
        chosen.append(vectors[best])
        owners.append(problems[np.nonzero(best)[0]])
    return np.concatenate(chosen), np.concatenate(owners)
