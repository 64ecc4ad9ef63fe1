"""Further starts for zero inflation with terms, whose likelihood can have a maximum at either end of each.

Where the terms explain little, the best use of them is often to make certain zeros of a few extreme rows.
No run from a constant chance of an extra zero gets there.
"""

import numpy as np

from icselect.arrays import Floats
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


@np.errstate(all="ignore")
def tilted(likelihood: Likelihood, layout: Layout, plain: Floats) -> Floats:
    """Copies of the vector `plain`, with the chance of an extra zero rising along one column or another."""
    rows, slot = likelihood.observations, layout.slots[ZERO]
    design = rows.designs["zero"]
    positive = np.ravel(rows.y) > 0
    kinds: list[list[Floats]] = [[] for _ in range(len(_RISES) + 1)]
    identity = np.eye(design.width)
    for axis in identity[1 : _MOST_COLUMNS + 1]:
        column = design.times(axis[None])[0]
        for sign in (1.0, -1.0):
            u = sign * column
            last = np.max(u, where=positive, initial=u.min())
            gap = np.min(u, where=u > last, initial=np.inf) - last
            if np.isfinite(gap):  # only zeros lie beyond `last`
                kinds[0].append((sign * axis - (last + gap / 2) * identity[0]) * (2 * _CERTAIN / gap))
            for kind, (share, slope) in zip(kinds[1:], _RISES, strict=True):
                kind.append((sign * axis - np.quantile(u, 1 - share) * identity[0]) * (slope / u.std()))

    chosen = []
    for kind in filter(None, kinds):
        vectors = np.tile(plain, (len(kind), 1))
        vectors[:, slot] = kind
        values = likelihood.totals([Request(layout, (), vectors, np.zeros(len(kind), dtype=np.intp))])[
            0
        ].value
        chosen.append(vectors[np.argsort(-values)[:_MOST_STARTS]])
    return np.concatenate(chosen)
